"""Make the runs of a row's cells, each in a lab of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime, timezone

from bisect_rocm.errors import ReleaseGone, UsageError
from bisect_rocm.journal.journal import REPRODUCER
from bisect_rocm.journal.records import Began, Run, Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.open_resources import open_resources
from bisect_rocm.lab.real_lab import RealLab
from bisect_rocm.progress import Progress
from bisect_rocm.report import remember_private
from bisect_rocm.reproducer import snapshot
from bisect_rocm.store.files import remove_folder
from bisect_rocm.sweep.cell_keys import files_key
from bisect_rocm.sweep.matrix import Cell, Row
from bisect_rocm.sweep.rereading import keep_reading


class OlderCells:
    """The good side of one cell: the nearest older cell that passed, which has a journal of its own."""

    def __init__(self, row: Row, cell: Cell, lab_of: Callable[[Cell], RealLab]) -> None:
        self._row, self._cell, self._lab_of = row, cell, lab_of

    def runs(self, lab: RealLab) -> list[Run]:
        good = self._row.good_end(self._cell)
        if not good:
            return lab.finished_runs(self._cell.version)
        return [replace(run, log=str(good.folder / run.log)) for run in good.passes]

    def includes(self, lab: RealLab, stack: Stack) -> bool:
        return not self._row.good_end(self._cell)

    def check_gpu(self, lab: RealLab) -> None:
        """Ask this cell's stack if it has seen the GPU, and otherwise the nearest one that has."""
        cells = self._row.cells
        if seen := [cell for cell in cells if cell.saw_gpu]:
            witness = min(seen, key=lambda cell: abs(cells.index(cell) - cells.index(self._cell)))
            self._lab_of(witness).require_gpu(witness.runs[-1].stack, witness.version, self._cell.folder)
            self._cell.vouch()

    def on_gone(self, lab: RealLab, error: ReleaseGone) -> None:
        """Give the cell up unless there is another image to run on. The journal is not told."""
        if not lab.can_run(lab.stack_of(self._cell.version)):
            self._cell.give_up(str(error))


@contextmanager
def cell_labs(row: Row, progress: Progress) -> Iterator[Callable[[Cell], RealLab]]:
    """Give each cell's lab. They share one runner, so a row holds at most one Slurm job at a time."""
    assert row.began
    # The budgets are for the hunts.
    began = replace(row.began, options=replace(row.began.options, max_runs=None, max_time=None))
    earlier = [cell.journal for cell in row.cells if cell.journal]
    made: dict[Cell, RealLab] = {}
    with open_resources(began, progress, earlier) as (resources, _), ExitStack() as cleanup:

        def lab_of(cell: Cell) -> RealLab:
            if cell not in made:
                journal = cleanup.enter_context(
                    cell.writing(None if cell.journal else _begin(row, cell, began))
                )
                remember_private(journal)
                (scratch := resources.scratch / cell.folder.name).mkdir()
                made[cell] = RealLab(
                    replace(resources, scratch=scratch), journal, row.judge, OlderCells(row, cell, lab_of)
                )
                cleanup.callback(made[cell].close)
            return made[cell]

        yield lab_of
        for lab in made.values():
            lab.close()
            lab.disk.settle()


def run_cell(lab: RealLab, cell: Cell) -> Run | None:
    """Run a cell once. None means that its release, or the image that it was to run on, is gone."""
    if (run := lab.pick_up()) or cell.unavailable:
        return run
    return lab.run(lab.stack_of(cell.version), "release")


def fetch_full_set(lab: RealLab, cell: Cell) -> None:
    """Give a cell every package. Its runs on a partial tree are void, as they may have failed for that."""
    partial = lab.packages.is_partial(cell.version)
    if partial:
        lab.say(f"{cell.version}: trying again with every package")
    lab.packages.widen(Widened(full=(cell.version,), voids_runs=partial))
    lab.close()


def _begin(row: Row, cell: Cell, began: Began) -> Began:
    remove_folder(cell.folder)  # what a killed start left
    snapshot.keep_copy(row.files, cell.folder / REPRODUCER)
    keep_reading(cell.folder, {})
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
