"""Releases as packages, from AMD's apt repositories or mirrors of them."""

from __future__ import annotations

import platform
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from bisect_rocm.components.package_names import DRIVER, split_name
from bisect_rocm.components.providers import expand
from bisect_rocm.errors import BisectError, Unavailable, UsageError
from bisect_rocm.journal.records import Prepared, Release
from bisect_rocm.net.http import redact
from bisect_rocm.net.refusals import Refused
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.apt.apt_contents import AptContents
from bisect_rocm.sources.apt.companion import companion_urls, wanted_libdrm, with_dependencies
from bisect_rocm.sources.apt.discovery import Discovery, default_urls, directory_version
from bisect_rocm.sources.apt.repository import NoSuite, Repository
from bisect_rocm.sources.apt.selection import of_release
from bisect_rocm.sources.apt.suites import UBUNTU, choose, ubuntus
from bisect_rocm.sources.apt.trust import Trust, Untrusted
from bisect_rocm.sources.source import Needs, ScriptSteps, Source, SourceContext
from bisect_rocm.store.manifest import digest_of
from bisect_rocm.store.tree import compose
from bisect_rocm.versions.known_releases import KNOWN, is_preview
from bisect_rocm.versions.spellings import resolve
from bisect_rocm.versions.version import Span, Version

_UNPACK = """\
# Unpacks the packages on standard input into the folder $1. Nothing is installed.
unpack() {
  mkdir -p "$1" "$1.debs"
  while read -r sum url; do
    curl -fsSL -o "$1.debs/deb" "$url" && echo "$sum  $1.debs/deb" | sha256sum -c --quiet &&
      dpkg-deb -x "$1.debs/deb" "$1.debs" || return
  done
  for d in "$1".debs/opt/rocm*; do
    for core in "$d"/core-*; do [ ! -d "$core" ] || d=$core; done
    [ -L "$d" ] || cp -a "$d/." "$1"
  done
  rm -rf "$1.debs"
}"""


