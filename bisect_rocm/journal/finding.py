"""What a hunt has concluded. The journal holds one after each stage, and the last one counts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.descent import CommitFinding
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome

Status = Literal["found", "range", "not_reproduced", "fails_on_good", "inconclusive"]
NO_LINE = "(no such line)"


@dataclass(frozen=True)
class Change:
    """One thing that differs across a boundary. An empty side means that it is absent there."""

    name: str
    good: str
    bad: str


@dataclass(frozen=True, kw_only=True)
class Culprit:
    """A component that brings the failure."""

    name: str
    good_version: str
    bad_version: str
    # Whether a failing run loaded one of its libraries; None if it has none.
    loaded: bool | None
    # Some of the files that differ, if it has no version to go by.
    files: tuple[str, ...] = ()
    # Known only where the release names its sources.
    repository: str = ""
    good_commit: str = ""
    bad_commit: str = ""


@dataclass(frozen=True, kw_only=True)
class Swap:
    """One of the two confirmations. Without passes or failures it confirms nothing."""

    stack: Stack
    failures: int
    passes: int
    # One for each run that ended neither in the target nor as the good side does.
    others: tuple[Outcome, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Blame:
    """The result of the component stage."""

    culprits: tuple[Culprit, ...] = ()
    # Why there is no culprit, as a sentence.
    reason: str = ""
    # The culprits can't be swapped one by one, so any of them may be at fault.
    group: bool = False
    # Each of these sets brings the failure by itself; its members are all needed.
    sets: tuple[tuple[str, ...], ...] = ()
    # Swapped only so that a culprit would load.
    needs: tuple[str, ...] = ()
    confidence: float | None = None
    forward: Swap | None = None  # the good side plus the set
    reverse: Swap | None = None  # the bad side minus the set
    acts_at: Literal["build", "run", "both"] | None = None
    # The failure follows the base, whichever ROCm is on it.
    base_at_fault: bool = False
    # The components that were compared and differ in content, with their versions.
    changed: tuple[Change, ...] = ()
    # What each library has GPU code for, where the bad side lacks this GPU and the good side does not.
    lost_gpu_code: tuple[Change, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Transition:
    """A change of outcome, from older to newer."""

    # None when untested releases hide where it happens; `suspects` always lists the candidates.
    release: str | None
    suspects: tuple[str, ...]
    before: Outcome
    after: Outcome
    components: tuple[str, ...] = ()
    # Set for another cause of the hunted failure itself: whether the bad end has that cause too.
    breaks_bad_end: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Cure:
    """What the bad end does with the culprits taken from the good side."""

    result: Literal["cured", "still_fails", "fails_otherwise", "not_possible"]
    components: tuple[str, ...]
    donor: str
    # How it fails otherwise, or why it could not be tried.
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class Metric:
    """The levels of --metric on the two sides, and how a run is told to be at one or the other."""

    good: float
    bad: float
    noise: float
    # A run is `slow` when its value is on the bad level's side of this. None if the ends don't differ.
    threshold: float | None
    # The median of this many runs is one piece of evidence.
    repeats: int
    # What reports call the number; empty in older journals.
    name: str = ""
    # The row that is followed, if the pattern matches several.
    row: str = ""
    # How the other rows that differ go from end to end.
    other_rows: tuple[str, ...] = ()
    # The good end's unit, into which the other releases' numbers are converted.
    unit: str = ""

    def is_slow(self, value: float) -> bool:
        return self.threshold is not None and (value - self.threshold) * (self.bad - self.good) > 0


@dataclass(frozen=True, kw_only=True)
class DifferingLine:
    """One line as the two sides print it. An empty side has no such line."""

    good: str
    bad: str
    # The artifact that it describes or comes from; empty for the log.
    file: str = ""
    # For one that is not hunted: where it changes, or why it does not count.
    note: str = ""

    @property
    def remark(self) -> str:
        return "; ".join(filter(None, (self.file and f"in {self.file}", self.note)))

    def __str__(self) -> str:
        sides = " → ".join(side or NO_LINE for side in (self.good, self.bad))
        return f"{self.file}: {sides}" if self.file else sides


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How the output of the bad side differs from that of the good side."""

    # At the boundary. None if nothing differs steadily.
    hunted: DifferingLine | None = None
    # The same line at the two ends, if it changes in other releases too.
    at_ends: DifferingLine | None = None
    # The hunted line looks like a warning or a setting, and not like a result.
    is_notice: bool = False
    # Its number moves so little that rounding may explain it.
    is_slight: bool = False
    # What else differs from end to end, and the number of those that are left out.
    others: tuple[DifferingLine, ...] = ()
    unlisted: int = 0
    # The output was too large to be compared whole.
    partial: bool = False
    # The numbers of the runs that it was learnt from, and its place among their differences.
    good_runs: tuple[int, ...] = ()
    bad_runs: tuple[int, ...] = ()
    rank: int = 0
    # The numbers of the runs that have the hunted difference.
    showing: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The answer of a hunt so far."""

    status: Status
    # Why the status is not `found`, as a sentence.
    reason: str = ""
    # The failures that the bad side shows and the good side does not, the steadiest first.
    target: tuple[Outcome, ...] = ()
    # The bad end's failures that no run of the bad side showed.
    unexplained: tuple[Outcome, ...] = ()
    last_good: str | None = None
    first_bad: str | None = None
    first_fixed: str | None = None
    suspects: tuple[str, ...] = ()
    # Known releases between the two sides that the plan lacks, so that the change may have come in them.
    unavailable: tuple[str, ...] = ()
    confidence: float | None = None
    # The share of runs that failed on the bad side.
    rate: float | None = None
    # For not_reproduced: a failure this frequent would have shown.
    ruled_out: float | None = None
    budget_spent: bool = False
    # The bad side's tree had only the packages that were asked for.
    partial: bool = False
    metric: Metric | None = None
    comparison: Comparison | None = None
    # For a gradual change: the metric of each release that was measured, from the good end to the bad end.
    levels: dict[str, float] = field(default_factory=dict)
    # The nearest stacks without and with the target; the two ends if there is no boundary.
    good_stack: Stack | None = None
    bad_stack: Stack | None = None
    blame: Blame | None = None
    cure: Cure | None = None
    commits: CommitFinding | None = None
    # Outside ROCm's tree: the OS, Python, Python packages and the distribution's packages.
    also_changed: tuple[Change, ...] = ()
    # ROCm libraries that ran from pip wheels or the reproducer's folder, with checksums; equal ones too.
    bundled: tuple[Change, ...] = ()
    transitions: tuple[Transition, ...] = ()
    # For --check-latest: the newest release, and whether it shows the target (None: untestable).
    latest: str | None = None
    latest_fails: bool | None = None
    warnings: tuple[str, ...] = ()

    @property
    def has_boundary(self) -> bool:
        return self.status in ("found", "range")

    @property
    def faults_passes(self) -> bool:
        """Whether it goes by a number or by the output, so that a run may pass and yet show the target."""
        return bool(self.metric or (self.comparison and self.comparison.hunted))

    @property
    def sides(self) -> tuple[Stack, Stack]:
        """The good stack and the bad stack, which every finding of the release stage has."""
        if not self.good_stack or not self.bad_stack:
            raise UsageError("The journal's finding names no stacks. Restore the file, or start a new hunt.")
        return self.good_stack, self.bad_stack

    @property
    def other_causes(self) -> tuple[Transition, ...]:
        return tuple(each for each in self.transitions if each.breaks_bad_end is not None)

    @property
    def culprit_names(self) -> tuple[str, ...]:
        return tuple(culprit.name for culprit in self.blame.culprits) if self.blame else ()
