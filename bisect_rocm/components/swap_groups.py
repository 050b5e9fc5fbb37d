"""Compare two releases by content, and order what differs so that mixes load."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from bisect_rocm.components.compare import Side
from bisect_rocm.gpucode.binaries import read_binary
from bisect_rocm.gpucode.kpack import libraries_in
from bisect_rocm.lab.loads import stem
from bisect_rocm.stacks.release_files import ReleaseFiles
from bisect_rocm.stacks.stack_tree import sides
from bisect_rocm.store.elf import needed_libraries
from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.store import Store

Graph = Mapping[str, set[str]]


@dataclass(frozen=True)
class SwapGroups:
    """A unit is one component that differs, or several that can only be swapped together."""

    good: Side
    bad: Side
    # Dependencies first. A unit is named after its first member.
    members: dict[str, tuple[str, ...]]
    # The components that must be swapped for each one to link.
    requires: Graph

    def components(self, units: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(name for unit in units for name in self.members[unit]))

    def links(self, units: Iterable[str]) -> bool:
        """False if the mix would lack a library, which takes no run to find out."""
        swapped = set(self.components(units))
        return all(self.requires[name] <= swapped for name in swapped)


def swap_groups(supply: ReleaseFiles, good: str, bad: str, loaded: Collection[str]) -> SwapGroups:
    """`loaded` has the stems of the libraries that ran. The others' links don't constrain a mix."""
    old, new = sides(supply, good, bad)

    def compared(name: str) -> bool:
        # A package that was never asked for is not thereby absent.
        pairs = ((old, good), (new, bad))
        return all(name in side or name not in supply.contents(v).components for side, v in pairs)

    differing = {name for name in {*old, *new} if old.get(name, {}) != new.get(name, {})}
    # A library whose kernels may have changed is a suspect, even if its own files are the same.
    sharing = _sharing_kernels(supply.hunt.store, old, new, loaded)
    changed = sorted(filter(compared, differing.union(*sharing)))
    old_holders, new_holders = _holders(old), _holders(new)

    def links(files: Manifest) -> set[str]:
        libraries = (e for path, e in files.items() if ".so" in path and not e.link and stem(path) in loaded)
        return {soname for entry in libraries for soname in needed_libraries(supply.hunt.store.path(entry))}

    requires: dict[str, set[str]] = {name: set() for name in changed}
    before: dict[str, set[str]] = {name: set() for name in changed}
    for name in changed:
        component = supply.contents(bad).components.get(name)
        before[name].update(component.depends if component else ())
        for soname in links(new.get(name, {})) & new_holders.keys():
            (before if soname in old_holders else requires)[name].add(new_holders[soname])
    for name, files in old.items():
        for soname in links(files):
            # Swapping its holder takes this library away, so its new holder or its user must follow.
            if (holder := old_holders.get(soname, "")) in requires and new_holders.get(soname) != holder:
                requires[holder].add(new_holders.get(soname, name))
    # A package that was renamed, or a library that moved to another, would be there twice or not at all.
    homes = [
        {stem(path): name for name, files in side.items() for path in files if ".so" in path}
        for side in (old, new)
    ]
    for library in homes[0].keys() & homes[1].keys() & set(loaded):
        if (moved := {homes[0][library], homes[1][library]}) <= requires.keys():
            for name in moved:
                requires[name] |= moved
    for group in sharing:
        for name in group & requires.keys():
            requires[name] |= group
    reach = _reach({name: others & requires.keys() for name, others in requires.items()})
    depth = _reach({name: (others | reach[name]) & before.keys() for name, others in before.items()})
    # What a component requires reaches no more than it does, so this order puts that first.
    order = sorted(changed, key=lambda name: (len(depth[name]), len(reach[name]), name))
    groups = (
        tuple(other for other in order if other in reach[name] and name in reach[other]) for name in order
    )
    return SwapGroups(old, new, {group[0]: group for group in groups}, reach)


def _sharing_kernels(store: Store, old: Side, new: Side, loaded: Collection[str]) -> list[set[str]]:
    """For each .kpack archive that differs: its component, and those of the libraries with code in it."""
    groups = []
    for side, other in ((old, new), (new, old)):
        files = [(name, path, e) for name in side for path, e in side[name].items() if not e.link]
        libraries = [(name, stem(path), entry) for name, path, entry in files if ".so" in path]
        for holder, path, archive in files:
            if not path.endswith(".kpack") or other.get(holder, {}).get(path) == archive:
                continue
            if (listed := libraries_in(store.path(archive))) is not None:
                users = set(map(stem, listed))
            else:  # it may serve any library that keeps its code in archives
                binaries = ((library, read_binary(store.path(entry))) for _, library, entry in libraries)
                users = {library for library, binary in binaries if binary and binary.kpack_ref}
            groups.append({holder} | {name for name, lib, _ in libraries if lib in users and lib in loaded})
    return groups


def _holders(side: Side) -> dict[str, str]:
    return {posixpath.basename(path): name for name, files in side.items() for path in files if ".so" in path}


def _reach(graph: Graph) -> dict[str, set[str]]:
    """Each node, with all that it leads to."""
    reach = {}
    for start in graph:
        found, waiting = {start}, [start]
        while waiting:
            fresh = graph[waiting.pop()] - found
            found |= fresh
            waiting += fresh
        reach[start] = found
    return reach
