"""What simulated programs print: their failures, and the lines that only look like one.

The kinds are those of public ROCm bug reports. {n}, {x} and {hex} change from run to run, {rocm} from stack
to stack, and {library} is that of the step which fails.
"""

from dataclasses import dataclass

SEGV, ABRT = 139, 134


@dataclass(frozen=True)
class Symptom:
    """One way in which a program fails."""

    outcome: str  # its class, by docs/outcomes.md
    text: str = ""
    mark: str = ""  # words that no other symptom has, by which a report is seen to mean this one
    code: int | None = 1  # None is a hang
    fatal: bool = True  # otherwise the program goes on
    raised: bool = False  # a Python exception, which comes with a traceback


CRASHES = (
    Symptom("segfault", code=SEGV),
    Symptom("segfault", code=SEGV),
    Symptom("abort", code=ABRT),
    Symptom("hang", code=None),
    Symptom(
        "gpu_fault",
        "Memory access fault by GPU node-1 (Agent handle: {hex}) on address {hex}. Reason: Page not present "
        "or supervisor privilege.",
        code=ABRT,
    ),
    Symptom("hang", "HW Exception by GPU node-2 (Agent handle: {hex}) reason :GPU Hang", code=ABRT),
    Symptom(
        "abort", '"hipErrorNoBinaryForGpu: Unable to find code object for all current devices!"', code=ABRT
    ),
    Symptom("abort", "free(): invalid next size (fast)", "invalid next size", ABRT),
    Symptom("abort", "LLVM ERROR: Cannot select: {hex}: f32 = fp_round {hex}", "Cannot select", ABRT),
    Symptom(
        "abort",
        "app: {rocm}/src/queue.cpp:{n}: void Queue::submit(Packet*): Assertion `slot < capacity' failed.",
        "slot < capacity",
        ABRT,
    ),
    Symptom(
        "abort",
        "terminate called after throwing an instance of 'std::out_of_range'\n  what():  map::at",
        "map::at",
        ABRT,
    ),
)
EXCEPTIONS = (
    Symptom("error", "RuntimeError: HIP error: invalid argument", "invalid argument", raised=True),
    Symptom("error", "RuntimeError: miopenStatusUnknownError", "miopenStatusUnknownError", raised=True),
    Symptom("error", "AssertionError: accuracy too low: {x}", "accuracy too low", raised=True),
    Symptom("error", "IndexError: index {n} is out of bounds for dimension 0", "out of bounds", raised=True),
    Symptom("oom", "torch.OutOfMemoryError: HIP out of memory. Tried to allocate {n}.00 MiB", raised=True),
)
ERRORS = (
    Symptom("error", "error: 'invalid configuration argument'(9) at main.cpp:88", "invalid configuration"),
    Symptom("error", "{library} call failed with status internal_error", "internal_error"),
    Symptom("error", "cannot create the plan for length {n}", "cannot create the plan", 2),
    Symptom("error", "residual {x} is too large, solver diverged", "solver diverged", 3),
    Symptom("error"),
)
# These are told at the end of a run that went all the way.
VERDICTS = (
    Symptom("error", "Verification FAILED: {n} elements differ", "Verification FAILED", 0, fatal=False),
    Symptom(
        "error", "ERROR: result does not match the reference ({x})", "match the reference", 1, fatal=False
    ),
)
NAN = Symptom("nan", code=0, fatal=False)
SLOW = Symptom("slow", code=0, fatal=False)
# Nothing says that this is a failure, so its user gives the mark as --bad-pattern.
UNMARKED = Symptom("error", "digest {hex} is not the recorded one", "not the recorded one", 0, fatal=False)

PYTHON_CHECKS = (
    Symptom("error", "AssertionError: Tensor-likes are not close!", "Tensor-likes", fatal=False),
    Symptom("error", "AssertionError: {x} not less than 0.001", "not less than", fatal=False),
    Symptom("error", "RuntimeError: HIP error: invalid argument", "invalid argument", fatal=False),
    Symptom("nan", "AssertionError: nan != 0.5 within 7 places", fatal=False),
)
NATIVE_CHECKS = (
    Symptom("error", "Expected: (error) < (tolerance), actual: {x} vs 0.001", "(tolerance)", fatal=False),
    Symptom(
        "error", "Value of: status == success\n  Actual: false\nExpected: true", "status ==", fatal=False
    ),
    Symptom(
        "error",
        'C++ exception with description "bad stride" thrown in the test body.',
        "bad stride",
        fatal=False,
    ),
)

# These have nothing to do with the release: they strike as strays and in outages.
ACCIDENTS = (
    Symptom("error", "requests.exceptions.HTTPError: 503 Server Error: Service Unavailable", "Unavailable"),
    Symptom("error", "ConnectionResetError: [Errno 104] Connection reset by peer", "reset by peer"),
    Symptom("error", "cannot read data/train.bin: Stale file handle", "Stale file"),
    Symptom("error", "bind: Address already in use", "already in use"),
    Symptom("error", "could not check out a licence: all {n} seats are taken", "licence"),
    Symptom("oom", "hipMalloc returned hipErrorOutOfMemory: out of memory"),
)

NO_SYMBOL = Symptom(
    "environment",
    "./app: symbol lookup error: {rocm}/lib/lib{library}.so: undefined symbol: hipGetProcAddress",
    code=127,
)
# How a release shows that it can't be tested. Each ends the run before its first step.
OBSTACLES = (
    Symptom("skip", "this release is not supported", code=125),
    Symptom("no_gpu", "hipGetDeviceCount: no ROCm-capable device is detected"),
    Symptom("no_gpu", "No GPU found, falling back to CPU", code=0),
    Symptom(
        "environment",
        "./app: error while loading shared libraries: libtinfo.so.5: cannot open shared object file: No such "
        "file or directory",
        code=127,
    ),
    NO_SYMBOL,
)

NOISE = (
    "/opt/amdgpu/share/libdrm/amdgpu.ids: No such file or directory",
    "MIOpen(HIP): Warning [SQLiteBase] Missing system database file: gfx1030_{n}.kdb",
    "WARNING Failed to import from amdsmi with ModuleNotFoundError(\"No module named 'amdsmi'\")",
    "UserWarning: Attempting to use hipBLASLt on an unsupported architecture! Overriding it",
    "rocBLAS warning: no tuned kernel for size {n}, using a fallback",
    "E xla/plugin_registry.cc:{n}] Unable to register cuDNN factory: already registered",
    'NCCL WARN Missing "iommu=pt" from kernel command line which can lead to system instability or hang!',
    "download failed (attempt 1 of 5), retrying in {x} s",
    "self-check: 0 errors, 0 failed, max error {x}",
    "  Infinity and NANs                             Yes",
    "options: detect_nan=False abort_on_error=True timeout={n}",
    "Warning: Resource leak detected by SharedSignalPool, {n} Signals leaked.",
)
# Mixed precision overflows once while it finds its scale.
HARMLESS_NAN = "{{'loss': {x}, 'grad_norm': nan, 'learning_rate': 0.0, 'epoch': 0.01}}"
