"""Find the smallest set of components that brings the failure, and confirm it both ways."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from bisect_rocm.components import providers
from bisect_rocm.components.contents import Component
from bisect_rocm.components.swap_groups import SwapGroups, swap_groups
from bisect_rocm.journal.finding import Blame, Change, Culprit, Swap
from bisect_rocm.journal.records import StageName, Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.budget import BudgetSpent
from bisect_rocm.lab.loads import stem
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.outcomes import UNTESTABLE, is_among, means_no_gpu_code
from bisect_rocm.search import Culprits, Tally, conclude_mixes, select_mix
from bisect_rocm.stacks.resources import ReleaseGone
from bisect_rocm.stages.bisect import shows
from bisect_rocm.stages.surroundings import lost_gpu_code
from bisect_rocm.verdicts.judge import Judge

Mix = frozenset[str]

# A build runs these, which the loader's log of a run can't show.
_BUILD_TOOLS = ("hipcc", "clang++", "hip/hip_runtime.h")
_FILES_NAMED = 20


class _Regrown(Exception):
    """The trees got every package in mid-search, so more components may differ."""


def find_components(lab: Lab, judge: Judge, good: Stack, bad: Stack, stage: StageName) -> Blame:
    versions = (good.release, bad.release)
    try:
        while True:
            if not lab.supply.full.isdisjoint(versions) and not lab.supply.full.issuperset(versions):
                lab.supply.widen(Widened(full=versions))
            try:
                search = _ComponentSearch(lab, judge, good, bad, stage)
                blame = search.run()
            except _Regrown:
                continue
            settled = blame.culprits or blame.base_at_fault or search.bundled
            if settled or not any(map(lab.supply.is_partial, versions)):
                return blame
            lab.supply.widen(Widened(full=versions))
    except ReleaseGone as error:
        return Blame(reason=f"The components could not be compared. {error}")
    finally:
        lab.close([stack for stack in lab.journal.runs if not stack.whole])


class _ComponentSearch:
    def __init__(self, lab: Lab, judge: Judge, good: Stack, bad: Stack, stage: StageName) -> None:
        self.lab, self.judge, self.good, self.bad, self.stage = lab, judge, good, bad, stage
        runs = [*lab.runs(good), *lab.runs(bad)]
        self.loaded = {stem(path) for run in runs for path in run.loaded}
        self.bundled = any(run.bundled for run in runs)
        self.units: SwapGroups = swap_groups(lab.supply, good.release, bad.release, self.loaded)
        self.everything = frozenset(self.units.members)
        self._full = set(lab.supply.full)
        self.base = good.base

    def run(self) -> Blame:
        changed = tuple(
            Change(name, self._component(self.good, name).version, self._component(self.bad, name).version)
            for name in self.units.components(self.everything)
        )
        wants_code = any(means_no_gpu_code(each) or each.lacking_code for each in self.judge.target)
        lost = lost_gpu_code(self.lab.hunt, self.units, self.loaded) if wants_code else {}
        blame = Blame(changed=changed, lost_gpu_code=tuple(c for changes in lost.values() for c in changes))
        return self._choose_base(blame) or self._narrow(blame, lost)

    def _same_base(self) -> bool:
        bases = self.lab.supply.bases
        return bases.reference(self.good) == bases.reference(self.bad)

    def _mix(self, units: Iterable[str]) -> Stack:
        swapped = self.units.components(units)
        return Stack(self.good.release, base=self.base, donor=self.bad.release, swapped=swapped)

    def _evidence(self, mix: Mix) -> Stack:
        """The stack whose runs speak for a mix. A release that was composed is the same as its mix."""
        sources = {self.lab.journal.planned(side.release).source for side in (self.good, self.bad)}
        if mix in (frozenset(), self.everything) and sources in ({"apt"}, {"tarball"}) and self._same_base():
            return self.bad if mix else self.good
        return self._mix(mix)

    def _shows(self, stack: Stack) -> bool | None:
        if stack in (self.good, self.bad):
            return stack == self.bad
        answer = shows(self.lab, self.judge, stack, self.bad, self.stage)
        self._check_growth()
        return answer

    def _check_growth(self) -> None:
        if self.lab.supply.full != self._full:
            raise _Regrown

    def _choose_base(self, blame: Blame) -> Blame | None:
        """Find a base on which the tree alone decides. Without one, say why ROCm is not blamed."""
        good, bad, same = self.good.release, self.bad.release, self._same_base()
        own = " The reproducer runs on ROCm libraries of its own, not on the tree's." if self.bundled else ""
        if not self.everything:
            reason = f"The ROCm files of {good} and {bad} are the same.{own}"
            return replace(blame, reason=reason, base_at_fault=not same)
        for base in (self.good.base,) if same else (self.good.base, self.bad.base or bad):
            self.base = base
            with_bad = self._shows(self._evidence(self.everything))
            # On the good side's base, the good tree needs a check only if the bad tree fails there.
            with_good = (
                self._shows(self._evidence(frozenset())) if with_bad or base != self.good.base else None
            )
            if with_bad and with_good is False:
                return None
            if with_good and base != self.good.base:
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
        units, settings = list(self.units.members), self.lab.settings
        likely = self._units_with(lost) or self._units_with(self._in_use())
        tried = {frozenset(), self.everything}
        while True:
            tallies = {mix: self._tally(mix) for mix in tried}
            mix = select_mix(units, tallies, settings, likely)
            if mix is None:
                return self._blame(blame, conclude_mixes(units, tallies, settings, likely))
            # A mix that is new to this process may have runs in the journal already.
            if mix in tried:
                self.lab.run(self._evidence(mix), self.stage)
                self._check_growth()
            tried.add(mix)

    def _tally(self, mix: Mix) -> Tally:
        if not self.units.links(mix):
            return Tally(untestable=True)
        stacks = {self._evidence(mix)}
        if mix in (frozenset(), self.everything):
            stacks.add(self.bad if mix else self.good)  # their runs teach the failure rate
        tallies = [self.judge.tally(stack) for stack in stacks]
        untestable = self.judge.tally(self._evidence(mix)).untestable
        return Tally(sum(t.failures for t in tallies), sum(t.passes for t in tallies), untestable)

    def _in_use(self) -> set[str]:
        sides = (self.units.good, self.units.bad)
        names = {
            name for side in sides for name, files in side.items() if self.loaded & set(map(stem, files))
        }
        if self.lab.journal.began.reproducer.build:
            components = self.lab.supply.contents(self.bad.release).components
            tools = {name for tool in _BUILD_TOOLS if (name := providers.provider(tool, components))}
            names |= providers.with_companions(tools, components)
        return names

    def _units_with(self, names: Iterable[str]) -> set[str]:
        wanted = set(names)
        return {unit for unit, members in self.units.members.items() if wanted.intersection(members)}

    def _blame(self, blame: Blame, found: Culprits) -> Blame:
        if found.status != "found":
            left = ", ".join(self.units.components(found.candidates))
            return replace(blame, reason=f"The mixes contradict each other. These were not cleared: {left}.")
        guilty = found.culprits or found.unseparated
        names = self.units.components(guilty)
        # A folder such as a conda environment has other projects' libraries, which sonames drag along.
        dragged = {name for unit in guilty for name in self._foreign(self.units.members[unit])}
        names = tuple(name for name in names if name not in dragged)
        forward = self._evidence(found.forward)
        loaded = {stem(path) for run in self.lab.runs(forward) for path in run.loaded}
        reverse = self.everything - found.forward if found.reverse is None else found.reverse
        return replace(
            blame,
            culprits=tuple(self._culprit(name, loaded) for name in names),
            group=len(names) > (len(guilty) if found.culprits else 1),
            sets=tuple(tuple(n for n in self.units.components(each) if n in names) for each in found.sets),
            needs=tuple(
                sorted({*dragged, *self.units.components(found.unseparated if found.culprits else ())})
            ),
            confidence=found.confidence,
            forward=self._swap(found.forward),
            reverse=self._swap(reverse),
            acts_at=self._acts_at(found.forward),
        )

    def _foreign(self, group: tuple[str, ...]) -> list[str]:
        """The members with no ROCm library, in a group from a folder that also has members with one."""
        if self.lab.journal.planned(self.bad.release).source != "dir":
            return []
        sides = (self.units.good, self.units.bad)
        ours = [
            n for n in group if any(providers.is_rocm_library(p) for side in sides for p in side.get(n, ()))
        ]
        return [name for name in group if name not in ours] if ours else []

    def _swap(self, mix: Mix) -> Swap:
        """Getting past the target clears a run, but only one that ends as the good side does confirms."""
        usual = [run.outcome for run in self.lab.runs(self.good)]
        telling, others = [], []
        for run in self.lab.runs(self._evidence(mix)):
            verdict = self.judge.verdict(run)
            if not verdict and run.outcome.name != "pass" and not is_among(run.outcome, usual):
                others.append(replace(run.outcome, excerpt=()))
            elif verdict is not None:
                telling.append(run)
        failures, passes = self.judge.count(telling)
        return Swap(stack=self._mix(mix), failures=failures, passes=passes, others=tuple(others))

    def _component(self, side: Stack, name: str) -> Component:
        return self.lab.supply.contents(side.release).components.get(name) or Component(name)

    def _culprit(self, name: str, loaded: set[str]) -> Culprit:
        old, new = self._component(self.good, name), self._component(self.bad, name)
        libraries = {stem(path) for path in self.units.bad.get(name, {}) if ".so" in path}
        before, after = self.units.good.get(name, {}), self.units.bad.get(name, {})
        differing = (path for path in {*before, *after} if before.get(path) != after.get(path))
        return Culprit(
            name=name,
            good_version=old.version,
            bad_version=new.version,
            loaded=bool(libraries & loaded) if libraries else None,
            repository=new.repository or old.repository,
            files=() if old.version or new.version else tuple(sorted(differing))[:_FILES_NAMED],
            good_commit=old.commit,
            bad_commit=new.commit,
        )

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
