"""Where to file a finding, and the commits between a culprit's two versions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import yaml

from bisect_rocm.journal.finding import Culprit, Finding
from bisect_rocm.journal.journal import Journal
from bisect_rocm.versions.version import Version

_ORGANISATION = "https://github.com/ROCm"
GENERAL = f"{_ORGANISATION}/ROCm"
# The components that are no part of ROCm, and the repositories that take their issues.
FRAMEWORK_TRACKERS = {
    "torch": "https://github.com/pytorch/pytorch",
    "jax": "https://github.com/jax-ml/jax",
    "triton": "https://github.com/triton-lang/triton",
}
_LAST_APART = Version.parse("7.1.1")  # later releases are built from rocm-libraries and rocm-systems
_THEROCK = Version.parse("7.9.0a0")
# 2.22.0.2367-b2cceba and 3.6Beta-14-g0c40e05-rocm-rel-3.9-17. Digits alone are a build's number or a date.
_COMMIT = re.compile(r"[-.](?:g|(?=\d*[a-f]))([0-9a-f]{7,12})(?=-|$)")
# A release's own manifest gives these, and they become links.
_REPOSITORY = re.compile(r"(https://[\w.-]+(?:/[\w.-]+?)+?)(?:\.git)?/?", re.ASCII)


class Upstream(NamedTuple):
    """The project behind a component."""

    name: str  # as the issue template spells it
    tracker: str  # the repository that takes its issues
    # The repository that holds the two sides, and their commits or tags. Each is empty if it is unknown.
    repository: str = ""
    good: str = ""
    bad: str = ""
    commits: str = ""  # a link to those between them
    exact: bool = False  # by the commits that were built, not by release tags


def upstreams(journal: Journal, finding: Finding) -> list[tuple[Culprit, Upstream]]:
    """Pair each of a finding's culprits with its project."""
    if not finding.blame or not finding.blame.culprits:
        return []
    good, bad = (journal.planned(side.release).rocm for side in finding.sides)
    seeks_fix = journal.began.seeks_fix
    return [(each, upstream(each, good, bad, seeks_fix=seeks_fix)) for each in finding.blame.culprits]


def upstream(
    culprit: Culprit, good: Version | None, bad: Version | None, *, seeks_fix: bool = False
) -> Upstream:
    """Find a culprit's project. `good` and `bad` are the two sides' ROCm versions, if they have any."""
    name, entry = _projects().get(culprit.name, (culprit.name, None))
    named = site_of(culprit.repository)
    history = {"0.0": name} if entry is None else entry.get("history", {"0.0": name})
    known = "" if entry is None else f"{_ORGANISATION}/{entry.get('now', list(history.values())[-1])}"
    home = named or known or FRAMEWORK_TRACKERS.get(name, "")
    tracker = FRAMEWORK_TRACKERS.get(name) or home or GENERAL

    def between(repository: str, ends: Sequence[str], exact: bool) -> Upstream:
        link = compare_link(repository, *ends[:: -1 if seeks_fix else 1])
        return Upstream(name, tracker, repository, ends[0], ends[1], link, exact)

    commits = culprit.good_commit, culprit.bad_commit
    if named and all(re.fullmatch("[0-9a-f]{7,64}", commit) for commit in commits):
        return between(named, commits, True)
    sides = (good, culprit.good_version), (bad, culprit.bad_version)
    tagged = [(release, version) for release, version in sides if release and not release.pre]
    if entry is None or len(tagged) < 2:  # a nightly has no tag
        return Upstream(name, tracker, home)
    newer = tagged[0 if seeks_fix else 1][0]
    era = [repository for since, repository in history.items() if Version.parse(since) <= newer][-1]
    built = [_COMMIT.search(version) if release.parts[0] < 5 else None for release, version in tagged]
    ends = [commit[1] if commit else _tag(side[0]) for commit, side in zip(built, tagged, strict=True)]
    return between(known if newer > _LAST_APART else f"{_ORGANISATION}/{era}", ends, all(built))


def folders_of(component: str) -> list[str]:
    """List where a component may live in a repository of many, or in one that has those as submodules."""
    name, entry = _projects().get(component, (component, {}))
    own = [name.lower().replace("_", "-"), component]
    if (group := component.removeprefix("amdrocm-")) != component:
        own += [f"roc{group}", f"hip{group}", f"hip{group}lt"]
    monorepo = [entry["now"]] if "now" in entry else []
    return [*(f"projects/{each}" for each in own), *entry.get("folders", ()), *monorepo]


def site_of(repository: str) -> str:
    """Give a repository's web address, or nothing if it has none that is safe to make a link of."""
    named = _REPOSITORY.fullmatch(re.sub(r"^git@([\w.-]+):", r"https://\1/", repository))
    return named[1] if named else ""


def compare_link(site: str, older: str, newer: str) -> str:
    return f"{site}/compare/{older}...{newer}" if site and older != newer else ""


def not_rocm(culprits: Sequence[str]) -> str:
    """Give the words that follow the culprits' names if none of them is ROCm's."""
    return ", not ROCm" if culprits and all(name in FRAMEWORK_TRACKERS for name in culprits) else ""


def _tag(release: Version) -> str:
    if release < _THEROCK:
        return f"rocm-{release}"
    # Only the first of TheRock's tags spells out a patch number of 0.
    return (
        f"therock-{release if release.parts[:2] == _THEROCK.parts[:2] else str(release).removesuffix('.0')}"
    )


@cache
def _projects() -> dict[str, tuple[str, Any]]:
    entries = yaml.safe_load((files(__package__) / "upstream.yaml").read_text())
    return {
        component: (name, entry)
        for name, entry in entries.items()
        for component in entry.get("components", [name.lower()])
    }
