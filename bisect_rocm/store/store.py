"""The cache: files stored once by content, and manifests stored by key.

    bisect-rocm.store/      all of it, so that nothing else in the cache's folder is ever touched
      format                the format version
      objects/ab/abc...     read-only content, named by SHA-256, with .x if it is executable
      records/HASH.json     two lines: a key with its label and meta, then its manifest
      folders/HASH/         what a record holds that is no set of files: a git clone
      first-use/            what each wheel held when it was first used
      speed                 the bytes a second of the last downloads
      locks/  leases/

Objects and records appear by rename, so each is whole or absent. Whoever starts to use one notes that
in a lease under the shared lock; garbage is collected under the exclusive lock.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
import stat
import threading
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import platformdirs

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.store import lease
from bisect_rocm.store.files import (
    PIECE,
    Readable,
    file_digest,
    flock,
    is_stamped,
    remove_folder,
    stamp,
    writing,
)
from bisect_rocm.store.manifest import Entry, Manifest

FORMAT = 1
_DIGEST = re.compile(r"[0-9a-f]{64}")


class StoreRecord(NamedTuple):
    """What is stored under one key."""

    key: str
    label: str
    meta: dict[str, Any]
    manifest: Manifest


def entry_of(data: bytes, executable: bool) -> Entry:
    return Entry(hashlib.sha256(data).hexdigest(), len(data), executable)


def object_name(entry: Entry) -> str:
    # Hard links share their mode, so an executable can't share an object with a plain file.
    return entry.digest + ".x" if entry.executable else entry.digest


def record_name(key: str) -> str:
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest() + ".json"


def read_record(path: Path, *, files: bool = True) -> StoreRecord | None:
    """Read a record's file; None if it is absent or torn."""
    try:
        with path.open("rb") as file:
            head = json.loads(file.readline())
            rows = json.loads(file.readline()) if files else {}
        manifest = {name: Entry(*row) for name, row in rows.items()}
        if all(entry.link or _DIGEST.fullmatch(entry.digest) for entry in manifest.values()):
            return StoreRecord(str(head["key"]), str(head["label"]), dict(head["meta"]), manifest)
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        pass
    return None


