"""Keep a hunt within the disk, and within --disk-limit."""

from __future__ import annotations

import shutil
from collections.abc import Callable

from bisect_rocm.errors import MachineError
from bisect_rocm.journal.stack import Stack
from bisect_rocm.quantities import show_size
from bisect_rocm.stacks.download_costs import DownloadCosts, Estimate
from bisect_rocm.stacks.release_files import ReleaseFiles
from bisect_rocm.store import prune


class DiskSpace:
    def __init__(
        self, supply: ReleaseFiles, costs: DownloadCosts, close_users: Callable[[str], None]
    ) -> None:
        self.supply, self.costs, self.hunt, self.close_users = supply, costs, supply.hunt, close_users
        self.limit = self.hunt.checked.disk_limit
        # The releases that the search is still likely to run, which go last.
        self.in_play: set[str] = set()
        # Those that this hunt has used, least recently used first.
        self._used: dict[str, None] = {}

    def refuse_early(self, estimate: Estimate) -> None:
        if self.limit is not None and estimate.least_disk > self.limit:
            raise MachineError(
                f"The two ends alone need {show_size(estimate.least_disk)} of disk, more than --disk-limit "
                f"{self.hunt.options.disk_limit}. Raise the limit."
            )
        self._check_free(min(estimate.expected.disk, self.limit or estimate.expected.disk))

    def make_room(self, size: int, stack: Stack) -> None:
        """Before `size` bytes are fetched for `stack`."""
        needed = [version for version in (stack.base, stack.donor, stack.release) if version]
        if size and self.limit is not None:
            spare = sorted((v for v in self._used if v not in needed), key=lambda v: v in self.in_play)
            # What earlier hunts left goes first; pruning spares whatever this hunt still holds.
            while not self._fits(size) and spare:
                self._let_go(spare.pop(0))
        if size:
            self._check_free(size)
        for version in needed:
            self._used.pop(version, None)
            self._used[version] = None

    def settle(self) -> None:
        """At the end, since sizes were only estimates and components were read out of images."""
        if self.limit is not None:
            spare = sorted(self._used, key=lambda version: version in self.in_play)
            while not self._fits(0) and spare:
                self._let_go(spare.pop(0))

    def _fits(self, size: int) -> bool:
        assert self.limit is not None
        store, room = self.hunt.store, max(self.limit - size, 1)
        if prune.usage(store).size > room:
            prune.prune(store, room, self.hunt.runner.remove)
            for version in self.hunt.journal.plan.keys() - self._used.keys():
                self.costs.forget(version)
        return prune.usage(store).size <= room

    def _let_go(self, version: str) -> None:
        self.hunt.progress.say(f"Dropping {version} to stay within --disk-limit")
        self.close_users(version)
        for key in (*self.supply.keys(version), *self.supply.bases.let_go(version)):
            self.hunt.store.release(key)
        self.supply.forget(version)
        del self._used[version]
        # A package that several releases share must stay held for the others.
        for key in (key for other in self._used for key in self.supply.keys(other)):
            self.hunt.store.manifest(key)

    def _check_free(self, size: int) -> None:
        has_images = any(planned.source == "image" for planned in self.hunt.journal.plan.values())
        folder = (has_images and self.hunt.runner.image_folder()) or self.hunt.store.root
        free = shutil.disk_usage(folder).free
        if size > free:
            raise MachineError(
                f"This needs about {show_size(size)} of disk, and {folder} has {show_size(free)} free. "
                "Free some with `bisect-rocm cache --prune`, set --disk-limit, or move the cache with "
                "BISECT_ROCM_CACHE."
            )
