"""Two bugs are told apart by the program's own words, or else by where they strike."""

import pytest

from bisect_rocm.outcomes import Outcome, classify, is_among, same_failure

GOOD = "ROCm 5.0.0\nphase one\nphase two took 3 ms\nfinished"
RULER = "-" * 74
FOOTERS = {
    "mpirun": f"""{RULER}
Primary job  terminated normally, but 1 process returned
a non-zero exit code. Per user-direction, the job has been aborted.
{RULER}
{RULER}
mpirun detected that one or more processes exited with non-zero status, thus causing
the job to be terminated. The first process to do so was:

  Process name: [[41,1],1]
  Exit code:    1
{RULER}""",
    "MPI_Abort": f"""{RULER}
MPI_ABORT was invoked on rank 0 in communicator MPI_COMM_WORLD
with errorcode 1.
You may or may not see output from other processes, depending on
{RULER}""",
    "mpich": f"{'=' * 80}\n=   BAD TERMINATION OF ONE OF YOUR PROCESSES\n=   EXIT CODE: 1\n{'=' * 80}",
    "srun": "srun: error: n1: task 1: Exited with exit code 1\nsrun: Terminating StepId=7.0",
    "make": "make[1]: *** [run] Error 1\nmake[1]: Leaving directory '/a'\nmake: *** [all] Error 2",
    "torchrun": f"""E0101 10:00:00.1 7 torch/distributed/elastic/api.py:869] failed (exitcode: 1)
Traceback (most recent call last):
  File "/usr/bin/torchrun", line 8, in <module>
    sys.exit(main())
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
{"=" * 60}
a.py FAILED
{RULER}
Failures:
  <NO_OTHER_FAILURES>
{RULER}
Root Cause (first observed failure):
[0]:
  exitcode  : 1 (pid: 9)
  error_file: <N/A>
  traceback : To enable traceback see: https://pytorch.org/docs/stable/elastic/errors.html
{"=" * 60}""",
}


@pytest.fixture
def run(tmp_path):
    def run(text, exit_code=1, good=GOOD, **options):
        (tmp_path / "run.log").write_text(text + "\n")
        (tmp_path / "good.log").write_text(f"{good}\n")
        baseline = good and tmp_path / ("run.log" if good == text else "good.log")
        return classify(tmp_path / "run.log", exit_code=exit_code, baseline=baseline, **options)

    return run


@pytest.mark.parametrize("good", [GOOD, None])
@pytest.mark.parametrize(
    "said",
    ["cannot create the plan", "the mesh folded over", "ValueError: no plan here", "it gave up at step 7"],
)
@pytest.mark.parametrize("launcher", FOOTERS)
def test_the_program_speaks_and_not_its_launcher(run, launcher, said, good):
    assert run(f"phase one\n{said}\n{FOOTERS[launcher]}", good=good).signature == said.replace("7", "N")


@pytest.mark.parametrize("launcher", FOOTERS)
def test_a_silent_program_under_a_launcher(run, launcher):
    outcome = run(f"phase one\n{FOOTERS[launcher]}")
    assert (outcome.signature, outcome.place) == ("exit code 1", "after phase one")


def raised(message, statement, line=3, inner="assert_close"):
    return (
        f'Traceback (most recent call last):\n  File "/w{line}/a.py", line {line}, in <module>\n'
        f"    {statement}\n"
        f'  File "/w{line}/a.py", line 1, in check\n    compare(x, y)\n    ^^^^^^^\n'
        f'  File "/v/site-packages/torch/t.py", line {line}, in {inner}\n    raise {inner}\n{message}'
    )


NOT_CLOSE = "AssertionError: Tensor-likes are not close!"
INVALID = "RuntimeError: HIP error: invalid argument"
FAULT = "Memory access fault by GPU node-1"


@pytest.mark.parametrize(
    ("a", "b", "exit_code"),
    [
        ("phase one", "phase one\nphase two took 9 ms\nfinished", 139),
        ("phase one", "", 134),
        ("phase one\nfinished", "finished", 1),
        ("the mesh folded over\nfinished", "energy drifts upward\nfinished", 1),
        (raised("ValueError: off by 3 in all", "a()"), raised("ValueError: off by 2 in all", "b()"), 1),
        ("phase one", "phase one\nphase two took 9 ms", 124),
        ("phase one", "phase one\nphase two took 9 ms", 1),
        (f"phase one\n{FAULT}", f"phase one\nphase two took 9 ms\n{FAULT}", 134),
        ("phase one\nFAILED\nfinished", "phase one\nphase two took 9 ms\nFAILED\nfinished", 0),
        ("phase one\nthe mesh folded over", "phase one\nenergy drifts upward", 1),
        ("phase one\nthe mesh folded over", "phase one\nenergy drifts upward", 134),
        ("phase one\nthe mesh folded over", "phase one", 1),
        (raised(NOT_CLOSE, "check(gemm())"), raised(NOT_CLOSE, "check(conv())"), 1),
        (raised(INVALID, "check(gemm())"), raised(INVALID, "check(conv())"), 1),
        (raised("AssertionError", "check(gemm())"), raised("AssertionError", "check(conv())"), 1),
        ("phase one\nHIP error: invalid argument", "HIP error: invalid argument", 1),
    ],
)
def test_two_bugs(run, a, b, exit_code):
    assert not same_failure(run(a, exit_code), run(b, exit_code))


