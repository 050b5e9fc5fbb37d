"""Bring one row up to a release: run its cells, confirm their changes, and bisect the regressions."""

from __future__ import annotations

import time
import uuid
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from bisect_rocm.errors import BisectError, GpuLost, MachineError
from bisect_rocm.hunt.run_hunt import resume_hunt, start_hunt
from bisect_rocm.journal.journal import Journal, has_begun
from bisect_rocm.journal.records import Began, Release, Run, Widened
from bisect_rocm.outcomes import Outcome
from bisect_rocm.progress import Progress
from bisect_rocm.store.files import remove_folder
from bisect_rocm.sweep.cell_runs import cell_labs, fetch_full_set, refuse_if_edited, run_cell
from bisect_rocm.sweep.changes import CellTask, OutcomeChange, awaits_hunt, hunt_folder, hunt_of, read
from bisect_rocm.sweep.control_runs import FalseStart, Outage, check_start, check_world
from bisect_rocm.sweep.failure_sets import failures_in, shared, unlike
from bisect_rocm.sweep.matrix import Cell, Row, RowHunt
from bisect_rocm.sweep.plan_matrix import as_problem
from bisect_rocm.sweep.rereading import keep_reading

# Why a cell's runs were discarded, if its hunt never saw their failure.
NOT_REPRODUCED = "Its hunt never saw the failure, so the release was run afresh."
_CONTROL = "Running another release again, to see whether something other than ROCm has changed"


def has_work(row: Row, releases: Collection[str]) -> bool:
    return not row.error and any(_work(row, releases))


def advance(row: Row, releases: Collection[str], progress: Progress) -> Row:
    """Do all the work that these releases, the row's first few, call for.

    What stops the row is left in its `error`. Nothing of that is stored, so the next sweep goes on.
    """
    row.sitting = time.time_ns()
    try:
        while work := next(_work(row, releases), None):
            if isinstance(work, CellTask):
                _run_cells(row, releases, progress)
            elif isinstance(work, Outage):
                _discard(row, work)
            elif isinstance(work, FalseStart):
                _start_afresh(row, work.failure, progress)
            else:
                _bisect(row, work, progress)
    except (BisectError, OSError) as error:
        row.stop(error if isinstance(error, GpuLost) else as_problem(error))
        progress.warn(str(row.error))
    return row


def _work(row: Row, releases: Collection[str]) -> Iterator[CellTask | FalseStart | Outage | OutcomeChange]:
    """List the work to do. Runs come before hunts, since they may yet move a change to another release."""
    count = sum(cell.version in releases for cell in row.cells)
    if doubt := check_start(row) or check_world(row, row.cells[:count]):
        yield CellTask("run", doubt, _CONTROL) if isinstance(doubt, Cell) else doubt
    items = list(read(row, count))
    yield from (item for item in items if isinstance(item, CellTask))
    changes = (item for item in items if isinstance(item, OutcomeChange))
    yield from (c for c in changes if awaits_hunt(row, c) and hunt_folder(row, c) not in row.pursued)


def _discard(row: Row, outage: Outage) -> None:
    """Forget the runs of an outage, and stop the row."""
    error = _world_changed(row, outage.witness, outage.failure)
    for cell in row.cells:
        if numbers := [number for number, turn in cell.turns.items() if turn >= outage.since]:
            cell.discard(min(numbers), str(error))
    for folder in row.pursued & row.hunts.keys():
        if shared(row.judge, [outage.failure], row.hunts[folder].failures):
            _set_aside(row, folder)
    raise error


def _start_afresh(row: Row, failure: Outcome, progress: Progress) -> None:
    """Forget tonight's runs too, since they had no sound release to be measured against."""
    reason = (
        f"Every earlier run failed for a reason that has passed ({failure.test or failure.signature}), "
        "so all releases are run afresh."
    )
    progress.say(reason)
    for cell in row.cells:
        if cell.runs:
            cell.discard(0, reason)


def _world_changed(row: Row, witness: Cell, failure: Outcome) -> MachineError:
    return MachineError(
        f"Something other than ROCm has changed: {witness.version} now shows a failure that it did not "
        f"have ({failure.name}: {failure.test or failure.signature}). Those runs do not count, and the next "
        "sweep tries again. Check what the reproducer needs, such as a server or its data. If the change "
        f"is meant to last, delete cells/{row.entry.name}."
    )


