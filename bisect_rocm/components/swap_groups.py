"""Group and order the components that differ between two releases, so that mixes of them load."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bisect_rocm.components import providers
from bisect_rocm.components.compare import Fetched, Side, both_known, bound_to_base, differing_files, gpu_code
from bisect_rocm.components.wheel_layout import FRAMEWORK_COMPONENTS, SDK, in_wheel, package_of
from bisect_rocm.gpucode.binaries import read_binary
from bisect_rocm.gpucode.kpack import libraries_in
from bisect_rocm.graphs import reachable
from bisect_rocm.journal.finding import Change, Culprit
from bisect_rocm.journal.records import Run
from bisect_rocm.store.elf import needed_libraries, stem
from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.store import Store

Graph = Mapping[str, set[str]]


# A build runs these, which the loader's log of a run can't show.
_BUILD_TOOLS = ("hipcc", "clang++", "hip/hip_runtime.h")
_FILES_NAMED = 20


@dataclass(frozen=True)
class SwapGroups:
    """What differs between two releases. A group is one component, or several that only swap together."""

    good: Fetched
    bad: Fetched
    # The stems of the libraries that ran on either.
    loaded: Collection[str]
    differing: Mapping[str, list[str]]
    # Dependencies first. A group is named after its first member.
    members: dict[str, tuple[str, ...]]
    # The components that must be swapped for each one to link.
    requires: Graph

    def components(self, groups: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(name for group in groups for name in self.members[group]))

    def groups_with(self, components: Iterable[str]) -> set[str]:
        wanted = set(components)
        return {group for group, members in self.members.items() if wanted.intersection(members)}

    def links(self, groups: Iterable[str]) -> bool:
        """Say whether a mix has every library that it needs, which takes no run to find out."""
        swapped = set(self.components(groups))
        return all(self.requires[name] <= swapped for name in swapped)

    def changes(self) -> tuple[Change, ...]:
        """List the components that differ, with their versions."""
        return tuple(
            Change(name, self.good.component(name).version, self.bad.component(name).version)
            for name in self.components(self.members)
        )

    def in_use(self, *, builds: bool) -> set[str]:
        """Name the components that runs were seen to load, and with `builds` those that compile."""
        sides = (self.good.files, self.bad.files)
        names = {
            n for side in sides for n, files in side.items() if any(stem(p) in self.loaded for p in files)
        }
        if builds:
            components = self.bad.contents.components
            tools = {name for tool in _BUILD_TOOLS if (name := providers.provider(tool, components))}
            names |= providers.with_companions(tools, components)
        return names

    def without(self, held: Collection[str]) -> SwapGroups:
        """Leave out the groups of these components."""
        return replace(
            self, members={g: each for g, each in self.members.items() if g not in self.groups_with(held)}
        )

    def with_required(self, components: Iterable[str]) -> tuple[str, ...]:
        """List those of the components that differ, and all that must be swapped for them to link."""
        return tuple(sorted({other for name in components for other in self.requires.get(name, ())}))

    def ours_first(self, components: Iterable[str]) -> tuple[str, ...]:
        """Sort ROCm's own components before the other projects that they drag along, the largest first."""

        def is_ours(name: str) -> bool:
            sides = (self.good.files, self.bad.files)
            return any(providers.is_rocm_library(path) for side in sides for path in side.get(name, ()))

        def rank(name: str) -> tuple[bool, int, str]:
            if self.bad.contents.only_rocm or is_ours(name):
                return False, 0, name
            return True, -sum(entry.size for entry in self.bad.files.get(name, {}).values()), name

        return tuple(sorted(components, key=rank))

    def is_untried(self, name: str, failing: Iterable[Run], passing: Iterable[Run]) -> bool:
        """Say whether a component has a new version of a library, which only the failing runs loaded."""
        old = {_family(path) for files in self.good.files.values() for path in files if ".so" in path}
        new = {path for path in self.bad.files.get(name, {}) if ".so" in path and _family(path) in old}
        swapped_in = (run for run in passing if name in run.stack.swapped)
        in_failing, in_passing = (
            any(new & set(run.loaded) for run in runs) for runs in (failing, swapped_in)
        )
        return in_failing and not in_passing

    def lost_gpu_code(self, gfx: Sequence[str]) -> dict[str, list[Change]]:
        """List, by component, the loaded libraries that lack code for this GPU on the bad side only."""
        lost: dict[str, list[Change]] = {}
        for name in self.components(self.members):
            files = self.bad.files.get(name, {})
            if any(stem(path) in self.loaded for path in files if ".so" in posixpath.basename(path)):
                old, new = (
                    gpu_code(s.contents.store, [s.files.get(name, {})]) for s in (self.good, self.bad)
                )
                for library in sorted(old.keys() & new.keys()):
                    if any(new[library].lacks(gpu) and not old[library].lacks(gpu) for gpu in gfx):
                        targets = (", ".join(side[library].targets) for side in (old, new))
                        lost.setdefault(name, []).append(Change(library, *targets))
        return lost

    def culprit(self, name: str, failing: Iterable[Run]) -> Culprit:
        """Describe a guilty component. `failing` are the runs of the mix that showed its guilt."""
        old, new = self.good.component(name), self.bad.component(name)
        libraries = {stem(path) for path in self.bad.files.get(name, {}) if ".so" in path}
        return Culprit(
            name=name,
            good_version=old.version,
            bad_version=new.version,
            loaded=bool(libraries & _loaded_by(failing)) if libraries else None,
            repository=new.repository or old.repository,
            files=() if old.version or new.version else tuple(self.differing.get(name, ()))[:_FILES_NAMED],
            good_commit=old.commit,
            bad_commit=new.commit,
        )


