"""The interface that every runner implements."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bisect_rocm.errors import Transient
from bisect_rocm.images.images import Image, Images
from bisect_rocm.machine.gpus import Gpu
from bisect_rocm.options.docker_flags import DockerFlags
from bisect_rocm.options.validate import Mount
from bisect_rocm.processes.local import Exit
from bisect_rocm.progress import Progress
from bisect_rocm.runners.desktop import Desktop

# Where a container sees the folders of a Place.
FOLDER = "/bisect-rocm/stack"
SHARED = "/bisect-rocm/shared"
ROCM = "/opt/rocm"


@dataclass(frozen=True, kw_only=True)
class Access:
    """What every run of one hunt may use."""

    hunt: str  # the hunt's id, which marks whatever the runner starts
    gpus: Sequence[Gpu] = ()
    mounts: Sequence[Mount] = ()
    network: str | None = None
    docker_flags: DockerFlags = ()
    desktop: Desktop = field(default_factory=Desktop)
    # The variables that runs on the host inherit.
    shell: Mapping[str, str] = field(default_factory=os.environ.copy)


@dataclass(frozen=True, kw_only=True)
class Place:
    """One stack, laid out on disk."""

    base: Image | None  # None is the host
    # The ROCm tree; None is the image's own. It may gain files while a session is open.
    tree: Path | None
    # Where the tree's releases expect to be installed.
    prefixes: tuple[str, ...] = ()
    # Writable, and this stack's alone. Its work/ is the working folder, tmp/ is for temporary files,
    # and step/ has a command's traces.
    folder: Path
    shared: Path  # writable, and lasts for the hunt

    def rocm_folder(self) -> str:
        """Say where a container has its ROCm tree; empty if the image has none and is given none."""
        return (self.base.prefix if self.base else "") or (ROCM if self.tree else "")

    def tree_mounts(self) -> list[str]:
        """Say where a container gets the tree, so that no path leads to the image's own ROCm."""
        if not self.tree:
            return []
        # The image's /opt/rocm leads to its prefix, so one mount covers both.
        own = self.rocm_folder()
        others = [prefix for prefix in self.prefixes if prefix != ROCM]
        if not own.startswith(ROCM + "/"):
            # /opt/rocm is the tree itself then, and it holds a link for each prefix below it.
            others = [prefix for prefix in others if not prefix.startswith(ROCM + "/")]
        return list(dict.fromkeys((own, *others)))


class Session(ABC):
    """A stack that is ready for commands. What one command installs, the next one finds."""

    # The place's folder, shared folder and tree, as commands see them. There may be no tree.
    folder: str
    shared: str
    rocm: str
    # Every path under which the tree is seen.
    roots: tuple[str, ...]
    # Whether the system outside `folder` is the stack's own to change.
    disposable: bool = False
    # Variables that the runner needs set, such as the choice of GPUs.
    env: Mapping[str, str]
    # What commands take over from the user's shell. A container takes nothing.
    users_env: Mapping[str, str] = {}
    # Where the commands run, if that is not this machine.
    node: str = ""
    gpu: str = ""

    @abstractmethod
    def execute(self, script: str, log: Path, timeout: float, until: str = "") -> Exit:
        """Run the sh script at this path, appending its output to `log`. No process outlives it.

        A line that matches `until` ends it, with exit code 0.
        Raises Transient if the engine or the node failed, after which the session is of no use.
        """

    @abstractmethod
    def interact(self, script: str) -> int:
        """Run the script on this terminal."""

    def run_as_owner(self, script: str) -> int | None:
        """Run a sh script of `folder` there, with the right to change every file that commands have left.

        Gives its exit code, or None without running it if this process has that right itself.
        """
        return None

    @abstractmethod
    def close(self) -> None:
        """Free what the session holds. Never raises."""


class Runner(ABC):
    """Starts the sessions of one hunt."""

    name: str
    # The images that it can run. Without them it runs every tree on the host.
    images: Images | None = None
    _tried = False

    @abstractmethod
    def open(self, place: Place) -> Session: ...

    @abstractmethod
    def clear(self) -> None:
        """Remove whatever this hunt has running, in this process or a killed one. Never raises."""

    def try_out(self) -> None:
        """Start a container that needs no download, with the mounts and the GPUs of a real one.

        Raises MachineError with the fix if real ones would fail, and Transient if the trial showed nothing.
        """
        return

    def try_once(self, progress: Progress) -> None:
        """Call `try_out` the first time, and go on if it shows nothing."""
        if not self._tried:
            try:
                self.try_out()
            except Transient as error:
                progress.warn(f"A trial container did not start, so real ones may not either. {error}")
            self._tried = True

    def survey(self, known: dict[str, Any]) -> tuple[Sequence[Gpu], dict[str, Any]] | None:
        """Return the GPUs and the `describe` of the machine that runs commands; None if it is this one.

        `known` is what the hunt began on, or empty. The runner holds every later run to that GPU model.
        """
        return None

    def claim(self, log: Path) -> bool:
        """Say whether the command with this log ended after its hunt was killed.

        If so, the next `execute` with that log gives its result and does not run it again.
        """
        return False
