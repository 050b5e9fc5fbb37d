"""What one running command has in the cache: its scratch space, and a list of what it is using.

A lease lives while its lock is held, and the kernel frees the lock however the process ends.
"""

from __future__ import annotations

import fcntl
import os
import re
import uuid
import weakref
from contextlib import suppress
from pathlib import Path

from bisect_rocm.store.files import flock, remove_folder

_NAME = re.compile(r"[0-9a-f]{12}")


class Lease:
    """Make one only under the store's shared lock, or `survey` could find it before it is locked."""

    def __init__(self, parent: Path) -> None:
        self.folder = parent / uuid.uuid4().hex[:12]
        self.folder.mkdir()
        self._list = flock(self.folder / "held", fcntl.LOCK_EX)
        fcntl.fcntl(self._list, fcntl.F_SETFL, os.O_APPEND)
        self.end = weakref.finalize(self, _end, self.folder, self._list, os.getpid())

    def hold(self, *names: str) -> None:
        rest = "".join(f"{name}\n" for name in names).encode()
        while rest:  # a short write means a full disk, which the next one reports
            rest = rest[os.write(self._list, rest) :]


def _end(folder: Path, descriptor: int, pid: int) -> None:
    if os.getpid() == pid:  # not in a forked child
        remove_folder(folder)
        os.close(descriptor)


def survey(parent: Path) -> tuple[list[Path], list[Path]]:
    """Return the folders of living leases and of dead ones. Call it under the store's exclusive lock."""
    living, dead = [], []
    for folder in parent.iterdir():
        if _NAME.fullmatch(folder.name):
            try:
                os.close(flock(folder / "held", fcntl.LOCK_EX | fcntl.LOCK_NB))
                dead.append(folder)
            except FileNotFoundError:
                continue
            except OSError:
                living.append(folder)
    return living, dead


def retire(folder: Path) -> Path:
    """Move a dead lease aside, so that a cluster job which still works in it sees all of it go at once."""
    with suppress(OSError):
        return folder.rename(folder.with_name(uuid.uuid4().hex[:12]))
    return folder


def held(folder: Path) -> set[str]:
    """Return the names on its list, but for those that a later line takes back with a minus sign."""
    names: set[str] = set()
    with suppress(FileNotFoundError):
        for name in (folder / "held").read_text(errors="replace").split():
            if name.startswith("-"):
                names.discard(name[1:])
            else:
                names.add(name)
    return names
