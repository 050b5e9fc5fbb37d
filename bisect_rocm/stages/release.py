"""The release stage: check both ends, and find the first release with the target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bisect_rocm.errors import BudgetSpent, MachineError
from bisect_rocm.journal.finding import Finding, Transition
from bisect_rocm.journal.records import Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.machine.driver import driver_warning
from bisect_rocm.outcomes import UNTESTABLE, is_among
from bisect_rocm.outcomes.signature import signature_of
from bisect_rocm.search import Boundary, Tally, conclude
from bisect_rocm.stages.bisect import RECOUNT, STOP, bisect, calibrations, sides_of, tally
from bisect_rocm.stages.gradual import gradual_finding, is_small_step, measure_releases
from bisect_rocm.stages.other_changes import as_other_cause, with_main_transition
from bisect_rocm.stages.outages import (
    check_long_streak,
    discard_passed_outages,
    is_lasting,
    require_steady,
    retry_hidden,
)
from bisect_rocm.stages.recheck_boundary import line_to_search_again, seeks_the_bad_ends_cause
from bisect_rocm.stages.stage import Lab
from bisect_rocm.stages.surroundings import with_surroundings
from bisect_rocm.verdicts.failure_judges import TURNS
from bisect_rocm.verdicts.failures import FROZEN, shown_by, target_of, without
from bisect_rocm.verdicts.judge import Judge
from bisect_rocm.versions.known_releases import KNOWN, backport_warning, is_preview

# After this many passes the packages are a likelier cause than chance: a rate of one half gives 1 in 256.
_PASSES_BEFORE_FULL_SET = 8


def find_release(lab: Lab, _: Finding) -> Finding:
    return search_releases(lab, lab.journal.began.good_to_bad)


def search_releases(lab: Lab, line: Sequence[str]) -> Finding:
    """Find the boundary in a line of releases, which goes from a good one to the bad end."""
    finding = _search(lab, line)
    rocm, machine = lab.journal.planned(finding.sides[1].release).rocm, lab.journal.began.machine
    if rocm and machine.get("gpus") and (skew := driver_warning(machine.get("driver"), rocm)):
        finding = replace(finding, warnings=(*finding.warnings, skew))
    if finding.has_boundary:
        return with_main_transition(lab, finding)
    finding = _unless_bypassed(lab, finding)
    # A framework that carries its own ROCm is the commonest reason why two ends behave alike.
    ran_bundled = any(run.bundled for runs in lab.journal.runs.values() for run in runs)
    return with_surroundings(lab, finding) if ran_bundled else finding


def _unless_bypassed(lab: Lab, finding: Finding) -> Finding:
    """Withdraw a verdict on an end whose runs did not use its ROCm."""
    end = finding.sides[finding.status == "not_reproduced"]
    # That two releases run the same wheels shows only in the runs of the second.
    how = next((run.bypassed for side in (end, *finding.sides) for run in lab.runs(side) if run.bypassed), "")
    if not how:
        return finding
    reason = f"Nothing was tested, since the runs did not use the ROCm of {end.release}. {how}"
    return replace(finding, status="inconclusive", reason=reason, confidence=None, ruled_out=None)


def _search(lab: Lab, line: Sequence[str]) -> Finding:
    while True:
        search = _ReleaseSearch(lab, line)
        finding = search.run()
        if finding.has_boundary or finding.budget_spent or not search.may_lack_packages():
            return finding
        lab.say("The ends don't differ as expected; trying again with every package")
        lab.packages.widen(Widened(full=tuple(line), voids_runs=True))
        lab.close()


class _ReleaseSearch:
    """One search along a line of releases, which goes from the good end to the bad end."""

    def __init__(self, lab: Lab, line: Sequence[str]) -> None:
        self.lab, self.line = lab, line
        self.seeks_fix = lab.journal.began.seeks_fix
        self._learnt: Judge | None = None
        self._told: list[str] = []
        # Whether the line starts at a clean release that follows one with the target.
        self._relapses = line[0] != lab.journal.began.good

    @property
    def ends(self) -> tuple[Stack, Stack]:
        return self.lab.stack_of(self.line[0]), self.lab.stack_of(self.line[-1])

    def run(self) -> Finding:
        try:
            return self._settle()
        except BudgetSpent as spent:
            finding = self._finding()
            reason = f"{spent} before the search ended. Resuming the hunt allows as much again."
            return replace(finding, budget_spent=True, reason=reason if finding.status != "found" else "")

    def _settle(self) -> Finding:
        """Search, and doubt the result, until a result stands."""
        lab, whole, tried, earlier = self.lab, self.line, set(), list[Transition]()
        while True:
            finding = self._search()
            if self._runs_were_misleading(finding):
                continue
            if not finding.has_boundary and self.line != whole:
                # The release that the narrower search began with was not clean after all.
                self.line, earlier, self._relapses = whole, [], whole[0] != lab.journal.began.good
                continue
            judge = self._judge()
            if is_small := finding.has_boundary and is_small_step(lab, judge, finding):
                line = measure_releases(lab, judge)
                if not line:
                    return gradual_finding(lab, judge, finding)
            else:
                line = line_to_search_again(lab, judge, finding, self.line)
            if not line or tuple(line) in tried:
                # The runs that doubted it may show the failure to be rarer, so that a few passes prove less.
                settled = self._search()
                if settled.sides != finding.sides:
                    continue
                return replace(settled, transitions=tuple(earlier))
            tried.add(tuple(line))
            # A small step that is passed over has not ended, as a failure before a clean release has.
            self._relapses = self._relapses or (not is_small and line[0] != self.line[0])
            position = lab.journal.position
            if not is_small and not self.seeks_fix and position(line[0]) > position(finding.suspects[-1]):
                earlier.append(as_other_cause(finding, breaks_bad_end=False))
            self.line = line

    def _search(self) -> Finding:
        self._run_both_ends()
        good, bad = map(self.lab.runs, self.ends)
        if any(run.went_to_the_end for run in good):  # or it may not have come to load all that it needs
            self.lab.packages.keep_to([*good, *bad])
        while True:
            for calibration in calibrations(self.lab, self.line[0], self.line[-1], "release"):
                self._learnt = calibration.judge
                self._tell(calibration.judge.seen)
            if calibration.alike:
                return self._at_the_ends(Finding(status="not_reproduced", reason=calibration.alike))
            bisect(self.lab, self.line, self._judge, "release", self._overrule)
            finding = self._finding()
            if finding.status != "not_reproduced" or finding.faults_passes:
                return finding
            # With a failure ruled out, the judge may turn to what the passing runs show.
            afresh = self.lab.judge.calibrate(self.lab, *self.ends)
            if not afresh.rerun and not afresh.judge.faults_passes:
                return finding

    def _tell(self, seen: str) -> None:
        if not any(told.startswith(seen) for told in ("", *self._told)):
            self._told.append(seen)
            self.lab.say(seen)

    def _runs_were_misleading(self, finding: Finding) -> bool:
        """Check that a finding holds over time. True means that the evidence has changed."""
        lab, judge, (good, bad) = self.lab, self._judge(), finding.sides
        if finding.status == "not_reproduced":
            return False
        if finding.has_boundary:
            if finding.status == "range":
                require_steady(lab, judge, good, "release")
            suspects = [lab.stack_of(release) for release in finding.suspects]
            return (
                not is_lasting(lab, judge, good, bad, "release")
                or discard_passed_outages(lab, judge, bad)
                or retry_hidden(lab, judge, suspects, "release")
                or self._finding().sides != finding.sides
            )
        if any(judge.verdict(run) is False for run in lab.runs(good)):
            if judge.verdict(lab.runs(good)[-1]) is not False:
                require_steady(lab, judge, good, "release")
            if finding.status == "fails_on_good" and not is_lasting(lab, judge, good, good, "release"):
                return True
        if discard_passed_outages(lab, judge, bad):
            return True
        return finding.status == "fails_on_good" and self._shows_more(judge)

    def _shows_more(self, judge: Judge) -> bool:
        """Look for a rarer failure of the bad end's own, beside one that both ends have."""
        lab, bad = self.lab, self.ends[1]
        while len(runs := lab.runs(bad)) < lab.settings.passes_to_clear and not judge.faults_passes:
            has_room = any(run.went_to_the_end for end in self.ends for run in lab.runs(end))
            if not has_room or runs[-1].outcome.rule == FROZEN or not lab.run(bad, "release"):
                return False
            if without(self._judge().target, shown_by(lab.runs(self.ends[0]))):
                return True
        return False

    def may_lack_packages(self) -> bool:
        """Say whether an end that misbehaved has packages that were not fetched."""
        good, bad = (self.lab.can_run(end) and self.lab.packages.is_partial(end.release) for end in self.ends)
        good_passes, bad_passes = (
            any(run.outcome.name == "pass" for run in self.lab.runs(end)) for end in self.ends
        )
        if self._judge().faults_passes:
            return good or bad
        return (bad and (good_passes or bad_passes)) or (good and not good_passes)

    def _run_both_ends(self) -> None:
        for index in (0, 1):
            while not self.lab.runs(end := self.ends[index]) and self.lab.can_run(end):
                self.lab.run(end, "release")
            if not self.lab.runs(end):
                raise MachineError(
                    f"{end.release} is an end of the range, and no image is left for it to run on. "
                    "Move that end, or use --source apt."
                )

    def _judge(self) -> Judge:
        """Bring the judge up to date, since the target grows with what the bad end shows."""
        lab, judge, (good, bad) = self.lab, self._learnt or self.lab.judge, self.ends
        if seeks_the_bad_ends_cause(lab) and not self.seeks_fix and not judge.faults_passes:
            bad = lab.stack_of(lab.journal.began.bad)  # a shorter line may end among other failures
        return judge.calibrate(lab, good, bad).judge

    def _overrule(self, judge: Judge, tallies: list[Tally]) -> int | None:
        lab, bad = self.lab, self.ends[1]
        if self._good_end_is_untestable(judge):
            return STOP
        if check_long_streak(lab, judge, *self.ends, "release"):
            return RECOUNT
        passes = 0 if tallies[-1].failures else tallies[-1].passes
        if passes >= _PASSES_BEFORE_FULL_SET and lab.packages.is_partial(bad.release):
            return STOP
        if lab.settings.deterministic or tallies[-1].untestable or len(lab.runs(bad)) >= TURNS:
            return None
        runs = (run for release in self.line for run in lab.runs(lab.stack_of(release)))
        return len(tallies) - 1 if any(map(judge.may_be_target, runs)) else None

    def _good_end_is_untestable(self, judge: Judge) -> bool:
        # An outcome such as no_gpu is a target only against a good end that passes.
        outcomes = [run.outcome.name for run in self.lab.runs(self.ends[0])]
        return (
            bool(judge.target and outcomes) and judge.target[0].name in UNTESTABLE and "pass" not in outcomes
        )

    def _finding(self) -> Finding:
        judge = self._judge()
        return judge.restate(self.lab, self._conclusion(judge))

    def _conclusion(self, judge: Judge) -> Finding:
        lab = self.lab
        tallies = [tally(lab, judge, lab.stack_of(release)) for release in self.line]
        untestable = self._good_end_is_untestable(judge)
        boundary = Boundary("inconclusive") if untestable else conclude(tallies, lab.settings)
        if boundary.status == "fails_on_good" and (reason := self._fails_otherwise(judge)):
            return self._at_the_ends(Finding(status="inconclusive", reason=reason, target=judge.target))
        finding = Finding(
            status=boundary.status,
            target=judge.target,
            confidence=None if boundary.status == "inconclusive" else boundary.confidence,
            rate=boundary.rate,
            ruled_out=boundary.ruled_out,
        )
        if not (sides := sides_of(boundary, self.line)):
            return self._at_the_ends(replace(finding, reason=self._why(boundary, tallies, untestable)))
        good, bad = map(lab.stack_of, sides)
        # A failure that the bad end shows only by turns may have missed the boundary's few runs by chance.
        failing = [run.outcome for run in lab.runs(self.ends[1]) if judge.verdict(run)]
        steady = (each for each in judge.target if all(is_among(seen, (each,)) for seen in failing))
        at_bad_end = () if judge.faults_passes else tuple(steady)
        judge, suspects = judge.at_boundary(lab, good, bad), lab.journal.began.suspects_between(*sides)
        answer = suspects[0] if boundary.status == "found" else None
        return replace(
            finding,
            reason="" if answer else "The releases in between could not be told apart.",
            target=judge.target,
            unexplained=tuple(without(at_bad_end, (*judge.target, *shown_by(lab.runs(bad))))),
            last_good=None if self.seeks_fix else good.release,
            first_bad=None if self.seeks_fix else answer,
            first_fixed=answer if self.seeks_fix else None,
            suspects=suspects,
            unavailable=unlisted_between(lab, *sides),
            partial=lab.packages.is_partial(bad.release),
            metric=judge.metric,
            good_stack=good,
            bad_stack=bad,
            warnings=self._warnings(boundary, sides),
        )

    def _at_the_ends(self, finding: Finding) -> Finding:
        return replace(finding, metric=self._judge().metric, good_stack=self.ends[0], bad_stack=self.ends[1])

    def _fails_otherwise(self, judge: Judge) -> str:
        """Say so if the good end fails, but not as the bad end does."""
        words = {(each.test, signature_of(each.line)) for each in shown_by(self.lab.runs(self.ends[0]))}
        tests = {test for test, _ in words if test}
        for each in judge.target:
            if each.test in tests and (each.test, signature_of(each.line)) not in words:
                return (
                    f"{each.test} fails at both ends, but in other words at the bad end ({each.line}). "
                    "To hunt those words, give them to --bad-pattern."
                )
        stricter = judge.stricter() if self.seeks_fix and self.lab.options.match == "same" else None
        if not stricter or tally(self.lab, stricter, self.ends[0]).failures:
            return ""
        shown = target_of(self.lab.runs(self.ends[0]))[0]
        return (
            f"The good end, {self.line[0]}, lacks that failure, but does not pass either: "
            f"{shown.name}, {shown.signature}. Give --good a release that passes."
        )

    def _why(self, boundary: Boundary, tallies: Sequence[Tally], good_untestable: bool) -> str:
        if boundary.status == "fails_on_good":
            return f"The good end, {self.line[0]}, fails in the same way."
        if boundary.status == "not_reproduced":
            return f"The bad end, {self.line[-1]}, never failed."
        for name, end, seen in zip(("good", "bad"), self.ends, (tallies[0], tallies[-1]), strict=True):
            if not seen.runs or good_untestable:
                runs = self.lab.runs(end)
                if runs and runs[-1].went_to_the_end and any(each.test for each in self._judge().target):
                    return f"The {name} end, {end.release}, skips the tests that are hunted. Move that end."
                said = f": {runs[-1].outcome.name}, {runs[-1].outcome.signature}" if runs else ""
                hint = f" {runs[-1].outcome.hint} Its log is {runs[-1].log}." if runs else ""
                return f"The {name} end, {end.release}, could not be tested{said.rstrip('., ')}.{hint}"
        if sum(each.failures for each in tallies) == 1:
            return f"The bad end failed once in {tallies[-1].runs} runs, which is too rare to bisect."
        return "The runs contradict each other: no single release explains them."

    def _warnings(self, boundary: Boundary, sides: Sequence[str]) -> tuple[str, ...]:
        journal = self.lab.journal
        older, newer = (journal.planned(side).rocm for side in sorted(sides, key=journal.position))
        warnings = [backport_warning(older, newer) if older and newer else None]
        if not boundary.consistent or self._relapses:
            warnings.append("The failure comes and goes within the range; a sweep would show every change.")
        if unlisted := unlisted_between(self.lab, *sides):
            warnings.append(f"The source has no {', '.join(unlisted)}, so the change may have come there.")
        return tuple(filter(None, warnings))


def unlisted_between(lab: Lab, one: str, other: str) -> tuple[str, ...]:
    """List the known releases between these two that the plan lacks."""
    journal = lab.journal
    older, newer = (journal.planned(side).rocm for side in sorted((one, other), key=journal.position))
    listed = {release.rocm for release in journal.began.plan}
    between = (v for v in sorted(KNOWN) if older and newer and older < v < newer and not is_preview(v))
    return tuple(str(version) for version in between if version not in listed)
