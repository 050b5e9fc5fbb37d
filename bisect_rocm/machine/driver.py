"""Whether AMD supports a ROCm release on the host's kernel driver."""

from __future__ import annotations

from bisect_rocm.versions.version import Version

# The version of AMD's packaged module -> the oldest and newest ROCm series that it supports, from AMD's
# "User and kernel-space support matrix". None is a bound that moves with each new release.
_WINDOWS: dict[str, tuple[tuple[int, int], tuple[int, int] | None]] = {
    "5.18.13": ((5, 2), (5, 6)),  # shipped with ROCm 5.4
    "6.0.5": ((5, 3), (5, 7)),  # 5.5
    "6.1.5": ((5, 4), (6, 0)),  # 5.6
    "6.2.4": ((5, 5), (6, 1)),  # 5.7
    "6.3.6": ((5, 6), (6, 2)),  # 6.0
    "6.7.0": ((5, 7), (6, 4)),  # 6.1
    "6.8.5": ((6, 0), (7, 0)),  # 6.2
    "6.10.5": ((6, 1), (7, 0)),  # 6.3
    "6.12.12": ((6, 1), (7, 2)),  # 6.4
    "6.14.14": ((6, 2), None),  # driver 30.10
    "6.16.6": ((6, 3), None),  # driver 30.20
    "6.16.13": ((6, 3), None),  # driver 30.30
    "6.19.14": ((7, 0), None),  # driver 31.40
}


def driver_warning(driver_version: str | None, release: Version) -> str | None:
    """Say so if AMD does not support the release on this driver. Of the kernel's own, nothing is known."""
    window = _WINDOWS.get(".".join((driver_version or "").split(".")[:3]))
    if not window:
        return None
    oldest, newest = window
    if release.parts[:2] < oldest:
        limit = "back to ROCm {}.{}".format(*oldest)
    elif newest and release.parts[:2] > newest:
        limit = "up to ROCm {}.{}".format(*newest)
    else:
        return None
    return (
        f"AMD supports the host's driver (amdgpu {driver_version}) only {limit}. "
        f"{release} may still work, but a failure there may come from the mismatch."
    )
