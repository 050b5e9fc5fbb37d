"""Stop a hunt at --max-runs or --max-time."""

from __future__ import annotations

import time

from bisect_rocm.errors import BudgetSpent
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Concluded, Record, Resumed, Run
from bisect_rocm.stacks.resources import Resources


class Budget:
    """Counts a hunt's runs and time. One that is resumed after it spent its budget gets the same again."""

    def __init__(self, resources: Resources, journal: Journal) -> None:
        self._resources, self._journal = resources, journal
        elapsed, self._granted = 0.0, 0.0
        for record in journal.records:
            if isinstance(record, Run):
                elapsed = record.elapsed
            elif _renews(record):
                self._granted = elapsed
        self._began = time.monotonic() - elapsed

    @property
    def elapsed(self) -> float:
        """The hunt's working time, without that between a stop and a resume."""
        return time.monotonic() - self._began

    def check(self) -> None:
        options, max_time = self._resources.options, self._resources.values.max_time
        if options.max_runs and self._runs() >= options.max_runs:
            raise BudgetSpent(f"--max-runs {options.max_runs} is spent")
        if max_time and self.elapsed - self._granted >= max_time:
            raise BudgetSpent(f"--max-time {options.max_time} is spent")

    def _runs(self) -> int:
        count = 0
        for record in reversed(self._journal.records):
            if _renews(record):
                break
            count += isinstance(record, Run)
        return count


def _renews(record: Record) -> bool:
    return (
        record.has_budget
        if isinstance(record, Resumed)
        else isinstance(record, Concluded) and record.stage == "hunt"
    )
