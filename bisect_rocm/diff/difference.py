"""How two ROCm trees differ, in their files and in their GPU code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bisect_rocm.components.compare import Fetched, aligned, differing_files, gpu_code
from bisect_rocm.diff.operands import Operand, fetched_operands
from bisect_rocm.gpucode import LibraryCode
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.sources.listing import gfx_of, public_location


@dataclass(frozen=True)
class Compared:
    """One of the two sides, as the output names it."""

    name: str
    source: str
    location: str


@dataclass(frozen=True)
class ComponentChange:
    """A component whose files differ."""

    component: str
    # Its version on each side: None if it is absent, "" if nothing states one.
    a: str | None
    b: str | None
    files: int  # how many differ


@dataclass(frozen=True)
class Targets:
    """A library whose GPU targets differ."""

    library: str
    gained: list[str]
    lost: list[str]
    # "a" and "b", for a side on which it certainly has no code for the GPU.
    missing_in: list[str]
    unknown: bool  # part of it could not be read, so more may have changed


@dataclass(frozen=True)
class Difference:
    """The result of `diff`, which --json prints field for field."""

    a: Compared
    b: Compared
    gfx: str | None
    added: list[ComponentChange]
    removed: list[ComponentChange]
    changed: list[ComponentChange]
    unchanged: list[str]
    targets: list[Targets]
    notes: list[str]


def difference(first: str, second: str, options: Options, progress: Progress) -> Difference:
    """Compare the two releases, images or folders that the user named."""
    gfx = next(iter(gfx_of(options)), None)
    with fetched_operands((first, second), replace(options, gfx=gfx), progress) as (a, b):
        progress.working("Comparing")
        old, new = aligned(a.fetched, b.fetched)
        differing = differing_files(old, new)
        changes = [
            ComponentChange(name, _version(old, name), _version(new, name), len(paths))
            for name, paths in differing.items()
        ]
        code = [gpu_code(side.contents.store, side.files.values()) for side in (old, new)]
        return Difference(
            _compared(a),
            _compared(b),
            gfx,
            added=[change for change in changes if change.a is None],
            removed=[change for change in changes if change.b is None],
            changed=[change for change in changes if None not in (change.a, change.b)],
            unchanged=sorted(old.files.keys() & new.files.keys() - differing.keys()),
            targets=list(_targets(code[0], code[1], gfx)),
            notes=list(_notes((a, b), any(None in (change.a, change.b) for change in changes))),
        )


def _compared(side: Operand) -> Compared:
    return Compared(side.name, side.release.source, public_location(side.release))


def _version(side: Fetched, name: str) -> str | None:
    return side.component(name).version if name in side.files else None


def _targets(old: dict[str, LibraryCode], new: dict[str, LibraryCode], gfx: str | None) -> Iterator[Targets]:
    for name in sorted(old.keys() & new.keys()):
        a, b = old[name], new[name]
        gained = [] if a.unknown else [target for target in b.targets if target not in a.targets]
        lost = [] if b.unknown else [target for target in a.targets if target not in b.targets]
        if a.targets != b.targets or a.unknown != b.unknown:
            missing = [label for label, library in (("a", a), ("b", b)) if gfx and library.lacks(gfx)]
            yield Targets(name, gained, lost, missing, a.unknown or b.unknown)


def _notes(sides: Sequence[Operand], one_sided: bool) -> Iterator[str]:
    packaged = [side.release.source for side in sides if not side.fetched.contents.installed]
    if one_sided and len(packaged) == 1:
        usual = "its usual set of packages, without debuggers and other GPUs' kernels"
        yield f"A release from {packaged[0]} is {usual}."
    yield from dict.fromkeys(side.caveat for side in sides if side.caveat)
