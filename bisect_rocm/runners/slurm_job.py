"""One Slurm job, which holds a node's resources for as long as it is shown signs of life."""

from __future__ import annotations

import math
import os
import re
import shlex
import shutil
import subprocess
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bisect_rocm.errors import BisectError, MachineError, Transient, UsageError
from bisect_rocm.net.retry import stall_time
from bisect_rocm.options import Options
from bisect_rocm.parallel import pause
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import parse_duration

# The job itself only waits. It ends when the file stops changing, so a killed hunt frees its GPUs.
_HOLD = """#!/bin/sh
last=$(cat {pulse})
while sleep {patience}; now=$(cat {pulse}) && [ "$now" != "$last" ]; do last=$now; done
"""
_PASSING = re.compile(r"(?i)unable to contact|timed out|try again|temporarily|connect failure|SubmitJob")
# Reasons for which a job would wait until an administrator steps in.
_HOPELESS = re.compile(r"Partition(Time|Node)Limit|PartitionConfig|BadConstraints|Invalid\w+|\w+PerJob\w*")
# Each question is a call to the controller that the whole cluster shares.
LONGEST_POLL = 15.0
_COMMAND_TIME = 120


def patience() -> float:
    """Return the silence after which a job ends itself: 60 s by default, and at most twice that in effect."""
    return 3 * stall_time()


