"""How two ROCm trees differ, in their files and in their GPU code."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from bisect_rocm.components.compare import Side, aligned
from bisect_rocm.diff.operands import Opened, Opener
from bisect_rocm.gpucode import LibraryCode, scan_files
from bisect_rocm.lab.loads import stem
from bisect_rocm.net.http import redact
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.sources.folder.host_install import is_system
from bisect_rocm.sources.listing import gfx_of, sources_for
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store


@dataclass(frozen=True)
class Compared:
    name: str
    source: str
    location: str


@dataclass(frozen=True)
class ComponentChange:
    component: str
    # Its version on each side: None if it is absent, "" if nothing states one.
    a: str | None
    b: str | None
    files: int  # how many differ


@dataclass(frozen=True)
class Targets:
    library: str
    gained: list[str]
    lost: list[str]
    # "a" and "b", for a side on which it certainly has no code for the GPU.
    missing_in: list[str]
    unknown: bool  # part of it could not be read, so more may have changed


@dataclass(frozen=True)
class Difference:
    a: Compared
    b: Compared
    gfx: str | None
    added: list[ComponentChange]
    removed: list[ComponentChange]
    changed: list[ComponentChange]
    unchanged: list[str]
    targets: list[Targets]
    notes: list[str]


def compare(first: str, second: str, options: Options, progress: Progress) -> Difference:
    gfx = next(iter(gfx_of(options)), None)
    with closing(Store()) as store, ExitStack() as cleanup:
        sources = sources_for(replace(options, gfx=gfx), store, progress)
        a, b = Opener(sources, cleanup).open((first, second))
        progress.working("Getting the packages")
        old, new = aligned(
            a.contents.fetch(a.contents.components),
            b.contents.fetch(b.contents.components),
            (a.contents, b.contents),
        )
        progress.working("Comparing")
        if (a.origin.source == "apt") != (b.origin.source == "apt"):
            old, new = (
                (old, _as_packaged(new, old)) if a.origin.source == "apt" else (_as_packaged(old, new), new)
            )
        changes = [_change(name, (a, old), (b, new)) for name in sorted({*old, *new})]
        differing = [change for change in changes if change.files]
        return Difference(
            _compared(a),
            _compared(b),
            gfx,
            added=[change for change in differing if change.a is None],
            removed=[change for change in differing if change.b is None],
            changed=[change for change in differing if None not in (change.a, change.b)],
            unchanged=[c.component for c in changes if not c.files and None not in (c.a, c.b)],
            targets=list(_targets(_libraries(a.store, old), _libraries(b.store, new), gfx)),
            notes=list(_notes((a, b), any(None in (change.a, change.b) for change in differing))),
        )


def _compared(side: Opened) -> Compared:
    name, location = side.origin.name, side.origin.location
    return Compared(name, side.origin.source, redact(location) if "://" in location else location)


def _as_packaged(installed: Side, packaged: Side) -> Side:
    """Without the links that only the install has, which maintainer scripts and ldconfig made."""
    shipped = {path for files in packaged.values() for path in files}
    return {
        name: {path: entry for path, entry in files.items() if not entry.link or path in shipped}
        for name, files in installed.items()
    }


def _change(name: str, *sides: tuple[Opened, Side]) -> ComponentChange:
    def version(opened: Opened, side: Side) -> str | None:
        component = opened.contents.components.get(name)
        return None if name not in side else component.version if component else ""

    old, new = (_content(side.get(name, {})) for _, side in sides)
    a, b = (version(*side) for side in sides)
    return ComponentChange(name, a, b, sum(old.get(path) != new.get(path) for path in {*old, *new}))


def _content(files: Manifest) -> dict[str, Entry]:
    """Sources spell the same link in different ways."""
    return {
        path: Entry(link=posixpath.normpath(posixpath.join(posixpath.dirname(path), e.link))) if e.link else e
        for path, e in files.items()
    }


def _libraries(store: Store, side: Side) -> dict[str, LibraryCode]:
    """By name without a version, since a library may move to another folder or component."""
    files = {path: store.path(e) for manifest in side.values() for path, e in manifest.items() if not e.link}
    return {
        stem(library.path): library for library in sorted(scan_files(files), key=lambda x: bool(x.targets))
    }


def _targets(old: dict[str, LibraryCode], new: dict[str, LibraryCode], gfx: str | None) -> Iterator[Targets]:
    for name in sorted(old.keys() & new.keys()):
        a, b = old[name], new[name]
        gained = [] if a.unknown else [target for target in b.targets if target not in a.targets]
        lost = [] if b.unknown else [target for target in a.targets if target not in b.targets]
        if a.targets != b.targets or a.unknown != b.unknown:
            missing = [label for label, library in (("a", a), ("b", b)) if gfx and library.lacks(gfx)]
            yield Targets(name, gained, lost, missing, a.unknown or b.unknown)


def _notes(sides: Sequence[Opened], one_sided: bool) -> Iterator[str]:
    if one_sided and sum(side.origin.source == "apt" for side in sides) == 1:
        yield "A release from apt is its usual set of packages, without debuggers and other GPUs' kernels."
    for origin in (side.origin for side in sides):
        if origin.source == "dir" and is_system(origin.location):
            yield f"{origin.name} is the distribution's ROCm, of which only the libraries are compared."
