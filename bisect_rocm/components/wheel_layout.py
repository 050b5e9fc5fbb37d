"""Where pip wheels lie in a tree, and which component each of their files belongs to."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Container, Iterable, Mapping

from packaging.utils import canonicalize_name

from bisect_rocm.components import providers

# The wheels under test, and the packages that are the same in every stack.
SITE, OTHER_PACKAGES = "site-packages", "other-packages"
# Holds the version of Python that the wheels need.
PYTHON_VERSION = "python-version"

# What is left of the SDK without ROCm's own components: its Python code and its records.
SDK = "rocm-sdk"
# By the names of their projects, and of their folders in site-packages.
_PROJECTS = {
    "torch": r"(amd-)?torch(vision|audio)?(-device-.*|-libs)?|torchgen|functorch|torio",
    "triton": r"(pytorch-)?triton(-rocm)?",
    "jax": r"jax(lib|-plugins|-rocm\d+-(plugin|pjrt))?",
    SDK: r"-?rocm(-sdk.*)?",
}
# These are built for one version of Python.
FRAMEWORK_COMPONENTS = ("torch", "triton", "jax")
# Paths in site-packages that show ROCm to be there.
SIGNS_OF_ROCM = ("_rocm_sdk_core", "torch/lib/libamdhip64.so")


def in_wheel(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def site_of(library: str) -> str:
    """Give the site-packages in which a library of the SDK's or of torch's lies; empty for any other."""
    match = re.match(r"(/.*/(?:site|dist)-packages)/(_rocm_sdk_|torch/lib/)", library)
    return match[1] if match else ""


def component_of_project(name: str) -> str | None:
    """Name the component of a project or a folder in site-packages; None for an ordinary package."""
    name = re.sub(r"[-_.]+", "-", name).lower()
    return next((component for component, names in _PROJECTS.items() if re.fullmatch(names, name)), None)


def component_in_site(path: str) -> str | None:
    """Name the component of a path below site-packages; None for an ordinary package's."""
    top, _, rest = path.partition("/")
    if top.startswith("_rocm_sdk_"):
        return providers.component_of(rest) or SDK
    if top == "torch" and rest.startswith(("lib/", "share/")):
        is_library = rest.count("/") == 1 and providers.is_rocm_library(rest)
        return providers.component_of(rest if is_library else f"{posixpath.dirname(rest)}/") or "torch"
    return component_of_project(top.partition("-")[0])


def holds(components: Mapping[str, Container[str]], library: str) -> bool:
    """Say whether a library that was loaded from a wheel is among these components' files."""
    below = library.removeprefix(f"{site_of(library)}/")
    return f"{SITE}/{below}" in components.get(component_in_site(below) or "", ())


def distribution_of(folder: str) -> tuple[str, str] | None:
    """Read the project and the version from the name of a .dist-info folder."""
    match = re.fullmatch(r"([^-]+)-(.+)\.dist-info", folder)
    return (canonicalize_name(match[1]), match[2]) if match else None


def distributions_in(paths: Iterable[str], folder: str = SITE) -> dict[str, str]:
    """List the version of each project that is installed in a folder of a tree."""
    tops = {path.split("/")[1] for path in paths if path.startswith(f"{folder}/")}
    return dict(sorted(filter(None, map(distribution_of, tops))))


def pinned_packages(paths: Collection[str]) -> list[str]:
    """List a tree's ordinary packages as pip takes them. One from a URL may be another's name on an index."""
    direct = (path for path in paths if path.endswith(".dist-info/direct_url.json"))
    unlisted = distributions_in(direct, OTHER_PACKAGES)
    return [f"{n}=={v}" for n, v in distributions_in(paths, OTHER_PACKAGES).items() if n not in unlisted]


def version_in_site(component: str, paths: Iterable[str], distributions: dict[str, str]) -> str:
    """Give a component the version of its wheel. One that torch carries has that of its ROCm."""
    if component in FRAMEWORK_COMPONENTS:
        own = [name for name in distributions if component_of_project(name) == component]
        return distributions[min(own, key=lambda name: ("plugin" not in name, len(name)))] if own else ""
    packages = set(map(package_of, paths))
    if "torch" in packages and (rocm := re.search(r"rocm(\d+(\.\d+)+)", distributions.get("torch", ""))):
        return rocm[1]
    in_sdk = any(package.startswith("_rocm_sdk_") for package in packages)
    return distributions.get("rocm-sdk-core", "") if in_sdk else ""


def package_of(path: str) -> str:
    """Name the folder of site-packages in which a path of a tree lies; empty if it lies elsewhere."""
    return path.split("/")[1] if path.startswith(f"{SITE}/") else ""
