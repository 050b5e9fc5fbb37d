"""Weighs the numbers that a program prints in place of a verdict."""

import math
import re

# Half-precision results differ by this much in healthy runs, and by any power of two where they are large.
_LARGE = 2
_LARGE_RELATIVE = 0.5
_APART = 0.1  # of the larger value; printed fractions are rounded
_TINY = 0.01
WORSE = 100  # times the good end's error, which shows what the program can bear


def is_large(match: re.Match[str]) -> bool:
    """Say whether a match's numbers show more error than a healthy run could."""
    numbers = {name: float(text) for name, text in match.groupdict().items()}
    error = measure(match)
    if "wanted" in numbers:
        whole = all(number.is_integer() for number in numbers.values())
        return error > (0 if whole else max(_TINY, _APART * max(map(abs, numbers.values()))))
    if "limit" in numbers:
        return 0 < numbers["limit"] < min(error, 1)
    if "relative" in numbers:
        return error >= _LARGE_RELATIVE
    return error > _LARGE and not math.log2(error).is_integer()


def measure(match: re.Match[str]) -> float:
    """Return the error that a match's numbers show, however small."""
    texts = match.groupdict()
    if "wanted" in texts:
        return abs(float(texts["wanted"]) - float(texts["got"]))
    return abs(float(texts.get("relative") or texts["error"]))
