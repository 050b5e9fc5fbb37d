"""Sort a run's lines by their shapes, so that those of two runs can be matched in any order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bisect_rocm.comparison.printed_line import Line
from bisect_rocm.comparison.run_output import Output
from bisect_rocm.comparison.weights import ALARM

# Stands in a shape for a number, or for words that vary by themselves.
SLOT = "#"
# A line's file, followed by its words and slots.
Shape = tuple[str, ...]


class Occurrence(NamedTuple):
    """One line under its shape."""

    line: Line
    # What its slots hold; None where that is words.
    values: tuple[float | None, ...]
    place: int
    # The shape of the line before it.
    after: Shape


Sheet = dict[Shape, list[Occurrence]]


def steady_words(*sides: Sequence[Output]) -> frozenset[str]:
    """List the words that every run of one side prints. The others are such as ids and temporary names."""
    steady = frozenset[str]().union(*(frozenset.intersection(*(run.words for run in side)) for side in sides))
    rest = frozenset[str]().union(*(run.words for side in sides for run in side)) - steady
    return steady | {word for word in rest if word.isalpha() and ALARM.fullmatch(word)}


def sheet_of(output: Output, words: frozenset[str]) -> Sheet:
    sheet: Sheet = {}
    before: Shape = ()
    for place, line in enumerate(output.lines):
        parts = [line.file]
        values: list[float | None] = []
        for token in line.tokens:
            if isinstance(token, float):
                parts.append(SLOT)
                values.append(token)
            elif token in words:
                parts.append(token)
            elif parts[-1] != SLOT or values[-1] is not None:
                parts.append(SLOT)
                values.append(None)
        if line.tokens:
            sheet.setdefault(shape := tuple(parts), []).append(Occurrence(line, tuple(values), place, before))
            before = shape
    return sheet


def gained(sheet: Sheet, other: Sheet) -> list[Shape]:
    """List the shapes of which `sheet` has more lines than `other`."""
    return [shape for shape, entries in sheet.items() if len(entries) > len(other.get(shape, ()))]


def counterpart(
    shape: Shape, entry: Occurrence, among: Iterable[Shape], sheet: Sheet
) -> tuple[Shape, Occurrence] | None:
    """Find the line of another run that stands in place of this one: it is like it, or follows the same."""

    def likeness(other: Shape) -> float:
        shared = len(set(shape[1:]) & set(other[1:]) - {SLOT}) / max(len(set(shape)), len(set(other)), 3)
        return shared + 0.3 * (shape[1] == other[1] != SLOT) + 0.3 * (sheet[other][-1].after == entry.after)

    best = max((other for other in among if other[0] == shape[0]), key=likeness, default=None)
    if best is None or likeness(best) < 0.3:
        return None
    return best, max(
        sheet[best], key=lambda each: (each.line.text == entry.line.text, -abs(each.place - entry.place))
    )


def labels(shape: Shape) -> list[tuple[str, int]]:
    """Name each slot by the word before it, and by how many slots have had that word so far."""
    word, names, counts = "", [], dict[str, int]()
    for part in shape[1:]:
        if part == SLOT:
            counts[word] = counts.get(word, 0) + 1
            names.append((word, counts[word]))
        else:
            word = part
    return names
