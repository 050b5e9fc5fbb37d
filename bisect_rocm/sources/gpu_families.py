"""The GPU families that images and tarballs are built for."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bisect_rocm.machine.chips import is_integrated

# What vLLM's tags call them. X stands for any one digit, as in TheRock's gfx110X.
NICKNAMES = {
    "mi200": "gfx90a",
    "mi300": "gfx94X",
    "mi300x": "gfx94X",
    "mi35x": "gfx950",
    "instinct": "gfx9XX-dcgpu",
    "cdna": "gfx9XX-dcgpu",
    "navi": "gfx1XXX",
    "rdna": "gfx1XXX",
}
# Whether a family with this suffix is for integrated graphics. Any other is for both kinds.
_INTEGRATED = {"igpu": True, "dgpu": False, "dcgpu": False}


def covers(family: str, gfx: Sequence[str]) -> bool:
    """Say whether a build for `family` (gfx110X-all, gfx1151, mi300) serves every GPU in `gfx`."""
    number, _, suffix = NICKNAMES.get(family, family).lower().partition("-")
    pattern = "gfx" + re.escape(number.removeprefix("gfx")).replace("x", ".")
    return all(
        re.fullmatch(pattern, name) and _INTEGRATED.get(suffix) in (None, is_integrated(name))
        for name in (target.lower().partition(":")[0] for target in gfx)
    )
