"""The release stage of a hunt with no good end: step back until a release passes, and bisect from there."""

from __future__ import annotations

from dataclasses import replace

from bisect_rocm.errors import BudgetSpent
from bisect_rocm.hunt.strides import next_to_try
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.records import Stepped, Unfit
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.real_lab import RealLab
from bisect_rocm.options import NO_COMPARISON
from bisect_rocm.quantities import show_count
from bisect_rocm.report.text import listing
from bisect_rocm.search import Tally
from bisect_rocm.stages.bisect import STOP, bisect, calibrations, tally
from bisect_rocm.stages.release import search_releases
from bisect_rocm.verdicts.judge import Judge

# After this many passes of the bad end, the release search takes over, since it also suspects the packages.
_PASSES_OF_THE_BAD_END = 8
_SAID = {"fails": "fails too", "untestable": "can't be tested", "alike": "behaves alike"}


class SteppingBack:
    """Moves a hunt's good end. The journal has each move, so a resumed hunt goes on from the last."""

    def __init__(self, lab: RealLab) -> None:
        self.lab, self.journal = lab, lab.journal
        self.older = [each.version for each in self.journal.began.up_to_bad[-2::-1] if not each.untestable]

    @property
    def ends(self) -> tuple[Stack, Stack]:
        return self.lab.stack_of(self.journal.began.good), self.lab.stack_of(self.journal.began.bad)

    def run(self) -> Finding:
        try:
            return self._step()
        except BudgetSpent as spent:
            reason = f"{spent} before a good release was found. Resuming the hunt allows as much again."
            good, bad = self.ends
            return Finding(
                status="inconclusive", reason=reason, budget_spent=True, good_stack=good, bad_stack=bad
            )

    def _step(self) -> Finding:
        while (good := self.journal.began.good) not in self._tried():
            if not (unfit := self._probe()):
                finding = self._search()
                if not (unfit := self._unfit(finding)):
                    return self._with_caveat(finding)
            tried = self._tried() | {good: unfit}
            following = next_to_try(self.older, tried)
            self.lab.say(
                f"{good} {_SAID[unfit]}; " + (f"trying {following}" if following else "none is left to try")
            )
            self.journal.append(Stepped(good=following or self._oldest_tested(tried), left=unfit))
        # One failure was enough to pass a release over, and may have been a stray.
        self.lab.reread()
        finding = self._search()
        return finding if finding.has_boundary or finding.budget_spent else self._none_passes(finding)

    def _tried(self) -> dict[str, Unfit]:
        steps = list(self.journal.all(Stepped))
        left = (self.older[0], *(step.good for step in steps))
        return {release: step.left for release, step in zip(left, steps, strict=False)}

    def _oldest_tested(self, tried: dict[str, Unfit]) -> str:
        tested = [each for each in self.older if tried.get(each, "untestable") != "untestable"]
        # The release search needs a run of each end, and a release that is gone has none.
        ran = [each for each in self.older if self.lab.runs(self.lab.stack_of(each))]
        return (tested[-1:] or ran or self.older)[0]

    def _search(self) -> Finding:
        return search_releases(self.lab, self.journal.began.good_to_bad)

    def _probe(self) -> Unfit | None:
        """Run only the two ends, until it is plain whether a search between them is worth its downloads."""
        lab, began = self.lab, self.journal.began
        for side in (1, 0):
            while not lab.runs(end := self.ends[side]) and lab.can_run(end):
                lab.run(end, "release")
        if not lab.runs(self.ends[0]):
            return "untestable"
        if any(run.bypassed for end in self.ends for run in lab.runs(end)):
            return None  # every release would run alike, and the search says why
        lab.reread()
        *_, learnt = calibrations(lab, began.good, began.bad, "release")
        if learnt.alike:
            return "alike"

        def judge() -> Judge:
            return learnt.judge.calibrate(lab, *self.ends).judge

        def overrule(_: Judge, tallies: list[Tally]) -> int | None:
            good, bad = tallies
            never_fails = not bad.failures and bad.passes >= _PASSES_OF_THE_BAD_END
            return STOP if good.failures or never_fails else None

        bisect(lab, (began.good, began.bad), judge, "release", overrule)
        good, bad = (tally(lab, judge(), end) for end in self.ends)
        if bad.untestable and not bad.runs:
            return None  # no older release would help, and the search says why
        return "fails" if good.failures else None if good.passes else "untestable"

    def _unfit(self, finding: Finding) -> Unfit | None:
        """Say why a search calls for an older good end, if it does."""
        if finding.budget_spent:
            return None
        if finding.status == "not_reproduced":
            options = self.lab.options
            # A wrong result shows only beside a release that has the right one.
            compares = options.metric or (options.compare != NO_COMPARISON and not options.ask)
            return "alike" if compares else None
        if finding.comparison and (finding.comparison.is_notice or finding.comparison.is_slight):
            return "alike"  # almost any two releases differ so much, and the user's symptom may be older
        return "fails" if finding.status == "fails_on_good" else None

    def _with_caveat(self, finding: Finding) -> Finding:
        good = self.journal.began.good
        if not (finding.comparison and finding.comparison.hunted) or good == self.older[-1]:
            return finding
        warning = (
            f"This is the newest change of the output, and nothing older than {good} was compared. "
            "If it is not your symptom, give --good an older release."
        )
        return replace(finding, warnings=(*finding.warnings, warning))

    def _none_passes(self, finding: Finding) -> Finding:
        tried, good = self._tried(), self.journal.began.good
        never_failed = finding.status == "not_reproduced"
        sentences = [finding.reason if never_failed else "No good release was found."]
        for unfit, said in (
            ("fails", "The failure shows on {} too."),
            ("alike", "It runs alike on {}."),
            ("untestable", "{} could not be tested."),
        ):
            if releases := [each for each in reversed(self.older) if tried.get(each) == unfit]:
                sentences.append(said.format(listing(releases, len(releases))))
        if untried := len(self.older) - len(tried):
            sentences.append(f"{show_count(untried, 'other release')} before the bad end did not run.")
        if good == self.older[-1] and finding.status == "fails_on_good":
            sentences.append(
                f"The sources have nothing older than {good}, so this may be no regression of ROCm."
            )
        if finding.status == "inconclusive":
            sentences.append(finding.reason)
        return replace(finding, reason=" ".join(sentences))
