"""The packages of one release, fetched as they are asked for."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import copy

from bisect_rocm.components.contents import Contents
from bisect_rocm.components.package_names import split_name
from bisect_rocm.errors import Unavailable
from bisect_rocm.net.http import redact
from bisect_rocm.parallel import parallel
from bisect_rocm.quantities import Size
from bisect_rocm.sources.apt.index import AptPackage
from bisect_rocm.sources.apt.repository import Repository, key_of
from bisect_rocm.sources.apt.selection import select
from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.merge import overlay
from bisect_rocm.versions.version import Version

_ALIASES = {"/opt/rocm", "/opt/rocm/core"}


class AptContents(Contents):
    """The components of one release, as its repository's index lists them."""

    installed = False

    def __init__(
        self,
        version: Version,
        repository: Repository,
        packages: Sequence[AptPackage],
        gfx: Sequence[str],
        named: Sequence[str],
    ) -> None:
        selection = select(packages, gfx, named)
        if not selection.components:
            raise Unavailable(f"The index of {redact(repository.url)} lists no packages of ROCm {version}.")
        self.components = selection.components
        # What the base must provide, each as its alternatives.
        self.system_depends = selection.system_depends
        self.prefixes = _prefixes(version, packages)
        self.store = repository.store
        self._version = version
        self._repository = repository
        self._packages = selection.packages

    def fetch(self, names: Collection[str]) -> dict[str, Manifest]:
        """Unpack these components, and add to `prefixes` any other that they turn out to have."""

        def unpack(package: AptPackage) -> Manifest:
            return self._repository.unpack(
                package, f"{package.name} {package.version} (ROCm {self._version})"
            )

        # Largest first, so that the last download does not run alone for long.
        packages = sorted(self._of(names), key=lambda package: -package.size)
        manifests = dict(zip(packages, parallel(unpack, packages), strict=True))
        metas = (self.store.meta(key_of(package)) or {} for package in packages)
        seen = sorted({prefix for meta in metas for prefix in meta.get("prefixes", ())} - _ALIASES)
        self.prefixes = tuple(dict.fromkeys((*self.prefixes, *seen)))
        return {name: overlay(manifests[p] for p in reversed(self._packages[name])) for name in names}

    def missing(self, names: Collection[str]) -> Size:
        absent = [package for package in self._of(names) if self.store.meta(key_of(package)) is None]
        return Size(
            sum(package.size for package in absent), sum(package.installed_size for package in absent)
        )

    def keys(self, names: Collection[str]) -> list[str]:
        return [key_of(package) for package in self._of(names)]

    def without(self, checksums: Collection[str]) -> AptContents:
        rest = copy(self)
        rest._packages = {
            name: [package for package in group if package.sha256 not in checksums]
            for name, group in self._packages.items()
        }
        return rest

    def urls(self, name: str) -> dict[str, str]:
        return {p.name: redact(self._repository.url_of(p)) for p in self._packages[name]}

    def _of(self, names: Collection[str]) -> list[AptPackage]:
        return [package for name in sorted(set(names)) for package in self._packages[name]]


def _prefixes(version: Version, packages: Sequence[AptPackage]) -> tuple[str, ...]:
    if version.parts < (3, 1):
        return ("/opt/rocm",)
    if version.parts >= (7, 9):
        return ("/opt/rocm/core-{}.{}".format(*version.parts),)
    # A patch release may keep the suffix, and so the prefix, of the release before it.
    suffixes = {split_name(package.name).version for package in packages}
    others = sorted(suffix for suffix in suffixes if suffix.startswith("{}.{}.".format(*version.parts)))
    return tuple(dict.fromkeys(f"/opt/rocm-{suffix}" for suffix in (str(version), *others)))
