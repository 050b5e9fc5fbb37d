"""Runs that fail and exit 0, and passes that resemble them. Each wording was written for this test."""

import pytest

from bisect_rocm.outcomes import classify, same_failure

TRACEBACK = 'Traceback (most recent call last):¶  File "a.py", line 3, in <module>¶    go()¶'

FAILURES = f"""
error Checking the stencil... failed¶done
error saxpy: FAIL¶time 0.2
error [FAIL] transpose 64x64
error FAIL gemm_nt
error | conv | 0.31 | FAIL |
error 128  128  3.1e-01  FAILED  (above the limit)
error Self check on device 1 has failed.
error verifyResults failed for block 3
error Failed to verify the product
error 3 of 40 tests failed
error Summary: 37 passed, 3 failed
error Passed: 37, Failed: 3
error Total errors: 12
error Found 12 errors
error 41 mismatches in the output buffer
error The GPU result differs from the reference
error Outputs do not match
error Mismatch at element 7: 0.5 against 0.25
error Error at index 7
error expected 42 but got 41
error allclose: False
error The relative error 0.3 exceeds the tolerance
error The solver did not converge
error softmax 0.031 ❌
error card 2: FAULTY
error not ok 3 - reduce
error status: failed
error {TRACEBACK}ValueError: no plan¶next job¶cleaning up¶bye
error Exception in thread worker-1:¶{TRACEBACK}KeyError: 'x'¶saved¶done¶bye
error Caught an exception: the plan is empty¶bye
error HIP error: invalid argument at a.cpp:3¶time 0.1
error launch failed: invalid device function¶time 0.1
error hipMemcpy returned error 1¶time 0.1
error gemm returned rocblas_status_internal_error
error FATAL: the mesh is inside out
error the mesh folded¶mpirun detected that one or more processes exited with non-zero status, thus causing
error srun: error: n1: task 0: Exited with exit code 1¶job done
error make: *** [Makefile:2: run] Error 1
error worker 3 died unexpectedly¶shutting down
oom {TRACEBACK}torch.OutOfMemoryError: HIP out of memory.
oom step 1¶RuntimeError: HIP out of memory¶step 2¶step 3¶step 4
oom run.sh: line 2:  41 Killed    ./a¶done
environment {TRACEBACK}ModuleNotFoundError: No module named 'torch'
segfault mpirun noticed that process rank 1 with PID 0 on node n exited on signal 11 (Segmentation fault).
segfault srun: error: n1: task 0: Segmentation fault¶done
segfault the child process exited with code -11¶done
segfault make: *** [Makefile:2: run] Error 139
abort a: x.c:3: f: Assertion `n' failed.¶srun: error: n1: task 0: Aborted
abort the worker was killed by signal 6
nan step  energy  drift¶10  nan  0.1
nan step  energy¶10  nan
nan step,energy¶10,nan
nan step;energy;t¶10;nan;0.5
nan | gemm | f16 | nan |
nan gemm   f16   nan   0.25
nan copy   1024   -nan   ok
nan 100  -nan  -nan  -nan
nan 10\tNaN\t0.5
nan name  residual¶cg    nan
nan The gap between x and 1 is nan, which exceeds 0.1
error 12/13 tests passed
error The product does not validate
error Inference failed: no plan
no_gpu use_gpu: False
"""

PASSES = f"""
Summary: 40 passed, 0 failed
Passed: 40, Failed: 0
0 of 40 tests failed
Total errors: 0
No mismatches found
0 mismatches in the output buffer
size  time  PASS/FAIL
name  error  status¶gemm  1e-7  PASS
test_failed_launch ... ok
test_a.py::test_wrong_result PASSED [ 50%]
Checking whether the test failed
If the check failed, rerun with -v
The test is expected to fail
XFAIL test_a.py::test_b
Update check failed
Warning: the bounds check failed, using the slow path
  --strict   stop when a test failed
allclose: True
expected 42, got 42
max error: 1e-7
L2 error = 0.003
GPU error: 1.2e-07
HIP error: no error
Last HIP error: hipSuccess
hipStreamQuery returned hipErrorNotReady
Failed to load the tuning table, using defaults
Failed to find a cached kernel
flash attention ❌
ECC errors: 0
On failure: abort
13/13 tests passed
-- Performing Test HAS_X - Failed
Max error at index 17: 1e-7
Validation error at epoch 3: 0.02
{TRACEBACK}ImportError: no triton¶loaded the model¶step 1¶step 2
{TRACEBACK}RuntimeError: no fused kernel¶Falling back to the plain kernel
done¶Exception ignored in: <function a>¶{TRACEBACK}TypeError: gone
--- Logging error ---¶{TRACEBACK}ValueError: closed file
[ RUN      ] a.b¶HIP error: invalid argument¶[       OK ] a.b¶[  PASSED  ] 1 test.
ValueError: bad size¶.¶Ran 1 test in 0.1s¶OK
make: [Makefile:2: clean] Error 1 (ignored)
worker 3 exited with code 0
the server process exited with code 143
kernel  time (ms)  speedup¶copy  0.0  nan
name  GB/s¶copy  nan
"""


