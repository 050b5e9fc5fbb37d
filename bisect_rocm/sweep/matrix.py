"""The matrix of a sweep: a row for each reproducer, and in it a cell for each release."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bisect_rocm.errors import BisectError
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began, Release, Run, Widened
from bisect_rocm.outcomes import Outcome
from bisect_rocm.search import Settings
from bisect_rocm.sources import source_class
from bisect_rocm.sweep.sweep_config import SweepEntry
from bisect_rocm.verdicts.choose_judge import choose_judge
from bisect_rocm.verdicts.failures import FROZEN, STRAY_SHARE, distinct, is_failure
from bisect_rocm.verdicts.judge import Judge
from bisect_rocm.versions.version import Version

# The file in a cell's folder that keeps `vouched`.
_VOUCHED = "gpu-was-sound"


@dataclass(kw_only=True, eq=False)
class Cell:
    """One reproducer on one release. Its folder is named by its key, and holds a journal like a hunt's."""

    planned: Release
    folder: Path
    # The releases whose images it runs on.
    bases: tuple[Release, ...] = ()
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
        """The failures that are no strays, the commonest first."""
        tested = self.tested
        groups = distinct(run.outcome for run in tested if is_failure(run.outcome))
        least = max(min(2, len(tested)), STRAY_SHARE * len(tested))
        return [outcome for outcome, count in groups if count >= least]

    @property
    def has_failed(self) -> bool:
        """Whether any run failed, even before the tree was made whole."""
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
        return source_class(self.planned.source).on_demand and not any(record.full for record in widenings)

    @contextmanager
    def writing(self, began: Began | None = None) -> Iterator[Journal]:
        """Start the cell's journal with `began`, or open the one that it has. It stays readable after."""
        with Journal.writing(self.folder, began) as self.journal:
            self.journal.relocate((self.planned, *self.bases))
            self.vouched = (self.folder / _VOUCHED).exists()
            yield self.journal

    def vouch(self) -> None:
        """Note that the card was sound just after this cell failed to see it."""
        (self.folder / _VOUCHED).touch()
        self.vouched = True

    def give_up(self, reason: str) -> None:
        self.unavailable = reason


@dataclass(kw_only=True, eq=False)
class Row:
    """One reproducer on all its releases."""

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

    @cached_property
    def judge(self) -> Judge:
        return choose_judge(self.entry.options, better=self.entry.better)

    def stop(self, error: BisectError) -> None:
        """Run no more of this row in this sweep. The first reason is the one that is reported."""
        self.error = self.error or error

    def count_runs(self, number: int) -> None:
        self.new_runs += number

    def add_hunt(self, journal: Journal) -> None:
        self.hunts[journal.folder] = journal

    def between(self, before: Cell, after: Cell) -> list[Cell]:
        """List the cells from `before` to `after`, with both."""
        return self.cells[self.cells.index(before) : self.cells.index(after) + 1]

    def good_end(self, cell: Cell) -> Cell | None:
        """Find the nearest older cell that passed. Its warnings are no failure, and it sets the timeout."""
        return next((other for other in reversed(self.cells[: self.cells.index(cell)]) if other.passes), None)


def release_order(rows: Iterable[Row]) -> list[str]:
    """Merge the rows' releases into one order. One with no ROCm version stays after the one before it."""
    keys: dict[str, Version] = {}
    for row in rows:
        rocm = Version((0, 0, 0))
        for cell in row.cells:
            rocm = keys.setdefault(cell.version, cell.planned.rocm or rocm)
    return sorted(keys, key=keys.__getitem__)
