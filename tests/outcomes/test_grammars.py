"""Verdicts, counts, tables, measures and children's statuses. Each wording was written for this test."""

import pytest

from bisect_rocm.outcomes import classify

FAILURES = """
oom 0 Cannot start the job: HIP out of memory. Tried to allocate 2 GiB.¶Bye.
nan 0 hour   mass   energy¶1   2.0E+10   3.1E+12¶2   2.0E+10   Infinity
no_gpu 0 wanted providers: ['ROCMExecutionProvider']¶session providers: ['CPUExecutionProvider']
error 0 case    runs  fail  score¶conv    4     0     9.5¶gemm    4     2     0.0
error 0 suite | passed | failed | total¶------|---|---|---¶fft | 10 | 3 | 13
error 0 Summary:   | Pass  Fail  Error  Total¶  sorting  |   12            2     14
error 0 #  bytes  type  time  #wrong¶#  (B)  (us)¶  1024  half  3.5  0¶  2048  half  3.9  96
error 0 size,errors,ms¶64,0,0.2¶128,17,0.4
error 0 shape  dtype  correct¶8x8  f32  True¶9x9  f16  False
error 0 │ kernel │ status │ ms │¶│ scan │ error │ 0 │
error 0 kernel   result   ms¶scan     failed   0.4
error 0 op   match¶add   yes¶mul   no
error 0 m,n,us,norm_error¶64,64,3.1,0.97
error 0 shape   max_diff¶8x8   0.0001¶9x9   731.4
error 0 number of errors: 212
error 0 error count = 9
error 0 pass 3: errors=14 time=0.2
error 0 n_mismatch=40
error 0 wrong elements: 12/4096
error 0 bad values: 31
error 0 round 2: 7 errors
error 0 GPU 0: 19 bit errors
error 0 12 of 4096 elements are wrong
error 0 3.5% of values incorrect
error 0 there were 8 differences between the buffers
error 0 512 elements do not match
error 0 Failing cases: 4
error 0 checks: 20 | 18 passed | 2 failed
error 0 2 tests completed and failed the residual check
error 0 passed 7 of 9 tests
error 0 max abs diff: 412.7
error 0 check: maxErr = 96.25
error 0 The largest difference between host and device is 37.5
error 0 Output difference: 3.4e+37
error 0 relative error 0.98
error 0 max diff: tensor(18.3750, device='cuda:0')
error 0 error 0.03 (tolerance 1e-5)
error 0 rms = 0.02 > 0.001
error 0 expected 42, got 41
error 0 out[3] = 0 (expected 7)
error 0 got: 0.0 want: 1.5
error 0 index 5: actual=3.25 expected=9.5
error 0 c[7]: 12 != 14
error 0 Host and device differ
error 0 The tensors are different!
error 0 CPU and GPU do not agree
error 0 Arrays don't match
error 0 The result is NOT correct
error 0 INCORRECT RESULT for n=64
error 0 Wrong value in row 3
error 0 Data mismatch in buffer 2
error 0 Checksum mismatch
error 0 Found a mismatch between the two runs
error 0 Large difference detected in layer 2
error 0 Output is corrupted
error 0 the buffer holds garbage values
error 0 Values are out of tolerance
error 0 Verified: no
error 0 Results equal? False
error 0 outputs identical: False
error 0 [stress] gpu 1 target met: FALSE
error 0 {"name": "gemm", "success": false}
error 0 softmax: failed
error 0 n=64 -> mismatch
error 0 reduce f16 ..... ERROR
error 0 BUG REPRODUCED
error 0 Verification: ERROR
error 0 Result is invalid
error 0 CRITICAL the engine is dead, stopping the server
error 0 ERROR engine proc 0 died
error 0 RuntimeError('the scheduler (pid 5) stopped')¶bye
error 0 The backend crashed
error 0 EngineCore failed to start.
error 0 worker 2 exited with 3
error 0 step solve: exit code 2¶next step
error 0 "POST /generate HTTP/1.1" 500 Internal Server Error
error 0 clCreateKernel (-46)¶skipped
error 0 float4 : clFinish (-36)¶  Tests skipped
error 0 hipMemcpy failed: invalid argument¶time 0.1
error 0 hipDeviceSynchronize() -> hipErrorUnknown
error 0 hipModuleLoad returned 303
error 0 rocblas_sgemm: rocblas_status_invalid_size
error 0 Failed to launch the kernel: -5
error 0 error: 'invalid argument'(1) at a.cpp:12¶time 0.1
error 0 MIOpen Error: no solver fits this problem¶time 0.1
error 0 Error: the kernel could not be launched
error 0 ERROR: decoding failed at token 4
error 0 Error: failed to load the model
error 0 host vs. device: 1   ** LARGE DIFFERENCE **
error 0 max diff fused vs plain = 19.5
error 0 3 consecutive errors, stopping
error 0 [blur] could not enqueue the kernel (-38)
error 0 copy: internal error on link 2, status -1
error 0 2 HIP - Error computing the energy
error 0 ERROR 10:00 a.py:3] RuntimeError('engine process 7 died')
error 0 Mismatch!  i=3 host=1.0 dev=0.0
error 0 y[12] is wrong
error 0 Expected 1024 but the kernel gave 0
error 0 torch.equal: False
error 0 The test was not successful
error 0 batch 3 -> CORRUPTED
error 0 Inconsistent results between runs
error 0 mismatch rate: 12.5%
error 0 Passed 3, Failed 2
error 0 OpenCL API returned -54
error 0 launch: invalid device function
error 0 Run failed.
error 0 Segment 3 aborted due to errors
oom 0 Out of memory at batch 64¶done
abort 250 exitcode  : -6 (pid: 12)
segfault 1 Main process exited, code=killed, status=11/SEGV
no_gpu 0 Detected 0 compatible GPUs
no_gpu 1 ERROR: no OpenCL platform
nan 0 nan in out: tensor(True)
nan 0 3 of 8 heads produce NaN
nan 0 finite: False
nan 0 Caught exception: the box volume is NaN¶bye
nan 0 run 2 stopped: velocity became nan
nan 0 ValueError: bad value nan in the density¶a¶b¶c
nan 0 Check failed, NaN among the outputs
nan 0 region 3: nan nan nan
nan 0 NaNs in region 2
nan 0 region 2 is all NaN
nan 0 rows 4-7: all NaN
nan 0 inner region -> NaN
nan 0 field Ex has 12 NaN
nan 0 NaN ratio: 0.25
nan 0 cell 4 density NaN pressure NaN
nan 0 step  temp  press¶10  nan  nan¶20  nan  nan
nan 0 | wiki | ppl | NaN | ± | N/A |
nan 0 layer  min  max  mean¶fc1 (dense)  nan  nan  nan
nan 0 iter  residual  time¶ 3:  nan  (0.2 s)
nan 0 DAV:  3   NaN   NaN   120
nan 0 total energy  =  NaN Ry
nan 0 temperature = nan K
nan 0 step  loss¶10  0.5¶20  inf
nan 0 op   max_err¶exp   inf
nan 0 dtype  output¶f16  NaN
nan 0 sum_x nan
abort 1 srun: error: n1: tasks 0-3,6: Aborted
abort 0 srun: error: n1: tasks 2-3: Aborted¶srun: error: n1: tasks 0-1: Killed
abort 1 the runner stopped: exit status 134
abort 0 child finished, rc=134
abort 1 Command './a' exited with 134
abort 6 =   BAD TERMINATION OF A PROCESS¶=   EXIT CODE: 6
abort 255 =   BAD TERMINATION OF A PROCESS¶=   KILLED BY SIGNAL: 6 (Aborted)¶=   KILLED BY SIGNAL: 9 (Killed)
abort 1 worker 1 was terminated by SIGABRT
segfault 1 srun: error: n1: tasks 0-7: Segmentation fault
segfault 11 =   BAD TERMINATION OF A PROCESS¶=   EXIT CODE: 11
segfault 1 srun: error: n1: task 2: Bus error
segfault 1 rank 3 died from signal 4
segfault 1 worker ended with exit code -8
oom 9 =   BAD TERMINATION OF A PROCESS¶=   EXIT CODE: 9
oom 255 YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Killed (signal 9)
oom 0 srun: error: n1: task 3: Killed
oom 1 the trainer exited with code 137
error 255 ValueError: no plan¶=   BAD TERMINATION OF A PROCESS¶=   KILLED BY SIGNAL: 9 (Killed)
error 1 the mesh folded¶srun: error: n1: task 0: Exited with exit code 1¶srun: error: n1: task 1: Killed
no_gpu 0 opencl: no device can be used
no_gpu 1 There is no usable GPU
no_gpu 0 None of the GPUs is supported
no_gpu 255 No devices left
no_gpu 1 error: found no compatible devices
build_error 1 clang: error: cannot find HIP runtime; give its path
build_error 1 clang++-17: error: cannot find ROCm device library for gfx90c
build_error 1 amdflang: error: unknown target
"""