def _run_cells(row: Row, releases: Collection[str], progress: Progress) -> None:
    said = {""}
    with cell_labs(row, progress) as lab_of:
        while isinstance(task := next(_work(row, releases), None), CellTask):
            lab = lab_of(task.cell)
            if task.why not in said:
                said.add(task.why)
                progress.say(task.why)
            if task.action == "widen":
                fetch_full_set(lab, task.cell)
            elif run := run_cell(lab, task.cell):
                row.note_run(task.cell, run)
            elif task.cell.unavailable:
                progress.warn(f"{task.cell.version} is untestable. {task.cell.unavailable}")
        usable = [cell for cell in row.cells if not cell.unavailable]
        if usable and all(cell.runs and cell.runs[-1].outcome.name == "no_gpu" for cell in usable):
            # No release can vouch for the GPU, so it may be the machine that is at fault.
            reason = usable[-1].runs[-1].outcome.signature
            for cell in usable:
                lab_of(cell).packages.widen(Widened(voids_runs=True))
            raise MachineError(f"No release sees the GPU: {reason}. Run `bisect-rocm doctor`.")


def _bisect(row: Row, change: OutcomeChange, progress: Progress) -> None:
    folder, good, bad = hunt_folder(row, change), change.before.version, change.after.version
    progress.say(f"{change.was.name} in {good}, {change.now.test or change.now.name} in {bad}: bisecting")
    row.pursued.add(folder)
    if folder in row.hunts and not hunt_of(row, change):
        _set_aside(row, folder)
    earlier = sum(1 for _ in Journal.read(folder).all(Run)) if has_begun(folder) else 0
    try:
        if has_begun(folder):
            resume_hunt(folder, progress)
        else:
            refuse_if_edited(row)
            remove_folder(folder)  # what a killed start left
            began = _planned(row, change)
            start_hunt(began.options, progress, planned=began)
    finally:
        if has_begun(folder):
            row.hunts[folder] = RowHunt.of(Journal.read(folder), row)
            row.count_runs(sum(1 for _ in row.hunts[folder].journal.all(Run)) - earlier)
            keep_reading(folder, {})
    _learn_from(row, change, row.hunts[folder])


def _learn_from(row: Row, change: OutcomeChange, hunt: RowHunt) -> None:
    """Undo what an outage left, if one began or ended between the cells' runs and their hunt."""
    if not hunt.finding or not hunt.good.runs:
        return
    shown, usual = failures_in(hunt.good.runs[-1:]), failures_in(change.before.runs)
    unusual = unlike(row.judge, shown, usual)
    if (
        unusual
        and not hunt.confirms
        and all(shared(row.judge, unusual, failures_in([run])) for run in hunt.good.runs)
    ):
        _set_aside(row, hunt.journal.folder)
        raise _world_changed(row, change.before, unusual[0])
    seen = shared(row.judge, change.failures, failures_in(hunt.bad.runs))
    if (hunt.confirms or hunt.bad.got_through) and not (
        seen or hunt.finding.budget_spent or hunt.finding.faults_passes
    ):
        change.after.discard(change.after.runs[0].number, NOT_REPRODUCED)


def _set_aside(row: Row, folder: Path) -> None:
    """Make room for a new hunt. The old one is kept for a look, until another takes its place."""
    aside = folder.with_name(f"{folder.name}.old")
    remove_folder(aside)
    folder.rename(aside)
    del row.hunts[folder]


def _planned(row: Row, change: OutcomeChange) -> Began:
    """Plan a hunt on the very images, packages and GPU model that the cells ran on."""
    assert row.began
    # Only the output of a whole run can show that the older side's own failure strikes later than this one.
    cells = row.between(row.last_whole(change.before) or change.before, change.after)
    inner = [c.planned if c is change.before else _left_out(c) for c in cells[1:-1]]
    inside = {cell.version for cell in cells}
    lenders = {base.version: base for cell in cells for base in cell.bases if base.version not in inside}
    good, bad = cells[0].version, cells[-1].version
    options = replace(row.began.options, good=good, bad=bad, out=str(hunt_folder(row, change)))
    return replace(
        row.began,
        id=uuid.uuid4().hex[:16],
        time=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        # The older side's failure has a hunt of its own.
        options=options if cells[0] is change.before else replace(options, only_target=True),
        good=good,
        bad=bad,
        plan=(cells[0].planned, *inner, cells[-1].planned),
        outside=tuple(lenders.values()),
        compares=row.compares,
    )


def _left_out(cell: Cell) -> Release:
    why = "left out, since the sweep has run it" if cell.tested else "untestable in the sweep"
    why = "the sweep measured only a small step here" if cell.values else why
    return replace(cell.planned, untestable=cell.unavailable or why)
