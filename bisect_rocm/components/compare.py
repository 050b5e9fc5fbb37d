"""Say which components differ between two releases. Hunts and `diff` both ask here."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from bisect_rocm.components.contents import Component, Contents
from bisect_rocm.components.wheel_layout import FRAMEWORK_COMPONENTS
from bisect_rocm.gpucode import LibraryCode, scan_files
from bisect_rocm.store.elf import stem
from bisect_rocm.store.manifest import LEFT_OUT, Entry, Manifest
from bisect_rocm.store.store import Store

# The files of each component.
Side = dict[str, Manifest]
# These tell how and where a wheel was installed, and list the files of other components.
_INSTALLERS_NOTE = re.compile(r"\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json)$")


@dataclass(frozen=True)
class Fetched:
    """A release's contents, and the files of those components that were fetched."""

    contents: Contents
    files: Side

    def component(self, name: str) -> Component:
        return self.contents.components.get(name) or Component(name)


def aligned(one: Fetched, other: Fetched) -> tuple[Fetched, Fetched]:
    """Give two releases' components names that mean the same in both. Package records win over guesses."""
    if one.contents.recorded and not other.contents.recorded:
        return one, replace(other, files=_regrouped(other.files, one.files))
    if other.contents.recorded and not one.contents.recorded:
        return replace(one, files=_regrouped(one.files, other.files)), other
    return one, other


def bound_to_base(one: Contents, other: Contents) -> tuple[str, ...]:
    """Name the components that can't leave their bases, because those have different versions of Python."""
    return FRAMEWORK_COMPONENTS if one.python and other.python and one.python != other.python else ()


def differing_files(one: Fetched, other: Fetched) -> dict[str, list[str]]:
    """List the paths that differ, for each component of two aligned releases that has any.

    Only content counts, whatever the versions say.
    """
    old, new = _comparable(one, other), _comparable(other, one)
    differing = {}
    for name in sorted({*old, *new}):
        if both_known(one, other, name):
            before, after = old.get(name, {}), new.get(name, {})
            pairs = ((path, {before.get(path), after.get(path)}) for path in {*before, *after})
            if paths := sorted(
                path for path, pair in pairs if len(pair) > 1 and (None in pair or LEFT_OUT not in pair)
            ):
                differing[name] = paths
    return differing


def both_known(one: Fetched, other: Fetched, name: str) -> bool:
    """Say whether a component can be compared. A package that was never fetched is not thereby absent."""
    recorded = (side for side in (one, other) if side.contents.recorded)
    return all(name in side.files or name not in side.contents.components for side in recorded)


def _comparable(side: Fetched, other: Fetched) -> Side:
    """Spell each link in one way, and leave out what a side has only because it is an install."""
    shipped = None
    if side.contents.installed and not other.contents.installed:
        shipped = {path for files in other.files.values() for path in files}

    def resolved(path: str, entry: Entry) -> Entry:
        return Entry(link=posixpath.normpath(posixpath.join(posixpath.dirname(path), entry.link)))

    return {
        name: {
            path: resolved(path, entry) if entry.link else entry
            for path, entry in files.items()
            if not entry.link or shipped is None or path in shipped
            if not _INSTALLERS_NOTE.search(path)
        }
        for name, files in side.files.items()
    }


def _regrouped(guessed: Side, recorded: Side) -> Side:
    """Give each file to the package that holds it in the other release, whatever its name suggests."""

    def place(path: str) -> str:
        return posixpath.join(posixpath.dirname(path), stem(path))

    owners = {place(path): name for name, files in recorded.items() for path in files}
    regrouped: Side = defaultdict(dict)
    for name, files in guessed.items():
        # Files that the other release lacks follow the library that they came with.
        usual = next((owners[place(p)] for p in files if ".so" in p and place(p) in owners), name)
        for path, entry in files.items():
            regrouped[owners.get(place(path), usual)][path] = entry
    return dict(regrouped)


def gpu_code(store: Store, manifests: Iterable[Manifest]) -> dict[str, LibraryCode]:
    """Read the GPU targets of the libraries among these files, by names that hold in every release."""
    stored = {path: store.path(e) for files in manifests for path, e in files.items() if not e.link}
    # Of two files with one name, the one with code counts.
    return {stem(each.path): each for each in sorted(scan_files(stored), key=lambda each: bool(each.targets))}
