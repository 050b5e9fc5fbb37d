"""Turn a noisy number into pass or fail, by learning its level and noise at both ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal

from bisect_rocm.errors import UsageError
from bisect_rocm.search.evidence import Settings

LevelsStatus = Literal["more_good", "more_bad", "differ", "same"]

# Runs an end at which the ends are compared. Each look spends an equal share of 1 - confidence.
_LOOKS = (3, 4, 5, 7, 10, 14, 20, 28, 40)
# Relative differences: one too small to hunt, and one that must be ruled out to stop early.
_NEGLIGIBLE = 0.01
_NOTABLE = 0.03
# A difference of this many standard deviations is no drift of the machine's, however small it is.
_CLEAR = 20
# Standard errors from each level to the threshold: 2.3% of verdicts are wrong, which the search absorbs.
_MARGIN = 2.0
# From this many runs an end, a comparison may be called off: if the ends are within this share of the least
# difference that matters, or if the last look would see fewer standard errors between them than this.
_RUNS_TO_CALL_OFF = 7
_NEAR_SHARE = 0.8
_ERRORS_TO_HOPE = 2.5
MOST_RUNS = _LOOKS[-1]


@dataclass(frozen=True)
class Levels:
    """What the values of the two ends say."""

    status: LevelsStatus
    good: float = 0.0
    bad: float = 0.0
    noise: float = 0.0  # the standard deviation of one run
    threshold: float = 0.0
    repeats: int = 1  # odd: the median of this many runs makes one pass or failure
    runs: int = 0  # of each end, on which this rests


def compare(good: Sequence[float], bad: Sequence[float], settings: Settings) -> Levels:
    """Say whether the ends differ, given their values in the order of the runs.

    Once the answer is `differ` or `same`, further values change nothing, so past verdicts hold.
    """
    if not all(map(math.isfinite, [*good, *bad])):
        raise UsageError("The metric is NaN or infinite. Hunt that as a failure, without --metric.")
    for runs in (1, *_LOOKS) if settings.deterministic else _LOOKS:
        if min(len(good), len(bad)) < runs:
            return _levels("more_good" if len(good) <= len(bad) else "more_bad", good, bad)
        status: LevelsStatus | None
        if runs == 1:
            # Only repeats can tell a small difference from noise.
            gap = relative_gap(good[0], bad[0])
            status = "differ" if gap >= _NEGLIGIBLE else None if gap else "same"
        else:
            status = _look(good[:runs], bad[:runs], 1 - settings.confidence)
        if status:
            return _levels(status, good[:runs], bad[:runs])
    return _levels("same", good[:runs], bad[:runs])


def is_futile(good: Sequence[float], bad: Sequence[float], least: float) -> bool:
    """Say whether more runs are unlikely to show a relative difference above `least`. A yes stays a yes."""
    for runs in (each for each in _LOOKS if _RUNS_TO_CALL_OFF <= each <= min(len(good), len(bad))):
        a, b = good[:runs], bad[:runs]
        gap = max(relative_gap(median(a), median(b)), relative_gap(fmean(a), fmean(b)))
        last_error = _spread(*_without_wildest(a, b)) * math.sqrt(2 / MOST_RUNS)
        if gap <= _NEAR_SHARE * least or abs(fmean(a) - fmean(b)) < _ERRORS_TO_HOPE * last_error:
            return True
    return False


def _look(good: Sequence[float], bad: Sequence[float], risk: float) -> LevelsStatus | None:
    gap = relative_gap(median(good), median(bad))
    scale = max(abs(median(good)), abs(median(bad)))
    # Test with every value, and without the wildest. Any of the 2n could have been that one.
    tests = [(good, bad, 1), (*_without_wildest(good, bad), 2 * len(good))]
    for a, b, choices in tests[:1] if _has_two_levels(good, bad) else tests:
        freedom = len(a) + len(b) - 2
        difference = abs(fmean(a) - fmean(b))
        error = _spread(a, b) * math.sqrt(1 / len(a) + 1 / len(b))
        if gap < _NEGLIGIBLE and gap * scale <= _CLEAR * _spread(good, bad):
            room = _NOTABLE * scale - difference
            if room >= 0 and (not error or choices * _tail(room / error, freedom) <= risk):
                return "same"
        elif len(set(a)) == len(set(b)) == 1:
            # A coarse timer that flips between two readings splits this cleanly once in 2^(n-1).
            if choices * 0.5 ** (freedom + 1) <= risk / 4:
                return "differ"
        elif error and choices * _tail(difference / error, freedom) <= risk / (2 * len(_LOOKS)):
            return "differ"
    return None


def _levels(status: LevelsStatus, good: Sequence[float], bad: Sequence[float]) -> Levels:
    if not good or not bad:
        return Levels(status)
    low, high = median(good), median(bad)
    noise = _spread(good, bad)
    if min(len(good), len(bad)) >= _LOOKS[0]:
        trimmed = _spread(*_without_wildest(good, bad))
        noise = trimmed if noise > 2 * trimmed else noise  # one value held most of the variance
    needed = (2 * _MARGIN * noise / (high - low)) ** 2 if status == "differ" else 1
    # The median of r runs has about pi / 2r times the variance of one.
    repeats = 1 if needed <= 1 else math.ceil(needed * math.pi / 2) | 1
    return Levels(status, low, high, noise, (low + high) / 2, repeats, min(len(good), len(bad)))


def relative_gap(a: float, b: float) -> float:
    """Give the difference as a share of the larger number."""
    return 0.0 if a == b else abs(a - b) / max(abs(a), abs(b))


def _spread(*samples: Sequence[float]) -> float:
    """Return the pooled standard deviation."""
    means = [fmean(sample) for sample in samples]
    deviations = [value - mean for sample, mean in zip(samples, means, strict=True) for value in sample]
    return math.hypot(*deviations) / math.sqrt(max(len(deviations) - len(samples), 1))


def _without_wildest(good: Sequence[float], bad: Sequence[float]) -> tuple[list[float], list[float]]:
    samples = list(good), list(bad)
    pairs = [(sample, median(sample)) for sample in samples]
    _, sample, value = max(((abs(v - mid), s, v) for s, mid in pairs for v in s), key=lambda x: x[0])
    sample.remove(value)
    return samples


def _has_two_levels(good: Sequence[float], bad: Sequence[float]) -> bool:
    """Say whether the wildest value is at the other end's level, and so is no mere warm-up."""
    low, high = median(good), median(bad)
    pairs = [*((value, low, high) for value in good), *((value, high, low) for value in bad)]
    value, _, other = max(pairs, key=lambda each: abs(each[0] - each[1]))
    return abs(value - other) < abs(high - low) / 4


def _tail(t: float, freedom: int) -> float:
    """P(|T| > t) for Student's distribution, by its finite series in the angle."""
    angle = math.atan(t / math.sqrt(freedom))
    odd = freedom % 2
    total, term = 0.0, math.cos(angle) if odd else 1.0
    for k in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (k + 1) / (k + 2)
    total *= math.sin(angle)
    return 1 - (2 / math.pi * (angle + total) if odd else total)
