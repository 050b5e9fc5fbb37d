"""Doubt a boundary before it counts. A bisection assumes that there is one, and it may be another bug's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.stack import Stack
from bisect_rocm.search import Tally
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.stages.bisect import bisect, calibrations, shows, tally
from bisect_rocm.stages.stage import Lab
from bisect_rocm.verdicts.failures import STRAY_SHARE, is_failure
from bisect_rocm.verdicts.judge import Judge

# Looking beyond the boundary may take a minute, or else this share of the time that the runs have taken.
_LEAST_SECONDS = 60.0
_TIME_SHARE = 0.5
# Each release that is looked at is a chance to take lucky passes for a cure, so they share the risk.
_MANY_RELEASES = 20
# After one failure, two more within 16 runs come in 4% of cases at a rate of 2%, and in 96% at one of 30%.
# A second failure earns as many runs again.
_FAILURES_OF_A_BUG = 3
_RUNS_FOR_A_STRAY = 16
# So many components seldom come to fail alike in one release.
_MANY_SETS = 3


def line_to_search_again(
    lab: Lab, judge: Judge, finding: Finding, line: Sequence[str]
) -> Sequence[str] | None:
    """Find the part of `line`, from good to bad, that holds the true boundary. None if the finding stands."""
    if not finding.has_boundary:
        return None
    good, bad = finding.sides
    # What worsens in steps is bad from the first of them.
    if judge.steps(lab, (line[0], good.release)):
        *_, earlier = calibrations(lab, line[0], good.release, "release")
        if earlier.judge.faults_passes and not earlier.alike:
            return line[: line.index(good.release) + 1]
    if good.release != line[0] and _fails_too_often(lab, judge, good):
        return line[: line.index(good.release) + 1]
    if beyond := _beyond_another_bug(lab, judge, bad, line):
        return beyond
    if seeks_the_bad_ends_cause(lab):
        return _beyond_a_clean_release(lab, judge, bad, line)
    return _up_to_an_earlier_failure(lab, judge, finding, line)


def last_good_fails_too(lab: Lab, finding: Finding) -> bool:
    """Doubt the last good release again after the swaps, which have run its files many more times."""
    judge, good = lab.judge.for_finding(lab, finding), finding.sides[0]
    unswapped = (
        stack
        for stack in lab.journal.runs
        if (stack.release, stack.base) == (good.release, good.base) and stack.donor and not stack.swapped
    )
    # If its own files fail now and then, so does every mix, and one component after another seems to suffice.
    many = finding.blame is not None and len(finding.blame.sets) >= _MANY_SETS
    suspected = many or any(tally(lab, judge, stack).failures for stack in unswapped)
    return not lab.settings.deterministic and _fails_too_often(lab, judge, good, suspected=suspected)


def _fails_too_often(lab: Lab, judge: Judge, good: Stack, *, suspected: bool = False) -> bool:
    """Say whether the last good release has a rarer bug of the same kind, and not mere strays.

    One that has never failed is run further only if it is `suspected`.
    """
    while not judge.faults_passes and ((seen := tally(lab, judge, good)).failures or suspected):
        if (
            seen.failures >= _FAILURES_OF_A_BUG
            or seen.runs >= _RUNS_FOR_A_STRAY * max(seen.failures, 1)
            or seen.untestable
        ):
            return seen.failures >= _FAILURES_OF_A_BUG and seen.failures > STRAY_SHARE * seen.runs
        lab.run(good, "release")
    return False


def _beyond_another_bug(lab: Lab, judge: Judge, bad: Stack, line: Sequence[str]) -> Sequence[str] | None:
    stricter = judge.stricter()
    if not stricter or tally(lab, stricter, bad).failures:
        return None
    found = bisect(lab, line[line.index(bad.release) :], lambda: stricter, "release")
    between = lab.runs(lab.stack_of(found[0])) if found else []
    # Under a test runner, other tests that fail hide nothing.
    hiding = (run for run in between if is_failure(run.outcome) and not run.outcome.finished)
    if not found or any(hiding) or any(stricter.is_target(run.outcome) for run in between):
        return None
    # A release between the two failures passes, so they are two bugs.
    return line[line.index(found[0]) :]


def _beyond_a_clean_release(lab: Lab, judge: Judge, bad: Stack, line: Sequence[str]) -> Sequence[str] | None:
    """Look between the boundary and the bad end for a release without the failure, which then came twice."""
    beyond = line[line.index(bad.release) :]
    failing = judge.count(run for end in {bad, lab.stack_of(line[-1])} for run in lab.runs(end))
    for index in _worth_a_look(lab, beyond, failing.runs / max(failing.failures, 1)):
        if _is_clean(lab, judge, lab.stack_of(beyond[index]), failing):
            return beyond[index:]
    return None


def _up_to_an_earlier_failure(
    lab: Lab, judge: Judge, finding: Finding, line: Sequence[str]
) -> Sequence[str] | None:
    """Look between the good end and the boundary for a release with a failure that has ended again."""
    good, bad = finding.sides
    before = line[: line.index(good.release) + 1]
    for index in _worth_a_look(lab, before, len(lab.runs(good))):
        if shows(lab, judge, lab.stack_of(before[index]), bad, "release"):
            return before[: index + 1]
    return None


def _worth_a_look(lab: Lab, line: Sequence[str], runs_each: float) -> Iterator[int]:
    """List the inner releases of a line that have been run, and others as far as they are cheap."""
    allowed = max(_LEAST_SECONDS, _TIME_SHARE * sum(run.seconds for run in lab.journal.in_order()))
    left = set(range(1, len(line) - 1))
    while left:
        looked_at = set(range(len(line))) - left
        # First those with runs, and then the middle of the widest gap.
        index = max(
            left,
            key=lambda i: (bool(lab.runs(lab.stack_of(line[i]))), min(abs(i - j) for j in looked_at), i),
        )
        left.remove(index)
        stack = lab.stack_of(line[index])
        if not lab.runs(stack):
            if lab.settings.deterministic or not lab.can_run(stack) or lab.needs_download(stack.release):
                continue
            cost = lab.cost(stack)
            allowed -= cost.fetch + cost.run * runs_each
            if allowed < 0:
                return
        yield index


def seeks_the_bad_ends_cause(lab: Lab) -> bool:
    """Say whether a failure that has ended again is passed over. --match any asks for the first of all."""
    return lab.options.match == "same"


def _is_clean(lab: Lab, judge: Judge, stack: Stack, failing: Tally) -> bool:
    settings = lab.settings.stricter(_MANY_RELEASES)
    while True:
        seen = tally(lab, judge, stack)
        alike = True if seen.failures >= max(seen.passes, 1) else fails_like(seen, failing, settings)
        if alike is not None or seen.untestable:
            return alike is False
        lab.run(stack, "release")
