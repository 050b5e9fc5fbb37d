"""Work out what a `commits` command is about: the repository, the two ends, and the stack to build on."""

from __future__ import annotations

import os
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace

from bisect_rocm.commits.clone import Clone, GitFailed, git, is_local
from bisect_rocm.commits.read_history import folders_in, merge_base, read_history
from bisect_rocm.errors import UsageError
from bisect_rocm.journal.descent import Descended
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Concluded
from bisect_rocm.journal.stack import Stack, short_hash
from bisect_rocm.progress import Progress
from bisect_rocm.report.upstream import folders_of, site_of, upstreams
from bisect_rocm.store.store import Store

# As git tells them from a path: https://host/name and user@host:name.
_URL = re.compile(r"[\w.@+-]+:")


@dataclass(frozen=True, kw_only=True)
class CommitsRequest:
    """The flags of `commits`. Those that were not given are None."""

    repo: str | None = None
    good: str | None = None
    bad: str | None = None
    build: str | None = None


def choose_range(journal: Journal, request: CommitsRequest, store: Store, progress: Progress) -> Descended:
    finding = _finding(journal)
    for flag, value in vars(request).items():
        if value is not None and not value.strip():
            raise UsageError(f"--{flag} is empty. Give it a value, or leave it out.")
    repository, names = _asked_for(journal, finding, request)
    clone = Clone(store, repository, progress)
    good, bad = clone.resolve(names)
    if good == bad:
        raise UsageError(
            f"The good and the bad commit are both {short_hash(good)}. Name two with --good and --bad."
        )
    progress.working("Reading the commits")
    base = merge_base(clone, good, bad)
    seeks_fix = base == bad or (base != good and _diverged_seeks_fix(journal, (good, bad)))
    older, newer = (bad, good) if seeks_fix else (good, bad)
    folders = folders_in(clone, newer, [f for name in finding.culprit_names for f in folders_of(name)])
    descent = Descended(
        repository=repository,
        site=_site(repository),
        good=good,
        bad=bad,
        seeks_fix=seeks_fix,
        folders=tuple(dict.fromkeys(folders)),
        history=read_history(clone, older, newer, folders),
        build=request.build or "",
        stack=_stack(finding),
    )
    return replace(descent, series=_series(journal, descent))


def _finding(journal: Journal) -> Finding:
    """Give the hunt's finding, which must have got past the component stage."""
    last, stages = journal.concluded, {c.stage for c in journal.conclusions if not c.finding.budget_spent}
    if last and "hunt" in stages and not last.finding.has_boundary:
        raise UsageError(
            f"The hunt found no boundary, so there are no commits to look at. {last.finding.reason}"
        )
    if not last or "component" not in stages:
        raise UsageError(
            f"The hunt has not found its component yet. Go on with `bisect-rocm resume {journal.folder}`."
        )
    return last.finding


def _asked_for(journal: Journal, finding: Finding, request: CommitsRequest) -> tuple[str, tuple[str, str]]:
    """Name the repository and its good and bad commit: by the flags, the last such command, or the hunt."""
    repository, last = request.repo and _repository(request.repo), journal.descent
    known = {(each.repository, each.good, each.bad) for _, each in upstreams(journal, finding)}
    if last and repository in (None, last.repository):
        known = {(last.repository, last.good, last.bad)}
    elif repository:
        name = _last_word(_site(repository) or repository)
        known = {each for each in known if _last_word(each[0]) == name} or known
    repositories, *ends = ({each[index] for each in known} - {""} for index in range(3))
    if not repository and len(repositories) != 1:
        why = (
            f"has culprits in {' and '.join(sorted(repositories))}" if repositories else "knows no repository"
        )
        raise UsageError(f"The hunt {why}. Name one with --repo.")
    good, bad = (
        given or (side.pop() if len(side) == 1 else "")
        for given, side in zip((request.good, request.bad), ends, strict=True)
    )
    if not good or not bad:
        releases = " and ".join(side.release for side in finding.sides)
        raise UsageError(
            f"The hunt does not know the commits of {releases}. Name them with --good and --bad."
        )
    return repository or repositories.pop(), (good, bad)


def _repository(text: str) -> str:
    path = os.path.abspath(os.path.expanduser(text))
    if _URL.match(text) and not os.path.exists(path):
        return text
    try:
        # A folder inside a clone stands for the clone.
        found = git("-C", path, "rev-parse", "--absolute-git-dir").strip()
    except GitFailed as error:
        raise UsageError(
            f"--repo {text} is no git repository ({error}). Give a clone's folder or a URL."
        ) from None
    return found.removesuffix("/.git")


def _last_word(repository: str) -> str:
    return repository.rstrip("/").removesuffix(".git").rpartition("/")[2].lower()


def _site(repository: str) -> str:
    if is_local(repository):
        with suppress(GitFailed):
            repository = git("-C", repository, "config", "remote.origin.url").strip()
    return site_of(repository)


def _diverged_seeks_fix(journal: Journal, ends: tuple[str, str]) -> bool:
    """Say which way to go between two branches: as before if these are the same ends, or as the hunt did."""
    last = journal.descent
    return last.seeks_fix if last and (last.good, last.bad) == ends else journal.began.seeks_fix


def _stack(finding: Finding) -> Stack:
    """Choose the smallest mix that was seen to fail, or else the bad side. A mix has a tree of its own."""
    swap, bad = finding.blame.forward if finding.blame else None, finding.sides[1]
    stack = swap.stack if swap and swap.failures else replace(bad, donor=bad.donor or bad.release)
    return replace(stack, same_as=None)


def _series(journal: Journal, descent: Descended) -> str:
    """Keep the builds so far, unless they were made another way, or showed nothing that is worth keeping."""
    last = next((each for each in reversed([*journal.all(Descended)]) if each.build), None)
    way = descent.repository, descent.build, descent.stack
    if not last or (last.repository, last.build, last.stack) != way:
        return uuid.uuid4().hex[:8]
    since = journal.records[journal.records.index(last) :]
    ended = [each.finding for each in since if isinstance(each, Concluded) and each.stage == "commit"]
    in_vain = ended and not ended[-1].budget_spent and ended[-1].commits and not ended[-1].commits.suspects
    return uuid.uuid4().hex[:8] if in_vain else last.series
