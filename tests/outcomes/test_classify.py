import json

import pytest
import typer
from typer.testing import CliRunner

from bisect_rocm.cli.classify import classify as command
from bisect_rocm.errors import UsageError
from bisect_rocm.outcomes import Outcome, check_patterns, classify, means_no_gpu_code, same_failure
from bisect_rocm.outcomes.rules import load_rules

FAULT = "Memory access fault by GPU node-3 (Agent handle: 0x55aa) on address 0x7f00. Reason: Unknown."
OLD_NO_CODE = (
    '/src/hip_code_object.cpp:92: guarantee(false && "hipErrorNoBinaryForGpu: '
    "Coudn't find binary for current devices!\")"
)
NEW_NO_CODE = '"hipErrorNoBinaryForGpu: Unable to find code object for all current devices!"'
NO_LIBRARY = "libfoo.so.2: cannot open shared object file: No such file or directory"
CAST = "draw.py:7: RuntimeWarning: invalid value encountered in cast"


@pytest.fixture
def run(tmp_path):
    def run(text, exit_code=0, good=None, **options):
        (tmp_path / "run.log").write_text(text + "\n")
        if good is not None:
            options["baseline"] = tmp_path / "good.log"
            options["baseline"].write_text(good + "\n")
        return classify(tmp_path / "run.log", exit_code=exit_code, **options)

    return run


@pytest.mark.parametrize(
    "line",
    [
        *("result = nan", "-nan", "nan", "loss: NaN", "[nan nan]", "sum=inf", "x = -nan(ind)", "-nan(ind)"),
        *('{"loss": NaN}', '{"loss": Infinity}', "step 4 loss nan", "1.5 nan 2.5", "3,nan,0.1", "c[3] = inf"),
        *("\x1b[31mloss\x1b[0m=\x1b[1mnan\x1b[0m", "loss=1\rloss=nan\rloss=2", "tensor([1., inf])", "inf"),
        *("max error = inf", "the loss is nan", "has nan: True", "NaN detected in layer 3", "nan count: 4"),
        *("best_loss=inf loss=nan", "[1]nan,[2]nan,", "| 3 | nan | 0.1 |", "result: -inf", "val = (nan,nan)"),
        *(
            "expected 1.0, got nan",
            "checksum nan",
            "foo: nan",
            "loss=nan lr=0.1",
            "ValueError: Input contains NaN",
        ),
    ],
)
def test_values_that_are_not_finite(run, line):
    assert run(f"start\n{line}\ndone").name == "nan"


@pytest.mark.parametrize(
    "line",
    [
        *(
            "best_loss = inf",
            "has nan: False",
            "no NaN found",
            "nan count: 0",
            "NaN: 0, Inf: 0",
            "banana nano",
        ),
        *("--no-nan-check", "timeout=inf", "max_norm: inf", "val_loss improved from inf to 0.3", "[INF] up"),
        *("Checking for NaN", "NaN check passed", "equal_nan=True", "Box(-inf, inf, (3,))", "range [0, inf]"),
        *(
            "0 ms (-nan ms per token, inf tokens per second)",
            "found 0 NaN values",
            "inf norm: 0.1",
            "PSNR: inf",
        ),
        *(
            "NaN detected: False",
            "test_a.py::test_b[nan] PASSED",
            "output does not contain NaN",
            "/data/nan/x",
        ),
        *("INFO: NaN guard is on", "best val loss: inf", "tensor([0., -inf])", "FAILED: 0", "fill_value=nan"),
        *("12 passed, 0 failed", f"plugin: {NO_LIBRARY}", "Aborted requests: 0", "Using device: cuda"),
        *("isnan(x) = 0", "min_loss=inf", "L-inf error: 1e-7", "NaNs found: 0", "lr=0.1 error=0.2"),
    ],
)
def test_look_alikes_pass(run, line):
    assert run(f"start\n{line}\ndone").name == "pass"


