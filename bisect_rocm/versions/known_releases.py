"""The releases that AMD is known to have made. The sources decide what is available today."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources

from bisect_rocm.versions.version import Version


@dataclass(frozen=True)
class KnownRelease:
    """When a release came out, and its directory in AMD's apt repository."""

    date: datetime.date | None
    apt_dir: str | None


def _load() -> dict[Version, KnownRelease]:
    text = resources.files("bisect_rocm.versions").joinpath("known_releases.txt").read_text("utf-8")
    rows = (line.split() for line in text.splitlines() if not line.startswith("#"))
    return {
        Version.parse(version): KnownRelease(
            None if date == "-" else datetime.date.fromisoformat(date), None if folder == "-" else folder
        )
        for version, date, folder in rows
    }


# Oldest version first.
KNOWN: Mapping[Version, KnownRelease] = _load()


def is_preview(version: Version) -> bool:
    """Say whether this is one of 7.9 to 7.13, which ran beside 7.0 to 7.2 and lead nowhere from them."""
    return (7, 9) <= version.parts[:2] <= (7, 13)


def backport_warning(older: Version, newer: Version) -> str | None:
    """Say so if either side of a boundary came out after a later series had begun."""
    late = [
        f"ROCm {version} came out after {later}, so it may hold changes from that or a later release."
        for version in (older, newer)
        if (later := _overtaken_by(version))
    ]
    return " ".join([*late, "Version order is not the order of the changes here."]) if late else None


def _overtaken_by(version: Version) -> Version | None:
    date = KNOWN[version].date if version in KNOWN else None
    if date is None or not any(version.parts[2:]):
        return None
    following = next((v for v in KNOWN if v.parts[:2] > version.parts[:2] and not is_preview(v)), None)
    started = KNOWN[following].date if following else None
    return following if started and started < date else None