class Store:
    """The cache. Any thread may call any method, and any number of processes may share a root."""

    def __init__(self, root: Path | None = None) -> None:
        chosen = root or os.environ.get("BISECT_ROCM_CACHE") or platformdirs.user_cache_dir("bisect-rocm")
        self.root = Path(os.path.realpath(os.path.expanduser(chosen)))
        self.home = self.root / "bisect-rocm.store"
        self.objects = self.home / "objects"
        self.records = self.home / "records"
        self.folders = self.home / "folders"
        self._leases = self.home / "leases"
        self._guard = self.home / "guard"
        self._mutex = threading.Lock()
        self._lease: lease.Lease | None = None
        self._unsaved: Counter[str] = Counter()  # objects that no record names yet
        with writing(self.root):
            self.home.mkdir(parents=True, exist_ok=True)
            with self._guarded(fcntl.LOCK_EX):
                self._check_format()
                for folder in (self.objects, self.records, self._leases, self.home / "locks"):
                    folder.mkdir(exist_ok=True)
                dead = list(map(lease.retire, lease.survey(self._leases)[1]))
            for folder in dead:
                remove_folder(folder)

    def _check_format(self) -> None:
        file = self.home / "format"
        text = file.read_text(errors="replace").strip() if file.exists() else ""
        if not text:
            file.write_text(f"{FORMAT}\n")
        elif text != str(FORMAT):
            raise UsageError(
                f"The cache in {self.root} has format {text[:20]}, and this bisect-rocm reads only format "
                f"{FORMAT}. Upgrade to a newer bisect-rocm, or set BISECT_ROCM_CACHE to another folder."
            )

    def manifest(self, key: str) -> Manifest | None:
        """Get a key's files, if all are there and sound. Other processes won't prune them after this."""
        path = self.records / record_name(key)
        if not path.exists():
            return None
        with self._holding(path.name):
            record = read_record(path)
        if record is None or not all(map(self.sound, set(record.manifest.values()))):
            return None
        with suppress(OSError):
            os.utime(path)  # the time of last use
        return record.manifest

    def meta(self, key: str) -> dict[str, Any] | None:
        """Get what was saved beside a key's files, if it is stored. That is cheap: no file is looked at."""
        record = read_record(self.records / record_name(key), files=False)
        return record.meta if record else None

    def metas(self, start: str) -> dict[str, dict[str, Any]]:
        """Do as `meta` for every key that starts so."""
        records = (read_record(path, files=False) for path in self.record_files())
        return {record.key: record.meta for record in records if record and record.key.startswith(start)}

    def save(self, key: str, manifest: Manifest, label: str, meta: Mapping[str, Any] | None = None) -> None:
        head = json.dumps({"key": key, "label": label, "meta": dict(meta or {})})
        with self._temporary() as path:
            Path(path).write_text(f"{head}\n{json.dumps(manifest, separators=(',', ':'))}\n")
            with self._holding(record_name(key)), self._mutex:
                os.replace(path, self.records / record_name(key))
                for name in map(object_name, manifest.values()):
                    self._unsaved[name] -= 1
                    if self._unsaved[name] <= 0:
                        del self._unsaved[name]

    def folder_of(self, key: str, label: str) -> Path:
        """Give a private folder that lasts until its key is pruned."""
        self.save(key, {}, label)
        folder = self.folders / record_name(key).removesuffix(".json")
        with writing(self.root):
            self.folders.mkdir(exist_ok=True)
            folder.mkdir(0o700, exist_ok=True)
        return folder

    def record_files(self) -> list[Path]:
        return [path for path in self.records.glob("*.json") if _DIGEST.fullmatch(path.stem)]

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        """Hold a key while it is fetched, so that it is fetched once. The lock is not re-entrant."""
        lock = filelock.FileLock(self.home / "locks" / record_name(key).replace(".json", ".lock"))
        with writing(self.root):
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def add_file(self, path: Path) -> Entry:
        """Store a copy. A link would let a change to either side reach the other."""
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                mode = os.fstat(file.fileno()).st_mode
                if not stat.S_ISREG(mode):
                    raise MachineError(f"{path} is not a regular file. Move it away.")
                return self.add_stream(file, executable=bool(mode & 0o111))
        except OSError as error:
            raise MachineError(f"Can't read {path}: {error.strerror}. Check that you may read it.") from error

    def add_stream(self, stream: Readable, *, executable: bool = False) -> Entry:
        digest = hashlib.sha256()
        with self._temporary() as path:
            with open(path, "wb") as file:
                while piece := stream.read(PIECE):
                    digest.update(piece)
                    file.write(piece)
                entry = Entry(digest.hexdigest(), file.tell(), executable)
            with self._holding(object_name(entry)):
                with self._mutex:
                    self._unsaved[object_name(entry)] += 1
                if not self.sound(entry):
                    self._install(path, entry)
        return entry

    def add_small(self, files: Mapping[Entry, bytes]) -> None:
        """Store many files under one lock, and write only those that are new. `entry_of` gives the keys."""
        names = list(map(object_name, files))
        with self._temporary() as path, self._holding(*names):
            with self._mutex:
                self._unsaved.update(names)
            for entry, data in files.items():
                if not self.sound(entry):
                    with open(path, "wb") as file:
                        file.write(data)
                    self._install(path, entry)

    def _install(self, path: str, entry: Entry) -> None:
        stamp(path, entry)
        target = self.location(entry)
        try:
            os.replace(path, target)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(path, target)

    def path(self, entry: Entry) -> Path:
        return Path(self.location(entry))

    def location(self, entry: Entry) -> str:
        """Give `path` as text, which is several times quicker in a loop over a tree."""
        return f"{self.objects}/{entry.digest[:2]}/{object_name(entry)}"

    def sound(self, entry: Entry) -> bool:
        """Say whether the object is there and unchanged. One that was changed is evicted."""
        if entry.link:
            return True
        path = self.location(entry)
        try:
            if is_stamped(os.lstat(path), entry):
                return True
            # A chmod, or a copy of the cache, loses the stamp but not the content.
            with suppress(PermissionError):
                if file_digest(path) == entry.digest:
                    stamp(path, entry)
                    return True
            os.unlink(path)
        except OSError:
            pass
        return False

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A private folder on the cache's filesystem. If the process is killed, a later one removes it."""
        with writing(self.root):
            folder = self._own_lease().folder / uuid.uuid4().hex[:8]
            folder.mkdir(0o700)
        try:
            yield folder
        finally:
            remove_folder(folder)

    def close(self) -> None:
        """Let others prune what this store has used. The end of the process does the same."""
        with self._mutex:
            ending, self._lease = self._lease, None
            self._unsaved.clear()
        if ending:
            ending.end()

    def release(self, key: str) -> None:
        """Let others prune this key, although this store has used it."""
        if self._lease:
            with suppress(OSError):  # on a full disk, which is when pruning must work
                self._lease.hold("-" + record_name(key))

    @contextmanager
    def frozen(self) -> Iterator[set[str]]:
        """Stop all additions. Yields the names of the records and objects that must not be removed."""
        with writing(self.root), self._guarded(fcntl.LOCK_EX):
            living, _ = lease.survey(self._leases)
            own = self._lease.folder if self._lease else None
            yield set(self._unsaved).union(*(lease.held(folder) for folder in living if folder != own))

    def _own_lease(self) -> lease.Lease:
        if self._lease is None:
            with self._guarded(fcntl.LOCK_SH), self._mutex:
                self._lease = self._lease or lease.Lease(self._leases)
        return self._lease

    @contextmanager
    def _guarded(self, how: int) -> Iterator[None]:
        descriptor = flock(self._guard, how)
        try:
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def _holding(self, *names: str) -> Iterator[None]:
        with writing(self.root):
            own = self._own_lease()
            with self._guarded(fcntl.LOCK_SH):
                own.hold(*names)
                yield

    @contextmanager
    def _temporary(self) -> Iterator[str]:
        with writing(self.root):
            path = f"{self._own_lease().folder}/{threading.get_ident()}"  # a thread writes one file at a time
            try:
                yield path
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(path)
