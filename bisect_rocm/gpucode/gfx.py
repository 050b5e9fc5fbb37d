"""Names of GPU targets, such as gfx90a:xnack- and gfx11-generic, and which GPU runs which."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from bisect_rocm.errors import UsageError

_GPU = r"gfx[0-9]{1,2}[0-9][0-9a-f]"
_FEATURES = r"(?::(?:sramecc|xnack)[+-]){0,2}"
PROCESSOR = rf"(?:gfx[0-9]{{1,2}}(?:-[0-9])?-generic|{_GPU})"
TARGET = PROCESSOR + _FEATURES

# Any other gfxM-N-generic covers gfxMN?, and gfxM-generic covers gfxM??. Erring wide is the safe side,
# because a library is then not said to lack a GPU that was released after this table was written.
_GENERIC = {
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx9[45].",
    "gfx11-generic": "gfx11[05].",
    "gfx12-generic": "gfx120.",
}


@dataclass
class Code:
    """The GPU code found in a file. With `unknown` there may be more than `targets` says."""

    targets: set[str] = field(default_factory=set)
    unknown: bool = False


def is_gpu(gfx: str) -> bool:
    return bool(re.fullmatch(_GPU + _FEATURES, gfx))


def check_gfx(text: str) -> str:
    """Return the GPU that a user named, in its usual spelling."""
    gfx = text.strip().lower()
    if not is_gpu(gfx):
        raise UsageError(
            f"{text!r} is not a GPU target. Give one such as gfx803 or gfx90a:xnack-; `rocminfo` shows yours."
        )
    return gfx


def runs_on(target: str, gfx: str) -> bool:
    """Say whether code built for `target` suits `gfx`. A feature that either leaves out matches both ways."""
    built, *built_features = target.split(":")
    gpu, *gpu_features = gfx.split(":")
    if any(a != b and a[:-1] == b[:-1] for a in built_features for b in gpu_features):
        return False
    if built == gpu or not built.endswith("-generic"):
        return built == gpu
    major, *minor, _ = built.split("-")
    return bool(re.fullmatch(_GENERIC.get(built, f"{major}{minor[0] if minor else '.'}."), gpu))


def common(ours: Collection[str], theirs: Collection[str]) -> set[str]:
    """Return the targets that both serve, each in the narrower of its two spellings."""
    both = set()
    for a in ours:
        for b in theirs:
            if narrow := b if runs_on(a, b) else a if runs_on(b, a) else None:
                features = sorted({*a.split(":")[1:], *b.split(":")[1:]})
                both.add(":".join([narrow.split(":")[0], *features]))
    return both


def order(target: str) -> tuple[int, str]:
    """Give a key that sorts gfx803 before gfx1030."""
    return (not target.startswith(("gfx6", "gfx7", "gfx8", "gfx9")), target)
