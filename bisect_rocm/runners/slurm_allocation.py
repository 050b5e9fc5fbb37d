"""Keep a Slurm job at hand for a hunt, and run steps in it."""

from __future__ import annotations

import math
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from bisect_rocm.errors import MachineError, Transient, UsageError
from bisect_rocm.progress import Progress
from bisect_rocm.runners import slurm_step
from bisect_rocm.runners.slurm_job import LONGEST_POLL, Queue, outside_any_job, patience, pulsing
from bisect_rocm.runners.slurm_spool import SAID, JobStep, Spool

# Exits 9 with the first of its arguments that the node lacks. Python may be the very one.
_START = """
for path in "$1" "$2"; do [ -e "$path" ] || { echo "$path"; exit 9; }; done
exec "$2" -X utf8 -m "$0" "$1"
"""
_UNSEEN = 9
# Each try waits in the queue, and a cluster that sends the wrong node this often won't stop by itself.
_UNFIT_NODES = 5
# A job that was suspended goes on; any state but these means that it is over.
_ALIVE = ("RUNNING", "SUSPENDED", "STOPPED", "UNKNOWN")


class Allocation:
    """The hunt's current job, which is replaced when it ends or runs short of time."""

    def __init__(self, queue: Queue, spool: Spool, progress: Progress) -> None:
        self.queue, self.spool, self.progress = queue, spool, progress
        self.job = self.node = ""
        # What the first node was. Every later one must have the same GPUs.
        self.machine: dict[str, Any] = {}
        self._ends = self._length = math.inf
        self._longest = 0.0
        self._excluded: dict[str, str] = {}  # node -> why
        self._pulse = ExitStack()

    def require(self, machine: dict[str, Any]) -> None:
        """Accept only nodes with this machine's GPUs. If it is empty, the first node decides."""
        self.machine = machine

    def ensure(self, timeout: float) -> None:
        """Have a job with time for a command. A timeout of hours is no forecast, so half a job will do."""
        needed = min(timeout, max(self._length / 2, 1.5 * self._longest), 0.9 * self._length)
        if self.job:
            state, left, _ = self.queue.look(self.job)
            if state != "UNKNOWN":  # a suspension or an administrator can move the end
                self._ends = time.monotonic() + left
            if state in _ALIVE and self._ends - time.monotonic() >= needed:
                return
        self.release()
        try:
            for _ in range(_UNFIT_NODES):
                if self._acquire():
                    return
                self.release()
            raise self._no_such_node()
        except BaseException:
            self.release()
            raise

    def run(self, step: JobStep, request: dict[str, Any], env: dict[str, str]) -> None:
        """Run a step, until it has a result that can be trusted or was killed for its memory."""
        self._run(step, request, env)
        if "error" in (result := step.result()):
            step.remove()
            self.release()
            raise (UsageError if result["usage"] else Transient)(f"On {result['node']}: {result['error']}")

    def _run(self, step: JobStep, request: dict[str, Any], env: dict[str, str]) -> None:
        job, began, left = self.job, time.monotonic(), self._ends - time.monotonic()
        pulse = {"pulse": str(self.spool.pulse), "interval": patience() / 6}
        step.begin({**request, **pulse, "gpus": bool(self.queue.gres)})
        try:
            code = self._wait_for(step, env)
            state = self.queue.look(job)[0]
            result = step.result()
            if (result and state in _ALIVE) or (request and not result and step.out_of_memory()):
                self._longest = max(self._longest, time.monotonic() - began)
                return
            said = "; ".join(step.said().strip().splitlines()[:2])
            if code == _UNSEEN:
                raise _unshared(step.said().splitlines(), step)
            if time.monotonic() - began >= left >= 0.9 * self._length:
                raise MachineError(
                    f"One command outlasted the whole time of Slurm job {job}. Start a hunt with a longer "
                    "--slurm-time, or with a shorter --timeout if the reproducer hangs."
                )
            why = state if state not in (*_ALIVE, "COMPLETING") else said or state
            self.progress.warn(f"Slurm job {job} was cut short ({why}), which says nothing about the stack.")
            raise Transient(f"Slurm job {job} was cut short ({why}).")
        except BaseException:
            self.release()
            step.remove()
            raise

    def srun(self) -> list[str]:
        # Without --overlap a step would wait while the one before it is cleaned up.
        shape = ["--nodes=1", "--ntasks=1", *self.queue.gres]
        return ["srun", f"--jobid={self.job}", "--overlap", "--export=ALL", "--chdir=/", *shape]

    def release(self) -> None:
        if self.job:
            self.cancel_all()
        else:
            self._pulse.close()

    def cancel_all(self) -> None:
        """End the hunt's jobs, even those that a killed process left."""
        self.queue.cancel()
        self.job = ""
        self._pulse.close()

    def _acquire(self) -> bool:
        """Get a job.

        False means that its node has no working GPU, or another model than the hunt began on.
        """
        step = self.spool.step("survey")
        step.begin({})
        self._pulse.enter_context(pulsing(self.spool.pulse, patience() / 6))
        try:
            self.job = self.queue.submit(self.spool.pulse, list(self._excluded))
        except UsageError as error:
            if self._excluded:
                raise self._no_such_node() from error
            raise
        self._length = self.queue.wait(self.job)
        self._ends = time.monotonic() + self._length
        self._run(step, {}, dict(os.environ))
        result = step.result()
        step.remove()
        self.node = result["node"]
        if not (unfit := result.get("error")):
            self.machine = self.machine or result["machine"]
            if _models(result["machine"]) == _models(self.machine):
                self.progress.say(f"Slurm job {self.job} runs on {self.node}")
                return True
            unfit = (
                f"It has {model(result['machine'])}, and the hunt ran on {model(self.machine)}. "
                "Results from different GPUs can't be pooled."
            )
        self.progress.warn(f"Passing over {self.node}. {unfit}")
        self._excluded[self.node] = unfit
        return False

    def _no_such_node(self) -> MachineError:
        causes = "".join(f"\n  {node}: {cause}" for node, cause in self._excluded.items())
        return MachineError(
            f"Slurm offers no node that will do.{causes}\n"
            "Try again later, or name the nodes with --slurm-partition or --slurm-gpus TYPE:N."
        )

    def _wait_for(self, step: JobStep, env: dict[str, str]) -> int:
        start = ["/bin/sh", "-c", _START, slurm_step.__name__, str(step.folder), sys.executable]
        # In a session of its own and with no pipe to this process, it ends its run even if the hunt dies.
        with (step.folder / SAID).open("wb") as said:
            process = subprocess.Popen(
                [*self.srun(), *start],
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                env=outside_any_job(env),
                start_new_session=True,
            )
        try:
            # srun can wait for ever on a node that has died.
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(LONGEST_POLL)
                if self.queue.look(self.job)[0] not in _ALIVE:
                    return 1
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            process.kill()
            process.wait()


def model(machine: dict[str, Any]) -> str:
    return ", ".join(sorted({gpu["name"] for gpu in machine["gpus"]}))


def _models(machine: dict[str, Any]) -> set[tuple[str, str]]:
    return {(gpu["name"], gpu["gfx"]) for gpu in machine["gpus"]}


def _unshared(said: Sequence[str], step: JobStep) -> MachineError:
    if sys.executable in said:
        return MachineError(
            f"The compute node does not see {sys.executable}. Install bisect-rocm on a shared filesystem."
        )
    return MachineError(
        f"The compute node does not see the cache, {step.folder.parents[3]}. "
        "Set BISECT_ROCM_CACHE to a folder on a filesystem that all nodes share."
    )
