"""Put a stack's working, home and temporary folders back as its build left them.

Changes are found by `lstat` alone, so files that no run touches are never read. They are undone by a sh
script, which a container can run where its user owns the files.
"""

from __future__ import annotations

import os
import posixpath
import shlex
import shutil
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bisect_rocm.lab.scripts.command import open_folder

_FOLDERS = ("work", "home", "tmp")
# Compiled kernels and downloads, which make a repeat cheap.
_LASTING = frozenset(f"home/{name}" for name in (".cache", ".triton", ".cupy", ".aiter"))
_SAVED = "saved"
_BATCH = 200
# No filesystem's clock is coarser.
_LONGEST_TICK = 2.0
_HEAD = """set -e
remove() {
    rm -rf "$@" 2>/dev/null || {
        find "$@" -type d ! -perm -700 -exec chmod u+rwx {} \\; 2>/dev/null || :
        rm -rf "$@"
    }
}
"""


class FileState(NamedTuple):
    """What tells whether a file has changed. A program can set every time but `changed`."""

    mode: int
    inode: int
    size: int
    modified: int
    changed: int
    # A folder that this user can look into. Any other is handled as one file that may always have changed.
    is_open: bool


class Checkpoint:
    """The state of a stack's folders before its first run. Paths are relative to the stack's folder."""

    def __init__(self, folder: Path, reproducer: Path, mount_points: Collection[str]) -> None:
        """Fill the working folder from `reproducer`. What is mounted is never copied or removed."""
        self._folder, self._reproducer = folder, reproducer
        self._spared = {*_LASTING, *mount_points}
        self._around_spared = {parent for path in self._spared for parent in _parents(path)}
        self._remote = False
        _writable_copy(reproducer, folder / "work")
        self._copied = self._scan(_FOLDERS)
        self._await_tick()
        self._state: dict[str, FileState] = {}
        # The files whose copy is still only in the hunt's own folder, where it costs nothing.
        self._unsaved: set[str] = set()
        self._originals: frozenset[str] = frozenset()
        self._cached_by_build: set[str] | None = None

    def untouched(self) -> set[str]:
        """List the reproducer's files that are still as they were copied."""
        files = self._scan(["work"]).items()
        return {path for path, now in files if not now.is_open and now == self._copied.get(path)}

    def is_untouched(self, path: str) -> bool:
        """Say whether the first run found this file of the reproducer as it was copied."""
        return path in self._originals

    def written(self) -> dict[str, FileState]:
        """Give the state of each file that has been written since the reproducer was copied."""
        files = self._scan(_FOLDERS).items()
        return {path: now for path, now in files if not now.is_open and now != self._copied.get(path)}

    def save(self, run: Callable[[str], bool], *, remote: bool) -> bool:
        """Remember the folders as they are, and say whether that worked. `run` runs a script in them.

        `remote` means that another machine writes to them.
        """
        self._remote, self._state = remote, self._scan(_FOLDERS)
        open_folder(self._folder / _SAVED)
        mirrored, made = {""}, []
        for path, now in self._state.items():
            if posixpath.dirname(path) not in mirrored:
                continue
            copied = self._copied.get(path)
            if now.is_open and (path in self._around_spared or (copied and copied.is_open)):
                mirrored.add(path)
                open_folder(self._folder / _SAVED / path)
            elif now == copied:
                self._unsaved.add(path)
            else:
                made.append(path)
        self._originals = frozenset(self._unsaved)
        self._cached_by_build = self._cached()
        self._await_tick()
        return not made or (self._around_spared.isdisjoint(made) and run(_HEAD + _copies(made, "", _SAVED)))

    def restore(self, run: Callable[[str], bool]) -> bool:
        """Undo all that happened since `save`, and say whether that worked."""
        before, now = self._state, self._scan(_FOLDERS)
        differing = {path for path, state in now.items() if state != before.get(path) or _is_shut(state)}
        differing |= before.keys() - now.keys()
        if not differing:
            return True
        kept = {path for path in differing if _same_folder(before.get(path), now.get(path))}
        wrong = differing - kept
        if not self._around_spared.isdisjoint(wrong):
            return False  # a mount may have moved, and removing its new folder would empty it
        tops = sorted(path for path in wrong if posixpath.dirname(path) not in wrong)
        for path in wrong & self._unsaved:
            _writable_file(self._reproducer / path.removeprefix("work/"), self._folder / _SAVED / path)
        self._unsaved -= wrong
        kept |= set(filter(None, map(posixpath.dirname, tops)))
        folders = [path for path in sorted(kept | wrong) if path in before and before[path].is_open]
        lost = [path for path in tops if path in before]
        script = _HEAD + _batches("chmod u+rwx", sorted(kept))
        script += _batches("remove", [path for path in tops if path in now]) + _copies(lost, _SAVED, "")
        if not run(script + _attributes({path: before[path] for path in folders})):
            return False
        before |= self._scan(lost) | {path: self._state_of(path) for path in kept}
        self._await_tick()
        return True

    def empty_caches(self, run: Callable[[str], bool]) -> None:
        """Remove what runs have added to the lasting folders. One that is a link into the image stays."""
        if self._cached_by_build is not None and (added := self._cached() - self._cached_by_build):
            tops = sorted(path for path in added if posixpath.dirname(path) not in added)
            run(_HEAD + _batches("remove", tops))

    def _cached(self) -> set[str]:
        return set(self._scan(_LASTING - self._around_spared, despite=_LASTING))

    def _scan(self, tops: Iterable[str], despite: Collection[str] = ()) -> dict[str, FileState]:
        """Give the state of these paths and of all below them, each folder before what it holds."""
        states, waiting = {}, list(tops)
        while waiting:
            path = waiting.pop()
            if path not in self._spared or path in despite:
                with suppress(FileNotFoundError):
                    states[path] = state = self._state_of(path)
                    if state.is_open:
                        waiting += [f"{path}/{name}" for name in os.listdir(f"{self._folder}/{path}")]
        return states

    def _state_of(self, path: str) -> FileState:
        full = f"{self._folder}/{path}"
        seen = os.lstat(full)
        if self._remote and stat.S_ISREG(seen.st_mode):
            with suppress(OSError):
                os.close(os.open(full, os.O_RDONLY))  # makes NFS look again
                seen = os.lstat(full)
        is_open = stat.S_ISDIR(seen.st_mode) and os.access(full, os.R_OK | os.X_OK)
        return FileState(seen.st_mode, seen.st_ino, seen.st_size, seen.st_mtime_ns, seen.st_ctime_ns, is_open)

    def _await_tick(self) -> None:
        """Wait until the filesystem's clock has moved on, so that any later write shows in a file's times."""
        clock, deadline = self._folder / "clock", time.monotonic() + _LONGEST_TICK
        clock.touch()
        first = clock.stat().st_ctime_ns
        clock.touch()
        while clock.stat().st_ctime_ns == first and time.monotonic() < deadline:
            time.sleep(0.001)
            clock.touch()


