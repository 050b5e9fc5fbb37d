"""The judge for --metric, which calls a run slow if its number is at the bad end's level."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median
from typing import ClassVar

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.finding import Finding, Metric
from bisect_rocm.journal.records import Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome
from bisect_rocm.search import Settings, Tally, compare
from bisect_rocm.verdicts.judge import Calibration, Evidence, Judge, Shift
from bisect_rocm.verdicts.measure import Measure

# A step worth locating makes at least this share of the whole change from end to end.
_STEP_SHARE = 0.2
# A sweep compares two releases in earnest only where the medians of this many runs differ by this share.
_FIRST_VALUES = 3
_LEAST_GAP = 0.05


@dataclass(frozen=True, kw_only=True)
class Slowdown(Judge):
    """Learns the level and the noise at both ends, and puts a threshold between them."""

    measure: Measure
    # Takes over if an end mostly fails to give a number. Its failure is then hunted like any other.
    failures: Judge
    # Which way the number improves: "higher", "lower", or "" if only the ends can tell.
    better: str
    faults_passes: ClassVar[bool] = True

    def calibrate(self, evidence: Evidence, good: Stack, bad: Stack) -> Calibration:
        if self.metric:
            return Calibration(self)  # the levels stay, so that past verdicts hold
        without_levels, values = self.failures.calibrate(evidence, good, bad), []
        for stack in (good, bad):
            runs = evidence.runs(stack)
            values.append(_values(runs))
            if not values[-1] and (silent := [run for run in runs if run.outcome.name == "pass"]):
                raise UsageError(
                    f"--metric {self.measure.text} finds no number in the output of {stack.release}. "
                    f"Compare it with {evidence.journal.folder / silent[0].log}, and start a new hunt."
                )
            if not evidence.can_run(stack) or _mostly_fails(runs):
                return without_levels
        levels = compare(values[0], values[1], evidence.settings)
        if levels.status in ("more_good", "more_bad"):
            return Calibration(without_levels.judge, rerun=bad if levels.status == "more_bad" else good)
        worse = levels.status == "differ" and not self._improves(levels.good, levels.bad)
        metric = Metric(
            good=levels.good,
            bad=levels.bad,
            noise=levels.noise,
            threshold=levels.threshold if worse else None,
            repeats=levels.repeats,
        )
        alike = "" if worse else f"The bad end is no worse: {levels.bad:g} against {levels.good:g}."
        return Calibration(self._with(metric), alike=alike)

    def verdict(self, run: Run) -> bool | None:
        return None if run.value is None or not self.metric else self.metric.is_slow(run.value)

    def for_finding(self, evidence: Evidence, finding: Finding) -> Judge:
        return self.for_report(finding) if finding.metric else self.failures.for_finding(evidence, finding)

    def for_failure(self, failure: Outcome) -> Judge:
        return self.failures.for_failure(failure)

    def outcome(self, run: Run) -> Outcome:
        """Name the outcome. A run is classified before the levels are known, and so never as `slow`."""
        return Outcome("slow") if run.outcome.name == "pass" and self.verdict(run) else run.outcome

    def count(self, runs: Iterable[Run]) -> Tally:
        """Count the median of each few runs as one failure or pass."""
        if not (metric := self.metric):
            return Tally()
        values = _values(runs)
        starts = range(0, len(values) - metric.repeats + 1, metric.repeats)
        slow = sum(metric.is_slow(median(values[start : start + metric.repeats])) for start in starts)
        return Tally(slow, len(starts) - slow)

    def at_boundary(self, evidence: Evidence, good: Stack, bad: Stack) -> Judge:
        metric, low, high = self.metric, _level(evidence, good.release), _level(evidence, bad.release)
        if not metric or low is None or high is None or metric.is_slow(low) or not metric.is_slow(high):
            return self
        return self._with(replace(metric, good=low, bad=high))

    def steps(self, evidence: Evidence, releases: Sequence[str]) -> list[tuple[str, str]]:
        began = evidence.journal.began
        good, bad = _level(evidence, began.good), _level(evidence, began.bad)
        if good is None or bad is None or good == bad:
            return []
        measured = [(each, level) for each in releases if (level := _level(evidence, each)) is not None]
        return [
            (a, b) for (a, low), (b, high) in pairwise(measured) if (high - low) / (bad - good) >= _STEP_SHARE
        ]

    def wants_runs(self, runs: Sequence[Run]) -> bool:
        passes = any(run.outcome.name == "pass" for run in runs)
        return passes and len(_values(runs)) < _FIRST_VALUES and not _mostly_fails(runs)

    def shift(self, older: Sequence[Run], newer: Sequence[Run], settings: Settings) -> Shift | None:
        old, new = _values(older), _values(newer)
        if not _far_apart(median(old[:_FIRST_VALUES]), median(new[:_FIRST_VALUES])):
            return None
        levels = compare(old, new, settings)
        if levels.status in ("more_good", "more_bad"):
            return Shift(rerun_older=levels.status == "more_good")
        if levels.status == "same" or not _far_apart(levels.good, levels.bad):
            return None
        said = f"the metric goes from {levels.good:.4g} to {levels.bad:.4g}"
        return Shift(Outcome("slow", said, said, "metric"), self._improves(levels.good, levels.bad))

    def refutes(self, finding: Finding, failure: Outcome) -> bool:
        if not finding.metric or failure.name != "slow":
            return super().refutes(finding, failure)
        # A sweep's runs may be of different nights, and a hunt finds far smaller differences than it wants.
        old, new = finding.metric.good, finding.metric.bad
        return not _far_apart(old, new) or self._improves(old, new)

    def _with(self, metric: Metric) -> Slowdown:
        said = f"{self.measure.name} goes from {metric.good:.4g} to {metric.bad:.4g}"
        slow = Outcome("slow", said, said, "metric", "The measured number is at the bad end's level.")
        return replace(self, metric=metric, target=(slow,))

    def _improves(self, old: float, new: float) -> bool:
        return self.better == ("higher" if new > old else "lower")


def _values(runs: Iterable[Run]) -> list[float]:
    return [run.value for run in runs if run.value is not None]


def _mostly_fails(runs: Sequence[Run]) -> bool:
    return len(runs) > 2 * len(_values(runs)) + 1


def _level(evidence: Evidence, release: str) -> float | None:
    values = _values(evidence.runs(evidence.stack_of(release)))
    return median(values) if values else None


def _far_apart(a: float, b: float) -> bool:
    return abs(a - b) > _LEAST_GAP * min(abs(a), abs(b))
