"""Describe a .npy file by how far it is from the same file of a reference run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisect_rocm.comparison.printed_line import Line

# Elements that are held at a time, and that are compared of one array.
_CHUNK = 1 << 18
MOST_ELEMENTS = 1 << 26
# The distance between a number and NaN or infinity, and between arrays of two shapes.
_FAR = 1e6
_LEAST_SHARE = 0.01


def load_array(path: Path) -> NDArray[Any] | None:
    """Map an array of numbers into memory. None if the file holds anything else; nothing is unpickled."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")  # type: ignore[no-untyped-call,unused-ignore]
    except (ValueError, OSError, OverflowError):
        return None
    return array if array.dtype.kind in "biufc" else None


def array_lines(array: NDArray[Any], reference: NDArray[Any] | None, file: str) -> list[Line]:
    """Give a line for the array's type, and one whose number is 1 plus its greatest distance."""
    lines = [Line(f"an array of {array.dtype.name}", ("array", array.dtype.name), file=file)]
    if reference is None:
        return lines
    if reference.shape != array.shape or not array.size:
        distance = _FAR * (reference.shape != array.shape)
        own, other = (f"an array of shape {each.shape}" for each in (array, reference))
    else:
        distance, at = _furthest(array, reference)
        place = ", ".join(map(str, np.unravel_index(at, array.shape)))
        own, other = (f"[{place}] = {each.flat[at]!s}" for each in (array, reference))
    return [*lines, Line(own, ("values", 1 + distance), file=file, reference=other)]


def _furthest(array: NDArray[Any], reference: NDArray[Any]) -> tuple[float, int]:
    """Find the greatest relative distance. An element near zero is measured against the typical one."""
    furthest = (0.0, 0)
    for start in range(0, min(array.size, MOST_ELEMENTS), _CHUNK):
        own, other = (_floats(each, start) for each in (array, reference))
        with np.errstate(all="ignore"):
            sizes = np.abs(other)
            usable = sizes[np.isfinite(sizes) & (sizes > 0)]
            # In a softmax most elements are all but zero, and a mask's huge values must not hide the rest.
            floor = max(np.median(usable), _LEAST_SHARE * min(usable.max(), 1)) if usable.size else 1
            gaps = np.abs(own - other) / np.maximum(sizes, floor)
        gaps = np.minimum(np.nan_to_num(gaps, nan=_FAR), _FAR)
        gaps[(own == other) | (np.isnan(own) & np.isnan(other))] = 0
        if gaps.max() > furthest[0]:
            furthest = float(gaps.max()), start + int(gaps.argmax())
    return furthest


def _floats(array: NDArray[Any], start: int) -> NDArray[Any]:
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    return np.asarray(flat[start : start + _CHUNK], dtype=complex if array.dtype.kind == "c" else float)
