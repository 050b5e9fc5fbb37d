"""One sweep, from its lock to its announcements."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.progress import Progress
from bisect_rocm.sweep.history import History, locked_history
from bisect_rocm.sweep.matrix import Row, release_order
from bisect_rocm.sweep.outputs import write_outputs
from bisect_rocm.sweep.plan_matrix import lay_out
from bisect_rocm.sweep.results import Reading, Regression, Results
from bisect_rocm.sweep.sweep_config import Sweep
from bisect_rocm.sweep.workers import Workers

# Each job that waits for Slurm is a process of about 80 MB on the submitting node.
_SLURM_JOBS = 16


@contextmanager
def run_sweep(sweep: Sweep, jobs: int | None, progress: Progress) -> Iterator[Results]:
    """Run a sweep. A regression stays new until the caller has shown the results and left the block."""
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs {jobs} would run nothing. Give 1 or more.")
    jobs = jobs or (_SLURM_JOBS if all(entry.options.slurm for entry in sweep.entries) else 1)
    with locked_history(sweep.folder) as history:
        try:
            rows = lay_out(sweep, jobs, progress)
            _fill_in(rows, min(jobs, len(rows)), progress)
            reading = Reading(rows, history, sweep.folder)
            write_outputs(reading.results, reading.logs, sweep.folder)
            if sweep.on_regression and not _notify(sweep, reading, history, progress):
                write_outputs(reading.results, {}, sweep.folder)
            yield reading.results
        except KeyboardInterrupt:
            raise KeyboardInterrupt("Nothing is lost. The same command goes on from here.") from None
        for regression, announcement, _ in reading.finished:
            if regression.new:
                history.append(announcement)


def _fill_in(rows: list[Row], jobs: int, progress: Progress) -> None:
    """Fill the matrix release by release, so that one download serves every reproducer."""
    order = release_order(rows)
    with closing(Workers(jobs, progress)) as workers:
        for count in range(1, len(order) + 1):
            workers.advance(rows, frozenset(order[:count]))
    for row in rows:
        passed = [cell for cell in row.cells if cell.passes]
        if row.judge.measure and passed and not any(cell.values for cell in passed):
            row.stop(
                UsageError(
                    f"`metric` finds no number in the output of any release. Compare it with the log of "
                    f"{passed[-1].version}."
                )
            )


def _notify(sweep: Sweep, reading: Reading, history: History, progress: Progress) -> bool:
    """Run on_regression wherever it is due, until it has once succeeded. False if it failed."""
    succeeded = True
    for regression, announcement, same in reading.finished:
        owed, notified = replace(announcement, kind="owed"), replace(announcement, kind="notified")
        if regression.new and not history.has(owed, same):
            history.append(owed)
        if regression.issue or not history.has(owed, same) or history.has(notified, same):
            continue
        progress.working("")
        if code := _call(sweep, regression):
            said = f"on_regression exited {code}. The next sweep runs it again."
            reading.results.add_problem(regression.reproducer, said, MachineError.exit_code)
            succeeded = False
        else:
            history.append(notified)
    return succeeded


def _call(sweep: Sweep, regression: Regression) -> int:
    report = (sweep.folder / (regression.report or "sweep.html")).with_suffix(".md")
    return subprocess.call(
        f"{sweep.on_regression.strip()} {shlex.quote(str(report))}",
        shell=True,
        cwd=sweep.home,
        env={**os.environ, "BISECT_ROCM_REPRODUCER": regression.reproducer},
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
    )
