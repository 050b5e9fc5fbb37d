"""The judges that go by a run's outcome. They differ in what they make of another failure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.records import Run, StepName
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome, is_among
from bisect_rocm.verdicts.failures import (
    ASKED_FOR,
    VOID,
    distinct,
    failures_of,
    has_frozen,
    is_failure,
    shown_by,
    target_of,
    usual_failures,
    without,
)
from bisect_rocm.verdicts.judge import Calibration, Evidence, Judge

# A bad end that shows two failures by turns, evenly, keeps one of them hidden for 7 runs in 1 hunt of 64.
TURNS = 7
# A test that fails anywhere in 30% of runs fails 3 runs of the bad end and none of the good end in 1 of 100.
_RUNS_TO_SORT = 3


@dataclass(frozen=True, kw_only=True)
class Visible(Judge):
    """Counts only what a run shows, and not what its failure may hide. It locates a change of outcome."""

    # Whether a run may have skipped the tests that are hunted, or ended before the target could strike.
    skipped: Callable[[Run], bool] | None = None

    def calibrate(self, evidence: Evidence, good: Stack, bad: Stack) -> Calibration:
        return Calibration(self)

    def verdict(self, run: Run) -> bool | None:
        if run.outcome.rule == VOID:
            return None
        if self.is_target(run.outcome):
            return True
        if self.skipped and self.skipped(run):
            return None
        if run.outcome.name == "pass":
            return False
        return self._other_failure(run) if is_failure(run.outcome) else None

    def for_finding(self, evidence: Evidence, finding: Finding) -> Judge:
        return same_failure_as(finding.target, evidence, finding.sides[1])

    def for_failure(self, failure: Outcome) -> Judge:
        return Visible(target=(failure,))

    def _other_failure(self, run: Run) -> bool | None:
        return False


@dataclass(frozen=True, kw_only=True)
class SameFailure(Visible):
    """Hunts the bad end's own failure. Another one clears a run only if it got past where that strikes."""

    # Whether a run got further than the target lets one get. None until the judge is calibrated.
    got_past: Callable[[Run], bool] | None = None

    def calibrate(self, evidence: Evidence, good: Stack, bad: Stack) -> Calibration:
        ended_well = (run for runs in evidence.journal.runs.values() for run in runs if run.exit_code == 0)
        survived = [failure for failure, _ in distinct(shown_by(ended_well))]
        target = target_of(evidence.runs(bad), evidence.runs(good), survived)
        return Calibration(same_failure_as(target, evidence, bad), _to_repeat(evidence, good, bad))

    def at_boundary(self, evidence: Evidence, good: Stack, bad: Stack) -> Judge:
        unseen = without(self.target, shown_by(evidence.runs(bad)))
        return replace(self, target=tuple(without(self.target, unseen)) or self.target)

    def stricter(self) -> Judge:
        # Two crashes that print nothing have one signature, and only the point where they strike differs.
        return _NoFurther(target=self.target, got_past=self.got_past)

    def may_be_target(self, run: Run) -> bool:
        return is_failure(run.outcome) and not self.is_target(run.outcome) and not run.outcome.finished

    def _other_failure(self, run: Run) -> bool | None:
        return False if run.went_to_the_end or self._got_past(run) else None

    def _got_past(self, run: Run) -> bool:
        return bool(self.got_past and self.got_past(run))


@dataclass(frozen=True, kw_only=True)
class _NoFurther(SameFailure):
    """Counts the target only where it strikes no later than at the bad end."""

    def calibrate(self, evidence: Evidence, good: Stack, bad: Stack) -> Calibration:
        return Calibration(self)

    def verdict(self, run: Run) -> bool | None:
        verdict = super().verdict(run)
        return False if verdict and self._got_past(run) else verdict


