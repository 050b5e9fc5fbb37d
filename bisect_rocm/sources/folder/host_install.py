"""Find the ROCm that this machine uses, or that a path names."""

from __future__ import annotations

import os
from pathlib import Path

from bisect_rocm.components.package_records import Installed
from bisect_rocm.components.providers import is_rocm_library
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.errors import UsageError
from bisect_rocm.machine.sysroot import host_path
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.folder.folder_files import holds_rocm
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store

# Where Debian and Ubuntu, and where Fedora and openSUSE, keep their libraries.
_SYSTEM_LIBRARIES = ("lib/x86_64-linux-gnu", "lib64")


def host_folder() -> str:
    """Return the ROCm that programs on this machine use."""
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


def system_contents(store: Store, folder: str) -> TreeContents:
    """Read the distribution's own ROCm, which shares /usr with everything else."""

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
