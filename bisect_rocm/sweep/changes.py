"""Read a row: which changes its runs show, and what must be done before the others are believed. No I/O."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

from bisect_rocm.journal.finding import Finding
from bisect_rocm.outcomes import Outcome
from bisect_rocm.search import Tally
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.store.manifest import digest_of
from bisect_rocm.sweep.matrix import Cell, Row
from bisect_rocm.verdicts.failures import PASS, target_of

# Runs after which a lone failure is a stray. A failure of every other run stays alone in 1 case of 1,024.
_RUNS_TO_CLEAR = 11
# At 2% strays, three failures within those 11 runs come by chance in 1 cell of 3,000 that are run once.
_FAILURES_TO_CONFIRM = 3
# No question gets more runs of one cell, so that every sweep ends. `compare` may ask for 40 values.
_MOST_RUNS = 50


@dataclass(frozen=True)
class CellTask:
    """Run the cell once more, or give it all of its release's packages."""

    action: Literal["run", "widen"]
    cell: Cell


@dataclass(frozen=True, kw_only=True)
class OutcomeChange:
    """A change between two cells, confirmed by repeats of both. Any cells between them are untestable."""

    before: Cell
    after: Cell
    was: Outcome
    now: Outcome

    @property
    def is_fix(self) -> bool:
        return self.now.name == "pass"

    @property
    def can_be_hunted(self) -> bool:
        """Whether it is a regression whose hunt would not take the machine down again."""
        return not (self.is_fix or self.before.frozen or self.after.frozen)


def read(row: Row, count: int | None = None) -> Iterator[CellTask | OutcomeChange]:
    """List what the first `count` cells show, and what they lack. Doing one task may change the rest."""
    cells = row.cells[:count]
    # Nothing is compared across a cell that has yet to run.
    stretches: list[list[Cell]] = [[]]
    for cell in cells:
        if _lacks_runs(row, cell):
            yield CellTask("run", cell)
            stretches.append([])
        elif cell.tested:
            stretches[-1].append(cell)
    for stretch in stretches:
        yield from _outcomes(row, stretch)
        for before, after in pairwise(cell for cell in stretch if cell.values):
            yield from _shifted(row, before, after)
    if len(cells) == len(row.cells) and stretches[-1]:
        yield from _at_the_end(row, stretches[-1][-1])


def hunt_folder(row: Row, change: OutcomeChange) -> Path:
    ends = change.before, change.after
    key = digest_of([cell.folder.name for cell in row.between(*ends)])
    return row.folder / f"{ends[0].version}-{ends[1].version}-{key}"


def hunt_finding(row: Row, change: OutcomeChange) -> Finding | None:
    journal = row.hunts.get(hunt_folder(row, change))
    return journal.concluded.finding if journal and journal.concluded else None


def is_refuted(row: Row, change: OutcomeChange) -> bool:
    """Say whether the change's hunt contradicts it. That ran both sides afresh, so it has the last word."""
    finding = None if change.is_fix else hunt_finding(row, change)
    if not finding:
        return False
    return row.judge.refutes(finding, change.now) or (
        finding.status == "fails_on_good" and change.was.name == "pass"
    )


def _lacks_runs(row: Row, cell: Cell) -> bool:
    runs, once = cell.runs, row.settings.deterministic
    if cell.unavailable or cell.frozen or len(runs) >= _MOST_RUNS:
        return False
    if not runs:
        return True
    if not cell.tested:
        if runs[-1].outcome.name == "no_gpu" and not cell.vouched and any(c.saw_gpu for c in row.cells):
            return True
        another_base = cell.planned.bases[-1:] not in ((), (runs[-1].stack.base,))
        return another_base or (len(runs) < 2 and not once and runs[-1].outcome.name != "skip")
    if once:
        return False
    if cell.has_failed and not cell.failures and len(runs) < _RUNS_TO_CLEAR:
        return True
    return row.judge.wants_runs(runs)


