"""List the lines that differ to the letter and are no symptom, so that a user can overrule that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from bisect_rocm.comparison.printed_line import Line
from bisect_rocm.comparison.run_output import Output
from bisect_rocm.comparison.shapes import Shape, sheet_of, steady_words

_WHY = (
    "within the tolerance",
    "a time, a size, a path or a version",
    "varies from run to run",
)


class Ignored(NamedTuple):
    """A line as each side prints it, and why the difference does not count."""

    good: str
    bad: str
    file: str
    why: str


def ignored_lines(good: Sequence[Output], bad: Sequence[Output], taken: Collection[Shape]) -> list[Ignored]:
    """Give one line of each shape but those that are `taken`. What is nearest to counting comes first."""
    words, pair = steady_words(good, bad), (good[0], bad[0])
    kinds: dict[Shape, tuple[list[Line], list[Line]]] = {}
    for side, (own, opposite) in enumerate((pair, pair[::-1])):
        texts = {(line.file, line.text) for line in opposite.lines}
        shapes = {each.place: shape for shape, entries in sheet_of(own, words).items() for each in entries}
        for place, line in enumerate(own.lines):
            # A line that is incidental from end to end has no shape, so its start names its kind.
            shape = shapes.get(place, (line.file, line.text[:3]))
            if (line.file, line.text) not in texts and shape not in taken:
                kinds.setdefault(shape, ([], []))[side].append(line)
    steady = [
        frozenset.intersection(*(frozenset(line.tokens for line in run.lines) for run in side))
        for side in (good, bad)
    ]
    found: dict[tuple[str, str], Ignored] = {}
    for ours, theirs in kinds.values():
        varies = any(
            line.tokens not in known
            for lines, known in zip((ours, theirs), steady, strict=True)
            for line in lines
        )
        moves = bool(ours and theirs) and {line.tokens for line in ours} != {line.tokens for line in theirs}
        one, other = (lines[-1].around(0) if lines else "" for lines in (ours, theirs))
        last = (theirs or ours)[-1]
        each = Ignored(last.reference or one, other, last.file, _WHY[2 if varies else 0 if moves else 1])
        found[one, other] = min(each, found.get((one, other), each), key=_order)
    return [*_reordered(good, bad), *sorted(found.values(), key=_order)]


def _reordered(good: Sequence[Output], bad: Sequence[Output]) -> list[Ignored]:
    """Give the first lines that trade places, if each side keeps to an order of its own."""
    counts = [Counter(line.tokens for line in run.lines) for run in (*good, *bad)]
    shared = {
        tokens for tokens, count in counts[0].items() if tokens and all(c[tokens] == count for c in counts)
    }
    ours, theirs = (
        [[line for line in run.lines if line.tokens in shared] for run in side] for side in (good, bad)
    )
    if any(len({tuple(line.tokens for line in run) for run in side}) > 1 for side in (ours, theirs)):
        return []
    moved = (
        (one, other) for one, other in zip(ours[0], theirs[0], strict=True) if one.tokens != other.tokens
    )
    why = "the same lines in another order"
    return [Ignored(one.around(0), other.around(0), one.file, why) for one, other in islice(moved, 1)]


def _order(ignored: Ignored) -> int:
    return _WHY.index(ignored.why)
