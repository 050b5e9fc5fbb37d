"""Keep the order of releases that go by name, since nothing else tells it once they have departed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from bisect_rocm.journal.records import Release
from bisect_rocm.report.write import replacing

_FILE = "order"


def remembered_places(folder: Path, releases: Iterable[Release]) -> dict[str, int]:
    """Number these releases and those that earlier sweeps had, oldest first, and keep that in `folder`."""
    path = folder / _FILE
    earlier = path.read_text("utf-8").splitlines() if path.exists() else []
    names = merged(earlier, [release.version for release in releases])
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write("\n".join(names).encode())
    return {name: place for place, name in enumerate(names)}


def merged(earlier: Sequence[str], now: Sequence[str]) -> list[str]:
    """Put each name that `now` lacks back after the one that it followed."""
    names, place = list(now), 0
    for name in earlier:
        if name not in now:
            names.insert(place, name)
        place = names.index(name) + 1
    return names
