"""Read a row: which changes its runs show, and what must be done before the others are believed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

from bisect_rocm.journal.release_names import file_name
from bisect_rocm.outcomes import Outcome
from bisect_rocm.search import Tally
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.store.manifest import digest_of
from bisect_rocm.sweep.departed import explained
from bisect_rocm.sweep.failure_sets import failures_in, in_step, shared, unlike
from bisect_rocm.sweep.matrix import Cell, Row, RowHunt, broke_down
from bisect_rocm.sweep.sittings import seem_apart, side_by_side, to_measure, why_measured
from bisect_rocm.verdicts.failures import PASS, is_failure, target_of
from bisect_rocm.verdicts.judge import Judge

# Runs after which a lone failure is a stray. A failure of every other run stays alone in 1 case of 1,024.
_RUNS_TO_CLEAR = 11
# At 2% strays, three failures within those 11 runs come by chance in 1 cell of 3,000 that are run once.
_FAILURES_TO_CONFIRM = 3
# Runs that break down before a release is untestable. If every other one does, that happens in 1 case of 32.
_BREAKDOWNS = 5


@dataclass(frozen=True)
class CellTask:
    """Run the cell once more, or give it all of its release's packages."""

    action: Literal["run", "widen"]
    cell: Cell
    # What the user is told of a repeat.
    why: str = ""


@dataclass(frozen=True, kw_only=True)
class OutcomeChange:
    """A change between two cells, confirmed by repeats of both.

    Any cells between them are untestable, or each hold only a small part of a metric's change.
    """

    before: Cell
    after: Cell
    was: Outcome
    # What starts there, the commonest first. It is empty for a fix.
    failures: tuple[Outcome, ...] = ()

    @property
    def now(self) -> Outcome:
        return (*self.failures, PASS)[0]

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
            yield CellTask("run", cell, _is_it_a_stray(cell) if cell.has_failed else "")
            stretches.append([])
        elif cell.tested:
            stretches[-1].append(cell)
    for stretch in stretches:
        yield from _outcomes(row, stretch)
        yield from _shifts(row, [cell for cell in stretch if cell.values or (row.compares and cell.passes)])
    if len(cells) == len(row.cells) and stretches[-1]:
        yield from _at_the_end(row, stretches[-1][-1])


def hunt_folder(row: Row, change: OutcomeChange) -> Path:
    ends = change.before, change.after
    key = digest_of([cell.folder.name for cell in row.between(*ends)])
    return row.folder / f"{file_name(ends[0].version)}-{file_name(ends[1].version)}-{key}"


def hunt_of(row: Row, change: OutcomeChange) -> RowHunt | None:
    hunt = None if change.is_fix else row.hunts.get(hunt_folder(row, change))
    return hunt if hunt and not hunt.is_outdated else None


def is_confirmed(row: Row, change: OutcomeChange) -> bool:
    """Say whether the change's hunt bears it out. That ran both sides afresh, so it has the last word."""
    hunt = hunt_of(row, change)
    return bool(hunt and hunt.finding and hunt.confirms and not row.judge.refutes(hunt.finding, change.now))


def awaits_hunt(row: Row, change: OutcomeChange) -> bool:
    """Say whether the change's hunt is yet to begin, or was stopped before it could tell."""
    hunt = hunt_of(row, change)
    unsettled = not hunt or not hunt.finding or (hunt.finding.budget_spent and not hunt.confirms)
    return change.can_be_hunted and unsettled


def _false_witness(row: Row, change: OutcomeChange) -> Cell | None:
    """Find the side that the hunt did not bear out. As a witness it could hide a later regression."""
    hunt = hunt_of(row, change)
    if not hunt or not hunt.finding or awaits_hunt(row, change) or is_confirmed(row, change):
        return None
    if hunt.finding.status == "fails_on_good":
        return change.before if change.was.name == "pass" else None
    # If the older side's own failure is in the way, a hunt to any later release would end alike.
    return change.after if change.before.got_through or hunt.finding.status == "not_reproduced" else None


