"""Locate the other changes of outcome that a hunt came across."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from bisect_rocm.journal.finding import Finding, Transition
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.outcomes import Outcome, is_among, same_failure
from bisect_rocm.search import Tally
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.stages.bisect import STOP, bracket
from bisect_rocm.stages.component import find_components
from bisect_rocm.verdicts.judge import AnyFailure, Judge, SameFailure, Visible, distinct, is_failure

_PASS = Outcome("pass")
# Above the 2% at which good releases may fail by chance, with room for a small sample.
_STRAY_SHARE = 0.1


class Transitions:
    """Each tested release has one outcome that stands for it. A transition lies between two that differ."""

    def __init__(self, lab: Lab, finding: Finding) -> None:
        assert finding.good_stack and finding.bad_stack
        self.lab, self.finding = lab, finding
        self.versions = [planned.version for planned in lab.journal.began.plan]
        self.good, self.bad = (
            self.versions.index(s.release) for s in (finding.good_stack, finding.bad_stack)
        )
        self.boundary = min(self.good, self.bad), max(self.good, self.bad)
        # Pairs of positions that a search has confirmed, with the components that it found.
        self.confirmed: dict[tuple[int, int], tuple[str, ...]] = {}

    def main(self) -> Transition:
        """The boundary itself."""
        finding = self.finding
        sides = [self._outcome(self.good) or _PASS, self._outcome(self.bad) or finding.target[0]]
        before, after = sides if self.good < self.bad else sides[::-1]
        names = tuple(culprit.name for culprit in finding.blame.culprits) if finding.blame else ()
        release = finding.first_bad or finding.first_fixed
        return Transition(
            release=release, suspects=finding.suspects, before=before, after=after, components=names
        )

    def listed(self) -> tuple[Transition, ...]:
        """Those confirmed so far, and the boundary."""
        found = []
        for low, high, before, after in self._changes():
            if (low, high) in self.confirmed:
                suspects = tuple(self.versions[low + 1 : high + 1])
                transition = Transition(release=None, suspects=suspects, before=before, after=after)
                release = suspects[0] if len(suspects) == 1 else None
                found.append(replace(transition, release=release, components=self.confirmed[low, high]))
        # Where other failures make the boundary a range, their own transitions say more than it does.
        if not any(set(transition.suspects) <= set(self.finding.suspects) for transition in found):
            found.append(self.main())
        return tuple(found)

    def has_others(self) -> bool:
        return any(change[:2] != self.boundary for change in self._changes())

    def locate(self) -> None:
        """Ends, since each round either tries a new pair of releases or stops."""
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
        lab, versions = self.lab, [self.versions[position] for position in positions]
        judge = Visible(lab, self.finding.target if self._is_target(failure) else (failure,))

        def confirm_first(_: Judge, tallies: list[Tally]) -> int | None:
            """Telling a rare failure from strays takes hundreds of runs, which a side issue is not worth."""
            seen = tallies[-1]
            if seen.failures <= _STRAY_SHARE * seen.runs:
                return STOP
            once = seen.failures == 1 and not seen.untestable and not lab.settings.deterministic
            return len(tallies) - 1 if once else None

        found = bracket(lab, versions, judge, "transition", confirm_first)
        return (self.versions.index(found[0]), self.versions.index(found[1])) if found else None

    def _components(self, without: int, showing: int, failure: Outcome) -> tuple[str, ...]:
        lab = self.lab
        good, bad = lab.stack_of(self.versions[without]), lab.stack_of(self.versions[showing])
        judge = SameFailure(lab, (failure,), bad)
        # A side whose own failure hides this one can't show that a swap brings it.
        if lab.hunt.options.no_components or not judge.tally(good).passes:
            return ()
        return tuple(
            culprit.name for culprit in find_components(lab, judge, good, bad, "transition").culprits
        )

    def _changes(self) -> Iterator[tuple[int, int, Outcome, Outcome]]:
        tested = [(p, outcome) for p in range(len(self.versions)) if (outcome := self._outcome(p))]
        for (low, before), (high, after) in pairwise(tested):
            alike = before.name == after.name == "pass" or same_failure(before, after)
            if not alike and not (self._is_target(before) and self._is_target(after)):
                yield low, high, before, after

    def _is_target(self, outcome: Outcome) -> bool:
        return is_among(outcome, self.finding.target)

    def _outcome(self, position: int) -> Outcome | None:
        runs = self.lab.runs(self.lab.stack_of(self.versions[position]))
        outcomes = [run.outcome for run in runs]
        passed = any(outcome.name == "pass" for outcome in outcomes)
        others = distinct(o for o in outcomes if is_failure(o) and not self._is_target(o))
        other = next((o for o, count in others if count > _STRAY_SHARE * len(runs)), None)
        shown = next(filter(self._is_target, outcomes), None)
        if (position - self.bad) * (self.bad - self.good) >= 0:
            if shown or other or not passed:
                return shown or other
            # The target is on this side too where a threshold or mere chance kept it from showing.
            passes = Tally(0, sum(outcome.name == "pass" for outcome in outcomes))
            if self.finding.metric or fails_like(passes, self._failing(), self.lab.settings) is not False:
                return self.finding.target[0]
        return other or (_PASS if passed else None)

    def _failing(self) -> Tally:
        assert self.finding.bad_stack
        return AnyFailure(self.lab, ()).tally(self.finding.bad_stack)
