"""Run a local command so that nothing it starts outlives it, or this process."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bisect_rocm.processes.output import KILL_GRACE, Ending, drain, pump

# Descendants inherit it, so it finds those that left the process group, even after a `kill -9` of the hunt.
MARK = "BISECT_ROCM_MARK"

# Standard input is a pipe that only this process holds open, so it closes however this process ends.
# The command is killed then. The guard adopts every orphan, even a daemon that has changed its session and
# overwritten its environment. It kills them generation by generation, and reaps them while it waits for
# `sleep`, since a script that checks on its old server by `kill -0` would take a zombie for alive.
_GUARD = """
exec 3<&0 </dev/null 2>/dev/null
kill_children() {
    read -r self _ </proc/self/stat
    read -r children </proc/$$/task/$$/children
    for child in $children; do [ $child = $self ] || kill -9 $child; done
    [ -n "$children" ]
}
(read -r _ <&3; kill_children && sleep 2; kill -9 0) >/dev/null &
(exec "$@" 2>&1 3<&-)
echo $? >"$0"
kill -9 $!; wait $!
rounds=0
while [ $((rounds += 1)) -lt 200 ] && kill_children; do sleep 0.01; done
kill -9 0
"""
_GUARD_TIME = 5.0
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl


@dataclass(frozen=True)
class Exit:
    """How a command ended."""

    code: int | None  # 128 + N for signal N
    timed_out: bool = False
    flooded: bool = False  # stopped at the limit of a log
    oom_killed: bool | None = None  # None if there is no engine to ask
    # From a runner that works on another machine: the time without any wait, and what a Watch saw there.
    seconds: float | None = None
    temperature: float | None = None
    kernel_log: tuple[str, ...] = ()


def stopped(ending: Ending) -> Exit:
    """Describe a command that had to be killed. One that printed the awaited line counts as exit 0."""
    return Exit(
        0 if ending == "reached" else None, timed_out=ending == "timed out", flooded=ending == "flooded"
    )


def run_local(
    argv: Sequence[str],
    *,
    hunt: str,
    folder: Path,
    log: Path,
    timeout: float,
    env: Mapping[str, str],
    until: str = "",
) -> Exit:
    mark = f"{hunt}/{uuid.uuid4().hex}"
    status = folder / "status"
    status.unlink(missing_ok=True)
    process = subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, str(status), *argv],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**env, MARK: mark},
        start_new_session=True,
        preexec_fn=lambda: _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
    )
    assert process.stdin and process.stdout
    with process.stdin, process.stdout:
        try:
            ending = pump(process.stdout.fileno(), log, timeout, lambda: process.poll() is None, until)
        finally:
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GUARD_TIME)
            if process.returncode is None:  # the command may have stopped its guard
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            kill_marked(mark)
            with suppress(subprocess.TimeoutExpired):
                process.wait(KILL_GRACE)
        if ending != "finished":
            drain(process.stdout.fileno(), log, ending, lambda: False)
            return stopped(ending)
    code = read_status(status)
    # No status means that the command signalled its whole group, guard included.
    return Exit(code if code is not None else 128 + abs(process.returncode))


def read_status(path: Path) -> int | None:
    try:
        return int(path.read_text())
    except (FileNotFoundError, ValueError):
        return None


def kill_marked(mark: str) -> None:
    """Kill this user's processes whose mark starts with `mark`."""
    needle = f"\0{MARK}={mark}".encode()
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/environ", "rb") as environ:
            if needle in b"\0" + environ.read():
                os.kill(int(name), signal.SIGKILL)
