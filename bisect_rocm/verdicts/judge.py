"""Whether a run shows the target."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from statistics import median
from typing import get_args

from bisect_rocm.journal.finding import Metric
from bisect_rocm.journal.records import Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.freezes import FROZEN
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.lab.steps import VOID, StepName
from bisect_rocm.outcomes import UNTESTABLE, Outcome, is_among, reached, same_failure
from bisect_rocm.search import Tally

# Runs without a verdict after which a stack is untestable. What stops a run before it tests anything is
# rarely chance. Another failure that hides the target in half of the runs does so four times in 1 of 16.
_TRIES = {"skip": 1, "build_error": 1, "environment": 2, "no_gpu": 2}
_TRIES_IF_HIDDEN = 4
# A stack that has had verdicts is given up only after this many in a row without one.
_TRIES_ONCE_TESTED = 8


def is_failure(outcome: Outcome) -> bool:
    return outcome.name != "pass" and outcome.name not in UNTESTABLE


def distinct(outcomes: Iterable[Outcome]) -> list[tuple[Outcome, int]]:
    """Each bug once, with its count, the commonest first."""
    groups: list[list[Outcome]] = []
    for outcome in outcomes:
        group = next((group for group in groups if same_failure(group[0], outcome)), None)
        groups.append([outcome]) if group is None else group.append(outcome)
    return sorted(((group[0], len(group)) for group in groups), key=lambda pair: -pair[1])


def target_of(runs: Sequence[Run]) -> tuple[Outcome, ...]:
    """What a bad end shows. An untestable outcome counts only if it shows nothing else."""
    outcomes = [run.outcome for run in runs]
    failures = list(filter(is_failure, outcomes))
    if not failures and all(o.name not in ("pass", "skip") and o.rule != VOID for o in outcomes):
        failures = outcomes
    return tuple(outcome for outcome, _ in distinct(failures))


class Judge:
    """Gives True for a run with the target, False for one without, and None if the run can't tell."""

    def __init__(self, lab: Lab, target: Sequence[Outcome]) -> None:
        self.lab, self.target = lab, tuple(target)

    def verdict(self, run: Run) -> bool | None:
        if run.outcome.name == "pass":
            return False
        if run.outcome.rule == VOID:
            return None
        if is_among(run.outcome, self.target):
            return True
        return self.other(run) if is_failure(run.outcome) else None

    def other(self, run: Run) -> bool | None:
        """The verdict on a run with a different failure."""
        raise NotImplementedError

    def tally(self, stack: Stack) -> Tally:
        runs = self.lab.runs(stack)
        verdicts = [self.verdict(run) for run in runs]
        failures, passes = self.count([run for run, v in zip(runs, verdicts, strict=True) if v is not None])
        return Tally(failures, passes, not self.lab.can_run(stack) or self._given_up(runs, verdicts))

    def count(self, runs: Sequence[Run]) -> tuple[int, int]:
        failures = sum(bool(self.verdict(run)) for run in runs)
        return failures, len(runs) - failures

    def _given_up(self, runs: Sequence[Run], verdicts: Sequence[bool | None]) -> bool:
        if not runs or runs[-1].outcome.rule == FROZEN:
            return bool(runs)
        if any(verdict is not None for verdict in verdicts):
            return all(verdict is None for verdict in verdicts[-_TRIES_ONCE_TESTED:])
        return self.lab.settings.deterministic or len(runs) >= _TRIES.get(
            runs[-1].outcome.name, _TRIES_IF_HIDDEN
        )


class SameFailure(Judge):
    """A different failure clears a run only if that got past the point where the target strikes."""

    def __init__(self, lab: Lab, target: Sequence[Outcome], bad: Stack) -> None:
        super().__init__(lab, target)
        self.bad = bad

    def other(self, run: Run) -> bool | None:
        return False if (run.step == "run" and run.exit_code == 0) or self.got_past(run) else None

    def got_past(self, run: Run) -> bool:
        struck = [r for r in self.lab.runs(self.bad) if is_among(r.outcome, self.target)]
        return bool(struck) and self._progress(run) > max(map(self._progress, struck))

    def _progress(self, run: Run) -> tuple[int, int]:
        lab, good = self.lab, self.lab.good_runs()
        if run.number not in lab.reach and good and run.step == "run" and run.log:
            lab.reach[run.number] = reached(lab.journal.folder / run.log, lab.journal.folder / good[0].log)
        return get_args(StepName).index(run.step), lab.reach.get(run.number, 0)


class AnyFailure(Judge):
    def other(self, run: Run) -> bool | None:
        return True


class Visible(Judge):
    """For locating a change of outcome: only what a run shows matters, not what it may hide."""

    def other(self, run: Run) -> bool | None:
        return False


class Slowdown(Judge):
    def __init__(self, lab: Lab, target: Sequence[Outcome], metric: Metric) -> None:
        super().__init__(lab, target)
        self.metric = metric

    def verdict(self, run: Run) -> bool | None:
        return None if run.value is None else self.metric.is_slow(run.value)

    def count(self, runs: Sequence[Run]) -> tuple[int, int]:
        values, repeats = [run.value or 0.0 for run in runs], self.metric.repeats
        starts = range(0, len(values) - repeats + 1, repeats)
        slow = sum(self.metric.is_slow(median(values[start : start + repeats])) for start in starts)
        return slow, len(starts) - slow
