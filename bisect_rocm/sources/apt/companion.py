"""From 4.5 on, ROCm asks for AMD's own libdrm, which is in a repository beside ROCm's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from bisect_rocm.components.package_names import DRIVER
from bisect_rocm.graphs import reachable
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
    """List where the repository may be, best first. A patch release may use an earlier one's.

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
    """Pick the needs that name AMD's libdrm, such as libdrm2-amdgpu. Ubuntu's is libdrm-amdgpu1."""
    return [
        names for names in depends if any(n.startswith(("libdrm-amdgpu-", "libdrm2-amdgpu")) for n in names)
    ]


def with_dependencies(wanted: Iterable[Alternatives], index: Iterable[AptPackage]) -> list[AptPackage]:
    packages = newest(package for package in index if not DRIVER.fullmatch(package.name))

    def chosen(needs: Iterable[Alternatives]) -> Iterator[str]:
        return filter(None, (next((name for name in names if name in packages), None) for names in needs))

    return [
        packages[n] for n in sorted(reachable(chosen(wanted), lambda name: chosen(packages[name].depends)))
    ]
