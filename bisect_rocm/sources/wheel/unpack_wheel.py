"""Read a wheel into the store as pip would install it, with every member checked against RECORD."""

from __future__ import annotations

import base64
import csv
import errno
import hashlib
import lzma
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from bisect_rocm import limits
from bisect_rocm.store.files import Readable
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store, entry_of
from bisect_rocm.store.unpack import BadArchive, checked_path, unpack_tar

_RECORD = re.compile(r"[^/]+\.dist-info/RECORD")
_DATA = re.compile(r"[^/]+\.data/(purelib|platlib|scripts|data|headers)/")
_DEVEL_TAR = "rocm_sdk_devel/_devel.tar"
_SIGNATURES = ("RECORD.jws", "RECORD.p7s")
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, csv.Error, EOFError, ValueError, RuntimeError)
# Files of up to 64 kB are stored 256 at a time, which keeps at most 16 MB in memory.
_SMALL, _BATCH = 1 << 16, 256


class WheelMember(NamedTuple):
    """One file of a wheel."""

    info: zipfile.ZipInfo
    path: str  # relative to site-packages, in which bin/ has the scripts
    entry: Entry  # what RECORD says that it is


@contextmanager
def reading_zip() -> Iterator[None]:
    """Turn the many errors of a damaged zip file into one."""
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        # A wrong offset makes zipfile seek before the start, and bzip2's errors have no number.
        if isinstance(error, OSError) and error.errno not in (errno.EINVAL, None):
            raise
        raise BadArchive(f"The archive is damaged: {error}.") from error


def record_of(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    records = [info for info in archive.infolist() if _RECORD.fullmatch(info.filename)]
    if len(records) != 1 or records[0].file_size > limits.INDEX_LIMIT:
        raise BadArchive("It has no single RECORD that lists its files.")
    return records[0]


def members_of(archive: zipfile.ZipFile) -> list[WheelMember]:
    """List what a wheel installs, reading only its RECORD."""
    infos = [info for info in archive.infolist() if not info.filename.endswith(("/", *_SIGNATURES))]
    if len(infos) > limits.FILE_LIMIT or sum(info.file_size for info in infos) > limits.UNPACKED_LIMIT:
        raise BadArchive(
            f"It unpacks to more than the limit of {limits.FILE_LIMIT:,} files or "
            f"{limits.UNPACKED_LIMIT:,} bytes."
        )
    record = record_of(archive)
    text = archive.read(record)
    digests = {row[0]: _hex(row[1]) for row in csv.reader(text.decode().splitlines()) if len(row) > 1}
    digests[record.filename] = hashlib.sha256(text).hexdigest()
    members = []
    for info in infos:
        if not (digest := digests.pop(info.filename, "")):
            raise BadArchive(f"Its RECORD has no SHA-256 for {info.filename[:200]!r}.")
        path, executable = checked_path(info.filename), bool(info.external_attr >> 16 & 0o111)
        if data := _DATA.match(path):
            if data[1] in ("data", "headers"):
                continue  # they would go outside site-packages
            executable |= data[1] == "scripts"
            path = "bin/" * (data[1] == "scripts") + path[data.end() :]
        members.append(WheelMember(info, path, Entry(digest, info.file_size, executable)))
    return members


def store_members(store: Store, archive: zipfile.ZipFile, members: Iterable[WheelMember]) -> Manifest:
    """Store and list these members. The devel wheel's tar is expanded, as `rocm-sdk init` would do."""
    files: Manifest = {}
    small: dict[Entry, bytes] = {}
    for info, path, stated in members:
        with archive.open(info.filename) as stream:
            if path.startswith(_DEVEL_TAR):
                files |= unpack_tar(store, hashed := _HashedMember(stream), lambda name: name)
                entry = stated._replace(digest=hashed.digest.hexdigest())
            elif info.file_size > _SMALL:
                entry = store.add_stream(stream, executable=stated.executable)
            else:
                data = stream.read()
                small[entry := entry_of(data, stated.executable)] = data
        if entry != stated:
            raise BadArchive(f"Its {info.filename[:200]!r} is not what its RECORD says.")
        if not path.startswith(_DEVEL_TAR):
            files[path] = entry
        if len(small) == _BATCH:
            store.add_small(small)
            small.clear()
    store.add_small(small)
    return files


class _HashedMember:
    def __init__(self, stream: Readable) -> None:
        self._stream, self.digest = stream, hashlib.sha256()

    def read(self, size: int) -> bytes:
        self.digest.update(piece := self._stream.read(size))
        return piece


def unpack_selector(store: Store, stream: Readable, name: str) -> Manifest:
    """Take the Python package out of the sdist of `rocm`, whose setup.py is never run."""
    info = name.removesuffix(".tar.gz") + ".dist-info"

    def relocate(path: str) -> str | None:
        below = path.partition("/")[2]
        if below.startswith("src/rocm_sdk/"):
            return below.removeprefix("src/")
        if below.endswith(".egg-info/entry_points.txt"):
            return f"{info}/{posixpath.basename(below)}"
        return f"{info}/METADATA" if below == "PKG-INFO" else None

    files = unpack_tar(store, stream, relocate)
    if "rocm_sdk/__init__.py" not in files:
        raise BadArchive("It has no src/rocm_sdk.")
    return files


def _hex(stated: str) -> str:
    """Read a digest of RECORD. One revision of AMD's tools wrote hex, where the format has base64."""
    kind, _, digest = stated.partition("=")
    if kind != "sha256":
        return ""
    if re.fullmatch(r"[0-9a-f]{64}", digest):
        return digest
    plain = base64.urlsafe_b64decode(digest + "==").hex()
    return plain if len(plain) == 64 else ""
