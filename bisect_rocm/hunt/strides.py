"""Choose which release to try as the good end next, when the user knows of none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby

from bisect_rocm.journal.records import Unfit

# Old releases are often all untestable on a GPU, and each try is a download.
_MOST_UNTESTABLE = 8


def next_to_try(older: Sequence[str], tried: Mapping[str, Unfit]) -> str | None:
    """Name one of the releases before the bad end, which are listed newest first. None gives up.

    The strides double up to the oldest release. If the last ones ended on untestable releases, they may
    have jumped over those that pass, so the gaps are then halved, the nearest to a tested release first.
    """
    strides = (older[min(2**power, len(older)) - 1] for power in range(len(older).bit_length() + 1))
    if release := next((each for each in strides if each not in tried), None):
        return release
    tested = [place for place, each in enumerate(older) if tried.get(each, "untestable") != "untestable"]
    beyond = older[max(tested, default=-1) + 1 :]
    gap = next(
        (list(group) for was_tried, group in groupby(beyond, tried.__contains__) if not was_tried), None
    )
    if not gap or (gap[0] != beyond[0] and sum(each in tried for each in beyond) >= _MOST_UNTESTABLE):
        return None
    return gap[len(gap) // 2]
