"""The matrix of a sweep: a row for each reproducer, and in it a cell for each release."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path

from bisect_rocm.errors import BisectError
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began, Concluded, Discarded, Release, Run, Widened
from bisect_rocm.options import NO_COMPARISON
from bisect_rocm.outcomes import Outcome, reached
from bisect_rocm.search import Settings
from bisect_rocm.sources import source_class
from bisect_rocm.sweep.failure_sets import failures_in, shown_in, unlike
from bisect_rocm.sweep.name_order import merged
from bisect_rocm.sweep.sweep_config import SweepEntry
from bisect_rocm.verdicts.choose_judge import choose_judge
from bisect_rocm.verdicts.failure_judges import Visible
from bisect_rocm.verdicts.failures import (
    STRAY_SHARE,
    VOID,
    distinct,
    failures_of,
    has_frozen,
    is_failure,
    usual_failures,
)
from bisect_rocm.verdicts.judge import Judge
from bisect_rocm.versions.version import Version

# The file in a cell's folder that keeps `vouched`.
_VOUCHED = "gpu-was-sound"
# The file in a cell's folder with a line for each run of a metric: its number and its sitting.
_SITTINGS = "sittings"
# No cell gets more runs that give no number, so that every sweep ends. A comparison has its own limit.
_MOST_RUNS = 50


@dataclass(kw_only=True, eq=False)
class Cell:
    """One reproducer on one release. Its folder is named by its key, and holds a journal like a hunt's."""

    planned: Release
    folder: Path
    # The releases whose images it runs on.
    bases: tuple[Release, ...] = ()
    journal: Journal | None = None
    # Its row's `places`.
    places: Mapping[str, int] = field(default_factory=dict)
    # Why it can't be run in this sweep. That is never stored, so the next one tries again.
    unavailable: str = ""
    # Whether another stack saw the GPU just after this one had not. Until then the card may be at fault.
    vouched: bool = False
    # The stored runs to which today's rules give another outcome, by number.
    reread: dict[int, Run] = field(default_factory=dict)
    # For each run of this sweep, by number, its place among those of the row.
    turns: dict[int, int] = field(default_factory=dict)
    # How much of a good log each of its logs has, as far as that was asked.
    _reach: dict[tuple[str, Path], int] = field(default_factory=dict)

    @property
    def version(self) -> str:
        return self.planned.version

    @property
    def order(self) -> tuple[int, Version]:
        return self.places.get(self.version, -1), self.planned.rocm or Version((0, 0, 0))

    @property
    def runs(self) -> list[Run]:
        """The evidence: the runs on the last base that was tried, as today's rules read them."""
        stacks = self.journal.runs.items() if self.journal and not self.unavailable else ()
        own = (runs for stack, runs in stacks if stack.whole and stack.release == self.version)
        last: list[Run] = max(own, key=lambda runs: runs[-1].number, default=[])
        return [self.reread.get(run.number, run) for run in last]

    @property
    def located_runs(self) -> list[Run]:
        """The evidence, with its files named by absolute paths."""
        return [
            replace(
                run,
                log=str(self.folder / run.log),
                artifacts=run.artifacts and str(self.folder / run.artifacts),
            )
            for run in self.runs
        ]

    @cached_property
    def sittings(self) -> dict[int, int]:
        """The sitting of each run, by number. Runs that older versions stored have none."""
        path = self.folder / _SITTINGS
        lines = re.findall(rb"(?m)^(\d+) (\d+)\n", path.read_bytes() if path.exists() else b"")
        return {int(number): int(sitting) for number, sitting in lines}

    @property
    def by_sitting(self) -> dict[int, list[Run]]:
        """The evidence of each sitting, oldest first."""
        grouped: dict[int, list[Run]] = {}
        for run in self.runs:
            grouped.setdefault(self.sittings.get(run.number, 0), []).append(run)
        return grouped

    @property
    def tested(self) -> list[Run]:
        """The runs that pass or fail. Beside those, one that found no GPU or built no kernel fails too."""
        runs = self.runs
        if not any(map(_has_verdict, runs)):
            return []
        return [run for run in runs if _has_verdict(run) or broke_down(run)]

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
        least = max(min(2, len(tested)), STRAY_SHARE * len(tested))
        return [failure for failure, count in distinct(shown_in(tested)) if count >= least]

    @property
    def has_failed(self) -> bool:
        """Whether any run failed, even before the tree was made whole. Discarded runs do not count."""
        runs: list[Run] = []
        for record in self.journal.records if self.journal else ():
            if isinstance(record, Run):
                runs.append(self.reread.get(record.number, record))
            elif isinstance(record, Discarded):
                runs = [run for run in runs if not record.first <= run.number <= record.last]
        return any(is_failure(run.outcome) for run in runs) or any(map(broke_down, self.tested))

    @property
    def got_through(self) -> bool:
        """Whether a run did all its work, so that no failure can have been hidden from it."""
        return any(run.outcome.name == "pass" or run.went_to_the_end for run in self.tested)

    @property
    def can_run(self) -> bool:
        return not (self.unavailable or self.frozen) and len(self.runs) - len(self.values) < _MOST_RUNS

    @property
    def saw_gpu(self) -> bool:
        return any(run.step == "run" for run in self.tested)

    @property
    def frozen(self) -> bool:
        return has_frozen(self.runs)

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

    def judge_beside(self, judge: Judge) -> Judge:
        """Give the judge for comparing with this cell. A failure that it outlives stands for no other one."""
        return (
            Visible() if any(run.went_to_the_end and failures_of(run.outcome) for run in self.runs) else judge
        )

    def reach(self, good: Cell) -> int:
        """Count the lines of a cell that got through which this cell's furthest run printed too."""
        whole = good.folder / next(
            r.log for r in good.tested if r.outcome.name == "pass" or r.went_to_the_end
        )
        for log in {run.log for run in self.tested if (run.log, whole) not in self._reach}:
            readable = whole.is_file() and (self.folder / log).is_file()
            self._reach[log, whole] = reached(self.folder / log, whole) if readable else 0
        return max(self._reach[run.log, whole] for run in self.tested)

    def note_sitting(self, run: Run, sitting: int) -> None:
        self.sittings[run.number] = sitting
        with (self.folder / _SITTINGS).open("a") as file:
            file.write(f"{run.number} {sitting}\n")

    def turn(self, run: Run) -> int:
        """Say when in this sweep a run was made, counting from 1. One of an earlier sweep has 0."""
        return self.turns.get(run.number, 0)

    def discard(self, first: int, reason: str) -> None:
        """Count no run from number `first` on as evidence. No lab may have the cell open."""
        with self.writing() as journal:
            journal.append(
                Discarded(first=first, last=max(run.number for run in journal.all(Run)), reason=reason)
            )

    def vouch(self) -> None:
        """Note that the card was sound just after this cell failed to see it."""
        (self.folder / _VOUCHED).touch()
        self.vouched = True

    def give_up(self, reason: str) -> None:
        self.unavailable = reason


