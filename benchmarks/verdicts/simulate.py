"""Hunt one history with the real product. Only the execution of commands and the clock are simulated."""

import os
import random
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import bisect_rocm
from benchmarks.verdicts.generate import FILES
from benchmarks.verdicts.programs import metric_pattern, play
from bisect_rocm.hunt.run_hunt import resume_hunt
from bisect_rocm.processes.local import Exit
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import Size
from bisect_rocm.runners.host import HostSession
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.sources.folder.folder_source import FolderSource
from bisect_rocm.stacks.download_costs import DownloadCosts

SCRIPT = "simulated-program.sh"
MOST_RUNS = 3000
MOST_RESUMES = 3
BYTES_A_SECOND = 12.5e6


class World:
    """The machine on which one history is hunted."""

    def __init__(self, history):
        self.history, self.rng = history, random.Random(f"{history.name}/runs")
        self.clock, self.runs, self.resumes = 1000.0, 0, 0
        self.outage = history.outage
        self._ends_to_run = [{name: row[end] for name, row in history.builds.items()} for end in (0, -1)]
        (self._good_end, self._bad_end), self._runs_since_ends = self._ends_to_run, 0
        self.downloaded = set()

    def wait(self, seconds):
        self.clock += seconds

    def missing(self, releases):
        """Stand in for the source's estimate. A single component costs nothing."""
        whole = {each.version for each in releases if "in_parts" not in each.details}
        return Size(self.history.download * len(whole - self.downloaded))

    def in_parts(self, plan, _):
        usable = (each for each in plan if self.history.in_parts and not each.untestable)
        return [replace(each, details={**each.details, "in_parts": "yes"}) for each in usable]

    def download(self, costs, release, size, _, timed=DownloadCosts.timed):
        self.downloaded.add(release)
        self.wait(seconds := size.download / BYTES_A_SECOND)
        timed(costs, release, size, seconds)

    def execute(self, session, script, log, timeout, until):
        """Stand in for the host session. Every command but the reproducer succeeds without a word."""
        if SCRIPT not in Path(script).read_text():
            self.wait(0.2)
            return Exit(0, seconds=0.2)
        self.runs += 1
        if self.runs > MOST_RUNS:
            raise RuntimeError(f"the hunt did not end in {MOST_RUNS} runs")
        program = self.history.program
        stack = {name: int(Path(session.rocm, file).read_text().split()[-1]) for name, file in FILES.items()}
        ending = play(self.history, stack, session.rocm, self.rng, self._accident(stack))
        if ending.code == 0 and stack != self._bad_end:
            # A run that ends well does for the good end, which a hunt with downloads may never run.
            self._ends_to_run = [end for end in self._ends_to_run if end != self._good_end]
        with log.open("a") as file:
            file.writelines(f"{line}\n" for line in ending.lines)
        loads = (f"     7:\tcalling init: {session.rocm}/{FILES[name]}\n" for name in program.libraries)
        Path(session.folder, "step/loader.7").write_text("".join(loads))
        seconds = program.seconds * ending.share * self.rng.uniform(0.9, 1.1)
        if ending.code is None or seconds > timeout:
            self.wait(timeout)
            return Exit(None, timed_out=True, seconds=timeout)
        self.wait(seconds)
        return Exit(ending.code, seconds=seconds)

    def _accident(self, stack):
        if self._ends_to_run:
            self._ends_to_run = [end for end in self._ends_to_run if end != stack]
            return None
        self._runs_since_ends += 1
        if not self.outage or (lasted := self._runs_since_ends - self.outage.after) < 1:
            return None
        return self.outage.symptom if lasted <= (self.outage.runs or lasted) else None


def hunt(history, folder):
    """Hunt in an empty folder. Give the report or the exception that ended the hunt, and the world."""
    world, options = World(history), _lay_out(history, folder)
    with (
        patch.object(HostSession, "execute", lambda *args: world.execute(*args)),
        # The real machine's package database knows none of these folders, and is slow to read.
        patch.object(FolderSource, "_packages", lambda *_: []),
        patch.object(FolderSource, "missing", world.missing),
        patch.object(Catalog, "in_parts", world.in_parts),
        patch.object(DownloadCosts, "timed", lambda *args: world.download(*args)),
        patch.multiple(time, monotonic=lambda: world.clock, sleep=world.wait),
        patch.dict(os.environ, BISECT_ROCM_CACHE=str(folder / "cache")),
    ):
        while True:
            try:
                if world.resumes:
                    resume_hunt(folder / "hunt", Progress())
                else:
                    bisect_rocm.run_hunt(folder / "app" / SCRIPT, **options)
                return bisect_rocm.load_report(folder / "hunt"), world
            except Exception as error:
                resumable = isinstance(error, bisect_rocm.BisectError) and "bisect-rocm resume" in str(error)
                if not resumable or world.resumes == MOST_RESUMES:
                    return error, world
                # The user waits until the trouble is over.
                world.outage, world.resumes = None, world.resumes + 1


def _lay_out(history, folder):
    """Write the releases and the reproducer, and give the options that their user would."""
    files = {f"app/{SCRIPT}": "#!/bin/sh\n./app\n"}
    for position, version in enumerate(history.versions):
        files[f"rocm-{version}/.info/version"] = f"{version}\n"
        files |= {
            f"rocm-{version}/{FILES[name]}": f"{name} {row[position]}\n"
            for name, row in history.builds.items()
        }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return {
        "good": history.versions[0],
        "bad": history.versions[-1],
        "source": "dir",
        "release": {version: folder / f"rocm-{version}" for version in history.versions},
        "runner": "host",
        "gpu": "none",
        "skip": [history.versions[position] for position in history.skipped],
        "bad_pattern": history.pattern or None,
        "metric": metric_pattern(history.program) if history.program.kind == "benchmark" else None,
        "out": folder / "hunt",
    }
