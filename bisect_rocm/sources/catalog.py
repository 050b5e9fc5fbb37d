"""Which releases a hunt covers, and where each comes from."""

from __future__ import annotations

import os
import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from bisect_rocm.components.contents import Release
from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.journal.records import Planned
from bisect_rocm.net.http import Http
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.sources.apt import AptSource
from bisect_rocm.sources.apt.suites import UBUNTU
from bisect_rocm.sources.folder.folder_source import FolderSource
from bisect_rocm.sources.image.image_source import ImageSource
from bisect_rocm.sources.tarball.tarball_source import TarballSource, named_releases
from bisect_rocm.store.store import Store
from bisect_rocm.versions.known_releases import KNOWN, is_preview
from bisect_rocm.versions.spellings import no_such_release, resolve
from bisect_rocm.versions.version import Span, Version

SKIPPED = "left out with --skip"


@dataclass(frozen=True)
class Plan:
    releases: tuple[Planned, ...]  # oldest first
    outside: tuple[Planned, ...] = ()  # images beyond the range that serve as bases


class Catalog:
    """The sources that the options call for. None is contacted before it is needed."""

    def __init__(
        self,
        options: Options,
        store: Store,
        http: Http,
        progress: Progress,
        *,
        framework: str | None = None,
        gfx: Sequence[str] = (),
    ) -> None:
        self.options, self.store, self.http, self.progress = options, store, http, progress
        self.framework, self.gfx = framework, gfx
        self._named = named_releases(options.release)
        self._suites: list[str] = []

    @cached_property
    def image(self) -> ImageSource:
        return ImageSource(self.options, self.http, self.framework, self.gfx)

    @cached_property
    def apt(self) -> AptSource:
        return AptSource(self.options, self.store, self.http, self.progress, self.gfx, self._suites)

    @cached_property
    def dir(self) -> FolderSource:
        return FolderSource(self.options, self.store)

    @cached_property
    def tarball(self) -> TarballSource:
        return TarballSource(self.options, self.store, self.http, self.progress, self.gfx)

    def only(self, source: str) -> Catalog:
        options = replace(self.options, source=source)
        return Catalog(options, self.store, self.http, self.progress, framework=self.framework, gfx=self.gfx)

    def in_use(self, span: Span) -> tuple[str, ...]:
        """Earlier ones win where several have a release."""
        options = self.options
        if options.source != "auto":
            return (options.source,)
        if options.release or options.tarball_index:
            named = self._named.values()
            folders = any(map(os.path.isdir, named))
            tarballs = options.tarball_index or not all(map(os.path.isdir, named))
            wanted = {"dir": folders, "tarball": tarballs, "apt": options.apt_url}
            return tuple(name for name, used in wanted.items() if used)
        if options.image:
            return ("image", "apt")
        if _has_nightly(span):
            return ("tarball",)
        return ("image", "apt") if self.framework and options.runner != "host" else ("apt",)

    def plan(self, span: Span) -> Plan:
        """Every release of the span, with those that stay suspects because they can't be run."""
        found: dict[Version, Planned] = {}
        images: list[Release] = []
        names = self.in_use(span)
        for name in names:
            if name == "image":
                images = self._images(span) if "apt" in names else self.image.releases(span)
                offered = [_planned(release) for release in images]
            elif name == "apt":
                offered = self._from_apt(span, images) if self._needs_apt(span, found) else []
            else:
                offered = [_planned(r) for r in (self.dir if name == "dir" else self.tarball).releases(span)]
            if name == "apt" and "image" in names and not images:
                raise MachineError("The registry has no image with this framework. Name some with --image.")
            found = {Version.parse(p.version): p for p in offered} | found
        if self.options.source == "auto" and not _has_nightly(span):
            missing = (v for v in KNOWN if v not in found)
            found |= {v: Planned(version=str(v), untestable="no source in use has it") for v in missing}
        for text in self.options.skip:
            if (version := resolve(text, "--skip")) in found:
                found[version] = replace(found[version], untestable=SKIPPED)
            elif version not in KNOWN and span.high and (version in span or not version.pre):
                raise no_such_release(text, version, sorted(v for v in found if found[v].source), "--skip")
        inside = [found[version] for version in sorted(found) if self._belongs(version, span)]
        lenders = {base for planned in inside for base in planned.bases} - {p.version for p in inside}
        return Plan(tuple(inside), tuple(_planned(r) for r in images if str(r.version) in lenders))

    def between(self, good: Version, bad: Version) -> Plan:
        """The plan of a hunt, whose two ends must exist."""
        span = Span(min(good, bad), max(good, bad))
        plan = self.plan(span)
        planned = {p.version: p for p in plan.releases}
        for flag, text, version in (("--good", self.options.good, good), ("--bad", self.options.bad, bad)):
            end = planned.get(str(version))
            if end and end.untestable == SKIPPED:
                raise UsageError(f"{version} is the {flag} end, so it can't be skipped. Move that end.")
            if end and end.source and end.untestable:
                raise MachineError(f"The {flag} end, {version}, can't be used: {end.untestable}")
            if not end or not end.source:
                raise no_such_release(text or str(version), version, self._around(span, plan), flag)
        return plan

    def _around(self, span: Span, plan: Plan) -> list[Version]:
        """What exists in and beside the span, without asking a host that the span does not call for."""
        found = {Version.parse(planned.version) for planned in plan.releases if planned.source}
        for name in self.in_use(span):
            if name == "apt" and not self.options.apt_url:
                found.update(v for v in KNOWN if v not in span and not is_preview(v))
            elif name == "tarball" and _has_nightly(span):
                # Only a span with a nightly end lists nightlies.
                assert span.low and span.high
                wider = Span(Version(span.low.parts, ("a", 0)), Version(span.high.parts))
                found.update(release.version for release in self.tarball.releases(wider))
            else:
                found.update(release.version for release in getattr(self, name).releases(Span()))
        return sorted(found)

    def _belongs(self, version: Version, span: Span) -> bool:
        if version not in span:
            return False
        if version in self._named:
            return True
        previews = any(end and is_preview(end) for end in (span.low, span.high))
        return (previews or not is_preview(version)) and (not version.pre or _has_nightly(span))

    def _images(self, span: Span) -> list[Release]:
        """Those of the span, and beyond an end that has no image, the nearest one to lend it a base."""
        versions = [release.version for release in self.image.releases(Span())]
        low = max((v for v in versions if span.low and v <= span.low), default=span.low)
        high = min((v for v in versions if span.high and v >= span.high), default=span.high)
        return self.image.releases(span if _has_nightly(span) else Span(low, high))

    def _needs_apt(self, span: Span, found: dict[Version, Planned]) -> bool:
        wanted = (*KNOWN, *filter(None, (span.low, span.high)))
        gaps = any(version not in found and self._belongs(version, span) for version in wanted)
        return gaps or not found or bool(self.options.apt_url)

    def _from_apt(self, span: Span, images: list[Release]) -> list[Planned]:
        # Packages for a newer Ubuntu than their base's would need a newer glibc.
        ubuntus = {image.details.get("ubuntu") for image in images}
        suites = [name for name, ubuntu in UBUNTU.items() if ubuntu in ubuntus]
        self._suites[:] = _host_suites() if self.options.runner == "host" else suites
        offered = []
        for release in self.apt.releases(span):
            older = [str(image.version) for image in images if image.version < release.version]
            newer = [str(image.version) for image in images if image.version > release.version]
            offered.append(replace(_planned(release), bases=(*older[-1:], *newer[:1])))
        unusable = self.apt.listed.items()
        return offered + [Planned(version=str(v), source="apt", untestable=why) for v, why in unusable]


def _host_suites() -> list[str]:
    with suppress(OSError):
        system = platform.freedesktop_os_release()
        return [system.get("UBUNTU_CODENAME") or system.get("VERSION_CODENAME", "")]
    return []


def _has_nightly(span: Span) -> bool:
    return any(end and end.pre for end in (span.low, span.high))


def _planned(release: Release) -> Planned:
    return Planned(
        version=str(release.version),
        source=release.source,
        location=release.location,
        details=dict(release.details),
    )
