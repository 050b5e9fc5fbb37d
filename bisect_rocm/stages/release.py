"""Check both ends, and find the first release with the target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bisect_rocm.errors import MachineError
from bisect_rocm.journal.finding import Finding, Metric
from bisect_rocm.journal.records import Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.budget import BudgetSpent
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.outcomes import UNTESTABLE, is_among
from bisect_rocm.search import Boundary, Tally, conclude
from bisect_rocm.stages.bisect import STOP, search_releases
from bisect_rocm.stages.recheck_boundary import second_look
from bisect_rocm.verdicts.judge import (
    AnyFailure,
    Judge,
    SameFailure,
    Slowdown,
    Visible,
    is_failure,
    target_of,
)
from bisect_rocm.verdicts.slowdown import at_boundary, learn_levels, slow_outcome
from bisect_rocm.versions.known_releases import KNOWN, backport_warning, is_preview
from bisect_rocm.versions.version import Version

# A bad end that shows two failures by turns, evenly, keeps one of them hidden for 7 runs in 1 hunt of 64.
_TURNS = 7
# After this many passes the packages are a likelier cause than chance: a rate of one half gives 1 in 256.
_PASSES_BEFORE_FULL_SET = 8


def find_release(lab: Lab) -> Finding:
    versions = lab.journal.began.good_to_bad
    while True:
        search = _ReleaseSearch(lab, versions)
        finding = search.run()
        if finding.status in ("found", "range") or finding.budget_spent or not search.may_lack_packages():
            return finding
        lab.hunt.progress.say("The ends don't differ as expected; trying again with every package")
        lab.supply.widen(Widened(full=tuple(versions), voids_runs=True))
        lab.close()


def judge_of(lab: Lab, finding: Finding) -> Judge:
    """The judge for what the bad side of a finding shows."""
    assert finding.bad_stack
    if finding.metric:
        return Slowdown(lab, finding.target, finding.metric)
    exact = lab.hunt.options.match == "same" and not lab.journal.began.seeks_fix
    shown = finding.target if exact else target_of(lab.runs(finding.bad_stack))
    return SameFailure(lab, shown, finding.bad_stack)


class _ReleaseSearch:
    """`versions` goes from the good end to the bad end."""

    def __init__(self, lab: Lab, versions: Sequence[str]) -> None:
        self.lab, self.versions = lab, versions
        self.seeks_fix = lab.journal.began.seeks_fix
        self.metric: Metric | None = None

    @property
    def ends(self) -> tuple[Stack, Stack]:
        return self.lab.stack_of(self.versions[0]), self.lab.stack_of(self.versions[-1])

    def run(self) -> Finding:
        try:
            for index in (0, 1):
                while not self.lab.runs(end := self.ends[index]) and self.lab.can_run(end):
                    self.lab.run(end, "release")
                if not self.lab.runs(end):
                    raise MachineError(
                        f"{end.release} is an end of the range, and no image is left for it to run on. "
                        "Move that end, or use --source apt."
                    )
            while True:
                if self.lab.hunt.options.metric:
                    self.metric = learn_levels(self.lab, self.versions[0], self.versions[-1], "release")
                if self.metric and self.metric.threshold is None:
                    reason = f"The bad end is no worse: {self.metric.bad:g} against {self.metric.good:g}."
                    return self._at_the_ends(Finding(status="not_reproduced", reason=reason))
                search_releases(self.lab, self.versions, self._judge, "release", self._overrule)
                if not (narrower := second_look(self.lab, self._finding(), self.versions)):
                    return self._finding()
                self.versions = narrower
        except BudgetSpent as spent:
            finding = self._finding()
            reason = f"{spent} before the search ended. Resuming the hunt allows as much again."
            return replace(finding, budget_spent=True, reason=reason if finding.status != "found" else "")

    def may_lack_packages(self) -> bool:
        """Whether an end that misbehaved has packages that were not fetched."""
        good, bad = (self.lab.can_run(end) and self.lab.supply.is_partial(end.release) for end in self.ends)
        good_passes, bad_passes = (
            any(run.outcome.name == "pass" for run in self.lab.runs(end)) for end in self.ends
        )
        if self.metric:
            return good or bad
        return (bad and (good_passes or bad_passes)) or (good and not good_passes)

    def _judge(self) -> Judge:
        if self.metric:
            return Slowdown(self.lab, (slow_outcome(self.lab, self.metric),), self.metric)
        bad = self.ends[1]
        target = target_of(self.lab.runs(bad))
        # The fix is the first release that passes, whatever the ones before it show.
        if self.lab.hunt.options.match == "any" or self.seeks_fix:
            return AnyFailure(self.lab, target)
        return SameFailure(self.lab, target, bad)

    def _overrule(self, judge: Judge, tallies: list[Tally]) -> int | None:
        lab, bad = self.lab, self.ends[1]
        if self._good_end_is_untestable(judge):
            return STOP
        passes = 0 if tallies[-1].failures else tallies[-1].passes
        if passes >= _PASSES_BEFORE_FULL_SET and lab.supply.is_partial(bad.release):
            return STOP
        if not isinstance(judge, SameFailure) or lab.settings.deterministic or tallies[-1].untestable:
            return None
        # Another failure inside the range may be a face of the target that the bad end has yet to show.
        others = (
            is_failure(run.outcome) and not is_among(run.outcome, judge.target)
            for version in self.versions
            for run in lab.runs(lab.stack_of(version))
        )
        return len(tallies) - 1 if len(lab.runs(bad)) < _TURNS and any(others) else None

    def _good_end_is_untestable(self, judge: Judge) -> bool:
        """An outcome such as no_gpu is a target only against a good end that passes."""
        outcomes = [run.outcome.name for run in self.lab.runs(self.ends[0])]
        return (
            bool(judge.target and outcomes) and judge.target[0].name in UNTESTABLE and "pass" not in outcomes
        )

    def _finding(self) -> Finding:
        judge = self._judge()
        stacks = [self.lab.stack_of(version) for version in self.versions]
        tallies = [judge.tally(stack) for stack in stacks]
        untestable = self._good_end_is_untestable(judge)
        boundary = Boundary("inconclusive") if untestable else conclude(tallies, self.lab.settings)
        if boundary.status == "fails_on_good" and self.seeks_fix and self.lab.hunt.options.match == "same":
            shown = target_of(self.lab.runs(stacks[0]))
            if not self.metric and not Visible(self.lab, judge.target).tally(stacks[0]).failures:
                reason = (
                    f"The good end, {self.versions[0]}, lacks that failure, but does not pass either: "
                    f"{shown[0].name}, {shown[0].signature}. Give --good a release that passes."
                )
                return self._at_the_ends(Finding(status="inconclusive", reason=reason, target=judge.target))
        finding = Finding(
            status=boundary.status,
            target=judge.target,
            confidence=None if boundary.status == "inconclusive" else boundary.confidence,
            rate=boundary.rate,
            ruled_out=boundary.ruled_out,
        )
        if boundary.status not in ("found", "range"):
            return self._at_the_ends(replace(finding, reason=self._why(boundary, tallies, untestable)))
        before, after = boundary.suspects[0] - 1, boundary.suspects[-1]
        sides = self.versions[before], self.versions[after]
        suspects = self.lab.journal.began.suspects_between(*sides)
        metric = self.metric and at_boundary(self.lab, self.metric, *sides)
        answer = suspects[0] if boundary.status == "found" else None
        hunts_any = isinstance(judge, AnyFailure) and not self.seeks_fix
        shown = target_of(self.lab.runs(stacks[after])) if hunts_any else ()
        return replace(
            finding,
            reason="" if answer else "The releases in between could not be told apart.",
            target=(slow_outcome(self.lab, metric),) if metric else shown or judge.target,
            last_good=None if self.seeks_fix else self.versions[before],
            first_bad=None if self.seeks_fix else answer,
            first_fixed=answer if self.seeks_fix else None,
            suspects=suspects,
            partial=self.lab.supply.is_partial(sides[1]),
            metric=metric,
            good_stack=stacks[before],
            bad_stack=stacks[after],
            warnings=self._warnings(boundary, *sides),
        )

    def _at_the_ends(self, finding: Finding) -> Finding:
        return replace(finding, metric=self.metric, good_stack=self.ends[0], bad_stack=self.ends[1])

    def _why(self, boundary: Boundary, tallies: Sequence[Tally], good_untestable: bool) -> str:
        if boundary.status == "fails_on_good":
            return f"The good end, {self.versions[0]}, fails in the same way."
        if boundary.status == "not_reproduced":
            return f"The bad end, {self.versions[-1]}, never failed."
        for name, end, tally in zip(("good", "bad"), self.ends, (tallies[0], tallies[-1]), strict=True):
            if not tally.runs or good_untestable:
                runs = self.lab.runs(end)
                seen = f": {runs[-1].outcome.name}, {runs[-1].outcome.signature}" if runs else ""
                hint = f" {runs[-1].outcome.hint} Its log is {runs[-1].log}." if runs else ""
                return f"The {name} end, {end.release}, could not be tested{seen.rstrip('., ')}.{hint}"
        if sum(tally.failures for tally in tallies) == 1:
            return f"The bad end failed once in {tallies[-1].runs} runs, which is too rare to bisect."
        return "The runs contradict each other: no single release explains them."

    def _warnings(self, boundary: Boundary, good: str, bad: str) -> tuple[str, ...]:
        older, newer = sorted(map(Version.parse, (good, bad)))
        warnings = [backport_warning(older, newer)]
        if not boundary.consistent or self.versions[0] != self.lab.journal.began.good:
            warnings.append("The failure comes and goes within the range; a sweep would show every change.")
        between = (v for v in sorted(KNOWN) if older < v < newer and not is_preview(v))
        if unlisted := [str(version) for version in between if str(version) not in self.versions]:
            warnings.append(f"The source has no {', '.join(unlisted)}, so the change may have come there.")
        return tuple(filter(None, warnings))
