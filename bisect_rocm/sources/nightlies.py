"""What the sources share that have AMD's nightlies, of which a plan may hold hundreds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from bisect_rocm.journal.records import Release
from bisect_rocm.quantities import Size
from bisect_rocm.versions.version import Span, Version

# An address, the first and the last series that it holds, and whether those are nightlies.
Era = tuple[str, tuple[int, int], tuple[int, int], bool]


def addresses_for(span: Span, eras: Iterable[Era]) -> list[str]:
    """List the addresses that a span needs. Those of nightlies are wanted only if an end is one."""
    ends = [bool(end and end.pre) for end in (span.low, span.high)]
    return [
        url
        for url, first, last, nightly in eras
        if nightly in ends
        and (span.low is None or span.low.parts[:2] <= last)
        and (span.high is None or span.high.parts[:2] >= first)
    ]


def span_near(span: Span) -> Span:
    """Say where to look for versions to suggest. Only a span with a nightly end lists nightlies."""
    if span.ends_in_nightly and span.low and span.high:
        return Span(Version(span.low.parts, ("a", 0)), Version(span.high.parts))
    return Span()


class TypicalSizes:
    """Asks for the sizes of a plan's two ends, and takes their mean for the releases between."""

    def __init__(self, measure: Callable[[Release], Size]) -> None:
        self._measure = measure
        self._known: dict[str, Size] = {}

    def of(self, release: Release, plan: Sequence[Release]) -> Size:
        if release.version in (plan[0].version, plan[-1].version) or not self._known:
            self._known[release.version] = self._measure(release)
        sizes = list(self._known.values())
        typical = Size(round(fmean(s.download for s in sizes)), round(fmean(s.disk for s in sizes)))
        return self._known.get(release.version, typical)
