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
from bisect_rocm.search import Levels, Settings, Tally, compare
from bisect_rocm.search.levels import is_futile, relative_gap
from bisect_rocm.search.spikes import RAREST_SPIKES, compare_spikes
from bisect_rocm.verdicts.judge import STEP_SHARE, Calibration, Evidence, Judge, Shift
from bisect_rocm.verdicts.measure import Measure

# A step by this factor is worth locating too.
# An error that goes from 1e-7 to 0.01 and then to 0.5 makes 2% of its way first.
_STEP_FACTOR = 100
# A sweep compares two releases in earnest only where the medians of this many runs differ by this share.
_FIRST_VALUES = 3
_LEAST_GAP = 0.05
_NOT_FOLLOWED = (
    "--metric was not followed, since an end fails in most runs, and only a run that passes is measured. "
    "To hunt the number, make the reproducer end well once it has printed it."
)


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
        without_levels = self.failures.calibrate(evidence, good, bad)
        for stack in (good, bad):
            runs = evidence.runs(stack)
            if not _values(runs) and (silent := [run for run in runs if run.outcome.name == "pass"]):
                raise UsageError(
                    f"--metric {self.measure.text} finds no number in the output of {stack.release}. "
                    f"Compare it with {evidence.journal.folder / silent[0].log}, and start a new hunt."
                )
            if not evidence.can_run(stack) or _mostly_fails(runs):
                return without_levels
        (row, levels), *others = _compare_rows(evidence.runs(good), evidence.runs(bad), evidence.settings)
        row, levels = _with_spikes(evidence, good, bad, [(row, levels), *others])
        if levels.status in ("more_good", "more_bad"):
            return Calibration(without_levels.judge, rerun=bad if levels.status == "more_bad" else good)
        worse = levels.status == "differ" and not self._improves(levels.good, levels.bad)
        metric = Metric(
            good=levels.good,
            bad=levels.bad,
            noise=levels.noise,
            threshold=levels.threshold if worse else None,
            repeats=levels.repeats,
            name=row or self.measure.name,
            row=row,
            other_rows=tuple(_goes(name, o.good, o.bad) for name, o in others if o.status == "differ"),
            unit=_unit(evidence.runs(good), row),
        )
        alike = "" if worse else f"The bad end is no worse: {levels.bad:g} against {levels.good:g}."
        if levels.status == "same" and not evidence.settings.deterministic:
            alike += f" A change in under {RAREST_SPIKES:.0%} of the runs may have been missed."
        return Calibration(self._with(metric), alike=alike)

    def value(self, run: Run) -> float | None:
        return (
            next(iter(_values([run], self.metric.row, self.metric.unit)), None) if self.metric else run.value
        )

    def verdict(self, run: Run) -> bool | None:
        value = self.value(run)
        return None if value is None or not self.metric else self.metric.is_slow(value)

    def for_finding(self, evidence: Evidence, finding: Finding) -> Judge:
        return self.for_report(finding) if finding.metric else self.failures.for_finding(evidence, finding)

    def restate(self, evidence: Evidence, finding: Finding) -> Finding:
        if finding.metric or not finding.has_boundary or _NOT_FOLLOWED in finding.warnings:
            return finding
        return replace(finding, warnings=(*finding.warnings, _NOT_FOLLOWED))

    def for_failure(self, failure: Outcome) -> Judge:
        return self.failures.for_failure(failure)

    def outcome(self, run: Run) -> Outcome:
        """Name the outcome. A run is classified before the levels are known, and so never as `slow`."""
        return Outcome("slow") if run.outcome.name == "pass" and self.verdict(run) else run.outcome

    def count(self, runs: Iterable[Run]) -> Tally:
        """Count the median of each few runs as one failure or pass."""
        if not (metric := self.metric):
            return Tally()
        values = _values(runs, metric.row, metric.unit)
        starts = range(0, len(values) - metric.repeats + 1, metric.repeats)
        slow = sum(metric.is_slow(median(values[start : start + metric.repeats])) for start in starts)
        return Tally(slow, len(starts) - slow)

    def at_boundary(self, evidence: Evidence, good: Stack, bad: Stack) -> Judge:
        metric, low, high = self.metric, self.level(evidence, good.release), self.level(evidence, bad.release)
        if not metric or low is None or high is None or metric.is_slow(low) or not metric.is_slow(high):
            return self
        return self._with(replace(metric, good=low, bad=high))

    def level(self, evidence: Evidence, release: str) -> float | None:
        """Give a release's typical number. If the bad end is off in only some runs, those are what counts."""
        level, metric = super().level(evidence, release), self.metric
        at_the_end = super().level(evidence, evidence.journal.began.bad)
        if not metric or metric.repeats > 1 or at_the_end is None or metric.is_slow(at_the_end):
            return level
        slow = [
            self.value(run) or 0.0 for run in evidence.runs(evidence.stack_of(release)) if self.verdict(run)
        ]
        return median(slow) if slow else level

    def steps(self, evidence: Evidence, releases: Sequence[str]) -> list[tuple[str, str]]:
        began = evidence.journal.began
        good, bad = self.level(evidence, began.good), self.level(evidence, began.bad)
        if good is None or bad is None or good == bad:
            return []
        measured = [(each, level) for each in releases if (level := self.level(evidence, each)) is not None]

        def is_step(low: float, high: float) -> bool:
            share, (less, more) = (high - low) / (bad - good), sorted((low, high))
            return share >= STEP_SHARE or (share > 0 and 0 < less <= more / _STEP_FACTOR)

        return [(a, b) for (a, low), (b, high) in pairwise(measured) if is_step(low, high)]

    def wants_runs(self, runs: Sequence[Run]) -> bool:
        passes = any(run.outcome.name == "pass" for run in runs)
        return passes and len(_values(runs)) < _FIRST_VALUES and not _mostly_fails(runs)

    def shift(self, older: Sequence[Run], newer: Sequence[Run], settings: Settings) -> Shift | None:
        def gap(row: str) -> float:
            return relative_gap(*(median(values[:_FIRST_VALUES]) for values in _both(older, newer, row)))

        row = max(_shared_rows(older, newer), key=gap)
        old, new = _both(older, newer, row)
        if not _far_apart(median(old[:_FIRST_VALUES]), median(new[:_FIRST_VALUES])):
            return None
        levels = compare(old, new, settings)
        if levels.status in ("more_good", "more_bad"):
            return (
                None if is_futile(old, new, _LEAST_GAP) else Shift(rerun_older=levels.status == "more_good")
            )
        if levels.status == "same" or not _far_apart(levels.good, levels.bad):
            return None
        said = _goes(row or self.measure.name, levels.good, levels.bad)
        return Shift(Outcome("slow", said, said, "metric"), self._improves(levels.good, levels.bad))

    def refutes(self, finding: Finding, failure: Outcome) -> bool:
        if not finding.metric or failure.name != "slow":
            return super().refutes(finding, failure)
        # A sweep's runs may be of different nights, and a hunt finds far smaller differences than it wants.
        old, new = finding.metric.good, finding.metric.bad
        return not _far_apart(old, new) or self._improves(old, new)

    def _with(self, metric: Metric) -> Slowdown:
        said = _goes(metric.name, metric.good, metric.bad)
        slow = Outcome("slow", said, said, "metric", "The measured number is at the bad end's level.")
        return replace(self, metric=metric, target=(slow,))

    def _improves(self, old: float, new: float) -> bool:
        return self.better == ("higher" if new > old else "lower")