@dataclass(kw_only=True, eq=False)
class RowHunt:
    """A hunt between two cells. Its own runs of the two releases are read as cells too."""

    journal: Journal
    good: Cell
    bad: Cell
    judge: Judge

    @staticmethod
    def of(journal: Journal, row: Row) -> RowHunt:
        # Its good end may be an older release, which only shows how far a whole run gets.
        *_, before, after = (each.version for each in journal.began.plan if not each.untestable)
        good, bad = (
            Cell(planned=journal.planned(end), folder=journal.folder, journal=journal, places=row.places)
            for end in (before, after)
        )
        return RowHunt(journal=journal, good=good, bad=bad, judge=row.judge)

    @property
    def finding(self) -> Finding | None:
        """What it ended with. None if it was stopped on the way."""
        last = self.journal.last(Concluded, Run)
        return last.finding if isinstance(last, Concluded) and last.stage == "hunt" else None

    @property
    def confirms(self) -> bool:
        """Whether it has ended, and its search for the release was carried through to a boundary."""
        searches = [each.finding for each in self.journal.all(Concluded) if each.stage == "release"]
        cut_short = bool(searches) and searches[-1].budget_spent
        return bool(self.finding and self.finding.has_boundary and not cut_short)

    @property
    def is_outdated(self) -> bool:
        """Whether it confirmed nothing, under rules that read its runs otherwise than today's."""
        return not self.confirms and bool(self.bad.reread)

    @cached_property
    def failures(self) -> list[Outcome]:
        """What its bad end shows and its good end does not."""
        if self.finding and self.finding.faults_passes:
            return list(self.finding.target)
        shown, usual = (
            self.bad.failures or failures_in(self.bad.runs),
            usual_failures(self.good.runs, self.bad.runs),
        )
        return unlike(self.good.judge_beside(self.judge), shown, usual)


