"""Tell a failure that a release brought from one that every release would show tonight. No I/O."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from bisect_rocm.journal.records import Run
from bisect_rocm.outcomes import Outcome
from bisect_rocm.sweep.failure_sets import failures_in, shared, shown_in, unlike
from bisect_rocm.sweep.matrix import Cell, Row
from bisect_rocm.verdicts.failures import without

# Failures in a row, shared between two witnesses, that mean an outage. A bug that strikes every other run,
# and that they had missed by luck, gives that in 1 case of 1,024.
_FAILURES_IN_A_ROW = 10


@dataclass(frozen=True, kw_only=True)
class Outage:
    """Releases that were free of a failure now show it in every run."""

    failure: Outcome
    witness: Cell
    since: int  # the turn of the first run that showed it


@dataclass(frozen=True)
class FalseStart:
    """Every run of the earlier sweeps had a failure that none of their releases shows tonight."""

    failure: Outcome


def check_start(row: Row) -> Cell | FalseStart | None:
    """Find the cell that must run to show that the row began in an outage, or that outage."""
    tonight = [run for cell in row.cells for run in cell.runs if cell.turn(run)]
    earlier = [run for cell in row.cells for run in cell.runs if not cell.turn(run)]
    if not tonight or not earlier or not (gone := _in_every(earlier)):
        return None
    if not (gone := without(gone, shown_in(tonight))):
        return None
    if unasked := [cell for cell in row.cells if cell.runs and not cell.turn(cell.runs[-1])]:
        return unasked[-1] if unasked[-1].can_run else None
    # If all of them have another failure now, the outage may as well be tonight's.
    return None if without(_in_every(tonight), shown_in(earlier)) else FalseStart(gone[0])


def _in_every(runs: Sequence[Run]) -> list[Outcome]:
    common = failures_in(runs[:1])
    for run in runs[1:]:
        lacking = set(without(common, shown_in([run])))
        common = [failure for failure in common if failure not in lacking]
    return common


def check_world(row: Row, cells: Sequence[Cell]) -> Cell | Outage | None:
    """Find the cell that must run to show that the world is as it was, or the outage that was shown."""
    usable = [cell for cell in cells if cell.tested and cell.can_run]
    # Newest first, or each witness that fails would call its own witnesses, back to the oldest release.
    for index, cell in reversed(list(enumerate(cells))):
        if cell.runs and cell.turn(cell.runs[-1]) and not cell.frozen:
            older = [other for other in reversed(cells[:index]) if other in usable]
            newer = [other for other in cells[index + 1 :] if other in usable]
            if found := _checked(row, cell, older, newer):
                return found
    return None


def _checked(row: Row, cell: Cell, older: list[Cell], newer: list[Cell]) -> Cell | Outage | None:
    judge, shown = (*older, cell)[0].judge_beside(row.judge), failures_in(cell.runs[-1:])
    if not shown:
        # What looks like a fix may be the end of an outage that no earlier run could expose.
        stale = older and older[0].failures and not older[0].turn(older[0].runs[-1])
        return older[0] if stale else None
    streak = list(
        takewhile(
            lambda run: cell.turn(run) and not unlike(judge, shown, failures_in([run])), cell.runs[::-1]
        )
    )
    since = cell.turn(streak[-1]) if streak else cell.turn(cell.runs[-1])

    def earlier(other: Cell) -> list[Outcome]:
        return failures_in(run for run in other.runs if other.turn(run) < since)

    # A newer release says something only about a cell that has itself changed its mind.
    others = older or (newer if cell.turn(cell.runs[0]) < since else [])
    others = [other for other in others[:2] if other.turn(other.runs[0]) < since]
    news = unlike(judge, shown, [*earlier(others[0]), *earlier(cell)]) if others else []
    if not news:
        return None
    witnesses = [other for other in others if not shared(judge, news, earlier(other))]
    for witness in witnesses[: 1 if row.settings.deterministic else None]:
        later = [run for run in witness.runs if witness.turn(run) > since]
        if not all(shared(judge, news, failures_in([run])) for run in later):
            return None
        if len(later) < (1 if row.settings.deterministic else _FAILURES_IN_A_ROW // len(witnesses)):
            return witness
    failure = shared(judge, news, failures_in(witnesses[0].runs[-1:]))[0]
    turns = (c.turn(run) for c in row.cells for run in c.runs if shared(judge, [failure], failures_in([run])))
    return Outage(failure=failure, witness=witnesses[0], since=min(filter(None, turns)))
