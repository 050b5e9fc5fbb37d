"""Decide whether the bad side's values leave the good side's range, and whether chance could do that."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_low

# The share of the bad side's runs that must depart, where the good side is steady and where it is noisy.
_FROM_STEADY = 0.2
_FROM_NOISY = 0.9
# Beyond this many margins, no noise that the repeats missed can have moved a number.
_SURE_MARGINS = 10
_SLIGHT_SHARE = 0.01
# Programs mostly print three or four decimals, and the least change can move the last of them.
_SLIGHT_GAP = 1.5e-4
_LAST_DIGIT = 1e-3
# Fewer runs of the good side say nothing about its noise. One among fewer than 10 is more than a stray.
_FEWEST_RUNS = 3
_RUNS_FOR_A_STRAY = 10


@dataclass(frozen=True)
class Departure:
    """How the bad side's values of one probe lie outside the good side's."""

    low: float
    high: float
    # How far outside that range a value is still as good as those in it.
    margin: float
    is_noisy: bool
    # The bad side's values that lie further out, and the number of all of them.
    outside: tuple[float, ...]
    tried: int
    # One run of the good side had the bad side's value, and is left out of the range.
    has_stray: bool = False

    @property
    def is_steady(self) -> bool:
        return len(self.outside) == self.tried

    @property
    def is_frequent(self) -> bool:
        return len(self.outside) >= self.tried * (_FROM_NOISY if self.is_noisy else _FROM_STEADY)

    @property
    def gap(self) -> float:
        return median_low(map(self.distance, self.outside))

    @property
    def size(self) -> float:
        """The gap as a share of the good side's value, up to 1."""
        return min(1.0, self.gap / max(abs(self.low), abs(self.high), 1e-300))

    @property
    def is_slight(self) -> bool:
        """Whether rounding alone may have moved it, as it moves the last digits and a tiny residual."""
        if not self.margin and self.gap >= 1:
            return False  # an exact count
        return self.size < _SLIGHT_SHARE or self.gap < _SLIGHT_GAP or math.isclose(self.gap, _LAST_DIGIT)

    @property
    def is_graded(self) -> bool:
        """Whether the bad side is near enough for a value to be part of the way there."""
        return self.gap / 2 <= self._plainly_off

    def distance(self, value: float) -> float:
        return max(self.low - value, value - self.high, 0)

    def includes(self, value: float) -> bool:
        """Say whether a value has gone half of the way to the bad side's, or is plainly off in any case."""
        return self.distance(value) > max(self.margin, min(self.gap / 2, self._plainly_off))

    def chance(self, good_runs: int) -> float:
        """Give the probability that so many runs depart, if both sides draw from the same values."""
        count = len(self.outside)
        if good_runs < (_RUNS_FOR_A_STRAY if self.has_stray else _FEWEST_RUNS):
            return 1
        if self.has_stray:
            return 2 * good_runs / math.comb(count + good_runs, count + 1)
        # A range can be left on both sides at once.
        ways = count + 1 if self.is_noisy else 2
        return ways * math.comb(self.tried, count) / math.comb(self.tried + good_runs, count)

    @property
    def _plainly_off(self) -> float:
        return max(abs(self.low) / 2, abs(self.high) / 2, 0.5, _SURE_MARGINS * self.margin)


def departure(good: Sequence[float], bad: Sequence[float], tolerance: float) -> Departure | None:
    """Compare two sides. None means that the bad side stays within the noise and the tolerance."""
    if found := _beyond(good, bad, tolerance):
        return found
    rest = [value for value in good if value != bad[0]]
    if len(rest) == len(good) - 1 > 0 and min(bad) == max(bad) and (found := _beyond(rest, bad, tolerance)):
        return None if found.is_noisy else replace(found, has_stray=True)
    return None


def _beyond(good: Sequence[float], bad: Sequence[float], tolerance: float) -> Departure | None:
    low, high = min(good), max(good)
    if not math.isfinite(high - low):
        return None
    allowed = tolerance * max(abs(low), abs(high))
    margin = max(allowed, high - low)
    outside = tuple(value for value in bad if not low - margin <= value <= high + margin)
    return Departure(low, high, margin, high - low > allowed, outside, len(bad)) if outside else None
