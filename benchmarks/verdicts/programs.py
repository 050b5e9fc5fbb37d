"""Play the user's program: say what one run on a stack prints, and how it ends."""

import math
from dataclasses import dataclass, replace

from benchmarks.verdicts import wordings as w
from benchmarks.verdicts.generate import HIP
from benchmarks.verdicts.history import SUITES, Bug

SIGNALS = {w.SEGV: ("Segmentation fault", "SIGSEGV"), w.ABRT: ("Aborted", "SIGABRT")}
RULE = "-" * 70


@dataclass(frozen=True)
class Ending:
    """What a run printed, and how it ended."""

    lines: list[str]
    code: int | None  # None is a hang
    share: float = 1.0  # of a whole run's time


def play(history, stack, rocm, rng, accident=None):
    """Run the program once. `accident` is the symptom of an outage, while there is one."""
    return _Run(history, stack, rocm, rng).play(accident)


def metric_pattern(program):
    return r"([\d.]+) tokens/s" if program.throughput else r"([\d.]+) ms"


class _Run:
    def __init__(self, history, stack, rocm, rng):
        self.history, self.program, self.stack, self.rocm, self.rng = (
            history,
            history.program,
            stack,
            rocm,
            rng,
        )
        bugs = (*history.bugs, *filter(None, [history.stray]))
        self.striking = [bug for bug in bugs if bug.is_in(stack) and rng.random() < bug.rate]

    def play(self, accident):
        stray = next((bug.symptom for bug in self.striking if bug.symptom in w.ACCIDENTS), None)
        if early := self._obstacle() or accident or stray:
            ending = Ending([self._fill(early.text)], early.code, 0.02)
            # The wrapper script that skips a release does so before it starts the launcher.
            return ending if early.outcome == "skip" else self._launched(ending)
        ending = self._suite() if self.program.kind in SUITES else self._plain()
        noise = [
            self._fill(line)
            for line, name, span, rate in self.program.noise
            if self.stack[name] in span and self.rng.random() < rate
        ]
        return self._launched(replace(ending, lines=noise + ending.lines))

    def _obstacle(self):
        if self.history.new_symbol:
            library, position = self.history.new_symbol
            is_new = {name: (self.stack[name] >= position) != self.history.fix for name in (library, HIP)}
            if is_new[library] and not is_new[HIP]:
                return w.NO_SYMBOL
        return next((each.symptom for each in self.history.obstacles if each.is_in(self.stack)), None)

    def _fill(self, text):
        rng, library = self.rng, self.program.libraries[-1]
        number, value, address = (
            rng.randint(2, 4000),
            f"{rng.uniform(0.01, 0.9):.4f}",
            hex(rng.getrandbits(47)),
        )
        return text.format(n=number, x=value, hex=address, rocm=self.rocm, library=library)

    def _said(self, symptom):
        return self._fill(symptom.text).splitlines()

    def _plain(self):
        program, lines, nan = self.program, ["Using device 0: AMD Radeon Graphics"], False
        name = "loss" if program.kind == "python" else "residual"
        for step, phase in enumerate(program.steps):
            here = [bug.symptom for bug in self.striking if bug.step == step]
            if fatal := next((symptom for symptom in here if symptom.fatal), None):
                trace = self._traceback(phase) if fatal.raised else []
                return Ending(
                    lines + trace + self._said(fatal), fatal.code, (step + 0.5) / len(program.steps)
                )
            nan = nan or w.NAN in here
            value = "nan" if nan else self._fill("{x}")
            if not program.quiet:
                lines.append(f"{phase} done in {self._fill('{x}')} s, {name} = {value}")
        lines.append(f"final {name}: {value}")
        if program.kind == "benchmark":
            lines += self._measurements()
        verdicts = list(dict.fromkeys(bug.symptom for bug in self.striking if bug.symptom.text))
        lines += [line for symptom in verdicts for line in self._said(symptom)] or ["finished"]
        return Ending(lines, max((symptom.code for symptom in verdicts), default=0))

    def _traceback(self, phase):
        return [
            "Traceback (most recent call last):",
            '  File "/src/train.py", line 212, in <module>',
            f"    {phase}(model, batch)",
            f'  File "/src/train.py", line {20 * self.program.steps.index(phase) + 31}, in {phase}',
            f"    result = model.{phase}(batch)",
        ]

    def _measurements(self):
        """Print a row for each workload. The bugs slow one of them."""
        program, lines = self.program, []
        for row, name in enumerate(("prompt", "generation", "embedding")[: program.rows]):
            slowed = row == self.history.bugs[0].step % program.rows
            factor = math.prod(
                bug.slows_by(self.stack) for bug in self.striking if slowed and bug.symptom is w.SLOW
            )
            time = 40 * (row + 1) * factor * self.rng.lognormvariate(0, program.spread)
            lines.append(
                f"{name}: {50_000 / time:.2f} tokens/s" if program.throughput else f"{name}: {time:.3f} ms"
            )
        return lines

    def _suite(self):
        """Run the tests in order, until one takes the process down."""
        program, results = self.program, []
        check = (w.PYTHON_CHECKS if program.kind in ("pytest", "unittest") else w.NATIVE_CHECKS)[0]
        unsound = [
            Bug({}, check, step) for step, rate in program.unsound_tests.items() if self.rng.random() < rate
        ]
        write = getattr(self, f"_{program.kind}")
        for step, test in enumerate(program.steps):
            bug = next((bug for bug in self.striking + unsound if bug.step == step), None)
            if bug and self.history.is_fatal(bug):
                lines = (
                    write(results, test) + self._said(bug.symptom) + self._fault_handler(test, bug.symptom)
                )
                return Ending(lines, bug.symptom.code, (step + 0.5) / len(program.steps))
            results.append((test, bug and bug.symptom))
        failed = any(symptom for _, symptom in results)
        return Ending(write(results, None), (8 if program.kind == "ctest" else 1) * failed)

    def _fault_handler(self, test, symptom):
        if self.program.kind != "pytest" or symptom.code not in SIGNALS:
            return []
        return [
            f"Fatal Python error: {SIGNALS[symptom.code][0]}",
            "",
            self._fill("Current thread {hex} (most recent call first):"),
            f'  File "/src/test_ops.py", line {_line_of(self.program, test)} in test_{test}',
            '  File "/usr/lib/python3/dist-packages/_pytest/python.py", line 194 in pytest_pyfunc_call',
        ]

    # Each of the four writers takes the results so far, and the test that is running if the process dies.

    def _pytest(self, results, running):
        total, failed = len(self.program.steps), [(test, symptom) for test, symptom in results if symptom]
        lines = [" test session starts ".center(80, "="), f"collected {total} items", ""]
        if self.program.quiet:
            dots = "".join("F" if symptom else "." for _, symptom in results)
            lines.append(f"test_ops.py {dots}" + ("" if running else "    [100%]"))
        else:
            for done, (test, symptom) in enumerate(results, 1):
                said = "FAILED" if symptom else "PASSED"
                lines.append(f"test_ops.py::test_{test} {said}    [{100 * done // total:3}%]")
            lines += [f"test_ops.py::test_{running} "] if running else []
        if running:
            return lines
        summary = [" short test summary info ".center(80, "=")] if failed else []
        lines += ["", " FAILURES ".center(80, "=")] if failed else []
        for test, symptom in failed:
            said = self._fill(symptom.text)
            lines += [f" test_{test} ".center(80, "_"), "", f"    def test_{test}():"]
            lines += [f">       check(ops.{test}(x), expected)", f"E       {said}", ""]
            lines.append(f"test_ops.py:{_line_of(self.program, test)}: {said.partition(':')[0]}")
            summary.append(f"FAILED test_ops.py::test_{test} - {said}")
        counts = f"{len(failed)} failed, " * bool(failed) + f"{total - len(failed)} passed"
        return [*lines, *summary, self._fill(f" {counts} in {{x}}s ").center(80, "=")]

    def _unittest(self, results, running):
        def word(symptom):
            return "ok" if not symptom else "FAIL" if symptom.text.startswith("Assertion") else "ERROR"

        def title(test):
            return f"test_{test} (test_ops.Ops.test_{test})"

        if self.program.quiet:
            lines = ["".join(word(symptom)[0] if symptom else "." for _, symptom in results)]
        else:
            lines = [f"{title(test)} ... {word(symptom)}" for test, symptom in results]
            lines += [f"{title(running)} ... "] if running else []
        if running:
            return lines
        for test, symptom in results:
            if symptom:
                lines += [
                    "=" * 70,
                    f"{word(symptom)}: {title(test)}",
                    RULE,
                    "Traceback (most recent call last):",
                ]
                lines.append(
                    f'  File "/src/test_ops.py", line {_line_of(self.program, test)}, in test_{test}'
                )
                lines += [f"    self.check(ops.{test}(x), expected)", *self._said(symptom), ""]
        words = [word(symptom) for _, symptom in results]
        counts = [
            f"{name}={words.count(w)}"
            for name, w in (("failures", "FAIL"), ("errors", "ERROR"))
            if w in words
        ]
        verdict = f"FAILED ({', '.join(counts)})" if counts else "OK"
        return [*lines, RULE, self._fill(f"Ran {len(results)} tests in {{x}}s"), "", verdict]

    def _gtest(self, results, running):
        total, failed = len(self.program.steps), [test for test, symptom in results if symptom]
        lines = [
            f"[==========] Running {total} tests from 1 test suite.",
            f"[----------] {total} tests from Ops",
        ]
        for test, symptom in results:
            lines.append(f"[ RUN      ] Ops.{test}")
            lines += ["/src/near.hpp:41: Failure", *self._said(symptom)] if symptom else []
            lines.append(self._fill(f"[{'  FAILED  ' if symptom else '       OK '}] Ops.{test} ({{n}} ms)"))
        if running:
            return [*lines, f"[ RUN      ] Ops.{running}"]
        lines.append(self._fill(f"[==========] {total} tests from 1 test suite ran. ({{n}} ms total)"))
        lines.append(f"[  PASSED  ] {total - len(failed)} tests.")
        if failed:
            tests = "test" if len(failed) == 1 else "tests"
            lines.append(f"[  FAILED  ] {len(failed)} {tests}, listed below:")
            lines += [
                *(f"[  FAILED  ] Ops.{test}" for test in failed),
                "",
                f" {len(failed)} FAILED {tests.upper()}",
            ]
        return lines

    def _ctest(self, results, running):
        endings = {
            w.SEGV: ("***Exception: SegFault", "SEGFAULT"),
            w.ABRT: ("Subprocess aborted***Exception:", "Subprocess aborted"),
            None: ("***Timeout", "Timeout"),
        }
        total, lines, failed = len(results), ["Test project /src/build"], []
        for number, (test, symptom) in enumerate(results, 1):
            said, listed = (
                endings.get(symptom.code, ("***Failed", "Failed")) if symptom else ("   Passed", "")
            )
            lines.append(f"    Start {number}: test_{test}")
            row = f"{number}/{total} Test #{number}: {f'test_{test} ':.<30}{said}"
            lines.append(f"{row}    {self.rng.random():.2f} sec")
            if symptom:
                lines += self._said(symptom)
                failed.append(f"\t{number:3} - test_{test} ({listed})")
        lines += [
            "",
            f"{100 - 100 * len(failed) // total}% tests passed, {len(failed)} tests failed out of {total}",
        ]
        lines += ["", self._fill("Total Test time (real) =   {x} sec")]
        return lines + (
            ["", "The following tests FAILED:", *failed, "Errors while running CTest"] if failed else []
        )

    def _launched(self, ending):
        """Add what the launcher, or else the shell, says of a program that failed."""
        if not ending.code:
            return ending
        code, rank, pid = ending.code, self.rng.randrange(4), self.rng.randint(1000, 99999)
        said, signal = SIGNALS.get(code, ("", ""))
        launcher = self.program.launcher
        if launcher == "make":
            footer, code = (
                [f"make: *** [Makefile:12: check] {f'{said} (core dumped)' if said else f'Error {code}'}"],
                2,
            )
        elif launcher == "srun":
            how = f"{said} (core dumped)" if said else f"Exited with exit code {code}"
            footer = [f"srun: error: node{rank:02}: task {rank}: {how}", f"srun: Terminating StepId={pid}.0"]
        elif launcher == "mpirun":
            footer = [RULE, "Primary job  terminated normally, but 1 process returned"]
            footer += ["a non-zero exit code. Per user-direction, the job has been aborted.", RULE, RULE]
            if said:
                who = f"process rank {rank} with PID {pid} on node node{rank:02}"
                footer += [f"mpirun noticed that {who} exited on signal {code - 128} ({said}).", RULE]
            else:
                footer += [
                    "mpirun detected that one or more processes exited with non-zero status, thus causing"
                ]
                footer += ["the job to be terminated. The first process to do so was:", ""]
                footer += [f"  Process name: [[{pid},1],{rank}]", f"  Exit code:    {code}", RULE]
        elif launcher == "torchrun":
            footer, code = _torchrun_footer(128 - code if said else code, signal, rank, pid), 1
        else:
            footer = [f"run.sh: line 2: {pid} {said}      (core dumped) ./app"] if said else []
        return replace(ending, lines=ending.lines + footer, code=code)


