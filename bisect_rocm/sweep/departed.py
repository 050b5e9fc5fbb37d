"""Follow the regressions whose releases can no longer be had, such as nightlies that left the index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bisect_rocm.outcomes import Outcome
from bisect_rocm.search.resemblance import fails_like
from bisect_rocm.sweep.failure_sets import failures_in, in_step, shared, unlike
from bisect_rocm.sweep.matrix import Cell, Row, RowHunt
from bisect_rocm.sweep.sittings import is_still_slow


def still_failing(row: Row) -> Iterator[tuple[RowHunt, list[Outcome]]]:
    """List the hunts of departed releases, each with those of its failures that have lasted until now."""
    later: list[Outcome] = []
    for hunt in reversed(row.departed_hunts):
        present = [cell for cell in row.cells if cell.runs and cell.order >= hunt.bad.order]
        if not present:
            continue
        lasting = _lasting(row, hunt, present[-1])
        if hunt.finding and hunt.finding.faults_passes:
            # Slowdowns add up, so only a second hunt of the same one replaces it.
            twice = any(h.bad.version == hunt.bad.version for h in _after(row.departed_hunts, hunt))
            lasting = [] if twice else lasting
        else:
            lasting = unlike(row.judge, lasting, later)
            later += hunt.failures
        if lasting:
            yield hunt, lasting


def explained(row: Row, before: Cell, after: Cell) -> list[Outcome]:
    """List the failures that are known to have started between two cells, in a release that has departed."""
    inside = (h for h in row.departed_hunts if before.order <= h.good.order and h.bad.order <= after.order)
    return [failure for hunt in inside for failure in _lasting(row, hunt, after)]


def _after(hunts: Sequence[RowHunt], hunt: RowHunt) -> Sequence[RowHunt]:
    return hunts[hunts.index(hunt) + 1 :]


def _lasting(row: Row, hunt: RowHunt, last: Cell) -> list[Outcome]:
    """List the hunt's failures that no release up to `last` was shown to be free of."""
    if hunt.finding and hunt.finding.metric:
        return hunt.failures if is_still_slow(row, hunt, last) else []
    cells = [cell for cell in row.all_cells if hunt.bad.order <= cell.order <= last.order and cell.runs]
    if hunt.finding and hunt.finding.faults_passes:
        good = hunt.good.located_runs
        shifts = (row.judge.shift(good, cell.located_runs, row.settings) for cell in cells if cell.passes)
        return hunt.failures if all(shifts) else []
    # A release that ends early in another way may only hide the failure.
    telling = [cell for cell in cells if cell.got_through]
    runs = [run for cell in (hunt.bad, *telling) for run in cell.runs]
    lasting = []
    for group in in_step(hunt.failures, runs):
        judge = hunt.good.judge_beside(row.judge).for_failure(group[0])
        failing = judge.count(hunt.bad.runs)
        if all(fails_like(judge.count(cell.runs), failing, row.settings) is not False for cell in telling):
            lasting += group
    present = (run for cell in cells if cell in row.cells for run in cell.runs)
    return shared(row.judge, lasting, failures_in(present))
