"""The interface of a judge, which hunts, sweeps and reports ask about every run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import ClassVar, NamedTuple, Protocol

from bisect_rocm.journal.finding import Finding, Metric
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome, is_among
from bisect_rocm.search import Settings, Tally
from bisect_rocm.verdicts.measure import Measure

# A step worth locating makes at least this share of the whole change from end to end.
STEP_SHARE = 0.2


class Evidence(Protocol):
    """What a judge may read of a hunt."""

    @property
    def journal(self) -> Journal: ...

    @property
    def settings(self) -> Settings: ...

    def stack_of(self, release: str) -> Stack:
        """Give the stack on which a whole release runs."""

    def runs(self, stack: Stack) -> Sequence[Run]:
        """List the stack's runs that count as evidence."""

    def can_run(self, stack: Stack) -> bool:
        """Say whether every release of the stack can still be had."""

    def reach(self, run: Run) -> int:
        """Count the lines of the good end's output that this run printed too."""

    def skips(self, run: Run, tests: tuple[str, ...]) -> float:
        """Count the tests that this run skipped and that may be among these."""


class Calibration(NamedTuple):
    """What a judge has learnt from the two ends so far."""

    judge: Judge
    rerun: Stack | None = None  # the end that must run again before the judge is final
    alike: str = ""  # a sentence, if the ends are known not to differ


class Shift(NamedTuple):
    """How two releases of a sweep differ although both pass."""

    outcome: Outcome | None = None  # None until it is certain
    improved: bool = False
    rerun_older: bool = False  # until then, which of the two must run again


@dataclass(frozen=True, kw_only=True)
class Judge(ABC):
    """Says whether a run shows the target. A judge never changes; learning gives a new one."""

    # The failures that are hunted, the commonest first.
    target: tuple[Outcome, ...] = ()
    # The number to take of each passing run, and the levels that were learnt of it.
    measure: Measure | None = None
    metric: Metric | None = None
    # What the user is to be told of a difference between the ends, as soon as it has shown.
    seen: str = ""
    # Whether a run that passes may yet show the target.
    faults_passes: ClassVar[bool] = False

    @abstractmethod
    def calibrate(self, evidence: Evidence, good: Stack, bad: Stack) -> Calibration:
        """Learn the target from the runs of the two ends. It is asked again after each run of a search."""

    @abstractmethod
    def verdict(self, run: Run) -> bool | None:
        """Give True for a run with the target, False for one without, and None if the run can't tell."""

    @abstractmethod
    def for_finding(self, evidence: Evidence, finding: Finding) -> Judge:
        """Give the judge of the later stages, which look for what the finding's bad side shows."""

    @abstractmethod
    def for_failure(self, failure: Outcome) -> Judge:
        """Give the judge for locating where one failure appears, as a sweep does."""

    def for_report(self, finding: Finding) -> Judge:
        """Give a judge that can name the outcomes of a hunt's runs, without reading any log."""
        return replace(self, target=finding.target, metric=finding.metric)

    def so_far(self, evidence: Evidence) -> Judge | None:
        """Give a judge that names outcomes better than the last finding can, while the hunt runs."""
        return None

    def outcome(self, run: Run) -> Outcome:
        """Name what the run showed, as reports do."""
        return run.outcome

    def is_target(self, outcome: Outcome) -> bool:
        return is_among(outcome, self.target)

    def count(self, runs: Iterable[Run]) -> Tally:
        """Turn runs into failures and passes. Those that can't tell are left out."""
        verdicts = list(map(self.verdict, runs))
        return Tally(verdicts.count(True), verdicts.count(False))

    def at_boundary(self, evidence: Evidence, good: Stack, bad: Stack) -> Judge:
        """Restate the target as the two sides of a boundary show it, for the finding."""
        return self

    def restate(self, evidence: Evidence, finding: Finding) -> Finding:
        """Add to a finding what only this judge can read from the runs so far, for the reports."""
        return finding

    def stricter(self) -> Judge | None:
        """Give a judge that doubts a boundary more than this one, in case it belongs to another bug."""
        return None

    def may_be_target(self, run: Run) -> bool:
        """Say whether a run has a failure that the bad end may yet turn out to show by turns."""
        return False

    def value(self, run: Run) -> float | None:
        """Give the run's number, if this judge goes by one."""
        return None

    def level(self, evidence: Evidence, release: str) -> float | None:
        """Give a release's typical number, if this judge goes by one and the release has run."""
        values = [v for v in map(self.value, evidence.runs(evidence.stack_of(release))) if v is not None]
        return median(values) if values else None

    def steps(self, evidence: Evidence, releases: Sequence[str]) -> list[tuple[str, str]]:
        """List the neighbours among these releases between which a step of the change seems to lie."""
        return []

    def side_steps(self, evidence: Evidence, releases: Sequence[str]) -> list[tuple[str, str]]:
        """List those neighbours, and any between which something else changes that is worth locating."""
        return self.steps(evidence, releases)

    def wants_runs(self, runs: Sequence[Run]) -> bool:
        """Say whether a sweep must run a release again before `shift` can compare it."""
        return False

    def shift(self, older: Sequence[Run], newer: Sequence[Run], settings: Settings) -> Shift | None:
        """Compare the passing runs of two releases in a sweep. None means that they are alike."""
        return None

    def refutes(self, finding: Finding, failure: Outcome) -> bool:
        """Say whether a hunt found the bad side to be without the failure that a sweep saw there."""
        return finding.status == "not_reproduced"
