"""The interface through which a hunt gets images, whichever engine keeps them."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from bisect_rocm.errors import Transient
from bisect_rocm.images.registry import Registries
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import Size

# Disk use over download size. rocm/pytorch:rocm10.0 grows 1.5 times, older images more.
UNPACKED = 2.5

# Prints an image's real ROCm folder, if it has one. From 7.14 on only /opt/rocm/lib leads there.
FIND_PREFIX = """
for d in /opt/rocm /opt/rocm-* /opt/rocm/core-*; do
    if [ -d "$d/lib" ]; then dirname "$(readlink -f "$d/lib")"; exit; fi
done
if [ -d /opt/rocm ]; then readlink -f /opt/rocm; fi
"""


@dataclass(frozen=True, kw_only=True)
class Image:
    """An image that is ready to run."""

    id: str  # the engine's own name for it
    reference: str  # what was pulled
    digest: str = ""
    # The real folder behind its /opt/rocm; empty if it has no ROCm.
    prefix: str = ""
    # The distribution's packages that were installed on top of `reference`.
    installed: tuple[str, ...] = ()


class LocalImage(NamedTuple):
    """An image that needs no download."""

    digest: str  # its registry's; for one that came from none, the engine's own name for it
    users_own: bool  # the user pulled, built or loaded it, and this tool did not


class Images(ABC):
    """The images of one container engine."""

    # Reaches registries as this engine would.
    registries: Registries

    @abstractmethod
    def pull(self, reference: str, digest: str = "") -> Image:
        """Get the image with this digest; without one, a local image of that name comes first.

        Raises Unavailable if it is gone for good.
        """

    @abstractmethod
    def has(self, reference: str) -> bool:
        """Say whether this image is probably here already. Contacts no registry."""

    @abstractmethod
    def here(self) -> dict[str, LocalImage]:
        """List the images that are here already, by their tags in the form of `references.in_full`."""

    @abstractmethod
    def missing(self, references: Sequence[str]) -> Size:
        """Measure what pulling them all would add. Costs one manifest request for each, the first time."""

    @abstractmethod
    def read(self, base: Image, path: str) -> BinaryIO | None:
        """Open this path of the image as a tar stream, named by its last part; None if it is absent."""

    @abstractmethod
    def output(self, base: Image, script: str) -> str:
        """Run a sh script in the image, with no network, and return what it printed."""

    @abstractmethod
    def derive(self, base: Image, script: str, files: Sequence[Path]) -> Image:
        """Get `base` after this sh script has run in it as root, with the network. The result is cached.

        The script's arguments are the paths of `files`. It prints `installed: NAME...` for what it added;
        if that is nothing, `base` itself is the result. Lines that begin with `warning:` are shown.
        """

    def remove(self, image: str) -> bool:
        """Remove an image that this tool fetched, by the store's name for it. False if it stays."""
        return False

    def folder(self) -> Path | None:
        """Say where images take up room, if that is known and not the cache."""
        return None


def installed_by(base: Image, code: int, output: str, progress: Progress) -> tuple[str, ...]:
    """Read which packages a script of `Images.derive` added."""
    if code != 0:
        ending = "\n".join(output.strip().splitlines()[-8:])
        raise Transient(
            f"The distribution's packages could not be installed on {base.reference}:\n{ending}\n"
            "Check the network, or give --ubuntu-mirror, or a --base-image that has them."
        )
    for warning in re.findall(r"^warning: (.*)$", output, re.MULTILINE):
        progress.warn(f"In {base.reference}, {warning}")
    return tuple(" ".join(re.findall(r"^installed:(.*)$", output, re.MULTILINE)).split())