@dataclass(frozen=True, kw_only=True)
class AnyFailure(Visible):
    """Counts every failure, for --match any."""

    # What the good end shows too, in runs that go to the end: known failing tests, or a harmless NaN.
    usual: tuple[Outcome, ...] = ()

    def calibrate(self, evidence: Evidence, good: Stack, bad: Stack) -> Calibration:
        failing, ended = evidence.runs(bad), [run for run in evidence.runs(good) if run.went_to_the_end]
        target = target_of(failing, ended)
        usual = tuple(without(usual_failures(ended, failing), target))
        judge = replace(self, target=target, usual=usual, skipped=_skipping(target, evidence, bad))
        return Calibration(judge, _to_repeat(evidence, good, bad))

    def for_finding(self, evidence: Evidence, finding: Finding) -> Judge:
        good, bad = finding.sides
        return same_failure_as(target_of(evidence.runs(bad), evidence.runs(good)), evidence, bad)

    def for_failure(self, failure: Outcome) -> Judge:
        return AnyFailure(target=(failure,))

    def is_target(self, outcome: Outcome) -> bool:
        if is_failure(outcome):
            return bool(without(failures_of(outcome), self.usual))
        return super().is_target(outcome) or any(outcome.name == each.name for each in self.target)

    def at_boundary(self, evidence: Evidence, good: Stack, bad: Stack) -> Judge:
        return replace(self, target=target_of(evidence.runs(bad), evidence.runs(good)) or self.target)


@dataclass(frozen=True, kw_only=True)
class UntilFixed(AnyFailure):
    """Seeks a fix, which is the first release that passes, whatever the ones before it show."""

    def calibrate(self, evidence: Evidence, good: Stack, bad: Stack) -> Calibration:
        learnt = super().calibrate(evidence, good, bad)
        # The user's pattern names the failure whose end is sought.
        is_named = any(each.rule == ASKED_FOR for each in learnt.judge.target)
        return SameFailure().calibrate(evidence, good, bad) if is_named else learnt

    def stricter(self) -> Judge:
        # If another failure borders the fix, the target may have been fixed before that one came.
        return Visible(target=self.target)


def same_failure_as(target: Sequence[Outcome], evidence: Evidence, bad: Stack) -> SameFailure:
    """Make the judge of these failures, which strike where the runs of `bad` show them."""

    def progress(run: Run) -> tuple[int, int]:
        return get_args(StepName).index(run.step), evidence.reach(run)

    def got_past(run: Run) -> bool:
        struck = [each for each in evidence.runs(bad) if is_among(each.outcome, target)]
        return bool(struck) and progress(run) > max(map(progress, struck))

    return SameFailure(target=tuple(target), got_past=got_past, skipped=_skipping(target, evidence, bad))


def _skipping(target: Sequence[Outcome], evidence: Evidence, bad: Stack) -> Callable[[Run], bool]:
    """Make the test for a run that left out the work in which the target strikes."""
    tests = tuple(each.test for each in target if each.test)
    good = evidence.runs(evidence.stack_of(evidence.journal.began.good))[:1]

    def skipped_tests(run: Run) -> bool:
        # A quiet runner names no skipped test, so only a count above that of both ends tells.
        ends = (*evidence.runs(bad)[:1], *good)
        return evidence.skips(run, tests) > max((evidence.skips(each, ()) for each in ends), default=0)

    def was_cut_short(run: Run) -> bool:
        # Releases differ in a few notices, so it must also lack most of what the good end prints.
        if not good or not run.went_to_the_end or 2 * evidence.reach(run) > evidence.reach(good[0]):
            return False
        struck = (evidence.reach(each) for each in evidence.runs(bad) if is_among(each.outcome, target))
        return evidence.reach(run) < min(struck, default=0)

    return skipped_tests if tests else was_cut_short


def _to_repeat(evidence: Evidence, good: Stack, bad: Stack) -> Stack | None:
    """Name an end that must run again before it is clear which of several failures is the target."""
    failures, on_good = shown_by(evidence.runs(bad)), shown_by(evidence.runs(good))
    if evidence.settings.deterministic or not failures:
        return None
    unmatched = evidence.journal.began.options.bad_pattern and all(f.rule != ASKED_FOR for f in failures)
    several = len(distinct(failures + on_good)) > 1 and any(run.outcome.also for run in evidence.runs(bad))
    wanted = [(bad, TURNS if unmatched else 0), *((end, _RUNS_TO_SORT * several) for end in (good, bad))]
    for end, count in wanted:
        runs = evidence.runs(end)
        if len(runs) < count and evidence.can_run(end) and not has_frozen(runs):
            return end
    return None