def _goes(name: str, old: float, new: float) -> str:
    digits = next((count for count in range(4, 17) if f"{old:.{count}g}" != f"{new:.{count}g}"), 4)
    return f"{name} goes from {old:.{digits}g} to {new:.{digits}g}"


def _values(runs: Iterable[Run], row: str = "", unit: str = "") -> list[float]:
    """List the numbers that these runs have in one row. "" stands for a run's last number."""
    ran = (run for run in runs if run.value is not None)
    values = (run.rows[row].converted(unit) if row in run.rows else None if row else run.value for run in ran)
    return [value for value in values if value is not None]


def _unit(runs: Iterable[Run], row: str) -> str:
    return next((run.rows[row].unit for run in runs if row in run.rows), "")


def _both(first: Sequence[Run], second: Sequence[Run], row: str) -> tuple[list[float], list[float]]:
    """List the numbers of two sides, in the first one's unit."""
    return _values(first, row, _unit(first, row)), _values(second, row, _unit(first, row))


def _shared_rows(*sides: Sequence[Run]) -> list[str]:
    """List the rows that every run with a number has, the last first."""
    tables = [run.rows for runs in sides for run in runs if run.value is not None] or [{}]
    shared = [row for row in reversed(tables[0]) if row and all(row in each for each in tables)]
    return shared if len(shared) > 1 else [""]


def _compare_rows(good: Sequence[Run], bad: Sequence[Run], settings: Settings) -> list[tuple[str, Levels]]:
    """Compare the ends in each row. The one to follow comes first.

    That is the last row if it differs plainly, and otherwise the one that differs soonest and then most.
    """
    rows = _shared_rows(good, bad)
    # Each row is one more chance of a false alarm.
    settings = settings.stricter(len(rows))

    def rank(compared: tuple[str, Levels]) -> tuple[bool, bool, bool, int, float]:
        row, levels = compared
        is_plain = row == rows[0] and levels.status != "same" and _far_apart(levels.good, levels.bad)
        gap = relative_gap(levels.good, levels.bad)
        return not is_plain, levels.status != "differ", levels.status == "same", levels.runs, -gap

    return sorted(((row, compare(*_both(good, bad, row), settings)) for row in rows), key=rank)


def _with_spikes(
    evidence: Evidence, good: Stack, bad: Stack, compared: Sequence[tuple[str, Levels]]
) -> tuple[str, Levels]:
    """Pick the first row that may differ, if only in some of the runs."""
    runs = evidence.runs(good), evidence.runs(bad)
    rows = ((row, compare_spikes(*_both(*runs, row), levels, evidence.settings)) for row, levels in compared)
    return next(((row, levels) for row, levels in rows if levels.status != "same"), compared[0])


def _mostly_fails(runs: Sequence[Run]) -> bool:
    return len(runs) > 2 * len(_values(runs)) + 1


def _far_apart(a: float, b: float) -> bool:
    return abs(a - b) > _LEAST_GAP * min(abs(a), abs(b))
