"""What a wheel's name tells: its project, the ROCm that it was built on, and the Pythons that it suits."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import InvalidVersion
from packaging.version import Version as WheelVersion

from bisect_rocm.versions.version import Version

# In the local part of a version. What follows, such as .dev0 or .bkc, marks builds that are no releases.
_ROCM = re.compile(r"(?:^|\.)(?:dev)?rocm(\d{1,3}(?:\.\d{1,3}(?!\d)){1,2}(?:(?:a|rc)\d{1,12})?)(?:\.(.*))?$")
_LINUX = "linux_x86_64"
FIRST_SDK = Version((7, 9, 0))


@dataclass(frozen=True)
class WheelFile:
    """One wheel or sdist that an index lists."""

    name: str
    url: str
    sha256: str  # as the index states it, if it does
    index: str
    project: str
    version: WheelVersion
    tags: frozenset[Tag]  # an sdist has none

    @staticmethod
    def named(name: str, url: str, sha256: str, index: str) -> WheelFile | None:
        """Read a file's name; None if it is no distribution's."""
        if "/" in name or "\0" in name:
            return None
        with suppress(ValueError):
            if name.endswith(".whl"):
                project, version, _, tags = parse_wheel_filename(name)
                return WheelFile(name, url, sha256, index, project, version, tags)
            return WheelFile(name, url, sha256, index, *parse_sdist_filename(name), frozenset())
        return None

    @property
    def pythons(self) -> set[tuple[str, str]]:
        """Its interpreters and ABIs on x86-64 Linux. Too old a C library shows when it is imported."""
        on_linux = (t for t in self.tags if re.fullmatch(r"any|(many)?linux\w*_x86_64", t.platform))
        return {(tag.interpreter, tag.abi) for tag in on_linux}

    def suits(self, python: str) -> bool:
        return not self.pythons.isdisjoint(_accepted(python))


def parsed(text: str) -> WheelVersion | None:
    """Read a version alone, or as pip and the file's own name give it for torch."""
    bare = re.sub(r"(?i)^(py)?torch\s*(==|[-: ])\s*|-(cp|py)\d.*\.whl$", "", text.strip()).replace("%2B", "+")
    try:
        return WheelVersion(bare)
    except InvalidVersion:
        return None


def rocm_of(version: WheelVersion) -> Version | None:
    """Give the ROCm that a framework's wheel was built on. PEP 440 would sort +rocm10.0 below +rocm7.0."""
    match = _ROCM.search(version.local or "")
    return Version.parse(match[1]) if match else None


def sdk_of(version: WheelVersion) -> Version | None:
    """Give the release of AMD's SDK that a framework's wheel was built on, if it was built on one."""
    match = _ROCM.search(version.local or "")
    if not match or match[2]:
        return None
    rocm = Version.parse(match[1])
    return rocm if rocm.pre or rocm >= FIRST_SDK else None


def is_amds(version: WheelVersion) -> bool:
    """Say whether a wheel comes with AMD's SDK. PyTorch's own name only a series, such as +rocm7.14."""
    return bool(sdk_of(version)) and (version.local or "").rpartition("rocm")[2].count(".") > 1


def carries_rocm(version: WheelVersion) -> bool:
    rocm = rocm_of(version)
    return bool(rocm and not rocm.pre and rocm < FIRST_SDK) and not needs_installed_rocm(version)


def needs_installed_rocm(version: WheelVersion) -> bool:
    """Say whether this is one of AMD's light wheels, which neither carry ROCm nor require the SDK."""
    return "lw" in (version.local or "").split(".")


@cache
def _accepted(python: str) -> set[tuple[str, str]]:
    version = tuple(map(int, python.split(".")))
    interpreter = f"cp{python.replace('.', '')}"
    abi = interpreter + "m" * (version < (3, 8))
    tags = (*cpython_tags(version, [abi], [_LINUX]), *compatible_tags(version, interpreter, [_LINUX]))
    return {(tag.interpreter, tag.abi) for tag in tags}
