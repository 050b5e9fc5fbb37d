"""The journal: a hunt's only state, one JSON record a line, only ever appended to."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.records import FORMAT, Added, Began, Concluded, Planned, Record, Run, Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.versions.version import Version

NAME = "journal.jsonl"

R = TypeVar("R", bound=Record)


class Journal:
    """The records of one hunt, with the views of them that more than one reader needs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records: list[Record] = []
        # The runs that count as evidence.
        self.runs: dict[Stack, list[Run]] = {}
        self.plan: dict[str, Planned] = {}
        self._writer: int | None = None
        self._length = 0
        self._known: set[str] = set()

    @staticmethod
    def read(folder: Path) -> Journal:
        journal = Journal(folder)
        journal._load()
        return journal

    @staticmethod
    def draft(folder: Path, began: Began) -> Journal:
        """A journal in memory only, for working out what a hunt would cost."""
        journal = Journal(folder)
        journal._index(began)
        return journal

    @staticmethod
    @contextmanager
    def writing(folder: Path, began: Began | None = None) -> Iterator[Journal]:
        """Start a journal with `began`, or go on with the one there. One process writes at a time."""
        journal = Journal(folder)
        try:
            writer = os.open(folder / NAME, os.O_WRONLY | os.O_APPEND | (os.O_CREAT if began else 0), 0o600)
        except (FileNotFoundError, NotADirectoryError):
            raise _no_hunt(folder) from None
        try:
            _lock(writer, folder)
            journal._writer = writer
            if began:
                refuse_to_overwrite(folder)
                journal.append(began)
            else:
                journal._load()
            yield journal
        finally:
            journal._writer = None
            os.close(writer)

    @property
    def began(self) -> Began:
        return next(self.all(Began))

    @property
    def concluded(self) -> Concluded | None:
        return next((r for r in reversed(self.records) if isinstance(r, Concluded)), None)

    def planned(self, version: str) -> Planned:
        return self.plan.get(version) or next(p for p in self.began.outside if p.version == version)

    def all(self, kind: type[R]) -> Iterator[R]:
        return (record for record in self.records if isinstance(record, kind))

    def append(self, record: Record) -> None:
        """In a journal that was not opened by `writing`, the record lasts only as long as this object."""
        if self._writer is None:
            self._index(record)
            return
        line = json.dumps(asdict(record), separators=(",", ":")).encode() + b"\n"
        # Whatever follows the last whole record was torn by a crash or a full disk.
        if os.fstat(self._writer).st_size > self._length:
            os.ftruncate(self._writer, self._length)
        rest = memoryview(line)
        while rest:
            rest = rest[os.write(self._writer, rest) :]
        # A GPU bug may freeze the machine in the very next run.
        os.fdatasync(self._writer)
        self._length += len(line)
        self._index(record)

    def _index(self, record: Record) -> None:
        self.records.append(record)
        if isinstance(record, Began):
            self.plan = {planned.version: planned for planned in record.plan}
        elif isinstance(record, Added):
            self.plan[record.release.version] = record.release
        elif isinstance(record, Run) and record.stage != "trace":
            self.runs.setdefault(record.stack, []).append(record)
        elif isinstance(record, Widened) and record.voids_runs:
            self.runs.clear()

    def _load(self) -> None:
        # Here, because a new hunt reads no journal, and this import takes a quarter of a second.
        from bisect_rocm.journal.log import record_from

        path = self.folder / NAME
        try:
            *lines, tail = path.read_bytes().split(b"\n")
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            raise _no_hunt(self.folder) from None
        for number, line in enumerate(lines, 1):
            try:
                data = json.loads(line)
            except (ValueError, RecursionError):
                # After a power cut the end of a file can hold zeros or old blocks, newline and all.
                if number == len(lines) and not tail:
                    break
                raise _damaged(path, number, "it is not JSON") from None
            if number == 1:
                _check_format(path, data)
            try:
                self._index(self._checked(record_from(data)))
            except ValueError as error:
                raise _damaged(path, number, str(error)) from None
            self._length += len(line) + 1
        if not self.records:
            raise _no_hunt(self.folder)

    def _checked(self, record: Record) -> Record:
        """Readers may rely on every release that a record names being in the plan."""
        if isinstance(record, Began) == bool(self.records):
            raise ValueError("a journal has one `began` record, on its first line")
        if isinstance(record, Began | Added):
            plan = (*record.plan, *record.outside) if isinstance(record, Began) else (record.release,)
            self._known |= {str(Version.parse(planned.version)) for planned in plan}
        for version in _releases_named(record):
            if version not in self._known:
                raise ValueError(f"release {version!r} is not in the plan")
        return record


def _lock(writer: int, folder: Path) -> None:
    """A process that was just killed takes a moment to let go, so this tries for a second."""
    for _ in range(20):
        with suppress(BlockingIOError):
            return fcntl.flock(writer, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.05)
    raise UsageError(f"The hunt in {folder} is running. Wait for it, or stop it first.")


def _releases_named(record: Record) -> Iterator[str]:
    stacks = [getattr(record, "stack", None)]
    if isinstance(record, Began):
        yield from (record.good, record.bad)
        yield from (version for planned in record.plan for version in (planned.version, *planned.bases))
    elif isinstance(record, Concluded):
        stacks = [record.finding.good_stack, record.finding.bad_stack]
        yield from record.finding.suspects
    for stack in stacks:
        while stack:
            yield stack.release
            yield from filter(None, (stack.base, stack.donor))
            stack = stack.built_on


def refuse_to_overwrite(folder: Path) -> None:
    path = folder / NAME
    if path.is_file():
        with path.open("rb") as file:
            # A hunt killed while writing its first record holds nothing.
            if file.readline().endswith(b"\n"):
                raise UsageError(
                    f"{folder} already holds a hunt. Go on with it by `bisect-rocm resume {folder}`, "
                    "or give --out another folder."
                )


def _check_format(path: Path, data: object) -> None:
    found = data.get("format") if isinstance(data, dict) else None
    if isinstance(found, int) and found > FORMAT:
        raise UsageError(
            f"{path} has format {found}, which is newer than this bisect-rocm reads ({FORMAT}). "
            "Upgrade bisect-rocm."
        )


def _no_hunt(folder: Path) -> UsageError:
    return UsageError(f"{folder} holds no hunt (no {NAME} with records). Name the --out folder of a `run`.")


def _damaged(path: Path, number: int, cause: str) -> UsageError:
    return UsageError(
        f"Line {number} of {path} is damaged: {cause}. Restore the file, or remove that line and those "
        "after it to go on from there."
    )
