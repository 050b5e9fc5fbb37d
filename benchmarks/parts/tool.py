"""Run a hunt as a user does, and measure it from outside."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from tests.rig.guard import Trap

COMMAND = str(Path(sys.executable).with_name("bisect-rocm"))

# A child's peak memory starts at its parent's, so the tool gets a parent that is small.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    file.write(str(usage.ru_maxrss * 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Hunted:
    seconds: float
    memory: int  # the peak, in bytes
    answer: tuple[str, list[str]]  # the first bad release and its components
    runs: list[dict]  # the journal's records, each with the times at which it was `chosen` and `recorded`
    folder: Path


@contextmanager
def on_loopback(folder):
    """Shuts what the block starts off from the network, and from the user's engine and logins."""
    private = {"DOCKER_HOST": f"unix://{folder}/no-engine.sock", "DOCKER_CONFIG": str(folder)}
    with Trap() as trap, patch.dict(os.environ, trap.variables() | private):
        for name in ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "HSA_OVERRIDE_GFX_VERSION"):
            os.environ.pop(name, None)
        yield
        if caught := trap.drain():
            sys.exit(f"Something tried to leave loopback: {caught}")


def hunt(arguments, folder, cache, expected, *, env=None, poll=0.05):
    """Stops the benchmark unless the answer is the `expected` one."""
    folder.mkdir()
    out, log = folder / "hunt", folder / "output"
    command = [
        sys.executable,
        "-S",
        "-c",
        _LAUNCHER,
        folder / "memory",
        COMMAND,
        "run",
        *arguments,
        "--out",
        out,
    ]
    env = (env or os.environ) | {"BISECT_ROCM_CACHE": str(cache)}
    began = time.monotonic()
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env=env) as process:
        records = list(_follow(out / "journal.jsonl", process, poll))
    seconds = time.monotonic() - began
    report = json.loads((out / "report.json").read_text()) if process.returncode == 0 else {}
    answer = report.get("first_bad"), report.get("components")
    if answer != expected:
        sys.exit(f"The hunt answered {answer}, not {expected}:\n{log.read_text()[-4000:]}")
    chosen = {record["number"]: seen for seen, record in records if record["kind"] == "started"}
    runs = [
        r | {"chosen": chosen[r["number"]], "recorded": seen} for seen, r in records if r["kind"] == "run"
    ]
    return Hunted(seconds, int((folder / "memory").read_text()), answer, runs, out)


def _follow(journal, process, poll):
    """Each record, with the time at which it appeared, to within `poll` seconds."""
    offset, running = 0, True
    while running:
        time.sleep(poll)
        running = process.poll() is None
        if journal.exists() and journal.stat().st_size > offset:
            now = time.time()
            with journal.open("rb") as file:
                file.seek(offset)
                for line in file:
                    if line.endswith(b"\n"):
                        offset += len(line)
                        yield now, json.loads(line)


def timed(command, *, code=0, **options):
    began = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if code is not None and done.returncode != code:
        sys.exit(f"{command} exited {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return time.monotonic() - began, done


def print_table(head, rows):
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |")


def machine():
    return f"{os.cpu_count()} cores, load {os.getloadavg()[1]:.1f}, Python {sys.version.split()[0]}"
