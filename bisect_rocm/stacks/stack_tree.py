"""Work out the ROCm tree of a stack: a whole release, or a mix of two."""

from __future__ import annotations

import io
import posixpath
from dataclasses import dataclass, field
from pathlib import Path

from bisect_rocm.components import providers
from bisect_rocm.components.compare import bound_to_base
from bisect_rocm.errors import ReleaseGone, Unavailable
from bisect_rocm.images.images import Image, Images
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.stack import Stack
from bisect_rocm.runners.runner import ROCM
from bisect_rocm.sources.source import Delivery
from bisect_rocm.stacks.release_files import ReleaseFiles
from bisect_rocm.stacks.resources import Resources
from bisect_rocm.stacks.wheel_tree import runnable
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.merge import merge
from bisect_rocm.store.store import Store
from bisect_rocm.store.unpack import unpack_tar

# PyTorch's images move MAGMA there, and torch links it.
_GUESTS = ("magma",)
# Takes the place of a tool that has not been fetched. The loader's log shows no missing tool.
_ASKER = b'#!/bin/sh\necho "${0##*/}" >>"$BISECT_ROCM_STACK/step/asked"\nexit 127\n'


@dataclass(frozen=True)
class Tree:
    """The ROCm files that a stack runs on. With neither `files` nor `folder`, they are the image's own."""

    files: Manifest | None = None  # to compose
    folder: Path | None = None  # an install to use where it is
    prefixes: tuple[str, ...] = ()
    # The release that each component comes from.
    origins: dict[str, str] = field(default_factory=dict)


def tree_of(
    stack: Stack, base: Image | None, files: ReleaseFiles, resources: Resources, journal: Journal
) -> Tree:
    """Fetch what the stack needs, and list the files of its tree."""
    delivery, location = files.source(stack.release).delivery, journal.planned(stack.release).location
    if not stack.donor and not stack.base and delivery is Delivery.OWN_IMAGE:
        return Tree()
    if not stack.donor and delivery is Delivery.FOLDER:
        if not Path(location).is_dir():
            raise ReleaseGone(stack.release, Unavailable(f"The folder {location} is gone."))
        return Tree(folder=Path(location), prefixes=(location,))
    if stack.donor:
        own, donated = (side.files for side in files.fetch_pair(stack.release, stack.donor))
    else:
        own, donated = files.fetch(stack.release), {}
    sides = [files.contents(release) for release in (stack.release, stack.donor) if release]
    swapped = (*stack.swapped, *(bound_to_base(*sides) if stack.donor and stack.base == stack.donor else ()))
    parts = {name: (stack.release, manifest) for name, manifest in own.items() if name not in swapped}
    parts |= {name: (stack.donor, donated[name]) for name in swapped if name in donated}
    prefixes = tuple(dict.fromkeys(prefix for side in sides for prefix in side.prefixes))
    added = {p.removeprefix(ROCM + "/"): Entry(link=".") for p in prefixes if posixpath.dirname(p) == ROCM}
    if base and base.prefix and resources.runner.images:
        added |= _guests(base, resources.runner.images, resources.store)
    if files.is_partial(stack.release):
        asker = resources.store.add_stream(io.BytesIO(_ASKER), executable=True)
        tools = providers.tools(files.contents(stack.release).components)
        added |= {path: asker for path, name in tools.items() if name not in own}
    shared = [dict(side.shared) for side in sides]
    merged = runnable(resources.store, merge([*shared, *(manifest for _, manifest in parts.values())]))
    return Tree(
        files=added | merged, prefixes=prefixes, origins={n: origin for n, (origin, _) in parts.items()}
    )


def _guests(base: Image, images: Images, store: Store) -> Manifest:
    """Read what the image has in its ROCm folder besides ROCm, which a mounted tree would hide."""
    key = f"image-guests:{base.digest or base.id}"
    with store.lock(key):
        files = store.manifest(key)
        if files is None:
            files = {}
            for stream in filter(None, (images.read(base, f"{base.prefix}/{name}") for name in _GUESTS)):
                with stream:
                    files |= unpack_tar(store, stream, lambda path: path)
            store.save(key, files, f"{', '.join(_GUESTS)} of {base.reference}")
    return files
