"""Bring one row up to a release: run its cells, confirm their changes, and bisect the regressions."""

from __future__ import annotations

import uuid
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime, timezone

from bisect_rocm.errors import BisectError, GpuLost, MachineError
from bisect_rocm.hunt.run_hunt import resume_hunt, start_hunt
from bisect_rocm.journal.journal import Journal, has_begun
from bisect_rocm.journal.records import Began, Run, Widened
from bisect_rocm.progress import Progress
from bisect_rocm.store.files import remove_folder
from bisect_rocm.sweep.cell_runs import cell_labs, fetch_full_set, refuse_if_edited, run_cell
from bisect_rocm.sweep.changes import CellTask, OutcomeChange, hunt_folder, read
from bisect_rocm.sweep.matrix import Row
from bisect_rocm.sweep.plan_matrix import as_problem


def has_work(row: Row, releases: Collection[str]) -> bool:
    return not row.error and any(_work(row, releases))


def advance(row: Row, releases: Collection[str], progress: Progress) -> Row:
    """Do all the work that these releases, the row's first few, call for.

    What stops the row is left in its `error`. Nothing of that is stored, so the next sweep goes on.
    """
    try:
        while work := next(_work(row, releases), None):
            if isinstance(work, CellTask):
                _run_cells(row, releases, progress)
            else:
                _bisect(row, work, progress)
    except (BisectError, OSError) as error:
        row.stop(error if isinstance(error, GpuLost) else as_problem(error))
        progress.warn(str(row.error))
    return row


def _work(row: Row, releases: Collection[str]) -> Iterator[CellTask | OutcomeChange]:
    """List the work to do. Runs come before hunts, since they may yet move a change to another release."""
    items = list(read(row, sum(cell.version in releases for cell in row.cells)))
    yield from (item for item in items if isinstance(item, CellTask))
    for item in items:
        if isinstance(item, OutcomeChange) and item.can_be_hunted and hunt_folder(row, item) not in row.hunts:
            yield item


def _run_cells(row: Row, releases: Collection[str], progress: Progress) -> None:
    with cell_labs(row, progress) as lab_of:
        while isinstance(task := next(_work(row, releases), None), CellTask):
            lab = lab_of(task.cell)
            if task.action == "widen":
                fetch_full_set(lab, task.cell)
            elif run_cell(lab, task.cell):
                row.count_runs(1)
            elif task.cell.unavailable:
                progress.warn(f"{task.cell.version} is untestable. {task.cell.unavailable}")
        usable = [cell for cell in row.cells if not cell.unavailable]
        if usable and all(cell.runs and cell.runs[-1].outcome.name == "no_gpu" for cell in usable):
            # No release can vouch for the GPU, so it may be the machine that is at fault.
            said = usable[-1].runs[-1].outcome.signature
            for cell in usable:
                lab_of(cell).packages.widen(Widened(voids_runs=True))
            raise MachineError(f"No release sees the GPU: {said}. Run `bisect-rocm doctor`.")


def _bisect(row: Row, change: OutcomeChange, progress: Progress) -> None:
    folder, good, bad = hunt_folder(row, change), change.before.version, change.after.version
    progress.say(f"{change.was.name} in {good}, {change.now.name} in {bad}: bisecting")
    earlier = 0
    if has_begun(folder):
        earlier = sum(1 for _ in Journal.read(folder).all(Run))
        journal = resume_hunt(folder, progress)
    else:
        refuse_if_edited(row)
        remove_folder(folder)  # what a killed start left
        began = _planned(row, change)
        started = start_hunt(began.options, progress, planned=began)
        assert started
        journal = started
    row.add_hunt(journal)
    row.count_runs(sum(1 for _ in journal.all(Run)) - earlier)


def _planned(row: Row, change: OutcomeChange) -> Began:
    """Plan a hunt on the very images, packages and GPU model that the cells ran on."""
    assert row.began
    cells = row.between(change.before, change.after)
    inner = [replace(c.planned, untestable=c.unavailable or "untestable in the sweep") for c in cells[1:-1]]
    inside = {cell.version for cell in cells}
    lenders = {base.version: base for cell in cells for base in cell.bases if base.version not in inside}
    good, bad = change.before.version, change.after.version
    return replace(
        row.began,
        id=uuid.uuid4().hex[:16],
        time=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        options=replace(row.began.options, good=good, bad=bad, out=str(hunt_folder(row, change))),
        good=good,
        bad=bad,
        plan=(cells[0].planned, *inner, cells[-1].planned),
        outside=tuple(lenders.values()),
    )
