"""Which Ubuntu a suite is for, and which suite a hunt takes. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

from bisect_rocm.versions.version import Version

UBUNTU = {
    "xenial": "16.04",
    "bionic": "18.04",
    "focal": "20.04",
    "jammy": "22.04",
    "noble": "24.04",
    "resolute": "26.04",
}
# A codename says more than `ubuntu` or `xenial`, which served several Ubuntus, so it comes first.
SUITES = (*list(UBUNTU)[1:], "ubuntu", "xenial", "stable")
# For Debian, the newest Ubuntu whose glibc is no newer than its own.
_RUNS = UBUNTU | {"buster": "18.04", "bullseye": "20.04", "bookworm": "22.04", "trixie": "24.04"}
# What AMD supported with the suites that name no one Ubuntu, from each version on.
_SUPPORTED = (
    ((7, 0), ("22.04",)),
    ((5, 3), ("20.04",)),
    ((3, 7), ("18.04", "20.04")),
    ((1, 9), ("16.04", "18.04")),
    ((0, 0), ("16.04",)),
)
# The version from which AMD no longer supports an Ubuntu that it went on building for.
_DROPPED = {"20.04": (6, 2)}


def ubuntus(version: Version, url: str, suite: str) -> tuple[str, ...]:
    if suite in ("xenial", "ubuntu"):
        return next(supported for first, supported in _SUPPORTED if version.parts >= first)
    if suite in UBUNTU:
        return (UBUNTU[suite],)
    named = re.findall(r"ubuntu(\d\d)\.?(04)\b", url)
    return (".".join(named[-1]) if named else "24.04",)


def choose(offered: Mapping[Version, Collection[str]], codenames: Sequence[str]) -> dict[Version, str]:
    """Choose one Ubuntu for as long a run of versions as possible, so that the base seldom changes.

    That is the oldest that AMD supports, whose packages run on the most systems; or, given the system's own
    `codenames`, the nearest that does not need a newer glibc than it has.
    """
    ceiling = next((_RUNS[name] for name in codenames if name in _RUNS), None)
    eras: list[tuple[list[Version], set[str]]] = []
    for version in sorted(offered):
        usable = set(offered[version])
        if ceiling:
            usable = {ubuntu for ubuntu in usable if ubuntu <= ceiling} or {min(usable)}
        if eras and eras[-1][1] & usable:
            eras[-1][0].append(version)
            eras[-1][1].intersection_update(usable)
        else:
            eras.append(([version], usable))
    chosen: dict[Version, str] = {}
    for versions, common in eras:
        dropped = {ubuntu for ubuntu, since in _DROPPED.items() if versions[-1].parts >= since}
        chosen |= dict.fromkeys(versions, max(common) if ceiling else min(common - dropped or common))
    return chosen
