"""Send another runner's commands to Slurm: one job for the hunt, and one job step a command."""

from __future__ import annotations

import math
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bisect_rocm.images.apptainer_program import PREFIXES
from bisect_rocm.machine.gpus import Gpu
from bisect_rocm.net.retry import retrying
from bisect_rocm.processes.local import Exit
from bisect_rocm.progress import Progress
from bisect_rocm.runners import slurm_step
from bisect_rocm.runners.apptainer import ApptainerSession
from bisect_rocm.runners.host import HostSession
from bisect_rocm.runners.runner import Place, Runner, Session
from bisect_rocm.runners.slurm_allocation import Allocation, model
from bisect_rocm.runners.slurm_job import Queue, outside_any_job
from bisect_rocm.runners.slurm_spool import Spool

# Slurm's choice of GPUs is known only on the node, and Apptainer lets in no variable without this prefix.
_PASS_ON = "".join(
    f'[ -z "${name}" ] || export {prefix}ENV_{name}="${name}"\n'
    for name in slurm_step.GPU_CHOICES
    for prefix in PREFIXES
)
_PASS_ON += 'exec "$@"'


class SlurmRunner(Runner):
    """Runs on a cluster's nodes. Images are still got on this machine, which has the network."""

    def __init__(self, inner: Runner, hunt: str, queue: Queue, spool: Spool, progress: Progress) -> None:
        self.inner, self.hunt, self.spool = inner, hunt, spool
        self.name, self.images = inner.name, inner.images
        self.allocation = Allocation(queue, spool, progress)
        self._claimed: Path | None = None

    def survey(self, known: dict[str, Any]) -> tuple[Sequence[Gpu], dict[str, Any]]:
        self.allocation.require(known)
        if not known:
            retrying()(self.allocation.ensure, 0)
        machine = self.allocation.machine
        return [Gpu(g["index"], g["gfx"], g["name"], "", True) for g in machine["gpus"]], machine

    def claim(self, log: Path) -> bool:
        step = self.spool.step(log.name)
        self._claimed = log if "exit" in step.result() else None
        self.spool.tidy(keep=step if self._claimed else None)
        return bool(self._claimed)

    def take_claim(self, log: Path) -> bool:
        """Say whether this command's result was claimed. A claim serves once."""
        if claimed := self._claimed == log:
            self._claimed = None
        return claimed

    def open(self, place: Place) -> Session:
        return SlurmSession(self, place)

    def clear(self) -> None:
        self.allocation.cancel_all()
        self.spool.tidy(keep_ended=True)
        self.inner.clear()


class SlurmSession(Session):
    """One stack of the inner runner, whose commands are sent to a node."""

    def __init__(self, runner: SlurmRunner, place: Place) -> None:
        inner = runner.inner.open(place)
        assert isinstance(inner, HostSession | ApptainerSession), "only a command line can be sent to a node"
        self.runner, self.allocation, self.place, self.inner = runner, runner.allocation, place, inner
        self.folder, self.shared, self.rocm, self.roots = inner.folder, inner.shared, inner.rocm, inner.roots
        self.disposable, self.env = inner.disposable, inner.env
        self.users_env = {n: v for n, v in inner.users_env.items() if n not in slurm_step.GPU_CHOICES}

    def execute(self, script: str, log: Path, timeout: float, until: str = "") -> Exit:
        step, traces = self.runner.spool.step(log.name), self.place.folder / "step"
        image = [self.inner.image] if isinstance(self.inner, ApptainerSession) else []
        if not self.runner.take_claim(log):
            self.allocation.ensure(timeout)
            request = {
                "argv": self._argv(script),
                "hunt": self.runner.hunt,
                "timeout": timeout,
                "until": until,
                "traces": str(traces),
                "needs": [str(path) for path in (self.place.folder, self.place.tree, *image) if path],
            }
            self.allocation.run(step, request, self.inner.inherited)
        result = step.result()
        self.node = result.get("node", self.allocation.node)
        self.gpu = model(result.get("machine", self.allocation.machine))
        ended = step.deliver(log, traces)
        step.remove()
        if isinstance(self.inner, ApptainerSession):
            self.inner.check_entered(log)
        return ended

    def interact(self, script: str) -> int:
        retrying()(self.allocation.ensure, math.inf)
        terminal = ["--pty"] if os.isatty(0) and os.isatty(1) else []
        command = [*self.allocation.srun(), *terminal, *self._argv(script)]
        return subprocess.call(command, env=outside_any_job(self.inner.inherited))

    def close(self) -> None:
        self.inner.close()

    def _argv(self, script: str) -> list[str]:
        passing = ["/bin/sh", "-c", _PASS_ON, "sh"] if isinstance(self.inner, ApptainerSession) else []
        return [*passing, *self.inner.argv(script)]
