"""Make runs, and put each in the journal. The stages decide what to run; this is how."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Protocol, TypeVar

from bisect_rocm.components.compare import Fetched
from bisect_rocm.errors import GpuLost, ReleaseGone, Transient
from bisect_rocm.journal.descent import Descended
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import (
    Added,
    Discarded,
    Gone,
    Lent,
    Prepared,
    Referred,
    Replanned,
    Reread,
    Resumed,
    Run,
    StageName,
    Started,
    Stopped,
)
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.ask import ask_about, is_worth_asking
from bisect_rocm.lab.budget import Budget
from bisect_rocm.lab.bypasses import Bypasses
from bisect_rocm.lab.reread import facts_of, outcome_against
from bisect_rocm.lab.steps import RunRequest, StackSteps
from bisect_rocm.lab.workspace import Workspace
from bisect_rocm.machine.facts import boot_id
from bisect_rocm.machine.watch import Watch
from bisect_rocm.net.retry import retrying
from bisect_rocm.outcomes import UNTESTABLE, reached
from bisect_rocm.outcomes.skipped_tests import possible_skips
from bisect_rocm.parallel import parallel
from bisect_rocm.search import Cost
from bisect_rocm.sources.source import Delivery
from bisect_rocm.stacks.bases import Bases
from bisect_rocm.stacks.disk_space import DiskSpace
from bisect_rocm.stacks.download_costs import DEAR, DownloadCosts
from bisect_rocm.stacks.release_files import ReleaseFiles
from bisect_rocm.stacks.resources import Resources
from bisect_rocm.verdicts.judge import Judge

T = TypeVar("T")

_LEAST_TIMEOUT = 600.0
_TIMEOUT_FACTOR = 5
# Before the good end has run, nothing says how long is too long.
_FIRST_TIMEOUT = 2 * 3600.0


class GoodSide(Protocol):
    """What a lab measures its runs against: a hunt's good end, or the older releases of a sweep's row."""

    def runs(self, lab: RealLab) -> list[Run]:
        """List its runs that went to the end. Their logs may be named by absolute paths."""

    def includes(self, lab: RealLab, stack: Stack) -> bool:
        """Say whether this stack is itself the good side, whose warnings are no failure."""

    def check_gpu(self, lab: RealLab) -> None:
        """Raise GpuLost unless the GPU still works, as judged on a stack that has seen it."""

    def on_gone(self, lab: RealLab, error: ReleaseGone) -> None:
        """Account for a release that turned out to be unavailable, or raise if it can't be spared."""