PASSES = """
settings: {'halt_on_nan': True, 'check_for_inf': True}
64: HIP out of memory, backing off¶32 fits
case    runs  fail  score¶conv    4     0     9.5¶gemm    4     0     7.0
Test   Total  Failed¶fft   12   0
Summary:   | Pass  Fail  Broken  Total¶  sorting  |   12             2     14
#  bytes  type  time  #wrong¶  1024  half  3.5  0¶  2048  half  3.9  N/A¶took 3 s 12
block  correctable errors  uncorrectable errors¶umc  3  0
RX:  bytes  packets  errors  dropped¶  900  12  3  0
iter  error¶1  35¶2  4
iter  max_diff¶1  35.5¶2  0.001
feature   supported¶bf16   no
name   status¶gpu0   idle
m,n,us,norm_error¶64,64,3.1,2e-06
shape   max_diff   status¶9x9   3.5   PASS
size  GB/s  speedup¶0  inf  inf
epoch  loss  best¶0  0.5  inf
number of errors: 0
errors=0 time=0.2
max errors: 10
max_failures=3
allowed mismatches: 5
correctable errors: 2
validation errors: 0
round 2: 0 errors
epoch 3: 120 errors
top-1 errors: 31
0 of 4096 elements are wrong
0.0% of values incorrect
passed 9 of 9 tests
12/12 correct
test set: 9812/10000 correct
pass 2/10
cache misses: 40
max abs diff: 0.0039
max abs diff: 4.0
max diff: 3.5¶All results match
max error: 3 ulp
max error 12.5 %
max relative error: 41.0
mean absolute error: 23.5
iteration 0 max error 310.5
time difference: 35.2
max time diff: 35.2 ms
Max error at index 170: 1e-7
error 3e-06 (tolerance 1e-5)
step 1 residual 0.3 tol 1e-8
initial residual 0.3, tolerance 1e-8
expected 42, got 42.0
expected 0.3333, got 0.3334
expected 3 arguments, got 2
time 12.5 (expected 20)
bandwidth: got 410 expected 900
rank 0 != 1
The timings differ
The two outputs do not differ
Outputs differ slightly, within tolerance
Results may differ between runs
Shapes differ, broadcasting
size mismatch for head.weight, left at its initial value
No mismatch found
No large difference detected
Verified: yes
verify: false
validate=False
use_exact_match: False
is_causal: False, check: False
mismatch: False
log level: ERROR
on error: fail
failed: none
worker 2 exited with 0
step solve: exit code 0
the worker was stopped by signal 15
registered a handler for signal 11
rc=0
dead code removed from the worker
the process is not dead
"POST /generate HTTP/1.1" 200 OK
clFinish (0)
clFinish (12 us)
hipMalloc returned 0
hipGetDeviceCount returned 2
hipMalloc(1024) -> hipSuccess
rocblas_sgemm: rocblas_status_success
hipEventQuery -> hipErrorNotReady
hipMallocManaged failed, falling back to hipMalloc
:3:hip_peer.cpp :9 : 12 us: hipDeviceEnablePeerAccess: Returned hipErrorInvalidValue
MIOpen(HIP): Error [Find] a solver does not apply¶step 1¶step 2
Failed to load the kernel cache
ERROR: the icon could not be loaded
NaN ratio: 0.0
Memory clock and engine clock differ
The data is different from that of the training
Input tensors are not the same dtype, casting
Prefix match: false
stop criterion met: False
error=0.3 threshold=0.1 accepted
The server crashed last time? no
NaN in layer 3: False
Time    Loss scale¶1  inf
Model  Top-1 error  Top-5 error¶r50  24  7
Pass  Name  Changed¶1  dce  false
injected 5 errors
400 BAD REQUEST for the icon
tuning 3 of 9¶1 error generated.¶tuning 4 of 9
block 90 OK (0.4s) 1 errors
hipModuleLoad failed: /opt/kernels/a.hsaco
clGetDeviceIDs (-1)
Errors found: 0
pool: NaN propagation
max diff fused vs plain = 0.004
no NaNs in region 2
region 2 has 0 NaN
fill value is NaN
missing entries are NaN by default
all NaN checks passed
NaN in, NaN out: ok
no device can be used for display
no devices left to probe
"""


