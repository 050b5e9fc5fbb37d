"""Read --good and --bad: a version, a name, `latest`, `oldest`, a nightly's date or an install's folder."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.records import Release
from bisect_rocm.options import Options, release_names
from bisect_rocm.sources.catalog import Catalog, Plan, refuse_unusable
from bisect_rocm.sources.choice import goes_by_name, naming_source, release_id
from bisect_rocm.sources.folder.folder_source import FolderSource
from bisect_rocm.sources.folder.host_install import is_system, named_folder
from bisect_rocm.sources.named_releases import in_given_order, name_id, named_releases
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
    name: str = ""  # the id of a release that goes by name


class Ends:
    """The ends that the options name. Reading them asks no host."""

    def __init__(self, options: Options) -> None:
        written = {"--good": options.good, "--bad": options.bad}
        self._ends = {flag: _read(flag, text, options) for flag, text in written.items() if text is not None}
        _refuse_equal([end.name or end.version for end in self._ends.values()])
        self.by_name = bool(naming_source(options)) or in_given_order(options.release)

    @property
    def listed(self) -> dict[str, tuple[str, Version]]:
        """The text and the version, by flag, of each end that is a plain version."""
        return {flag: (e.text, e.version) for flag, e in self._ends.items() if e.version and not e.folder}

    @property
    def guessed(self) -> tuple[Version, Version]:
        """Two versions that call for the same sources as the ends will."""
        versions = [_FIRST_NIGHTLY if end.date else end.version or max(KNOWN) for end in self._ends.values()]
        return versions[0], versions[-1]

    def plan(self, catalog: Catalog) -> tuple[str | None, str | None, Plan]:
        """Give the ids of the good and the bad end, and the releases between. A missing end is left open."""
        if self.by_name and (plan := catalog.by_name(*self._bounds())):
            ids = {flag: _find(end, plan) for flag, end in self._ends.items()}
            _refuse_equal(list(ids.values()))
            return ids.get("--good"), ids.get("--bad"), plan
        ends = [replace(e, version=resolve(e.text, e.flag)) if e.name else e for e in self._ends.values()]
        known: dict[str, Version] = {}
        # `latest` is a nightly if the other end is one, so it is looked up last.
        for end in sorted(ends, key=lambda end: not (end.version or end.date)):
            known[end.flag] = end.version or _look_up(end, next(iter(known.values()), None), catalog)
        _refuse_equal(list(known.values()))
        installs = {
            known[flag]: Release(version=str(known[flag]), source=FolderSource.name, location=end.folder)
            for flag, end in self._ends.items()
            if end.folder
        }
        good, bad = known.get("--good"), known.get("--bad")
        return str(good) if good else None, str(bad) if bad else None, catalog.between(good, bad, installs)

    def _bounds(self) -> tuple[str | None, str | None]:
        """Give the ends for `Catalog.by_name`, where `latest` and `oldest` leave their side open."""
        words = {flag: end.text for flag, end in self._ends.items() if _is_word(end)}
        texts = {flag: end.text for flag, end in self._ends.items() if flag not in words}
        good, bad = texts.get("--good"), texts.get("--bad")
        seeks_fix = words.get("--good") == "latest" or words.get("--bad") == "oldest"
        return (bad, good) if seeks_fix else (good, bad)


def _is_word(end: _End) -> bool:
    return not end.name and end.text in _WORDS


def _find(end: _End, plan: Plan) -> str:
    """Find an end among releases that go by name."""
    usable = [release for release in plan.releases if not release.untestable]
    if _is_word(end) and usable:
        return usable[_WORDS[end.text]].version
    for release in plan.releases:
        if release.version == (end.name or str(end.version)):
            refuse_unusable(release, end.flag)
            if not release.source:
                raise UsageError(release.untestable)
            return release.version
    raise UsageError(
        f"{end.flag} {end.text}: the sources in use have no such release. "
        "`bisect-rocm releases`, with only the other end, lists what is available."
    )


def _refuse_equal(ends: Sequence[Version | str | None]) -> None:
    if len(ends) == 2 and ends[0] and ends[0] == ends[1]:
        raise UsageError(f"--good and --bad are both {ends[0]}. Name two different releases.")


def _read(flag: str, text: str, options: Options) -> _End:
    end = _End(flag, text.strip().lower())
    if end.text in _WORDS and name_id(text) not in release_names(options.release):
        return end
    if goes_by_name(options, text):
        text = next((r.version for r in named_releases(options.release) if r.location == text), text)
        return _End(flag, text.strip(), name=release_id(options, text, flag))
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
    for release in named_releases(options.release):
        if release.location == folder and release.rocm:
            return release.rocm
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
