"""What each release would cost to download, and what the hunt as a whole should."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass
from statistics import fmean

from bisect_rocm.components.contents import Size
from bisect_rocm.errors import Unavailable
from bisect_rocm.parallel import parallel
from bisect_rocm.stacks.release_files import ReleaseFiles

# Until a download has been timed: 100 Mbit/s, weighted as one second's worth of measurement.
_GUESSED_SPEED = 12.5e6


@dataclass(frozen=True)
class Estimate:
    releases: int
    expected: Size
    # With every package of each release; None unless packages come on demand.
    at_most: Size | None
    # Two releases at once, which is what the component stage needs.
    least_disk: int


class DownloadCosts:
    def __init__(self, supply: ReleaseFiles) -> None:
        self.supply, self.hunt = supply, supply.hunt
        self._bytes, self._seconds = _GUESSED_SPEED, 1.0
        self._known: dict[str, tuple[int, Size]] = {}
        self._typical: dict[str, Size] = {}
        self._images: dict[str, Size] = {}
        self._lock = threading.Lock()

    def seconds(self, version: str) -> float:
        return self.missing(version).download * self._seconds / self._bytes

    def timed(self, version: str, size: Size, seconds: float) -> None:
        """A release has been fetched. What it shares with others is no longer missing for them."""
        self._known.pop(version, None)
        if size.download:
            self._bytes, self._seconds = self._bytes + size.download, self._seconds + seconds

    def forget(self, version: str) -> None:
        self._known.pop(version, None)

    def missing(self, version: str) -> Size:
        on_demand = self.hunt.journal.planned(version).source == "apt"
        generation = self.supply.generation if on_demand else 0
        if self._known.get(version, (-1,))[0] != generation:
            try:
                self._known[version] = generation, self._measure(version)
            except Unavailable:
                self._known[version] = generation, Size()  # it is reported if the search comes to it
        return self._known[version][1]

    def estimate(self) -> Estimate:
        began = self.hunt.journal.began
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

    def _whole(self, version: str) -> Size | None:
        if self.hunt.journal.planned(version).source != "apt":
            return None
        try:
            contents = self.supply.contents(version)
        except Unavailable:
            return None
        return contents.missing(contents.components)

    def _measure(self, version: str) -> Size:
        """A manifest counts against Docker Hub's pull limit, so only the ends of the range are looked up."""
        hunt, planned = self.hunt, self.hunt.journal.planned(version)
        if planned.source == "apt":
            return self.supply.contents(version).missing(self.supply.wanted(version))
        if planned.source == "image":
            return Size() if hunt.runner.has(planned.location) else self._image(planned.location)
        if planned.source != "tarball" or hunt.sources.tarball.has(planned.release()):
            return Size()
        if version in (hunt.journal.began.good, hunt.journal.began.bad) or not self._typical:
            self._typical[version] = hunt.sources.tarball.missing(planned.release())
        sizes = list(self._typical.values())
        typical = Size(round(fmean(s.download for s in sizes)), round(fmean(s.disk for s in sizes)))
        return self._typical.get(version, typical)

    def _image(self, reference: str) -> Size:
        """The first missing image costs its layers, and each other one what the last adds to those."""
        runner = self.hunt.runner
        with self._lock:
            if not self._images:
                planned = (p.location for p in self.hunt.journal.began.plan if p.source == "image")
                absent = [image for image in planned if not runner.has(image)] or [reference]
                first, both = runner.missing(absent[:1]), runner.missing([absent[0], absent[-1]])
                further = Size(both.download - first.download, both.disk - first.disk)
                self._images = {absent[0]: first, "": further if len(absent) > 1 else first}
        return self._images.get(reference, self._images[""])