def _lacks_runs(row: Row, cell: Cell) -> bool:
    runs, once = cell.runs, row.settings.deterministic
    if not cell.can_run:
        return False
    if not runs:
        return True
    if not cell.tested:
        if runs[-1].outcome.name == "no_gpu" and not cell.vouched and any(c.saw_gpu for c in row.cells):
            return True
        another_base = cell.planned.bases[-1:] not in ((), (runs[-1].stack.base,))
        tries = _BREAKDOWNS if cell.turns and broke_down(runs[-1]) else 2
        return another_base or (len(runs) < tries and not once and runs[-1].outcome.name != "skip")
    if once:
        return False
    if len(runs) < _RUNS_TO_CLEAR and _has_lone_failure(row, cell):
        return True
    return not cell.values and row.judge.wants_runs(runs)


def _has_lone_failure(row: Row, cell: Cell) -> bool:
    """Say whether a failure has shown too seldom to count, and may yet be more than a stray."""
    if not (failures := cell.failures):
        return cell.has_failed
    # Beside a failure that ends the run, another one is only a stray.
    seen = failures_in(run for run in cell.tested if run.went_to_the_end)
    if not (lone := unlike(row.judge, filter(is_failure, seen), failures)):
        return False
    older = (run for other in row.cells[: row.cells.index(cell)] for run in other.tested)
    return bool(unlike(row.judge, lone, failures_in(older)))


def _outcomes(row: Row, cells: list[Cell]) -> Iterator[CellTask | OutcomeChange]:
    # What the oldest cell shows is no change, but it would hide a real failure of its kind further on.
    if cells and cells[0].failures and cells[0].may_lack_packages and not cells[0].frozen:
        yield from _widened(row, cells[0], cells[0].failures[0])
    found: list[CellTask | OutcomeChange] = []
    index = 1
    while index < len(cells):
        item = _compared(row, cells[:index], cells[index])
        found += [item] if item else []
        if isinstance(item, OutcomeChange) and (dropped := _false_witness(row, item)):
            index = max(index - (dropped is item.before), 1)
            cells = [cell for cell in cells if cell is not dropped]
        else:
            index += 1
    yield from found


def _compared(row: Row, older: list[Cell], after: Cell) -> CellTask | OutcomeChange | None:
    before, shown = older[-1], after.failures
    known = [*before.failures, *explained(row, before, after)]
    judge, started = before.judge_beside(row.judge), list[Outcome]()
    departed = (cell for cell in row.all_cells if cell.order < older[0].order and cell in row.departed)
    if news := unlike(judge, shown, known):
        news = _not_merely_hidden(judge, news, [*(cell for cell in departed if cell.tested), *older])
    for group in in_step(news, (*before.runs, *after.runs)):
        confirmed = _confirmed(row, group[0], after, before)
        if isinstance(confirmed, CellTask):
            return confirmed
        started += group if confirmed else []
    if started:
        # A release that always breaks down in this way looks untestable.
        first = next(
            c for c in row.between(before, after)[1:] if c is after or _only_shows(judge, c, started)
        )
        was = (*before.failures, PASS)[0]
        return OutcomeChange(before=before, after=first, was=was, failures=tuple(started))
    if before.failures and not shown and after.passes:
        confirmed = _confirmed(row, before.failures[0], before, after)
        if confirmed is True:
            return OutcomeChange(before=before, after=after, was=before.failures[0])
        return confirmed or None
    return None


def _not_merely_hidden(judge: Judge, failures: list[Outcome], older: list[Cell]) -> list[Outcome]:
    """Leave out what an older cell showed, unless a cell since has got further than that one."""
    whole = next((cell for cell in reversed(older) if cell.got_through), None)
    since = older[older.index(whole) if whole else 0 :]
    got_past: list[Outcome] = []
    for index in reversed(range(len(since))):
        cell, later = since[index], since[index + 1 :]
        if again := shared(judge, failures, cell.failures):
            failures = [failure for failure in failures if failure not in again]
            if whole and cell is not whole and any(each.reach(whole) > cell.reach(whole) for each in later):
                got_past += again
    return [*failures, *got_past]


def _only_shows(judge: Judge, cell: Cell, failures: list[Outcome]) -> bool:
    return bool(cell.runs and not cell.tested and not unlike(judge, failures, failures_in(cell.runs)))


