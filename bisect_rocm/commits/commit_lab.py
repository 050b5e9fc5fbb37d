"""A lab that also runs commits: each is built once, and laid over the hunt's stack."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import median

from bisect_rocm.commits.builder import Builder
from bisect_rocm.commits.clone import Clone
from bisect_rocm.errors import MachineError, ReleaseGone, Transient
from bisect_rocm.journal.descent import Descended
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Run, StageName, Widened
from bisect_rocm.journal.stack import Stack, short_hash
from bisect_rocm.lab.real_lab import RealLab
from bisect_rocm.lab.steps import RunRequest, StackSteps, StepResult
from bisect_rocm.lab.workspace import Workspace
from bisect_rocm.outcomes import UNTESTABLE, Outcome
from bisect_rocm.search import Cost
from bisect_rocm.stacks.bases import Bases
from bisect_rocm.stacks.release_files import ReleaseFiles
from bisect_rocm.stacks.resources import Resources
from bisect_rocm.stacks.stack_tree import Tree
from bisect_rocm.store.elf import stem
from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.merge import merge, overlay, resolve_links
from bisect_rocm.store.tree import compose
from bisect_rocm.verdicts.failures import VOID

# A build is taken to cost at least this many seconds, so that the search spends runs before builds.
LEAST_BUILD = 60.0
_LIBRARY = re.compile(r"\.so(\.\d+)*$")


class CommitLab(RealLab):
    """Runs a stack that names a commit on that commit's build, and any other as a hunt does."""

    _builder: Builder | None = None

    @property
    def _descent(self) -> Descended:
        assert self.journal.descent
        return self.journal.descent

    @cached_property
    def _builds(self) -> dict[str, Manifest | Outcome]:
        """The files of each commit that this process has used, or why it has none."""
        return {}

    @cached_property
    def _build_times(self) -> list[float]:
        return []

    def descend(self, record: Descended) -> None:
        super().descend(record)
        self._builds.clear()

    def cost(self, stack: Stack) -> Cost:
        cost = super().cost(stack)
        if not stack.commit or self.runs(stack):
            return cost
        return replace(cost, fetch=cost.fetch + max(LEAST_BUILD, median(self._build_times or [0.0])))

    def steps(self, stack: Stack) -> StackSteps:
        if stack.commit and stack not in self._open:
            workspace = _OverlaidWorkspace(*self._workspace_parts())
            workspace.built = built if isinstance(built := self._builds[stack.commit], dict) else {}
            self._open[stack] = _OverlaidSteps(stack, workspace, self.judge.measure)
        return super().steps(stack)

    def close(self, stacks: Iterable[Stack] | None = None) -> None:
        if stacks is None:
            self._close_builder()
        super().close(stacks)

    def _close_builder(self) -> None:
        builder, self._builder = self._builder, None
        if builder:
            builder.workspace.close()

    def _workspace_parts(self) -> tuple[Resources, Journal, ReleaseFiles, Bases, Path]:
        folder = self.resources.scratch / str(next(self._folders))
        return self.resources, self.journal, self.packages, self._bases, folder

    def _fetch(self, stack: Stack) -> None:
        """Get what a stack needs. A build is done here, like a download, so no freeze is laid to it."""
        if not stack.commit:
            return super()._fetch(stack)
        if self.packages.is_partial(stack.release):
            self.say(f"Fetching the rest of {stack.release}, since a build may need any of it")
            self.packages.widen(Widened(full=(stack.release,)))
        store, key = self.resources.store, f"commit:{self._descent.series}:{stack.commit}"
        try:
            super()._fetch(stack)
            built = self._builds.get(stack.commit)
            # A run on the host may have written to the files, which are then dropped from the store.
            if not built or (isinstance(built, dict) and store.meta(key) is None):
                self._builds[stack.commit] = store.manifest(key) or self._build(stack.commit, key)
        except ReleaseGone as error:
            raise MachineError(f"Commits are built on {error.release}, which is gone. {error}") from error
        except Transient:
            self._close_builder()
            raise

    def _build(self, commit: str, key: str) -> Manifest | Outcome:
        store, progress = self.resources.store, self.resources.progress
        if self._descent.is_clean:
            self._close_builder()
        if not self._builder:
            clone = Clone(store, self._descent.repository, progress)
            clone.resolve(self._descent.ends)  # the cache may have been pruned
            self._builder = Builder(self._descent, Workspace(*self._workspace_parts()), clone)
        began = time.monotonic()
        built = self._builder.build(commit, self.journal.folder / self._build_log(commit))
        if isinstance(built, dict):
            self._build_times.append(time.monotonic() - began)
            store.save(key, built, f"build of commit {short_hash(commit)}")
            self.say(f"Built commit {short_hash(commit)} in {self._build_times[-1]:.0f} s")
        return built

    def _build_log(self, commit: str) -> str:
        return f"logs/build-{short_hash(commit)}-{self._descent.series}.log"

    def _judged(self, steps: StackSteps, stage: StageName, env: Mapping[str, str]) -> Run:
        stack = steps.stack
        if not isinstance(failure := self._builds.get(stack.commit), Outcome):
            return super()._judged(steps, stage, env)
        self.close([stack])
        elapsed, log = round(self._budget.elapsed, 3), self._build_log(stack.commit)
        return Run(
            number=self._number,
            stack=stack,
            stage=stage,
            outcome=failure,
            step="build",
            elapsed=elapsed,
            log=log,
        )


class _OverlaidWorkspace(Workspace):
    """Lays a build over the stack's tree."""

    built: Manifest
    _laid: Tree | None = None

    def enter(self, stack: Stack) -> None:
        super().enter(stack)
        if self.tree is not self._laid:
            assert self.tree.files is not None, "a mix is always composed"
            # Merged by itself first, so that its libraries take their sonames' links from the stack's.
            files = overlay([self.tree.files, merge([self.built])])
            compose(self.resources.store, files, self.root / "rocm", private=self.files.private)
            self.tree = self._laid = replace(self.tree, files=files)


class _OverlaidSteps(StackSteps):
    """Voids a run that did not use the build."""

    workspace: _OverlaidWorkspace

    def run(self, request: RunRequest) -> StepResult:
        result = super().run(request)
        seen = result.outcome
        if (seen.name in UNTESTABLE and result.step != "run") or seen.rule == VOID:
            return result
        if not (said := self._unused({*self._used, *result.executed.loaded.inside})):
            return result
        hint = "Lay $BISECT_ROCM_PREFIX out as the stack is, with the libraries under their sonames."
        explanation = "The run says nothing about this commit."
        return replace(
            result, outcome=Outcome("environment", said, said, VOID, explanation, hint, seen.excerpt)
        )

    def _unused(self, loaded: Iterable[str]) -> str:
        """Say how the runs missed the build. The loader can't tell that of headers and data."""
        built, files = self.workspace.built, self.workspace.tree.files or {}
        libraries = {stem(path) for path in built if _LIBRARY.search(path)}
        own = {entry for entry in built.values() if not entry.link}
        is_built = {path: files.get(resolve_links(files, path) or "") in own for path in sorted(loaded)}
        for path in is_built:
            if stem(path) in libraries and _LIBRARY.search(path) and not is_built[path]:
                return f"the run loaded the stack's own {path}, and not the build's"
        return "the run loaded nothing of the build" if libraries and not any(is_built.values()) else ""
