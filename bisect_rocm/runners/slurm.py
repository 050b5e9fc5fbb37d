"""Send another runner's commands to Slurm: one job for the hunt, and one job step a command."""

from __future__ import annotations

import math
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

from bisect_rocm.components.contents import Size
from bisect_rocm.machine.gpus import Gpu
from bisect_rocm.net.retry import retrying
from bisect_rocm.progress import Progress
from bisect_rocm.runners import slurm_step
from bisect_rocm.runners.apptainer import ApptainerSession
from bisect_rocm.runners.host import HostSession
from bisect_rocm.runners.runner import Exit, Image, Place, Runner, Session
from bisect_rocm.runners.slurm_allocation import Allocation, model
from bisect_rocm.runners.slurm_job import Queue, outside_any_job
from bisect_rocm.runners.slurm_spool import Spool

# Slurm's choice of GPUs is known only on the node, and Apptainer lets in no variable without this prefix.
_PASS_ON = "".join(f'[ -z "${n}" ] || export APPTAINERENV_{n}="${n}"\n' for n in slurm_step.GPU_CHOICES)
_PASS_ON += 'exec "$@"'


class SlurmRunner(Runner):
    """Images are pulled, read and built by the inner runner on this machine, which has the network."""

    def __init__(self, inner: Runner, hunt: str, queue: Queue, spool: Spool, progress: Progress) -> None:
        self.inner, self.hunt, self.spool = inner, hunt, spool
        self.name, self.has_images = inner.name, inner.has_images
        self.allocation = Allocation(queue, spool, progress)
        self.claimed: Path | None = None

    def survey(self, known: dict[str, Any]) -> tuple[Sequence[Gpu], dict[str, Any]]:
        self.allocation.machine = known
        if not known:
            retrying()(self.allocation.ensure, 0)
        machine = self.allocation.machine
        return [Gpu(g["index"], g["gfx"], g["name"], "", True) for g in machine["gpus"]], machine

    def claim(self, log: Path) -> bool:
        step = self.spool.step(log.name)
        self.claimed = log if "exit" in step.result() else None
        self.spool.tidy(keep=step if self.claimed else None)
        return bool(self.claimed)

    def open(self, place: Place) -> Session:
        return SlurmSession(self, place)

    def clear(self) -> None:
        self.allocation.job = ""
        self.allocation.queue.cancel()
        self.allocation.release()
        self.spool.tidy(keep_ended=True)
        self.inner.clear()

    def pull(self, reference: str, digest: str = "") -> Image:
        return self.inner.pull(reference, digest)

    def has(self, reference: str) -> bool:
        return self.inner.has(reference)

    def missing(self, references: Sequence[str]) -> Size:
        return self.inner.missing(references)

    def read(self, base: Image, path: str) -> BinaryIO | None:
        return self.inner.read(base, path)

    def derive(self, base: Image, script: str, files: Sequence[Path]) -> Image:
        return self.inner.derive(base, script, files)


class SlurmSession(Session):
    def __init__(self, runner: SlurmRunner, place: Place) -> None:
        inner = runner.inner.open(place)
        assert isinstance(inner, HostSession | ApptainerSession), "only a command line can be sent to a node"
        self.runner, self.allocation, self.place, self.inner = runner, runner.allocation, place, inner
        self.folder, self.shared, self.rocm, self.roots = inner.folder, inner.shared, inner.rocm, inner.roots
        self.disposable, self.env = inner.disposable, inner.env

    def execute(self, script: str, log: Path, timeout: float) -> Exit:
        step, traces = self.runner.spool.step(log.name), self.place.folder / "step"
        image = [self.inner.image] if isinstance(self.inner, ApptainerSession) else []
        if self.runner.claimed == log:
            self.runner.claimed = None
        else:
            self.allocation.ensure(timeout)
            request = {
                "argv": self._argv(script),
                "hunt": self.runner.hunt,
                "timeout": timeout,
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
