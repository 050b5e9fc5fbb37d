"""Small pieces of wording, and the cleaning that keeps a program's output plain text."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()]?[0-~])")
# Controls, marks that hide or reorder text, and the surrogates that stand for bytes that were not UTF-8.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]"
)
_NOUNS = {
    "nan": "NaN",
    "gpu_fault": "GPU fault",
    "oom": "out-of-memory failure",
    "slow": "slowdown",
    "differs": "change of output",
    "no_gpu": "failure to use the GPU",
    "build_error": "build error",
    "environment": "environment error",
}


def plain(text: str) -> str:
    """Remove anything that a terminal would obey. Tabs and newlines stay."""
    return _UNPRINTABLE.sub("", _ESCAPE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str, limit: int = 400) -> str:
    return clip(" ".join(plain(text).split()), limit)


def listing(items: Sequence[str], limit: int = 8) -> str:
    if len(items) > limit:
        return f"{', '.join(items[: limit - 1])} and {len(items) - limit + 1} more"
    return ", ".join(items)


def span(versions: Sequence[str]) -> str:
    return ", ".join(versions) if len(versions) <= 5 else f"{versions[0]} to {versions[-1]}"


def percent(share: float) -> str:
    """Write a share as a percentage, rounded down so that a confidence is never overstated."""
    return f"{math.floor(share * 1000 + 1e-9) / 10:g}%"


def certainty(confidence: float) -> str:
    return "over 99.9%" if confidence > 0.999 else percent(confidence)


def noun(outcome: str) -> str:
    return _NOUNS.get(outcome, outcome)
