"""Read a tar stream into the store. No name from an archive ever reaches the filesystem here."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import posixpath
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

import zstandard

from bisect_rocm import limits
from bisect_rocm.errors import Transient, Unavailable
from bisect_rocm.store.files import PIECE, Readable
from bisect_rocm.store.manifest import LEFT_OUT, LEFT_OUT_TEXT, Entry, Manifest
from bisect_rocm.store.merge import overlay
from bisect_rocm.store.store import Store, entry_of

Relocate = Callable[[str], str | None]

_PREFIX = re.compile(r"opt/rocm(?:-\d[^/]*|/core(?:-\d[^/]*)?)?(?=/|$)")

# Files of up to 64 kB are stored 256 at a time, which keeps at most 16 MB in memory for each archive.
_SMALL, _BATCH = 1 << 16, 256


class BadArchive(Unavailable):
    """The bytes arrived, but they are no archive that can be used."""


def rocm_prefix(path: str) -> str | None:
    """Return the part of an archive path that is opt/rocm-X.Y.Z, opt/rocm/core-X.Y or opt/rocm."""
    match = _PREFIX.match(path)
    return match[0] if match else None


def below_prefix(path: str) -> str | None:
    """Return the `relocate` for archives of a whole filesystem."""
    prefix = rocm_prefix(path)
    return path[len(prefix) + 1 :] if prefix else None


def unpack_tar(
    store: Store, stream: Readable, relocate: Relocate, leave_out: Callable[[str], bool] = lambda _: False
) -> Manifest:
    """Store a tar's files where `relocate` puts them. Save the result only once any checksum matches.

    A file at a path that `leave_out` accepts becomes LEFT_OUT, and so do the hard links to it.
    """
    try:
        return overlay([_unpack(store, stream, relocate, leave_out)])
    except (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError) as error:
        raise BadArchive(f"The archive is damaged: {error}.") from error


def _unpack(store: Store, stream: Readable, relocate: Relocate, leave_out: Callable[[str], bool]) -> Manifest:
    files: Manifest = {}
    by_name: dict[str, Entry] = {}
    small: dict[Entry, bytes] = {}
    for member, content in _members(decompressed(stream)):
        name = checked_path(member.name)
        path = checked_path(relocate(name) or "") if name else ""
        if not path:
            continue
        if member.issym():
            entry = _symlink(name, path, member.linkname, relocate)
        elif member.islnk():
            entry = by_name.get(checked_path(member.linkname))
            if entry is None:
                raise BadArchive(f"{name!r} in the archive is a hard link to something outside ROCm.")
        elif content is not None and leave_out(path):
            entry, small[LEFT_OUT] = LEFT_OUT, LEFT_OUT_TEXT
        elif isinstance(content, bytes):
            entry = entry_of(content, bool(member.mode & 0o111))
            small[entry] = content
            if len(small) >= _BATCH:
                store.add_small(small)
                small.clear()
        elif content:
            entry = store.add_stream(content, executable=bool(member.mode & 0o111))
        else:
            continue  # folders are implied; devices and pipes are never wanted
        if entry:
            files[path] = by_name[name] = entry
    store.add_small(small)
    return files


def decompressed(stream: Readable) -> Readable:
    """Return the plain bytes of a gzip, xz, bzip2, zstd or plain stream. A short read is its end."""
    source = io.BufferedReader(_Source(stream), 1 << 16)
    magic = source.peek(10)
    if magic.startswith(b"\x1f\x8b"):
        return _Checked(gzip.GzipFile(fileobj=source))
    if magic.startswith((b"\xfd7zXZ\0", b"\x5d\0\0")):
        return _Checked(lzma.LZMAFile(source))
    if re.match(rb"BZh[1-9](1AY&SY|\x17rE8P)", magic):
        return _Checked(bz2.BZ2File(source))
    if re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", magic):
        return _Checked(zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True))
    return source


class _Source(io.RawIOBase):
    """Keeps a fault of the stream apart from a fault of its content: only the second is final."""

    def __init__(self, stream: Readable) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        try:
            while filled < len(buffer) and (piece := self._stream.read(len(buffer) - filled)):
                buffer[filled : filled + len(piece)] = piece
                filled += len(piece)
        except OSError as error:
            raise Transient(f"Reading an archive failed: {error}") from error
        return filled


class _Checked:
    def __init__(self, stream: Readable) -> None:
        self._stream = stream

    def read(self, size: int) -> bytes:
        try:
            return self._stream.read(size)
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
            raise BadArchive(f"The archive is damaged: {error}.") from error


class _Forward:
    """As much of a seekable file as tarfile needs. Its own stream mode copies each piece many times."""

    def __init__(self, stream: Readable) -> None:
        self._stream = stream
        self._position = 0
        self.last = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= limits.HEADER_LIMIT + PIECE:
            raise BadArchive("The archive is damaged: a header states an impossible size.")
        self.last = self._stream.read(size)
        self._position += len(self.last)
        _check_size(self._position)
        return self.last

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise BadArchive("The archive is damaged: a header points backwards.")
        while self._position < position and self.read(min(PIECE, position - self._position)):
            pass


def _members(stream: Readable) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | bytes | None]]:
    source = _Forward(stream)
    count = size = 0
    with tarfile.TarFile(fileobj=cast(IO[bytes], source), encoding="utf-8") as archive:
        # Python 3.10 seeks backwards in an empty archive, as a meta-package has.
        while archive.offset and (member := archive.next()):
            cast(Any, archive).members.clear()  # or it keeps every header
            count, size = count + 1, size + member.size
            if count > limits.FILE_LIMIT:
                raise BadArchive(f"The archive holds more than the limit of {limits.FILE_LIMIT:,} files.")
            if member.size < 0:
                raise BadArchive("The archive is damaged: a file has a negative size.")
            _check_size(size)
            if member.isreg() and not member.issparse() and member.size <= _SMALL:
                # The data follows its header. If it is cut short, the next header's read fails.
                yield member, source.read(member.size)
            else:
                yield member, archive.extractfile(member) if member.isreg() else None
    # tarfile takes a damaged header for the end, which would silently lose the files after it.
    if source.last != bytes(tarfile.BLOCKSIZE):
        raise BadArchive("The archive is damaged or cut short.")
    while source.read(PIECE):  # the compressor's own checksum comes last
        pass


def _check_size(size: int) -> None:
    if size > limits.UNPACKED_LIMIT:
        raise BadArchive(f"The archive unpacks to more than the limit of {limits.UNPACKED_LIMIT:,} bytes.")


def checked_path(name: str) -> str:
    """Spell a path of an archive plainly, and refuse one that leads outside it."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise BadArchive(f"The archive holds the path {name[:200]!r}, which leads outside it.")
    encoded = name.encode(errors="surrogateescape")
    if b"\0" in encoded or len(encoded) > limits.PATH_LIMIT or max(map(len, encoded.split(b"/"))) > 255:
        raise BadArchive(f"The archive holds the path {name[:200]!r}, which no file can have.")
    return "/".join(parts)


def _symlink(name: str, path: str, link: str, relocate: Relocate) -> Entry | None:
    """Store a link. One into the prefix is made relative, so that it stays in any tree."""
    if not link or "\0" in link or len(link.encode(errors="surrogateescape")) > limits.PATH_LIMIT:
        raise BadArchive(f"{name!r} in the archive is a link to an impossible path.")
    target = posixpath.normpath(posixpath.join(posixpath.dirname(name), link))
    outside = target.startswith(("/", "../")) or target == ".."
    target = posixpath.normpath("/" + target.lstrip("/"))[1:]
    inside = below_prefix(target)
    # A tarball's own top is not the filesystem's: its `relocate` would take /usr/lib for a part of ROCm.
    if inside is None and (not outside or (name != path and name.split("/")[0] == target.split("/")[0])):
        inside = relocate(target)
    if inside is None:
        return Entry(link="/" + target)
    inside = checked_path(inside)
    if inside == path:
        return None  # /opt/rocm/lib -> core-10.0/lib, and both are lib here
    folder = posixpath.dirname(path)
    if posixpath.normpath(posixpath.join(folder, link)) != (inside or "."):
        link = posixpath.relpath("/" + inside, "/" + folder)
    return Entry(link=link)
