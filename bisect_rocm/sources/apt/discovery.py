"""Find the versions at an address, and the suites in which each comes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from bisect_rocm.net.http import Http
from bisect_rocm.net.refusals import Doubt
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.apt.repository import Repository, folders_at
from bisect_rocm.sources.apt.selection import release_of
from bisect_rocm.sources.apt.suites import SUITES
from bisect_rocm.versions.known_releases import KNOWN, is_preview
from bisect_rocm.versions.version import Span, Version

# Each default address with the first series that it holds and the first that it does not.
_DEFAULTS = (
    ((0, 0), (7, 9), "https://repo.radeon.com/rocm/apt"),
    ((7, 9), (8, 0), "https://repo.amd.com/rocm/packages-multi-arch/ubuntu{}"),
    ((8, 0), (1000, 0), "https://stable.repo.amd.com/rocm/core/packages/ubuntu{}"),
)
_DEFAULT_UBUNTUS = ("2204", "2404", "2604")
_WORKERS = 12  # these requests are small, so it is their round trips that take the time


def default_urls(span: Span) -> list[str]:
    urls = (
        url.format(ubuntu)
        for first, beyond, url in _DEFAULTS
        if (span.high is None or span.high.parts >= first) and (span.low is None or span.low.parts < beyond)
        for ubuntu in _DEFAULT_UBUNTUS
    )
    return list(dict.fromkeys(urls))


def directory_version(name: str) -> Version | None:
    """Read a directory's version. None for latest, .apt_3.7, 7.0_rc1 and their like."""
    return Version.parse(name) if re.fullmatch(r"\d{1,3}(\.\d{1,3}){1,3}", name, re.ASCII) else None


def in_range(versions: Iterable[Version], span: Span) -> list[Version]:
    """Pick the versions of a span. Previews and pre-releases are on the way only if an end is one."""
    ends = [end for end in (span.low, span.high) if end]
    inside = [v for v in versions if v in span and (not is_preview(v) or any(map(is_preview, ends)))]
    return inside if any(end.pre for end in ends) else [v for v in inside if not v.pre] or inside


class Discovery:
    """Searches addresses for releases, with or without directory listings."""

    def __init__(self, http: Http, repository: Callable[[str, str], Repository]) -> None:
        self._http = http
        self._repository = repository
        self._unclear: dict[str, list[Doubt]] = {}  # by the folder in which no suite was found
        self._versions: dict[str, Version] = {}  # by folder

    def doubts_about(self, version: Version) -> list[Doubt]:
        """List the answers that may have hidden this version."""
        folders = (folder for folder, each in self._versions.items() if each == version)
        return [doubt for folder in folders for doubt in self.doubts_at(folder)]

    def doubts_at(self, url: str) -> list[Doubt]:
        return self._unclear.get(url, [])

    @property
    def sought(self) -> list[Version]:
        return sorted(set(self._versions.values()))

    def at(self, url: str, span: Span) -> dict[Version, list[Repository]]:
        """Find each version's suites. One that is listed but has no suite comes with an empty list."""
        names = folders_at(self._http, url)
        if directories := {v: f"{url}/{name}" for name in names if (v := directory_version(name))}:
            return self._in_directories(directories, span)
        if repositories := self._suites(url):
            return self._in_repositories(url, repositories, span)
        if re.search(r"/ubuntu\d{4}$", url):  # one Ubuntu's repository, which has no version directories
            return {}
        known = {version: f"{url}/{facts.apt_dir}" for version, facts in KNOWN.items() if facts.apt_dir}
        return {version: found for version, found in self._in_directories(known, span).items() if found}

    def _in_directories(self, directories: dict[Version, str], span: Span) -> dict[Version, list[Repository]]:
        versions = in_range(directories, span)
        self._versions.update({directories[version]: version for version in versions})
        found = parallel(self._suites, [directories[version] for version in versions], _WORKERS)
        return dict(zip(versions, found, strict=True))

    def _in_repositories(
        self, url: str, repositories: list[Repository], span: Span
    ) -> dict[Version, list[Repository]]:
        if version := directory_version(url.rpartition("/")[2]):
            return {version: repositories} if version in span else {}
        found: dict[Version, list[Repository]] = {}
        for repository in repositories:
            for version in in_range(filter(None, set(map(release_of, repository.packages()))), span):
                found.setdefault(version, []).append(repository)
        return found

    def _suites(self, url: str) -> list[Repository]:
        listed = folders_at(self._http, f"{url}/dists")
        if suites := [suite for suite in SUITES if suite in listed]:
            return [self._repository(url, suite) for suite in suites]
        guesses = [self._repository(url, suite) for suite in SUITES]
        doubts: list[Doubt] = []
        present = parallel(lambda guess: guess.exists(doubts), guesses, 2)
        self._unclear[url] = [] if any(present) else sorted(doubts)
        return [guess for guess, exists in zip(guesses, present, strict=True) if exists]
