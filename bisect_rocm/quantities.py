"""Durations and sizes, as people write and read them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from bisect_rocm.errors import UsageError

_NUMBER = r"\d{1,15}(?:\.\d{1,15})?"
_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_DURATION_PART = rf"({_NUMBER})\s*({'|'.join(sorted(_SECONDS, key=len, reverse=True))})\s*"


@dataclass(frozen=True)
class Size:
    """What fetching something adds, in bytes."""

    download: int = 0
    disk: int = 0


def parse_duration(text: str, flag: str) -> float:
    """Read 90, 90s, 10m or 1h30m as seconds."""
    spelt = text.strip().lower()
    seconds = 0.0
    if re.fullmatch(_NUMBER, spelt):
        seconds = float(spelt)
    elif re.fullmatch(f"(?:{_DURATION_PART})+", spelt):
        seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_DURATION_PART, spelt))
    if seconds <= 0:
        raise UsageError(f"{flag} {text!r} is not a duration. Write one above zero, like 90s, 10m or 1h30m.")
    return seconds


def parse_size(text: str, flag: str) -> int:
    """Read 500M, 50GB or 1.5TiB as bytes."""
    match = re.fullmatch(rf"({_NUMBER})\s*(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        raise UsageError(f"{flag} {text!r} is not a size. Write one like 500MB or 80GB.")
    power = "kmgt".index(match[2]) + 1 if match[2] else 0
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def show_size(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"


def show_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
