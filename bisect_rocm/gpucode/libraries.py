"""The libraries of a folder or a manifest, each with the targets that it has code for."""

from __future__ import annotations

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.gpucode import tensile
from bisect_rocm.gpucode.binaries import Binary, read_binary
from bisect_rocm.gpucode.gfx import Code, common, is_gpu, order, runs_on
from bisect_rocm.gpucode.kpack import read_kpack

_FilesBelow = Callable[[str], Mapping[str, Path]]
_SHARED_LIBRARY = re.compile(r"\.so(\.[0-9][0-9a-f.-]*)?$")


@dataclass(frozen=True)
class LibraryCode:
    """The GPU targets that one library has code for."""

    path: str
    # Empty if it has no GPU code. With kernel files, the targets that both it and they serve.
    targets: tuple[str, ...]
    unknown: bool = False  # some of it could not be read, so `targets` may be incomplete

    def lacks(self, gfx: str) -> bool:
        """Say whether it is certain that the library has GPU code, and that none of it suits this GPU."""
        if self.unknown or not self.targets or not is_gpu(gfx):
            return False
        return not any(runs_on(target, gfx) for target in self.targets)


def scan(path: Path) -> list[LibraryCode]:
    """Read one file, or each library and other file with GPU code below a folder."""
    try:
        path.stat()
        if path.is_dir():
            os.scandir(path).close()
    except OSError as error:
        raise UsageError(
            f"Can't read {path}: {error.strerror}. Name a library or a folder of them."
        ) from None
    if path.is_file():
        code = _read(os.path.realpath(path), read_binary(path), _files_on_disk)
        return [_entry(str(path), code)]
    if not path.is_dir():
        raise UsageError(f"{path} is neither a file nor a folder. Name a library or a folder of them.")
    # A library is named by its real file where that is below the folder, and otherwise by a link.
    files, seen = {}, set()
    for name, file in sorted(_files_on_disk(str(path)).items(), key=lambda f: (f[1].is_symlink(), f[0])):
        status = file.stat()
        if (status.st_dev, status.st_ino) not in seen or tensile.is_kernel_file(name):
            seen.add((status.st_dev, status.st_ino))
            files[name] = file
    return _scan(files, os.path.realpath, cache(_files_on_disk))


def scan_files(files: Mapping[str, Path]) -> list[LibraryCode]:
    """Do as `scan` for a tree that is not on disk. `files` maps each name in it to where the bytes are."""

    @cache
    def files_below(folder: str) -> dict[str, Path]:
        prefix = "" if folder in ("", ".") else f"{folder}/"
        return {name: file for name, file in files.items() if name.startswith(prefix)}

    return _scan(files, posixpath.normpath, files_below)


def _scan(files: Mapping[str, Path], locate: Callable[[str], str], below: _FilesBelow) -> list[LibraryCode]:
    """Read the files. `locate` says where a name really is, since a library finds its others from there."""
    libraries = []
    claimed: set[str] = set()
    kernel_files = {name for name in files if tensile.is_kernel_file(name)}
    for name in files.keys() - kernel_files:
        binary = read_binary(files[name])
        # A bare code object is one of a set, so it is no gap that it serves one GPU only.
        has_code = (
            binary and not binary.code_object and (binary.targets or binary.unknown or binary.kpack_ref)
        )
        if has_code or _SHARED_LIBRARY.search(name):
            libraries.append(_entry(name, _read(locate(name), binary, below)))
            claimed.update(map(locate, _kernel_files(locate(name), below)))
    # Kernel files whose library is elsewhere make one entry, under the name of their folder.
    orphans = defaultdict(list)
    for name in kernel_files:
        if locate(name) not in claimed:
            orphans[re.sub(r"/gfx[^/]*$", "", posixpath.dirname(name)) or "."].append(name)
    libraries += [_entry(folder, Code(tensile.kernel_targets(names))) for folder, names in orphans.items()]
    return sorted(libraries, key=lambda library: library.path)


def _read(location: str, binary: Binary | None, below: _FilesBelow) -> Code:
    if binary is None:
        return Code(unknown=True)
    code: Code = binary
    if binary.kpack_ref is not None:
        code = read_kpack(binary.kpack_ref, posixpath.dirname(location), below)
    if kernels := tensile.kernel_targets(_kernel_files(location, below)):
        return Code(common(code.targets, kernels) or kernels, code.unknown)
    return code


def _kernel_files(location: str, below: _FilesBelow) -> list[str]:
    for folder in tensile.kernel_folders(location):
        if names := [name for name in below(folder) if tensile.is_kernel_file(name)]:
            return names
    return []


def _entry(name: str, code: Code) -> LibraryCode:
    return LibraryCode(name, tuple(sorted(code.targets, key=order)), code.unknown)


def _files_on_disk(folder: str) -> dict[str, Path]:
    """List regular files and links to them. A pipe would block, and links to folders can loop."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {str(path): path for path in paths if os.path.isfile(path)}