@pytest.fixture
def run(tmp_path):
    def run(text, exit_code=0, good=None):
        for name, lines in (("run.log", text), ("good.log", good)):
            (tmp_path / name).write_text(f"{lines}\n".replace("¶", "\n"), encoding="utf-8")
        return classify(tmp_path / "run.log", exit_code=exit_code, baseline=good and tmp_path / "good.log")

    return run


@pytest.mark.parametrize("case", FAILURES.strip().split("\n"))
def test_failures(run, case):
    name, code, text = case.split(" ", 2)
    assert run(text, int(code)).name == name


@pytest.mark.parametrize("text", PASSES.strip().split("\n"))
def test_look_alikes_pass(run, text):
    assert run(text).name == "pass"


@pytest.mark.parametrize("form", ["max diff: {}", "shape   max_diff¶8x8   {}"])
@pytest.mark.parametrize(("usual", "name"), [(1e-6, "error"), (1.9, "pass"), (30.5, "pass")])
def test_an_error_counts_in_a_hunt_only_if_it_dwarfs_the_good_ends(run, form, usual, name):
    assert run(form.format(37.5), good=form.format(usual)).name == name


def test_a_row_that_fails_on_the_good_end_hides_no_other(run):
    table = "case  runs  failed¶conv  4  1¶gemm  4  {}"
    assert run(table.format(0), good=table.format(0)).name == "pass"
    assert run(table.format(2), good=table.format(0)).line == "gemm  4  2"


