"""One way in which the bad side's output differs, which any further run can be asked about."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from statistics import median_low

from bisect_rocm.comparison.departure import Departure
from bisect_rocm.comparison.printed_line import Line
from bisect_rocm.comparison.probes import MeanValue, Presence, Probe, Repeats, Sample
from bisect_rocm.comparison.run_output import Output
from bisect_rocm.comparison.shapes import Occurrence, Shape, Sheet, counterpart, gained, sheet_of
from bisect_rocm.comparison.weights import Weight

_HALFWAY = 0.5


@dataclass(frozen=True, eq=False)
class Symptom:
    """A probe whose values on the bad side depart from those on the good side."""

    probe: Probe
    departure: Departure
    words: frozenset[str]
    # The shapes that the good side prints, none of which can stand in for another.
    usual: frozenset[Shape]
    weight: Weight
    # A line that it is about, and its shape.
    entry: Occurrence
    shape: Shape
    # If the line's words change: its shape on the other side, and whether every bad run has that one.
    other_shape: Shape | None = None
    is_replaced: bool = False
    # The next line that every run of both sides prints. A run without either may have given up earlier.
    landmark: Shape | None = None

    @property
    def line(self) -> Line:
        return self.entry.line

    @property
    def is_weighty(self) -> bool:
        """Whether it may be a wrong result, and is not a notice, rounding or a line that is merely added."""
        least = Weight.TEXT if self.other_shape else Weight.NUMBER
        return self.weight >= least and not self.departure.is_slight

    @property
    def is_graded(self) -> bool:
        """Whether it is a printed number that can be part of the way to the bad side's."""
        is_number = not isinstance(self.probe, Presence | Repeats) and not self.line.reference
        return is_number and self.departure.is_graded

    @property
    def slack(self) -> float:
        """The share of the way from side to side that is mere noise."""
        return 2 * self.departure.margin / self.departure.gap

    def is_related(self, other: Symptom) -> bool:
        """Say whether a symptom of two other sides is about the same line."""
        return any(
            one[0] == two[0] and 2 * len(set(one[1:]) & set(two[1:])) >= len(set(one[1:]))
            for one in filter(None, (self.shape, self.other_shape))
            for two in filter(None, (other.shape, other.other_shape))
        )

    def measure(self, output: Output) -> tuple[float | None, float | None]:
        """Give a run's value, and how far that is on the way from the good side's (0) to the bad side's (1).

        The first is None if the run lacks the line, and the second also if the bad side has no one value.
        """
        sheet, departure = sheet_of(output, self.words), self.departure
        if not (sample := self.probe.read(sheet)) or (not sample.entry and not self._got_there(sheet)):
            return None, None
        if self.other_shape and isinstance(self.probe, Presence) and departure.high:
            share = 0 if sample.value else 1 if self.other_shape in sheet else self._reworded(sheet)
            return float(share < _HALFWAY), share if self.is_replaced else None
        good, bad = (departure.low + departure.high) / 2, median_low(departure.outside)
        spread = max(departure.outside) - min(departure.outside) + departure.margin
        if not (departure.is_steady and 10 * spread < abs(bad - good) and math.isfinite(sample.value + bad)):
            return sample.value, None
        return sample.value, (sample.value - good) / (bad - good)

    def lines(self, good: Output, bad: Output) -> tuple[str, str]:
        """Quote what two runs print. An empty side has no such line."""
        sheets = sheet_of(good, self.words), sheet_of(bad, self.words)
        one, other = (self._sample(*pair) for pair in (sheets, sheets[::-1]))
        if other and other.entry and other.entry.line.reference:
            return other.entry.line.reference, other.entry.line.text
        return self._quote(one, other), self._quote(other, one)

    def _got_there(self, sheet: Sheet) -> bool:
        """Say whether a run that lacks the line got to where it would stand."""
        if self.landmark in sheet or self.other_shape in sheet:
            return True
        return not self.landmark and (not self.other_shape or bool(self._stand_in(sheet)))

    def _stand_in(self, sheet: Sheet) -> Sample | None:
        found = counterpart(self.shape, self.entry, (each for each in sheet if each not in self.usual), sheet)
        return found and Sample(0, found[1], found[0])

    def _reworded(self, sheet: Sheet) -> float:
        """Say how far a third wording is on the way to the bad side's, by the good words that it lacks."""
        found = self._stand_in(sheet)
        lost, at_worst = (
            (Counter(self.shape) - Counter(other or ())).total()
            for other in (found and found.shape, self.other_shape)
        )
        # One that lacks as many is still another wording than the bad side's.
        return lost / at_worst if 2 * lost < at_worst else _HALFWAY

    def _sample(self, sheet: Sheet, other: Sheet) -> Sample | None:
        sample, there = self.probe.read(sheet), self.probe.read(other)
        if sample and sample.entry:
            return sample
        if not there or not there.entry:
            return self._stand_in(sheet) if isinstance(self.probe, Presence) else None
        found = counterpart(there.shape, there.entry, gained(sheet, other), sheet)
        return found and Sample(0, found[1], found[0])

    def _quote(self, sample: Sample | None, other: Sample | None) -> str:
        if not sample or not sample.entry:
            return ""
        line = sample.entry.line
        if isinstance(self.probe, Repeats):
            return f"{sample.value:.0f} \N{MULTIPLICATION SIGN} {line.around(0)}"
        if isinstance(self.probe, MeanValue):
            return f"mean {sample.value:.6g} over {self.probe.lines} lines like: {line.around(0)}"
        if isinstance(self.probe, Presence):
            theirs = set(other.entry.line.tokens if other and other.entry else ())
            places = (at for at, token in enumerate(line.tokens) if token not in theirs)
        else:
            places = (at for at, token in enumerate(line.tokens) if token is sample.value)
        return line.around(next(places, 0))
