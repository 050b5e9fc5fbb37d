"""Limits on what is read from elsewhere. Each is far above real use, so passing one means bad input."""

# The largest ROCm image is some 31 GB unpacked; eight times that.
UNPACKED_LIMIT = 256 << 30
# A large ROCm tree has some 200,000 files; ten times that.
FILE_LIMIT = 2_000_000
# 1,000 releases of 400 packages, at 300 bytes each, come to 120 MB.
INDEX_LIMIT = 128 << 20
# A tar header that holds a long name or attributes. Paths end at 4 KB, and attributes at 64 KB.
HEADER_LIMIT = 1 << 20
# ROCm's longest paths have some 200 bytes. This leaves 3 KB of Linux's 4 KB for the tree's own folder.
PATH_LIMIT = 1024
