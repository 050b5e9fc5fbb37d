"""The transition stage: locate the other changes that a hunt came across on its way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from bisect_rocm.errors import BudgetSpent
from bisect_rocm.journal.finding import Finding, Transition
from bisect_rocm.journal.records import Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome, is_among, same_failure
from bisect_rocm.search import Tally
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.stages.bisect import STOP, bisect, calibrations, tally
from bisect_rocm.stages.outages import fails_again
from bisect_rocm.stages.stage import Lab
from bisect_rocm.stages.swap_search import find_culprits
from bisect_rocm.stages.whole_cure import with_whole_cure
from bisect_rocm.verdicts.failure_judges import SameFailure, Visible, same_failure_as
from bisect_rocm.verdicts.failures import (
    PASS,
    STRAY_SHARE,
    distinct,
    failures_of,
    shown_by,
    usual_failures,
    without,
)
from bisect_rocm.verdicts.judge import Judge


def with_main_transition(lab: Lab, finding: Finding) -> Finding:
    """List the boundary itself as a change of outcome, beside the failure's other causes."""
    return _listing(lab, finding, (_OutcomeChanges(lab, finding).main(),))


def as_other_cause(finding: Finding, *, breaks_bad_end: bool) -> Transition:
    """Describe a boundary of the hunted failure that is not the one to lead with."""
    start = _transition(finding.suspects, PASS, finding.target[0], finding.culprit_names)
    return replace(start, breaks_bad_end=breaks_bad_end)


def _listing(lab: Lab, finding: Finding, changes: Sequence[Transition]) -> Finding:
    known = {each.suspects for each in finding.other_causes} - {finding.suspects}
    changes = [each for each in changes if each.suspects not in known or each.after.name != "slow"]
    listed = sorted(
        (*finding.other_causes, *changes), key=lambda each: lab.journal.position(each.suspects[0])
    )
    return replace(finding, transitions=tuple(listed))


def has_other_changes(lab: Lab, finding: Finding) -> bool:
    return _OutcomeChanges(lab, finding).has_others() or bool(_other_steps(lab, finding))


def locate_other_changes(lab: Lab, finding: Finding) -> Finding:
    changes, steps = _OutcomeChanges(lab, finding), []
    try:
        changes.locate()
        for step in _located_steps(lab, finding):
            steps.append(step)
    except BudgetSpent as spent:
        warning = f"{spent} before every other change of outcome was located."
        finding = replace(finding, budget_spent=True, warnings=(*finding.warnings, warning))
    return with_whole_cure(lab, _listing(lab, finding, (*changes.listed(), *steps)))


def _other_steps(lab: Lab, finding: Finding) -> list[tuple[str, str]]:
    """List the pairs of releases, the better one first, that seem to hold another step of the change."""
    main = tuple(side.release for side in finding.sides)
    steps = lab.judge.for_finding(lab, finding).side_steps(lab, lab.journal.began.good_to_bad)
    return [pair for pair in steps if pair != main and not finding.levels]


def _located_steps(lab: Lab, finding: Finding) -> Iterator[Transition]:
    began = lab.journal.began
    line, tried = began.good_to_bad, set()
    while pair := next((pair for pair in _other_steps(lab, finding) if pair not in tried), None):
        tried.add(pair)
        *_, (judge, _, alike) = calibrations(lab, *pair, "transition")
        if alike or not judge.faults_passes:
            continue
        part = line[line.index(pair[0]) : line.index(pair[1]) + 1]
        if not (found := bisect(lab, part, lambda: judge, "transition")):  # noqa: B023 - called at once
            continue
        tried.add(found)
        good, bad = map(lab.stack_of, found)
        components = _culprits(lab, judge, good, bad)
        worse = judge.at_boundary(lab, good, bad).target[0]
        better = Outcome(worse.name, "a smaller change")
        before, after = (worse, better) if began.seeks_fix else (better, worse)
        yield _transition(began.suspects_between(*found), before, after, components)


