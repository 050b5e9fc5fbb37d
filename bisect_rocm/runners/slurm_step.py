"""What a job step does on the compute node: run one command, and leave its result in a shared folder.

The result is there only if the command ran undisturbed, so it holds even when nobody was waiting for it.
"""

from __future__ import annotations

import json
import os
import re
import signal
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bisect_rocm.errors import BisectError, UsageError, explained
from bisect_rocm.machine.facts import describe
from bisect_rocm.machine.gpus import Gpu, check_access, choose_gpus
from bisect_rocm.machine.watch import Watch
from bisect_rocm.processes.local import run_local
from bisect_rocm.runners.slurm_job import pulsing

# The files of a step's folder.
REQUEST, RESULT, LOG, TRACES = "request.json", "result.json", "log", "step"

# How Slurm names the job's GPUs, by the flags in its gres.conf. HIP obeys the second as well.
GPU_CHOICES = ("ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
# Slurm signals a step's processes one by one, so the command may die just before this process hears.
_SETTLE = 0.1


def main(folder: Path) -> None:
    # SIGCONT comes before every cancellation, and after a suspension, which spoils the clock.
    for number in (signal.SIGTERM, signal.SIGCONT):
        signal.signal(number, lambda number, _: sys.exit(f"stopped by {signal.Signals(number).name}"))
    request = json.loads((folder / REQUEST).read_text())
    result: dict[str, Any] = {"node": os.environ.get("SLURMD_NODENAME") or socket.gethostname()}
    try:
        gpus = _own_gpus() if request["gpus"] else []
        result["machine"] = describe(gpus)
        if "argv" in request:
            with pulsing(Path(request["pulse"]), request["interval"]):
                result["exit"] = _run(request, folder, gpus)
    except (BisectError, OSError) as error:
        result |= {"error": explained(error), "usage": isinstance(error, UsageError)}
    (folder / "partial").write_text(json.dumps(result))
    (folder / "partial").rename(folder / RESULT)


def _own_gpus() -> list[Gpu]:
    gpus = choose_gpus("all", env={})
    chosen = next(filter(None, map(os.environ.get, GPU_CHOICES)), "")
    # Where a cgroup hides the other GPUs, the list has the job's alone already.
    gpus = [gpu for gpu in gpus if str(gpu.index) in re.split(r"\s*,\s*", chosen)] or gpus
    check_access(gpus)
    return gpus


def _run(request: Mapping[str, Any], folder: Path, gpus: Sequence[Gpu]) -> dict[str, Any]:
    if unseen := [path for path in request["needs"] if not os.path.exists(path)]:
        raise UsageError(f"{unseen[0]} does not exist. Put it on a filesystem that all nodes share.")
    began = time.monotonic()
    with Watch(gpus) as watch:
        ended = run_local(
            request["argv"],
            hunt=request["hunt"],
            folder=folder,
            log=folder / LOG,
            timeout=request["timeout"],
            env=os.environ,
            until=request["until"],
        )
        seconds = time.monotonic() - began
    time.sleep(_SETTLE)
    # Once a hunt is killed, any other command may clear its stacks out of the cache.
    if gone := [path for path in request["needs"] if not os.path.exists(path)]:
        sys.exit(f"{gone[0]} went away during the run")
    with suppress(FileNotFoundError):
        os.rename(request["traces"], folder / TRACES)
    seen = replace(ended, temperature=watch.peak_temperature, kernel_log=tuple(watch.kernel_log))
    return asdict(replace(seen, seconds=seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
