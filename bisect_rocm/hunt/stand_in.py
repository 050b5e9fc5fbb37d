"""The release stage of a hunt whose good end is dear to download: a release that passes may stand in for it.

A bisection comes to such a release anyway. At the first doubt of it, the hunt goes back to the good end.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from bisect_rocm.errors import BudgetSpent
from bisect_rocm.hunt.scout import likely_sides
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.records import Discarded, Referred, Run
from bisect_rocm.lab.real_lab import RealLab
from bisect_rocm.options import NO_COMPARISON
from bisect_rocm.outcomes import is_among
from bisect_rocm.outcomes.stopped_early import may_have_stopped_early
from bisect_rocm.search import Settings, Tally, select
from bisect_rocm.stacks.download_costs import DEAR
from bisect_rocm.stages.outages import require_steady
from bisect_rocm.stages.release import search_releases
from bisect_rocm.verdicts.failure_judges import Visible
from bisect_rocm.verdicts.failures import FROZEN, is_failure

# Releases that may fail before the good end is run. A reproducer that fails everywhere costs as many more.
_MOST_FAILING = 2


class _Doubted(Exception):
    """The stand-in has had a run that did not pass."""


class StandIn:
    """Chooses what a hunt measures its runs against. The journal has the choice, for a resumed hunt."""

    def __init__(self, lab: RealLab) -> None:
        self.lab, self.journal = lab, lab.journal
        self.line = self.journal.began.given_good_to_bad
        self.good, self.bad = self.line[0], self.line[-1]

    def run(self) -> Finding:
        lab, journal = self.lab, self.journal
        with suppress(BudgetSpent):  # the search says so
            if not journal.last(Referred) and self.is_worth_a_try():
                self._choose()
        if journal.began.good != self.good:
            if self._still_stands_in() and (finding := self._search_from_stand_in()):
                return finding
            lab.say(f"{journal.began.good} can't stand in for the good end after all")
            lab.refer_to(self.good)
        with suppress(BudgetSpent):
            if journal.last(Referred):
                self._go_back_to_good_end()
        return search_releases(lab, self.line)

    def is_worth_a_try(self) -> bool:
        lab, options = self.lab, self.lab.options
        # These ask how the bad end differs from the good end itself, or what failed first since then.
        compares = options.metric or options.ask or options.compare not in (None, NO_COMPARISON)
        return (
            not compares
            and options.match == "same"
            and not lab.runs(lab.stack_of(self.good))
            and any(lab.can_run(lab.stack_of(release)) for release in self.line[1:-1])
            and lab.download(self.good) >= DEAR
        )

    def _choose(self) -> None:
        # A run that hangs may take as long as the download would have.
        self.lab.first_timeout = self.lab.costs.seconds(self.good)
        try:
            chosen = self._first_to_pass()
        finally:
            self.lab.first_timeout = None
        if chosen != self.good:
            self.lab.say(f"{chosen} passes, and stands in for {self.good}, which need not be downloaded")
        self.lab.refer_to(chosen)

    def _first_to_pass(self) -> str:
        """Bisect until a release passes. Whatever else a run shows takes the good end to make sense of."""
        crash = self._first_run(self.bad)
        self.lab.costs.forget(self.good)  # the two ends may share most of their bytes
        if not crash or not _is_plain_crash(crash) or self.lab.download(self.good) < DEAR:
            return self.good
        for release in self._candidates(crash):
            run = self._first_run(release) if release != self.good else None
            if run and self._is_full_pass(run, crash):
                return release
            if not run or not is_among(run.outcome, (crash.outcome,)):
                break
        return self.good

    def _is_full_pass(self, run: Run, crash: Run) -> bool:
        """Say whether a run passed, and nothing suggests that the good end would have done more work."""
        if run.outcome.name != "pass" or run.bypassed or self.lab.skips(run, ()):
            return False
        log, failed = (self.journal.folder / each.log for each in (run, crash))
        return log.is_file() and failed.is_file() and not may_have_stopped_early(log, failed, crash.outcome)

    def _still_stands_in(self) -> bool:
        """Judge the stand-in as its stack is now, since its framework may have moved."""
        with suppress(BudgetSpent):  # the search says so
            if not self.lab.can_run(self.lab.stack_of(good := self.journal.began.good)):
                return False
            crash, run = self._first_run(self.bad), self._first_run(good)
            return bool(run and crash and self._is_full_pass(run, crash))
        return True

    def _candidates(self, crash: Run) -> Iterator[str]:
        """List the releases to try, for as long as each fails."""
        lab = self.lab
        yield from likely_sides(lab, self.line, crash)
        while True:
            stacks = list(map(lab.stack_of, self.line))
            inner = [Tally(len(lab.runs(each)), untestable=not lab.can_run(each)) for each in stacks[1:-1]]
            costs, halving = list(map(lab.cost, stacks)), Settings(deterministic=True)
            position = select([Tally(passes=1), *inner, Tally(failures=1)], costs, halving)
            if position is None or sum(each.failures > 0 for each in inner) >= _MOST_FAILING:
                return
            yield self.line[position]

    def _first_run(self, release: str) -> Run | None:
        stack = self.lab.stack_of(release)
        if runs := self.lab.runs(stack):
            return runs[0]
        return self.lab.run(stack, "release") if self.lab.can_run(stack) else None

    def _search_from_stand_in(self) -> Finding | None:
        lab, began = self.lab, self.journal.began
        stack = lab.stack_of(began.good)

        def check() -> None:
            if any(run.outcome.name != "pass" for run in lab.runs(stack)):
                raise _Doubted

        lab.reread()
        lab.before_run = check
        try:
            finding = search_releases(lab, began.good_to_bad)
            check()
        except _Doubted:
            return None
        finally:
            lab.before_run = lambda: None
        # A difference of the output, or a verdict on the ends, must be about the user's own good end.
        holds = finding.has_boundary and not finding.faults_passes
        return finding if holds or finding.budget_spent else None

    def _go_back_to_good_end(self) -> None:
        """Run the good end, and judge the runs before it as if it had come first."""
        lab = self.lab
        if not (first := self._first_run(self.good)):
            return
        lab.reread()
        for run in self.journal.in_order():
            if run.number < first.number and run.outcome.rule == "timeout" and run.seconds < lab.timeout():
                reason = "It was stopped before the good end had shown how long a run may take."
                lab.discard(Discarded(first=run.number, last=run.number, reason=reason))
        passed = [run.stack for run in self.journal.in_order() if run.outcome.name == "pass"]
        if passed and first.stack not in passed and not first.went_to_the_end:
            # If what has passed before no longer does either, it is the machine that has changed.
            failures = tuple(run.outcome for run in self.journal.in_order() if is_failure(run.outcome))
            require_steady(lab, Visible(target=failures), passed[0], "release")


def _is_plain_crash(run: Run) -> bool:
    """Say whether a run was ended by a failure that no good end could show to be harmless."""
    stopped = run.outcome.rule in ("timeout", FROZEN)
    return (
        run.step == "run" and is_failure(run.outcome) and not (run.went_to_the_end or stopped or run.bypassed)
    )
