"""Small file operations that the parts of the store share."""

from __future__ import annotations

import errno
import fcntl
import hashlib
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from bisect_rocm.errors import MachineError
from bisect_rocm.quantities import show_size
from bisect_rocm.store.manifest import Entry

PIECE = 1 << 20
_YEAR_1981 = 347_155_200  # zip files can't hold a date before 1980


class Readable(Protocol):
    """A stream that can only be read."""

    def read(self, size: int, /) -> bytes: ...


def mode_of(entry: Entry) -> int:
    return 0o555 if entry.executable else 0o444


def mtime_of(entry: Entry) -> int:
    """Turn thirty bits of the digest into a time between 1981 and 2015.

    Any write changes it, and other content has another, so one stat tells whether a file is this entry.
    """
    return _YEAR_1981 + (int(entry.digest[:8], 16) >> 2)


def stamp(path: str | Path, entry: Entry) -> None:
    os.chmod(path, mode_of(entry))
    os.utime(path, (time.time(), mtime_of(entry)))  # a cluster purges what seems long unread


def is_stamped(status: os.stat_result, entry: Entry) -> bool:
    """Say whether a file is this entry. The size gives away data that a freeze kept from the disk."""
    return (
        status.st_mtime == mtime_of(entry)
        and status.st_size == entry.size
        and status.st_mode == stat.S_IFREG | mode_of(entry)
    )


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn a failure of the disk into an error that names the fix."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise MachineError(
                f"No space is left on the disk that holds {folder}. Free some, run "
                "`bisect-rocm cache --prune`, or set BISECT_ROCM_CACHE to a folder on a larger disk."
            ) from error
        raise MachineError(
            f"Can't write to {folder}: {error.strerror or error}. "
            "Set BISECT_ROCM_CACHE to a folder that you can write to."
        ) from error


def require_room(folder: Path, size: int, purpose: str = "This", *, is_cache: bool = True) -> None:
    """Stop unless the disk of `folder` has this many bytes free."""
    if size > (free := shutil.disk_usage(folder).free):
        move = "move the cache with BISECT_ROCM_CACHE" if is_cache else "run `docker system prune`"
        raise MachineError(
            f"{purpose} needs about {show_size(size)} of disk, and {folder} has {show_size(free)} free. "
            f"Free some with `bisect-rocm cache --prune`, set --disk-limit, or {move}."
        )


def flock(path: str | Path, how: int) -> int:
    """Return a descriptor that holds the lock until it is closed. filelock has no shared locks."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, how)
    except BaseException as error:
        os.close(descriptor)
        if isinstance(error, OSError) and error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise MachineError(
                f"The filesystem of {os.path.dirname(path)} has no file locks. Set BISECT_ROCM_CACHE to a "
                "folder on another one, or have it mounted with the option flock or localflock."
            ) from error
        raise
    return descriptor


def remove_folder(folder: str | Path) -> None:
    """Remove what can be removed, also below folders that a reproducer left read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder) and not os.path.islink(folder):
        with suppress(OSError):
            os.chmod(folder, 0o700)
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                with suppress(OSError):
                    if not os.path.islink(path):
                        os.chmod(path, 0o700)
        shutil.rmtree(folder, ignore_errors=True)


def file_digest(path: str | Path) -> str:
    """Compute the SHA-256 of a file, in hex."""
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while piece := file.read(PIECE):
            digest.update(piece)
    return digest.hexdigest()
