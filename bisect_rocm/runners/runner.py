"""The interface that every runner implements."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from bisect_rocm.components.contents import Size
from bisect_rocm.errors import Transient, UsageError
from bisect_rocm.machine.gpus import Gpu

# Where a container sees the folders of a Place.
FOLDER = "/bisect-rocm/stack"
SHARED = "/bisect-rocm/shared"
ROCM = "/opt/rocm"

# Disk use over download size. rocm/pytorch:rocm10.0 grows 1.5 times, older images more.
UNPACKED = 2.5

# Prints an image's real ROCm folder, if it has one. From 7.14 on only /opt/rocm/lib leads there.
FIND_PREFIX = """
for d in /opt/rocm /opt/rocm-* /opt/rocm/core-*; do
    if [ -d "$d/lib" ]; then dirname "$(readlink -f "$d/lib")"; exit; fi
done
if [ -d /opt/rocm ]; then readlink -f /opt/rocm; fi
"""


@dataclass(frozen=True)
class Mount:
    source: Path
    destination: str  # absolute, or relative to the working folder
    writable: bool = False


@dataclass(frozen=True, kw_only=True)
class Access:
    """What every run of one hunt may use."""

    hunt: str  # the hunt's id, which marks whatever the runner starts
    gpus: Sequence[Gpu] = ()
    mounts: Sequence[Mount] = ()
    network: str | None = None


@dataclass(frozen=True, kw_only=True)
class Image:
    """An image that is ready to run."""

    id: str  # the runner's own name for it
    reference: str  # what was pulled
    digest: str = ""
    # The real folder behind its /opt/rocm; empty if it has no ROCm.
    prefix: str = ""
    # The distribution's packages that were installed on top of `reference`.
    installed: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Place:
    """One stack, laid out on disk."""

    base: Image | None  # None is the host
    # The ROCm tree; None is the image's own. It may gain files while a session is open.
    tree: Path | None
    # Where the tree's releases expect to be installed.
    prefixes: tuple[str, ...] = ()
    # Writable, and this stack's alone. Its work/ is the working folder, and step/ has a command's traces.
    folder: Path
    shared: Path  # writable, and lasts for the hunt

    def rocm_folder(self) -> str:
        """Where a container has its ROCm tree; empty if the image has none and is given none."""
        return (self.base.prefix if self.base else "") or (ROCM if self.tree else "")

    def tree_mounts(self) -> list[str]:
        """Where a container gets the tree, so that no path leads to the image's own ROCm."""
        if not self.tree:
            return []
        # The image's /opt/rocm leads to its prefix, so one mount covers both.
        own = self.rocm_folder()
        others = [prefix for prefix in self.prefixes if prefix != ROCM]
        if not own.startswith(ROCM + "/"):
            # /opt/rocm is the tree itself then, and it holds a link for each prefix below it.
            others = [prefix for prefix in others if not prefix.startswith(ROCM + "/")]
        return list(dict.fromkeys((own, *others)))


@dataclass(frozen=True)
class Exit:
    code: int | None  # 128 + N for signal N
    timed_out: bool = False
    oom_killed: bool | None = None  # None if there is no engine to ask
    # From a runner that works on another machine: the time without any wait, and what a Watch saw there.
    seconds: float | None = None
    temperature: float | None = None
    kernel_log: tuple[str, ...] = ()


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
    # Where the commands run, if that is not this machine.
    node: str = ""
    gpu: str = ""

    @abstractmethod
    def execute(self, script: str, log: Path, timeout: float) -> Exit:
        """Run the sh script at this path, appending its output to `log`. No process outlives it.

        Raises Transient if the engine or the node failed, after which the session is of no use.
        """

    @abstractmethod
    def interact(self, script: str) -> int:
        """Run the script on this terminal."""

    @abstractmethod
    def close(self) -> None:
        """Never raises."""


class Runner(ABC):
    name: str
    # A runner without images runs every tree on the host, and needs none of the methods below `clear`.
    has_images: bool = False

    @abstractmethod
    def open(self, place: Place) -> Session: ...

    @abstractmethod
    def clear(self) -> None:
        """Remove whatever this hunt has running, in this process or a killed one. Never raises."""

    def survey(self, known: dict[str, Any]) -> tuple[Sequence[Gpu], dict[str, Any]] | None:
        """The GPUs and the `describe` of the machine that runs commands; None if it is this one.

        `known` is what the hunt began on, or empty. The runner holds every later run to that GPU model.
        """
        return None

    def claim(self, log: Path) -> bool:
        """Whether the command with this log ended after its hunt was killed.

        If so, the next `execute` with that log gives its result and does not run it again.
        """
        return False

    def pull(self, reference: str, digest: str = "") -> Image:
        """The image with this digest; without one, a local image of that name comes first.

        Raises Unavailable if it is gone for good.
        """
        raise self._no_images()

    def has(self, reference: str) -> bool:
        """Whether this image is probably here already. Contacts no registry."""
        raise self._no_images()

    def missing(self, references: Sequence[str]) -> Size:
        """What pulling them all would add. Costs one manifest request for each, the first time."""
        raise self._no_images()

    def read(self, base: Image, path: str) -> BinaryIO | None:
        """A tar stream of this path in the image, named by its last part; None if it is absent."""
        raise self._no_images()

    def derive(self, base: Image, script: str, files: Sequence[Path]) -> Image:
        """`base` after this sh script has run in it as root, with the network. Cached.

        The script's arguments are the paths of `files`. It prints `installed: NAME...` for what it added;
        if that is nothing, `base` itself is the result.
        """
        raise self._no_images()

    def remove(self, image: str) -> bool:
        """Remove an image that this tool fetched, by the store's name for it. False if it stays."""
        return False

    def image_folder(self) -> Path | None:
        """Where images take up room, if that is known and not the cache."""
        return None

    def _no_images(self) -> UsageError:
        return UsageError(f"The {self.name} runner can't run images. Use --runner docker or apptainer.")


def installed_by(base: Image, code: int, output: str) -> tuple[str, ...]:
    """What a script of `Runner.derive` says that it added."""
    if code != 0:
        ending = "\n".join(output.strip().splitlines()[-8:])
        raise Transient(
            f"The distribution's packages could not be installed on {base.reference}:\n{ending}\n"
            "Check the network, or name an image that has them with --base-image."
        )
    return tuple(" ".join(re.findall(r"^installed:(.*)$", output, re.MULTILINE)).split())
