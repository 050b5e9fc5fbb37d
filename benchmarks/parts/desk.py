"""One person's machine, for one measurement: an empty engine, an empty cache, and a link of its own."""

import os
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.parts import tool
from benchmarks.parts.link import Link
from benchmarks.parts.releases import CULPRIT, IMAGE, PROGRAMS_IMAGE, reproducer
from tests.rig import daemons
from tests.rig.server import FileServer
from tests.rig.sysfs import fake_machine


@dataclass(frozen=True)
class World:
    """A set of published releases."""

    folder: Path  # holds images/ for the registry, and the other files that are served
    registry_port: int
    tags: dict[str, str]  # each version's image, oldest first
    gpu: str


@dataclass(frozen=True)
class Cost:
    """What one way to the answer took."""

    bytes: Counter
    seconds: float
    runs: int
    details: Any


class Desk:
    """Reaches the releases of `world`, whose bug starts at the position `first_bad`."""

    def __init__(self, stack, folder, world, first_bad, rate):
        self.folder, self.world, self.first_bad, self._rate = folder, world, first_bad, rate
        self.versions, self._link = list(world.tags), Link()
        self.server = stack.enter_context(FileServer(world.folder))
        self.url = "http://" + stack.enter_context(self._link.to(self.server.server_port, "files"))
        self.registry = stack.enter_context(self._link.to(world.registry_port, "images"))
        self.env = os.environ | {
            "DOCKER_HOST": stack.enter_context(daemons.dockerd()).host,
            "BISECT_ROCM_SYSROOT": str(fake_machine(folder / "machine", [world.gpu])),
        }
        self.run("docker", "pull", f"{self.registry}/{PROGRAMS_IMAGE}")

    def run(self, *command, **options):
        """The seconds that a command took, and its result."""
        return tool.timed(command, env=self.env, **options)

    def image(self, version):
        return f"{self.registry}/{IMAGE}:{self.world.tags[version]}"

    def write_reproducer(self, program):
        path = self.folder / "program/repro.py"
        path.parent.mkdir()
        path.write_text(reproducer(program, self.first_bad))
        return path

    @contextmanager
    def on_the_link(self):
        """Slows the block's downloads, and yields the count of their bytes. Others are free."""
        self._link.restart(self._rate)
        yield self._link.bytes
        self._link.restart(None)

    def measure(self, work):
        """Stops the benchmark unless `work()` finds the release and the culprit."""
        with self.on_the_link() as size:
            done = work()
        expected = self.versions[self.first_bad], [CULPRIT]
        if done.answer != expected:
            sys.exit(f"{self.folder.name} answered {done.answer}, not {expected}.")
        return Cost(size, done.seconds, len(done.runs), done)

    def hunt(self, program, flags, *, name="hunt", poll=0.05):
        """Measures the command, with its default settings."""
        ends = ["--good", self.versions[0], "--bad", self.versions[-1]]
        arguments = [program, *ends, "--registry", self.registry, *flags]
        places = self.folder / name, self.folder / "cache"
        expected = self.versions[self.first_bad], [CULPRIT]
        return self.measure(lambda: tool.hunt(arguments, *places, expected, env=self.env, poll=poll))


@contextmanager
def desk(folder, world, first_bad, rate):
    folder.mkdir()
    with ExitStack() as stack:
        yield Desk(stack, folder, world, first_bad, rate)
