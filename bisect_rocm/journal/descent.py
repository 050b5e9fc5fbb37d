"""The way down from a component to a commit: the commits in question, and what a search made of them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from bisect_rocm.journal.stack import Stack


@dataclass(frozen=True, kw_only=True)
class Bump:
    """A submodule that a commit moves."""

    path: str
    url: str
    old: str
    new: str


@dataclass(frozen=True, kw_only=True)
class Commit:
    """One commit. A merge is described by what it brings to its first parent."""

    hash: str
    parents: tuple[str, ...]
    date: str
    subject: str
    # It touches the guilty component's folders.
    likely: bool
    # Empty unless moving submodules is all that it does.
    bumps: tuple[Bump, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Descended:
    """The record of one `commits` command. It replaces any earlier one."""

    kind: Literal["descended"] = "descended"
    repository: str
    # The repository's web address, if it is known.
    site: str = ""
    good: str
    bad: str
    # The good commit is the newer one.
    seeks_fix: bool = False
    # Where the component lives; empty if that is the whole repository.
    folders: tuple[str, ...] = ()
    # What the newer end has and the older lacks, parents first.
    history: tuple[Commit, ...]
    # The user's command; empty if the commits are only listed.
    build: str = ""
    # What each build is made on and laid over.
    stack: Stack
    # Names a set of builds that can be compared. The runs of any other are no evidence.
    series: str = ""

    @property
    def ends(self) -> tuple[str, str]:
        """The older end and the newer."""
        return (self.bad, self.good) if self.seeks_fix else (self.good, self.bad)

    @property
    def is_clean(self) -> bool:
        """Whether each build starts from an empty build folder and a fresh checkout."""
        return self.series.endswith("-clean")

    def with_clean_builds(self) -> Descended:
        return replace(self, series=f"{self.series}-clean")

    def stack_of(self, commit: str) -> Stack:
        return replace(self.stack, commit=commit)


@dataclass(frozen=True, kw_only=True)
class CommitRuns:
    """What the runs of one commit showed."""

    hash: str
    failures: int
    passes: int
    # Why it tells nothing, if it does not.
    untestable: str = ""


@dataclass(frozen=True, kw_only=True)
class CommitFinding:
    """The result of the commit stage."""

    status: Literal["found", "range", "inconclusive"]
    # Why the status is not `found`, as a sentence.
    reason: str = ""
    # Parents first. If one was found, it is the only one.
    suspects: tuple[str, ...] = ()
    confidence: float | None = None
    # In the order in which they were built.
    tested: tuple[CommitRuns, ...] = ()
    warning: str = ""


@dataclass(frozen=True)
class CommitGraph:
    """Knows the ancestry within a history. What lies outside it is an ancestor of the older end."""

    history: tuple[Commit, ...] = field(repr=False)

    @cached_property
    def commits(self) -> dict[str, Commit]:
        return {commit.hash: commit for commit in self.history}

    def between(self, older: Iterable[str], newer: str) -> list[str]:
        """List what `newer` has and all of `older` lack, parents first."""
        own = self._ancestors([newer]) - self._ancestors(older)
        return [name for name in self.commits if name in own]

    def chain(self, older: Iterable[str], newer: str) -> list[str]:
        """Follow first parents from `newer` to the first commit that one of `older` has. That comes first."""
        own, chain = set(self.between(older, newer)), [newer]
        while chain[-1] in own and (parents := self.commits[chain[-1]].parents):
            chain.append(parents[0])
        return chain[::-1]

    def _ancestors(self, tips: Iterable[str]) -> set[str]:
        found, waiting = set(), list(tips)
        while waiting:
            if (name := waiting.pop()) in self.commits and name not in found:
                found.add(name)
                waiting += self.commits[name].parents
        return found
