"""Find the smallest set of components that brings the failure, and confirm it both ways."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

from bisect_rocm.components.swap_groups import swap_groups
from bisect_rocm.components.wheel_layout import holds, package_of
from bisect_rocm.errors import BudgetSpent, ReleaseGone
from bisect_rocm.journal.finding import Blame, Finding, Swap
from bisect_rocm.journal.records import Run, StageName, Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import UNTESTABLE, is_among, means_no_gpu_code
from bisect_rocm.search import Culprits, Tally, conclude_mixes, select_mix
from bisect_rocm.search.mixes import Mix
from bisect_rocm.stages.bisect import known_rate, repeats_of, shows, tally
from bisect_rocm.stages.hints import cured_by, named_by_failure
from bisect_rocm.stages.outages import (
    check_long_streak,
    discard_passed_outages,
    is_lasting,
    require_steady,
    retry_hidden,
)
from bisect_rocm.stages.outlook import component_outlook
from bisect_rocm.stages.stage import Lab
from bisect_rocm.verdicts.failures import shown_by, without
from bisect_rocm.verdicts.judge import Judge

# The odds that, on one base, all of the bad side's components bring its failure.
_TREE_DECIDES = 50
# The odds that the good side fails once its own files are put together as a mix's are.
_COMPOSING_BREAKS = 1 / 20


class _Regrown(Exception):
    """The trees got every package in mid-search, so more components may differ."""


def with_culprits(lab: Lab, finding: Finding) -> Finding:
    """Add to a finding the components that bring its failure."""
    if lab.options.no_components:
        return replace(finding, blame=Blame(reason="--no-components was given."))
    judge = lab.judge.for_finding(lab, finding)
    blame = find_culprits(lab, judge, *finding.sides, "component")
    # Of failures that come by turns, one that the culprit was seen to bring must lead.
    brought = shown_by(lab.runs(blame.forward.stack)) if blame.forward else []
    target = sorted(finding.target, key=lambda failure: not is_among(failure, brought))
    return replace(finding, blame=blame, target=tuple(target))


def find_culprits(lab: Lab, judge: Judge, good: Stack, bad: Stack, stage: StageName) -> Blame:
    """Swap components across a boundary. If the packages so far don't explain it, fetch them all."""
    packages, releases = lab.packages, (good.release, bad.release)
    try:
        while True:
            if len(packages.with_full_set().intersection(releases)) == 1:
                packages.widen(Widened(full=releases))
            try:
                search = _SwapSearch(lab, judge, good, bad, stage)
                blame = search.run()
            except _Regrown:
                continue
            require_steady(lab, judge, good, stage)
            mixes = [stack for stack in lab.journal.runs if (stack.release, stack.donor) == releases]
            is_vague = not blame.culprits or blame.group or blame.needs
            if discard_passed_outages(lab, judge, bad) or (
                is_vague and retry_hidden(lab, judge, mixes, stage)
            ):
                continue
            settled = blame.culprits or blame.base_at_fault or search.bundled
            if settled or not any(map(packages.is_partial, releases)):
                return blame
            packages.widen(Widened(full=releases))
    except ReleaseGone as error:
        return Blame(reason=f"The components could not be compared. {error}")
    finally:
        lab.close([stack for stack in lab.journal.runs if not stack.whole])


