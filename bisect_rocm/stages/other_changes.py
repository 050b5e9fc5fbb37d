"""The transition stage: locate the other changes that a hunt came across on its way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from bisect_rocm.errors import BudgetSpent
from bisect_rocm.journal.finding import Finding, Transition
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome, is_among, same_failure
from bisect_rocm.search import Tally
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.stages.bisect import STOP, bisect, calibrations, tally
from bisect_rocm.stages.stage import Lab
from bisect_rocm.stages.swap_search import find_culprits
from bisect_rocm.verdicts.failure_judges import AnyFailure, Visible, same_failure_as
from bisect_rocm.verdicts.failures import PASS, STRAY_SHARE, distinct, is_failure
from bisect_rocm.verdicts.judge import Judge


def main_transition(lab: Lab, finding: Finding) -> Transition:
    """Describe the boundary itself as a change of outcome."""
    return _OutcomeChanges(lab, finding).main()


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
    located = sorted((*changes.listed(), *steps), key=lambda each: lab.journal.position(each.suspects[0]))
    return replace(finding, transitions=tuple(located))


def _other_steps(lab: Lab, finding: Finding) -> list[tuple[str, str]]:
    """List the pairs of releases, the better one first, that seem to hold another step of the change."""
    main = tuple(side.release for side in finding.sides)
    steps = lab.judge.for_finding(lab, finding).steps(lab, lab.journal.began.good_to_bad)
    return [pair for pair in steps if pair != main]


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
        better = Outcome(worse.name, "a smaller slowdown")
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


class _OutcomeChanges:
    """Gives each tested release one outcome that stands for it, and finds the changes between them."""

    def __init__(self, lab: Lab, finding: Finding) -> None:
        self.lab, self.finding, self.order = lab, finding, lab.journal.began.order
        self.good, self.bad = (self.order.index(side.release) for side in finding.sides)
        self.boundary = min(self.good, self.bad), max(self.good, self.bad)
        # Pairs of positions that a search has confirmed, with the components that it found.
        self.confirmed: dict[tuple[int, int], tuple[str, ...]] = {}

    def main(self) -> Transition:
        finding = self.finding
        sides = [self._outcome(self.good) or PASS, self._outcome(self.bad) or finding.target[0]]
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
            _transition(self.order[low + 1 : high + 1], before, after, self.confirmed[low, high])
            for low, high, before, after in self._changes()
            if (low, high) in self.confirmed
        ]
        # Where other failures make the boundary a range, their own transitions say more than it does.
        if not any(set(transition.suspects) <= set(self.finding.suspects) for transition in found):
            found.append(self.main())
        return tuple(found)

    def has_others(self) -> bool:
        return any(change[:2] != self.boundary for change in self._changes())

    def locate(self) -> None:
        """Search for each change. This ends, since each round tries a new pair of releases or stops."""
        tried = {self.boundary}
        while change := next((c for c in self._changes() if c[:2] not in tried), None):
            low, high, before, after = change
            tried.add((low, high))
            # The search goes from the side without a failure to the side with it.
            positions = range(low, high + 1) if after.name != "pass" else range(high, low - 1, -1)
            failure = after if after.name != "pass" else before
            if found := self._search(positions, failure):
                pair = min(found), max(found)
                tried.add(pair)
                self.confirmed[pair] = ()
                self.confirmed[pair] = self._components(*found, failure)

    def _search(self, positions: Sequence[int], failure: Outcome) -> tuple[int, int] | None:
        lab, line = self.lab, [self.order[position] for position in positions]
        judge = Visible(target=self.finding.target if self._is_target(failure) else (failure,))

        def confirm_first(_: Judge, tallies: list[Tally]) -> int | None:
            # Telling a rare failure from strays takes hundreds of runs, which a side issue is not worth.
            seen = tallies[-1]
            if seen.failures <= STRAY_SHARE * seen.runs:
                return STOP
            once = seen.failures == 1 and not seen.untestable and not lab.settings.deterministic
            return len(tallies) - 1 if once else None

        found = bisect(lab, line, lambda: judge, "transition", confirm_first)
        return (self.order.index(found[0]), self.order.index(found[1])) if found else None

    def _components(self, without: int, showing: int, failure: Outcome) -> tuple[str, ...]:
        lab = self.lab
        good, bad = lab.stack_of(self.order[without]), lab.stack_of(self.order[showing])
        judge = same_failure_as((failure,), lab, bad)
        # A side whose own failure hides this one can't show that a swap brings it.
        return _culprits(lab, judge, good, bad) if tally(lab, judge, good).passes else ()

    def _changes(self) -> Iterator[tuple[int, int, Outcome, Outcome]]:
        tested = [(p, outcome) for p in range(len(self.order)) if (outcome := self._outcome(p))]
        for (low, before), (high, after) in pairwise(tested):
            alike = before.name == after.name == "pass" or same_failure(before, after)
            if not alike and not (self._is_target(before) and self._is_target(after)):
                yield low, high, before, after

    def _is_target(self, outcome: Outcome) -> bool:
        return is_among(outcome, self.finding.target)

    def _outcome(self, position: int) -> Outcome | None:
        runs = self.lab.runs(self.lab.stack_of(self.order[position]))
        outcomes = [run.outcome for run in runs]
        passed = any(outcome.name == "pass" for outcome in outcomes)
        others = distinct(o for o in outcomes if is_failure(o) and not self._is_target(o))
        other = next((o for o, count in others if count > STRAY_SHARE * len(runs)), None)
        shown = next(filter(self._is_target, outcomes), None)
        if (position - self.bad) * (self.bad - self.good) >= 0:
            if shown or other or not passed:
                return shown or other
            # The target is on this side too where a threshold or mere chance kept it from showing.
            passes = Tally(0, sum(outcome.name == "pass" for outcome in outcomes))
            failing = AnyFailure().count(self.lab.runs(self.finding.sides[1]))
            unseen = self.lab.judge.for_finding(self.lab, self.finding).faults_passes
            if unseen or fails_like(passes, failing, self.lab.settings) is not False:
                return self.finding.target[0]
        return other or (PASS if passed else None)
