"""Find a change of a number that shows in only some runs, and so leaves its median alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from bisect_rocm.search.evidence import Settings
from bisect_rocm.search.levels import Levels

# The rarest spikes that are looked for. Ruling them out takes 13 runs, since 0.7^13 < 1 - 0.99.
RAREST_SPIKES = 0.3
# A spike is off the good level by this share, and by this many median deviations (6 standard ones).
_LEAST_SHARE = 0.2
_LEAST_DEVIATIONS = 9


def compare_spikes(good: Sequence[float], bad: Sequence[float], levels: Levels, settings: Settings) -> Levels:
    """Doubt levels that are the same or blurred, by asking whether the bad end has more spikes.

    If so, the bad level is that of the spikes. As with `compare`, further values change no answer.
    """
    if settings.deterministic or not (levels.status == "same" or levels.repeats > 1):
        return levels
    deviation = median(abs(value - levels.good) for value in good[: levels.runs])
    least = max(_LEAST_SHARE * abs(levels.good), _LEAST_DEVIATIONS * deviation)
    first = math.ceil(math.log(1 - settings.confidence) / math.log(1 - RAREST_SPIKES))
    for runs in range(first, settings.passes_to_clear + 1):
        if len(bad) < runs:
            return replace(levels, status="more_bad")
        sides = ([v for v in bad[:runs] if (v - levels.good) * sign > least] for sign in (1, -1))
        if not (spikes := max(sides, key=len)):
            break
        if _by_chance(len(spikes), 0) > 1 - settings.confidence:
            continue
        if len(good) < runs:
            return replace(levels, status="more_good")
        level = median(spikes)
        threshold = (levels.good + level) / 2
        on_good = sum((value - threshold) * (level - threshold) > 0 for value in good[:runs])
        if _by_chance(len(spikes), on_good) <= 1 - settings.confidence:
            return Levels("differ", levels.good, level, deviation, threshold, 1, runs)
    return levels


def _by_chance(on_bad: int, on_good: int) -> float:
    """Give the chance of so uneven a split between two ends that are alike: 1 in 128 for 7 and 0."""
    total = on_bad + on_good
    return sum(math.comb(total, k) for k in range(on_good + 1)) / 2.0**total