def _culprits(lab: Lab, judge: Judge, good: Stack, bad: Stack) -> tuple[str, ...]:
    if lab.options.no_components:
        return ()
    return tuple(culprit.name for culprit in find_culprits(lab, judge, good, bad, "transition").culprits)


def _transition(
    suspects: Sequence[str], before: Outcome, after: Outcome, components: tuple[str, ...]
) -> Transition:
    release = suspects[0] if len(suspects) == 1 else None
    return Transition(
        release=release, suspects=tuple(suspects), before=before, after=after, components=components
    )


class _Change(NamedTuple):
    """Failures that start or end between two tested releases, which are named by their positions."""

    low: int
    high: int
    before: Outcome
    after: Outcome

    @property
    def starts(self) -> bool:
        return self.after.name != "pass"

    @property
    def key(self) -> tuple[int, int, bool]:
        return self.low, self.high, self.starts


class _OutcomeChanges:
    """Gives each tested release the failures that stand for it, and finds the changes between them."""

    def __init__(self, lab: Lab, finding: Finding) -> None:
        self.lab, self.finding, self.order = lab, finding, lab.journal.began.order
        self.good, self.bad = (self.order.index(side.release) for side in finding.sides)
        self.boundary = min(self.good, self.bad), max(self.good, self.bad)
        # The changes that a search has confirmed, with the components that it found.
        self.confirmed: dict[tuple[int, int, bool], tuple[str, ...]] = {}

    def main(self) -> Transition:
        finding = self.finding
        # One bug may look different at the boundary.
        shown = [each for run in self.lab.runs(finding.sides[1]) for each in run.outcome.failures]
        first = next((each for each in shown if same_failure(each, finding.target[0])), finding.target[0])
        target = _joined((first, *finding.target[1:]))
        on_good = without(self._failures(self.good) or (), self._failures(self.bad) or ())
        sides = [next((each for each in on_good if not (each.test and target.test)), PASS), target]
        before, after = sides if self.good < self.bad else sides[::-1]
        release = finding.first_bad or finding.first_fixed
        return Transition(
            release=release,
            suspects=finding.suspects,
            before=before,
            after=after,
            components=finding.culprit_names,
        )

    def listed(self) -> tuple[Transition, ...]:
        """List the changes that are confirmed so far, and the boundary."""
        found = [
            _transition(self.order[c.low + 1 : c.high + 1], c.before, c.after, self.confirmed[c.key])
            for c in self._others()
            if c.key in self.confirmed
        ]
        # Where other failures make the boundary a range, their own transitions say more than it does.
        if not any(set(transition.suspects) < set(self.finding.suspects) for transition in found):
            found.append(self.main())
        return tuple(found)

    def has_others(self) -> bool:
        return any(self._others())

    def locate(self) -> None:
        """Search for each change. This ends, since each round tries a new pair of releases or stops."""
        tried = set()
        while change := next((each for each in self._others() if each.key not in tried), None):
            tried.add(change.key)
            # The search goes from the side without the failures to the side with them.
            positions = range(change.low, change.high + 1)[:: 1 if change.starts else -1]
            failures = failures_of(change.after if change.starts else change.before)
            if found := self._search(positions, failures):
                key = min(found), max(found), change.starts
                tried.add(key)
                self.confirmed[key] = ()
                if self.lab.journal.began.seeks_fix and change.starts and change.before.name != "pass":
                    self.confirmed[key] = self._ending_components(key[0], key[1])
                else:
                    self.confirmed[key] = self._components(*found, failures)

    def _search(self, positions: Sequence[int], failures: Sequence[Outcome]) -> tuple[int, int] | None:
        lab, line = self.lab, [self.order[position] for position in positions]
        judge = Visible(target=self.finding.target if self._is_target(failures[0]) else tuple(failures))

        def confirm_first(_: Judge, tallies: list[Tally]) -> int | None:
            # Telling a rare failure from strays takes hundreds of runs, which a side issue is not worth.
            seen = tallies[-1]
            if seen.failures <= STRAY_SHARE * seen.runs:
                return STOP
            once = seen.failures == 1 and not seen.untestable and not lab.settings.deterministic
            return len(tallies) - 1 if once else None

        found = bisect(lab, line, lambda: judge, "transition", confirm_first)
        if not found or not fails_again(lab, judge, *map(lab.stack_of, found), stage="transition"):
            return None
        return self.order.index(found[0]), self.order.index(found[1])

    def _components(self, lacking: int, showing: int, failures: Sequence[Outcome]) -> tuple[str, ...]:
        lab = self.lab
        good, bad = lab.stack_of(self.order[lacking]), lab.stack_of(self.order[showing])
        judge = same_failure_as(failures, lab, bad)
        # A side whose own failure hides this one can't show that a swap brings it.
        return _culprits(lab, judge, good, bad) if tally(lab, judge, good).passes else ()

    def _ending_components(self, older: int, newer: int) -> tuple[str, ...]:
        """Find what ends the older release's failure, so that a run fails as the newer one does."""
        lab, ending, following = self.lab, self._failures(older), self._failures(newer) or ()
        if not ending:
            return ()
        judge = SameFailure(target=tuple(ending), got_past=lambda run: is_among(run.outcome, following))
        return _culprits(lab, judge, lab.stack_of(self.order[newer]), lab.stack_of(self.order[older]))

    def _others(self) -> Iterator[_Change]:
        """List the changes between neighbours among the tested releases, but for the boundary."""
        tested = [(p, each) for p in range(len(self.order)) if (each := self._failures(p)) is not None]
        for (low, before), (high, after) in pairwise(tested):
            ended, started = without(before, after), without(after, before)
            # One test does not hide another, so nothing gives way there.
            apart = all(each.test for each in (*ended, *started))
            for old, new in ((ended, []), ([], started)) if apart else ((ended, started),):
                is_main = (low, high) == self.boundary and any(map(self._is_target, (*old, *new)))
                if (old or new) and not is_main:
                    yield _Change(low, high, _joined(old), _joined(new))

    def _is_target(self, outcome: Outcome) -> bool:
        return is_among(outcome, self.finding.target)

    def _failures(self, position: int) -> list[Outcome] | None:
        """List what a release fails in, with one failure for the whole target. None if it is untested."""
        lab, target = self.lab, self.finding.target
        runs = lab.runs(lab.stack_of(self.order[position]))
        ended = [run for run in lab.runs(lab.stack_of(lab.journal.began.good)) if run.went_to_the_end]
        known = (*target, *usual_failures(ended, ()))
        showing = [run for run in runs if self._is_target(run.outcome)]
        on_bad_side = (position - self.bad) * (self.bad - self.good) >= 0
        if on_bad_side and showing:
            return [target[0], *_steady(showing, known)]
        counted = distinct(without(shown_by(runs), known))
        if other := next((each for each, count in counted if count > STRAY_SHARE * len(runs)), None):
            beside = runs if other.test else [run for run in runs if is_among(run.outcome, (other,))]
            if others := _steady(beside, known):
                return others
        passes = sum(run.went_to_the_end and not self._is_target(run.outcome) for run in runs)
        if on_bad_side and passes:
            # The target is on this side too where a threshold or mere chance kept it from showing.
            failing = Visible(target=target).count(lab.runs(self.finding.sides[1]))
            unseen = lab.judge.for_finding(lab, self.finding).faults_passes
            if unseen or fails_like(Tally(0, passes), failing, lab.settings) is not False:
                return [target[0]]
        return [] if passes else None


def _steady(runs: Sequence[Run], known: Sequence[Outcome]) -> list[Outcome]:
    """List the failures that all of these runs show, which leaves out flaky tests."""
    return [each for each, count in distinct(without(shown_by(runs), known)) if count >= len(runs)]


def _joined(failures: Sequence[Outcome]) -> Outcome:
    return replace(failures[0], also=tuple(failures[1:])) if failures else PASS
