"""Where to file a finding, and the commits between a culprit's two versions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import yaml

from bisect_rocm.journal.finding import Culprit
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
    commits: str = ""  # a link, if there is one
    exact: bool = False  # by the commits that were built, not by release tags


def upstream(
    culprit: Culprit, good: Version | None, bad: Version | None, *, seeks_fix: bool = False
) -> Upstream:
    """Find a culprit's project. `good` and `bad` are the two sides' ROCm versions, if they have any."""
    name, entry = _projects().get(culprit.name, (culprit.name, None))
    sides = [
        (good, culprit.good_version, culprit.good_commit),
        (bad, culprit.bad_version, culprit.bad_commit),
    ]
    sides = sides[::-1] if seeks_fix else sides
    named = _REPOSITORY.fullmatch(culprit.repository)
    history = {"0.0": name} if entry is None else entry.get("history", {"0.0": name})
    known = GENERAL if entry is None else f"{_ORGANISATION}/{entry.get('now', list(history.values())[-1])}"
    tracker = FRAMEWORK_TRACKERS.get(name) or (named[1] if named else known)
    if named and all(re.fullmatch("[0-9a-f]{7,64}", commit) for _, _, commit in sides):
        return Upstream(name, tracker, _compare(named[1], [commit for _, _, commit in sides]), True)
    tagged = [(release, version) for release, version, _ in sides if release and not release.pre]
    if entry is None or len(tagged) < 2:  # a nightly has no tag
        return Upstream(name, tracker)
    newer = tagged[1][0]
    era = [repository for since, repository in history.items() if Version.parse(since) <= newer][-1]
    repository = known if newer > _LAST_APART else f"{_ORGANISATION}/{era}"
    built = [_COMMIT.search(version) if release.parts[0] < 5 else None for release, version in tagged]
    ends = [commit[1] if commit else _tag(side[0]) for commit, side in zip(built, tagged, strict=True)]
    return Upstream(name, tracker, _compare(repository, ends), all(built))


def not_rocm(culprits: Sequence[str]) -> str:
    """Give the words that follow the culprits' names if none of them is ROCm's."""
    return ", not ROCm" if culprits and all(name in FRAMEWORK_TRACKERS for name in culprits) else ""


def _compare(repository: str, ends: list[str]) -> str:
    return f"{repository}/compare/{ends[0]}...{ends[1]}" if ends[0] != ends[1] else ""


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