def _line_of(program, test):
    return 12 * program.steps.index(test) + 17


def _torchrun_footer(code, signal, rank, pid):
    where = f"0902 15:10:48.626000 {pid - 9} torch/distributed/elastic/multiprocessing/api.py"
    advice = "To enable traceback see: https://pytorch.org/docs/stable/elastic/errors.html"
    return [
        f"W{where}:900] Sending process {pid + 1} closing signal SIGTERM",
        f"E{where}:874] failed (exitcode: {code}) local_rank: {rank} (pid: {pid}) of binary: /bin/python3",
        "Traceback (most recent call last):",
        '  File "/usr/bin/torchrun", line 8, in <module>',
        "    sys.exit(main())",
        '  File "/venv/site-packages/torch/distributed/launcher/api.py", line 270, in launch_agent',
        "    raise ChildFailedError(",
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
        "=" * 60,
        "train.py FAILED",
        "-" * 60,
        "Failures:",
        "  <NO_OTHER_FAILURES>",
        "-" * 60,
        "Root Cause (first observed failure):",
        "[0]:",
        f"  rank      : {rank} (local_rank: {rank})",
        f"  exitcode  : {code} (pid: {pid})",
        "  error_file: <N/A>",
        f"  traceback : {f'Signal {-code} ({signal}) received by PID {pid}' if signal else advice}",
        "=" * 60,
    ]
