"""ROCm as pip wheels, from package indexes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.version import Version as WheelVersion

from bisect_rocm.components.contents import Contents
from bisect_rocm.components.therock_manifest import add_commits
from bisect_rocm.components.wheel_layout import distributions_in
from bisect_rocm.errors import Unavailable, UsageError
from bisect_rocm.journal.records import Prepared, Release
from bisect_rocm.net.http import redact
from bisect_rocm.parallel import parallel
from bisect_rocm.quantities import Size
from bisect_rocm.sources.nightlies import TypicalSizes, span_near
from bisect_rocm.sources.source import ScriptSteps, Source, SourceContext, usable_versions
from bisect_rocm.sources.wheel import default_indexes
from bisect_rocm.sources.wheel.framework_wheels import FrameworkWheels
from bisect_rocm.sources.wheel.other_packages import OtherPackages
from bisect_rocm.sources.wheel.pip_script import pip_steps
from bisect_rocm.sources.wheel.stack_python import StackPython, stack_python
from bisect_rocm.sources.wheel.torch_range import order_of, torch_range
from bisect_rocm.sources.wheel.wheel_contents import WheelContents
from bisect_rocm.sources.wheel.wheel_downloads import StoredWheel, WheelDownloads
from bisect_rocm.sources.wheel.wheel_indexes import WheelIndexes
from bisect_rocm.sources.wheel.wheel_listing import WheelListing
from bisect_rocm.sources.wheel.wheel_names import (
    WheelFile,
    is_amds,
    needs_installed_rocm,
    parsed,
    rocm_of,
    sdk_of,
)
from bisect_rocm.sources.wheel.wheel_parts import WheelParts
from bisect_rocm.sources.wheel.wheel_plan import FRAMEWORKS, NAME, label, no_build, rocm_releases
from bisect_rocm.store.manifest import digest_of
from bisect_rocm.versions.version import Span, Version

_UNPACKED = 3  # an estimate: zip shrinks libraries to a third
_LIGHT = (
    "it has no ROCm, and runs on an installed one. Install it in this host's Python, and hunt among ROCm "
    "versions with --source apt --runner host"
)


class WheelSource(Source):
    """Offers the releases of AMD's SDK, and builds of torch. `details` says which wheels a release runs.

    `sdk` is the SDK's version, if the framework does not choose it. `framework` is a project and its version,
    and `own_framework` the release's own, or "" for none, if `framework` is held from another release.
    """

    name = NAME
    own_options = ("wheel_index", "requirements")
    flag = "--wheel-index"
    script_note = "It installs the very wheels that ran, each side in a virtual environment of its own."
    script_installs = True

    def __init__(self, context: SourceContext) -> None:
        super().__init__(context)
        self._gfx = sorted({target.partition(":")[0] for target in context.gfx})
        self._pages = WheelIndexes(context.http, self._gfx)
        self._downloads = WheelDownloads(context)
        self._sizes: dict[str, int] = {}  # by the file's name
        self._typical = TypicalSizes(lambda release: self.missing([release]))

    @cached_property
    def _python(self) -> StackPython:
        return stack_python(self.context)

    @cached_property
    def _others(self) -> OtherPackages:
        return OtherPackages(self.context, self._python, self._pages)

    @classmethod
    def names_release(cls, text: str) -> bool:
        return bool((version := parsed(text)) and rocm_of(version))

    @classmethod
    def release_id(cls, text: str) -> str:
        return str(parsed(text))

    def releases(self, span: Span) -> list[Release]:
        options, framework = self.context.options, self.context.framework
        if framework and framework not in FRAMEWORKS:
            raise UsageError(f"There are no wheels of {framework} for AMD's SDK. Use --source image or apt.")
        typed = self._typed(options.good, options.bad)
        defaults = default_indexes.sdk_indexes(span) + default_indexes.torch_indexes(typed, span)
        defaults += default_indexes.pytorch_indexes(span) if framework != "jax" else []
        listing = self._listing(defaults, self._python.version, framework == "jax")
        holds = self.context.holds_framework and bool(options.good and options.bad and span.high)
        framework = framework or ("torch" if typed else None)
        releases = rocm_releases(listing, span, framework, typed, devel=self.context.compiles, holds=holds)
        self._pages.require_some(listing.indexes)
        return releases

    def named_range(self, good: str | None, bad: str | None) -> list[Release] | None:
        ends = self._typed(good, bad)
        is_one_each = len({rocm_of(end) for end in ends}) == len(ends)
        if len(ends) < len(list(filter(None, (good, bad)))) or (all(map(is_amds, ends)) and is_one_each):
            return None  # each end stands for a release of ROCm
        ends.sort(key=order_of)
        low, high = ends[0] if good else None, ends[-1] if bad else None
        rocms = sorted(order_of(end)[1] for end in ends)
        span = Span(rocms[0] if good else None, rocms[-1] if bad else None)
        listing = self._listing(default_indexes.torch_indexes(ends, span), self._python.version)
        every = [file for file in self._pages.files(listing.indexes, "torch") if file.pythons]
        self._pages.require_some(listing.indexes)
        releases = []
        for version in torch_range((file.version for file in every), low, high):
            if not (builds := [file for file in every if file.version == version]):
                releases.append(Release(version=str(version), untestable=_no_such_torch(version, every)))
                continue
            lacks = "" if any(f.suits(listing.python) for f in builds) else no_build(listing, "torch", builds)
            releases.append(
                Release(
                    version=str(version),
                    source=NAME,
                    location=builds[0].index,
                    details={"python": listing.python, "framework": label(builds[0])},
                    untestable=_LIGHT if needs_installed_rocm(version) else lacks,
                )
            )
        return releases

    def versions_near(self, span: Span) -> list[Version]:
        return usable_versions(self.releases(span_near(span)))

    def check_plan(self, releases: Sequence[Release]) -> None:
        frameworks = {WheelVersion(each.split()[1]) for r in releases if (each := r.details.get("framework"))}
        if not self._gfx and (any(map(sdk_of, frameworks)) or any("sdk" in r.details for r in releases)):
            raise UsageError(
                "AMD's SDK has a wheel for each GPU, and there is none here. Name one with --gfx."
            )
        if held := next((r.details["framework"] for r in releases if r.own_framework is not None), None):
            self.context.progress.say(f"Holding {held} fixed, and moving ROCm under it")

    def in_parts(self, releases: Sequence[Release]) -> list[Release]:
        return [replace(r, details={**r.details, "parts": "yes"}) for r in releases if "sdk" in r.details]

    def contents(self, release: Release) -> Contents:
        if "parts" in release.details:
            sdk = self._sdk(self._listing_of(release), release.details["sdk"])
            wheels = [file for file in sdk if file.tags and file.project != "rocm-sdk-devel"]
            return WheelParts(self.context.store, self._downloads, wheels)
        options, python = self.context.options, release.details["python"]
        uses_python = "framework" in release.details or options.requirements
        if uses_python and self._python.version != python:
            raise UsageError(
                f"This hunt's wheels are for Python {python}, and python3 is now {self._python.version}. "
                "Put the earlier one first on PATH."
            )
        contents = self._stored(release, runs=True)
        if uses_python:
            own = distributions_in(contents.manifest)
            contents.shared = self._others.files(contents.needs, own, contents.indexes)
            contents.shared_keys = [self._others.key] * bool(contents.shared)
            contents.needs_python(python)
        if options.setup:
            contents.lend_pip()
        return contents

    def inspect(self, release: Release) -> WheelContents:
        return self._stored(release, runs=False)

    def _stored(self, release: Release, *, runs: bool) -> WheelContents:
        what = release.details.get("framework", "") if "sdk" not in release.details else ""
        contents = WheelContents(
            self.context.store,
            self._key(release),
            f"The wheels of {what or f'ROCm {release.version}'}",
            lambda: self._gather(release, runs=runs),
        )
        add_commits(contents)
        return contents

    def caveat(self, release: Release) -> str:
        if "sdk" not in release.details:
            return ""
        notes = [] if self._gfx else ["The SDK's kernels are in a wheel for each GPU. Name one with --gfx."]
        if "framework" not in release.details:
            notes.append("The SDK is compared without a framework. For one, name a version of torch.")
        return " ".join(notes)

    @classmethod
    def script(
        cls, release: Release, prepared: Prepared, folder: str, path: Callable[[str], str]
    ) -> ScriptSteps | None:
        return pip_steps(release, prepared, folder)

    def fingerprint(self, release: Release) -> str:
        return digest_of(
            [(file.name, file.sha256) for file in self._main_files(release)], self.context.compiles
        )

    def missing(self, releases: Sequence[Release]) -> Size:
        lacking = (release for release in releases if not self.context.store.meta(self._key(release)))
        files = {
            f.name: f for release in lacking for f in self._main_files(release) if not self._downloads.has(f)
        }
        unknown = [file for name, file in files.items() if name not in self._sizes]
        sizes = parallel(lambda file: self.context.http.size(file.url) or 0, unknown)
        self._sizes |= {file.name: size for file, size in zip(unknown, sizes, strict=True)}
        download = sum(self._sizes[name] for name in files)
        return Size(download, _UNPACKED * download)

    def estimate(self, release: Release, plan: Sequence[Release]) -> Size:
        if self.context.store.meta(self._key(release)):
            return Size()
        if release.own_framework is not None:  # a held framework comes once, with the release that it is of
            release = replace(release, details={"python": release.details["python"], "sdk": release.version})
        return self._typical.of(release, plan)

    @staticmethod
    def _typed(*texts: str | None) -> list[WheelVersion]:
        return [version for text in texts if text and (version := parsed(text)) and rocm_of(version)]

    def _listing(self, defaults: Sequence[str], python: str, with_pypi: bool = False) -> WheelListing:
        indexes = self.context.options.wheel_index or [*defaults, *([self._pages.pypi] if with_pypi else [])]
        return WheelListing(self._pages, indexes, self._gfx, python)

    def _listing_of(self, release: Release) -> WheelListing:
        project, _, text = release.details.get("framework", "").partition(" ")
        sdk, defaults = Version.try_parse(release.details.get("sdk", "")), []
        if text and (rocm := rocm_of(version := WheelVersion(text))):
            defaults = default_indexes.torch_indexes([version], Span(rocm, rocm))
        defaults += default_indexes.sdk_indexes(Span(sdk, sdk)) if sdk else []
        return self._listing(defaults, release.details["python"], project.startswith("jax"))

    def _key(self, release: Release) -> str:
        wheels = [release.details.get(name) for name in ("sdk", "framework", "python")]
        indexes = list(map(redact, self.context.options.wheel_index))
        return f"wheels:{digest_of(wheels, indexes, self._gfx, self.context.compiles)}"

    def _main_files(self, release: Release) -> list[WheelFile]:
        """List the files that can be told without reading any: the framework's own, and then the SDK's."""
        listing, files = self._listing_of(release), []
        if framework := release.details.get("framework"):
            files = [file for file in listing.files(framework.split()[0]) if label(file) == framework][:1]
            if not files:
                raise Unavailable(f"The index no longer lists {framework}, so it has probably expired.")
        return files + (self._sdk(listing, release.details["sdk"]) if "sdk" in release.details else [])

    def _sdk(self, listing: WheelListing, version: str) -> list[WheelFile]:
        sdk = listing.sdks(devel=self.context.compiles).get(Version.parse(version))
        if not sdk or sdk.lacks:
            raise Unavailable(f"The index no longer lists all of ROCm {version}, so it has probably expired.")
        return sdk.files

    def _gather(self, release: Release, *, runs: bool) -> tuple[list[StoredWheel], list[str]]:
        listing, files = self._listing_of(release), self._main_files(release)
        if "framework" not in release.details:
            return parallel(self._downloads.get, files), []
        framework, sdk = FrameworkWheels(listing, self._downloads, files[0]), files[1:]
        if not sdk and framework.sdk is not None:
            listed = map(str, sorted(listing.sdks(devel=False)))
            if not (allowed := list(framework.sdk.filter(listed, prereleases=True))):
                raise Unavailable(f"{files[0].name} requires rocm{framework.sdk}, which the index lacks.")
            sdk = self._sdk(listing, allowed[-1])
        needs = sorted({str(Requirement(str(need).partition(";")[0])) for need in framework.needs})
        every = [*(wheel.file for wheel in framework.wheels.values()), *sdk]
        own = {file.project: str(file.version) for file in every}

        def run_pip() -> None:
            self._others.files(needs, own, {redact(file.index) for file in every})

        fetched = parallel(self._downloads.get, sdk, meanwhile=run_pip if runs else None)
        return [*framework.wheels.values(), *fetched], needs


def _no_such_torch(end: WheelVersion, listed: Sequence[WheelFile]) -> str:
    versions = {file.version for file in listed if rocm_of(file.version)}
    alike = sorted({v for v in versions if rocm_of(v) == rocm_of(end)} or versions, key=order_of)
    older, newer = (
        [v for v in alike if (order_of(v) > order_of(end)) is is_newer] for is_newer in (False, True)
    )
    near = " or ".join(map(str, (*older[-1:], *newer[:1])))
    expiry = " Nightlies expire after some weeks." if end.is_devrelease or is_amds(end) else ""
    advice = f"Did you mean {near}?" if near else "--wheel-index names another index."
    return f"The index has no torch {end}.{expiry} {advice}"
