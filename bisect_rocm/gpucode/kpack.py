"""Libraries whose GPU code was moved to .kpack archives, one for each GPU family (TheRock builds)."""

from __future__ import annotations

import posixpath
import re
import struct
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgpack  # type: ignore[import-untyped]

from bisect_rocm.gpucode.gfx import TARGET, Code

# A row of the table takes about 200 bytes, so this is room for 300,000 code objects.
_TABLE_LIMIT = 64 << 20
_UNREADABLE = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    struct.error,
    msgpack.UnpackException,
)


def read_kpack(reference: bytes, folder: str, files_below: Callable[[str], Mapping[str, Path]]) -> Code:
    """The code that the archives hold for a library in `folder`. With no archive for it, it is unknown."""
    code = Code()
    try:
        marker = _unpack(reference)
        for search_path in marker["kpack_search_paths"]:
            path = posixpath.normpath(posixpath.join(folder, search_path))
            pattern = re.escape(path).replace("@GFXARCH@", "[^/]+")
            parent = posixpath.dirname(path.partition("@GFXARCH@")[0])
            for name, archive in files_below(parent).items():
                if re.fullmatch(pattern, name):
                    _read_archive(archive, marker["kernel_name"], code)
    except _UNREADABLE:
        code.unknown = True
    code.unknown |= not code.targets
    return code


def libraries_in(archive: Path) -> set[str] | None:
    """Return the paths of the libraries whose code an archive holds. None if it can't be read."""
    try:
        return {library for library, _ in _table_of_contents(archive)}
    except _UNREADABLE:
        return None


def _table_of_contents(archive: Path) -> list[tuple[str, Any]]:
    """Read an archive's table, which has a library and its targets for each source file."""
    with open(archive, "rb") as file:
        magic, version, offset = struct.unpack("<4sIQ", file.read(16))
        size = archive.stat().st_size - offset
        if (magic, version) != (b"KPAK", 1) or not 0 < size <= _TABLE_LIMIT:
            raise ValueError("not a known kind of archive")
        file.seek(offset)
        table = _unpack(file.read(size))
    # lib/librocrand.so.1#3 is that library's fourth source file.
    return [(key.partition("#")[0], targets) for key, targets in table["toc"].items()]


def _read_archive(archive: Path, library: str, code: Code) -> None:
    for name, targets in _table_of_contents(archive):
        if name == library:
            for target in targets:
                if re.fullmatch(TARGET, target):
                    code.targets.add(target)
                else:
                    code.unknown = True


def _unpack(data: bytes) -> Any:
    try:
        return msgpack.unpackb(data)
    except msgpack.ExtraData as padded:
        return padded.unpacked
