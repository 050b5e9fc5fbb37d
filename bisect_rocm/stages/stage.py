"""What a stage is, and all that it may touch: it sees no source, runner or store."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from bisect_rocm.components.compare import Fetched
from bisect_rocm.journal.descent import Descended
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.records import Discarded, Run, StageName, Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.options import Options
from bisect_rocm.search import Cost
from bisect_rocm.verdicts.judge import Evidence, Judge


class Packages(Protocol):
    """Which of a release's packages its tree has. Only releases that come on demand ever lack any."""

    def is_partial(self, release: str) -> bool:
        """Say whether the release has components that its tree lacks."""

    def with_full_set(self) -> frozenset[str]:
        """Name the releases that were given all their packages, needed or not."""

    def widen(self, record: Widened) -> None:
        """Want more packages from here on."""

    def keep_to(self, runs: Sequence[Run]) -> None:
        """Stop wanting the libraries that were fetched on a guess, and that none of these runs loaded."""


class Lab(Evidence, Protocol):
    """Makes the runs that a stage asks for. A stage reads the journal, and only the lab writes it."""

    @property
    def options(self) -> Options: ...

    @property
    def judge(self) -> Judge:
        """The judge that the options call for, before it has learnt anything."""

    @property
    def packages(self) -> Packages: ...

    def run(self, stack: Stack, stage: StageName, env: Mapping[str, str] | None = None) -> Run | None:
        """Run the reproducer once. None means that a release is gone. Raises BudgetSpent."""

    def cost(self, stack: Stack) -> Cost:
        """Estimate the seconds before the stack's next run, and those of the run."""

    def fetch_pair(self, own: Stack, donor: Stack) -> tuple[Fetched, Fetched]:
        """Fetch two releases for mixing, with their components under names that mean the same in both."""

    def needs_download(self, release: str) -> bool:
        """Say whether anything must be fetched before the release can run."""

    def focus_on(self, releases: Collection[str]) -> None:
        """Keep these releases longest if the disk runs short."""

    def close(self, stacks: Iterable[Stack] | None = None) -> None:
        """Free what these stacks, or all, hold open. A later run sets them up afresh."""

    def same_base(self, one: Stack, other: Stack) -> bool:
        """Say whether two stacks run on one image, or both on the host."""

    def composed_alike(self, one: Stack, other: Stack) -> bool:
        """Say whether two releases are put together just as a mix of them would be."""

    def versions_in(self, stack: Stack, libraries: tuple[str, ...]) -> dict[str, str]:
        """List the versions of what a stack has besides ROCm, and the checksums of `libraries`."""

    def use_own_framework(self, release: str) -> None:
        """Stop holding another release's framework on this one, and drop its runs."""

    def with_own_framework(self, release: str, on: str = "") -> Stack:
        """Give a stack outside the plan: this release's own framework, on its ROCm or that of `on`."""

    def newest_release(self) -> str:
        """Find the newest release that the sources have, and add it to the plan."""

    def descend(self, record: Descended) -> None:
        """Build the commits in another way from here on, and drop their runs."""

    def discard(self, record: Discarded) -> None:
        """Count these runs as evidence no longer."""

    def say(self, message: str) -> None:
        """Tell the user what is going on."""

    def show_outlook(self, describe: Callable[[], str]) -> None:
        """Tell a user who is watching what remains of the search. `str` takes that away again."""


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One part of a hunt. It gets the finding so far, and returns a fuller one."""

    name: StageName
    run: Callable[[Lab, Finding], Finding]
    # Whether it has anything to do. A stage after the first is asked only if a boundary was found.
    wanted: Callable[[Lab, Finding], bool] = lambda lab, finding: True
    # What a report says of it while it is still to come; empty if the options leave that work out.
    to_come: Callable[[Options], str] = lambda options: ""
    # Whether the user is given the main answer before it starts.
    after_answer: bool = False