@pytest.mark.parametrize(
    ("a", "b", "exit_code"),
    [
        ("ROCm 5.1.0", "ROCm 6.0.2-rc1 (nightly)", 1),
        ("ROCm 5.1.0", "ROCm 6.0.2-rc1 (nightly)", 139),
        ("phase one", "phase one\nUserWarning: this is going away", 1),
        ("phase one", "phase one\nloaded the tuning table", 139),
        ("phase one\nstep 3 of the new solver", "phase one", 1),
        ("phase two took 1 ms", "phase two took 20.5 ms", 139),
        ("rank 0: the mesh folded at 3", "[1,4]<stderr>:rank 4: the mesh folded at 71", 1),
        (raised(NOT_CLOSE, "check(gemm())"), raised(NOT_CLOSE, "check(gemm())", 9, "_compare"), 1),
        (
            raised("ValueError: the plan has no stages", "a()"),
            raised("ValueError: the plan has no stages", "a()", 9),
            1,
        ),
    ],
)
def test_one_bug(run, a, b, exit_code):
    assert same_failure(run(a, exit_code), run(b, exit_code))


@pytest.mark.parametrize(
    ("text", "exit_code", "stored"),
    [
        ("phase one", 139, Outcome("segfault", "Segmentation fault", rule="sigsegv")),
        ("the mesh folded over", 1, Outcome("error", "exit code 1", rule="exit-status")),
        (raised(NOT_CLOSE, "f()"), 1, Outcome("error", NOT_CLOSE, rule="exception")),
    ],
)
def test_outcomes_stored_without_a_place_still_match(run, text, exit_code, stored):
    assert same_failure(run(text, exit_code), stored)


HARMLESS = "{'loss': 1.2, 'grad_norm': nan}"


@pytest.mark.parametrize(
    ("more", "exit_code", "options", "rules"),
    [
        ("done", 0, {}, []),
        ("AssertionError: accuracy too low", 1, {}, ["exception"]),
        ("", 139, {}, ["sigsegv"]),
        ("", 3, {}, ["exit-status"]),
        ("", 0, {"good_patterns": ["done"]}, ["good-pattern"]),
        ("checksum differs", 1, {"bad_patterns": ["checksum"]}, ["bad-pattern"]),
        ("odd", 134, {"bad_patterns": ["odd"]}, ["sigabrt", "bad-pattern"]),
        ("{'loss': nan, 'grad_norm': nan}", 0, {}, ["nan-value"]),
    ],
)
def test_a_nan_that_the_good_end_prints_hides_nothing(run, more, exit_code, options, rules):
    good = f"{HARMLESS}\ndone"
    usual = run(good, 0, good).failures
    outcome = run(f"{HARMLESS.replace('1.2', '0.7')}\n{more}", exit_code, good, **options)
    assert is_among(outcome, usual)
    assert [each.rule for each in outcome.failures if not any(same_failure(each, u) for u in usual)] == rules


@pytest.mark.parametrize("exit_code", [0, 1])
@pytest.mark.parametrize(
    "tally", ["2 of 3 tests FAILED", "1 passed, 2 failed", "Some tests failed", "Failures: 2", ""]
)
def test_a_drivers_failed_checks_name_the_failure_and_not_their_sum(run, tally, exit_code):
    outcome = run(f"spmv ... FAILED\nfft ... ok\ngemm ... FAILED\n{tally}", exit_code)
    assert [each.signature for each in outcome.failures] == ["spmv ... FAILED", "gemm ... FAILED"]


@pytest.mark.parametrize(("folder", "same"), [("", False), ("/build/hipamd/", True)])
def test_a_line_number_tells_two_checks_apart_only_in_the_users_own_source(run, folder, same):
    one, other = (run(f"phase one\nHIP error: invalid argument at {folder}main.cpp:{n}") for n in (88, 142))
    assert same_failure(one, other) == same


def test_one_message_that_ends_two_tests_is_two_bugs(run):
    log = "[==========] Running 2 tests\n[ RUN      ] Ops.{}\nLLVM ERROR: Cannot select: f32 = fp_round"
    assert not same_failure(run(log.format("pooling"), 134), run(log.format("softmax"), 134))
