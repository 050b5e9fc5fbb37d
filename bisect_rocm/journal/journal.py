"""The journal: a hunt's only state, one JSON record a line, only ever appended to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.descent import Descended
from bisect_rocm.journal.log import Log, LogFormat
from bisect_rocm.journal.records import (
    FORMAT,
    Added,
    Began,
    Concluded,
    Discarded,
    Lent,
    Record,
    Referred,
    Release,
    Replanned,
    Reread,
    Resumed,
    Run,
    Stepped,
    Widened,
)
from bisect_rocm.journal.release_names import can_be_name
from bisect_rocm.journal.stack import Stack

NAME = "journal.jsonl"
# The folder beside it that holds the hunt's copy of the reproducer.
REPRODUCER = "reproducer"

_FORMAT = LogFormat(
    records=Record,
    version=FORMAT,
    if_newer="Upgrade bisect-rocm.",
    if_damaged="Restore the file, or remove that line and those after it to go on from there.",
)

R = TypeVar("R", bound=Record)


class Journal:
    """The records of one hunt, with the views of them that more than one reader needs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records: list[Record] = []
        # The runs that count as evidence.
        self.runs: dict[Stack, list[Run]] = {}
        # Oldest first, with any release that was added later.
        self.plan: dict[str, Release] = {}
        # The releases that only lend components, by the names that mixes give them.
        self.lenders: dict[str, Release] = {}
        # The findings that still stand, in the order in which they were reached.
        self.conclusions: list[Concluded] = []
        # The first record, with what later ones have changed of it.
        self.began: Began
        # The commits in question, once the `commits` command has been given.
        self.descent: Descended | None = None
        self._series = ""
        self._log = Log[Record](folder / NAME, _FORMAT)
        self._known: set[str] = set()

    @staticmethod
    def read(folder: Path) -> Journal:
        journal = Journal(folder)
        journal._load()
        return journal

    @staticmethod
    def draft(folder: Path, began: Began) -> Journal:
        """Make a journal in memory only, for working out what a hunt would cost."""
        journal = Journal(folder)
        journal.append(began)
        return journal

    @staticmethod
    @contextmanager
    def writing(folder: Path, began: Began | None = None) -> Iterator[Journal]:
        """Start a journal with `began`, or go on with the one there. One process writes at a time."""
        if not began and not (folder / NAME).is_file():
            raise _no_hunt(folder)
        journal = Journal(folder)
        busy = f"The hunt in {folder} is running. Wait for it, or stop it first."
        with journal._log.locked(create=bool(began), busy=busy):
            if began:
                refuse_to_overwrite(folder)
                journal.append(began)
            else:
                journal._load()
            yield journal

    @property
    def concluded(self) -> Concluded | None:
        return self.conclusions[-1] if self.conclusions else None

    def all(self, kind: type[R]) -> Iterator[R]:
        return (record for record in self.records if isinstance(record, kind))

    def last(self, *kinds: type[R]) -> R | None:
        return next((record for record in reversed(self.records) if isinstance(record, kinds)), None)

    def in_order(self) -> list[Run]:
        """List the runs that count as evidence, in the order in which they were made."""
        return sorted((run for runs in self.runs.values() for run in runs), key=lambda run: run.number)

    def planned(self, release: str) -> Release:
        known = self.plan.get(release) or self.lenders.get(release)
        return known or next(r for r in self.began.outside if r.version == release)

    def position(self, release: str) -> int:
        """Give a release's place in the order, oldest first. A lender of a base may lie beyond either end."""
        release = self.lenders[release].version if release in self.lenders else release
        if release in self.plan:
            return list(self.plan).index(release)
        return -1 if self.planned(release) in self.began.up_to_bad else len(self.plan)

    def relocate(self, releases: Iterable[Release]) -> None:
        """Use the same releases from where they are now. The file keeps their first addresses."""
        self.plan = {release.version: release for release in releases}

    def append(self, record: Record) -> None:
        """Add a record. Unless the journal was opened by `writing`, it lasts only as long as this object."""
        self._log.append(record)
        self._index(record)

    def _index(self, record: Record) -> None:
        self.records.append(record)
        if isinstance(record, Began | Stepped):
            self.began = record if isinstance(record, Began) else self.began.with_good(record.good)
            self.plan = {release.version: release for release in self.began.plan}
        elif isinstance(record, Referred):
            self.began = replace(self.began, good=record.good)
        elif isinstance(record, Lent):
            self.lenders[record.name] = record.release
        elif isinstance(record, Replanned):
            name = record.release.version
            self.plan[name] = record.release
            self.began = replace(self.began, plan=tuple(self.plan[each] for each in self.began.order))
            self.runs = {stack: runs for stack, runs in self.runs.items() if name not in stack.releases}
        elif isinstance(record, Reread):
            self.records = [_as_reread(each, record) for each in self.records]
            self.runs = {
                stack: [_as_reread(run, record) for run in runs] for stack, runs in self.runs.items()
            }
        elif isinstance(record, Resumed):
            self.began = replace(self.began, options=record.amend(self.began.options))
            self.conclusions = [each for each in self.conclusions if each.stage not in record.reopens]
        elif isinstance(record, Concluded):
            self.conclusions.append(record)
        elif isinstance(record, Descended):
            self._descend(record)
        elif isinstance(record, Added):
            self.plan[record.release.version] = record.release
        elif isinstance(record, Run) and record.stage != "trace":
            self.runs.setdefault(record.stack, []).append(record)
        elif isinstance(record, Widened) and record.voids_runs:
            self.runs.clear()
        elif isinstance(record, Discarded):
            numbers = range(record.first, record.last + 1)
            kept = {s: [run for run in runs if run.number not in numbers] for s, runs in self.runs.items()}
            self.runs = {stack: runs for stack, runs in kept.items() if runs}

    def _descend(self, record: Descended) -> None:
        """Drop what was found of other commits. With a build, the hunt has one more stage to go."""
        self.descent, reopened = record, ("commit", "hunt") if record.build else ("commit",)
        standing = (each for each in self.conclusions if each.stage not in reopened)
        self.conclusions = [replace(each, finding=replace(each.finding, commits=None)) for each in standing]
        if record.build:
            # A commit that could not be tested gets another try, since a download may have failed.
            same, self._series = record.series == self._series, record.series
            self.runs = {
                stack: runs
                for stack, runs in self.runs.items()
                if not stack.commit or (same and runs[-1].step == "run")
            }

    def _load(self) -> None:
        if (self.folder / NAME).is_file():
            self._log.read(self._accept)
        if not self.records:
            raise _no_hunt(self.folder)

    def _accept(self, record: Record) -> None:
        """Index a stored record, so that readers may rely on every release that it names being planned."""
        if isinstance(record, Began) == bool(self.records):
            raise ValueError("a journal has one `began` record, on its first line")
        if isinstance(record, Began | Added | Lent):
            plan = (*record.plan, *record.outside) if isinstance(record, Began) else (record.release,)
            for name in [record.name] if isinstance(record, Lent) else [each.version for each in plan]:
                if not can_be_name(name):
                    raise ValueError(f"{name!r} can't be the name of a release")
                self._known.add(name)
        for version in _releases_named(record):
            if version not in self._known:
                raise ValueError(f"release {version!r} is not in the plan")
        self._index(record)


