"""Keep a hunt within the disk, and within --disk-limit."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Collection

from bisect_rocm.errors import MachineError
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.stack import Stack
from bisect_rocm.quantities import show_size
from bisect_rocm.sources.source import Delivery
from bisect_rocm.stacks.download_costs import DownloadCosts, Estimate
from bisect_rocm.stacks.release_files import ReleaseFiles
from bisect_rocm.stacks.resources import Resources
from bisect_rocm.store import prune


class DiskSpace:
    """Drops the releases that a hunt is least likely to run again, when room is needed for another."""

    def __init__(
        self,
        resources: Resources,
        journal: Journal,
        files: ReleaseFiles,
        costs: DownloadCosts,
        close_users: Callable[[str], None],
    ) -> None:
        self._resources, self._journal, self._files, self._costs = resources, journal, files, costs
        self._close_users = close_users
        self._limit = resources.values.disk_limit
        self._in_play: Collection[str] = ()
        # The releases that this hunt has used, least recently used first.
        self._used: dict[str, None] = {}

    def focus_on(self, releases: Collection[str]) -> None:
        """Drop these releases last, since the search is still likely to run them."""
        self._in_play = releases

    def refuse_early(self, estimate: Estimate) -> None:
        if self._limit is not None and estimate.least_disk > self._limit:
            raise MachineError(
                f"The two ends alone need {show_size(estimate.least_disk)} of disk, more than --disk-limit "
                f"{self._resources.options.disk_limit}. Raise the limit."
            )
        self._check_free(min(estimate.expected.disk, self._limit or estimate.expected.disk))

    def make_room(self, size: int, stack: Stack) -> None:
        """Make sure that `size` more bytes fit, without dropping what `stack` needs."""
        needed = stack.releases
        if size and self._limit is not None:
            spare = sorted((v for v in self._used if v not in needed), key=lambda v: v in self._in_play)
            while not self._fits(size, needed) and spare:
                self._let_go(spare.pop(0))
        if size:
            self._check_free(size)
        for release in needed:
            self._used.pop(release, None)
            self._used[release] = None

    def settle(self) -> None:
        """Come within the limit at the end, since sizes were only estimates until then."""
        if self._limit is not None:
            spare = sorted(self._used, key=lambda release: release in self._in_play)
            while not self._fits(0) and spare:
                self._let_go(spare.pop(0))

    def _fits(self, size: int, needed: Collection[str] = ()) -> bool:
        """Prune the least recently used until `size` fits. What earlier hunts left goes first."""
        assert self._limit is not None
        images = self._resources.runner.images
        store, room = self._resources.store, max(self._limit - size, 1)
        if prune.usage(store).size > room:
            for key in (key for release in needed for key in self._files.keys(release)):
                store.manifest(key)  # which counts as a use
            prune.prune(store, room, images.remove if images else lambda _: False)
            # Pruning spares only what other commands hold.
            for release in list(self._used):
                if any(store.meta(key) is None for key in self._files.keys(release)):
                    self._let_go(release)
            for release in self._journal.plan.keys() - self._used.keys():
                self._costs.forget(release)
        return prune.usage(store).size <= room

    def _let_go(self, release: str) -> None:
        self._resources.progress.say(f"Dropping {release} to stay within --disk-limit")
        self._close_users(release)
        own_image = self._files.source(release).forget(self._journal.planned(release))
        for key in (*self._files.keys(release), *own_image):
            self._resources.store.release(key)
        self._files.forget(release)
        self._used.pop(release, None)
        # A package that several releases share must stay held for the others.
        for key in (key for other in self._used for key in self._files.keys(other)):
            self._resources.store.manifest(key)

    def _check_free(self, size: int) -> None:
        images, sources = (
            self._resources.runner.images,
            self._resources.catalog.by_source(self._journal.plan.values()),
        )
        pulls = any(source.delivery is Delivery.OWN_IMAGE for source in sources)
        folder = (images.folder() if images and pulls else None) or self._resources.store.root
        free = shutil.disk_usage(folder).free
        if size > free:
            raise MachineError(
                f"This needs about {show_size(size)} of disk, and {folder} has {show_size(free)} free. "
                "Free some with `bisect-rocm cache --prune`, set --disk-limit, or move the cache with "
                "BISECT_ROCM_CACHE."
            )
