"""The steps that lead to a run on one stack: prepare, set up, probe and build once, then run at will."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.records import Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.missing_files import (
    LoadedFiles,
    absences_in,
    complaints_in,
    from_distribution,
    in_wheel,
    lacking,
    worth_fetching,
)
from bisect_rocm.lab.missing_gpu_code import MissingGpuCode
from bisect_rocm.lab.scripts.command import watched
from bisect_rocm.lab.workspace import Executed, Workspace
from bisect_rocm.options.validate import MEASURED
from bisect_rocm.outcomes import Outcome, classify, last_number, may_lack_gpu_code
from bisect_rocm.stacks.release_files import ReleaseFiles

StepName = Literal["prepare", "setup", "probe", "build", "run"]

# The rule of an outcome that speaks of the hunt's own set-up, and so can never be its target.
VOID = "void"

_PASS = Outcome("pass")
_INSIDE = '"$BISECT_ROCM_STACK"/inside'
# --timeout is for runs. A framework takes up to a minute to start, and a large project hours to build.
_PROBE_TIME = 600.0
_BUILD_TIME = 6 * 3600.0
_NO_GPU = 3


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    log: Path
    timeout: float
    # A log of the good end, whose warnings are no failure.
    baseline: Path | None = None
    env: Mapping[str, str] | None = None


@dataclass(frozen=True)
class StepResult:
    step: StepName
    outcome: Outcome
    executed: Executed
    log: Path
    value: float | None = None


class StackSteps:
    def __init__(self, supply: ReleaseFiles, stack: Stack, folder: Path) -> None:
        self.supply, self.hunt, self.stack = supply, supply.hunt, stack
        self.workspace = Workspace(supply, folder)
        self._missing_code = MissingGpuCode(self.workspace)
        self.reproducer = self.hunt.journal.began.reproducer
        self._own = replace(stack, built_on=None)
        self._steps = self._plan_steps()
        self._done = 0
        self._gpu_unproven = False
        # What the steps before the run used of the tree.
        self._used: set[str] = set()
        # The files that its first run looked for in vain; None until that run.
        self._absent: list[str] | None = None

    @property
    def is_ready(self) -> bool:
        return self._done == len(self._steps)

    def run(self, request: RunRequest) -> StepResult:
        """The result of the run, or of a step before it that failed and so spent the bench."""
        while True:
            if failure := self.make_ready(request.log):
                return failure
            if result := self._attempt(self._own, "run", request):
                return result

    def make_ready(self, log: Path) -> StepResult | None:
        while not self.is_ready:
            stack, step = self._steps[self._done]
            timeout = _BUILD_TIME if step in ("setup", "build") else _PROBE_TIME
            result = self._attempt(
                stack, step, RunRequest(log=log.with_suffix(f".{step}.log"), timeout=timeout)
            )
            if result and result.outcome.name != "pass":
                return result
            if result:
                self._done += 1
                if step == "prepare" or (step == "probe" and not self._gpu_unproven):
                    result.log.unlink()
        self.workspace.enter(self._own)
        return None

    def sees_gpu(self, log: Path) -> bool:
        """Probe again, to learn whether the GPU itself still works. A set-up or a build is not repeated."""
        if not self._done:
            self._attempt(self._own, "prepare", RunRequest(log=log, timeout=_PROBE_TIME))
        self.workspace.enter(self._own)
        lacks_framework = self.hunt.options.setup and not self.is_ready
        body = watched(f"sh {_INSIDE}/probe.sh ''") if lacks_framework else self._body("probe")
        return self.workspace.execute(body, log, _PROBE_TIME).exit.code == 0

    def facts(self, libraries: tuple[str, ...], log: Path) -> dict[str, str]:
        """The versions of what the stack has besides ROCm, and the checksums of `libraries`."""
        failure = self.make_ready(log)
        if failure and failure.step == "prepare":
            return {}
        self.workspace.execute(f"sh {_INSIDE}/facts.sh {shlex.join(libraries)}", log, _PROBE_TIME)
        rows = (line.split("\t") for line in log.read_text(errors="replace").splitlines())
        return {row[0]: row[1] for row in rows if len(row) == 2}

    def _plan_steps(self) -> list[tuple[Stack, StepName]]:
        start: list[StepName] = ["prepare", "setup"] if self.hunt.options.setup else ["prepare"]
        probe: list[StepName] = ["probe"] if self.hunt.gpus else []
        build: list[StepName] = ["build"] if self.reproducer.build else []
        if builder := self.stack.built_on:
            return [
                *((builder, step) for step in start + build),
                *((self._own, step) for step in start + probe),
            ]
        return [(self._own, step) for step in start + probe + build]

    def _body(self, step: StepName, audited: bool = False) -> str:
        framework = shlex.quote(self.reproducer.framework or "")
        if step == "prepare":
            private = self.hunt.options.setup and not self.workspace.session.disposable
            return f"sh {_INSIDE}/prepare.sh {framework} {'private' if private else ''}"
        if step == "run":
            return watched(
                self.reproducer.command, measured=self.hunt.options.metric in MEASURED, audited=audited
            )
        commands = {"setup": self.hunt.options.setup, "build": self.reproducer.build}
        return watched(commands.get(step) or f"sh {_INSIDE}/probe.sh {framework}")

    def _attempt(self, stack: Stack, step: StepName, request: RunRequest) -> StepResult | None:
        """None if the step lacked something, and must be repeated."""
        workspace = self.workspace
        workspace.enter(stack)
        self.hunt.progress.working(f"{self.stack}: {step}")
        if step == "run" and self.hunt.options.metric:
            # Otherwise a stack's first run would pay for compiling kernels and its later ones would not.
            workspace.empty_kernel_caches()
        # A program may miss a data file without a word. Later runs and measured ones are left alone.
        audited = step == "run" and self._absent is None and not self.hunt.options.metric
        audited = audited and not stack.donor and self.supply.is_partial(stack.release)
        executed = workspace.execute(
            self._body(step, audited), request.log, request.timeout, request.env or {}
        )
        if audited:
            self._absent = absences_in(workspace.step / "audit", workspace.session.roots)
        outcome = self._classify(step, executed, request)
        if step != "prepare" and (wider := self._lacking(stack, step, executed.usage, outcome, request.log)):
            what = ", ".join(wider.asked) or "something that can't be traced to one package"
            self.hunt.progress.say(f"{self.stack}: the {step} lacked {what}; fetching, and trying again")
            self.supply.widen(wider)
            self._absent = None
            if wider.full and step == "run" and self.reproducer.build:
                # A build may have left out what it could not find.
                self._done = 0 if self.stack.built_on else len(self._steps) - 1
            return None
        if step in ("build", "run"):
            self._used.update(executed.usage.inside)
        if step == "probe" and outcome.name not in ("pass", "no_gpu"):
            # The crash may be the very bug, so the reproducer has its say. It just can't pass.
            self._gpu_unproven, outcome = True, _PASS
        outcome = self._distrust(step, executed.usage, outcome) or outcome
        if step == "run" and may_lack_gpu_code(outcome):
            outcome = replace(outcome, lacking_code=self._missing_code.in_last_command())
        value = self._value(executed, request.log) if step == "run" and outcome.name == "pass" else None
        return StepResult(step, outcome, executed, request.log, value)

    def _classify(self, step: StepName, executed: Executed, request: RunRequest) -> Outcome:
        ended, options, running = executed.exit, self.hunt.options, step == "run"
        if not running and ended.code == 0:
            return _PASS
        outcome = classify(
            request.log,
            exit_code=ended.code,
            timed_out=ended.timed_out,
            oom_killed=ended.oom_killed,
            bad_patterns=options.bad_pattern if running else (),
            good_patterns=options.good_pattern if running else (),
            # A run can stand as its own baseline only if it went to the end.
            baseline=None if request.baseline == request.log and ended.code != 0 else request.baseline,
            building=step == "build",
        )
        if step == "probe" and ended.code == _NO_GPU:
            said = request.log.read_text(errors="replace").strip().rpartition("\n")[2]
            hint = "Check that this release supports the GPU, and run `bisect-rocm doctor`."
            return Outcome(
                "no_gpu", said, said, "probe", "The stack does not see the GPU.", hint, outcome.excerpt
            )
        if step in ("prepare", "setup") and outcome.name != "skip":
            hint = "It runs as the image's own user." if self.workspace.base else ""
            what = "--setup" if step == "setup" else "Preparing the stack"
            return _void(f"{what} failed: {outcome.line or f'exit {ended.code}'}", hint, outcome)
        return outcome

    def _lacking(
        self, stack: Stack, step: StepName, usage: LoadedFiles, outcome: Outcome, log: Path
    ) -> Widened | None:
        if not any(self.supply.is_partial(version) for version in (stack.release, stack.donor) if version):
            return None  # nothing is left to fetch, so the log need not be read again
        complaints = complaints_in(log, self.workspace.session.roots)
        if outcome.name != "pass":
            complaints += worth_fetching(self.supply, self.workspace.tree, self._absent or ())
        wider = lacking(self.supply, stack, self.workspace.tree, usage, outcome, complaints, step == "run")
        # A reproducer that loads nothing from the tree can only be reading its files, which leaves no trace.
        unseen = step == "run" and not (usage.inside or usage.bundled or self.reproducer.build)
        if not wider and unseen and not stack.donor:
            return Widened(full=(stack.release,))
        return wider

    def _distrust(self, step: StepName, usage: LoadedFiles, outcome: Outcome) -> Outcome | None:
        """Why this outcome says nothing about the stack, if it does not."""
        if step not in ("build", "run"):
            return None
        if usage.outside:
            hint = (
                "Remove what leads there, such as an absolute path or an RPATH, or use a runner with images."
            )
            return _void(f"loaded {usage.outside[0]}, from a ROCm outside the stack", hint, outcome)
        lacked = [name for name in usage.missed if from_distribution(self.supply, self._own, name)]
        if lacked and outcome.name in ("environment", "build_error"):
            where = "the base image" if self.workspace.base else "this host"
            hint = "Install it from the distribution, or let a runner with images build a base that has it."
            return _void(f"{where} lacks {', '.join(lacked)}", hint, outcome)
        if step == "run" and self.stack.whole and self.stack.base:
            if outcome.name == "environment":
                return _void(f"does not work on this image: {outcome.signature}", outcome.hint, outcome)
            # A wheel's libraries are those of the image's release, whatever else comes from the tree.
            if (not self._used or any(map(in_wheel, usage.bundled))) and outcome.name != "skip":
                hint = "The framework carries its own ROCm, so only releases with an image can be tested."
                return _void(
                    "the packages that were put over the image were not the ROCm that ran", hint, outcome
                )
        if step == "run" and self._gpu_unproven and outcome.name == "pass":
            said = "the probe could not show that the stack sees the GPU"
            return Outcome(
                "no_gpu", said, said, VOID, "The run may have used the CPU.", "See the probe's log."
            )
        return None

    def _value(self, executed: Executed, log: Path) -> float | None:
        metric = self.hunt.options.metric
        if metric not in MEASURED:
            return last_number(log, metric) if metric else None
        measured = self.workspace.step / "measured"
        if not measured.exists() and metric == "memory":
            raise UsageError("--metric memory needs Python in the stack. Choose an image that has it.")
        seconds, memory = (
            map(float, measured.read_text().split()) if measured.exists() else (executed.seconds, 0)
        )
        return seconds if metric == "time" else memory


def _void(said: str, hint: str, seen: Outcome) -> Outcome:
    return Outcome(
        "environment", said, said, VOID, "The run says nothing about this stack.", hint, seen.excerpt
    )
