"""Put the builds of torch between two of them in an order that can be bisected."""

from __future__ import annotations

from collections.abc import Iterable

from packaging.version import Version as WheelVersion

from bisect_rocm.sources.wheel.wheel_names import is_amds, needs_installed_rocm, rocm_of
from bisect_rocm.versions.version import Version


def order_of(version: WheelVersion) -> tuple[WheelVersion, Version, str]:
    rocm = rocm_of(version)
    assert rocm
    return WheelVersion(version.public), rocm, str(version)


def torch_range(
    listed: Iterable[WheelVersion], low: WheelVersion | None, high: WheelVersion | None
) -> list[WheelVersion]:
    """Find the longest line from `low` to `high` along which neither torch nor ROCm ever turns back.

    Each night is built on two ROCm versions. In a plain sort they would alternate, and so would a bug.
    """
    ends = [end for end in (low, high) if end]
    nightly = any(end.is_devrelease for end in ends)
    downwards = bool(low and high and order_of(high)[1] < order_of(low)[1])

    def follows(later: WheelVersion, earlier: WheelVersion) -> bool:
        new, old = order_of(later), order_of(earlier)
        return new > old and (new[1] <= old[1] if downwards else new[1] >= old[1])

    def is_alike(version: WheelVersion) -> bool:
        # A stable release is cut from a branch, so it has no place among the nightlies.
        kinds = {(is_amds(end), "git" in (end.local or "")) for end in ends}
        same_kind = (is_amds(version), "git" in (version.local or "")) in kinds
        is_usable = rocm_of(version) and not needs_installed_rocm(version)
        return bool(is_usable) and same_kind and version.is_devrelease == nightly

    between = [
        version
        for version in filter(is_alike, set(listed))
        if (not low or follows(version, low)) and (not high or follows(high, version))
    ]
    lines: list[list[WheelVersion]] = []
    for version in sorted(between, key=order_of):
        lines.append(
            [*max((line for line in lines if follows(version, line[-1])), key=len, default=[]), version]
        )
    return [each for each in (low, *max(lines, key=len, default=[]), high) if each]