@pytest.mark.parametrize(
    ("text", "exit_code", "options", "name"),
    [
        ("", -6, {}, "abort"),
        ("", 139, {}, "segfault"),
        ("", 137, {}, "oom"),
        ("", 137, {"oom_killed": False}, "error"),
        ("", 137, {"timed_out": True}, "hang"),
        ("", 1, {"oom_killed": True}, "oom"),
        ("", 127, {}, "environment"),
        ("worker failed (exitcode: -6) local_rank: 0", 1, {}, "abort"),
        ("clang: a.cpp:1: f: Assertion `x' failed.\nclang: error: it crashed", 1, {}, "build_error"),
        ("initial residual = nan", 0, {}, "nan"),
        ("after clip: array([nan])", 0, {}, "nan"),
        ("loss: nan", 125, {}, "skip"),
        ("loss: nan", 134, {}, "abort"),
        ("loss: nan\nValueError: bad", 1, {}, "nan"),
        (f"loss: nan\n{FAULT}", 134, {}, "gpu_fault"),
        ("Segmentation fault (core dumped)", 0, {}, "segfault"),
        ("RuntimeError: bad", None, {}, "error"),
        ("all well", None, {}, "pass"),
        ("Using device: cpu", 0, {}, "no_gpu"),
        ("No GPU found, falling back to CPU", 0, {"good": "No GPU found, falling back to CPU"}, "no_gpu"),
        ("Ignoring visible gpu device (1)\nCreated device /device:GPU:0 with 9 MB", 0, {}, "pass"),
        (f"OSError: {NO_LIBRARY}", 1, {}, "environment"),
        ("./a: /lib/libc.so.6: version `GLIBC_2.99' not found (required by ./a)", 1, {}, "environment"),
        (f"{NO_LIBRARY}\nRuntimeError: bad", 1, {}, "error"),
        (f"{NO_LIBRARY}\nstep 1", 1, {"good": NO_LIBRARY}, "error"),
        ("terminate called after throwing an instance of 'std::bad_alloc'", 134, {}, "oom"),
        (CAST, 0, {}, "nan"),
        (CAST, 0, {"good": CAST.replace("7", "9")}, "pass"),
        ("loss: nan", 0, {"good": "loss: nan"}, "nan"),
        (FAULT, 0, {"good": FAULT}, "gpu_fault"),
        ("odd", 0, {"bad_patterns": ["^odd$"], "good_patterns": ["odd"]}, "error"),
        ("odd", 134, {"bad_patterns": ["odd"]}, "abort"),
        ("fine", 0, {"good_patterns": ["fine"]}, "pass"),
        ("fine", 0, {"good_patterns": ["fine", "done"]}, "error"),
        ("x = nan", 0, {"building": True}, "pass"),
        ("", 139, {"building": True}, "build_error"),
        ("sh: 1: hipcc: not found", 127, {"building": True}, "build_error"),
        ("", 137, {"building": True}, "oom"),
    ],
)
def test_outcomes(run, text, exit_code, options, name):
    assert run(text, exit_code, **options).name == name


@pytest.mark.parametrize(
    ("a", "b", "exit_code"),
    [
        (OLD_NO_CODE, NEW_NO_CODE + "\nAborted (core dumped)", 134),
        ("step 3", "step 90 done\nrun.sh: line 2:   41 Aborted                 ./a", 134),
        ("loading", "solving\nSegmentation fault (core dumped)", 139),
        ("a: /r-5.1/x.c:3: f: Assertion `n > 0' failed.", "a: /r-6/x.c:9: g: Assertion `n > 0' failed.", 134),
        (
            "[pid 7] zlib9: fatal: bad block 0x7f12 of 12 KiB in /opt/rocm-3.9.0/lib/z.dat",
            "[pid 81] zlib9: fatal: bad block 0x55 of 3.5 MiB in /tmp/q/z.dat\nAborted (core dumped)",
            134,
        ),
        ("ValueError: step 3 took 1.5s at a.py:3", "[rank1]: ValueError: step 41 took 20ms at b/a.py:77", 1),
        ("loss: nan", "sum=inf", 0),
        ("ValueError: off by 0.123456789 at 123456789", "ValueError: off by -1.23456789e-05 at 7", 1),
    ],
)
def test_one_bug_has_one_signature(run, a, b, exit_code):
    first, second = run(a, exit_code), run(b, exit_code)
    assert first.signature == second.signature != ""
    assert same_failure(first, Outcome(second.name, second.signature, rule=second.rule))


