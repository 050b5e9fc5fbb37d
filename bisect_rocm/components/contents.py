"""The interface that every source implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from bisect_rocm.store.manifest import Manifest
from bisect_rocm.versions.version import Span, Version


@dataclass(frozen=True)
class Release:
    """One ROCm version as one source provides it. The journal keeps it, so it is all plain text."""

    version: Version
    source: str  # image, apt, dir or tarball
    location: str  # an image reference, a repository's URL, a folder, or a tarball's URL or path
    # Whatever else the source knows: os, python, framework, suite.
    details: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Component:
    """The smallest thing that can be swapped. Its name is the same in every release and source."""

    name: str
    version: str = ""
    depends: tuple[str, ...] = ()  # other components of the same release
    packages: Mapping[str, str] = field(default_factory=dict)  # package name -> SHA-256, "" if unknown
    repository: str = ""  # the source repository's URL, if the release itself names it
    commit: str = ""


@dataclass(frozen=True)
class Size:
    download: int = 0
    disk: int = 0


class Contents(ABC):
    """What one release holds."""

    # Where the release expects to be installed, such as /opt/rocm-3.9.0.
    prefixes: tuple[str, ...]
    # The full set.
    components: Mapping[str, Component]
    # Whether components are downloaded one by one, so that it pays to fetch only some.
    on_demand: bool = False

    @abstractmethod
    def fetch(self, names: Collection[str]) -> dict[str, Manifest]:
        """Bring these components into the store. Raises Unavailable or MachineError."""

    def missing(self, names: Collection[str]) -> Size:
        """What `fetch` would add."""
        return Size()

    def keys(self, names: Collection[str]) -> list[str]:
        """The store's keys for these components, so that they can be kept or dropped."""
        return []


class Source(Protocol):
    def releases(self, span: Span) -> list[Release]:
        """The available releases in `span`, oldest first, one for each version."""

    def contents(self, release: Release) -> Contents:
        """Works on a release read back from a journal too, with no call of `releases` before it."""
