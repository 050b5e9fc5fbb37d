"""Look for a mix of the bad end that does as well as the good end, and is not just rid of the target.

The last good release may have a failure of its own, which the bad end shows too once the target is gone.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from bisect_rocm.components.swap_groups import swap_groups
from bisect_rocm.errors import BudgetSpent, ReleaseGone
from bisect_rocm.journal.finding import Cure, Finding
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Run, StageName
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome, is_among
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.stages.bisect import tally
from bisect_rocm.stages.stage import Lab
from bisect_rocm.verdicts.failures import STRAY_SHARE, distinct, shown_by, usual_failures, without
from bisect_rocm.verdicts.judge import Judge


def with_whole_cure(lab: Lab, finding: Finding) -> Finding:
    """Widen the cure to the culprits of the other changes, if it needs them and then passes."""
    cure, judge = finding.cure, lab.judge.for_finding(lab, finding)
    if not cure or cure.result != "cured" or finding.budget_spent:
        return finding
    donor, components = all_culprits(lab.journal, finding)
    # A run that passes may still have a smaller step of a metric.
    is_enough = passing_cure(lab.journal, finding) and not judge.faults_passes
    if is_enough or set(components) <= set(cure.components):
        return finding
    with suppress(BudgetSpent, ReleaseGone):
        stack = bad_end_with(lab, donor, components)
        if stack.swapped and passes(lab, judge, stack, "transition"):
            return replace(finding, cure=Cure(result="cured", components=stack.swapped, donor=donor))
    return finding


def all_culprits(journal: Journal, finding: Finding) -> tuple[str, tuple[str, ...]]:
    """Name the nearest release without any of the bad end's located failures, and their culprits."""
    began, line = journal.began, journal.began.good_to_bad
    donors, components = [finding.sides[0].release], {*finding.culprit_names}
    ended: list[Outcome] = []
    # From the bad end to the good end, so that a failure's end is met before its start.
    for change in finding.transitions[:: 1 if began.seeks_fix else -1]:
        nearer_good, nearer_bad = (change.before, change.after)[:: -1 if began.seeks_fix else 1]
        if nearer_bad.name == "pass":
            ended += nearer_good.failures
        elif change.components and change.breaks_bad_end is not False and not is_among(nearer_bad, ended):
            components.update(change.components)
            before = began.order[began.order.index(change.suspects[0]) - 1]
            donors.append(change.suspects[-1] if began.seeks_fix else before)
    return min(donors, key=line.index), tuple(sorted(components))


def bad_end_with(lab: Lab, donor: str, components: Iterable[str]) -> Stack:
    """Give the bad end these components of the donor, and all that they need to link."""
    end, other = lab.stack_of(lab.journal.began.bad), lab.stack_of(donor)
    groups = swap_groups(*lab.fetch_pair(end, other), [*lab.runs(end), *lab.runs(other)])
    return replace(end, donor=donor, swapped=groups.with_required(components))


def passes(lab: Lab, judge: Judge, stack: Stack, stage: StageName) -> bool:
    """Run a stack until it has passed more often than the bad end would by luck, or has failed."""
    failing = tally(lab, judge, lab.stack_of(lab.journal.began.bad))
    while not new_failures(lab.journal, lab.runs(stack)):
        seen = tally(lab, judge, stack)
        if (fails := fails_like(seen, failing, lab.settings)) is not None or seen.untestable:
            return fails is False
        lab.run(stack, stage)
    return False


def passing_cure(journal: Journal, finding: Finding) -> Stack | None:
    """Give the finding's cure as a mix of the bad end, if its runs ended as the good end's do."""
    cure, blame, bad = finding.cure, finding.blame, journal.began.bad
    if not cure or cure.result != "cured":
        return None
    mix = Stack(bad, donor=cure.donor, swapped=cure.components)
    runs = [run for run in journal.in_order() if replace(run.stack, base="") == mix]
    if not runs and blame and blame.reverse:
        # The reverse swap stood in for it. With nothing swapped, that is the good side itself.
        reverse = blame.reverse.stack
        runs = journal.runs.get(reverse) or journal.runs.get(finding.sides[0], [])
        kept = {change.name for change in blame.changed} - set(reverse.swapped)
        mix = replace(mix, swapped=tuple(sorted({*cure.components, *kept})))
    return mix if runs and not new_failures(journal, runs) else None


def new_failures(journal: Journal, runs: Sequence[Run]) -> list[Outcome]:
    """List the failures of these runs that the good end never shows, or only as strays."""
    good = [run for run in journal.in_order() if run.stack.whole and run.stack.release == journal.began.good]
    return [
        failure
        for failure, count in distinct(without(shown_by(runs), usual_failures(good, ())))
        if count > max(1, STRAY_SHARE * len(runs)) or not is_among(failure, shown_by(good))
    ]