class _SwapSearch:
    """One search among the components that differ between two stacks, as their trees are now."""

    def __init__(self, lab: Lab, judge: Judge, good: Stack, bad: Stack, stage: StageName) -> None:
        self.lab, self.judge, self.good, self.bad, self.stage = lab, judge, good, bad, stage
        runs = [*lab.runs(good), *lab.runs(bad)]
        # A bad side may be a mix, which holds some components at the good side's.
        self.groups = swap_groups(*lab.fetch_pair(good, bad), runs).without(bad.swapped)
        sides = self.groups.good.files, self.groups.bad.files
        self.bundled = not all(any(holds(side, p) for side in sides) for run in runs for p in run.bundled)
        self.everything = frozenset(self.groups.members)
        self._full = lab.packages.with_full_set()
        self.base = good.base

    def run(self) -> Blame:
        wants_code = any(means_no_gpu_code(each) or each.lacking_code for each in self.judge.target)
        lost = self.groups.lost_gpu_code(self.lab.journal.began.gfx) if wants_code else {}
        blame = Blame(
            changed=self.groups.changes(), lost_gpu_code=tuple(c for each in lost.values() for c in each)
        )
        return self._unlike_layouts() or self._choose_base(blame) or self._narrow(blame, lost)

    def _unlike_layouts(self) -> Blame | None:
        """Decline to mix wheels with an install, since neither looks for a library where the other has it."""
        in_wheels = {
            any(package_of(path) for files in side.files.values() for path in files): stack.release
            for stack, side in ((self.good, self.groups.good), (self.bad, self.groups.bad))
        }
        if len(in_wheels) == 1:
            return None
        return Blame(
            reason=f"{in_wheels[True]} has its ROCm in pip wheels and {in_wheels[False]} does not, so their "
            "components can't be swapped. Repeat the hunt between two releases of one kind."
        )

    def _mix(self, groups: Iterable[str]) -> Stack:
        swapped = self.groups.components(groups)
        mix = Stack(self.good.release, base=self.base, donor=self.bad.release, swapped=swapped)
        differing = (*self.groups.components(self.everything), *self.bad.swapped)
        return mix.named_among(differing, same_base=self.lab.same_base(self.good, self.bad))

    def _evidence(self, mix: Mix) -> Stack:
        """Give the stack whose runs speak for a mix. A release that was composed is the same as its mix."""
        if mix in (frozenset(), self.everything) and self.lab.composed_alike(self.good, self.bad):
            return self.bad if mix else self.good
        return self._mix(mix)

    def _shows(self, stack: Stack, odds: float = 1) -> bool | None:
        if stack in (self.good, self.bad):
            return stack == self.bad
        answer = shows(self.lab, self.judge, stack, self.bad, self.stage, odds=odds)
        self._check_growth()
        return answer

    def _check_growth(self) -> None:
        if self.lab.packages.with_full_set() != self._full:
            raise _Regrown

    def _choose_base(self, blame: Blame) -> Blame | None:
        """Find a base on which the tree alone decides. Without one, say why ROCm is not blamed."""
        good, bad, same = self.good.release, self.bad.release, self.lab.same_base(self.good, self.bad)
        own = " The reproducer runs on ROCm libraries of its own, not on the tree's." if self.bundled else ""
        if not self.everything:
            reason = f"The ROCm files of {good} and {bad} are the same.{own}"
            return replace(blame, reason=reason, base_at_fault=not same)
        for base in (self.good.base,) if same else (self.good.base, self.bad.base or bad):
            self.base = base
            with_bad = self._shows(self._evidence(self.everything), _TREE_DECIDES if same else 1)
            # On the good side's base, the good tree needs a check only if the bad tree fails there.
            is_own = base == self.good.base
            odds = _COMPOSING_BREAKS if is_own else 1
            with_good = self._shows(self._evidence(frozenset()), odds) if with_bad or not is_own else None
            if with_bad and with_good is False:
                return None
            if with_good and not is_own:
                reason = (
                    f"The ROCm of {good} fails too on the base of {bad}, so the base brings the failure.{own}"
                )
                return replace(blame, reason=reason, base_at_fault=True)
        runs = (run for mix in (Mix(), self.everything) for run in self.lab.runs(self._evidence(mix)))
        if void := next((run.outcome for run in runs if run.outcome.name in UNTESTABLE), None):
            own += f" The mix gave {void.name}: {void.signature}. {void.hint}"
        return replace(
            blame, reason=f"Swapping the ROCm of {good} for that of {bad} could not be shown to matter.{own}"
        )

    def _narrow(self, blame: Blame, lost: Iterable[str]) -> Blame:
        groups, settings = list(self.groups.members), self.lab.settings
        in_use = self.groups.in_use(builds=bool(self.lab.journal.began.reproducer.build))
        failing = [run for run in self.lab.runs(self.bad) if self.judge.verdict(run)]
        named = named_by_failure(failing, self.groups.bad.contents.components)
        hints = (lost, cured_by(self.lab, self.judge), named, in_use)
        likely = next(filter(None, map(self.groups.groups_with, hints)), set[str]())
        tried = {frozenset(), self.everything}
        while True:
            check_long_streak(self.lab, self.judge, self.good, self.bad, self.stage)
            tallies = {mix: self._tally(mix) for mix in tried}
            mix = select_mix(groups, tallies, settings, likely)
            if mix is None:
                self.lab.show_outlook(str)
                found = conclude_mixes(groups, tallies, settings, likely)
                if is_lasting(self.lab, self.judge, self.good, self._evidence(found.forward), self.stage):
                    return self._blame(blame, found)
                continue
            # A mix that is new to this process may have runs in the journal already.
            if mix in tried:
                cost, repeats = self.lab.cost(self._evidence(mix)), repeats_of(self.judge)
                self.lab.show_outlook(
                    partial(component_outlook, groups, tallies, likely, cost, settings, repeats)
                )
                self.lab.run(self._evidence(mix), self.stage)
                self._check_growth()
            tried.add(mix)

    def _tally(self, mix: Mix) -> Tally:
        if not self.groups.links(mix):
            return Tally(untestable=True)
        stacks = {self._evidence(mix)}
        if mix in (frozenset(), self.everything):
            stacks.add(self.bad if mix else self.good)  # their runs teach the failure rate
        tallies = [(known_rate if each == self.bad else tally)(self.lab, self.judge, each) for each in stacks]
        untestable = tally(self.lab, self.judge, self._evidence(mix)).untestable
        return Tally(sum(t.failures for t in tallies), sum(t.passes for t in tallies), untestable)

    def _blame(self, blame: Blame, found: Culprits) -> Blame:
        if found.status != "found":
            left = ", ".join(self.groups.components(found.candidates))
            return replace(blame, reason=f"The mixes contradict each other. These were not cleared: {left}.")
        guilty = found.culprits or found.unseparated
        failing = self.lab.runs(self._evidence(found.forward))
        needs = self.groups.components(found.unseparated if found.culprits else ())
        # A library that only the culprit loads has run in no mix without it, and may be the one at fault.
        passing = [run for run in self.lab.journal.in_order() if self._clears(run)]
        unseparated = [name for name in needs if self.groups.is_untried(name, failing, passing)]
        names = self.groups.ours_first({*self.groups.components(guilty), *unseparated})
        reverse = self.everything - found.forward if found.reverse is None else found.reverse
        return replace(
            blame,
            culprits=tuple(self.groups.culprit(name, failing) for name in names),
            group=len(names) > (len(guilty) if found.culprits else 1),
            sets=tuple(map(self.groups.components, found.sets)),
            needs=tuple(name for name in needs if name not in names),
            confidence=found.confidence,
            forward=self._swap(found.forward),
            reverse=self._swap(reverse),
            acts_at=self._acts_at(found.forward),
        )

    def _clears(self, run: Run) -> bool:
        pair = run.stack.release, run.stack.donor
        return pair == (self.good.release, self.bad.release) and self.judge.verdict(run) is False

    def _swap(self, mix: Mix) -> Swap:
        """Count one confirmation, in which a run without the target must end as the good side does."""
        usual = [failure for run in self.lab.runs(self.good) for failure in run.outcome.failures]
        telling, others = [], []
        for run in self.lab.runs(self._evidence(mix)):
            verdict = self.judge.verdict(run)
            if not verdict and not run.outcome.finished and (new := without(run.outcome.failures, usual)):
                others.append(replace(new[0], excerpt=(), also=()))
            elif verdict is not None:
                telling.append(run)
        seen = self.judge.count(telling)
        return Swap(stack=self._mix(mix), failures=seen.failures, passes=seen.passes, others=tuple(others))

    def _acts_at(self, culprits: Mix) -> Literal["build", "run", "both"] | None:
        """Build on one side and run on the other, both ways round."""
        if not self.lab.journal.began.reproducer.build:
            return "run"
        if self.judge.target[0].name == "build_error":
            return "build"
        if self.stage != "component":
            return None
        healthy, failing = self._mix(()), self._mix(culprits)
        try:
            in_build = self._shows(replace(healthy, built_on=failing))
            in_run = self._shows(replace(failing, built_on=healthy))
        except BudgetSpent:
            return None
        if in_build is not None and in_build == in_run:
            return "both"
        return "build" if in_build else "run" if in_run else None
