"""Read --good and --bad: a version, `latest`, `oldest`, a nightly's date or the folder of an install."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.records import Release
from bisect_rocm.options import Options
from bisect_rocm.sources.catalog import Catalog, Plan
from bisect_rocm.sources.folder.folder_source import FolderSource
from bisect_rocm.sources.folder.host_install import is_system, named_folder
from bisect_rocm.sources.named_releases import named_releases
from bisect_rocm.versions.known_releases import KNOWN
from bisect_rocm.versions.spellings import nightly_date, resolve
from bisect_rocm.versions.version import Span, Version

_WORDS = {"latest": -1, "oldest": 0}
# Older than any release, and a nightly, so that a span which starts with it takes in every nightly.
_FIRST_NIGHTLY = Version((0, 0, 0), ("a", 0))


@dataclass(frozen=True)
class _End:
    """One end as it was written. Without a version, only a source's list can tell which release it is."""

    flag: str
    text: str
    version: Version | None = None
    folder: str = ""
    date: int | None = None


class Ends:
    """The ends that the options name. Reading them asks no host."""

    def __init__(self, options: Options) -> None:
        written = {"--good": options.good, "--bad": options.bad}
        self._ends = {flag: _read(flag, text, options) for flag, text in written.items() if text is not None}
        _refuse_equal([end.version for end in self._ends.values()])

    @property
    def listed(self) -> dict[str, tuple[str, Version]]:
        """The text and the version, by flag, of each end that is a plain version."""
        return {flag: (e.text, e.version) for flag, e in self._ends.items() if e.version and not e.folder}

    @property
    def guessed(self) -> tuple[Version, Version]:
        """Two versions that call for the same sources as the ends will."""
        versions = [_FIRST_NIGHTLY if end.date else end.version or max(KNOWN) for end in self._ends.values()]
        return versions[0], versions[-1]

    def plan(self, catalog: Catalog) -> tuple[Version | None, Version | None, Plan]:
        """Give the good end, the bad end and the releases between them. A missing end is left open."""
        known: dict[str, Version] = {}
        # `latest` is a nightly if the other end is one, so it is looked up last.
        for end in sorted(self._ends.values(), key=lambda end: not (end.version or end.date)):
            known[end.flag] = end.version or _look_up(end, next(iter(known.values()), None), catalog)
        _refuse_equal(list(known.values()))
        installs = {
            known[flag]: Release(version=str(known[flag]), source=FolderSource.name, location=end.folder)
            for flag, end in self._ends.items()
            if end.folder
        }
        good, bad = known.get("--good"), known.get("--bad")
        return good, bad, catalog.between(good, bad, installs)


def _refuse_equal(versions: list[Version | None]) -> None:
    if len(versions) == 2 and versions[0] and versions[0] == versions[1]:
        raise UsageError(f"--good and --bad are both {versions[0]}. Name two different releases.")


def _read(flag: str, text: str, options: Options) -> _End:
    end = _End(flag, text.strip().lower())
    if end.text in _WORDS:
        return end
    if date := nightly_date(text):
        return replace(end, date=date)
    if os.path.isabs(text) and os.path.isdir(text):
        folder = named_folder(text)
        return _End(flag, text, _version_in(folder, flag, options), folder)
    try:
        # A path from another machine's log, such as /opt/rocm-6.2.4, still names its release.
        return _End(flag, text, resolve(text, flag))
    except UsageError:
        if text.startswith(("/", "./", "../", "~")):
            named_folder(text)  # which says what is wrong with the path
        raise


def _version_in(folder: str, flag: str, options: Options) -> Version:
    if is_system(folder):
        raise UsageError(
            f"{flag} {folder} is the distribution's ROCm, which a hunt can't run. Give its version."
        )
    for version, place in named_releases(options.release).items():
        if place == folder:
            return version
    stated = None
    with suppress(OSError, ValueError, UsageError):
        stated = resolve(Path(folder, ".info/version").read_text("utf-8"))
    with suppress(UsageError):
        named = resolve(os.path.basename(folder).removeprefix("core-"))
        # A nightly's own file leaves out its date.
        if not stated or (named.pre and named.parts == stated.parts):
            return named
    if not stated:
        raise UsageError(
            f"{flag} {folder}: neither its name nor a file .info/version in it tells its release. "
            f"Say which it is with --release VERSION={folder}."
        )
    return stated


def _look_up(end: _End, other: Version | None, catalog: Catalog) -> Version:
    if end.date:
        span = Span(_FIRST_NIGHTLY, None)
    else:
        span = Span(other, None) if end.text == "latest" else Span(None, other)
    usable = [release for release in catalog.plan(span).releases if not release.untestable]
    # Laid over another release's image, a release would run under a framework that was not built for it.
    versions = [Version.parse(each.version) for each in [each for each in usable if not each.bases] or usable]
    if end.date:
        return _nightly_of(end.date, end, versions)
    if not versions or versions[_WORDS[end.text]] == other:
        beyond = f" {'newer' if end.text == 'latest' else 'older'} than {other}" if other else ""
        raise UsageError(
            f"{end.flag} {end.text}: the sources in use have no release{beyond}. "
            "`bisect-rocm releases` lists what is available, and --source chooses where to look."
        )
    return versions[_WORDS[end.text]]


def _nightly_of(date: int, end: _End, versions: list[Version]) -> Version:
    dated = {
        version: version.pre[1] for version in versions if version.pre and nightly_date(str(version.pre[1]))
    }
    found = [version for version in dated if dated[version] == date]
    if len(found) == 1:
        return found[0]
    before = sorted((version for version in dated if dated[version] < date), key=dated.__getitem__)
    after = sorted((version for version in dated if dated[version] > date), key=dated.__getitem__)
    near = " or ".join(map(str, found or (*before[-1:], *after[:1])))
    advice = f"Did you mean {near}?" if near else "--tarball-index names a page that lists nightlies."
    how_many = "several nightlies" if found else "no nightly"
    raise UsageError(f"{end.flag} {end.text}: the sources in use have {how_many} of that date. {advice}")
