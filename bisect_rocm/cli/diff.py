"""The diff command."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from bisect_rocm.cli import flags

if TYPE_CHECKING:
    from bisect_rocm.diff.difference import Difference

_KINDS = "A release, an image with its tag, a folder, or host."


def diff(
    first: Annotated[str, typer.Argument(metavar="A", help=_KINDS)],
    second: Annotated[str, typer.Argument(metavar="B", help=_KINDS)],
    source: flags.SourceFlag = None,
    image: flags.ImageFlag = None,
    registry: flags.RegistryFlag = None,
    apt_url: flags.AptUrl = None,
    apt_key: flags.AptKey = None,
    allow_unsigned: flags.AllowUnsigned = False,
    release: flags.ReleaseFlag = None,
    tarball_index: flags.TarballIndex = None,
    wheel_index: flags.WheelIndex = None,
    runner: flags.RunnerFlag = None,
    gfx: flags.Gfx = None,
    config: flags.Config = None,
    as_json: flags.Json = False,
) -> None:
    """Compare two ROCms: components added, removed and changed, and GPU targets gained and lost.

    A component has changed if its files have, whatever its version says. host is the ROCm in ROCM_PATH,
    /opt/rocm or /usr.

    \b
    Examples:
      bisect-rocm diff 3.8 3.9 --gfx gfx803
      bisect-rocm diff rocm/pytorch:latest host
    """
    options = flags.options_of(config, locals())
    import json
    from dataclasses import asdict

    from bisect_rocm.cli.display import display, printable
    from bisect_rocm.diff.difference import difference

    with display() as progress:
        found = difference(first, second, options, progress)
    print(json.dumps(asdict(found), indent=2) if as_json else printable("\n".join(_lines(found))))


def _lines(found: Difference) -> Iterator[str]:
    from bisect_rocm.quantities import show_count

    for label, side in (("A", found.a), ("B", found.b)):
        yield f"{label}: {side.name} ({side.source} {side.location})"
    groups = {"Added in B": found.added, "Removed in B": found.removed, "Changed": found.changed}
    width = max((len(change.component) for group in groups.values() for change in group), default=0)
    for title, changes in groups.items():
        if changes:
            yield f"\n{title}:"
        for change in changes:
            known = [version for version in (change.a, change.b) if version is not None]
            versions = " -> ".join(dict.fromkeys(version or "no version" for version in known))
            yield f"  {change.component:{width}}  {versions}, {show_count(change.files, 'file')}"
    if found.targets:
        yield "\nGPU targets:"
    for row in found.targets:
        parts = [
            f"{word} {' '.join(names)}"
            for word, names in (("gained", row.gained), ("lost", row.lost))
            if names
        ]
        parts += ["part of it can't be read"] * row.unknown
        missing = f" (MISSING {found.gfx} in {' and '.join(row.missing_in).upper()})" * bool(row.missing_in)
        yield f"  {row.library}: {'; '.join(parts)}{missing}"
    yield (
        f"\nComponents: {len(found.added)} added, {len(found.removed)} removed, "
        f"{len(found.changed)} changed, {len(found.unchanged)} the same"
    )
    yield from found.notes
