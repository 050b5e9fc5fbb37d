"""A ROCm on this machine, read where it is."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bisect_rocm.components.package_records import Installed
from bisect_rocm.components.providers import is_rocm_library
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.machine.sysroot import host_path
from bisect_rocm.options import Options
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.folder.folder_source import FolderSource, holds_rocm
from bisect_rocm.store.files import PIECE
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store

# Where Debian and Ubuntu, and where Fedora and openSUSE, keep their libraries.
_SYSTEM_LIBRARIES = ("lib/x86_64-linux-gnu", "lib64")


class InPlace(Store):
    """Notes where each file is, and keeps nothing. A comparison is no reason to copy 30 GB."""

    def __init__(self) -> None:
        super().__init__()
        self._places: dict[str, str] = {}

    def add_file(self, path: Path) -> Entry:
        digest = hashlib.sha256()
        try:
            with path.open("rb") as file:
                while piece := file.read(PIECE):
                    digest.update(piece)
                entry = Entry(digest.hexdigest(), file.tell(), bool(os.fstat(file.fileno()).st_mode & 0o111))
        except OSError as error:
            raise MachineError(f"Can't read {path}: {error.strerror}. Check that you may read it.") from error
        self._places[entry.digest] = str(path)
        return entry

    def location(self, entry: Entry) -> str:
        return self._places[entry.digest]

    def sound(self, entry: Entry) -> bool:
        return True

    def manifest(self, key: str) -> Manifest | None:
        return None

    def save(self, key: str, manifest: Manifest, label: str, meta: Mapping[str, Any] | None = None) -> None:
        pass


def host_folder() -> str:
    """The ROCm that programs on this machine use."""
    if named := os.environ.get("ROCM_PATH"):
        if found := _prefix(Path(named)):
            return found
        raise UsageError(f"ROCM_PATH is {named}, which holds no ROCm. Correct it, or unset it.")
    if found := _prefix(host_path("/opt/rocm")) or _prefix(host_path("/usr")):
        return found
    others = sorted(path for path in host_path("/opt").glob("rocm-*") if holds_rocm(path))
    example = f", such as {others[-1]}," if others else ""
    raise UsageError(
        f"This machine has no ROCm in /opt/rocm or /usr. Name its folder{example} or set ROCM_PATH."
    )


def named_folder(text: str) -> str:
    path = Path(os.path.expanduser(text))
    if found := _prefix(path):
        return found
    if os.path.isfile(path):
        raise UsageError(f"{text} is a file. For a tarball, give its version and --release VERSION={text}.")
    problem = "holds no ROCm" if os.path.isdir(path) else "does not exist"
    raise UsageError(f"{text} {problem}. Name the folder that holds ROCm's lib and bin.")


def folder_contents(store: InPlace, folder: str) -> TreeContents:
    if not is_system(folder):
        return FolderSource(Options(), store).folder_contents(folder, folder)

    def entry(path: Path) -> Entry:
        return Entry(link=os.readlink(path)) if path.is_symlink() else store.add_file(path)

    def load() -> tuple[Manifest, list[Installed]]:
        files = _system_files(Path(folder))
        return dict(zip(files, parallel(entry, files.values(), workers=4), strict=True)), []

    return TreeContents(store, f"system:{folder}", folder, (folder,), load)


def is_system(folder: str) -> bool:
    return folder == os.path.realpath(host_path("/usr"))


def _prefix(path: Path) -> str | None:
    real = os.path.realpath(path)
    if is_system(real):
        return real if _system_files(path) else None
    # From 7.14 on, /opt/rocm holds the releases, and its lib leads into the one in use.
    inner = os.path.dirname(os.path.realpath(path / "lib"))
    if inner.startswith(f"{real}/core-"):
        real = inner
    return real if holds_rocm(Path(real)) else None


def _system_files(usr: Path) -> dict[str, Path]:
    """A distribution's ROCm libraries and rocBLAS's kernels, under the paths that AMD would give them."""
    files = {}
    for folder in (usr / name for name in _SYSTEM_LIBRARIES):
        libraries = (path for path in folder.glob("lib*.so*") if is_rocm_library(path.name))
        for path in filter(os.path.isfile, (*libraries, *folder.glob("rocblas/**/*"))):
            files[f"lib/{path.relative_to(folder)}"] = path
    return files
