"""The interface of the two forms that a workaround is written in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path

from bisect_rocm.images.images import Image
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.real_lab import RealLab
from bisect_rocm.runners.runner import Place, Session
from bisect_rocm.stacks.stack_tree import Tree


class Written(ABC):
    """A mix in a folder of the user's, and the way to run commands through that folder."""

    def __init__(self, lab: RealLab, folder: Path) -> None:
        self.lab, self.folder = lab, folder

    @abstractmethod
    def write(self, stack: Stack, base: Image | None, tree: Tree) -> None:
        """Make the folder hold this mix, in place of any earlier one."""

    @abstractmethod
    def open(self, place: Place) -> Session:
        """Open a session on what was written, and not on the place's own tree."""

    def prelude(self) -> str:
        """Give the sh lines that come before each command."""
        return ""

    @abstractmethod
    def finish(self, destination: Path) -> dict[str, str]:
        """Make the folder ready for its move to `destination`, and give its commands there, by label."""

    def caveat(self) -> str:
        """Say how the user's own runs will differ from the check, if they will."""
        return ""

    def close(self) -> None:
        """Free whatever was made outside the folder. Never raises."""
        return
