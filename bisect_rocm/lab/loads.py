"""Read the dynamic loader's log, to learn what a command really loaded and what it missed."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

# With LD_DEBUG=files,libs glibc logs each request, each path that it tries, and a link map on success.
_LINE = re.compile(
    r"\s*(?P<pid>\d+):\s+(?:"
    r"file=(?P<file>.*?) \[\d+\];\s+"
    r"(?:(?P<mapped>generating link map)|needed by (?P<by>.*) \[|dynamically loaded)"
    r"|trying file=(?P<tried>.*)"
    r"|(?:calling init|transferring control): (?P<started>/.*))"
)


@dataclass
class Loads:
    loaded: set[str] = field(default_factory=set)  # paths of libraries and programs
    missed: set[str] = field(default_factory=set)  # names or paths that were asked for in vain


def read_loads(logs: Iterable[Path]) -> Loads:
    loads = Loads()
    for log in logs:
        # A forked child goes on writing to its parent's file, so the lines of several processes mix.
        asked: dict[str, str] = {}
        tried: dict[str, str] = {}
        with log.open(errors="surrogateescape") as lines:
            for match in filter(None, map(_LINE.match, lines)):
                pid = match["pid"]
                if match["tried"]:
                    tried[pid] = match["tried"]
                elif match["started"]:
                    loads.loaded.add(match["started"])
                elif match["mapped"]:
                    loads.loaded.add(match["file"] if "/" in match["file"] else tried.get(pid, ""))
                    asked.pop(pid, None)
                else:
                    if pid in asked:
                        loads.missed.add(asked[pid])
                    asked[pid] = match["file"]
                    # A program that fails to link never gets as far as "transferring control".
                    loads.loaded.add(match["by"] or "")
        loads.missed.update(asked.values())
    loads.loaded = {posixpath.normpath(path) for path in loads.loaded if path.startswith("/")}
    # A second name for a library that is already in gets no link map, though it was found.
    stems = {stem(path) for path in loads.loaded}
    loads.missed = {name for name in loads.missed if stem(name) not in stems}
    return loads


def stem(path: str) -> str:
    """librocblas for /opt/rocm/lib/librocblas.so.4.1."""
    return posixpath.basename(path).partition(".so")[0]
