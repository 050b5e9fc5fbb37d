"""Copy a command's output to its log, within a deadline."""

from __future__ import annotations

import os
import select
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from bisect_rocm.quantities import show_size

# Four times the largest log that the benchmark calls real; past it the output is a runaway loop.
LOG_LIMIT = 8 * 10**9
_KEPT = 10**7
# A process stuck in the GPU driver ignores SIGKILL, so the wait for its last output must end.
KILL_GRACE = 10.0
_PATIENCE = 1.0


Ending = Literal["finished", "timed out", "flooded"]


def pump(pipe: int, log: Path, timeout: float, running: Callable[[], bool] = lambda: True) -> Ending:
    """Copy until the pipe closes, or falls silent with `running` false, or a limit is reached."""
    deadline = time.monotonic() + timeout
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    with log.open("ab", buffering=0) as file:
        while (left := deadline - time.monotonic()) > 0:
            if not poller.poll(1000 * min(left, _PATIENCE)):
                if not running() and not poller.poll(0):
                    return "finished"
                continue
            piece = memoryview(os.read(pipe, 1 << 20))
            if not piece:
                return "finished"
            while piece:
                piece = piece[file.write(piece) :]
            if file.tell() > LOG_LIMIT:
                file.truncate(_KEPT)
                file.write(
                    f"\nbisect-rocm: stopped after {show_size(LOG_LIMIT)} of output, the limit.\n".encode()
                )
                return "flooded"
    return "timed out"
