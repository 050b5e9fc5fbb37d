"""Plan a hunt: which releases it covers, in what order, and where each comes from."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from bisect_rocm.components.contents import Contents
from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.journal.records import Release
from bisect_rocm.net.retry import retrying
from bisect_rocm.sources import SOURCES, source_class
from bisect_rocm.sources.apt.apt_source import AptSource
from bisect_rocm.sources.apt.suites import UBUNTU
from bisect_rocm.sources.choice import FILLED_IMAGES, naming_source, release_id, sources_in_use
from bisect_rocm.sources.named_releases import in_given_order, named_releases
from bisect_rocm.sources.source import Delivery, Source, SourceContext, usable_versions
from bisect_rocm.versions.known_releases import KNOWN, is_preview
from bisect_rocm.versions.spellings import no_such_release, resolve
from bisect_rocm.versions.version import Span, Version

SKIPPED = "left out with --skip"


@dataclass(frozen=True)
class Plan:
    """The releases of a range."""

    releases: tuple[Release, ...]  # oldest first
    outside: tuple[Release, ...] = ()  # images beyond the range that serve as bases


def refuse_unusable(end: Release, flag: str) -> None:
    if end.untestable == SKIPPED:
        raise UsageError(f"{end.version} is the {flag} end, so it can't be skipped. Move that end.")
    if end.source and end.untestable:
        raise MachineError(f"The {flag} end, {end.version}, can't be used: {end.untestable}")


class Catalog:
    """The sources of one command. None is made or contacted before it is needed."""

    def __init__(self, context: SourceContext) -> None:
        self.context, self._options = context, context.options
        self._named = named_releases(context.options.release)
        self._sources: dict[str, Source] = {}
        self._making = threading.Lock()

    def source(self, name: str) -> Source:
        with self._making:
            if name not in self._sources:
                self._sources[name] = source_class(name)(self.context)
            return self._sources[name]

    def of(self, release: Release) -> Source:
        return self.source(release.source)

    def by_source(self, releases: Iterable[Release]) -> dict[Source, list[Release]]:
        """Group the releases that can be run by their sources, keeping their order."""
        groups: dict[Source, list[Release]] = {}
        for release in releases:
            if not release.untestable:
                groups.setdefault(self.of(release), []).append(release)
        return groups

    def contents(self, release: Release, *, to_compare: bool = False) -> Contents:
        """Get what a release holds, waiting out passing faults."""
        source = self.of(release)
        if not source.on_demand:
            self.context.progress.working(f"Reading the files of {release.version}")
        return retrying()(source.inspect if to_compare else source.contents, release)

    def locate(self, text: str) -> Release | None:
        """Find the release that a text names by its place, such as a folder or an image."""
        return next(filter(None, (self.source(name).locate(text) for name in SOURCES)), None)

    def plan(self, span: Span) -> Plan:
        """List every release of the span, with those that stay suspects because they can't be run."""
        return self._plan(span, self._in_use(span))

    def between(
        self, good: Version | None, bad: Version | None, installs: Mapping[Version, Release] = {}
    ) -> Plan:
        """Make the plan of a hunt, whose ends must exist. `installs` are ends that were given as folders."""
        span = Span(min(good, bad), max(good, bad)) if good and bad else Span(good, bad)
        if installs and any(source_class(n).delivery is Delivery.OWN_IMAGE for n in self._in_use(span)):
            self.context.progress.warn(
                "This hunt runs on images, so a folder only tells it which release is meant. "
                "To run the install itself, add --runner host."
            )
            installs = {}
        plan = self._plan(span, self._in_use(span), installs.values())
        planned = {release.version: release for release in plan.releases}
        for flag, text, version in (("--good", self._options.good, good), ("--bad", self._options.bad, bad)):
            if not version:
                continue
            if end := planned.get(str(version)):
                refuse_unusable(end, flag)
            if not end or not end.source:
                near = {release.rocm for release in plan.releases if release.source and release.rocm}
                near.update(*(self.source(name).versions_near(span) for name in self._in_use(span)))
                raise no_such_release(text or str(version), version, sorted(near), flag)
        return plan

    def by_name(self, one: str | None, other: str | None) -> Plan | None:
        """Plan a range whose ends go by name, as `Source.named_range` does. None if they are versions."""
        if source := naming_source(self._options):
            releases = self.source(source).named_range(one, other)
        else:
            releases = self._given_range(one, other) if in_given_order(self._options.release) else None
        if releases is None:
            return None
        skipped = {release_id(self._options, text, "--skip") for text in self._options.skip}
        return Plan(tuple(replace(r, untestable=SKIPPED) if r.version in skipped else r for r in releases))

    def newest_from(self, release: Release) -> Release:
        """Find the newest release that can be run, which may be this one."""
        plan = self.by_name(release.version, None)
        if not plan and release.rocm:
            span = Span(release.rocm, None)
            # Filled in, the newest release would run under a framework that was built for an older one.
            on_images = release.bases or release.source == "image"
            plan = self._plan(span, ("image",) if on_images else self._in_use(span))
        return next(
            (each for each in reversed(plan.releases if plan else ()) if not each.untestable), release
        )

    def _given_range(self, one: str | None, other: str | None) -> list[Release]:
        names = [release.version for release in self._named]
        first, last = sorted(
            names.index(release_id(self._options, text, "The release") if text else edge)
            for text, edge in ((one, names[0]), (other, names[-1]))
        )
        given = {r.version: r for name in self._in_use(Span()) for r in self.source(name).given()}
        return [given[name] for name in names[first : last + 1]]

    def in_parts(self, plan: Sequence[Release], host: Release) -> list[Release]:
        """List a plan's releases as a source has them whose components come singly, to be put into `host`."""
        own = [each for each in plan if each.source == host.source and not each.untestable]
        if parts := self.of(host).in_parts(own):
            return parts
        versions = usable_versions(plan)
        if not versions or self._in_use(span := Span(min(versions), max(versions))) != FILLED_IMAGES:
            return []
        apt = self.source("apt")
        assert isinstance(apt, AptSource)
        suites = [name for name, ubuntu in UBUNTU.items() if ubuntu == host.details.get("ubuntu")]
        return [each for each in apt.releases(span, suites) if not each.untestable]

    def _in_use(self, span: Span) -> tuple[str, ...]:
        return sources_in_use(self._options, self.context.framework, span)

    def _plan(self, span: Span, names: tuple[str, ...], installs: Iterable[Release] = ()) -> Plan:
        if names == FILLED_IMAGES:
            offered = self._filled_images(span)
        else:
            offered = [release for name in names for release in self.source(name).releases(span)]
        found = {Version.parse(release.version): release for release in reversed((*installs, *offered))}
        if self._options.source == "auto" and not span.ends_in_nightly:
            missing = (version for version in KNOWN if version not in found)
            found |= {v: Release(version=str(v), untestable="no source in use has it") for v in missing}
        lenders = dict(found)  # one that is skipped can still lend its image
        for text in self._options.skip:
            if (version := resolve(text, "--skip")) in found:
                found[version] = replace(found[version], untestable=SKIPPED)
            elif version not in KNOWN and span.high and (version in span or not version.pre):
                raise no_such_release(text, version, sorted(v for v in found if found[v].source), "--skip")
        inside = [found[version] for version in sorted(found) if self._belongs(version, span)]
        beyond = {base for release in inside for base in release.bases} - {each.version for each in inside}
        return Plan(tuple(inside), tuple(lenders[version] for version in sorted(map(Version.parse, beyond))))

    def _belongs(self, version: Version, span: Span) -> bool:
        if version not in span:
            return False
        if any(release.rocm == version for release in self._named):
            return True
        previews = any(end and is_preview(end) for end in (span.low, span.high))
        return (previews or not is_preview(version)) and (not version.pre or span.ends_in_nightly)

    def _filled_images(self, span: Span) -> list[Release]:
        """List the images, and then packages to lay over the nearest of them where a release has none."""
        registry, apt = self.source("image"), self.source("apt")
        assert isinstance(apt, AptSource)
        # Beyond an end that has no image, the nearest one lends it a base.
        every = usable_versions(registry.releases(Span()))
        low = max((v for v in every if span.low and v <= span.low), default=span.low)
        high = min((v for v in every if span.high and v >= span.high), default=span.high)
        images = registry.releases(span if span.ends_in_nightly else Span(low, high))
        if not images:
            raise MachineError("The registry has no image with this framework. Name some with --image.")
        have, wanted = usable_versions(images), (*KNOWN, *filter(None, (span.low, span.high)))
        if not self._options.apt_url and all(v in have for v in wanted if self._belongs(v, span)):
            return images
        # Packages for a newer Ubuntu than their base's would need a newer glibc.
        ubuntus = {image.details.get("ubuntu") for image in images}
        filled = []
        for release in apt.releases(span, [name for name, ubuntu in UBUNTU.items() if ubuntu in ubuntus]):
            version = Version.parse(release.version)
            older, newer = [v for v in have if v < version], [v for v in have if v > version]
            bases = () if release.untestable else tuple(map(str, (*older[-1:], *newer[:1])))
            filled.append(replace(release, bases=bases))
        return images + filled
