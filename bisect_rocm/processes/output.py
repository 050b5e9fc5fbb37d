"""Copy a command's output to its log, within a deadline."""

from __future__ import annotations

import os
import select
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from bisect_rocm.processes.awaited_line import AwaitedLine
from bisect_rocm.quantities import show_size

# Four times the largest log that the benchmark calls real; past it the output is a runaway loop.
LOG_LIMIT = 8 * 10**9
_KEPT = 10**7
# A process stuck in the GPU driver ignores SIGKILL, so the wait for its last output must end.
KILL_GRACE = 10.0
_PATIENCE = 1.0


Ending = Literal["finished", "reached", "timed out", "flooded"]


def pump(
    pipe: int, log: Path, timeout: float, running: Callable[[], bool] = lambda: True, until: str = ""
) -> Ending:
    """Copy until the pipe closes, or falls silent with `running` false, or a limit is reached.

    A line that matches `until` is the last one to be copied.
    """
    deadline, awaited = time.monotonic() + timeout, AwaitedLine(until) if until else None
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    with log.open("ab", buffering=0) as file:
        while (left := deadline - time.monotonic()) > 0:
            if poller.poll(1000 * min(left, _PATIENCE)):
                piece = os.read(pipe, 1 << 20)
                finished = not piece
            else:
                piece, finished = b"", not running() and not poller.poll(0)
            end = awaited.end_in(piece, last=finished) if awaited else None
            unwritten = memoryview(piece)[:end]
            while unwritten:
                unwritten = unwritten[file.write(unwritten) :]
            if end is not None:
                return "reached"
            if finished:
                return "finished"
            if file.tell() > LOG_LIMIT:
                file.truncate(_KEPT)
                file.write(
                    f"\nbisect-rocm: stopped after {show_size(LOG_LIMIT)} of output, the limit.\n".encode()
                )
                return "flooded"
    return "timed out"


def drain(pipe: int, log: Path, ending: Ending, running: Callable[[], bool] = lambda: True) -> None:
    """Take the last output of a command that was killed. What follows the awaited line is dropped."""
    pump(pipe, Path(os.devnull) if ending == "reached" else log, KILL_GRACE, running)
