"""The steps that lead to a run on one stack: prepare, set up, probe and build once, then run at will."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from bisect_rocm.components.wheel_layout import in_wheel
from bisect_rocm.journal.records import StepName, Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab import setup_pins
from bisect_rocm.lab.loads import LoadedFiles
from bisect_rocm.lab.missing_files import (
    absences_in,
    complaints_in,
    from_distribution,
    lacking,
    worth_fetching,
)
from bisect_rocm.lab.missing_gpu_code import MissingGpuCode
from bisect_rocm.lab.no_tests import if_no_test_ran
from bisect_rocm.lab.old_output import OldOutput, did_nothing, drop_build_records
from bisect_rocm.lab.scripts.command import BUILD_LAUNCHES, watched
from bisect_rocm.lab.workspace import Executed, Workspace
from bisect_rocm.outcomes import Outcome, Quantity, classify, may_lack_gpu_code
from bisect_rocm.outcomes.outcome import means_no_gpu_code
from bisect_rocm.processes import output
from bisect_rocm.quantities import show_size
from bisect_rocm.sources.source import Delivery
from bisect_rocm.stacks.wheel_tree import has_wheels
from bisect_rocm.verdicts.failures import PASS, VOID
from bisect_rocm.verdicts.measure import Measure

_INSIDE = '"$BISECT_ROCM_STACK"/inside'
# --timeout is for runs. A framework takes up to a minute to start, and a large project hours to build.
_PROBE_TIME = 600.0
_BUILD_TIME = 6 * 3600.0
_NO_GPU = 3
_MODULES = {"vllm": "torch", "jax": "jax; jax.devices()"}
_HARDWARE = re.compile(r"\b(GPU|driver|firmware|card|hardware)\b")


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """How to run one command."""

    log: Path
    timeout: float
    # A log of the good end, whose warnings are no failure.
    baseline: Path | None = None
    env: Mapping[str, str] | None = None


@dataclass(frozen=True)
class StepResult:
    """How one step ended."""

    step: StepName
    outcome: Outcome
    executed: Executed
    log: Path
    value: float | None = None
    rows: dict[str, Quantity] = field(default_factory=dict)


class StackSteps:
    """Takes one stack through its steps, and repeats any that lacked a package which can be fetched."""

    def __init__(self, stack: Stack, workspace: Workspace, measure: Measure | None) -> None:
        self.stack, self.workspace, self._measure = stack, workspace, measure
        self._resources, self._files = workspace.resources, workspace.files
        self._missing_code = MissingGpuCode(workspace)
        self.reproducer = workspace.journal.began.reproducer
        self._own = replace(stack, built_on=None)
        self._steps = self._plan_steps()
        self._done = 0
        self._gpu_unproven = False
        self._failed = False  # whether its last run did
        # What the steps before the run used of the tree.
        self._used: set[str] = set()
        # The files that its first run looked for in vain; None until that run.
        self._absent: list[str] | None = None
        # Whether the build made nothing, even when it was redone, in a folder that may hold old output.
        self.build_was_idle = False
        self._cmake_caches: list[str] = []

    @property
    def is_ready(self) -> bool:
        return self._done == len(self._steps)

    @property
    def saw_gpu(self) -> bool:
        return self.is_ready and not self._gpu_unproven

    def run(self, request: RunRequest) -> StepResult:
        """Run the reproducer. If a step before it fails, that is the result, and this object is spent."""
        while True:
            if failure := self.make_ready(request.log):
                return failure
            if not self.workspace.rewind():
                self._resources.progress.say(f"{self.stack}: its folder can't be restored; starting it anew")
                self._start_over()
            elif result := self._attempt(self._own, "run", request):
                return result

    def make_ready(self, log: Path) -> StepResult | None:
        """Do the steps before the run that are still to do. The result is that of one which failed."""
        while not self.is_ready:
            stack, step = self._steps[self._done]
            timeout = _BUILD_TIME if step in ("setup", "build") else _PROBE_TIME
            request = RunRequest(log=log.with_suffix(f".{step}.log"), timeout=timeout)
            if not self._done and self._builds():
                self._cmake_caches += drop_build_records(self.workspace.folder / "work")
            result = self._build(stack, request) if step == "build" else self._attempt(stack, step, request)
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
        lacks_framework = self._resources.options.setup and not self.is_ready
        body = watched(f"sh {_INSIDE}/probe.sh ''") if lacks_framework else self._body("probe")
        return self.workspace.execute(body, log, _PROBE_TIME).exit.code == 0

    def facts(self, libraries: tuple[str, ...], log: Path) -> dict[str, str]:
        """List the versions of what the stack has besides ROCm, and the checksums of `libraries`."""
        failure = self.make_ready(log)
        if failure and failure.step == "prepare":
            return {}
        self.workspace.execute(f"sh {_INSIDE}/facts.sh {shlex.join(libraries)}", log, _PROBE_TIME)
        return _table_in(log)

    def checksums(self, libraries: Iterable[str]) -> dict[str, str]:
        """Tell libraries apart by their sizes and their ends, since a framework's are gigabytes."""
        log = self.workspace.root / "checksums.log"
        each = 'echo "${f##*/}\t$({ wc -c <"$f"; head -c 4000000 "$f"; tail -c 4000000 "$f"; } | cksum)"'
        self.workspace.execute(f"for f in {shlex.join(libraries)}; do {each}; done", log, _PROBE_TIME)
        return _table_in(log)

    @property
    def _has_own_wheels(self) -> bool:
        """Whether the tree is of wheels from an index, and not from an image or an environment."""
        composed = self._files.source(self.stack.release).delivery is Delivery.COMPOSED
        return composed and has_wheels(self.workspace.tree.files)

    @property
    def _holds_framework(self) -> bool:
        planned = self.workspace.journal.planned(self.stack.release)
        return self.stack.whole and planned.own_framework is not None

    def _start_over(self) -> None:
        self.workspace.start_over()
        self._done, self._cmake_caches = 0, []

    def _builds(self) -> bool:
        commands = f"{self._resources.options.setup} {self.reproducer.command}"
        return bool(self.reproducer.build or re.search(r"\b(c?make|ninja)\b", commands))

    def _build(self, stack: Stack, request: RunRequest) -> StepResult:
        """Build, and do so again without any old output that the build has relied on."""
        checkpoint = self.workspace.checkpoint
        before = checkpoint.written()

        def build(env: Mapping[str, str] | None = None) -> tuple[StepResult, bool]:
            while not (result := self._attempt(stack, "build", replace(request, env=env))):
                pass
            written = [path for path, state in checkpoint.written().items() if state != before.get(path)]
            return result, did_nothing(written, result.executed.loaded.inside)

        result, idle = build()
        left_out = self._cmake_caches
        if result.outcome.name == "pass":
            command = self.reproducer.build or ""
            old = OldOutput(self.workspace.folder, checkpoint.untouched(), command, request.log, idle=idle)
            kept = old.compiled - old.paths
            if idle or old.paths:
                self._resources.progress.say(
                    f"{self.stack}: the build may rest on old output; building again"
                )
                flags = self._resources.values.env.get("MAKEFLAGS", "")
                env = {"MAKEFLAGS": f"{flags} --always-make".strip()} if idle else None
                old.set_aside()
                result, idle = build(env)
                while result.outcome.name != "pass" and (needed := old.missed_in(request.log)):
                    old.put_back(needed)
                    before = checkpoint.written()
                    result, idle = build(env)
                left_out = [*left_out, *sorted(path.removeprefix("work/") for path in old.paths)]
                kept |= {
                    path for path in old.paths & old.compiled if not (self.workspace.folder / path).exists()
                }
                old.put_back(old.paths)
            if kept and result.outcome.name == "pass" and (error := _ignored_error(request.log, min(kept))):
                return replace(result, outcome=error)
            self.build_was_idle = idle and old.may_exist
        if result.outcome.name == "pass" or not left_out:
            return result
        hint = (
            f"The reproducer's folder holds old build output, such as {left_out[0]}, which this build had to "
            "do without. Give --build a command that works in a clean folder, with any configuring."
        )
        return replace(result, outcome=replace(result.outcome, hint=f"{result.outcome.hint} {hint}".strip()))

    def _plan_steps(self) -> list[tuple[Stack, StepName]]:
        start: list[StepName] = ["prepare", "setup"] if self._resources.options.setup else ["prepare"]
        probe: list[StepName] = ["probe"] if self._resources.gpus or self._holds_framework else []
        build: list[StepName] = ["build"] if self.reproducer.build else []
        if builder := self.stack.built_on:
            return [
                *((builder, step) for step in start + build),
                *((self._own, step) for step in start + probe),
            ]
        return [(self._own, step) for step in start + probe + build]

    def _body(self, step: StepName, audited: bool = False) -> str:
        framework = shlex.quote(self.reproducer.framework or "")
        on_host = not self.workspace.base
        if step == "prepare":
            shares_python = not self.workspace.session.disposable or self._has_own_wheels
            private = self._resources.options.setup and shares_python
            first = BUILD_LAUNCHES if on_host else ""
            module = "pytest" if self.reproducer.uses_pytest and not self.reproducer.framework else framework
            return f"{first}sh {_INSIDE}/prepare.sh {module} {'private' if private else ''}"
        if step == "run":
            measured = self._measure is not None and not self._measure.is_printed
            command, awaits = self.reproducer.command, bool(self._resources.options.until)
            return watched(command, measured=measured, audited=audited, launches=on_host, promptly=awaits)
        if step == "setup" and self._has_own_wheels:
            return setup_pins.constrain(self.workspace) + watched(self._resources.options.setup or "")
        if step == "probe" and not self._resources.gpus:
            return watched(f'"$BISECT_ROCM_PYTHON" -c "import {_MODULES.get(framework, framework)}"')
        commands = {"setup": self._resources.options.setup, "build": self.reproducer.build}
        return watched(commands.get(step) or f"sh {_INSIDE}/probe.sh {framework}")

    def _attempt(self, stack: Stack, step: StepName, request: RunRequest) -> StepResult | None:
        """Do one step. None means that it lacked something, and must be repeated."""
        workspace = self.workspace
        workspace.enter(stack)
        self._resources.progress.working(f"{self.stack}: {step}")
        if step == "run" and (self._measure or self._failed):
            # Otherwise only a stack's first run would pay for compiling kernels, or could fail in doing so.
            workspace.empty_kernel_caches()
        # A program may miss a data file without a word. Later runs and measured ones are left alone.
        audited = step == "run" and self._absent is None and not self._measure
        audited = audited and not stack.donor and self._files.is_partial(stack.release)
        until = (self._resources.options.until or "") if step == "run" else ""
        executed = workspace.execute(
            self._body(step, audited), request.log, request.timeout, request.env or {}, until
        )
        if audited:
            self._absent = absences_in(workspace.step / "audit", workspace.session.roots)
        outcome = self._classify(step, executed, request)
        if step != "prepare" and (wider := self._lacking(stack, step, executed.loaded, outcome, request.log)):
            what = ", ".join(wider.asked) or "something that can't be traced to one package"
            self._resources.progress.say(
                f"{self.stack}: the {step} lacked {what}; fetching, and trying again"
            )
            self._files.widen(wider)
            self._absent = None
            if wider.full and step == "run" and self.reproducer.build:
                self._start_over()  # a build may have left out what it could not find
            return None
        if step in ("build", "run"):
            self._used.update(executed.loaded.inside)
        if step == "setup" and self._has_own_wheels and outcome.name == "pass":
            setup_pins.remember(workspace)
        if step == "probe" and outcome.name != "pass" and self._holds_framework:
            outcome = _void(f"the held framework does not load: {outcome.line}", "", outcome)
        elif step == "probe" and outcome.name not in ("pass", "no_gpu"):
            # The crash may be the very bug, so the reproducer has its say. It just can't pass.
            self._gpu_unproven, outcome = True, PASS
        outcome = self._distrust(step, executed.loaded, outcome) or outcome
        if step == "run":
            self._failed = outcome.name != "pass"
        if step == "run" and may_lack_gpu_code(outcome):
            outcome = replace(outcome, lacking_code=self._missing_code.in_last_command())
        value, rows = None, {}
        if self._measure and step == "run" and outcome.name == "pass":
            value = self._measure.read(request.log, workspace.step / "measured", executed.seconds)
            rows = self._measure.rows(request.log)
        return StepResult(step, outcome, executed, request.log, value, rows)

    def _classify(self, step: StepName, executed: Executed, request: RunRequest) -> Outcome:
        ended, options, running = executed.exit, self._resources.options, step == "run"
        if not running and ended.code == 0:
            return PASS
        outcome = classify(
            request.log,
            exit_code=ended.code,
            timed_out=ended.timed_out,
            oom_killed=ended.oom_killed,
            bad_patterns=options.bad_pattern if running else (),
            good_patterns=options.required_output if running else (),
            # A run can stand as its own baseline only if it went to the end.
            baseline=None if request.baseline == request.log and ended.code != 0 else request.baseline,
            building=step == "build",
        )
        if ended.flooded and outcome.name != "gpu_fault":
            outcome = _flooded(step, outcome)
        if running and self.reproducer.uses_pytest:
            outcome = if_no_test_ran(request.log, ended.code, outcome) or outcome
        if outcome.rule == "good-pattern" and not options.good_pattern:
            explanation = "The program exited before any line matched --until."
            outcome = replace(outcome, explanation=explanation)
        if running and options.until and outcome.rule == "timeout":
            hint = "No line matched --until in that time. Compare it with the log, or raise --timeout."
            outcome = replace(outcome, hint=hint)
        if options.gpu == "none":
            outcome = _without_a_gpu(outcome)
        if step == "probe" and ended.code == _NO_GPU:
            said = request.log.read_text(errors="replace").strip().rpartition("\n")[2]
            hint = "Check that this release supports the GPU, and run `bisect-rocm doctor`."
            return Outcome(
                "no_gpu", said, said, "probe", "The stack does not see the GPU.", hint, outcome.excerpt
            )
        if step in ("prepare", "setup") and outcome.name != "skip":
            hint = "It runs as the image's own user." if self.workspace.base else ""
            if self._has_own_wheels and b"(constraint)" in request.log.read_bytes():
                hint = setup_pins.CONFLICT_HINT
            what = "--setup" if step == "setup" else "Preparing the stack"
            return _void(f"{what} failed: {outcome.line or f'exit {ended.code}'}", hint, outcome)
        return outcome

    def _lacking(
        self, stack: Stack, step: StepName, loaded: LoadedFiles, outcome: Outcome, log: Path
    ) -> Widened | None:
        if not any(self._files.is_partial(version) for version in (stack.release, stack.donor) if version):
            return None  # nothing is left to fetch, so the log need not be read again
        complaints = complaints_in(log, self.workspace.session.roots)
        complaints += filter(self._files.was_left_out, self._absent or ())  # it may be read, and never loaded
        if outcome.name != "pass":
            complaints += worth_fetching(self._files, self.workspace.tree, self._absent or ())
        journal, tree = self.workspace.journal, self.workspace.tree
        wider = lacking(self._files, journal, stack, tree, loaded, outcome, complaints, step == "run")
        # A reproducer that loads nothing from the tree can only be reading its files, which leaves no trace.
        unseen = step == "run" and not (loaded.inside or loaded.bundled or self.reproducer.build)
        if not wider and unseen and not stack.donor:
            return Widened(full=(stack.release,))
        return wider

    def _distrust(self, step: StepName, loaded: LoadedFiles, outcome: Outcome) -> Outcome | None:
        """Say why this outcome says nothing about the stack, if it does not."""
        if step not in ("build", "run"):
            return None
        if loaded.outside:
            hint = (
                "Remove what leads there, such as an absolute path or an RPATH, or use a runner with images."
            )
            if in_wheel(loaded.outside[0]):
                hint = "Take it out of LD_LIBRARY_PATH, and add to PYTHONPATH without replacing it."
            return _void(f"loaded {loaded.outside[0]}, from a ROCm outside the stack", hint, outcome)
        lacked = [name for name in loaded.missed if from_distribution(self._files, self._own, name)]
        if lacked and outcome.name in ("environment", "build_error"):
            where = "the base image" if self.workspace.base else "this host"
            hint = "Install it from the distribution, or let a runner with images build a base that has it."
            return _void(f"{where} lacks {', '.join(lacked)}", hint, outcome)
        if step == "run" and self.stack.whole and self.stack.base:
            if outcome.name == "environment":
                return _void(f"does not work on this image: {outcome.signature}", outcome.hint, outcome)
            # A wheel's libraries are those of the image's release, whatever else comes from the tree.
            if (not self._used or any(map(in_wheel, loaded.bundled))) and outcome.name != "skip":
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


