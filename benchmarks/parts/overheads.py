"""What the tool itself costs. These are short or need the processor, so each is measured alone."""

import re
import sys
from functools import cached_property
from statistics import fmean, median

from benchmarks.parts import by_hand, giant
from benchmarks.parts.releases import CULPRIT, LOADED
from benchmarks.parts.rows import Row
from benchmarks.parts.tool import COMMAND, hunt, timed
from benchmarks.parts.ways import NATIVE, apt_flags
from tests.rig.server import FileServer


class Overheads:
    """Each hunt is made when a row first needs it, at the desk that `open_desk()` gives."""

    def __init__(self, open_desk):
        self._open_desk = open_desk

    @cached_property
    def _desk(self):
        return self._open_desk()

    @cached_property
    def _program(self):
        return self._desk.write_reproducer(NATIVE)

    @cached_property
    def _first(self):
        return self._hunt("first")

    def _hunt(self, name):
        return self._desk.hunt(self._program, apt_flags(self._desk), name=name, poll=0.003).details

    def _warm(self):
        """The first hunt that fetches no package. A search may try a release that the ones before did not."""
        for number in range(len(self._desk.versions)):
            before = self._desk.server.bytes_sent(".deb")
            hunted = self._hunt(f"warm-{number}")
            if self._desk.server.bytes_sent(".deb") == before:
                return hunted
        sys.exit("Every hunt fetches packages, although the cache has them.")

    def _boundary(self):
        """The last good and the first bad release. The former's image is then in the engine."""
        desk = self._desk
        good, bad = desk.versions[desk.first_bad - 1 : desk.first_bad + 1]
        desk.run("docker", "pull", desk.image(good))
        return good, bad

    def second(self):
        assert self._first
        before = self._desk.server.bytes_sent(".deb")
        self._hunt("second")
        yield Row(
            "Package bytes on a second hunt", "MB", self._desk.server.bytes_sent(".deb") - before, most=0
        )

    def mix(self):
        hunted = self._first
        waits = [
            float(re.search(r"started at (\S+)", (hunted.folder / run["log"]).read_text())[1]) - run["chosen"]
            for run in _first_runs(hunted)
            if run["stack"].get("donor")
        ]
        boundary = self._boundary()
        with self._desk.on_the_link():
            builds = [by_hand.build_with_package(self._desk, *boundary, package) for package in LOADED]
        yield Row("From choosing a mix to its reproducer starting", "s", fmean(waits), fmean(builds), 0.2)

    def overhead(self):
        assert self._first
        command = by_hand.docker_run(self._desk.image(self._boundary()[0]), self._program)
        # On both sides of the hunt, so that other work on the machine slows both alike.
        before = [self._desk.run(*command)[0] for _ in range(7)]
        hunted = self._warm()
        bare = median([*before, *(self._desk.run(*command)[0] for _ in range(7))])
        each = hunted.seconds / len(hunted.runs)
        yield Row("One run: a warm hunt's whole time over its runs", "s", each, bare, 1.3)
        first = _first_runs(hunted)
        for name, runs in (("first", first), ("later", [run for run in hunted.runs if run not in first])):
            wait = median(run["recorded"] - run["chosen"] for run in runs)
            yield Row(f"  a stack's {name} run", "s", wait, bare)

    def help(self):
        # By turns, so that other work on the machine slows both alike.
        commands = [COMMAND, "--help"], [sys.executable, "-c", "import typer"]
        pairs = [[timed(command)[0] for command in commands] for _ in range(21)]
        ours, typer = map(median, zip(*pairs, strict=True))
        yield Row("`bisect-rocm --help`, against importing typer", "s", ours, typer, 3)

    def memory(self):
        desk = self._desk
        program = desk.folder / "talkative/repro.py"
        program.parent.mkdir()
        program.write_text(giant.REPRODUCER)
        with FileServer(giant.published()) as server:
            ends = ["--good", giant.GOOD, "--bad", giant.BAD, "--gpu", "none", "--deterministic"]
            sources = ["--registry", desk.registry, "--apt-url", server.url, "--allow-unsigned"]
            places = desk.folder / "giant", desk.folder / "giant-cache"
            hunted = hunt([program, *ends, *sources], *places, (giant.BAD, [CULPRIT]), env=desk.env)
            if (fetched := server.bytes_sent(".deb")) < giant.SIZE:
                sys.exit(f"The large hunt fetched only {fetched} bytes.")
        yield Row("Peak memory, with a 2 GB package and a 2 GB log", "MB", hunted.memory, most=250e6)


def _first_runs(hunted):
    """The first run of each stack, which has to make it ready."""
    return list({str(run["stack"]): run for run in reversed(hunted.runs)}.values())
