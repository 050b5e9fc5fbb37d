"""Turn what the indexes list into releases, and choose the framework that each of them runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from packaging.version import Version as WheelVersion

from bisect_rocm.journal.records import Release
from bisect_rocm.sources.wheel.wheel_listing import Sdk, WheelListing
from bisect_rocm.sources.wheel.wheel_names import FIRST_SDK, WheelFile, carries_rocm, rocm_of, sdk_of
from bisect_rocm.versions.version import Span, Version

NAME = "wheel"
_PROJECTS = {"torch": ("torch",), "vllm": ("torch",), "jax": ("jax-rocm7-plugin", "jax-rocm10-plugin")}
# The frameworks that AMD builds on its SDK.
FRAMEWORKS = tuple(_PROJECTS)


def rocm_releases(
    listing: WheelListing,
    span: Span,
    framework: str | None,
    typed: Sequence[WheelVersion],
    *,
    devel: bool,
    holds: bool,
) -> list[Release]:
    """List one release for each version of ROCm. `typed` are the builds of torch that the ends name.

    With `holds`, each release of the SDK runs the framework of the oldest.
    """
    projects = _PROJECTS.get(framework or "", ())
    sdks = {version: sdk for version, sdk in listing.sdks(devel=devel).items() if version in span}
    wants_carried = "torch" in projects or (not framework and not sdks)
    every = [
        f for p in projects or ["torch"] * wants_carried for f in listing.pages.files(listing.indexes, p)
    ]
    builds = _by_rocm([file for file in every if file.pythons], sdks, span, wants_carried)
    own = _own_frameworks(builds, listing.python, span, typed)
    held = own.get(span.low) if holds and span.low in sdks and span.low else None
    releases = []
    for version in sorted({*sdks, *builds}):
        sdk, ours = sdks.get(version), own.get(version)
        runs = (held if sdk else None) or ours
        details = {"python": listing.python} | ({"sdk": str(version)} if sdk else {})
        details |= {"framework": label(runs)} if runs else {}
        details |= {"own_framework": label(ours) if ours else ""} if runs != ours else {}
        lacks = sdk.lacks if sdk else ""
        if not runs and (projects or not sdk):
            lacks = lacks or no_build(listing, (projects or ["torch"])[0], builds.get(version, ()))
        location = (sdk.files if sdk else builds[version])[0].index
        releases.append(
            Release(version=str(version), source=NAME, location=location, details=details, untestable=lacks)
        )
    return releases


def label(file: WheelFile) -> str:
    return f"{file.project} {file.version}"


def no_build(listing: WheelListing, project: str, others: Sequence[WheelFile]) -> str:
    """Say that a framework is missing, and for which Pythons it is not."""
    if pythons := listing.other_pythons(others):
        return (
            f"its {project} is built for Python {', '.join(pythons)}, and not {listing.python}. Put such a "
            f"python3 first on PATH and add --runner host, or give --base-image python:{pythons[-1]}"
        )
    return f"the index has no {project} for this release"


def _by_rocm(
    files: Sequence[WheelFile], sdks: Mapping[Version, Sdk], span: Span, carried: bool
) -> dict[Version, list[WheelFile]]:
    builds: dict[Version, list[WheelFile]] = defaultdict(list)
    for file in files:
        rocm = rocm_of(file.version)
        if (rocm and sdk_of(file.version) in sdks) or (
            rocm and carried and carries_rocm(file.version) and rocm in span
        ):
            builds[rocm].append(file)
    # On PyPI, the name of JAX's plugin gives only the first number of its ROCm.
    for version in sdks.keys() - builds.keys():
        project = f"jax-rocm{version.parts[0]}-plugin"
        if found := [
            f for f in files if f.project == project and not f.version.local and version >= FIRST_SDK
        ]:
            builds[version] = found
    return dict(builds)


def _own_frameworks(
    builds: Mapping[Version, Sequence[WheelFile]], python: str, span: Span, typed: Sequence[WheelVersion]
) -> dict[Version, WheelFile]:
    """Choose one build for each release, on the same branch as the one before it wherever there is one."""
    suitable = {
        version: [file for file in builds[version] if file.suits(python)] for version in sorted(builds)
    }
    for end in typed:
        if (rocm := rocm_of(end)) and rocm in suitable:
            suitable[rocm] = [file for file in suitable[rocm] if file.version == end]
    at_the_end = {file.version.release[:2] for file in (suitable.get(span.high, ()) if span.high else ())}
    own: dict[Version, WheelFile] = {}
    branch: tuple[int, ...] = ()
    for version, files in suitable.items():
        stable = [file for file in files if not file.version.is_prerelease] or files
        if later := [
            file.version.release[:2] for file in files if branch and file.version.release[:2] >= branch
        ]:
            branch = min(later)
        elif files:
            branch = max((file.version.release[:2] for file in stable), key=lambda b: (b in at_the_end, b))
        if on_branch := [file for file in files if file.version.release[:2] == branch]:
            own[version] = max(on_branch, key=lambda file: file.version)
    return own