class AptSource(Source):
    """Offers each release of the repositories that --apt-url names, or of AMD's own."""

    name = "apt"
    on_demand = True
    own_options = ("package",)
    flag = "--apt-url"
    signed = True
    script_note = "It unpacks the very packages that ran, though not quite as the hunt laid them out."

    def __init__(self, context: SourceContext) -> None:
        super().__init__(context)
        options = context.options
        for name in options.package:
            if DRIVER.fullmatch(split_name(name).plain):
                raise UsageError(
                    f"--package {name} is a kernel driver, and every run uses the host's. Drop it."
                )
        self._urls = [_checked_url(url) for url in options.apt_url]
        self._trust = Trust(options.apt_key, options.allow_unsigned, context.store, context.http)
        self._repositories: dict[tuple[str, str], Repository] = {}
        self._contents: dict[tuple[str, str, str], AptContents] = {}
        self._folders = ExitStack()

    def releases(self, span: Span, suites: Sequence[str] = ()) -> list[Release]:
        """List the releases. `suites` are the codenames of the images that they will run on, if any."""
        suites = _host_suites() if self.context.options.runner == "host" else suites
        offers = self._offers(span)
        if not offers and self._urls:
            self.context.progress.warn(
                f"No release in this range was found at {', '.join(map(redact, self._urls))}."
            )
        faults: dict[Version, BisectError] = {
            version: NoSuite(f"The apt directory of {version} holds no suite for Ubuntu.")
            for version, repositories in offers.items()
            if not repositories
        }
        # Only the chosen suites are verified. One that fails is struck off, and the choice is made again.
        while True:
            chosen = self._choose(offers, suites)
            results = parallel(_fault_of, [repository for repository, _ in chosen.values()], 8)
            failed = {version: fault for version, fault in zip(chosen, results, strict=True) if fault}
            if not failed:
                break
            for version, fault in failed.items():
                offers[version].remove(chosen[version][0])
                if (
                    version not in faults
                    or isinstance(faults[version], NoSuite)
                    or isinstance(fault, Refused)
                ):
                    faults[version] = fault
        faults = {version: faults[version] for version in sorted(faults) if version not in chosen}
        for version, fault in faults.items():
            if isinstance(fault, Refused):
                self._require_skip(version, fault)
            if not isinstance(fault, NoSuite) and (not chosen or version in (span.low, span.high)):
                raise fault
        found = {
            v: Release(version=str(v), source=self.name, untestable=str(why)) for v, why in faults.items()
        }
        for version, (repository, ubuntu) in chosen.items():
            details = {"suite": repository.suite, "ubuntu": ubuntu}
            found[version] = Release(
                version=str(version), source=self.name, location=redact(repository.url), details=details
            )
        return [found[version] for version in sorted(found)]

    def contents(self, release: Release) -> AptContents:
        key = release.version, release.location, release.details["suite"]
        if key not in self._contents:
            repository = self._repository(self._with_login(release.location), release.details["suite"])
            version, packages = Version.parse(release.version), repository.packages()
            if not directory_version(repository.url.rpartition("/")[2]):
                packages = of_release(packages, version)
            named = self.context.options.package
            self._contents[key] = AptContents(version, repository, packages, self.context.gfx, named)
        return self._contents[key]

    def fingerprint(self, release: Release) -> str:
        packages = {name: dict(each.packages) for name, each in self.contents(release).components.items()}
        return digest_of(packages, release.details.get("ubuntu"))

    def versions_near(self, span: Span) -> list[Version]:
        if self._urls:
            return super().versions_near(span)
        return [version for version in KNOWN if version not in span and not is_preview(version)]

    def check_plan(self, releases: Sequence[Release]) -> None:
        for name in self.context.options.package:
            if not any(expand([name], self.contents(end).components) for end in (releases[0], releases[-1])):
                known = ", ".join(sorted(self.contents(releases[-1]).components))
                raise UsageError(f"--package {name} is in neither end of the range. Choose from: {known}.")

    def system_needs(self, release: Release) -> Needs:
        try:
            needs = self.contents(release).system_depends
        except Unavailable:
            return ()  # it is reported if the search comes to this release
        # The distribution's libdrm serves where the repository with AMD's is missing.
        return (*needs, ("libdrm-amdgpu1",)) if wanted_libdrm(needs) else needs

    def base_packages(self, releases: Sequence[Release]) -> list[Path]:
        """Fetch AMD's libdrm for the newest release that asks for it. It lasts as long as the source."""
        release = next((each for each in reversed(releases) if wanted_libdrm(self.system_needs(each))), None)
        codenames = (
            name for name, ubuntu in UBUNTU.items() if release and ubuntu == release.details["ubuntu"]
        )
        if not release or not (codename := next(codenames, None)):
            return []
        urls = companion_urls(self._with_login(release.location), Version.parse(release.version))
        places = [self._repository(url, codename) for url in urls]
        try:
            repository = next((place for place in places if place.exists([])), places[0])
            packages = with_dependencies(wanted_libdrm(self.system_needs(release)), repository.packages())
            entries = parallel(repository.deb_file, packages)
        except (Unavailable, Refused) as error:
            self.context.progress.warn(f"AMD's libdrm for ROCm {release.version} is not available. {error}")
            return []
        files = {f"{p.name}_{p.sha256[:12]}.deb": entry for p, entry in zip(packages, entries, strict=True)}
        folder = self._folders.enter_context(self.context.store.scratch()) / "debs"
        compose(self.context.store, files, folder, private=True)
        return [folder / name for name in files]

    @classmethod
    def script(
        cls, release: Release, prepared: Prepared, folder: str, path: Callable[[str], str]
    ) -> ScriptSteps | None:
        packages = [f"{each.sha256} {each.url}".replace("\n", "") for each in prepared.packages if each.url]
        commands = [f"unpack {folder} <<'PACKAGES'", *packages, "PACKAGES"]
        return ScriptSteps(f'"$PWD/{folder}"', commands, [_UNPACK]) if packages else None

    def _offers(self, span: Span) -> dict[Version, list[Repository]]:
        discovery = Discovery(self.context.http, self._repository)
        offers: dict[Version, list[Repository]] = {}
        urls, http = self._urls or default_urls(span), self.context.http
        for url, found in zip(urls, parallel(lambda url: discovery.at(url, span), urls), strict=True):
            if not any(found.values()):
                http.require_absence(*discovery.doubts_at(url))
            for version, repositories in found.items():
                offers.setdefault(version, []).extend(repositories)
        for version in discovery.sought:
            try:
                http.require_absence(*() if offers.get(version) else discovery.doubts_about(version))
            except Refused as refusal:
                self._require_skip(version, refusal)
                offers[version] = []
        return offers

    def _require_skip(self, version: Version, refusal: Refused) -> None:
        """Stop at a refused release, which would stay a gap for the whole hunt, unless it is skipped."""
        if version not in (resolve(text, "--skip") for text in self.context.options.skip):
            raise Refused(f"{refusal} To go on without that release, add --skip {version}.") from refusal

    def _choose(
        self, offers: dict[Version, list[Repository]], suites: Sequence[str]
    ) -> dict[Version, tuple[Repository, str]]:
        # Reversed, so that the first address and the most telling suite win.
        builds = {
            version: {u: r for r in reversed(repositories) for u in ubuntus(version, r.url, r.suite)}
            for version, repositories in offers.items()
            if repositories
        }
        return {v: (builds[v][ubuntu], ubuntu) for v, ubuntu in choose(builds, suites).items()}

    def _repository(self, url: str, suite: str) -> Repository:
        fresh = Repository(url, suite, self.context.store, self.context.http, self._trust)
        return self._repositories.setdefault((url, suite), fresh)

    def _with_login(self, location: str) -> str:
        """Put back the login of --apt-url, which a release's location lacks since it goes into reports."""
        for url in self._urls:
            if f"{location}/".startswith(f"{redact(url)}/"):
                return url + location[len(redact(url)) :]
        return location


def _checked_url(url: str) -> str:
    if not re.fullmatch(
        r"(?i)https?://(?:[^/\s]*@)?(?:[^/\s?#\[\]]+|\[[\da-f:.]+\](?::\d+)?)(?:/[^?#]*)?", url
    ):
        raise UsageError(
            f"--apt-url {redact(url)} is not a plain http or https address. "
            "Write one like https://repo.radeon.com/rocm/apt."
        )
    return url.rstrip("/")


def _fault_of(repository: Repository) -> BisectError | None:
    try:
        repository.indexes()
    except (Unavailable, Untrusted, Refused) as fault:
        return fault
    return None


def _host_suites() -> list[str]:
    with suppress(OSError):
        system = platform.freedesktop_os_release()
        return [system.get("UBUNTU_CODENAME") or system.get("VERSION_CODENAME", "")]
    return []