@dataclass(kw_only=True, eq=False)
class Row:
    """One reproducer on all its releases."""

    entry: SweepEntry
    # The draft of its cells' first records. None if the reproducer is too broken to have one.
    began: Began | None = None
    files: dict[str, Path] = field(default_factory=dict)
    files_key: str = ""
    cells: list[Cell] = field(default_factory=list)  # oldest first
    # What earlier sweeps ran on releases that can't be had now. They are never run or shown.
    departed: list[Cell] = field(default_factory=list)
    # Where releases go by name: the place of each in the order, with those that have departed.
    places: Mapping[str, int] = field(default_factory=dict)
    # The folder of its hunts, and the hunts by their own folders.
    folder: Path
    hunts: dict[Path, RowHunt] = field(default_factory=dict)
    # The hunts that this sweep has worked on.
    pursued: set[Path] = field(default_factory=set)
    # What stopped it in this sweep.
    error: BisectError | None = None
    new_runs: int = 0
    # When the present stretch of work began, in nanoseconds. Its runs follow each other without a pause.
    sitting: int = 0

    @property
    def settings(self) -> Settings:
        return Settings(self.entry.options.confidence, self.entry.options.deterministic)

    @cached_property
    def judge(self) -> Judge:
        options = self.entry.options if self.compares else replace(self.entry.options, compare=NO_COMPARISON)
        return choose_judge(options, better=self.entry.better)

    @property
    def compares(self) -> bool:
        """Whether its output is compared. Releases change what they print too often for that to be usual."""
        return self.entry.options.compare not in (None, NO_COMPARISON)

    @property
    def all_cells(self) -> list[Cell]:
        """The cells that can be had and those that have departed, oldest first."""
        present = (cell for cell in self.cells if not cell.unavailable)
        return sorted((*self.departed, *present), key=lambda cell: cell.order)

    @property
    def departed_hunts(self) -> list[RowHunt]:
        """The hunts that confirmed a regression at releases of which one can't be had now, oldest first."""
        present = {cell.version for cell in self.cells if not cell.unavailable}
        hunts = (h for h in self.hunts.values() if not {h.good.version, h.bad.version} <= present)
        return sorted((h for h in hunts if h.confirms), key=lambda h: (h.bad.order, h.journal.began.time))

    def stop(self, error: BisectError) -> None:
        """Run no more of this row in this sweep. The first reason is the one that is reported."""
        self.error = self.error or error

    def count_runs(self, number: int) -> None:
        self.new_runs += number

    def note_run(self, cell: Cell, run: Run) -> None:
        self.new_runs += 1
        cell.turns[run.number] = self.new_runs
        if self.judge.measure:
            cell.note_sitting(run, self.sitting)

    def between(self, before: Cell, after: Cell) -> list[Cell]:
        """List the cells from `before` to `after`, with both."""
        return self.cells[self.cells.index(before) : self.cells.index(after) + 1]

    def last_whole(self, cell: Cell) -> Cell | None:
        """Find the nearest cell up to this one that got through."""
        return next((other for other in self.cells[self.cells.index(cell) :: -1] if other.got_through), None)

    def good_end(self, cell: Cell) -> Cell | None:
        """Find the nearest older cell that passed. Its warnings are no failure, and it sets the timeout."""
        # Without its hunt's good end, a warning that a departed release brought would pass as usual.
        warned = (h for h in self.departed_hunts if any(run.exit_code == 0 for run in h.bad.runs))
        older = [other for other in (*(h.good for h in warned), *self.cells) if other.order < cell.order]
        return next((other for other in sorted(older, key=lambda c: c.order)[::-1] if other.passes), None)


def broke_down(run: Run) -> bool:
    """Say whether the reproducer was started, and then lacked a GPU, a kernel or the like."""
    silent = not _has_verdict(run) and run.outcome.name != "skip" and run.outcome.rule != VOID
    return silent and run.step == "run"


def _has_verdict(run: Run) -> bool:
    return run.outcome.name == "pass" or bool(failures_of(run.outcome))


def release_order(rows: Iterable[Row]) -> list[str]:
    """Merge the rows' releases into one order: by ROCm version, unless some go by name."""
    rows = list(rows)
    if any(row.places for row in rows):
        return reduce(merged, ([cell.version for cell in row.cells] for row in rows), [])
    orders = {cell.version: cell.order for row in rows for cell in row.cells}
    return sorted(orders, key=orders.__getitem__)
