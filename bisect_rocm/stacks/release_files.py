"""Fetch the files of each release. Where packages come on demand, only the wanted ones are fetched."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from bisect_rocm.components import providers
from bisect_rocm.components.compare import Fetched, Side, aligned
from bisect_rocm.components.contents import Contents
from bisect_rocm.components.wheel_layout import site_of
from bisect_rocm.errors import ReleaseGone, Unavailable
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Lent, Release, Run, Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.sources.source import Needs, Source
from bisect_rocm.stacks.resources import Resources
from bisect_rocm.store.elf import needed_libraries, stem

# What the GPU probe runs.
_PROBED = ("rocminfo", "libhsa-runtime64.so.1")


class ReleaseFiles:
    """The components that a hunt wants of each release, and their files in the store.

    What one release was asked for is wanted of all, since the same reproducer runs on each.
    """

    def __init__(self, resources: Resources, journal: Journal) -> None:
        self._resources, self._journal = resources, journal
        self._asked = {*journal.began.reproducer.mentions, *(_PROBED if resources.gpus else ())}
        self._full: set[str] = set()
        self._unused: set[str] = set()  # the stems of the libraries that were wanted only on a guess
        # Whether trees must be copies, because the reproducer was seen to write to one.
        self.private = False
        self._contents: dict[str, Contents] = {}
        self._fetched: dict[str, Side] = {}
        self._complete: set[str] = set()  # the releases that have all that is wanted of them
        self._watchers: list[Callable[[], None]] = []
        for record in journal.all(Widened):
            self._apply(record)

    def watch(self, outdated: Callable[[], None]) -> Callable[[], None]:
        """Call `outdated` whenever a tree made earlier may no longer do. Calling the result ends that."""
        self._watchers.append(outdated)
        return partial(self._watchers.remove, outdated)

    def source(self, release: str) -> Source:
        return self._resources.catalog.of(self._journal.planned(release))

    def contents(self, release: str) -> Contents:
        if release not in self._contents:
            with about(release):
                self._contents[release] = self._resources.catalog.contents(self.as_run(release))
        return self._contents[release]

    def as_run(self, release: str) -> Release:
        """Give a release, with the site-packages of its image if a run took its ROCm from there."""
        planned = self._journal.planned(release)
        loaded = (path for run in self._journal.runs.get(Stack(release), ()) for path in run.bundled)
        site = min(filter(None, map(site_of, loaded)), default="")
        return replace(planned, details={**planned.details, "site": site}) if site else planned

    def wanted(self, release: str) -> set[str]:
        components = self.contents(release).components
        if lent := self._lent(release):
            return lent & components.keys()
        if not self.source(release).on_demand or release in self._full:
            return set(components)
        traced = {found for name in self._asked if (found := providers.provider(name, components))}
        named = providers.expand(self._resources.options.package, components)
        return providers.with_companions(providers.least(components) | traced | named, components)

    def is_partial(self, release: str) -> bool:
        """Say whether the release has components that its tree lacks."""
        return self._grows(release) and len(self.wanted(release)) < len(self.contents(release).components)

    def with_full_set(self) -> frozenset[str]:
        """Name the releases that were given all their packages, needed or not."""
        return frozenset(self._full)

    def widen(self, record: Widened) -> None:
        """Want more packages from here on."""
        self._journal.append(record)
        self._apply(record)

    def keep_to(self, runs: Sequence[Run]) -> None:
        """Stop wanting the libraries that the reproducer's text names and that none of these runs loaded.

        This is done once. A release that turns out to need one of them asks for it, as for any other.
        """
        began, loaded = self._journal.began, {stem(path) for run in runs for path in run.loaded}
        # A build links libraries that it never loads, and may go on without a word if one is missing.
        if self._unused or not loaded or began.reproducer.build or began.options.setup:
            return
        if not any(self._grows(each.version) for each in began.plan if not each.untestable):
            return
        kept = loaded.union(map(stem, _PROBED))
        unused = {name for name in self._asked if ".so" in name and stem(name) not in kept}
        if any(map(providers.is_rocm_library, unused.intersection(began.reproducer.mentions))):
            self.widen(Widened(unused=tuple(sorted(unused))))

    def was_left_out(self, path: str) -> bool:
        """Say whether this is a library that the ends had, and that later releases go without."""
        return ".so" in path and stem(path) in self._unused.difference(map(stem, self._asked))

    def lend(self, release: Release, components: Collection[str]) -> str:
        """Want these components of a release and no others, and give its name as the donor of a mix."""
        name = f"{release.version}-packages"
        if more := set(components) - self._lent(name):
            self._journal.append(Lent(name=name, release=release, components=tuple(sorted(more))))
            self._complete.discard(name)
        return name

    def fetch(self, release: str) -> Side:
        """Fetch the wanted components, and those that the libraries asked for link against."""
        contents = self.contents(release)
        fetched = self._fetched.setdefault(release, {})
        while release not in self._complete:
            if absent := self.wanted(release) - fetched.keys():
                self._resources.progress.working(f"Getting the packages of {release}")
                with about(release):
                    fetched.update(contents.fetch(absent))
            # Each round here saves a run that would stop at the next missing library.
            linked = self._linked(fetched) if self._grows(release) else set()
            if more := {n for n in linked - self._asked if providers.provider(n, contents.components)}:
                self.widen(Widened(asked=tuple(sorted(more))))
            else:
                self._complete.add(release)
        return fetched

    def fetch_pair(self, first: str, second: str) -> tuple[Fetched, Fetched]:
        """Fetch two releases, with their components under names that mean the same in both."""
        # What one of them turns out to need is wanted of the other too.
        while incomplete := next((each for each in (first, second) if each not in self._complete), None):
            self.fetch(incomplete)
        return aligned(*(Fetched(self.contents(each), self.fetch(each)) for each in (first, second)))

    def system_needs(self, release: str) -> Needs:
        return self.source(release).system_needs(self._journal.planned(release)) or ()

    def any_has(self, path: str) -> bool:
        """Say whether this file is known to be ROCm's, because something that was fetched has it."""
        sides = (side for release, side in self._fetched.items() if self._contents[release].only_rocm)
        return any(path in files for side in sides for files in side.values())

    def keys(self, release: str) -> list[str]:
        """List the store's keys for what this hunt has fetched of a release."""
        contents = self._contents.get(release)
        return contents.keys(self._fetched.get(release, {})) if contents else []

    def forget(self, release: str) -> None:
        """Fetch a release afresh when it is next needed, after its files were dropped or damaged."""
        self._fetched.pop(release, None)
        self._contents.pop(release, None)
        self._outdate()

    def use_copies(self) -> None:
        """Give each stack a tree of its own from here on, since a run has written into the store."""
        self.private = True
        for release in list(self._contents):
            self.forget(release)

    def _lent(self, name: str) -> set[str]:
        return {each for lent in self._journal.all(Lent) if lent.name == name for each in lent.components}

    def _grows(self, release: str) -> bool:
        """Say whether a release gets more components as runs ask for them."""
        return self.source(release).on_demand and release not in self._journal.lenders

    def _apply(self, record: Widened) -> None:
        self._asked = self._asked.difference(record.unused).union(record.asked)
        self._unused.update(map(stem, record.unused))
        self._full.update(record.full)
        self._outdate()

    def _outdate(self) -> None:
        self._complete.clear()
        for outdated in self._watchers:
            outdated()

    def _linked(self, fetched: Side) -> set[str]:
        stems = set(map(stem, self._asked))
        return {
            needed
            for manifest in fetched.values()
            for path, entry in manifest.items()
            if not entry.link and stem(path) in stems and (".so" in path or posixpath.dirname(path) == "bin")
            for needed in needed_libraries(self._resources.store.path(entry))
        }


@contextmanager
def about(release: str) -> Iterator[None]:
    """Put the release's name on an error which says that something is unavailable."""
    try:
        yield
    except ReleaseGone:
        raise
    except Unavailable as error:
        raise ReleaseGone(release, error) from error
