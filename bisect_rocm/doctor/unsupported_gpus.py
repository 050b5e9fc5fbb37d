"""Which releases have a runtime that can't use a GPU at all."""

from __future__ import annotations

from bisect_rocm.versions.version import Version

# Each bound is a release whose HSA or HIP runtime was seen to refuse the GPU, on a simulated driver.
# Releases beyond a bound may refuse it too, so silence promises nothing.
_UNKNOWN_UP_TO = {
    "5.2.3": ("gfx940", "gfx941", "gfx942", "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103"),
    "6.0.2": ("gfx1150", "gfx1151"),
    "6.1.0": ("gfx1152",),
    "6.1.2": ("gfx1200", "gfx1201"),
    "6.3.3": ("gfx1153",),
    "6.4.3": ("gfx950",),
}
_DROPPED_FROM = {"7.2.4": ("gfx803",)}


def runtime_warning(release: Version, gfx: str) -> str | None:
    """Say so if the release is known not to work with this GPU."""
    chip = gfx.partition(":")[0]
    for bound, chips in _UNKNOWN_UP_TO.items():
        if chip in chips and release <= Version.parse(bound):
            return f"{release} does not know {chip}, which needs a release after {bound}."
    for bound, chips in _DROPPED_FROM.items():
        if chip in chips and release >= Version.parse(bound):
            return f"{release} no longer starts on {chip}, which needs a release before {bound}."
    return None
