"""From what the user named to the two trees that are compared."""

from __future__ import annotations

import os
import uuid
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property, partial

from bisect_rocm.components.contents import Contents, Release, Size
from bisect_rocm.components.split_tree import image_contents
from bisect_rocm.errors import MachineError, Unavailable, UsageError
from bisect_rocm.images import registry
from bisect_rocm.images.references import mirrored, parse_reference
from bisect_rocm.net.retry import retrying
from bisect_rocm.quantities import show_size
from bisect_rocm.runners.choose_runner import make_runner
from bisect_rocm.runners.runner import Access, Runner
from bisect_rocm.sources.catalog import Catalog, Plan
from bisect_rocm.sources.folder.host_install import InPlace, folder_contents, host_folder, named_folder
from bisect_rocm.store.store import Store
from bisect_rocm.versions.spellings import no_such_release, resolve
from bisect_rocm.versions.version import Span, Version


@dataclass(frozen=True)
class Origin:
    name: str  # as the user wrote it
    source: str  # image, apt, dir or tarball
    location: str
    release: Release | None = None


@dataclass(frozen=True)
class Opened:
    origin: Origin
    contents: Contents
    store: Store  # where its files are


class Opener:
    """What it opens lasts as long as `cleanup`."""

    def __init__(self, sources: Catalog, cleanup: ExitStack) -> None:
        self._sources, self._cleanup = sources, cleanup

    def open(self, names: Sequence[str]) -> list[Opened]:
        """Says the size of the download before it begins."""
        read = [self._read(name) for name in names]
        versions = [item for item in read if isinstance(item, Version)]
        # One plan for both releases, so that they are builds for the same system.
        plan = self._sources.plan(Span(min(versions), max(versions))) if versions else Plan(())
        origins = [
            self._release(name, item, plan) if isinstance(item, Version) else item
            for name, item in zip(names, read, strict=True)
        ]
        apt = {
            o.name: self._sources.apt.contents(o.release) for o in origins if o.release and o.source == "apt"
        }
        if all(origin.source == "apt" for origin in origins):
            sums = [
                {s for c in each.components.values() for s in c.packages.values()} for each in apt.values()
            ]
            equal = set.intersection(*sums) - {""}
            apt = {name: each.without(equal) for name, each in apt.items()}
        sizes = [*(each.missing(each.components) for each in apt.values()), *self._missing(origins)]
        download, disk = sum(size.download for size in sizes), sum(size.disk for size in sizes)
        self._sources.progress.say(f"Download: {show_size(download)}; disk use: {show_size(disk)}")
        return [
            Opened(o, apt[o.name], self._sources.store) if o.name in apt else self._tree(o) for o in origins
        ]

    @cached_property
    def _runner(self) -> Runner:
        sources, access = self._sources, Access(hunt=uuid.uuid4().hex[:16])
        runner = make_runner(
            sources.options, access, sources.store, sources.http, sources.progress, needs_images=True
        )
        self._cleanup.callback(runner.clear)
        return runner

    def _read(self, name: str) -> Origin | Version:
        if name == "host":
            return Origin(name, "dir", host_folder())
        is_path = name.startswith(("/", ".", "~")) or os.path.exists(name)
        if not is_path and ":" in name:
            parse_reference(name)
            here = self._runner.has(name)
            return Origin(name, "image", name if here else mirrored(name, self._sources.options.registry))
        if not is_path and "/" in name:
            raise UsageError(
                f"There is no folder {name}. If it is an image, add its tag, as in {name}:latest."
            )
        return Origin(name, "dir", named_folder(name)) if is_path else resolve(name, "The release")

    def _release(self, name: str, version: Version, plan: Plan) -> Origin:
        planned = next((p for p in plan.releases if p.source and p.version == str(version)), None)
        if not planned:
            near = [Version.parse(p.version) for p in plan.releases if p.source]
            raise no_such_release(name, version, near, "The release")
        if planned.untestable:
            raise MachineError(f"{version} can't be used: {planned.untestable}")
        return Origin(name, planned.source, planned.location, planned.release())

    def _missing(self, origins: Sequence[Origin]) -> list[Size]:
        sizes = [
            self._sources.tarball.missing(o.release) for o in origins if o.release and o.source == "tarball"
        ]
        images = [o.location for o in origins if o.source == "image" and not self._runner.has(o.location)]
        try:
            return [*sizes, self._runner.missing(images)] if images else sizes
        except Unavailable as error:
            raise UsageError(f"{error} Check the image's name and tag.") from error

    def _tree(self, origin: Origin) -> Opened:
        sources = self._sources
        sources.progress.working(f"Reading the files of {origin.name}")
        if origin.source == "dir":
            store = self._cleanup.enter_context(closing(InPlace()))
            return Opened(origin, folder_contents(store, origin.location), store)
        if origin.release and origin.source == "tarball":
            return Opened(origin, sources.tarball.contents(origin.release), sources.store)
        # A release is what its tag points to now. An image that was named may exist only here.
        digest = registry.digest(sources.http, origin.location) if origin.release else ""
        base = self._runner.pull(origin.location, digest)
        if not base.prefix:
            raise UsageError(f"The image {origin.name} has no ROCm under /opt. Name one that has.")
        key, read = f"image-files:{base.digest or base.id}", partial(self._runner.read, base)
        return Opened(
            origin, retrying()(image_contents, sources.store, key, base.prefix, read), sources.store
        )