class RealLab:
    """The lab of one journal. It has all that `stages.stage.Lab` asks for, and keeps each used stack open."""

    def __init__(
        self,
        resources: Resources,
        journal: Journal,
        judge: Judge,
        good_side: GoodSide,
        on_run: Callable[[], None] = lambda: None,
    ) -> None:
        self.resources, self.journal, self.judge, self._good_side = resources, journal, judge, good_side
        self._on_run = on_run
        self.options, self.settings = resources.options, resources.values.settings
        self.packages = ReleaseFiles(resources, journal)
        self.costs = DownloadCosts(self.packages, journal, resources.store)
        self.disk = DiskSpace(resources, journal, self.packages, self.costs, self._close_users)
        self._bases = Bases(resources, journal)
        self._budget = Budget(resources, journal)
        self._bypasses = Bypasses()
        self._gone = {record.release for record in journal.all(Gone)}
        self._reach: dict[int, int] = {}  # by the run's number
        self._skips: dict[tuple[int, tuple[str, ...]], float] = {}
        self._open: dict[Stack, StackSteps] = {}
        self._folders = count(1)
        self._prepared = {record.stack: record for record in journal.all(Prepared)}
        self._number = max((record.number for record in journal.all(Started)), default=0)
        self._run_times = [run.seconds for run in journal.all(Run)]
        self._ready_times: list[float] = []
        # The seconds that a run may take while no run of the good side says how long is too long.
        self.first_timeout: float | None = None
        # Called before each run. It may raise to break off a search.
        self.before_run: Callable[[], None] = lambda: None

    def stack_of(self, release: str) -> Stack:
        """Give a release's stack. One with no image runs on the nearest older image, or else the newer."""
        stacks = [Stack(release, base=base) for base in self.journal.planned(release).bases or ("",)]
        for stack in stacks[:-1]:
            outcomes = {run.outcome.name for run in self.runs(stack)}
            if stack.base not in self._gone and (not outcomes or outcomes - UNTESTABLE):
                return stack
        return stacks[-1]

    def runs(self, stack: Stack) -> list[Run]:
        return self.journal.runs.get(stack, [])

    def finished_runs(self, release: str) -> list[Run]:
        """List the runs of a release that went to the end."""
        return [run for run in self.runs(self.stack_of(release)) if run.went_to_the_end]

    def can_run(self, stack: Stack) -> bool:
        return not self.journal.planned(stack.release).untestable and self._gone.isdisjoint(stack.releases)

    def reach(self, run: Run) -> int:
        if (
            run.number not in self._reach
            and run.step == "run"
            and run.log
            and (good := self._good_side.runs(self))
        ):
            self._reach[run.number] = reached(
                self.journal.folder / run.log, self.journal.folder / good[0].log
            )
        return self._reach.get(run.number, 0)

    def skips(self, run: Run, tests: tuple[str, ...]) -> float:
        log = self.journal.folder / run.log
        if (run.number, tests) not in self._skips:
            self._skips[run.number, tests] = possible_skips(log, tests) if log.is_file() else 0
        return self._skips[run.number, tests]

    def cost(self, stack: Stack) -> Cost:
        run = max(fmean(self._run_times[-20:] or [1.0]), 0.01)
        if stack in self._open or not self.can_run(stack):
            return Cost(0, run)
        fetch = sum(self.costs.seconds(release) for release in {stack.release, stack.base} if release)
        return Cost(fmean(self._ready_times or [0.0]) + fetch, run)

    def focus_on(self, releases: Collection[str]) -> None:
        self.disk.focus_on(releases)

    def descend(self, record: Descended) -> None:
        self.close()
        self.journal.append(record)

    def discard(self, record: Discarded) -> None:
        self.journal.append(record)

    def fetch_pair(self, own: Stack, donor: Stack) -> tuple[Fetched, Fetched]:
        retrying()(self._fetch, Stack(own.release, base=own.base, donor=donor.release))  # within --disk-limit
        return self.packages.fetch_pair(own.release, donor.release)

    def refer_to(self, release: str) -> None:
        self.journal.append(Referred(good=release))

    def use_own_framework(self, release: str) -> None:
        self._close_users(release)
        self.journal.append(Replanned(release=self.journal.planned(release).with_own_framework()))
        self.packages.forget(release)
        self.costs.forget(release)
        if release == self.journal.began.good:
            self._reach.clear()

    def with_own_framework(self, release: str, on: str = "") -> Stack:
        own = self.journal.planned(release).with_own_framework()
        project = own.details["framework"].split()[0].split("-")[0]
        name = f"{on}-with-the-{project}-of-{release}" if on else f"{release}-with-its-own-{project}"
        if on:
            under = self.journal.planned(on)
            own = replace(under, details={**under.details, "own_framework": own.details["framework"]})
            own = own.with_own_framework()
        if name not in self.journal.lenders:
            self.journal.append(Lent(name=name, release=own))
        return Stack(name)

    def download(self, release: str) -> int:
        return self.costs.missing(release).download

    def needs_download(self, release: str) -> bool:
        return self.download(release) > 0

    def say(self, message: str) -> None:
        self.resources.progress.say(message)

    def show_outlook(self, describe: Callable[[], str]) -> None:
        self.resources.progress.outlook(describe)

    def same_base(self, one: Stack, other: Stack) -> bool:
        return self._bases.reference(one) == self._bases.reference(other)

    def composed_alike(self, one: Stack, other: Stack) -> bool:
        source = self.packages.source(one.release)
        composed = source.delivery is Delivery.COMPOSED and source is self.packages.source(other.release)
        return composed and self.same_base(one, other)

    def versions_in(self, stack: Stack, libraries: tuple[str, ...]) -> dict[str, str]:
        return self._on(stack, lambda steps: steps.facts(libraries, self.resources.scratch / "facts.log"))

    def newest_release(self) -> str:
        last = list(self.journal.plan.values())[-1]
        if not isinstance(self.journal.last(Added, Resumed), Added):
            newest = self.resources.catalog.newest_from(last)
            if newest.version != last.version:
                self.journal.append(Added(release=newest))
        return list(self.journal.plan)[-1]

    def reread(self) -> None:
        """Classify the runs so far against the good side as it is now."""
        self._reach.clear()
        for run in self.journal.in_order():
            baseline = self._baseline(run.stack, self.journal.folder / run.log)
            outcome = outcome_against(self.journal, run, baseline)
            if facts_of(outcome) != facts_of(run.outcome):
                self.journal.append(Reread(number=run.number, outcome=outcome))

    def check_gpu(self) -> None:
        """Stop unless the GPU still works."""
        self._good_side.check_gpu(self)

    def open_witness(self) -> Stack | None:
        """Name an open stack whose probe has seen the GPU."""
        return next((stack for stack, steps in self._open.items() if steps.saw_gpu), None)

    def require_gpu(self, witness: Stack, name: str, folder: Path) -> None:
        """Probe again on a stack that has seen the GPU, and stop if it no longer does."""
        log = folder / "logs" / "gpu-check.log"
        if self.resources.gpus and not self._on(witness, lambda steps: steps.sees_gpu(log)):
            raise GpuLost(
                f"The GPU has stopped working: {name} saw it before, and no longer does (see {log}). "
                "Reset it, or reboot."
            )

    def run(self, stack: Stack, stage: StageName, env: Mapping[str, str] | None = None) -> Run | None:
        self.before_run()
        self._budget.check()
        try:
            retrying()(self._fetch, stack)  # first, so that a power cut in a long download is no freeze
        except ReleaseGone as error:
            self._give_up(error)
            return None
        self._number += 1
        self.journal.append(Started(number=self._number, stack=stack, stage=stage, boot_id=boot_id()))
        try:
            return self._finish(stack, stage, env)
        except BaseException:
            with suppress(OSError):  # the disk may be full
                self.journal.append(Stopped(number=self._number))
            raise

    def pick_up(self) -> Run | None:
        """Record the run that was in flight when the hunt was killed, if it has ended on a cluster since."""
        last = self.journal.last(Started, Run, Gone)
        if (
            isinstance(last, Started)
            and last.stage != "trace"
            and self.resources.runner.claim(self._log(last.stack))
        ):
            self.say(f"Picking up run {last.number}, which ended in the meantime")
            return self._finish(last.stack, last.stage, None)
        return None

    def steps(self, stack: Stack) -> StackSteps:
        """Open a stack, unless it is open."""
        if stack not in self._open:
            folder = self.resources.scratch / str(next(self._folders))
            workspace = Workspace(self.resources, self.journal, self.packages, self._bases, folder)
            self._open[stack] = StackSteps(stack, workspace, self.judge.measure)
        return self._open[stack]

    def close(self, stacks: Iterable[Stack] | None = None) -> None:
        closing = [
            self._open.pop(s) for s in list(self._open if stacks is None else stacks) if s in self._open
        ]
        parallel(lambda steps: steps.workspace.close(), closing)

    def _close_users(self, release: str) -> None:
        self.close([stack for stack in self._open if release in stack.releases])

    def _give_up(self, error: ReleaseGone) -> None:
        self._gone.add(error.release)
        self._good_side.on_gone(self, error)

    def _on(self, stack: Stack, work: Callable[[StackSteps], T]) -> T:
        """Do something on a stack, afresh after each transient fault."""

        def attempt() -> T:
            try:
                self._fetch(stack)
                return work(self.steps(stack))
            except (Transient, ReleaseGone):
                self.close([stack])
                raise

        return retrying()(attempt)

    def _fetch(self, stack: Stack) -> None:
        for release in filter(None, (stack.base, stack.release, stack.donor)):
            size, began = self.costs.missing(release), time.monotonic()
            self.disk.make_room(size.disk, stack, release)
            delivery = self.packages.source(release).delivery
            if delivery is Delivery.OWN_IMAGE and release in (stack.base, stack.release):
                self._bases.get(Stack(release))
            elif delivery is Delivery.COMPOSED and release in (stack.release, stack.donor):
                # Packages on demand are left out, since fetching them writes to the journal.
                is_long = size.download >= DEAR and not self.packages.source(release).on_demand
                base = partial(self._bases.get, stack) if is_long else None
                parallel(self.packages.fetch, [release], meanwhile=base)
            if size.download:
                self.costs.timed(release, size, time.monotonic() - began)

    def _finish(self, stack: Stack, stage: StageName, env: Mapping[str, str] | None) -> Run | None:
        try:
            run = self._on(stack, lambda steps: self._judged(steps, stage, env or {}))
            own = self.journal.planned(stack.release).own_framework
            if own and stack.whole and not stack.commit and run.outcome.name in ("environment", "no_gpu"):
                self.say(f"{stack}: {run.outcome.signature}; the framework moves to its own {own}")
                self.use_own_framework(stack.release)
                run = self._on(stack, lambda steps: self._judged(steps, stage, env or {}))
        except ReleaseGone as error:
            self._give_up(error)
            self.journal.append(Stopped(number=self._number))  # or it would pass for a freeze
            return None
        if run.outcome.name == "no_gpu":
            self.check_gpu()  # first, since a GPU that has died is no evidence about this stack
        self.journal.append(run)
        self._run_times.append(run.seconds)
        value = "" if run.value is None else f" {run.value:g}"
        outcome = judge.outcome(run) if (judge := self.judge.so_far(self)) else run.outcome
        detail = f": {run.outcome.signature}" if run.outcome.signature else ""
        self.say(f"run {run.number}: {stack}: {outcome.name}{value}{detail}")
        self._on_run()
        if run.outcome.name in ("hang", "gpu_fault"):
            self.check_gpu()
        return run

    def _judged(self, steps: StackSteps, stage: StageName, env: Mapping[str, str]) -> Run:
        """Make a run. With --ask, the user's word replaces its outcome."""
        while True:
            run = self._execute(steps, stage, env)
            if not self.options.ask or not is_worth_asking(run):
                return run
            if answer := ask_about(run, self.journal.folder, self.resources.progress):
                return replace(run, outcome=answer)

    def _execute(self, steps: StackSteps, stage: StageName, env: Mapping[str, str]) -> Run:
        stack, workspace, folder = steps.stack, steps.workspace, self.journal.folder
        log = self._log(stack)
        log.parent.mkdir(exist_ok=True)
        request = RunRequest(log=log, timeout=self.timeout(), baseline=self._baseline(stack, log), env=env)
        fresh, began = not steps.is_ready, time.monotonic()
        with Watch(() if self.options.slurm else self.resources.gpus) as watch:
            result = steps.run(request)
        executed, kept = result.executed, result.log.with_suffix(".artifacts")
        if fresh:
            self._ready_times.append(time.monotonic() - began - executed.seconds)
        if (prepared := workspace.prepared(stack)) != self._prepared.get(stack):
            self._prepared[stack] = prepared
            self.journal.append(prepared)
        run = Run(
            number=self._number,
            stack=stack,
            stage=stage,
            outcome=result.outcome,
            step=result.step,
            exit_code=executed.exit.code,
            seconds=round(executed.seconds, 4),
            elapsed=round(self._budget.elapsed, 3),
            value=result.value,
            rows=result.rows,
            log=str(result.log.relative_to(folder)),
            artifacts=str(kept.relative_to(folder)) if workspace.keep_artifacts(kept) else "",
            loaded=executed.loaded.inside,
            bundled=executed.loaded.bundled,
            bypassed=self._bypasses.explain(steps, result),  # after the artifacts, which it may remove
            trace_env=tuple(f"{name}={value}" for name, value in env.items()),
            temperature=executed.exit.temperature or watch.peak_temperature,
            kernel_log=executed.exit.kernel_log or tuple(watch.kernel_log),
            node=workspace.session.node,
            gpu=workspace.session.gpu or ", ".join(sorted({gpu.name for gpu in self.resources.gpus})),
        )
        if result.step != "run":
            self.close([stack])  # so that another run of it is new evidence, and not this failure again
        return run

    def _log(self, stack: Stack) -> Path:
        name = f"{self._number:04}-{re.sub(r'[^A-Za-z0-9.]+', '-', str(stack))[:60]}"
        return self.journal.folder / "logs" / f"{name}.log"

    def timeout(self) -> float:
        """Give the seconds that the next run may take."""
        if times := [run.seconds for run in self._good_side.runs(self)]:
            usual = _TIMEOUT_FACTOR * max(times)
        elif self.first_timeout is None:
            usual = _FIRST_TIMEOUT
        else:
            patience = max(self.first_timeout, _TIMEOUT_FACTOR * max(self._run_times, default=0))
            usual = min(patience, _FIRST_TIMEOUT)
        return self.resources.values.timeout or max(_LEAST_TIMEOUT, usual)

    def _baseline(self, stack: Stack, log: Path) -> Path | None:
        if self._good_side.includes(self, stack):
            return log
        logs = (self.journal.folder / run.log for run in self._good_side.runs(self))
        return next(filter(Path.exists, logs), None)