def _confirmed(row: Row, failure: Outcome, showing: Cell, other: Cell) -> CellTask | bool:
    """Say whether one cell has the failure and the other has not, or what must be done to know that."""
    judge = other.judge_beside(row.judge)
    if not showing.frozen:
        shown = _tally(judge, failure, showing)
        if shown.failures < _FAILURES_TO_CONFIRM and not row.settings.deterministic:
            return _again(showing, _is_it_a_stray(showing))
        # Only now, so that a stray costs no large download.
        if showing.may_lack_packages and row.cells.index(showing) > row.cells.index(other):
            return CellTask("widen", showing)
    if other.frozen:
        return True
    alike = fails_like(_tally(judge, failure, other), _tally(judge, failure, showing), row.settings)
    why = f"Repeating {other.version}, to make sure that it lacks the failure of {showing.version}"
    return _again(other, why) if alike is None else not alike


def _widened(row: Row, cell: Cell, failure: Outcome) -> Iterator[CellTask]:
    sure = row.settings.deterministic or _tally(row.judge, failure, cell).failures > 1
    if task := CellTask("widen", cell) if sure else _again(cell, _is_it_a_stray(cell)):
        yield task


def _at_the_end(row: Row, before: Cell) -> Iterator[CellTask | OutcomeChange]:
    """Find a change to no_gpu or its like in the newest cells. An older one must have got through."""
    if not any(cell.got_through for cell in row.all_cells if cell.order <= before.order):
        return
    after = next((cell for cell in row.cells[row.cells.index(before) + 1 :] if target_of(cell.runs)), None)
    known = [*before.failures, *explained(row, before, after)] if after else []
    if after and (new := unlike(row.judge, target_of(after.runs)[:1], known)):
        confirmed = _confirmed(row, new[0], after, before)
        if confirmed is True:
            was = (*before.failures, PASS)[0]
            yield OutcomeChange(before=before, after=after, was=was, failures=(new[0],))
        elif confirmed:
            yield confirmed


def _shifts(row: Row, cells: list[Cell]) -> Iterator[CellTask | OutcomeChange]:
    """Compare each cell with the one before. Small steps of a metric add up, from its last change on."""
    start = cells[0] if cells else None
    hunted = [(hunt.good.order, hunt.bad.order) for hunt in row.departed_hunts]
    for before, after in pairwise(cells):
        found = list(_shifted(row, before, after))
        is_listed = any(good < after.order and before.order < bad for good, bad in hunted)
        if start and start is not before and row.judge.measure and not (found or is_listed):
            found = list(_shifted(row, start, after)) if seem_apart(row, start, after) else []
        start = after if found or is_listed else start
        yield from found


def _shifted(row: Row, before: Cell, after: Cell) -> Iterator[CellTask | OutcomeChange]:
    """Compare two cells that both pass."""
    if any(failure.name in ("slow", "differs") for failure in explained(row, before, after)):
        return
    pair = (
        side_by_side(row, before, after) if row.judge.measure else (before.located_runs, after.located_runs)
    )
    if not pair:
        if task := _again(to_measure(row, before, after), why_measured(row, before, after)):
            yield task
        return
    if not (shift := row.judge.shift(*pair, row.settings)):
        return
    if not shift.outcome:
        why = (
            f"The output of {before.version} and {after.version} differs; repeating both, to rule out chance"
        )
        if task := _again(before if shift.rerun_older else after, why):
            yield task
    elif shift.improved:
        yield OutcomeChange(before=before, after=after, was=shift.outcome)
    elif partial := next((cell for cell in (after, before) if cell.may_lack_packages), None):
        yield CellTask("widen", partial)  # a library that lacks its kernels may fall back without a word
    else:
        yield OutcomeChange(before=before, after=after, was=PASS, failures=(shift.outcome,))


def _again(cell: Cell, why: str) -> CellTask | Literal[False]:
    return cell.can_run and CellTask("run", cell, why)


def _is_it_a_stray(cell: Cell) -> str:
    return f"Repeating {cell.version}, to see whether its failure comes again"


def _tally(judge: Judge, failure: Outcome, cell: Cell) -> Tally:
    return judge.for_failure(failure).count(cell.tested or cell.runs)
