"""Get container images, read their files, and install packages on them."""
