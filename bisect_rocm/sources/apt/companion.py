"""From 4.5 on, ROCm asks for AMD's own libdrm, which is in a repository beside ROCm's."""

from __future__ import annotations

from collections.abc import Iterable
from urllib.parse import urlsplit

from bisect_rocm.components.package_names import DRIVER
from bisect_rocm.sources.apt.index import Alternatives, AptPackage, newest
from bisect_rocm.versions.version import Version

# Until 5.3 its directories were named after the driver.
_DRIVER_DIRECTORY = {
    "4.5.0": "21.40",
    "4.5.1": "21.40.1",
    "4.5.2": "21.40.2",
    "5.0.0": "21.50",
    "5.0.1": "21.50.1",
    "5.0.2": "21.50.2",
    "5.1.0": "22.10",
    "5.1.1": "22.10.1",
    "5.1.3": "22.10.3",
    "5.2.0": "22.20",
    "5.2.1": "22.20.1",
    "5.2.3": "22.20.3",
}


def companion_urls(url: str, version: Version) -> list[str]:
    """Where it may be, best first: a patch release may have none, and use that of the one before it.

    `url` is the release's own directory.
    """
    address = urlsplit(url)
    folder, _, directory = address.path.rpartition("/")
    top = folder.removesuffix("/rocm/apt") if folder.endswith("/rocm/apt") else folder.rpartition("/")[0]
    kind = "graphics" if version.parts >= (7, 0) else "amdgpu"
    series = "{}.{}".format(*version.parts)
    directories = {str(version): directory}
    for patch in reversed(range(version.parts[2])):
        directories[f"{series}.{patch}"] = f"{series}.{patch}" if patch else series
    return [
        f"{address.scheme}://{address.netloc}{top}/{kind}/{_DRIVER_DIRECTORY.get(release, name)}/ubuntu"
        for release, name in directories.items()
    ]


def wanted_libdrm(depends: Iterable[Alternatives]) -> list[Alternatives]:
    """Ubuntu's own is libdrm-amdgpu1. AMD's are libdrm-amdgpu-amdgpu1, libdrm2-amdgpu and the like."""
    return [
        names for names in depends if any(n.startswith(("libdrm-amdgpu-", "libdrm2-amdgpu")) for n in names)
    ]


def with_dependencies(wanted: Iterable[Alternatives], index: Iterable[AptPackage]) -> list[AptPackage]:
    packages = newest(package for package in index if not DRIVER.fullmatch(package.name))
    found: dict[str, AptPackage] = {}
    waiting = list(wanted)
    while waiting:
        name = next((name for name in waiting.pop() if name in packages), None)
        if name and name not in found:
            found[name] = packages[name]
            waiting += packages[name].depends
    return [found[name] for name in sorted(found)]
