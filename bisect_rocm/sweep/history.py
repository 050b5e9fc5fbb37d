"""history.jsonl: what sweeps have told their user. What they ran is in the journals of the cells."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from pydantic import Field, TypeAdapter

from bisect_rocm.errors import UsageError
from bisect_rocm.outcomes import Outcome, same_failure

NAME = "history.jsonl"
FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Header:
    """The first record."""

    kind: Literal["sweep"] = "sweep"
    format: int = FORMAT


@dataclass(frozen=True, kw_only=True)
class Announcement:
    """One step in telling of a regression.

    `announced`: a sweep that reported it has ended. `owed`: on_regression is due. `notified`: that succeeded.
    """

    kind: Literal["announced", "owed", "notified"]
    reproducer: str
    suspects: tuple[str, ...]
    outcome: str
    signature: str
    rule: str

    def is_about(self, other: Announcement) -> bool:
        """A regression stays the same one when its cells are run again, or its range narrows."""
        failures = [Outcome(told.outcome, told.signature, rule=told.rule) for told in (self, other)]
        overlap = not set(self.suspects).isdisjoint(other.suspects)
        return self.reproducer == other.reproducer and overlap and same_failure(*failures)


HistoryRecord = Header | Announcement
_RECORD: TypeAdapter[HistoryRecord] = TypeAdapter(Annotated[HistoryRecord, Field(discriminator="kind")])


class History:
    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file, self._path = file, path
        self._records: list[HistoryRecord] = []
        self._length = 0
        self._load()
        if not self._records:
            self.append(Header())

    def has(self, told: Announcement) -> bool:
        return any(
            isinstance(r, Announcement) and r.kind == told.kind and r.is_about(told) for r in self._records
        )

    def append(self, record: HistoryRecord) -> None:
        line = json.dumps(asdict(record), separators=(",", ":")).encode() + b"\n"
        self._file.truncate(self._length)  # whatever follows the last whole record was torn
        self._file.write(line)
        self._file.flush()
        os.fdatasync(self._file.fileno())
        self._length += len(line)
        self._records.append(record)

    def _load(self) -> None:
        self._file.seek(0)
        *lines, tail = self._file.read().split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                data = json.loads(line)
            except (ValueError, RecursionError):
                # After a power cut the end of a file can hold zeros or old blocks, newline and all.
                if 1 < number == len(lines) and not tail:
                    return
                raise self._damaged(number) from None
            found = data.get("format") if isinstance(data, dict) else None
            if number == 1 and isinstance(found, int) and found > FORMAT:
                raise UsageError(
                    f"{self._path} has format {found}, which is newer than this bisect-rocm reads "
                    f"({FORMAT}). Upgrade bisect-rocm, or give --out another folder."
                )
            try:
                self._records.append(_RECORD.validate_python(data))
            except ValueError:
                raise self._damaged(number) from None
            self._length += len(line) + 1

    def _damaged(self, number: int) -> UsageError:
        return UsageError(
            f"Line {number} of {self._path} is damaged. Restore the file, or remove that line; at worst a "
            "known regression is then announced again."
        )


@contextmanager
def locked_history(folder: Path) -> Iterator[History]:
    """One sweep at a time has the folder."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--out {folder} is a file. Name a folder.")
    path = folder / NAME
    if not path.exists() and (taken := sorted({"journal.jsonl", "junit.xml", "logs"} & _names(folder))):
        raise UsageError(f"{folder} is no sweep's folder, and holds {taken[0]}. Give --out another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    # A signature may quote a secret.
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"A sweep is running in {folder}. Wait for it, or stop it first.") from None
        yield History(file, path)


def _names(folder: Path) -> set[str]:
    return set(os.listdir(folder)) if folder.is_dir() else set()
