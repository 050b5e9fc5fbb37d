"""The apt source."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from bisect_rocm.components.contents import Release
from bisect_rocm.components.package_names import DRIVER, split_name
from bisect_rocm.errors import BisectError, Unavailable, UsageError
from bisect_rocm.net.http import Http, redact
from bisect_rocm.options import Options
from bisect_rocm.parallel import parallel
from bisect_rocm.progress import Progress
from bisect_rocm.sources.apt.apt_contents import AptContents
from bisect_rocm.sources.apt.companion import companion_urls, wanted_libdrm, with_dependencies
from bisect_rocm.sources.apt.discovery import Discovery, default_urls, directory_version
from bisect_rocm.sources.apt.repository import NoSuite, Repository
from bisect_rocm.sources.apt.selection import of_release
from bisect_rocm.sources.apt.suites import UBUNTU, choose, ubuntus
from bisect_rocm.sources.apt.trust import Trust, Untrusted
from bisect_rocm.store.store import Store
from bisect_rocm.store.tree import compose
from bisect_rocm.versions.version import Span, Version


class AptSource:
    """`suites` are the codenames of the system that the packages will run on, if that is settled."""

    def __init__(
        self,
        options: Options,
        store: Store,
        http: Http,
        progress: Progress,
        gfx: Sequence[str],
        suites: Sequence[str] = (),
    ) -> None:
        for name in options.package:
            if DRIVER.fullmatch(split_name(name).plain):
                raise UsageError(
                    f"--package {name} is a kernel driver, and every run uses the host's. Drop it."
                )
        self._urls = [_checked_url(url) for url in options.apt_url]
        self._named = options.package
        self._store = store
        self._http = http
        self._progress = progress
        self._gfx = gfx
        self._suites = suites
        self._trust = Trust(options.apt_key, options.allow_unsigned, store, http)
        self._repositories: dict[tuple[str, str], Repository] = {}
        self._contents: dict[tuple[Version, str, str], AptContents] = {}
        self._folders = ExitStack()
        # After `releases`: the versions that have a directory but can't be used, and why.
        self.listed: dict[Version, str] = {}

    def releases(self, span: Span) -> list[Release]:
        offers = self._offers(span)
        if not offers and self._urls:
            self._progress.warn(
                f"No release in this range was found at {', '.join(map(redact, self._urls))}."
            )
        faults: dict[Version, BisectError] = {
            version: NoSuite(f"The apt directory of {version} holds no suite for Ubuntu.")
            for version, repositories in offers.items()
            if not repositories
        }
        # Only the chosen suites are verified. One that fails is struck off, and the choice is made again.
        while True:
            chosen = self._choose(offers)
            results = parallel(_fault_of, [repository for repository, _ in chosen.values()], 8)
            failed = {version: fault for version, fault in zip(chosen, results, strict=True) if fault}
            if not failed:
                break
            for version, fault in failed.items():
                offers[version].remove(chosen[version][0])
                if version not in faults or isinstance(faults[version], NoSuite):
                    faults[version] = fault
        faults = {version: faults[version] for version in sorted(faults) if version not in chosen}
        for version, fault in faults.items():
            if not isinstance(fault, NoSuite) and (not chosen or version in (span.low, span.high)):
                raise fault
        self.listed = {version: str(fault) for version, fault in faults.items()}
        return [
            Release(version, "apt", redact(repository.url), {"suite": repository.suite, "ubuntu": ubuntu})
            for version, (repository, ubuntu) in sorted(chosen.items())
        ]

    def contents(self, release: Release) -> AptContents:
        key = release.version, release.location, release.details["suite"]
        if key not in self._contents:
            repository = self._repository(self._with_login(release.location), release.details["suite"])
            packages = repository.packages()
            if not directory_version(repository.url.rpartition("/")[2]):
                packages = of_release(packages, release.version)
            self._contents[key] = AptContents(release.version, repository, packages, self._gfx, self._named)
        return self._contents[key]

    def companion_debs(self, release: Release) -> list[Path]:
        """AMD's libdrm, for the base, if the release asks for it. The files last as long as this source."""
        wanted = wanted_libdrm(self.contents(release).system_depends)
        codename = next(
            (name for name, ubuntu in UBUNTU.items() if ubuntu == release.details["ubuntu"]), None
        )
        if not wanted or not codename:
            return []
        urls = companion_urls(self._with_login(release.location), release.version)
        places = [self._repository(url, codename) for url in urls]
        try:
            repository = next(filter(Repository.exists, places), places[0])
            packages = with_dependencies(wanted, repository.packages())
            entries = parallel(repository.deb_file, packages)
        except Unavailable as error:
            self._progress.warn(f"AMD's libdrm for ROCm {release.version} is not available. {error}")
            return []
        files = {f"{p.name}_{p.sha256[:12]}.deb": entry for p, entry in zip(packages, entries, strict=True)}
        folder = self._folders.enter_context(self._store.scratch()) / "debs"
        compose(self._store, files, folder, private=True)
        return [folder / name for name in files]

    def _offers(self, span: Span) -> dict[Version, list[Repository]]:
        discovery = Discovery(self._http, self._repository)
        offers: dict[Version, list[Repository]] = {}
        for found in parallel(lambda url: discovery.at(url, span), self._urls or default_urls(span)):
            for version, repositories in found.items():
                offers.setdefault(version, []).extend(repositories)
        return offers

    def _choose(self, offers: dict[Version, list[Repository]]) -> dict[Version, tuple[Repository, str]]:
        # Reversed, so that the first address and the most telling suite win.
        builds = {
            version: {u: r for r in reversed(repositories) for u in ubuntus(version, r.url, r.suite)}
            for version, repositories in offers.items()
            if repositories
        }
        return {v: (builds[v][ubuntu], ubuntu) for v, ubuntu in choose(builds, self._suites).items()}

    def _repository(self, url: str, suite: str) -> Repository:
        fresh = Repository(url, suite, self._store, self._http, self._trust)
        return self._repositories.setdefault((url, suite), fresh)

    def _with_login(self, location: str) -> str:
        """A release's location goes into reports, so it lacks the login that its --apt-url may have."""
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
    except (Unavailable, Untrusted) as fault:
        return fault
    return None
