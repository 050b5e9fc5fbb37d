"""What was private in the shells that a hunt ran in, kept so that a report from any other hides it too.

A secret is kept as a salted hash, by which it can be recognised in a text but not read.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from bisect_rocm.journal.journal import Journal
from bisect_rocm.report.hunt_files import inside

NAME = ".private"
SHORTEST_SECRET = 4
_SECRET = "secret"


class PrivateMarks:
    """The file of one hunt. Each line is a kind, such as `user`, and a value; lines are only added."""

    def __init__(self, journal: Journal) -> None:
        self._folder, self._salt = journal.folder, journal.began.id
        self._marks: set[tuple[str, str]] = set()
        path = inside(journal.folder, NAME)
        for line in path.read_bytes().splitlines() if path else ():
            with suppress(ValueError, TypeError):  # a crash may have torn a line
                kind, value = json.loads(line)
                self._marks.add((str(kind), str(value)))

    def of_kind(self, kind: str) -> set[str]:
        return {value for each, value in self._marks if each == kind}

    def add(self, names: dict[str, set[str]], secrets: Iterable[str]) -> None:
        marks = {(kind, value) for kind, values in names.items() for value in values}
        marks |= {(_SECRET, _mark(self._salt, secret)) for secret in secrets}
        if new := sorted(marks - self._marks):
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
            with open(os.open(self._folder / NAME, flags, 0o600), "wb") as file:
                file.write("".join(f"\n{json.dumps(mark)}" for mark in new).encode())
                file.flush()
                os.fsync(file.fileno())  # the next run may freeze the machine
            self._marks |= marks

    def secrets_beyond(self, known: Iterable[str]) -> HashedSecrets:
        marks = self.of_kind(_SECRET)
        return HashedSecrets(self._salt, marks and marks - {_mark(self._salt, secret) for secret in known})


class HashedSecrets:
    """Recognises the secrets of which only the marks are known."""

    def __init__(self, salt: str, marks: set[str]) -> None:
        self._salt = salt
        self._digests: set[str] = set()
        self._lengths: dict[int, set[int]] = {}  # by the bucket of a secret's start
        for mark in marks:
            with suppress(ValueError):
                bucket, length, digest = mark.split()
                self._lengths.setdefault(int(bucket), set()).add(int(length))
                self._digests.add(digest)

    def __bool__(self) -> bool:
        return bool(self._digests)

    def found_in(self, text: str) -> set[str]:
        if not self or len(text) < SHORTEST_SECRET:
            return set()
        buckets = _buckets(text)
        candidates = (
            text[start : start + length]
            for start in np.flatnonzero(np.isin(buckets, list(self._lengths))).tolist()
            for length in self._lengths[int(buckets[start])]
        )
        return {each for each in candidates if _digest(self._salt, each) in self._digests}


def _mark(salt: str, secret: str) -> str:
    return f"{_buckets(secret[:SHORTEST_SECRET])[0]} {len(secret)} {_digest(salt, secret)}"


def _digest(salt: str, text: str) -> str:
    return hashlib.sha256(f"{salt} {text}".encode(errors="replace")).hexdigest()[:16]


def _buckets(text: str) -> NDArray[np.int64]:
    """Give each place a 12-bit hash of its next four characters, so that few places need the full hash."""
    codes = np.frombuffer(text.encode("utf-32-le", "replace"), "<u4").astype(np.int64)
    return np.convolve(codes, 131 ** np.arange(SHORTEST_SECRET), "valid") % 4093
