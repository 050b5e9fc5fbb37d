"""A whole ROCm tree, split into components by its package records or else by its libraries."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bisect_rocm.components.contents import Component, Contents
from bisect_rocm.components.package_names import component_name, split_name
from bisect_rocm.components.package_records import Installed, conda_packages
from bisect_rocm.components.providers import component_of
from bisect_rocm.components.wheel_layout import SITE, component_in_site, distributions_in, version_in_site
from bisect_rocm.errors import Unavailable
from bisect_rocm.store.elf import needed_libraries
from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.merge import resolve_links
from bisect_rocm.store.store import Store

OTHER = "other-files"
_LIBRARY = re.compile(r"(?:^|/)(lib[^/]+?)\.so(?:\.(\d[^/]*))?$")
_BUILT_FOR = re.compile(rf"{SITE}/torch/_C\.cpython-3(\d+).*")
# What pip has added to a conda environment that has a ROCm of its own.
_IN_SITE = re.compile(rf"lib/python3[^/]*/{SITE}/")
_CONDA_NAMES = {"rocm-comgr": "comgr", "rocr-runtime": "hsa-rocr", "roct-thunk-interface": "hsakmt-roct"}

Member = tuple[str, Installed]  # a package, after the name of its component
Load = Callable[[], tuple[Manifest, Sequence[Installed]]]


class TreeContents(Contents):
    """The contents of a release that comes as one whole tree.

    Invariant: each file is in exactly one component, but for conda's own records, which are in none.
    """

    # The commit of each source repository, by its URL, if the release names them.
    commits: Mapping[str, str] = {}

    def __init__(
        self,
        store: Store,
        key: str,
        label: str,
        prefixes: tuple[str, ...],
        load: Load,
        *,
        only_rocm: bool = True,
    ) -> None:
        """Split the tree under `key`. If the store lacks it, `load` is called to bring it in."""
        self.store, self._key, self._label, self._load = store, key, label, load
        self.prefixes, self.only_rocm = prefixes, only_rocm
        manifest, packages = self._stored()
        self.manifest = {
            path: entry for path, entry in manifest.items() if not path.startswith("conda-meta/")
        }
        members = _members([*packages, *conda_packages(store, manifest)])
        owners = _recorded_owners(self.manifest, members)
        self.recorded = bool(owners)
        self._files = _split(self.manifest, owners)
        described = _from_records([member for member in members if member[0] in self._files])
        providers = {
            posixpath.basename(p): name for name, files in self._files.items() for p in files if ".so" in p
        }
        wheels = distributions_in(self.manifest)
        components = {}
        for name, files in sorted(self._files.items()):
            component = described.get(name) or _from_libraries(store, name, files, providers)
            version = version_in_site(name, files, wheels) if wheels else ""
            components[name] = replace(component, version=version or component.version)
        self.components = components
        built_for = (_BUILT_FOR.fullmatch(path) for path in self.manifest if path.startswith(SITE))
        self.python = next((f"3.{match[1]}" for match in built_for if match), "")

    def set_commits(self, commits: Mapping[str, str], repositories: Mapping[str, str]) -> None:
        """Note what the release was built from: each repository's commit, and each component's repository."""
        self.commits = commits
        self.components = dict(self.components) | {
            name: replace(self.components[name], repository=url, commit=commits[url])
            for name, url in repositories.items()
        }

    def fetch(self, names: Collection[str]) -> dict[str, Manifest]:
        found = {name: self._files[name] for name in names}
        if not all(self.store.sound(entry) for files in found.values() for entry in files.values()):
            manifest, _ = self._stored()
            if any(manifest.get(path) != entry for files in found.values() for path, entry in files.items()):
                raise Unavailable(f"{self._label} changed while it was in use.")
        return found

    def keys(self, names: Collection[str] = ()) -> list[str]:
        return [self._key]

    def _stored(self) -> tuple[Manifest, Sequence[Installed]]:
        with self.store.lock(self._key):
            manifest = self.store.manifest(self._key)
            if manifest is not None:
                return manifest, [
                    Installed(*row) for row in (self.store.meta(self._key) or {}).get("installed", ())
                ]
            manifest, packages = self._load()
            self.store.save(self._key, manifest, self._label, {"installed": packages, **self._meta()})
            return manifest, packages

    def _meta(self) -> dict[str, Any]:
        """Give what else is to be stored beside the files that `load` has just brought."""
        return {}


def _members(packages: Sequence[Installed]) -> list[Member]:
    among = {split_name(package.name).plain for package in packages}
    return [(_CONDA_NAMES.get(p.name) or component_name(p.name, among), p) for p in packages]


def _recorded_owners(manifest: Manifest, members: Sequence[Member]) -> dict[str, str]:
    owners: dict[str, str] = {}
    # A package may list a folder that is a link here, so a link with several claims is nobody's.
    shared = set()
    for name, package in members:
        for path in package.paths:
            if path not in manifest:  # a folder, or a file installed through a link to one
                folder, base = posixpath.split(path)
                real = resolve_links(manifest, folder)
                path = "" if real is None else posixpath.join(real, base)
            if path in manifest and owners.setdefault(path, name) != name and manifest[path].link:
                shared.add(path)
    return {path: name for path, name in owners.items() if path not in shared}


def _split(manifest: Manifest, owners: Mapping[str, str]) -> dict[str, Manifest]:
    files: dict[str, Manifest] = defaultdict(dict)
    for path, entry in manifest.items():
        name = owners.get(path)
        if path.startswith(f"{SITE}/"):
            name = component_in_site(path.removeprefix(f"{SITE}/")) or OTHER
        elif name is None and (in_site := _IN_SITE.match(path)):
            name = component_in_site(path[in_site.end() :])
        if name is None and entry.link and (target := resolve_links(manifest, path)) and target in manifest:
            name = owners.get(target) or component_of(target)
        files[name or component_of(path) or OTHER][path] = entry
    return dict(files)


def _from_records(members: Sequence[Member]) -> dict[str, Component]:
    groups = defaultdict(list)
    for name, package in members:
        groups[name].append(package)
    suppliers = {alias: name for name, p in members for alias in p.provides} | {
        p.name: name for name, p in members
    }
    return {
        name: Component(
            name,
            min(group, key=lambda package: (len(package.name), package.name)).version,
            tuple(sorted({suppliers.get(other, name) for p in group for other in p.depends} - {name})),
            {package.name: package.sha256 for package in group},
        )
        for name, group in groups.items()
    }


def _from_libraries(store: Store, name: str, files: Manifest, providers: Mapping[str, str]) -> Component:
    if name == OTHER:
        return Component(name)
    libraries = [
        (match, entry) for path, entry in files.items() if (match := _LIBRARY.search(path)) and not entry.link
    ]
    # The version is that of the library named after the component, or else of its largest.
    versions = [
        (match[1].lower() == f"lib{name}", entry.size, match[2]) for match, entry in libraries if match[2]
    ]
    needed = {
        providers.get(soname, name)
        for _, entry in libraries
        for soname in needed_libraries(store.path(entry))
    }
    return Component(name, max(versions)[2] if versions else "", tuple(sorted(needed - {name})))
