"""history.jsonl: what sweeps have told their user. What they ran is in the journals of the cells."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.log import Log, LogFormat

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
    # The name of its hunt's folder, whose logs tell what it was about when the rules have changed.
    hunt: str = ""


HistoryRecord = Header | Announcement
_FORMAT = LogFormat(
    records=HistoryRecord,
    version=FORMAT,
    if_newer="Upgrade bisect-rocm, or give --out another folder.",
    if_damaged="Restore the file, or remove that line; at worst a known regression is then announced again.",
)


class History:
    """The announcements that the sweeps of one folder have made."""

    def __init__(self, log: Log[HistoryRecord]) -> None:
        self._log = log
        self._records: list[HistoryRecord] = []
        log.read(self._records.append)
        if not self._records:
            self.append(Header())

    def has(
        self, announcement: Announcement, same_failure: Callable[[Announcement], bool] = lambda _: True
    ) -> bool:
        """Say whether this step was taken for a regression, whose range may have narrowed since."""
        return any(
            isinstance(made, Announcement)
            and (made.kind, made.reproducer) == (announcement.kind, announcement.reproducer)
            and not set(made.suspects).isdisjoint(announcement.suspects)
            and same_failure(made)
            for made in self._records
        )

    def append(self, record: HistoryRecord) -> None:
        self._log.append(record)
        self._records.append(record)


@contextmanager
def locked_history(folder: Path) -> Iterator[History]:
    """Open a sweep's folder for this sweep alone."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--out {folder} is a file. Name a folder.")
    taken = [name for name in ("journal.jsonl", "junit.xml", "logs") if os.path.lexists(folder / name)]
    if taken and not (folder / NAME).exists():
        raise UsageError(f"{folder} is no sweep's folder, and holds {taken[0]}. Give --out another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    log = Log[HistoryRecord](folder / NAME, _FORMAT)
    with log.locked(create=True, busy=f"A sweep is running in {folder}. Wait for it, or stop it first."):
        yield History(log)
