"""Drive the pure searches with real runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bisect_rocm.journal.records import StageName
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.search import Tally, conclude, select
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.verdicts.judge import Judge

# Given the judge and the tallies, it names the position to run next, STOP, or None to let the search choose.
Overrule = Callable[[Judge, list[Tally]], int | None]
STOP = -1


def search_releases(
    lab: Lab, versions: Sequence[str], make_judge: Callable[[], Judge], stage: StageName, overrule: Overrule
) -> None:
    """Run until the boundary among `versions`, which go from good to bad, is settled."""
    while True:
        judge, stacks = make_judge(), [lab.stack_of(version) for version in versions]
        tallies = [judge.tally(stack) for stack in stacks]
        position = overrule(judge, tallies)
        if position is None:
            position = select(tallies, [lab.cost(stack) for stack in stacks], lab.settings)
        if position is None or position == STOP:
            return
        if lab.disk.limit is not None and (suspects := conclude(tallies, lab.settings).suspects):
            lab.disk.in_play = set(versions[suspects[0] - 1 : suspects[-1] + 1])
        lab.run(stacks[position], stage)


def bracket(
    lab: Lab, versions: Sequence[str], judge: Judge, stage: StageName, overrule: Overrule = lambda *_: None
) -> tuple[str, str] | None:
    """The nearest releases without and with the judge's target, if there is a boundary."""
    search_releases(lab, versions, lambda: judge, stage, overrule)
    boundary = conclude([judge.tally(lab.stack_of(version)) for version in versions], lab.settings)
    if boundary.status not in ("found", "range"):
        return None
    return versions[boundary.suspects[0] - 1], versions[boundary.suspects[-1]]


def shows(lab: Lab, judge: Judge, stack: Stack, failing: Stack, stage: StageName) -> bool | None:
    """Whether the stack fails as `failing` does; None if it is untestable."""
    while (answer := fails_like(tally := judge.tally(stack), judge.tally(failing), lab.settings)) is None:
        if tally.untestable:
            return tally.failures > 1 or None
        lab.run(stack, stage)
    return answer
