"""What a release holds, in a form that is the same for every source."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from bisect_rocm.quantities import Size
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store


@dataclass(frozen=True)
class Component:
    """The smallest thing that can be swapped. Its name is the same in every release and source."""

    name: str
    version: str = ""
    depends: tuple[str, ...] = ()  # other components of the same release
    packages: Mapping[str, str] = field(default_factory=dict)  # package name -> SHA-256, "" if unknown
    repository: str = ""  # the source repository's URL, if the release itself names it
    commit: str = ""


class Contents(ABC):
    """What one release holds."""

    # Where its files are kept once they are fetched.
    store: Store
    # Where the release expects to be installed, such as /opt/rocm-3.9.0.
    prefixes: tuple[str, ...]
    # The full set.
    components: Mapping[str, Component]
    # Whether package records told the components apart, and not just the names of the files.
    recorded: bool = True
    # Whether it is an install, with the links that maintainer scripts and ldconfig add to the packages.
    installed: bool = True
    # False if it may hold other projects' files too, as a conda environment does.
    only_rocm: bool = True
    # The version of Python that its framework is built for, if it holds one.
    python: str = ""
    # Files of its tree that are the same in every release, and so in no component.
    shared: Mapping[str, Entry] = {}

    @property
    def needs(self) -> list[str]:
        """What it requires of ordinary Python packages."""
        return []

    @abstractmethod
    def fetch(self, names: Collection[str]) -> dict[str, Manifest]:
        """Bring these components into the store. Raises Unavailable or MachineError."""

    def missing(self, names: Collection[str]) -> Size:
        """Measure what `fetch` would add."""
        return Size()

    def keys(self, names: Collection[str]) -> list[str]:
        """List the store's keys for these components, so that they can be kept or dropped."""
        return []

    def urls(self, name: str) -> dict[str, str]:
        """Say where each package of a component can be downloaded, without any login."""
        return {}

    def without(self, checksums: Collection[str]) -> Contents:
        """Leave these packages out of `fetch` and `missing`, if packages come one by one."""
        return self