def swap_groups(good: Fetched, bad: Fetched, runs: Iterable[Run]) -> SwapGroups:
    """Group and order what differs. Only the libraries that `runs` loaded constrain a mix."""
    runs = list(runs)
    old, new, store, loaded = good.files, bad.files, bad.contents.store, _loaded_by(runs)
    if any(run.bundled for run in runs):  # a run in place does not record its framework's own libraries
        frameworks = (side.get(name, ()) for side in (old, new) for name in FRAMEWORK_COMPONENTS)
        loaded |= {stem(path) for files in frameworks for path in files if ".so" in path}
    differing = differing_files(good, bad)
    # A library whose kernels may have changed is a suspect, even if its own files are the same.
    sharing = _sharing_kernels(store, old, new, loaded)
    changed = sorted(set(differing).union(*(filter(partial(both_known, good, bad), g) for g in sharing)))
    old_holders, new_holders = _holders(old), _holders(new)

    def links(files: Manifest) -> set[str]:
        libraries = (e for path, e in files.items() if ".so" in path and not e.link and stem(path) in loaded)
        return {soname for entry in libraries for soname in needed_libraries(store.path(entry))}

    requires: dict[str, set[str]] = {name: set() for name in changed}
    before: dict[str, set[str]] = {name: set() for name in changed}
    for name in changed:
        before[name].update(bad.component(name).depends)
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
    for group in (*sharing, _moved_between_wheels(old, new, loaded)):
        for name in group & requires.keys():
            requires[name] |= group
    reach = _reach({name: others & requires.keys() for name, others in requires.items()})
    depth = _reach({name: (others | reach[name]) & before.keys() for name, others in before.items()})
    # What a component requires reaches no more than it does, so this order puts that first.
    order = sorted(changed, key=lambda name: (len(depth[name]), len(reach[name]), name))
    groups = (
        tuple(other for other in order if other in reach[name] and name in reach[other]) for name in order
    )
    found = SwapGroups(good, bad, loaded, differing, {group[0]: group for group in groups}, reach)
    return found.without(bound_to_base(good.contents, bad.contents))


def _family(library: str) -> str:
    """Name a library without any version, so that libLLVM-17.so and libLLVM.so.18.1 are one."""
    return re.sub(r"[-.\d]*\.so.*", "", posixpath.basename(library))


def _loaded_by(runs: Iterable[Run]) -> set[str]:
    return {stem(path) for run in runs for path in (*run.loaded, *filter(in_wheel, run.bundled))}


def _sharing_kernels(store: Store, old: Side, new: Side, loaded: Collection[str]) -> list[set[str]]:
    """List, for each .kpack archive that differs, its component and those with code in it."""
    groups = []
    for side, other in ((old, new), (new, old)):
        files = [(name, path, e) for name in side for path, e in side[name].items() if not e.link]
        for holder, path, archive in files:
            if not path.endswith(".kpack") or other.get(holder, {}).get(path) == archive:
                continue
            # A library looks only in the .kpack folder of its own tree or Python package.
            root = path.rpartition(".kpack/")[0]
            libraries = [(n, stem(p), entry) for n, p, entry in files if ".so" in p and p.startswith(root)]
            if (listed := libraries_in(store.path(archive))) is not None:
                users = set(map(stem, listed))
            else:  # it may serve any library that keeps its code in archives
                binaries = ((library, read_binary(store.path(entry))) for _, library, entry in libraries)
                users = {library for library, binary in binaries if binary and binary.kpack_ref}
            groups.append({holder} | {name for name, lib, _ in libraries if lib in users and lib in loaded})
    return groups


def _moved_between_wheels(old: Side, new: Side, loaded: Collection[str]) -> set[str]:
    """Name the components whose libraries changed their Python package, and those that find them by path."""
    places = [
        {
            (name, package_of(path))
            for name in side
            for path in side[name]
            if ".so" in path and stem(path) in loaded
        }
        for side in (old, new)
    ]
    names = [{name for name, _ in side} for side in places]
    moved = names[0] & names[1] - {name for name, _ in places[0] & places[1]}
    return moved and {*moved, SDK, "torch", "jax"}


def _holders(side: Side) -> dict[str, str]:
    return {posixpath.basename(path): name for name, files in side.items() for path in files if ".so" in path}


def _reach(graph: Graph) -> dict[str, set[str]]:
    """Map each node to all that it leads to."""
    return {start: reachable([start], graph.__getitem__) for start in graph}
