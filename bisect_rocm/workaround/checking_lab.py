"""A lab that runs a hunt's reproducer through the written workaround, and leaves the hunt as it is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.hunt.hunt_lab import GoodEnd
from bisect_rocm.journal.journal import REPRODUCER, Journal
from bisect_rocm.journal.records import Began, Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.open_resources import reopen_resources
from bisect_rocm.lab.real_lab import RealLab
from bisect_rocm.lab.setup_pins import copy_pins
from bisect_rocm.lab.steps import StackSteps
from bisect_rocm.lab.workspace import Executed, Workspace
from bisect_rocm.progress import Progress
from bisect_rocm.runners.runner import Place, Runner, Session
from bisect_rocm.stacks.stack_tree import Tree, tree_of
from bisect_rocm.verdicts.choose_judge import choose_judge
from bisect_rocm.workaround.written import Written


class CheckingLab(RealLab):
    """Runs one stack through what was written of it, and any other as a hunt does."""

    _checked: tuple[Stack, Written] | None = None

    def write(self, stack: Stack, written: Written) -> Tree:
        """Write a stack, and run it through that from here on. The hunt's own runs of it count no longer."""
        base = self._bases.get(stack)
        tree = tree_of(stack, base, self.packages, self.resources, self.journal)
        self.resources.progress.working(f"Writing {stack}")
        written.write(stack, base, tree)
        self._checked = stack, written
        self.journal.runs.pop(stack, None)
        return tree

    def steps(self, stack: Stack) -> StackSteps:
        if self._checked and stack == self._checked[0] and stack not in self._open:
            written, folder = self._checked[1], self.resources.scratch / str(next(self._folders))
            resources = replace(self.resources, runner=_WrittenRunner(self.resources.runner, written))
            workspace = _WrittenWorkspace(resources, self.journal, self.packages, self._bases, folder)
            workspace.prelude = written.prelude()
            self._open[stack] = StackSteps(stack, workspace, self.judge.measure)
        return super().steps(stack)


@contextmanager
def checking_lab(hunt: Journal, staging: Path, progress: Progress) -> Iterator[CheckingLab]:
    """Open a lab on a copy of the journal. Its runs' logs end with it."""
    began, home = next(hunt.all(Began)), hunt.folder.absolute()  # the later records amend it again
    if not (home / REPRODUCER).is_dir():
        raise UsageError(f"{hunt.folder / REPRODUCER} is gone. Restore it, or start a new hunt.")
    mounts = began.options.mount if began.runner == "host" else (*began.options.mount, f"{staging}:{staging}")
    options = replace(began.options, mount=mounts)
    journal = Journal.draft(home, replace(began, options=options))
    for record in hunt.records[1:]:
        if isinstance(record, Run):
            log, artifacts = (path and str(home / path) for path in (record.log, record.artifacts))
            record = replace(record, log=log, artifacts=artifacts)
        journal.append(record)
    journal.relocate(hunt.plan.values())
    hunt_id = f"{began.id[:8]}{staging.name[-8:]}"
    with reopen_resources(journal, progress, hunt_id=hunt_id, whole_trees=True) as resources:
        journal.folder = resources.scratch / "hunt"
        journal.folder.mkdir()
        (journal.folder / REPRODUCER).symlink_to(home / REPRODUCER)
        copy_pins(home, journal.folder)
        # The budget was the hunt's, and may be spent.
        options, values = replace(resources.options, max_runs=None), replace(resources.values, max_time=None)
        resources = replace(resources, options=options, values=values)
        lab = CheckingLab(resources, journal, choose_judge(options, seeks_fix=began.seeks_fix), GoodEnd())
        try:
            yield lab
        finally:
            lab.close()


class _WrittenRunner(Runner):
    """Opens every place on what was written."""

    def __init__(self, inner: Runner, written: Written) -> None:
        self.name, self.images, self._written = inner.name, inner.images, written

    def open(self, place: Place) -> Session:
        return self._written.open(place)

    def clear(self) -> None:
        """Do nothing, since the inner runner owns the sessions."""


class _WrittenWorkspace(Workspace):
    """Leaves it to the workaround to make its ROCm the one in use."""

    prelude = ""

    @property
    def has_images_rocm(self) -> bool:
        return True

    def execute(
        self, body: str, log: Path, timeout: float, extra_env: Mapping[str, str] = {}, until: str = ""
    ) -> Executed:
        return super().execute(self.prelude + body, log, timeout, extra_env, until)