@contextmanager
def pulsing(file: Path, interval: float) -> Iterator[None]:
    """Show signs of life by changing a file. It is never truncated, so no reader finds it empty."""
    done = threading.Event()

    def beat() -> None:
        with suppress(OSError):
            descriptor = os.open(file, os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.write(descriptor, uuid.uuid4().hex.encode())
            finally:
                os.close(descriptor)  # NFS shows a write to others only then

    def keep_beating() -> None:
        while not done.wait(interval):
            beat()

    beat()
    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def outside_any_job(env: dict[str, str]) -> dict[str, str]:
    """Drop the variables of any job that the hunt itself runs in, as under scrontab."""
    return {
        n: v
        for n, v in env.items()
        if not re.match(r"SLURM_(?!CONF|JWT|CLUSTERS$)|SRUN_|SBATCH_(WAIT|ARRAY)", n)
    }


class Queue:
    """The jobs of one hunt. They share a name, by which a resumed hunt finds those of a killed one."""

    def __init__(self, options: Options, hunt: str, progress: Progress) -> None:
        self.name, self.progress = f"bisect-rocm-{hunt}", progress
        self.gres = _gres(options)
        self.flags = [f"--job-name={self.name}", "--nodes=1", "--ntasks=1", *self.gres]
        if options.slurm_partition:
            self.flags.append(f"--partition={options.slurm_partition}")
        if options.slurm_account:
            self.flags.append(f"--account={options.slurm_account}")
        if options.slurm_time:
            if re.fullmatch(r"[\d\s:.-]*", options.slurm_time):  # Slurm reads minutes where we read seconds
                raise UsageError(f"Give --slurm-time with units, like 90m or 2h, not {options.slurm_time!r}.")
            self.flags.append(f"--time={math.ceil(parse_duration(options.slurm_time, '--slurm-time') / 60)}")
        if re.search(r",|^all$", clusters := os.environ.get("SLURM_CLUSTERS", "")):
            raise UsageError(
                f"SLURM_CLUSTERS is {clusters!r}, but a hunt stays on one cluster. Name only that."
            )
        for program in ("sbatch", "srun", "squeue", "scancel"):
            if not shutil.which(program):
                raise MachineError(f"--slurm needs {program}, which is not on PATH. Run it on a login node.")

    def submit(self, pulse: Path, excluded: Sequence[str]) -> str:
        """Submit a job, and return its id."""
        script = _HOLD.format(patience=patience(), pulse=shlex.quote(str(pulse)))
        # A requeued job would come back on any node, with any GPU.
        flags = [*self.flags, "--parsable", "--no-requeue", "--chdir=/", "--output=/dev/null"]
        flags += [f"--exclude={','.join(excluded)}"] if excluded else []
        done = _call(["sbatch", *flags], script)
        if done.returncode == 0 and (job := re.search(r"^\d+", done.stdout, re.MULTILINE)):
            return job[0]
        cause = _complaint(done)
        if _PASSING.search(cause):
            self.cancel()  # the controller may have taken it all the same
            raise Transient(f"Slurm did not take the job: {cause}.")
        raise _refused(cause)

    def wait(self, job: str) -> float:
        """Wait until the job runs, and return the seconds that it has left, which may be infinite."""
        delay = 0.1
        while True:
            state, left, reason = self.look(job)
            if state == "RUNNING":
                return left
            if state not in ("PENDING", "CONFIGURING", "UNKNOWN"):
                raise Transient(f"Slurm job {job} ended before it ran anything ({state}).")
            if _HOPELESS.fullmatch(reason):
                raise _refused(f"it would wait for ever, with the reason {reason}")
            self.progress.working(f"Waiting for Slurm job {job} ({reason})")
            pause(delay)
            delay = min(1.5 * delay, LONGEST_POLL)

    def look(self, job: str) -> tuple[str, float, str]:
        """The state, the seconds left and the reason. The state is UNKNOWN while the controller is away."""
        done = _call(["squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%T|%L|%r"])
        if done.returncode and "Invalid job id" not in done.stderr:
            return "UNKNOWN", 0, _complaint(done)
        # With SLURM_CLUSTERS, a line that names the cluster may come first.
        rows = [line.strip() for line in done.stdout.splitlines() if "|" in line]
        state, left, reason = (rows[0] if rows else "ENDED||").split("|", 2)
        return state, _seconds(left), reason

    def cancel(self) -> None:
        """Cancel the jobs, and never raise. One that can't be reached now ends for lack of a pulse."""
        _call(["scancel", f"--name={self.name}", f"--user={os.getuid()}"])


def _gres(options: Options) -> list[str]:
    if options.gpu == "none":
        if options.slurm_gpus:
            raise UsageError("--slurm-gpus asks for GPUs, and --gpu none for none. Leave one of them out.")
        return []
    if options.gpu is not None:
        raise UsageError("Under --slurm, Slurm chooses the GPUs. Give --slurm-gpus in place of --gpu.")
    wanted = options.slurm_gpus or "1"
    if not re.fullmatch(r"([\w.+-]+:)?[1-9]\d*", wanted, re.ASCII):
        raise UsageError(f"--slurm-gpus takes a number or TYPE:NUMBER, such as mi250:2, not {wanted!r}.")
    return [f"--gres=gpu:{wanted}"]  # unlike --gpus, it works with every kind of node selection


def _refused(cause: str) -> BisectError:
    return UsageError(
        f"Slurm refused the job: {cause}. Check --slurm-partition, --slurm-account, --slurm-gpus and "
        "--slurm-time against `sinfo -o '%P %G %l'`."
    )


def _call(command: Sequence[str], given: str = "") -> subprocess.CompletedProcess[str]:
    # SQUEUE_PARTITION and the like would hide the job.
    env = outside_any_job({n: v for n, v in os.environ.items() if not n.startswith(("SQUEUE_", "SCANCEL_"))})
    try:
        return subprocess.run(
            command,
            input=given,
            capture_output=True,
            text=True,
            errors="replace",
            env=env,
            timeout=_COMMAND_TIME,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    lines = (re.sub(r"^\w+: (error: )?", "", line).rstrip(".") for line in done.stderr.strip().splitlines())
    return "; ".join(lines) or f"exit {done.returncode}"


def _seconds(text: str) -> float:
    """Read [[days-]hours:]minutes:seconds. Anything else is UNLIMITED or NOT_SET."""
    match = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", text)
    if not match:
        return math.inf
    return sum(int(n or 0) * unit for n, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True))
