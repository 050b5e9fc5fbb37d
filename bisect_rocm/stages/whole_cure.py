"""Look for a mix of the bad end that does as well as the good end, and is not just rid of the target.

The last good release may have a failure of its own, which the bad end shows too once the target is gone.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from bisect_rocm.components.swap_groups import swap_groups
from bisect_rocm.errors import BudgetSpent, ReleaseGone
from bisect_rocm.journal.finding import Cure, Finding
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Run, StageName
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome, is_among
from bisect_rocm.search import Settings, Tally
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.stages.bisect import tally
from bisect_rocm.stages.stage import Lab
from bisect_rocm.verdicts.failure_judges import Visible
from bisect_rocm.verdicts.failures import STRAY_SHARE, distinct, shown_by, usual_failures, without
from bisect_rocm.verdicts.judge import Judge


class _Onset(NamedTuple):
    """A failure that comes between two releases, on the way from the good end to the bad end."""

    good: str
    bad: str
    failure: Outcome
    components: tuple[str, ...]


def with_whole_cure(lab: Lab, finding: Finding) -> Finding:
    """Check the cure against the other changes too, and widen it to their culprits if it needs them."""
    cure, judge = finding.cure, lab.judge.for_finding(lab, finding)
    if not cure or cure.result != "cured" or finding.budget_spent:
        return finding
    if not _left_in(lab.journal, finding, cure.components):
        return finding
    swaps = [(cure.donor, cure.components), all_culprits(lab.journal, finding)]
    with suppress(BudgetSpent, ReleaseGone):
        # A run that passes may still have a smaller step of a metric, so then the wider swap comes first.
        for donor, components in swaps[:: -1 if judge.faults_passes else 1]:
            stack = bad_end_with(lab, donor, components)
            if stack.swapped and passes(lab, judge, finding, stack, "transition"):
                return replace(finding, cure=Cure(result="cured", components=stack.swapped, donor=donor))
    return finding


def all_culprits(journal: Journal, finding: Finding) -> tuple[str, tuple[str, ...]]:
    """Name the nearest release without any of the bad end's located failures, and their culprits."""
    located = [each for each in _left_in(journal, finding, ()) if each.components]
    donors = [finding.sides[0].release, *(each.good for each in located)]
    components = {*finding.culprit_names, *(name for each in located for name in each.components)}
    return min(donors, key=journal.began.good_to_bad.index), tuple(sorted(components))


def bad_end_with(lab: Lab, donor: str, components: Iterable[str]) -> Stack:
    """Give the bad end these components of the donor, and all that they need to link."""
    end, other = lab.stack_of(lab.journal.began.bad), lab.stack_of(donor)
    groups = swap_groups(*lab.fetch_pair(end, other), [*lab.runs(end), *lab.runs(other)])
    return replace(end, donor=donor, swapped=groups.with_required(components))


def passes(lab: Lab, judge: Judge, finding: Finding, stack: Stack, stage: StageName) -> bool:
    """Run a stack until it has failed, or has passed too often for any failure of the hunt to be in it."""
    failing = tally(lab, judge, lab.stack_of(lab.journal.began.bad))
    while not new_failures(lab.journal, lab.runs(stack)):
        seen = tally(lab, judge, stack)
        fails = fails_like(seen, failing, lab.settings)
        if fails is False and _rules_out_the_rest(lab.journal, finding, stack, lab.runs(stack)):
            return True
        if fails or seen.untestable:
            break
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
    is_clean = runs and not new_failures(journal, runs)
    return mix if is_clean and _rules_out_the_rest(journal, finding, mix, runs) else None


def new_failures(journal: Journal, runs: Sequence[Run]) -> list[Outcome]:
    """List the failures of these runs that the good end never shows, or only as strays."""
    good = _runs_of(journal, journal.began.good)
    return [
        failure
        for failure, count in distinct(without(shown_by(runs), usual_failures(good, ())))
        if count > max(1, STRAY_SHARE * len(runs)) or not is_among(failure, shown_by(good))
    ]


def _rules_out_the_rest(journal: Journal, finding: Finding, mix: Stack, runs: Sequence[Run]) -> bool:
    """Say whether these clean runs are enough for the failures whose culprits the mix keeps."""
    settings = Settings(journal.began.options.confidence, journal.began.options.trusts_each_run)
    for onset in _left_in(journal, finding, mix.swapped):
        failing = Visible(target=onset.failure.failures).count(_runs_of(journal, onset.bad))
        if failing.failures and fails_like(Tally(passes=len(runs)), failing, settings) is None:
            return False
    return True


def _left_in(journal: Journal, finding: Finding, swapped: Collection[str]) -> list[_Onset]:
    """List the failures that were not seen to end before the bad end, and that these swaps don't undo."""
    began, onsets, ended = journal.began, [], list[Outcome]()
    to_bad = -1 if began.seeks_fix else 1
    # From the bad end to the good end, so that a failure's end is met before its start.
    for change in finding.transitions[::-to_bad]:
        older = began.order[began.order.index(change.suspects[0]) - 1]
        (good, before), (bad, after) = ((older, change.before), (change.suspects[-1], change.after))[::to_bad]
        if after.name == "pass":
            ended += before.failures
        elif change.breaks_bad_end is not False and not is_among(after, ended):
            onsets.append(_Onset(good, bad, after, change.components))
    return [each for each in onsets if not each.components or set(each.components) - set(swapped)]


def _runs_of(journal: Journal, release: str) -> list[Run]:
    return [run for run in journal.in_order() if run.stack.whole and run.stack.release == release]
