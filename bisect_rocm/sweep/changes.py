"""Read a row: which changes its runs show, and what must be done before the others are believed. No I/O."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Literal

from bisect_rocm.journal.finding import Finding
from bisect_rocm.outcomes import Outcome, same_failure
from bisect_rocm.search import Tally, compare
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.sweep.cell_keys import digest_of
from bisect_rocm.sweep.matrix import Cell, Row
from bisect_rocm.verdicts.judge import target_of

# Runs after which a lone failure is a stray. A failure of every other run stays alone in 1 case of 1,024.
_RUNS_TO_CLEAR = 11
# At 2% strays, three failures within those 11 runs come by chance in 1 cell of 3,000 that are run once.
_FAILURES_TO_CONFIRM = 3
# A metric is compared in earnest only where the medians of this many runs differ by this share.
_FIRST_VALUES = 3
_LEAST_GAP = 0.05
# No question gets more runs of one cell, so that every sweep ends. `compare` may ask for 40 values.
_MOST_RUNS = 50

_PASS = Outcome("pass")


@dataclass(frozen=True)
class CellTask:
    """Run the cell once more, or give it all of its release's packages."""

    action: Literal["run", "widen"]
    cell: Cell


@dataclass(frozen=True, kw_only=True)
class OutcomeChange:
    """Confirmed by repeats on both sides. Any cells between the two are untestable."""

    before: Cell
    after: Cell
    was: Outcome
    now: Outcome

    @property
    def is_fix(self) -> bool:
        return self.now.name == "pass"

    @property
    def can_be_hunted(self) -> bool:
        """A hunt would take the machine down again."""
        return not (self.is_fix or self.before.frozen or self.after.frozen)


def read(row: Row, count: int | None = None) -> Iterator[CellTask | OutcomeChange]:
    """What the first `count` cells show, and what they lack. Doing the first step may change the rest."""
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
            yield from _levels(row, before, after)
    if len(cells) == len(row.cells) and stretches[-1]:
        yield from _at_the_end(row, stretches[-1][-1])


def hunt_folder(row: Row, change: OutcomeChange) -> Path:
    ends = change.before, change.after
    key = digest_of([cell.folder.name for cell in row.between(*ends)])
    return row.folder / f"{ends[0].version}-{ends[1].version}-{key}"


def finding_of(row: Row, change: OutcomeChange) -> Finding | None:
    journal = row.hunts.get(hunt_folder(row, change))
    return journal.concluded.finding if journal and journal.concluded else None


def is_refuted(row: Row, change: OutcomeChange) -> bool:
    """The hunt ran both sides afresh, at one time and on one base, so it has the last word."""
    finding = None if change.is_fix else finding_of(row, change)
    status = finding.status if finding else ""
    if finding and finding.metric and change.now.name == "slow":
        # The cells may be of different nights, and a hunt finds differences far smaller than a sweep wants.
        old, new = finding.metric.good, finding.metric.bad
        return not _far_apart(old, new) or _is_better(row, old, new)
    return status == "not_reproduced" or (status == "fails_on_good" and change.was.name == "pass")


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
    wants_values = bool(row.entry.options.metric and cell.passes)
    return wants_values and len(cell.values) < _FIRST_VALUES and len(runs) <= 2 * len(cell.values) + 1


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
            finding = finding_of(row, item)
            index -= bool(finding and finding.status == "fails_on_good")
            cells = cells[:index] + cells[index + 1 :]
            index = max(index, 1)
        else:
            index += 1
    yield from found


def _compared(row: Row, before: Cell, after: Cell) -> CellTask | OutcomeChange | None:
    for failure in after.failures:
        if not any(_alike(row, failure, other) for other in before.failures):
            confirmed = _confirmed(row, failure, after, before)
            if confirmed is True:
                return OutcomeChange(
                    before=before, after=after, was=(*before.failures, _PASS)[0], now=failure
                )
            if confirmed:
                return confirmed
    if before.failures and not after.failures and after.passes:
        confirmed = _confirmed(row, before.failures[0], before, after)
        if confirmed is True:
            return OutcomeChange(before=before, after=after, was=before.failures[0], now=_PASS)
        return confirmed or None
    return None


def _confirmed(row: Row, failure: Outcome, showing: Cell, other: Cell) -> CellTask | bool:
    """Whether one cell has the failure and the other has not. One side is finished before the other."""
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
    if step := CellTask("widen", cell) if sure else _again(cell):
        yield step


def _at_the_end(row: Row, before: Cell) -> Iterator[CellTask | OutcomeChange]:
    """As in a hunt, no_gpu and its like count if the bad end shows just this and the good end passes."""
    if before.failures or not before.passes:
        return
    after = next((cell for cell in row.cells[row.cells.index(before) + 1 :] if target_of(cell.runs)), None)
    if after:
        failure = target_of(after.runs)[0]
        confirmed = _confirmed(row, failure, after, before)
        if confirmed:
            yield (
                OutcomeChange(before=before, after=after, was=_PASS, now=failure)
                if confirmed is True
                else confirmed
            )


def _levels(row: Row, before: Cell, after: Cell) -> Iterator[CellTask | OutcomeChange]:
    old, new = before.values, after.values
    if not _far_apart(median(old[:_FIRST_VALUES]), median(new[:_FIRST_VALUES])):
        return
    levels = compare(old, new, row.settings)
    if levels.status in ("more_good", "more_bad"):
        if step := _again(before if levels.status == "more_good" else after):
            yield step
    elif levels.status == "differ" and _far_apart(levels.good, levels.bad):
        said = f"the metric goes from {levels.good:.4g} to {levels.bad:.4g}"
        slow = Outcome("slow", said, said, "metric")
        change = OutcomeChange(before=before, after=after, was=_PASS, now=slow)
        if _is_better(row, levels.good, levels.bad):
            yield replace(change, was=slow, now=_PASS)
        elif partial := next((cell for cell in (after, before) if cell.may_lack_packages), None):
            yield CellTask("widen", partial)  # a library that lacks its kernels may fall back without a word
        else:
            yield change


def _is_better(row: Row, old: float, new: float) -> bool:
    return row.entry.better == ("higher" if new > old else "lower")


def _far_apart(a: float, b: float) -> bool:
    return abs(a - b) > _LEAST_GAP * min(abs(a), abs(b))


def _again(cell: Cell) -> CellTask | Literal[False]:
    return len(cell.runs) < _MOST_RUNS and not cell.frozen and CellTask("run", cell)


def _alike(row: Row, a: Outcome, b: Outcome) -> bool:
    return same_failure(a, b) or (row.entry.options.match == "any" and "pass" not in (a.name, b.name))


def _tally(row: Row, failure: Outcome, cell: Cell) -> Tally:
    outcomes: Sequence[Outcome] = [run.outcome for run in cell.tested or cell.runs]
    failures = sum(_alike(row, failure, outcome) for outcome in outcomes)
    return Tally(failures, len(outcomes) - failures)
