"""The ROCm tree of a stack: a whole release, or a mix of two."""

from __future__ import annotations

import io
import posixpath
from dataclasses import dataclass, field
from pathlib import Path

from bisect_rocm.components import providers
from bisect_rocm.components.compare import Side, aligned
from bisect_rocm.errors import Unavailable
from bisect_rocm.journal.stack import Stack
from bisect_rocm.runners.runner import ROCM
from bisect_rocm.stacks.release_files import ReleaseFiles
from bisect_rocm.stacks.resources import ReleaseGone
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.tree import merge

# Takes the place of a tool that has not been fetched. The loader's log shows no missing tool.
_ASKER = b'#!/bin/sh\necho "${0##*/}" >>"$BISECT_ROCM_STACK/step/asked"\nexit 127\n'


@dataclass(frozen=True)
class Tree:
    """With neither `files` nor `folder`, it is the image's own."""

    files: Manifest | None = None  # to compose
    folder: Path | None = None  # an install to use where it is
    prefixes: tuple[str, ...] = ()
    # The release that each component comes from.
    origins: dict[str, str] = field(default_factory=dict)


def tree_of(supply: ReleaseFiles, stack: Stack) -> Tree:
    planned = supply.hunt.journal.planned(stack.release)
    if not stack.donor and planned.source == "image" and not stack.base:
        return Tree()
    if not stack.donor and planned.source == "dir":
        if not Path(planned.location).is_dir():
            raise ReleaseGone(stack.release, Unavailable(f"The folder {planned.location} is gone."))
        return Tree(folder=Path(planned.location), prefixes=(planned.location,))
    own, donated = (
        sides(supply, stack.release, stack.donor) if stack.donor else (supply.fetch(stack.release), {})
    )
    parts = {name: (stack.release, files) for name, files in own.items() if name not in stack.swapped}
    parts |= {name: (stack.donor, donated[name]) for name in stack.swapped if name in donated}
    files = merge([manifest for _, manifest in parts.values()])
    releases = [version for version in (stack.release, stack.donor) if version]
    prefixes = tuple(dict.fromkeys(p for version in releases for p in supply.contents(version).prefixes))
    extras = {p.removeprefix(ROCM + "/"): Entry(link=".") for p in prefixes if posixpath.dirname(p) == ROCM}
    extras |= supply.guests(stack)
    if supply.is_partial(stack.release):
        asker = supply.hunt.store.add_stream(io.BytesIO(_ASKER), executable=True)
        tools = providers.tools(supply.contents(stack.release).components)
        extras |= {path: asker for path, name in tools.items() if name not in own}
    origins = {name: version for name, (version, _) in parts.items()}
    return Tree(files=extras | files, prefixes=prefixes, origins=origins)


def sides(supply: ReleaseFiles, first: str, second: str) -> tuple[Side, Side]:
    """Two releases' components, under names that mean the same in both."""
    generation = None
    while generation != supply.generation:  # what one of them turns out to need is wanted of both
        generation = supply.generation
        one, other = supply.fetch(first), supply.fetch(second)
    return aligned(one, other, (supply.contents(first), supply.contents(second)))