def _ignored_error(log: Path, old: str) -> Outcome | None:
    """Find an error in the log of a build that exited with 0, and left a compiled file of the user's."""
    seen = classify(log, exit_code=None, building=True)
    hint = (
        f"The build exited with 0 after this error, and left your {old.removeprefix('work/')} in place. "
        "Start the build script with `set -e`, and remove old output from the reproducer's folder."
    )
    return replace(seen, hint=hint) if seen.name == "build_error" else None


def _table_in(log: Path) -> dict[str, str]:
    rows = (line.split("\t") for line in log.read_text(errors="replace").splitlines())
    return {row[0]: row[1] for row in rows if len(row) == 2}


def _without_a_gpu(outcome: Outcome) -> Outcome:
    """Take out advice about a GPU that the hunt was told not to use."""
    if outcome.name == "no_gpu":
        return replace(outcome, hint="This hunt has --gpu none. Leave that out if the reproducer needs one.")
    if _HARDWARE.search(outcome.hint) and not means_no_gpu_code(outcome):
        return replace(outcome, hint="")
    return outcome


def _flooded(step: StepName, seen: Outcome) -> Outcome:
    said = f"printed more than the limit of {show_size(output.LOG_LIMIT)}"
    explanation = "The command was stopped because its log outgrew the limit. It did not time out."
    hint = "Look in the log for a loop that prints without end, or make the reproducer print less."
    name = "build_error" if step == "build" else "error"
    return Outcome(name, said, said, "log-limit", explanation, hint, seen.excerpt)


def _void(said: str, hint: str, seen: Outcome) -> Outcome:
    return Outcome(
        "environment", said, said, VOID, "The run says nothing about this stack.", hint, seen.excerpt
    )
