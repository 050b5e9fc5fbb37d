"""Releases that are installed side by side on this machine."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from bisect_rocm.components.package_records import Installed, dpkg_packages, rpm_packages
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.errors import UsageError
from bisect_rocm.journal.records import Prepared, Release
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.folder.folder_files import folder_fingerprint, holds_rocm, kept_link, walk
from bisect_rocm.sources.folder.host_install import host_folder, is_system, named_folder, system_contents
from bisect_rocm.sources.folder.python_environment import (
    environment_contents,
    set_by_activation,
    wheels_fingerprint,
    wheels_in_use,
)
from bisect_rocm.sources.named_releases import is_path
from bisect_rocm.sources.source import Delivery, ScriptSteps, Source, SourceContext
from bisect_rocm.store.in_place import InPlace
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store
from bisect_rocm.versions.spellings import resolve
from bisect_rocm.versions.version import Span, Version


class FolderSource(Source):
    """Offers the folders that --release names, or else those in /opt."""

    name = "dir"
    delivery = Delivery.FOLDER
    own_options = ("release",)
    flag = "--release"
    script_note = "It needs the same ROCm installs at the same paths."

    def __init__(
        self, context: SourceContext, root: Path = Path("/opt"), dpkg: Path = Path("/var/lib/dpkg")
    ) -> None:
        super().__init__(context)
        self._root, self._dpkg = root, dpkg
        self._wheels = cache(lambda folder: wheels_in_use(folder, context.framework))

    def releases(self, span: Span) -> list[Release]:
        if self.context.options.release:
            return [release for release in self.given() if release.rocm and release.rocm in span]
        return [
            Release(version=str(version), source=self.name, location=path)
            for version, path in sorted(self._found().items())
            if version in span
        ]

    def given(self) -> list[Release]:
        for release in (releases := super().given()):
            if not holds_rocm(Path(release.location)):
                raise UsageError(
                    f"--release {release.version}={release.location}: no ROCm is in it. "
                    "Name the folder that holds lib and bin."
                )
        return releases

    def check_plan(self, releases: Sequence[Release]) -> None:
        for release in releases:
            if skipped := set_by_activation(release.location):
                self.context.progress.warn(
                    f"{release.version} is run without `conda activate`, and so without "
                    f"{', '.join(skipped)}. Give the variables that your program needs with --env."
                )

    def contents(self, release: Release) -> TreeContents:
        """Copy the folder into the store, unless it is there and unchanged."""
        return self._read(release, self.context.store)

    def fingerprint(self, release: Release) -> str:
        folder, own = release.location, f"{os.path.realpath(release.location)}/"
        outside = {name: place for name, place in self._wheels(folder).items() if not place.startswith(own)}
        return folder_fingerprint(folder) + (wheels_fingerprint(outside) if outside else "")

    def environment(self, release: Release) -> str:
        return release.location if self._wheels(release.location) else ""

    @classmethod
    def script(
        cls, release: Release, prepared: Prepared, folder: str, path: Callable[[str], str]
    ) -> ScriptSteps:
        return ScriptSteps(path(release.location))

    def locate(self, text: str) -> Release | None:
        if text == "host" or is_path(text):
            folder = host_folder() if text == "host" else named_folder(text)
            return Release(version=text, source=self.name, location=folder)
        if "/" in text and ":" not in text:
            raise UsageError(
                f"There is no folder {text}. If it is an image, add its tag, as in {text}:latest."
            )
        return None

    def inspect(self, release: Release) -> TreeContents:
        if is_system(release.location):
            return system_contents(InPlace(), release.location)
        return self._read(release, InPlace())

    def caveat(self, release: Release) -> str:
        said = f"{release.version} is the distribution's ROCm, of which only the libraries are compared."
        return said if is_system(release.location) else ""

    def _read(self, release: Release, store: Store) -> TreeContents:
        folder = release.location
        if places := self._wheels(folder):
            return environment_contents(store, places, f"The wheels of {release.version} in {folder}")

        def entry(path: str) -> Entry:
            link = kept_link(folder, path) if os.path.islink(f"{folder}/{path}") else ""
            return Entry(link=link) if link else store.add_file(Path(folder, path))

        def load() -> tuple[Manifest, list[Installed]]:
            paths = [path for path, _ in walk(folder)]
            return dict(zip(paths, parallel(entry, paths, workers=4), strict=True)), self._packages(folder)

        key, label = f"dir:{folder}:{folder_fingerprint(folder)}", f"ROCm {release.version} in {folder}"
        return TreeContents(store, key, label, (folder,), load, only_rocm=False)

    def _found(self) -> dict[Version, str]:
        folders: dict[Version, str] = {}
        # Real folders first, so that a link such as rocm-6.2 -> rocm-6.2.4 adds no release of its own.
        paths = [*self._root.glob("rocm-*"), *self._root.glob("rocm/core-*")]
        for path in sorted(paths, key=lambda path: (path.is_symlink(), len(path.name), path)):
            real = os.path.realpath(path)
            if real not in folders.values() and holds_rocm(path) and (version := _version_of(path)):
                folders.setdefault(version, real)
        return folders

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
