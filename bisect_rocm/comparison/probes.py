"""Ways to take one number from a run's lines, so that every kind of difference is judged alike."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from bisect_rocm.comparison.shapes import Occurrence, Shape, Sheet


class Sample(NamedTuple):
    """What a probe found, and in which line. Words in place of a number give infinity."""

    value: float
    entry: Occurrence | None = None
    shape: Shape = ()
    slot: int | None = None


@dataclass(frozen=True)
class Presence:
    """Gives 1 if a run prints a line of this shape, and otherwise 0."""

    shape: Shape

    def read(self, sheet: Sheet) -> Sample:
        return Sample(1, sheet[self.shape][-1], self.shape) if self.shape in sheet else Sample(0)


@dataclass(frozen=True)
class Repeats:
    """Counts the lines of a shape."""

    shape: Shape

    def read(self, sheet: Sheet) -> Sample | None:
        entries = sheet.get(self.shape)
        return Sample(len(entries), entries[-1], self.shape) if entries else None


@dataclass(frozen=True)
class LastValue:
    """Takes a number from the last line of its kind, which each side may word in its own way."""

    slots: tuple[tuple[Shape, int], ...]

    def read(self, sheet: Sheet) -> Sample | None:
        found = (_sample(sheet[shape][-1], shape, slot) for shape, slot in self.slots if shape in sheet)
        return next(found, None)


@dataclass(frozen=True)
class RankedValue:
    """Takes a number from one of the lines of a shape, which have been put in an order of their own."""

    shape: Shape
    slot: int
    # The slots that count steps, ranks or elements, and so tell the lines apart. None keeps their order.
    counters: tuple[int, ...] | None
    rank: int
    lines: int

    def read(self, sheet: Sheet) -> Sample | None:
        if len(entries := sheet.get(self.shape, [])) != self.lines:
            return None
        return _sample(in_order(entries, self.counters, self.slot)[self.rank], self.shape, self.slot)


@dataclass(frozen=True)
class MeanValue:
    """Averages a number over all the lines of a shape, which shows a shift that each line's noise hides."""

    shape: Shape
    slot: int
    lines: int

    def read(self, sheet: Sheet) -> Sample | None:
        if len(entries := sheet.get(self.shape, [])) != self.lines:
            return None
        return Sample(mean_of([value_in(entry, self.slot) for entry in entries]), entries[-1], self.shape)


Probe = Presence | Repeats | LastValue | RankedValue | MeanValue


def mean_of(values: list[float]) -> float:
    return sum(value / len(values) for value in sorted(values))


def value_in(entry: Occurrence, slot: int) -> float:
    value = entry.values[slot]
    return math.inf if value is None else value


def in_order(entries: list[Occurrence], counters: tuple[int, ...] | None, slot: int) -> list[Occurrence]:
    if len(entries) == 1 or counters is None:
        return entries
    return sorted(entries, key=lambda entry: [value_in(entry, each) for each in (*counters, slot)])


def _sample(entry: Occurrence, shape: Shape, slot: int) -> Sample:
    return Sample(value_in(entry, slot), entry, shape, slot)
