"""Estimate what each release would cost to download, and what the hunt as a whole should."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass

from bisect_rocm.errors import Unavailable
from bisect_rocm.journal.journal import Journal
from bisect_rocm.parallel import parallel
from bisect_rocm.quantities import Size
from bisect_rocm.stacks.release_files import ReleaseFiles
from bisect_rocm.store.store import Store

# Until a download into this cache has been timed: 100 Mbit/s, weighted as one second's worth of measurement.
_GUESSED_SPEED = 12.5e6
# The bytes from which it pays to look for a way around a download.
DEAR = 5_000_000


@dataclass(frozen=True)
class Estimate:
    """What a whole hunt should cost."""

    releases: int
    expected: Size
    # With every package of each release; None unless packages come on demand.
    at_most: Size | None
    # Two releases at once, which is what the component stage needs.
    least_disk: int


class DownloadCosts:
    """Keeps what each release still lacks, and learns the speed of the network."""

    def __init__(self, files: ReleaseFiles, journal: Journal, store: Store) -> None:
        self._files, self._journal, self._last_speed = files, journal, store.home / "speed"
        self._bytes, self._seconds = _GUESSED_SPEED, 1.0
        with suppress(OSError, ValueError):
            self._bytes = max(int(self._last_speed.read_text()), 1)
        self._known: dict[str, Size] = {}
        files.watch(self._forget_packages)

    def seconds(self, release: str) -> float:
        return self.seconds_for(self.missing(release).download)

    def seconds_for(self, download: float) -> float:
        return download * self._seconds / self._bytes

    def timed(self, release: str, size: Size, seconds: float) -> None:
        """Note that a release has been fetched, and how long that took."""
        self.forget(release)
        self._bytes, self._seconds = self._bytes + size.download, self._seconds + seconds
        if size.download >= DEAR:  # a small one measures only the delay
            with suppress(OSError):
                self._last_speed.write_text(str(round(self._bytes / self._seconds)))

    def forget(self, release: str) -> None:
        self._known.pop(release, None)

    def missing(self, release: str) -> Size:
        if release not in self._known:
            try:
                self._known[release] = self._measure(release)
            except Unavailable:
                self._known[release] = Size()  # it is reported if the search comes to it
        return self._known[release]

    def estimate(self) -> Estimate:
        began = self._journal.began
        usable = [p.version for p in began.plan if not p.untestable]
        sizes = dict(zip(usable, parallel(self.missing, usable), strict=True))
        inner = [version for version in usable if version not in (began.good, began.bad)]
        steps = min(len(inner), math.ceil(math.log2(len(inner) + 1)))

        def total(of: dict[str, Size]) -> Size:
            share = {version: steps / len(inner) if version in inner else 1 for version in of}
            return Size(
                round(sum(size.download * share[version] for version, size in of.items())),
                round(sum(size.disk * share[version] for version, size in of.items())),
            )

        whole = {version: self._whole(version) or size for version, size in sizes.items()}
        return Estimate(
            releases=2 + steps,
            expected=total(sizes),
            at_most=total(whole) if whole != sizes else None,
            least_disk=sizes[began.good].disk + sizes[began.bad].disk,
        )

    def _whole(self, release: str) -> Size | None:
        if self._files.source(release).on_demand:
            with suppress(Unavailable):
                contents = self._files.contents(release)
                return contents.missing(contents.components)
        return None

    def _measure(self, release: str) -> Size:
        source = self._files.source(release)
        if source.on_demand or "parts" in self._journal.planned(release).details:
            return self._files.contents(release).missing(self._files.wanted(release))
        return source.estimate(self._journal.planned(release), self._journal.began.plan)

    def _forget_packages(self) -> None:
        self._known = {r: size for r, size in self._known.items() if not self._files.source(r).on_demand}
