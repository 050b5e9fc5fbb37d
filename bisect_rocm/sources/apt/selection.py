"""From the packages of an index to the components of a release. Pure."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bisect_rocm.components.contents import Component
from bisect_rocm.components.package_names import (
    DATABASE,
    DRIVER,
    EXTRA,
    VARIANT,
    Name,
    component_name,
    split_name,
)
from bisect_rocm.components.providers import expand
from bisect_rocm.sources.apt.index import Alternatives, AptPackage, newest, version_key
from bisect_rocm.sources.gpu_families import covers
from bisect_rocm.versions.version import Version

# Missing from an index, these must still not be taken from the distribution, which has its own ROCm.
_ROCM_NAME = re.compile(
    r"(amd)?roc(?!k)|hip|hsa|miopen|migraphx|rccl|comgr|llvm-amdgpu|openmp-extras|hcc$|half$"
)


@dataclass(frozen=True)
class Selection:
    """The components of a release, and the packages that make them up."""

    components: dict[str, Component]
    packages: dict[str, list[AptPackage]]  # by component
    system_depends: tuple[Alternatives, ...]


def release_of(package: AptPackage) -> Version | None:
    """Find a package's release where one repository holds them all. Its name has only the series."""
    try:
        series = Version.parse(split_name(package.name).version)
    except ValueError:
        return None
    match = re.match(
        r"(\d{1,3}(?:\.\d{1,3}){2})(?![\d.])(?:~?(a|rc|pre|dev|(?<=~))(\d{1,12}))?", package.version, re.ASCII
    )
    if not match or Version.parse(match[1]).parts[:2] != series.parts[:2]:
        return series
    stage = "rc" if match[2] in ("rc", "pre") else "a"
    return Version.parse(f"{match[1]}{stage}{match[3]}" if match[3] else match[1])


def of_release(packages: Iterable[AptPackage], version: Version) -> list[AptPackage]:
    """Pick a release's packages. A patch release keeps those of its series that it did not replace."""
    return [
        package
        for package in packages
        if (own := release_of(package))
        and own.parts[:2] == version.parts[:2]
        and (own == version or (own < version and not own.pre and not version.pre))
    ]


def select(packages: Sequence[AptPackage], gfx: Sequence[str], named: Sequence[str]) -> Selection:
    """Choose a release's packages. `named` brings in what is otherwise left out, but never a driver."""
    kept = _for_gpus(_one_of_each(packages), gfx)
    plain = {name.plain for name in kept}
    wanted = {component_name(name, plain) for name in named}
    groups: dict[str, list[AptPackage]] = defaultdict(list)
    for name, package in kept.items():
        component = component_name(name.plain, plain)
        superseded = component in ("hip-hcc", "hcc") and "hip-rocclr" in plain
        optional = superseded or VARIANT.fullmatch(name.plain) or DATABASE.fullmatch(name.plain)
        if not DRIVER.fullmatch(name.plain) and (component in wanted or not optional):
            groups[component].append(package)
    provided = {component_name(p, plain): c for c, group in groups.items() for g in group for p in g.provides}
    owners = provided | {name: name for name in groups}
    components = {}
    for component, group in sorted(groups.items()):
        # The package that is named as the component comes first, and gives its version.
        group.sort(key=lambda package: (split_name(package.name).plain != component, package.name))
        depends = (
            next(
                (owners[c] for c in (component_name(name, plain) for name in names) if c in owners), component
            )
            for package in group
            for names in package.depends
        )
        commit = re.search(r"-g?([0-9a-f]{7,8})$", group[0].version)
        components[component] = Component(
            component,
            group[0].version,
            tuple(sorted(set(depends) - {component})),
            {package.name: package.sha256 for package in group},
            commit=commit[1] if commit and not component.startswith("amdrocm") else "",
        )
    unwanted = set(filter(EXTRA.fullmatch, components)) - expand(wanted, components)
    components = {
        name: replace(component, depends=tuple(d for d in component.depends if d not in unwanted))
        for name, component in components.items()
        if name not in unwanted
    }
    chosen = {name: groups[name] for name in components}
    return Selection(components, chosen, _system_depends(packages, chosen.values()))


def _one_of_each(packages: Iterable[AptPackage]) -> dict[Name, AptPackage]:
    """Choose between a package's plain and side-by-side forms. The plain wins unless it is a pointer."""

    def rank(package: AptPackage) -> tuple[object, ...]:
        name = split_name(package.name)
        others = (split_name(names[0]) for names in package.depends)
        pointer = not name.version and any(other.plain == name.plain and other.version for other in others)
        return not pointer, not name.version, version_key(package.version)

    ranked = sorted(newest(packages).values(), key=rank)
    return {split_name(package.name)._replace(version=""): package for package in ranked}


def _for_gpus(packages: dict[Name, AptPackage], gfx: Sequence[str]) -> dict[Name, AptPackage]:
    kept = {
        name: package
        for name, package in packages.items()
        # A kernel database has its GPU in its component's name, and comes only by that name.
        if not name.gfx or DATABASE.fullmatch(name.plain) or any(covers(name.gfx, [one]) for one in gfx)
    }
    if not gfx:
        # Where a library comes only in builds for single GPUs, any one of them will do.
        present = {name.plain.removesuffix("-host") for name in kept}
        for name in sorted(packages):
            if name.plain not in present and name.gfx:
                present.add(name.plain)
                kept[name] = packages[name]
    return kept


def _system_depends(
    index: Iterable[AptPackage], chosen: Iterable[list[AptPackage]]
) -> tuple[Alternatives, ...]:
    own = {
        name
        for package in index
        for name in (package.name, split_name(package.name).plain, *package.provides)
    }
    return tuple(
        sorted(
            {
                names
                for group in chosen
                for package in group
                for names in package.depends
                if not any(name in own or _ROCM_NAME.match(name) or DRIVER.fullmatch(name) for name in names)
            }
        )
    )
