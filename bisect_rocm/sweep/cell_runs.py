"""Make the runs of a row's cells, with the machinery of a hunt."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began, Run, Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.open_resources import opened
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.lab.workspace import REPRODUCER
from bisect_rocm.progress import Progress
from bisect_rocm.reproducer import snapshot
from bisect_rocm.stacks.resources import Hunt, ReleaseGone
from bisect_rocm.store.files import remove_folder
from bisect_rocm.sweep.cell_keys import files_key
from bisect_rocm.sweep.matrix import VOUCHED, Cell, Row


class GpuLost(MachineError):
    """No further run on this card can be trusted, whichever reproducer it is of."""


class CellLab(Lab):
    """A lab for one release. Its good end is another cell, with a journal of its own."""

    def __init__(self, hunt: Hunt, row: Row, cell: Cell, lab_of: Callable[[Cell], CellLab]) -> None:
        super().__init__(hunt)
        self.row, self.cell, self.lab_of = row, cell, lab_of

    def run_once(self) -> bool:
        """False if the release, or the image that it was to run on, turned out to be gone."""
        before = len(self.journal.records)
        try:
            self.pick_up()
            if len(self.journal.records) == before:
                self.run(self.stack_of(self.cell.version), "release")
        except MachineError as error:
            if not isinstance(error.__cause__, ReleaseGone):
                raise
            self.cell.unavailable = str(error.__cause__)
        return any(isinstance(record, Run) for record in self.journal.records[before:])

    def widen(self) -> None:
        """The runs on a partial tree are void: the failure may have come from what it lacked."""
        partial = self.supply.is_partial(self.cell.version)
        if partial:
            self.hunt.progress.say(f"{self.cell.version}: trying again with every package")
        self.supply.widen(Widened(full=(self.cell.version,), voids_runs=partial))
        self.close()

    def give_up(self, error: ReleaseGone) -> None:
        """What is gone tonight may be back tomorrow, so the journal is not told."""
        self.gone.add(error.release)
        if self.can_run(self.stack_of(self.cell.version)):
            return  # there is another image to run on
        raise MachineError(str(error)) from error

    def good_runs(self) -> list[Run]:
        good = self.row.good_end(self.cell)
        if not good:
            return super().good_runs()
        return [replace(run, log=str(good.folder / run.log)) for run in good.passes]

    def baseline(self, stack: Stack, log: Path) -> Path | None:
        if not self.row.good_end(self.cell):
            return log
        return next((path for run in self.good_runs() if (path := Path(run.log)).exists()), None)

    def check_gpu(self) -> None:
        """Judged on this stack if it has seen the GPU, and otherwise on the nearest one that has."""
        cells, place = self.row.cells, self.row.cells.index(self.cell)
        seen = [cell for cell in cells if cell.saw_gpu]
        if not seen:
            return
        witness = min(seen, key=lambda cell: abs(cells.index(cell) - place))
        log = self.journal.folder / "logs" / "gpu-check.log"
        stack = witness.runs[-1].stack
        if self.hunt.gpus and not self.lab_of(witness).on_bench(stack, lambda bench: bench.sees_gpu(log)):
            raise GpuLost(
                f"The GPU has stopped working: {witness.version} saw it before, and no longer does "
                f"(see {log}). Reset it, or reboot."
            )
        (self.cell.folder / VOUCHED).touch()
        self.cell.vouched = True


@contextmanager
def labs(row: Row, progress: Progress) -> Iterator[Callable[[Cell], CellLab]]:
    """Gives each cell's lab. They share one runner, so a row holds at most one Slurm job at a time."""
    assert row.began
    # The budgets are for the hunts.
    began = replace(row.began, options=replace(row.began.options, max_runs=None, max_time=None))
    made: dict[Cell, CellLab] = {}
    with opened(began, row.folder, progress) as hunt, ExitStack() as stack:

        def lab_of(cell: Cell) -> CellLab:
            if cell not in made:
                first = None if cell.journal else _begin(row, cell, began)
                cell.journal = stack.enter_context(Journal.writing(cell.folder, first))
                # The same release may have moved to another address since the journal began.
                cell.journal.plan = {planned.version: planned for planned in (cell.planned, *cell.bases)}
                (scratch := hunt.scratch / cell.folder.name).mkdir()
                made[cell] = CellLab(replace(hunt, journal=cell.journal, scratch=scratch), row, cell, lab_of)
                stack.callback(made[cell].close)
            return made[cell]

        yield lab_of
        for lab in made.values():
            lab.close()
            lab.disk.settle()


def _begin(row: Row, cell: Cell, began: Began) -> Began:
    remove_folder(cell.folder)  # what a killed start left
    snapshot.keep_copy(row.files, cell.folder / REPRODUCER)
    refuse_if_edited(row)
    return replace(
        began,
        time=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        good=cell.version,
        bad=cell.version,
        plan=(cell.planned,),
        outside=cell.bases,
    )


def refuse_if_edited(row: Row) -> None:
    if files_key(row.files) != row.files_key:
        raise UsageError("The reproducer was edited during the sweep. The next sweep runs the new one.")