@pytest.mark.parametrize(
    ("a", "b", "exit_code"),
    [
        ("a: x.c:3: f: Assertion `n == 1' failed.", "a: x.c:3: f: Assertion `n == 2' failed.", 134),
        ("zlib9: fatal: bad block", "zlib9: fatal: queue is full", 134),
        ("zlib9: fatal: bad block", "step 3", 134),
        (":0:dev.cpp :3 : 15 us: Map lacks ptr 0x10", "step 3", 134),
        ("ValueError: bad", "KeyError: bad", 1),
        ("RuntimeError: HIP error: invalid argument", "RuntimeError: HIP error: unknown error", 1),
        ("./a: symbol lookup error: ./a: undefined symbol: f1", "./a: undefined symbol: f2", 127),
    ],
)
def test_two_bugs_differ(run, a, b, exit_code):
    assert not same_failure(run(a, exit_code), run(b, exit_code))


@pytest.mark.parametrize(
    "text",
    [
        "RuntimeError: HIP error: invalid device function",
        "RuntimeError: HIP error: shared object initialization failed",
        "HIP error: hipErrorSharedObjectInitFailed in hipGetLastError()",
    ],
)
def test_missing_gpu_code_is_one_bug_however_it_ends(run, text):
    abort, error = run(OLD_NO_CODE, 134), run(text, 1)
    assert (abort.name, abort.line, error.name) == ("abort", OLD_NO_CODE, "error")
    assert "hipErrorNoBinaryForGpu" in abort.signature
    assert same_failure(abort, error)
    assert means_no_gpu_code(abort)
    assert not means_no_gpu_code(run("", 134))


@pytest.mark.parametrize("separator", ["\n", " "])
def test_a_nan_is_found_in_the_middle_of_a_long_log(run, separator):
    filler = f"step 1 loss: 0.25{separator}" * 60_000
    outcome = run(f"{filler}step 2 loss: nan{separator}{filler}")
    assert outcome.name == "nan"
    assert "loss: nan" in outcome.line
    assert max(map(len, outcome.excerpt)) <= 500


def test_a_counter_that_leaves_zero_is_found_among_many_that_stay(run):
    lines = [f"step {n} nan count: {10 * (n == 30_000)}" for n in range(40_000)]
    outcome = run("\n".join(lines))
    assert (outcome.name, outcome.line) == ("nan", lines[30_000])
    assert outcome.excerpt == tuple(lines[29_997:30_004])


def test_rules_are_complete():
    for rule in load_rules().by_id.values():
        assert rule.explanation and (rule.hint or rule.id == "pass")
        for pattern in (*rule.patterns, *rule.unless, *rule.cancelled_by):
            assert not pattern.regex.search("")
        # Without a literal, a regex would run on every line of a log.
        assert not rule.anywhere or all(all(p.needs) for p in (*rule.patterns, *rule.cancelled_by))


def test_bad_input_is_refused(tmp_path):
    with pytest.raises(UsageError, match="not a regular expression"):
        check_patterns(["("])
    with pytest.raises(UsageError, match="Cannot read the log"):
        classify(tmp_path, exit_code=0)


def test_the_command_reads_standard_input():
    app = typer.Typer()
    app.command()(command)
    result = CliRunner().invoke(app, ["-", "--exit-code", "-6", "--json"], input=FAULT)
    assert result.exit_code == 0
    assert json.loads(result.stdout)["outcome"] == "gpu_fault"
