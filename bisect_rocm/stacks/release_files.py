"""What each release holds, and which of its components a hunt wants."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from bisect_rocm.components import providers
from bisect_rocm.components.contents import Contents
from bisect_rocm.components.split_tree import image_contents
from bisect_rocm.errors import Unavailable
from bisect_rocm.journal.records import Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.loads import stem
from bisect_rocm.net.retry import retrying
from bisect_rocm.stacks.bases import Bases, Needs
from bisect_rocm.stacks.resources import Hunt, ReleaseGone
from bisect_rocm.store.elf import needed_libraries
from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.unpack import unpack_tar

# PyTorch's images move MAGMA there, and torch links it.
_GUESTS = ("magma",)
# What the GPU probe runs.
_PROBED = ("rocminfo", "libhsa-runtime64.so.1")


class ReleaseFiles:
    """What one release was asked for is wanted of all, since the same reproducer runs on each."""

    def __init__(self, hunt: Hunt) -> None:
        self.hunt = hunt
        self.bases = Bases(hunt, self.system_depends)
        self.asked = {*hunt.journal.began.reproducer.mentions, *(_PROBED if hunt.gpus else ())}
        self.full: set[str] = set()
        # Rises whenever a tree that was composed before may be out of date.
        self.generation = 0
        # Whether trees are copies, because the reproducer was seen to write to one.
        self.private = False
        self._contents: dict[str, Contents] = {}
        self._fetched: dict[str, dict[str, Manifest]] = {}
        self._complete: dict[str, int] = {}  # the generation at which each release had all that is wanted
        for record in hunt.journal.all(Widened):
            self._apply(record)

    def widen(self, record: Widened) -> None:
        self.hunt.journal.append(record)
        self._apply(record)

    def is_partial(self, version: str) -> bool:
        """Whether the release has components that its tree lacks."""
        if self.hunt.journal.planned(version).source != "apt":
            return False
        return len(self.wanted(version)) < len(self.contents(version).components)

    def contents(self, version: str) -> Contents:
        if version not in self._contents:
            with _about(version):
                self._contents[version] = retrying()(self._read, version)
        return self._contents[version]

    def wanted(self, version: str) -> set[str]:
        contents = self.contents(version)
        components = contents.components
        if not contents.on_demand or version in self.full:
            return set(components)
        traced = {found for name in self.asked if (found := providers.provider(name, components))}
        named = providers.expand(self.hunt.options.package, components)
        return providers.with_companions(providers.least(components) | traced | named, components)

    def fetch(self, version: str) -> dict[str, Manifest]:
        """The wanted components, and those that the libraries asked for link against."""
        contents = self.contents(version)
        fetched = self._fetched.setdefault(version, {})
        while self._complete.get(version) != self.generation:
            if absent := self.wanted(version) - fetched.keys():
                self.hunt.progress.working(f"Getting the packages of {version}")
                with _about(version):
                    fetched.update(contents.fetch(absent))
            # Each round here saves a run that would stop at the next missing library.
            linked = self._linked(fetched) if contents.on_demand else set()
            more = {name for name in linked - self.asked if providers.provider(name, contents.components)}
            if more:
                self.widen(Widened(asked=tuple(sorted(more))))
            else:
                self._complete[version] = self.generation
        return fetched

    def system_depends(self, version: str) -> Needs:
        planned = self.hunt.journal.planned(version)
        try:
            return (
                self.hunt.sources.apt.contents(planned.release()).system_depends
                if planned.source == "apt"
                else ()
            )
        except Unavailable:
            return ()  # it is reported if the search comes to this release

    def any_has(self, path: str) -> bool:
        """Whether what was fetched of AMD's releases has this file. A folder may hold other projects' too."""
        sides = (side for v, side in self._fetched.items() if self.hunt.journal.planned(v).source != "dir")
        return any(path in files for side in sides for files in side.values())

    def guests(self, stack: Stack) -> Manifest:
        """What the image has in its ROCm folder besides ROCm, which a mounted tree would hide."""
        base, store = self.bases.get(stack), self.hunt.store
        if not base or not base.prefix:
            return {}
        key = f"image-guests:{base.digest or base.id}"
        with store.lock(key):
            files = store.manifest(key)
            if files is None:
                files = {}
                for stream in filter(
                    None, (self.hunt.runner.read(base, f"{base.prefix}/{n}") for n in _GUESTS)
                ):
                    with stream:
                        files |= unpack_tar(store, stream, lambda path: path)
                store.save(key, files, f"{', '.join(_GUESTS)} of {base.reference}")
        return files

    def keys(self, version: str) -> list[str]:
        """The store's keys for what this hunt has fetched of a release."""
        contents = self._contents.get(version)
        return contents.keys(self._fetched.get(version, {})) if contents else []

    def forget(self, version: str) -> None:
        """After its files were dropped or damaged, so that they are fetched again."""
        self._fetched.pop(version, None)
        if self.hunt.journal.planned(version).source != "apt":
            self._contents.pop(version, None)
        self.generation += 1

    def _apply(self, record: Widened) -> None:
        self.asked.update(record.asked)
        self.full.update(record.full)
        self.generation += 1

    def _read(self, version: str) -> Contents:
        hunt, release = self.hunt, self.hunt.journal.planned(version).release()
        if release.source == "apt":
            return hunt.sources.apt.contents(release)
        hunt.progress.working(f"Reading the files of {version}")
        if release.source == "dir":
            return hunt.sources.dir.contents(release)
        if release.source == "tarball":
            return hunt.sources.tarball.contents(release)
        base = self.bases.get(Stack(version))
        assert base, "an image release needs a runner with images"
        if not base.prefix:
            raise Unavailable(f"{base.reference} has no ROCm under /opt, so its components can't be read.")
        key = f"image-files:{base.digest or base.id}"
        return image_contents(hunt.store, key, base.prefix, partial(hunt.runner.read, base))

    def _linked(self, fetched: dict[str, Manifest]) -> set[str]:
        stems = set(map(stem, self.asked))
        return {
            needed
            for manifest in fetched.values()
            for path, entry in manifest.items()
            if not entry.link and stem(path) in stems and (".so" in path or posixpath.dirname(path) == "bin")
            for needed in needed_libraries(self.hunt.store.path(entry))
        }


@contextmanager
def _about(version: str) -> Iterator[None]:
    try:
        yield
    except ReleaseGone:
        raise
    except Unavailable as error:
        raise ReleaseGone(version, error) from error
