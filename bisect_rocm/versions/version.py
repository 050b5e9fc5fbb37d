"""ROCm versions and their order: 3.9 < 3.9.1 < 3.10, and 7.2.4 < 7.14.0a20260601 < 7.14 < 10.0."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import total_ordering

_VERSION = re.compile(r"(\d{1,3}(?:\.\d{1,3}){1,3})(?:(a|rc)(\d{1,12}))?", re.ASCII)


@total_ordering
@dataclass(frozen=True)
class Version:
    """A version of ROCm, which sorts as AMD's releases do."""

    parts: tuple[int, ...]
    # ("a", 20260601) for a nightly, ("rc", 1) for a release candidate.
    pre: tuple[str, int] | None = None

    @staticmethod
    def parse(text: str) -> Version:
        """Read a plain version. Raises ValueError; `spellings.resolve` reads what people write."""
        match = _VERSION.fullmatch(text)
        if not match:
            raise ValueError(f"{text!r} is not a ROCm version")
        parts = (*map(int, match[1].split(".")), 0, 0)[:4]
        return Version(parts if parts[3] else parts[:3], (match[2], int(match[3])) if match[2] else None)

    @staticmethod
    def try_parse(text: str) -> Version | None:
        return Version.parse(text) if _VERSION.fullmatch(text) else None

    def __str__(self) -> str:
        return ".".join(map(str, self.parts)) + (f"{self.pre[0]}{self.pre[1]}" if self.pre else "")

    def __lt__(self, other: Version) -> bool:
        return (self.parts, not self.pre, self.pre or ()) < (other.parts, not other.pre, other.pre or ())


@dataclass(frozen=True)
class Span:
    """The versions from `low` to `high`, both included. None leaves that side open."""

    low: Version | None = None
    high: Version | None = None

    @property
    def ends_in_nightly(self) -> bool:
        """Whether nightlies and release candidates are wanted, which they are only if an end is one."""
        return any(end and end.pre for end in (self.low, self.high))

    def __contains__(self, version: Version) -> bool:
        return (self.low is None or self.low <= version) and (self.high is None or version <= self.high)