@pytest.fixture
def run(tmp_path):
    def run(text, good=None, exit_code=0):
        (tmp_path / "run.log").write_text(text.replace("¶", "\n") + "\n", encoding="utf-8")
        (tmp_path / "good.log").write_text(f"{good}\n".replace("¶", "\n"), encoding="utf-8")
        baseline = good and tmp_path / ("run.log" if good is text else "good.log")
        return classify(tmp_path / "run.log", exit_code=exit_code, baseline=baseline)

    return run


@pytest.mark.parametrize("case", FAILURES.strip().split("\n"))
def test_failures(run, case):
    name, text = case.split(" ", 1)
    assert run(text).name == name


@pytest.mark.parametrize("text", PASSES.strip().split("\n"))
def test_look_alikes_pass(run, text):
    assert run(text).name == "pass"


@pytest.mark.parametrize(
    "text",
    ["saxpy: FAIL", "HIP error: invalid argument", f"{TRACEBACK}ValueError: no", "make: *** [a] Error 1"],
)
def test_a_loose_sign_that_the_good_end_shows_is_no_failure(run, text):
    assert run(text, text).name == run(f"{text}¶bye", text).name == "pass"


@pytest.mark.parametrize(
    ("good", "bad", "exit_code", "signature"),
    [
        ("40 passed, 0 failed", "37 passed, 3 failed", 0, "passed, N failed"),
        ("fft: FAIL¶gemm: ok", "fft: FAIL¶gemm: FAIL", 0, "gemm: FAIL"),
        ("FAILED: fft", "FAILED: fft¶FAILED: gemm", 0, "FAILED: gemm"),
        ("fft¶FAILED¶gemm¶fine", "fft¶FAILED¶gemm¶FAILED", 0, "FAILED"),
        ("FAILED: fft", "FAILED: fft¶the mesh folded", 1, "the mesh folded"),
        ("FAILED: fft", "FAILED: fft¶HIP error: invalid argument", 1, "HIP error: invalid argument"),
        ("probe¶Segmentation fault¶done", "probe¶Segmentation fault¶KeyError: 3", 1, "KeyError: N"),
        ("probe¶Segmentation fault¶a¶b", "probe¶Segmentation fault¶a", 139, "Segmentation fault"),
        ("load¶solve¶saved", "load¶cannot fold the mesh", 0, "cannot fold the mesh"),
        ("KeyError: 3¶a¶b", "KeyError: 3¶a¶ValueError: no plan¶b", 0, "ValueError: no plan"),
    ],
)
def test_what_the_good_end_prints_hides_nothing(run, good, bad, exit_code, signature):
    usual = run(good, good).failures
    left = [
        each for each in run(bad, good, exit_code).failures if not any(same_failure(each, u) for u in usual)
    ]
    assert [each.signature for each in left] == [signature]


@pytest.mark.parametrize(
    "text",
    [
        f"{TRACEBACK}ValueError: no plan here",
        "the mesh folded¶srun: error: n1: task 0: Exited with exit code 1",
    ],
)
def test_a_lost_status_does_not_change_the_bug(run, text):
    assert same_failure(run(f"{text}¶bye"), run(text, exit_code=1))


@pytest.mark.parametrize(
    "text", ["load¶saved¶cannot unload the plan", "load¶cannot tune¶saved", "load¶stored"]
)
def test_a_complaint_is_no_failure_in_a_run_that_gets_to_its_end(run, text):
    assert run(text, "load¶saved¶could not free the plan").name == "pass"
