"""An append-only file of JSON records that survives a crash. Journals and sweep histories are such."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

from bisect_rocm.errors import UsageError

R = TypeVar("R")


@dataclass(frozen=True, kw_only=True)
class LogFormat:
    """What one kind of log holds, and what to tell a user whose file can't be read."""

    records: Any  # a union of dataclasses, told apart by their `kind`
    version: int
    if_newer: str
    if_damaged: str


class Log(Generic[R]):
    """One such file, which may be read by many and written by one.

    Invariant: the file is whole records, and after them at most one torn line, which the next replaces.
    """

    def __init__(self, path: Path, form: LogFormat) -> None:
        self.path, self._format = path, form
        self._writer: int | None = None
        self._length = 0

    @contextmanager
    def locked(self, *, create: bool, busy: str) -> Iterator[None]:
        """Become the file's only writer, or raise `busy`. It is private, since records may quote secrets."""
        writer = os.open(self.path, os.O_WRONLY | os.O_APPEND | (os.O_CREAT if create else 0), 0o600)
        try:
            _lock(writer, busy)
            self._writer = writer
            yield
        finally:
            self._writer = None
            os.close(writer)

    def read(self, accept: Callable[[R], None]) -> None:
        """Pass each record to `accept`, which may raise ValueError to call it damaged."""
        *lines, tail = self.path.read_bytes().split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                data = json.loads(line)
            except (ValueError, RecursionError):
                # After a power cut the end of a file can hold zeros or old blocks, newline and all.
                if 1 < number == len(lines) and not tail:
                    return
                raise self._damaged(number, "it is not JSON") from None
            if number == 1:
                self._check_version(data)
            try:
                accept(_parser(self._format.records)(data))
            except ValueError as error:
                raise self._damaged(number, str(error)) from None
            self._length += len(line) + 1

    def append(self, record: Any) -> None:
        """Put a record on the disk. Outside `locked` this does nothing."""
        if self._writer is None:
            return
        line = json.dumps(asdict(record), separators=(",", ":")).encode() + b"\n"
        if os.fstat(self._writer).st_size > self._length:
            os.ftruncate(self._writer, self._length)
        rest = memoryview(line)
        while rest:
            rest = rest[os.write(self._writer, rest) :]
        # A GPU bug may freeze the machine in the very next run.
        os.fdatasync(self._writer)
        self._length += len(line)

    def _check_version(self, data: object) -> None:
        found = data.get("format") if isinstance(data, dict) else None
        if isinstance(found, int) and found > self._format.version:
            raise UsageError(
                f"{self.path} has format {found}, which is newer than this bisect-rocm reads "
                f"({self._format.version}). {self._format.if_newer}"
            )

    def _damaged(self, number: int, cause: str) -> UsageError:
        return UsageError(f"Line {number} of {self.path} is damaged: {cause}. {self._format.if_damaged}")


def _lock(writer: int, busy: str) -> None:
    # A process that was just killed takes a moment to let go, so this tries for a second.
    for _ in range(20):
        with suppress(BlockingIOError):
            return fcntl.flock(writer, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.05)
    raise UsageError(busy)


@cache
def _parser(records: Any) -> Callable[[object], Any]:
    # Imported here, because it takes a quarter of a second, and a new hunt reads no log.
    from pydantic import Field, TypeAdapter, ValidationError

    adapter: TypeAdapter[Any] = TypeAdapter(Annotated[records, Field(discriminator="kind")])

    def parse(data: object) -> Any:
        try:
            return adapter.validate_python(data)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None

    return parse
