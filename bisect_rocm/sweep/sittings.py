"""Compare only numbers that were measured in one sitting, since a machine's speed varies by night."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from statistics import median

from bisect_rocm.journal.records import Run
from bisect_rocm.search.levels import MOST_RUNS
from bisect_rocm.sweep.matrix import Cell, Row, RowHunt


def side_by_side(row: Row, before: Cell, after: Cell) -> tuple[list[Run], list[Run]] | None:
    """Give two cells' runs of the first sitting that settled how they compare."""
    older, newer = before.by_sitting, after.by_sitting
    pairs = ((older[sitting], runs) for sitting, runs in newer.items() if sitting in older)
    return next((pair for pair in pairs if _to_run(row, *pair) is None), None)


def to_measure(row: Row, before: Cell, after: Cell) -> Cell:
    """Name the cell that must run next, so that the present sitting settles how the two compare."""
    return before if _to_run(row, *(c.by_sitting.get(row.sitting, []) for c in (before, after))) else after


def why_measured(row: Row, before: Cell, after: Cell) -> str:
    """Tell the user why two cells are run again."""
    both = f"{before.version} and {after.version}"
    older, newer = (cell.by_sitting.get(row.sitting, []) for cell in (before, after))
    if any(not _values(runs) or row.judge.wants_runs(runs) for runs in (older, newer)):
        return f"Measuring {both} side by side, since a machine's speed changes from run to run"
    return (
        f"The first numbers of {both} differ, but runs scatter too; repeating both until that is told from "
        f"noise, at most {MOST_RUNS} times each. A steadier benchmark needs fewer runs."
    )


def seem_apart(row: Row, before: Cell, after: Cell) -> bool:
    """Say whether two cells are worth measuring side by side, going by what was known when `after` came."""
    if before.by_sitting.keys() & after.by_sitting.keys():
        return True
    first, newer = next(each for each in after.by_sitting.items() if _values(each[1]))
    older = [runs for sitting, runs in before.by_sitting.items() if sitting < first and _values(runs)]
    return bool(older and row.judge.shift(older[-1], newer, row.settings))


def is_still_slow(row: Row, hunt: RowHunt, last: Cell) -> bool:
    """Say whether no release up to `last` has won back half of what the hunt found to be lost."""
    assert hunt.finding and hunt.finding.metric
    metric, judge = hunt.finding.metric, row.judge.for_report(hunt.finding)
    cells = [cell for cell in row.all_cells if hunt.bad.order <= cell.order <= last.order and cell.values]
    level = metric.bad
    for before, after in pairwise(
        cells if cells and cells[0].order == hunt.bad.order else (hunt.bad, *cells)
    ):
        # If one had left the index before the other came, their own nights are all there is.
        pair = side_by_side(row, before, after) or (before.runs, after.runs)
        if row.judge.shift(*pair, row.settings):
            old, new = (_values(runs, judge.value) for runs in pair)
            level = _carried(level, old, new) if old and new else level
            if not metric.is_slow(level):
                return False
    return True


def typical_values(row: Row) -> dict[Cell, float]:
    """Give each cell the median of one of its sittings: the one that is most in line with the cell before."""
    typical: dict[Cell, float] = {}
    for cell in (cell for cell in row.cells if cell.values):
        medians = [median(values) for runs in cell.by_sitting.values() if (values := _values(runs))]
        expected, before = medians[0], next(reversed(typical), None)
        if before and (pair := side_by_side(row, before, cell)):
            expected = _carried(typical[before], *map(_values, pair))
        typical[cell] = min((abs(each - expected), each) for each in medians)[1]
    return typical


def _to_run(row: Row, older: Sequence[Run], newer: Sequence[Run]) -> bool | None:
    """Give True if the older side must run again, False for the newer one, and None if neither must."""
    lacking = [
        not _values(runs) or (row.judge.wants_runs(runs) and not row.settings.deterministic)
        for runs in (older, newer)
    ]
    if any(lacking):
        return len(older) <= len(newer) if all(lacking) else lacking[0]  # by turns
    shift = row.judge.shift(older, newer, row.settings)
    return shift.rerun_older if shift and not shift.outcome else None


def _carried(level: float, old: Sequence[float], new: Sequence[float]) -> float:
    """Move a level as the number moved from one release to the next."""
    return level * median(new) / median(old) if median(old) else median(new)


def _values(
    runs: Iterable[Run], value_of: Callable[[Run], float | None] = lambda run: run.value
) -> list[float]:
    return [value for value in map(value_of, runs) if value is not None]
