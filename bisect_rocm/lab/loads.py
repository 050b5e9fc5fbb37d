"""Read the dynamic loader's log, to learn what a command really loaded and what it missed."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_rocm.components import providers
from bisect_rocm.components.wheel_layout import in_wheel
from bisect_rocm.store.elf import stem

# With LD_DEBUG=files,libs glibc logs each request, each path that it tries, and a link map on success.
_LINE = re.compile(
    r"\s*(?P<pid>\d+):\s+(?:"
    r"file=(?P<file>.*?) \[\d+\];\s+"
    r"(?:(?P<mapped>generating link map)|needed by (?P<by>.*) \[|dynamically loaded)"
    r"|trying file=(?P<tried>.*)"
    r"|(?:calling init|transferring control): (?P<started>/.*))"
)

RUNTIMES = {"hip-runtime-amd", "hsa-rocr"}
MANAGEMENT = {"amd-smi-lib", "rocm-smi-lib"}


@dataclass(frozen=True)
class Loads:
    """What the loader logged of one command."""

    loaded: set[str]  # paths of libraries and programs
    missed: set[str]  # names or paths that were asked for in vain


def read_loads(logs: Iterable[Path]) -> Loads:
    loaded: set[str] = set()
    missed: set[str] = set()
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
                    loaded.add(match["started"])
                elif match["mapped"]:
                    loaded.add(match["file"] if "/" in match["file"] else tried.get(pid, ""))
                    asked.pop(pid, None)
                else:
                    if pid in asked:
                        missed.add(asked[pid])
                    asked[pid] = match["file"]
                    # A program that fails to link never gets as far as "transferring control".
                    loaded.add(match["by"] or "")
        missed.update(asked.values())
    loaded = {posixpath.normpath(path) for path in loaded if path.startswith("/")}
    # A second name for a library that is already in gets no link map, though it was found.
    stems = {stem(path) for path in loaded}
    return Loads(loaded, {name for name in missed if stem(name) not in stems})


@dataclass(frozen=True)
class LoadedFiles:
    """What one command loaded, by where it came from."""

    inside: tuple[str, ...]  # relative to the stack's tree
    bundled: tuple[str, ...]  # ROCm libraries of a wheel or of the reproducer itself
    outside: tuple[str, ...]  # libraries of some other ROCm
    missed: tuple[str, ...]
    tools: tuple[str, ...]  # those that stood in the tree only to be asked for


def sort_loads(
    loads: Loads,
    tools: Sequence[str],
    roots: Sequence[str],
    work: str,
    foreign: Callable[[str], bool],
    *,
    of_wheels: bool = False,
) -> LoadedFiles:
    """Sort what was loaded by where it came from.

    `foreign` knows the libraries of another ROCm that their names don't give away. `of_wheels` says that
    the tree is composed of wheels, so that no other wheel should bring ROCm.
    """
    inside, bundled, outside = set(), set(), set()
    for path in loads.loaded:
        relative = in_tree(path, roots)
        is_rocm = providers.is_rocm_library(path)
        if of_wheels and in_wheel(path) and relative is not None:
            inside.add(relative)
        elif of_wheels and in_wheel(path) and is_rocm and not components_of([path]) <= MANAGEMENT:
            outside.add(path)
        elif is_rocm and (in_wheel(path) or (relative is None and path.startswith(work + "/"))):
            bundled.add(path)
        elif relative is not None:
            inside.add(relative)
        elif is_rocm or (".so" in path and (path.startswith("/opt/rocm") or foreign(path))):
            outside.add(path)
    # pip's amdsmi has a copy of its library, which PyTorch loads even when it runs on the stack's ROCm.
    if bundled and components_of(bundled) <= MANAGEMENT and components_of(inside) & RUNTIMES:
        bundled.clear()
    missed = {
        name
        for name in loads.missed
        if "/" not in name or name.startswith("/opt/rocm") or in_tree(name, roots) is not None
    }
    return LoadedFiles(*(tuple(sorted(names)) for names in (inside, bundled, outside, missed, set(tools))))


def components_of(libraries: Iterable[str]) -> set[str | None]:
    return {providers.component_of(posixpath.basename(path)) for path in libraries}


def in_tree(path: str, roots: Sequence[str]) -> str | None:
    """Give a path relative to the tree, which is seen under each of `roots`; None if it is outside."""
    root = max((root for root in roots if path.startswith(root + "/")), key=len, default=None)
    return None if root is None else path[len(root) + 1 :]
