"""Bring one row up to a release: run its cells, confirm their changes, and bisect the regressions."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timezone

from bisect_rocm.errors import BisectError, MachineError
from bisect_rocm.hunt.run_hunt import resume_hunt, start_hunt
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began, Run, Widened
from bisect_rocm.progress import Progress
from bisect_rocm.store.files import remove_folder
from bisect_rocm.sweep.cell_runs import GpuLost, labs, refuse_if_edited
from bisect_rocm.sweep.changes import CellTask, OutcomeChange, hunt_folder, read
from bisect_rocm.sweep.matrix import Row
from bisect_rocm.sweep.plan_matrix import as_problem, has_begun
from bisect_rocm.versions.version import Version


def has_work(row: Row, release: Version) -> bool:
    return not row.error and any(_work(row, release))


def advance(row: Row, release: Version, progress: Progress) -> Row:
    """What stops the row is left in its `error`. Nothing of that is stored, so the next sweep goes on."""
    try:
        while work := next(_work(row, release), None):
            if isinstance(work, CellTask):
                _run_cells(row, release, progress)
            else:
                _bisect(row, work, progress)
    except (BisectError, OSError) as error:
        row.error = error if isinstance(error, GpuLost) else as_problem(error)
        progress.warn(str(row.error))
    return row


def _work(row: Row, release: Version) -> Iterator[CellTask | OutcomeChange]:
    """The steps come first, since they may yet move a change to another release."""
    items = list(read(row, sum(Version.parse(cell.version) <= release for cell in row.cells)))
    yield from (item for item in items if isinstance(item, CellTask))
    for item in items:
        if isinstance(item, OutcomeChange) and item.can_be_hunted and hunt_folder(row, item) not in row.hunts:
            yield item


def _run_cells(row: Row, release: Version, progress: Progress) -> None:
    with labs(row, progress) as lab_of:
        while isinstance(step := next(_work(row, release), None), CellTask):
            lab = lab_of(step.cell)
            if step.action == "widen":
                lab.widen()
            elif lab.run_once():
                row.new_runs += 1
            elif step.cell.unavailable:
                progress.warn(f"{step.cell.version} is untestable. {step.cell.unavailable}")
        usable = [cell for cell in row.cells if not cell.unavailable]
        if usable and all(cell.runs and cell.runs[-1].outcome.name == "no_gpu" for cell in usable):
            # No release can vouch for the GPU, so it may be the machine that is at fault.
            said = usable[-1].runs[-1].outcome.signature
            for cell in usable:
                lab_of(cell).supply.widen(Widened(voids_runs=True))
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
    row.hunts[folder] = journal
    row.new_runs += sum(1 for _ in journal.all(Run)) - earlier


def _planned(row: Row, change: OutcomeChange) -> Began:
    """A hunt on the very images, packages and GPU model that the cells ran on."""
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