def _as_reread(record: R, reread: Reread) -> R:
    if isinstance(record, Run) and record.number == reread.number:
        return cast(R, replace(record, outcome=reread.outcome))
    return record


def _releases_named(record: Record) -> Iterator[str]:
    stacks = [getattr(record, "stack", None)]
    if isinstance(record, Began):
        yield from (record.good, record.bad)
        yield from (version for planned in record.plan for version in (planned.version, *planned.bases))
    elif isinstance(record, Referred):
        yield record.good
    elif isinstance(record, Replanned):
        yield record.release.version
    elif isinstance(record, Concluded):
        stacks = [record.finding.good_stack, record.finding.bad_stack]
        yield from record.finding.suspects
    for stack in stacks:
        while stack:
            yield from (stack.release, *stack.releases)
            stack = stack.built_on


def has_begun(folder: Path) -> bool:
    """Say whether a folder holds a hunt. One that was killed while writing its first record does not."""
    if not (folder / NAME).is_file():
        return False
    with (folder / NAME).open("rb") as file:
        return file.readline().endswith(b"\n")


def refuse_to_overwrite(folder: Path) -> None:
    if has_begun(folder):
        raise UsageError(
            f"{folder} already holds a hunt. Go on with it by `bisect-rocm resume {folder}`, "
            "or give --out another folder."
        )


def _no_hunt(folder: Path) -> UsageError:
    return UsageError(f"{folder} holds no hunt (no {NAME} with records). Name the --out folder of a `run`.")
