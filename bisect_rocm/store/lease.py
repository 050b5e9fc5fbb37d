"""What one running command has in the cache: its scratch space, and a list of what it is using.

A lease lives while its lock is held, and the kernel frees the lock however the process ends. On some cluster
filesystems a lock excludes nobody on other nodes, so another host's lease also lives while it has a pulse.
"""

from __future__ import annotations

import fcntl
import os
import re
import socket
import threading
import time
import uuid
import weakref
from contextlib import suppress
from pathlib import Path

from bisect_rocm.store.files import flock, remove_folder

_NAME = re.compile(r"[0-9a-f]{12}")
# The file that names the host, and whose time is the pulse.
_HOST = "host"
_BEAT = 60.0
# Long, since the price of a mistake is a destroyed hunt, and one may be suspended for a while.
_SILENCE = 6 * 3600.0


class Lease:
    """Make one only under the store's shared lock, or `survey` could find it before it is locked."""

    def __init__(self, parent: Path) -> None:
        self.folder = parent / uuid.uuid4().hex[:12]
        # It appears with its host's name in it, since the store's lock may not hold on other nodes either.
        new = self.folder.with_suffix(".new")
        new.mkdir()
        with suppress(OSError):  # on a full disk, which is when pruning must work
            (new / _HOST).write_text(socket.gethostname())
        new.rename(self.folder)
        self._list = flock(self.folder / "held", fcntl.LOCK_EX)
        fcntl.fcntl(self._list, fcntl.F_SETFL, os.O_APPEND)
        ended = threading.Event()
        threading.Thread(target=_beat, args=(self.folder / _HOST, ended), daemon=True).start()
        self.end = weakref.finalize(self, _end, self.folder, self._list, os.getpid(), ended)

    def hold(self, *names: str) -> None:
        rest = "".join(f"{name}\n" for name in names).encode()
        while rest:  # a short write means a full disk, which the next one reports
            rest = rest[os.write(self._list, rest) :]


def _beat(file: Path, ended: threading.Event) -> None:
    while not ended.wait(_BEAT):
        with suppress(OSError):
            os.utime(file)


def _lives_elsewhere(folder: Path) -> bool:
    with suppress(OSError), open(folder / _HOST, errors="replace") as file:
        is_fresh = time.time() - os.fstat(file.fileno()).st_mtime < _SILENCE
        return is_fresh and file.read() not in ("", socket.gethostname())
    return False


def _end(folder: Path, descriptor: int, pid: int, ended: threading.Event) -> None:
    if os.getpid() == pid:  # not in a forked child
        ended.set()
        remove_folder(folder)
        os.close(descriptor)


def survey(parent: Path) -> tuple[list[Path], list[Path]]:
    """Return the folders of living leases and of dead ones. Call it under the store's exclusive lock."""
    living: list[Path] = []
    dead: list[Path] = []
    for folder in parent.iterdir():
        if _NAME.fullmatch(folder.name):
            try:
                os.close(flock(folder / "held", fcntl.LOCK_EX | fcntl.LOCK_NB))
                (living if _lives_elsewhere(folder) else dead).append(folder)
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
