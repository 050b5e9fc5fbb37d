"""Choose one tag for each release, so that little but ROCm changes from one to the next."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby

from bisect_rocm.sources.image.tags import Tag

_WHOLE = {"complete", "full"}  # the other dev images have no rocBLAS or MIOpen
_UNSTABLE = {"staging", "nightly", "internal", "base", "test"}


def choose_tags(tags: Iterable[Tag]) -> list[Tag]:
    """Choose among these tags. The result is oldest first."""
    in_order = sorted(tags, key=lambda tag: tag.version)
    return _steadiest([_best(list(same)) for _, same in groupby(in_order, lambda tag: tag.version)])


def _best(tags: list[Tag]) -> list[Tag]:
    """Return the tags of one release that are most fit to run on, the favourite first."""

    def flaws(tag: Tag) -> tuple[bool, ...]:
        words = set(tag.variant)
        return bool(words & _UNSTABLE), tag.python.startswith("2"), not words & _WHOLE

    def appeal(tag: Tag) -> tuple[object, ...]:
        plain = not tag.gpu, tag.os.startswith("ubuntu"), -len(tag.variant), "dev" in tag.variant
        return *plain, *map(_numbers, (tag.framework_version, tag.os, tag.python, tag.name)), tag.name

    fewest = min(map(flaws, tags))
    return sorted((tag for tag in tags if flaws(tag) == fewest), key=appeal, reverse=True)


def _numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"[0-9]{1,18}", text)]


def _steadiest(choices: list[list[Tag]]) -> list[Tag]:
    """Pick one tag of each list, with the least change in all (Viterbi).

    Ties go to the fewest downloads, and then to the favourites.
    """
    # For each tag of the latest release, the best path to it: its change, downloads, sum of ranks, and tags.
    paths: list[tuple[int, int, int, tuple[Tag, ...]]] = [(0, 0, 0, ())]
    for tags in choices:
        paths = [
            min(
                (
                    (
                        cost + (_change(path[-1], tag) if path else 0),
                        pulls + (not tag.here),
                        ranks + rank,
                        (*path, tag),
                    )
                    for cost, pulls, ranks, path in paths
                ),
                key=lambda path: path[:3],
            )
            for rank, tag in enumerate(tags)
        ]
    return list(min(paths, key=lambda path: path[:3])[3])


def _change(old: Tag, new: Tag) -> int:
    """Weigh a change of tag, by how likely it is to break a program by itself."""
    return (
        40 * (old.framework_version.split(".")[:2] != new.framework_version.split(".")[:2])
        + 30 * (old.os != new.os)
        + 20 * (old.python.split(".")[:2] != new.python.split(".")[:2])
        + 10 * (old.gpu != new.gpu)
        + 2 * (old.framework_version != new.framework_version)
        + (old.variant != new.variant)
    )
