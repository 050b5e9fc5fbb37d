"""Keep a hunt within the disk, and within --disk-limit."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from bisect_rocm.errors import MachineError
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.stack import Stack
from bisect_rocm.quantities import show_size
from bisect_rocm.sources.source import Delivery
from bisect_rocm.stacks.download_costs import DownloadCosts, Estimate
from bisect_rocm.stacks.release_files import ReleaseFiles, about
from bisect_rocm.stacks.resources import Resources
from bisect_rocm.store import prune
from bisect_rocm.store.files import require_room

# Room for this much means a download that is worth a second's trial of the runner first.
_LARGE = 500e6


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
        self._overran = False

    def focus_on(self, releases: Collection[str]) -> None:
        """Drop these releases last, since the search is still likely to run them."""
        self._in_play = releases

    def refuse_early(self, estimate: Estimate) -> None:
        if self._limit is not None and estimate.least_disk > self._limit:
            raise MachineError(
                f"The two ends alone need {show_size(estimate.least_disk)} of disk, more than --disk-limit "
                f"{self._resources.options.disk_limit}. Raise the limit."
            )
        # Where a plan has images, they make up nearly all of its size.
        usable = [release.version for release in self._journal.began.plan if not release.untestable]
        largest = next(filter(self._has_own_image, reversed(usable)), self._journal.began.bad)
        expected = min(estimate.expected.disk, self._limit or estimate.expected.disk)
        self._require_room(expected, largest)
        if self._has_own_image(largest) and not self._resources.options.no_components:
            self._announce_copies(largest, expected)

    def _announce_copies(self, release: str, besides: int) -> None:
        """Say what the component stage will copy. That is only a bound, so it stops nothing."""
        progress, cache = self._resources.progress, self._resources.store.root
        if size := 2 * (self._copy_size(release) or self._costs.missing(release).disk):
            progress.say(f"  Swapping components copies ROCm out of two images: up to {show_size(size)} more")
        same_disk = cache.stat().st_dev == self._folder(release).stat().st_dev
        if size > (free := shutil.disk_usage(cache).free - besides * same_disk):
            progress.warn(
                f"{cache} has only {show_size(free)} for those copies, so the hunt may stop once it has "
                "found the release. Free some disk, move the cache with BISECT_ROCM_CACHE, or add "
                "--no-components."
            )

    def make_room(self, size: int, stack: Stack, release: str) -> None:
        """Make sure that `size` more bytes of `release` fit, without dropping what `stack` needs.

        For a mix, that includes the files which it has yet to copy out of images.
        """
        needed, cache = stack.releases, self._resources.store.root
        if size >= _LARGE:
            self._resources.runner.try_once(self._resources.progress)
        copies = sum(map(self._copy_size, (stack.release, stack.donor))) if stack.donor else 0
        if size + copies and self._limit is not None:
            spare = sorted((v for v in self._used if v not in needed), key=lambda v: v in self._in_play)
            while not (fits := self._fits(size + copies, needed)) and spare:
                self._let_go(spare.pop(0))
            if copies and not fits and not self._overran:
                self._overran = True
                self._resources.progress.warn(
                    f"Swapping components takes {show_size(copies)} besides the images, so the hunt goes "
                    "beyond --disk-limit until it ends."
                )
        self._require_room(size, release)
        require_room(cache, copies, "Copying ROCm out of the images")
        for each in needed:
            self._used.pop(each, None)
            self._used[each] = None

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
            in_use = {key for release in needed for key in self._stored_keys(release)}
            fetched = {release: self._stored_keys(release) for release in self._used}
            prune.prune(store, room, images.remove if images else lambda _: False, in_use)
            # Pruning spares only those, and what other commands hold.
            for release, keys in fetched.items():
                if any(store.meta(key) is None for key in keys):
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

    def _stored_keys(self, release: str) -> list[str]:
        """List the keys that a release depends on. An image of the user's own has none."""
        pulled = [key for key in self._image_keys(release) if self._resources.store.meta(key) is not None]
        return [*self._files.keys(release), *pulled]

    def _image_keys(self, release: str) -> list[str]:
        return self._files.source(release).image_keys(self._journal.planned(release))

    def _copy_size(self, release: str) -> int:
        with about(release):
            return self._files.source(release).copy_size(self._files.as_run(release))

    def _has_own_image(self, release: str) -> bool:
        return self._files.source(release).delivery is Delivery.OWN_IMAGE

    def _require_room(self, size: int, release: str) -> None:
        folder = self._folder(release)
        require_room(folder, size, is_cache=folder == self._resources.store.root)

    def _folder(self, release: str) -> Path:
        """Say on which disk a release's download ends up."""
        images = self._resources.runner.images
        return (
            images.folder() if images and self._has_own_image(release) else None
        ) or self._resources.store.root