STEPS = "step 0 loss 2.3¶{}step 1 loss 1.9¶step 2 loss 1.7¶"


@pytest.mark.parametrize(
    ("noise", "end"),
    [
        ("Overflow in the gradients. Skipping this step", "accuracy 0.1"),
        ("cannot open the tuning table", "accuracy 0.1"),
        ("HIP error: invalid argument¶Falling back to the plain kernel", "accuracy 0.1"),
        ("HIP out of memory¶Retrying with a smaller batch", "the mesh is corrupt"),
        ("HIP error: invalid argument", "the mesh is corrupt"),
        ("HIP error: invalid argument", "HIP error: unknown error"),
        ("KeyError: 'fused'", "the mesh is corrupt"),
    ],
)
def test_a_complaint_that_the_run_outlived_does_not_name_its_failure(run, noise, end):
    good = STEPS.format("") + "accuracy 0.9"
    quiet, noisy = (run(STEPS.format(said) + end, 1, good) for said in ("", f"{noise}¶"))
    assert (noisy.name, noisy.line, noisy.signature) == (quiet.name, quiet.line, quiet.signature)


@pytest.mark.parametrize(
    "text",
    [
        "cannot fold the mesh¶" + STEPS.format("") + "accuracy 0.1",  # standard output was buffered
        STEPS.format("cannot fold the mesh¶"),
        STEPS.format("") + "cannot fold the mesh, skipping it",
    ],
)
def test_a_complaint_that_may_have_ended_the_run_names_its_failure(run, text):
    assert run(text, 1, STEPS.format("") + "accuracy 0.9").line.startswith("cannot fold the mesh")


@pytest.mark.parametrize(
    ("middle", "end", "name"),
    [
        ("case 7 of the sweep: 30 errors", "", "error"),
        ("", "case 7 of the sweep: expected 12, got 13", "error"),
        ("Using device: cpu", "", "no_gpu"),
        ("Using device: cpu", "Using device: cuda:0", "pass"),
        ("", "", "pass"),
    ],
)
def test_a_long_log_of_like_lines_hides_nothing(run, middle, end, name):
    filler = "case 7 of the sweep: 0 errors¶case 7 of the sweep: expected 12, got 12¶" * 5000
    assert run(f"{filler}{middle}¶{filler}{end}").name == name


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("load¶gfx1100 is not supported, skipping", "skip"),
        ("load¶SKIP: needs two cards", "skip"),
        ("load¶skipping the warm-up¶saved", "pass"),
        ("load¶saved¶skipping the upload", "pass"),
        ("load¶9 done, 2 skipped", "pass"),
    ],
)
def test_a_run_that_skips_its_work_tested_nothing(run, text, name):
    assert run(text, good="load¶saved").name == name
