"""Make runs, and put each in the journal. The stages decide what to run; this is how."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

from bisect_rocm.errors import MachineError, Transient
from bisect_rocm.journal.records import Gone, Prepared, Run, StageName, Started, Stopped
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.budget import Budget
from bisect_rocm.lab.prepared_record import prepared
from bisect_rocm.lab.steps import RunRequest, StackSteps, StepResult
from bisect_rocm.machine.facts import boot_id
from bisect_rocm.machine.watch import Watch
from bisect_rocm.net.retry import retrying
from bisect_rocm.outcomes import UNTESTABLE
from bisect_rocm.parallel import parallel
from bisect_rocm.report import release_table
from bisect_rocm.search import Cost
from bisect_rocm.stacks.disk_space import DiskSpace
from bisect_rocm.stacks.download_costs import DownloadCosts
from bisect_rocm.stacks.release_files import ReleaseFiles
from bisect_rocm.stacks.resources import Hunt, ReleaseGone

T = TypeVar("T")

_LEAST_TIMEOUT = 600.0
_TIMEOUT_FACTOR = 5
# Before the good end has run, nothing says how long is too long.
_FIRST_TIMEOUT = 2 * 3600.0


class Lab:
    def __init__(self, hunt: Hunt) -> None:
        self.hunt, self.journal, self.settings = hunt, hunt.journal, hunt.checked.settings
        self.supply = ReleaseFiles(hunt)
        self.costs = DownloadCosts(self.supply)
        self.disk = DiskSpace(self.supply, self.costs, self._close_users)
        self.gone = {record.release for record in self.journal.all(Gone)}
        # How far through the good end's output each run got, by its number.
        self.reach: dict[int, int] = {}
        self._benches: dict[Stack, StackSteps] = {}
        self._folders = count(1)
        self._identities = {record.stack: record for record in self.journal.all(Prepared)}
        self._number = max((record.number for record in self.journal.all(Started)), default=0)
        self.budget = Budget(hunt)
        self._run_times = [run.seconds for run in self.journal.all(Run)]
        self._ready_times: list[float] = []

    def runs(self, stack: Stack) -> list[Run]:
        return self.journal.runs.get(stack, [])

    def stack_of(self, version: str) -> Stack:
        """A release with no image runs on the nearest older image, or on the newer one if it can't."""
        stacks = [Stack(version, base=base) for base in self.journal.planned(version).bases] or [
            Stack(version)
        ]
        for stack in stacks[:-1]:
            outcomes = {run.outcome.name for run in self.runs(stack)}
            if stack.base not in self.gone and (not outcomes or outcomes - UNTESTABLE):
                return stack
        return stacks[-1]

    def can_run(self, stack: Stack) -> bool:
        if self.journal.planned(stack.release).untestable:
            return False
        return self.gone.isdisjoint((stack.release, stack.base, stack.donor))

    def cost(self, stack: Stack) -> Cost:
        run = sum(self._run_times[-20:]) / len(self._run_times[-20:]) if self._run_times else 1.0
        if stack in self._benches or not self.can_run(stack):
            return Cost(0, max(run, 0.01))
        ready = sum(self._ready_times) / max(len(self._ready_times), 1)
        fetch = sum(self.costs.seconds(version) for version in {stack.release, stack.base} if version)
        return Cost(ready + fetch, max(run, 0.01))

    def run(self, stack: Stack, stage: StageName, env: Mapping[str, str] | None = None) -> None:
        """Afterwards the stack has one more run, or `can_run` is false."""
        self.budget.check()
        try:
            retrying()(self._fetch, stack)  # first, so that a power cut in a long download is no freeze
        except ReleaseGone as error:
            self.give_up(error)
            return
        self._number += 1
        self.journal.append(Started(number=self._number, stack=stack, stage=stage, boot_id=boot_id()))
        try:
            self._finish(stack, stage, env)
        except BaseException:
            with suppress(OSError):  # the disk may be full
                self.journal.append(Stopped(number=self._number))
            raise

    def pick_up(self) -> None:
        """Record the run that was in flight when the hunt was killed, if it has ended on a cluster since."""
        last = next((r for r in reversed(self.journal.records) if isinstance(r, Started | Run | Gone)), None)
        if not isinstance(last, Started) or last.stage == "trace":
            return
        if self.hunt.runner.claim(self._log(last.stack)):
            self.hunt.progress.say(f"Picking up run {last.number}, which ended in the meantime")
            self._finish(last.stack, last.stage, None)

    def _log(self, stack: Stack) -> Path:
        name = f"{self._number:04}-{re.sub(r'[^A-Za-z0-9.]+', '-', str(stack))[:60]}"
        return self.journal.folder / "logs" / f"{name}.log"

    def _finish(self, stack: Stack, stage: StageName, env: Mapping[str, str] | None) -> None:
        try:
            record = self.on_bench(stack, lambda bench: self._run(bench, stage, env))
        except ReleaseGone as error:
            self.give_up(error)
            return
        if record.outcome.name == "no_gpu":
            self.check_gpu()  # first, since a GPU that has died is no evidence about this stack
        self.journal.append(record)
        self._run_times.append(record.seconds)
        value = "" if record.value is None else f" {record.value:g}"
        detail = f": {record.outcome.signature}" if record.outcome.signature else ""
        self.hunt.progress.say(f"run {record.number}: {stack}: {record.outcome.name}{value}{detail}")
        self.hunt.progress.table(release_table(self.journal))
        if record.outcome.name in ("hang", "gpu_fault"):
            self.check_gpu()

    def give_up(self, error: ReleaseGone) -> None:
        """Make a release untestable. An end must be there, so that stops the hunt."""
        began = self.journal.began
        if error.release in (began.good, began.bad):
            raise MachineError(
                f"{error.release} is an end of the range, and is unavailable. {error}"
            ) from error
        self.journal.append(Gone(release=error.release, reason=str(error)))
        self.gone.add(error.release)
        self.hunt.progress.warn(f"{error.release} is untestable. {error}")

    def check_gpu(self) -> None:
        """Stop unless the GPU still works, as judged on a stack that has seen it."""
        passed = (
            stack for stack, runs in self.journal.runs.items() if any(r.outcome.name == "pass" for r in runs)
        )
        if not self.hunt.gpus or not (witness := next(passed, None)):
            return
        log = self.journal.folder / "logs" / "gpu-check.log"
        if not self.on_bench(witness, lambda bench: bench.sees_gpu(log)):
            raise MachineError(
                f"The GPU has stopped working: {witness} saw it before, and no longer does (see {log}). "
                "Reset it, or reboot."
            )

    def on_bench(self, stack: Stack, work: Callable[[StackSteps], T]) -> T:
        """Do something on a stack, afresh after each transient fault."""

        def attempt() -> T:
            try:
                self._fetch(stack)
                return work(self.bench(stack))
            except (Transient, ReleaseGone):
                self.close([stack])
                raise

        return retrying()(attempt)

    def bench(self, stack: Stack) -> StackSteps:
        if stack not in self._benches:
            self._benches[stack] = StackSteps(
                self.supply, stack, self.hunt.scratch / str(next(self._folders))
            )
        return self._benches[stack]

    def close(self, stacks: Iterable[Stack] | None = None) -> None:
        benches = [
            self._benches.pop(s)
            for s in list(self._benches if stacks is None else stacks)
            if s in self._benches
        ]
        parallel(lambda bench: bench.workspace.close(), benches)

    def _close_users(self, version: str) -> None:
        self.close([s for s in self._benches if version in (s.release, s.base, s.donor)])

    def _run(self, bench: StackSteps, stage: StageName, env: Mapping[str, str] | None) -> Run:
        stack, log = bench.stack, self._log(bench.stack)
        log.parent.mkdir(exist_ok=True)
        request = RunRequest(log=log, timeout=self._timeout(), baseline=self.baseline(stack, log), env=env)
        fresh, began = not bench.is_ready, time.monotonic()
        with Watch(() if self.hunt.options.slurm else self.hunt.gpus) as watch:
            result = bench.run(request)
        if fresh:
            self._ready_times.append(time.monotonic() - began - result.executed.seconds)
        if (identity := prepared(bench)) != self._identities.get(stack):
            self._identities[stack] = identity
            self.journal.append(identity)
        record = self._record(bench, stage, result, watch, env or {})
        if result.step != "run":
            self.close([stack])  # so that another run of it is new evidence, and not this failure again
        return record

    def _fetch(self, stack: Stack) -> None:
        for version in filter(None, (stack.base, stack.release)):
            size, began = self.costs.missing(version), time.monotonic()
            self.disk.make_room(size.disk, stack)
            source = self.journal.planned(version).source
            if source == "image":
                self.supply.bases.get(Stack(version))
            elif source != "dir" and version == stack.release:
                self.supply.fetch(version)
            if size.download:
                self.costs.timed(version, size, time.monotonic() - began)

    def _record(
        self, bench: StackSteps, stage: StageName, result: StepResult, watch: Watch, env: Mapping[str, str]
    ) -> Run:
        folder, workspace, usage = self.journal.folder, bench.workspace, result.executed.usage
        kept = result.log.with_suffix(".artifacts")
        return Run(
            number=self._number,
            stack=bench.stack,
            stage=stage,
            outcome=result.outcome,
            step=result.step,
            exit_code=result.executed.exit.code,
            seconds=round(result.executed.seconds, 4),
            elapsed=round(self.budget.elapsed, 3),
            value=result.value,
            log=str(result.log.relative_to(folder)),
            artifacts=str(kept.relative_to(folder)) if workspace.keep_artifacts(kept) else "",
            loaded=usage.inside,
            bundled=usage.bundled,
            trace_env=tuple(f"{name}={value}" for name, value in env.items()),
            temperature=result.executed.exit.temperature or watch.peak_temperature,
            kernel_log=result.executed.exit.kernel_log or tuple(watch.kernel_log),
            node=workspace.session.node,
            gpu=workspace.session.gpu or ", ".join(sorted({gpu.name for gpu in self.hunt.gpus})),
        )

    def good_runs(self) -> list[Run]:
        """The runs of the good end that went to the end."""
        runs = self.runs(self.stack_of(self.journal.began.good))
        return [run for run in runs if run.step == "run" and run.exit_code == 0]

    def _timeout(self) -> float:
        if self.hunt.checked.timeout:
            return self.hunt.checked.timeout
        times = [run.seconds for run in self.good_runs()]
        return max(_LEAST_TIMEOUT, _TIMEOUT_FACTOR * max(times)) if times else _FIRST_TIMEOUT

    def baseline(self, stack: Stack, log: Path) -> Path | None:
        if stack == self.stack_of(self.journal.began.good):
            return log  # whatever warning the good end prints, it prints too
        return next(
            (path for run in self.good_runs() if (path := self.journal.folder / run.log).exists()), None
        )