def _is_shut(state: FileState) -> bool:
    return stat.S_ISDIR(state.mode) and not state.is_open


def _same_folder(before: FileState | None, now: FileState | None) -> bool:
    return bool(before and now and before.is_open and now.is_open and before.inode == now.inode)


def _parents(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path


def _batches(command: str, paths: list[str], *last: str) -> str:
    starts = range(0, len(paths), _BATCH)
    return "".join(f"{command} {shlex.join([*paths[n : n + _BATCH], *last])}\n" for n in starts)


def _copies(paths: Iterable[str], source: str, destination: str) -> str:
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[posixpath.dirname(path)].append(posixpath.join(source, path))
    return "".join(
        _batches("cp -a", files, posixpath.join(".", destination, folder))
        for folder, files in by_folder.items()
    )


def _attributes(folders: dict[str, FileState]) -> str:
    """Write the commands that give folders their times and modes."""
    by_command = defaultdict(list)
    for path, state in folders.items():
        seconds, fraction = divmod(state.modified, 10**9)
        by_command[f"touch -m -d @{seconds}.{fraction:09}"].append(path)
        by_command[f"chmod {stat.S_IMODE(state.mode):05o}"].append(path)
    return "".join(_batches(command, paths) for command, paths in by_command.items())


def _writable_copy(source: Path, destination: Path) -> None:
    shutil.copytree(source, destination, symlinks=True, copy_function=_writable_file)
    for folder, _, _ in os.walk(destination):
        os.chmod(folder, 0o777)


def _writable_file(source: str | Path, destination: str | Path) -> None:
    """Copy a file or a link for the image's user, who may be anyone."""
    shutil.copy2(source, destination, follow_symlinks=False)
    if not stat.S_ISLNK(mode := os.lstat(destination).st_mode):
        os.chmod(destination, mode | 0o666)
