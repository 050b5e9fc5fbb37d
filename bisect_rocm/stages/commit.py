"""The commit stage: build commits of the guilty component, and find the first with the target."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import median

from bisect_rocm.errors import BudgetSpent
from bisect_rocm.journal.descent import CommitFinding, CommitGraph, CommitRuns, Descended
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.stack import short_hash
from bisect_rocm.search import Boundary, Tally, conclude, select
from bisect_rocm.stages.bisect import repeats_of, shows, sides_of, tally
from bisect_rocm.stages.outages import check_long_streak, discard_passed_outages, is_lasting
from bisect_rocm.stages.outlook import release_outlook
from bisect_rocm.stages.stage import Lab
from bisect_rocm.verdicts.failures import VOID

# A commit that makes less than this share of a number's whole change is not the whole story.
_MAIN_SHARE = 0.7
_UNLIKE = "A local build may differ from AMD's in its compiler, flags or GPU targets."


def find_commit(lab: Lab, finding: Finding) -> Finding:
    descent = lab.journal.descent
    assert descent
    search = _CommitSearch(lab, descent, finding)
    try:
        answer = search.run()
        if not descent.is_clean and _may_be_stale(answer.tested):
            lab.say("The builds may rest on old output, so each is now made from clean")
            lab.descend(descent.with_clean_builds())
            return find_commit(lab, finding)
        return replace(finding, commits=answer)
    except BudgetSpent as spent:
        reason = f"{spent} before the search ended. Resuming the hunt allows as much again."
        return replace(finding, budget_spent=True, commits=replace(search.so_far(), reason=reason))


def _may_be_stale(tested: Sequence[CommitRuns]) -> bool:
    """Say whether the builds, in their order, were never seen both to gain the failure and to lose it."""
    fails = [each.failures > 0 for each in tested if each.failures + each.passes]
    return len(fails) > 1 and not {(False, True), (True, False)} <= set(pairwise(fails))


class _CommitSearch:
    """Searches a chain of first parents, and then the branch of a merge that turns out to be guilty.

    At first only the commits in the component's folders are in the line. Others join it where the boundary
    falls, until its two sides are parent and child, or nothing between them can be tested.
    """

    def __init__(self, lab: Lab, descent: Descended, finding: Finding) -> None:
        self.lab, self.descent, self.finding = lab, descent, finding
        self.graph = CommitGraph(descent.history)
        self.judge = lab.judge.for_finding(lab, finding)
        older, newer = descent.ends
        # Oldest first. A release's tag lies off the main branch, so the merge base may come second.
        self.chain = list(dict.fromkeys((older, *self.graph.chain([older], newer))))
        self.active = {older, newer, *filter(self._is_likely, self.chain)}
        # The answer in the outer chain, while a merge's branch is searched.
        self.outer: CommitFinding | None = None
        # The commits that are on the older end's side of the boundary, with all their ancestors.
        self.cleared = [older]

    def run(self) -> CommitFinding:
        if self.finding.metric and (alike := self._learn_levels()):
            return self._with_runs(CommitFinding(status="inconclusive", reason=f"{alike} {_UNLIKE}"))
        answer = self._settle()
        while answer.status == "found" and (revert := self._undoing(answer)):
            self.chain, self.cleared = self.chain[self.chain.index(revert) :], [revert]
            self.active.add(revert)
            answer = self._settle()
        searched = set()
        while answer.status == "found":
            merge = self.graph.commits[answer.suspects[0]]
            branch = next((each for each in merge.parents[1:] if (merge.hash, each) not in searched), None)
            if not branch:
                break
            searched.add((merge.hash, branch))
            before = self._sides()[0]
            self.cleared.append(before)
            fork, *own = self.graph.chain(self.cleared, branch)
            if not own or fork in self.graph.between(self.cleared, branch):
                continue  # an imported project's own history has another layout, which the build can't know
            self.outer, self.chain = answer, list(dict.fromkeys((before, fork, *own, merge.hash)))
            self.active = {before, merge.hash, *filter(self._is_likely, own)}
            answer = self._settle()
            if answer is self.outer:
                break
        return self._with_runs(answer)

    def so_far(self) -> CommitFinding:
        """Give the best answer of a search that was cut short."""
        answer = self._answer()
        parents = self.graph.commits[answer.suspects[0]].parents if answer.status == "found" else ()
        if len(parents) > 1:
            suspects = self.graph.between([*self.cleared, parents[0]], answer.suspects[0])
            answer = replace(answer, status="range", suspects=tuple(suspects))
        return self._with_runs(answer)

    def _undoing(self, answer: CommitFinding) -> str | None:
        """Find a later commit that says that it reverts this one, and is seen to be as the older end is."""
        lab, stack_of, guilty = self.lab, self.descent.stack_of, answer.suspects[0]
        subject = re.sub(r" \(#\d+\)$", "", self.graph.commits[guilty].subject)
        failing = stack_of(self.descent.bad if self.descent.seeks_fix else guilty)
        for commit in self.chain[self.chain.index(guilty) + 1 : -1]:
            said = self.graph.commits[commit].subject
            is_revert = said.lower().startswith("revert") and subject in said
            if (
                is_revert
                and shows(lab, self.judge, stack_of(commit), failing, "commit") is self.descent.seeks_fix
            ):
                lab.say(f"{short_hash(guilty)} was reverted by {short_hash(commit)}; searching on from there")
                return commit
        return None

    def _learn_levels(self) -> str:
        """Measure the two built ends, whose levels may not be AMD's. Say if they are alike."""
        ends = [self.descent.stack_of(each) for each in (self.descent.good, self.descent.bad)]
        for end in ends:
            if not self.lab.runs(end):
                self.lab.run(end, "commit")
            if all(run.outcome.rule == VOID for run in self.lab.runs(end)):
                return ""
        while (learnt := self.lab.judge.calibrate(self.lab, *ends)).rerun:
            self.lab.run(learnt.rerun, "commit")
        if learnt.judge.metric:
            self.judge = learnt.judge
        return learnt.alike

    def _settle(self) -> CommitFinding:
        lab, stack_of = self.lab, self.descent.stack_of
        while True:
            line = self._line()
            check_long_streak(lab, self.judge, stack_of(line[0]), stack_of(line[-1]), "commit")
            tallies, costs = self._tallies(line), [lab.cost(stack_of(each)) for each in line]
            if (position := select(tallies, costs, lab.settings)) is not None:
                names, repeats = list(map(short_hash, line)), repeats_of(self.judge)
                lab.show_outlook(
                    partial(release_outlook, names, tallies, costs, lab.settings, repeats, "commit")
                )
                lab.run(stack_of(line[position]), "commit")
                continue
            lab.show_outlook(str)
            boundary, before = conclude(tallies, lab.settings), len(lab.journal.records)
            if sides := sides_of(boundary, line):
                if self._widen():
                    continue
                good, bad = map(stack_of, sides)
                if is_lasting(lab, self.judge, good, bad, "commit"):
                    discard_passed_outages(lab, self.judge, bad)
            elif tallies[0].failures and tallies[0].passes:
                is_lasting(lab, self.judge, stack_of(line[0]), stack_of(line[0]), "commit")
            # The runs that rule out an outage may also shake the answer, so it must stand without new ones.
            if len(lab.journal.records) == before:
                return self._answer()

    def _widen(self) -> bool:
        """Add the parents of the likely commits at the boundary, or else all the commits that it spans."""
        older, newer = map(self.chain.index, self._sides())
        span = self.chain[older : newer + 1]
        parents = {parent for parent, child in pairwise(span) if self._is_likely(child)}
        more = (parents - self.active) or (set(span) - self.active)
        self.active |= more
        return bool(more)

    def _line(self) -> list[str]:
        """List the commits that may be run now, from the good end to the bad end."""
        return [each for each in self.chain if each in self.active][:: -1 if self.descent.seeks_fix else 1]

    def _boundary(self) -> Boundary:
        return conclude(self._tallies(self._line()), self.lab.settings)

    def _sides(self) -> tuple[str, str]:
        """Give the older and the newer side of the boundary, which must have been found."""
        sides = sides_of(self._boundary(), self._line())
        assert sides
        return (sides[1], sides[0]) if self.descent.seeks_fix else sides

    def _is_likely(self, commit: str) -> bool:
        return commit in self.graph.commits and self.graph.commits[commit].likely

    def _tallies(self, line: Sequence[str]) -> list[Tally]:
        found = {each: tally(self.lab, self.judge, self.descent.stack_of(each)) for each in line}
        # Between two commits that don't build, only a change to the component is worth a build.
        broken: list[str] = []
        for commit in self.chain:
            runs = self.lab.runs(self.descent.stack_of(commit))
            if runs and runs[-1].outcome.name == "build_error" and runs[-1].outcome.rule == VOID:
                found |= {each: Tally(untestable=True) for each in broken if not self._is_likely(commit)}
                broken = [commit]
            elif runs or self._is_likely(commit):
                broken = []
            elif broken:
                broken.append(commit)
        return [found[each] for each in line]

    def _answer(self) -> CommitFinding:
        boundary = self._boundary()
        if not sides_of(boundary, self._line()):
            return self.outer or CommitFinding(status="inconclusive", reason=self._why_none(boundary))
        older, newer = self._sides()
        # A merge stands for its whole branch, until that is searched.
        is_single = self.chain.index(newer) == self.chain.index(older) + 1
        suspects = self.graph.between([*self.cleared, older], newer)
        if not suspects and self.outer:
            reason = (
                "The merged branch began at a commit that was like this already, so its own can't be judged."
            )
            branch = self.graph.between(self.cleared, self.chain[-1])
            return replace(self.outer, status="range", reason=reason, suspects=tuple(branch))
        if not suspects:
            return CommitFinding(status="inconclusive", reason=self._off_the_branch(newer))
        confidence = boundary.confidence * ((self.outer and self.outer.confidence) or 1)
        if is_single:
            warning = self._small_step(older, newer)
            return CommitFinding(status="found", suspects=(newer,), confidence=confidence, warning=warning)
        reason = "The commits in between could not be built or tested."
        return CommitFinding(status="range", reason=reason, suspects=tuple(suspects), confidence=confidence)

    def _off_the_branch(self, base: str) -> str:
        end, base = short_hash(self.descent.ends[0]), short_hash(base)
        if self.descent.seeks_fix:
            what, ends = "passes, so the failure came", f"--good {base} --bad {end}"
        else:
            what, ends = "fails too, so a fix came", f"--good {end} --bad {base}"
        return f"The merge base, {base}, {what} on the branch of {end}. To find that commit, give `{ends}`."

    def _why_none(self, boundary: Boundary) -> str:
        good, bad = self.descent.good, self.descent.bad
        for side, commit in (("good", good), ("bad", bad)):
            runs = self.lab.runs(self.descent.stack_of(commit))
            if runs and (why := self._runs_of(commit).untestable):
                said = f"The {side} commit, {short_hash(commit)}, could not be tested: {why.rstrip('.')}."
                return " ".join(filter(None, (said, runs[-1].outcome.hint, f"Its log is {runs[-1].log}.")))
        if boundary.status == "fails_on_good":
            return f"The build of the good commit, {short_hash(good)}, shows the failure too. {_UNLIKE}"
        if boundary.status == "not_reproduced":
            return f"The build of the bad commit, {short_hash(bad)}, never showed the failure. {_UNLIKE}"
        return "The runs contradict each other, or the failure is too rare: no single commit explains them."

    def _small_step(self, older: str, newer: str) -> str:
        """Say so if a number changes over several commits, of which this one only crosses the threshold."""
        levels = []
        for commit in (older, newer, *self.descent.ends):
            values = map(self.judge.value, self.lab.runs(self.descent.stack_of(commit)))
            if not (known := [value for value in values if value is not None]):
                return ""
            levels.append(median(known))
        step, whole = levels[1] - levels[0], levels[3] - levels[2]
        if not whole or step / whole >= _MAIN_SHARE:
            return ""
        return (
            f"This commit makes only {step / whole:.0%} of the change from end to end; others make the rest."
        )

    def _runs_of(self, commit: str) -> CommitRuns:
        runs = self.lab.runs(self.descent.stack_of(commit))
        seen, last = self.judge.count(runs), runs[-1].outcome
        silent = all(self.judge.verdict(run) is None for run in runs)
        why = last.signature if last.rule == VOID else ": ".join(filter(None, (last.name, last.signature)))
        return CommitRuns(hash=commit, failures=seen.failures, passes=seen.passes, untestable=why * silent)

    def _with_runs(self, answer: CommitFinding) -> CommitFinding:
        commits = [stack.commit for stack in self.lab.journal.runs if stack.commit]
        return replace(answer, tested=tuple(map(self._runs_of, commits)))