def _outcomes(row: Row, cells: list[Cell]) -> Iterator[CellTask | OutcomeChange]:
    # What the oldest cell shows is no change, but it would hide a real failure of its kind further on.
    if cells and cells[0].failures and cells[0].may_lack_packages and not cells[0].frozen:
        yield from _widened(row, cells[0], cells[0].failures[0])
    found: list[CellTask | OutcomeChange] = []
    index = 1
    while index < len(cells):
        item = _compared(row, cells[index - 1], cells[index])
        found += [item] if item else []
        if isinstance(item, OutcomeChange) and is_refuted(row, item):
            # The side that the hunt contradicts is no witness, or it would hide a later regression.
            finding = hunt_finding(row, item)
            index -= bool(finding and finding.status == "fails_on_good")
            cells = cells[:index] + cells[index + 1 :]
            index = max(index, 1)
        else:
            index += 1
    yield from found


def _compared(row: Row, before: Cell, after: Cell) -> CellTask | OutcomeChange | None:
    for failure in after.failures:
        if not any(map(row.judge.for_failure(failure).is_target, before.failures)):
            confirmed = _confirmed(row, failure, after, before)
            if confirmed is True:
                return OutcomeChange(before=before, after=after, was=(*before.failures, PASS)[0], now=failure)
            if confirmed:
                return confirmed
    if before.failures and not after.failures and after.passes:
        confirmed = _confirmed(row, before.failures[0], before, after)
        if confirmed is True:
            return OutcomeChange(before=before, after=after, was=before.failures[0], now=PASS)
        return confirmed or None
    return None


def _confirmed(row: Row, failure: Outcome, showing: Cell, other: Cell) -> CellTask | bool:
    """Say whether one cell has the failure and the other has not, or what must be done to know that."""
    if not showing.frozen:
        shown = _tally(row, failure, showing)
        if shown.failures < _FAILURES_TO_CONFIRM and not row.settings.deterministic:
            return _again(showing)
        # Only now, so that a stray costs no large download.
        if showing.may_lack_packages and row.cells.index(showing) > row.cells.index(other):
            return CellTask("widen", showing)
    if other.frozen:
        return True
    alike = fails_like(_tally(row, failure, other), _tally(row, failure, showing), row.settings)
    return _again(other) if alike is None else not alike


def _widened(row: Row, cell: Cell, failure: Outcome) -> Iterator[CellTask]:
    sure = row.settings.deterministic or _tally(row, failure, cell).failures > 1
    if task := CellTask("widen", cell) if sure else _again(cell):
        yield task


def _at_the_end(row: Row, before: Cell) -> Iterator[CellTask | OutcomeChange]:
    """Find a change to no_gpu or its like in the newest cells. As in a hunt, it counts only after a pass."""
    if before.failures or not before.passes:
        return
    after = next((cell for cell in row.cells[row.cells.index(before) + 1 :] if target_of(cell.runs)), None)
    if after:
        failure = target_of(after.runs)[0]
        confirmed = _confirmed(row, failure, after, before)
        if confirmed:
            yield (
                OutcomeChange(before=before, after=after, was=PASS, now=failure)
                if confirmed is True
                else confirmed
            )


def _shifted(row: Row, before: Cell, after: Cell) -> Iterator[CellTask | OutcomeChange]:
    """Compare two cells that both pass."""
    shift = row.judge.shift(before.runs, after.runs, row.settings)
    if not shift:
        return
    if not shift.outcome:
        if task := _again(before if shift.rerun_older else after):
            yield task
    elif shift.improved:
        yield OutcomeChange(before=before, after=after, was=shift.outcome, now=PASS)
    elif partial := next((cell for cell in (after, before) if cell.may_lack_packages), None):
        yield CellTask("widen", partial)  # a library that lacks its kernels may fall back without a word
    else:
        yield OutcomeChange(before=before, after=after, was=PASS, now=shift.outcome)


def _again(cell: Cell) -> CellTask | Literal[False]:
    return len(cell.runs) < _MOST_RUNS and not cell.frozen and CellTask("run", cell)


def _tally(row: Row, failure: Outcome, cell: Cell) -> Tally:
    return row.judge.for_failure(failure).count(cell.tested or cell.runs)
