"""Tell what a stack did from what the moment did: a server that is down, a full disk, a GPU that others use.

The searches take runs for independent. An outage breaks that, since it fails every run for a while. So a
failure counts as a stack's own only if it showed both before and after a run that went well.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby, takewhile

from bisect_rocm.errors import MachineError
from bisect_rocm.journal.records import Discarded, Run, StageName
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import is_among
from bisect_rocm.search import Tally
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.stages.bisect import tally
from bisect_rocm.stages.stage import Lab
from bisect_rocm.verdicts.failures import has_frozen, is_failure
from bisect_rocm.verdicts.judge import Judge

# Runs in a row that a stack which has passed must fail. At a rate of one half, that is 1 case in 256.
_STREAK = 8
# A stack that has failed more than this share of its runs all along has streaks by chance.
_OFTEN = 0.3
# A machine with more outages than this in one hunt is not fit to go on.
_MOST_OUTAGES = 10


def require_steady(lab: Lab, judge: Judge, good: Stack, stage: StageName) -> None:
    """Unless the last run went well, run a stack that has passed until it passes again.

    If it no longer does, the runs since the last good one are discarded, and the hunt stops.
    """
    if lab.settings.deterministic or all(judge.verdict(run) is not False for run in lab.runs(good)):
        return
    while streak := _failing_up_to(judge, lab.journal.in_order()):
        earlier = [judge.verdict(run) for run in lab.runs(good) if run.number < streak[0].number]
        if earlier.count(True) > max(1, _OFTEN * len(earlier)):
            return
        if sum(run.stack == good for run in streak) >= _STREAK:
            last = judge.outcome(lab.runs(good)[-1])
            said = last.line or last.signature or last.name
            reason = (
                f"{good} passed earlier in the hunt and now always fails ({said}), "
                "so something other than ROCm has changed, such as a server, a file or the machine's load."
            )
            lab.discard(Discarded(first=streak[0].number, last=streak[-1].number, reason=reason))
            raise MachineError(f"{reason} The runs since are discarded. Mend that, or wait for it to pass.")
        if has_frozen(lab.runs(good)) or not lab.run(good, stage):
            return


def check_long_streak(lab: Lab, judge: Judge, good: Stack, bad: Stack, stage: StageName) -> bool:
    """Ask the good side once many runs in a row have failed, before an outage costs every download.

    The result says whether the evidence has changed.
    """
    before = len(lab.journal.records)
    if len(_failing_up_to(judge, lab.journal.in_order())) >= _STREAK:
        require_steady(lab, judge, good, stage)
        discard_passed_outages(lab, judge, bad)
    return len(lab.journal.records) > before


def fails_again(lab: Lab, judge: Judge, good: Stack, bad: Stack, *, stage: StageName) -> bool:
    """Run until `bad` has failed both before and after a run that went well, or clearly fails no more."""
    failed = [run.number for run in lab.runs(bad) if judge.verdict(run)]
    if lab.settings.deterministic or not failed or has_frozen(lab.runs(bad)):
        return True
    went_well = [run.number for run in lab.journal.in_order() if judge.verdict(run) is False]
    if any(failed[0] < number < failed[-1] for number in went_well):
        return True
    if max(went_well, default=0) < failed[-1]:
        require_steady(lab, judge, good, stage)
    failed = [run.number for run in lab.runs(bad) if judge.verdict(run)]  # the two may be one stack
    before = judge.count(run for run in lab.runs(bad) if run.number <= failed[-1])
    while (
        fails_like(Tally(0, sum(r.number > failed[-1] for r in lab.runs(bad))), before, lab.settings) is None
    ):
        if tally(lab, judge, bad).untestable or not (run := lab.run(bad, stage)) or judge.verdict(run):
            return True
    return False


def is_lasting(lab: Lab, judge: Judge, good: Stack, bad: Stack, stage: StageName) -> bool:
    """Say whether `bad` fails again. If not, the runs from its failures on are discarded, passes too."""
    if fails_again(lab, judge, good, bad, stage=stage):
        return True
    runs, first = lab.journal.in_order(), next(run for run in lab.runs(bad) if judge.verdict(run))
    _discard(lab, _failing_up_to(judge, runs[: runs.index(first) + 1])[0], runs[-1], first)
    return False


def discard_passed_outages(lab: Lab, judge: Judge, bad: Stack) -> bool:
    """Discard any runs in a row that share a failure which no other run has, and took in a stack that passes.

    The only failures of `bad` are left to `is_lasting`. The result says whether anything was discarded.
    """
    runs = lab.journal.in_order()
    for _, group in groupby(runs, lambda run: (run.outcome.name, run.outcome.signature)):
        block = list(group)
        stacks, failure = {run.stack for run in block}, block[0].outcome
        if (
            lab.settings.deterministic
            or len(stacks) < 2
            or failure.name in ("pass", "skip")
            or failure.finished
        ):
            continue
        others = [run for run in runs if not block[0].number <= run.number <= block[-1].number]
        recovered = any(run.stack in stacks and judge.verdict(run) is False for run in others)
        needed = not any(judge.verdict(run) for run in others if run.stack == bad)
        if recovered and not needed and not any(is_among(run.outcome, (failure,)) for run in others):
            _discard(lab, block[0], block[-1], block[-1])
            return True
    return False


def retry_hidden(lab: Lab, judge: Judge, stacks: Sequence[Stack], stage: StageName) -> bool:
    """Give one more run to each stack that was given up within one stretch of failures, which may be over.

    The result says whether any of them now has a verdict.
    """
    for stack in stacks:
        runs = lab.runs(stack)
        if lab.settings.deterministic or not runs or judge.count(runs).runs or has_frozen(runs):
            continue
        span = (run for run in lab.journal.in_order() if runs[0].number < run.number < runs[-1].number)
        may_pass = is_failure(runs[-1].outcome) or runs[-1].outcome.name == "environment"
        if may_pass and lab.can_run(stack) and all(judge.verdict(run) is not False for run in span):
            run = lab.run(stack, stage)
            if run and judge.verdict(run) is not None:
                return True
    return False


def _failing_up_to(judge: Judge, runs: Sequence[Run]) -> list[Run]:
    """List the runs at the end of these that did not go well."""
    return list(takewhile(lambda run: judge.verdict(run) is not False, reversed(runs)))[::-1]


def _discard(lab: Lab, first: Run, last: Run, showing: Run) -> None:
    said = showing.outcome.line or showing.outcome.signature or "the metric was off"
    reason = f"For a while runs failed for a reason that has passed, and so was not ROCm ({said})."
    lab.discard(Discarded(first=first.number, last=last.number, reason=reason))
    lab.say(f"{reason} Runs {first.number} to {last.number} are discarded.")
    if sum(1 for _ in lab.journal.all(Discarded)) % _MOST_OUTAGES == 0:
        raise MachineError("Failures keep coming and going with time. Find out what else uses this machine.")
