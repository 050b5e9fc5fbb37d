"""The matrix of a sweep: a row for each reproducer, and in it a cell for each release."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from bisect_rocm.errors import BisectError
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began, Planned, Run, Widened
from bisect_rocm.lab.freezes import FROZEN
from bisect_rocm.outcomes import Outcome
from bisect_rocm.search import Settings
from bisect_rocm.sweep.sweep_config import SweepEntry
from bisect_rocm.verdicts.judge import distinct, is_failure

# The file in a cell's folder that keeps `vouched`.
VOUCHED = "gpu-was-sound"
# Above the 2% at which good releases may fail by chance, with room for a small sample.
_STRAY_SHARE = 0.1


@dataclass(kw_only=True, eq=False)
class Cell:
    """One reproducer on one release. Its folder is named by its key, and holds a journal like a hunt's."""

    planned: Planned
    folder: Path
    # The releases whose images it runs on.
    bases: tuple[Planned, ...] = ()
    journal: Journal | None = None
    # Why it can't be run in this sweep. That is never stored, so the next one tries again.
    unavailable: str = ""
    # Whether another stack saw the GPU just after this one had not. Until then the card may be at fault.
    vouched: bool = False

    @property
    def version(self) -> str:
        return self.planned.version

    @property
    def runs(self) -> list[Run]:
        """The evidence: the runs on the last base that was tried."""
        stacks = self.journal.runs.values() if self.journal and not self.unavailable else ()
        return max(stacks, key=lambda runs: runs[-1].number, default=[])

    @property
    def tested(self) -> list[Run]:
        return [run for run in self.runs if run.outcome.name == "pass" or is_failure(run.outcome)]

    @property
    def passes(self) -> list[Run]:
        return [run for run in self.runs if run.outcome.name == "pass"]

    @property
    def values(self) -> list[float]:
        return [run.value for run in self.runs if run.value is not None]

    @property
    def failures(self) -> list[Outcome]:
        """Those that are no strays, the commonest first."""
        tested = self.tested
        groups = distinct(run.outcome for run in tested if is_failure(run.outcome))
        least = max(min(2, len(tested)), _STRAY_SHARE * len(tested))
        return [outcome for outcome, count in groups if count >= least]

    @property
    def has_failed(self) -> bool:
        """Even once, and even before its tree was made whole."""
        runs = self.journal.all(Run) if self.journal else ()
        return any(is_failure(run.outcome) for run in runs)

    @property
    def saw_gpu(self) -> bool:
        return any(run.step == "run" for run in self.tested)

    @property
    def frozen(self) -> bool:
        return any(run.outcome.rule == FROZEN for run in self.runs)

    @property
    def may_lack_packages(self) -> bool:
        widenings = self.journal.all(Widened) if self.journal else ()
        return self.planned.source == "apt" and not any(record.full for record in widenings)


@dataclass(kw_only=True, eq=False)
class Row:
    entry: SweepEntry
    # The draft of its cells' first records. None if the reproducer is too broken to have one.
    began: Began | None = None
    files: dict[str, Path] = field(default_factory=dict)
    files_key: str = ""
    cells: list[Cell] = field(default_factory=list)  # oldest first
    # The folder of its hunts, and those that have ended, by their folders.
    folder: Path
    hunts: dict[Path, Journal] = field(default_factory=dict)
    # What stopped it in this sweep.
    error: BisectError | None = None
    new_runs: int = 0

    @property
    def settings(self) -> Settings:
        return Settings(self.entry.options.confidence, self.entry.options.deterministic)

    def between(self, before: Cell, after: Cell) -> list[Cell]:
        """From `before` to `after`, with both."""
        return self.cells[self.cells.index(before) : self.cells.index(after) + 1]

    def good_end(self, cell: Cell) -> Cell | None:
        """The nearest older cell that passed: its warnings are no failure, and its time sets the timeout."""
        return next((other for other in reversed(self.cells[: self.cells.index(cell)]) if other.passes), None)
