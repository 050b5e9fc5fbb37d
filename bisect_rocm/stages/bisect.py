"""Drive the pure searches with real runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from bisect_rocm.journal.records import Run, StageName
from bisect_rocm.journal.stack import Stack
from bisect_rocm.search import Boundary, Tally, conclude, select
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.stages.outlook import release_outlook
from bisect_rocm.stages.stage import Lab
from bisect_rocm.verdicts.failures import FROZEN
from bisect_rocm.verdicts.judge import Calibration, Judge

# Given the judge and the tallies, it names the position to run next, STOP, RECOUNT after runs of its
# own, or None to let the search choose.
Overrule = Callable[[Judge, list[Tally]], int | None]
STOP = -1
RECOUNT = -2

# Runs without a verdict after which a stack is untestable. What stops a run before it tests anything is
# rarely chance. Another failure that hides the target in half of the runs does so four times in 1 of 16.
_TRIES = {"skip": 1, "build_error": 1, "environment": 2, "no_gpu": 2}
_TRIES_IF_HIDDEN = 4
# A stack that has had verdicts is given up only after this many in a row without one.
_TRIES_ONCE_TESTED = 8


def tally(lab: Lab, judge: Judge, stack: Stack) -> Tally:
    """Count a stack's failures and passes, and say whether it is of any use to run it again."""
    runs = lab.runs(stack)
    return replace(judge.count(runs), untestable=not lab.can_run(stack) or _given_up(lab, judge, runs))


def known_rate(lab: Lab, judge: Judge, failing: Stack, but: Stack | None = None) -> Tally:
    """Count the runs that tell how often a stack fails, so that a later stage need not learn that again.

    If every run from the boundary to the bad end has failed, they all count. One pass among them may mean
    several bugs with different rates, and then only the stack's own runs do.
    """
    own, concluded = tally(lab, judge, failing), lab.journal.concluded
    if not concluded or not concluded.finding.has_boundary or not own.failures:
        return own
    line = lab.journal.began.good_to_bad
    bad_side = set(map(lab.stack_of, line[line.index(concluded.finding.sides[1].release) :]))
    pooled = judge.count(run for stack in bad_side - {but} for run in lab.runs(stack))
    return (
        replace(own, failures=pooled.failures) if failing in bad_side - {but} and not pooled.passes else own
    )


def calibrations(lab: Lab, good: str, bad: str, stage: StageName) -> Iterator[Calibration]:
    """Run two releases until the lab's judge has learnt how they differ. The last item is final."""
    while True:
        learnt = lab.judge.calibrate(lab, lab.stack_of(good), lab.stack_of(bad))
        yield learnt
        if not learnt.rerun:
            return
        lab.run(learnt.rerun, stage)


def bisect(
    lab: Lab,
    line: Sequence[str],
    judge_now: Callable[[], Judge],
    stage: StageName,
    overrule: Overrule = lambda *_: None,
    stack_of: Callable[[str], Stack] | None = None,
) -> tuple[str, str] | None:
    """Run until the boundary in a line of releases, from good to bad, is settled.

    The result is the nearest releases without and with the judge's target, if there is a boundary.
    `stack_of` gives what to run in place of each release.
    """
    while True:
        stacks = list(map(stack_of or lab.stack_of, line))
        judge = judge_now()
        tallies = [tally(lab, judge, stack) for stack in stacks]
        position = overrule(judge, tallies)
        if position == RECOUNT:
            continue
        costs = [lab.cost(stack) for stack in stacks]
        if position is None:
            position = select(tallies, costs, lab.settings)
        if position is None or position == STOP:
            lab.show_outlook(str)
            return sides_of(conclude(tallies, lab.settings), line)
        if lab.options.disk_limit and (suspects := conclude(tallies, lab.settings).suspects):
            lab.focus_on(set(line[suspects[0] - 1 : suspects[-1] + 1]))
        lab.show_outlook(partial(release_outlook, line, tallies, costs, lab.settings, repeats_of(judge)))
        lab.run(stacks[position], stage)


def repeats_of(judge: Judge) -> int:
    """Count the runs that make one failure or pass."""
    return judge.metric.repeats if judge.metric else 1


def sides_of(boundary: Boundary, line: Sequence[str]) -> tuple[str, str] | None:
    if boundary.status not in ("found", "range"):
        return None
    return line[boundary.suspects[0] - 1], line[boundary.suspects[-1]]


def shows(
    lab: Lab, judge: Judge, stack: Stack, failing: Stack, stage: StageName, *, odds: float = 1
) -> bool | None:
    """Run a stack until it is clear whether it fails as `failing` does. None means that it is untestable.

    If the `odds` are high beforehand that it does, it takes more passes to clear it, and if low, fewer.
    """
    while True:
        seen = tally(lab, judge, stack)
        settings = lab.settings if seen.failures else lab.settings.stricter(max(odds, 1))
        known = known_rate(lab, judge, failing, but=stack)
        if (answer := fails_like(seen, known, settings, 1 if seen.failures else min(odds, 1))) is not None:
            return answer
        if seen.untestable:
            return seen.failures > 1 or None
        lab.run(stack, stage)


def _given_up(lab: Lab, judge: Judge, runs: Sequence[Run]) -> bool:
    if not runs or runs[-1].outcome.rule == FROZEN:
        return bool(runs)
    silent = [judge.verdict(run) is None for run in runs]
    if not all(silent):
        return all(silent[-_TRIES_ONCE_TESTED:])
    return lab.settings.deterministic or len(runs) >= _TRIES.get(runs[-1].outcome.name, _TRIES_IF_HIDDEN)
