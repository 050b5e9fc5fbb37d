"""List the files of an installed ROCm, and tell cheaply whether they have changed."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bisect_rocm.errors import MachineError, Unavailable

# Removing a release's packages leaves its folders behind, but none of these.
_SIGNS = ("lib/*.so*", "lib64/*.so*", "*/lib/*.so*", "bin/*")


def holds_rocm(folder: Path) -> bool:
    with suppress(OSError):
        return any(path.is_file() for sign in _SIGNS for path in folder.glob(sign))
    return False


def folder_fingerprint(path: str | Path) -> str:
    """Give a text that changes when a file in the folder does. It reads no content: one stat a file."""
    digest = hashlib.sha256()
    folder = os.path.realpath(path)
    for name, status in walk(folder):
        link = os.readlink(f"{folder}/{name}") if stat.S_ISLNK(status.st_mode) else ""
        if link and not kept_link(folder, name):
            status = os.stat(f"{folder}/{name}")
        facts = (name, link, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino)
        digest.update(ascii(facts).encode())
    return digest.hexdigest()


def walk(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """List the files and links, in a fixed order."""
    if not os.path.isdir(folder):
        raise Unavailable(f"The folder {folder} is gone.")
    waiting = [""]
    while waiting:
        parent = waiting.pop()
        try:
            with os.scandir(f"{folder}/{parent}") as listing:
                items = [(parent + item.name, item.stat(follow_symlinks=False)) for item in listing]
        except OSError as error:
            raise MachineError(
                f"Can't read {folder}/{parent}: {error.strerror}. Check that you may."
            ) from error
        for path, status in sorted(items):
            if stat.S_ISDIR(status.st_mode) or _is_moved_lib(folder, path):
                if not path.endswith("__pycache__"):  # a run in place writes these
                    waiting.append(f"{path}/")
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                yield path, status


def _is_moved_lib(folder: str, path: str) -> bool:
    """Say whether this is a lib that links elsewhere. It is taken in, since libraries get swapped."""
    return (
        path == "lib"
        and os.path.isdir(real := os.path.realpath(f"{folder}/lib"))
        and _inside(folder, real) is None
    )


def kept_link(folder: str, path: str) -> str:
    """Return a link's target as it works in any tree, or "" if the file behind it must be copied instead."""
    here = os.path.dirname(f"{folder}/{path}")
    written = os.readlink(f"{folder}/{path}")
    parent, name = os.path.split(os.path.join(here, written).rstrip("/"))
    # Only one step is taken if it stays inside, so that libfoo.so -> libfoo.so.1 remains just that.
    real = os.path.realpath(f"{folder}/{path}")
    for target in (os.path.normpath(os.path.join(os.path.realpath(parent), name)), real):
        if (inside := _inside(folder, target)) is not None:
            return os.path.relpath(f"{folder}/{inside}", here)
        if _is_moved_lib(folder, "lib") and (inside := _inside(os.path.realpath(f"{folder}/lib"), target)):
            return os.path.relpath(f"{folder}/lib/{inside}", here)
    # A copy can be compared and works in a container, but a program finds its own files by its real place.
    is_program = os.access(real, os.X_OK) and ".so" not in os.path.basename(real)
    return "" if os.path.isfile(real) and not is_program else real


def _inside(folder: str, path: str) -> str | None:
    return path[len(folder) + 1 :] if f"{path}/".startswith(f"{folder}/") else None
