"""Name shared libraries, and read what they link against."""

from __future__ import annotations

import posixpath
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

# By the object's name, which is its checksum, so an answer never goes stale.
_known: dict[str, tuple[str, ...]] = {}


def needed_libraries(stored: Path) -> tuple[str, ...]:
    if stored.name not in _known:
        try:
            with stored.open("rb") as file:
                segments = (s for s in ELFFile(file).iter_segments() if isinstance(s, DynamicSegment))
                tags = (tag for segment in segments for tag in segment.iter_tags("DT_NEEDED"))
                _known[stored.name] = tuple(vars(tag)["needed"] for tag in tags)
        except (ELFError, OSError, ValueError, OverflowError, AssertionError, AttributeError):
            return ()  # a linker script, or no library at all
    return _known[stored.name]


def stem(path: str) -> str:
    """Name a library without its folder and version: librocblas for /opt/rocm/lib/librocblas.so.4.1."""
    return posixpath.basename(path).partition(".so")[0]
