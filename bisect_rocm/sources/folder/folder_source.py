"""Releases that are installed side by side on this machine."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bisect_rocm.components.contents import Release
from bisect_rocm.components.package_records import Installed, dpkg_packages, rpm_packages
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.errors import MachineError, Unavailable, UsageError
from bisect_rocm.options import Options
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.named_releases import is_url, named_releases
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store
from bisect_rocm.versions.spellings import resolve
from bisect_rocm.versions.version import Span, Version

# Removing a release's packages leaves its folders behind, but none of these.
_SIGNS = ("lib/*.so*", "lib64/*.so*", "*/lib/*.so*", "bin/*")


class FolderSource:
    def __init__(
        self, options: Options, store: Store, root: Path = Path("/opt"), dpkg: Path = Path("/var/lib/dpkg")
    ) -> None:
        self._named = options.release
        self._store, self._root, self._dpkg = store, root, dpkg

    def releases(self, span: Span) -> list[Release]:
        folders = self._given() if self._named else self._found()
        return [Release(version, "dir", path) for version, path in sorted(folders.items()) if version in span]

    def contents(self, release: Release) -> TreeContents:
        return self.folder_contents(release.location, f"ROCm {release.version} in {release.location}")

    def folder_contents(self, folder: str, label: str) -> TreeContents:
        """Copies the folder into the store, unless it is there and unchanged."""

        def load() -> tuple[Manifest, list[Installed]]:
            paths = [path for path, _ in _walk(folder)]
            entries = parallel(lambda path: self._entry(folder, path), paths, workers=4)
            return dict(zip(paths, entries, strict=True)), self._packages(folder)

        key = f"dir:{folder}:{fingerprint(folder)}"
        return TreeContents(self._store, key, label, (folder,), load)

    def _given(self) -> dict[Version, str]:
        named = named_releases(self._named)
        folders = {
            version: path for version, path in named.items() if not is_url(path) and os.path.isdir(path)
        }
        for version, path in folders.items():
            if not holds_rocm(Path(path)):
                raise UsageError(
                    f"--release {version}={path}: no ROCm is in it. Name the folder that holds lib and bin."
                )
        return folders

    def _found(self) -> dict[Version, str]:
        folders: dict[Version, str] = {}
        # Real folders first, so that a link such as rocm-6.2 -> rocm-6.2.4 adds no release of its own.
        paths = [*self._root.glob("rocm-*"), *self._root.glob("rocm/core-*")]
        for path in sorted(paths, key=lambda path: (path.is_symlink(), len(path.name), path)):
            real = os.path.realpath(path)
            if real not in folders.values() and holds_rocm(path) and (version := _version_of(path)):
                folders.setdefault(version, real)
        return folders

    def _entry(self, folder: str, path: str) -> Entry:
        file = f"{folder}/{path}"
        if link := _kept_link(folder, path) if os.path.islink(file) else "":
            return Entry(link=link)
        return self._store.add_file(Path(file))

    def _packages(self, folder: str) -> list[Installed]:
        def text(name: str) -> str:
            try:
                return (self._dpkg / name).read_text("utf-8", "surrogateescape")
            except OSError:
                return ""

        if os.path.isdir(f"{folder}/conda-meta"):
            return []
        # The records have the path as it was installed, which a link to another disk hides.
        aliases = [*self._root.glob("rocm-*"), *self._root.glob("rocm/core-*")]
        prefixes = {folder, *(str(path) for path in aliases if os.path.realpath(path) == folder)}
        return dpkg_packages(text("status"), lambda name: text(f"info/{name}"), prefixes) or rpm_packages(
            prefixes
        )


def fingerprint(path: str | Path) -> str:
    """Changes when a file in the folder does. It reads no content: one stat a file."""
    digest = hashlib.sha256()
    folder = os.path.realpath(path)
    for name, status in _walk(folder):
        link = os.readlink(f"{folder}/{name}") if stat.S_ISLNK(status.st_mode) else ""
        if link and not _kept_link(folder, name):
            status = os.stat(f"{folder}/{name}")
        facts = (name, link, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino)
        digest.update(ascii(facts).encode())
    return digest.hexdigest()


def _walk(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """The files and links, in a fixed order."""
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
    """The libraries are what gets swapped, so they are taken in even if lib is a link to elsewhere."""
    return (
        path == "lib"
        and os.path.isdir(real := os.path.realpath(f"{folder}/lib"))
        and _inside(folder, real) is None
    )


def _kept_link(folder: str, path: str) -> str:
    """A link's target as it works in any tree, or "" if the file behind it must be copied instead."""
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


def holds_rocm(folder: Path) -> bool:
    with suppress(OSError):
        return any(path.is_file() for sign in _SIGNS for path in folder.glob(sign))
    return False


def _version_of(folder: Path) -> Version | None:
    try:
        version = resolve(folder.name.removeprefix("core-"))
    except UsageError:
        return None
    # core-7.14 may hold 7.14.1.
    if folder.name.count(".") == 1:
        with suppress(OSError, ValueError, UsageError):
            stated = resolve((folder / ".info/version").read_text("utf-8"))
            return stated if stated.parts[:2] == version.parts[:2] else version
    return version
