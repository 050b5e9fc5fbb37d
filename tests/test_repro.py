"""The ready reproducers and their configs."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from bisect_rocm.options import Options
from bisect_rocm.options.config import load_options
from bisect_rocm.outcomes import classify, means_no_gpu_code
from bisect_rocm.versions.version import Version
from tests.rig.needs import need

ROOT = Path(__file__).parent.parent
REPRO = ROOT / "repro"
HUNTS = sorted(p for p in (ROOT / "configs").glob("*.yaml") if "reproducer" in yaml.safe_load(p.read_text()))


def run(*command, **env):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | env)


def outcome_of(result, folder):
    (folder / "run.log").write_text(result.stdout + result.stderr)
    return classify(folder / "run.log", exit_code=result.returncode)


def build(*command):
    result = run(*command, HIP_PLATFORM="amd")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("config", HUNTS, ids=lambda path: path.name)
def test_config_loads(config):
    options = Options(**load_options(config))
    assert Path(options.reproducer).is_file()
    assert Version.parse(options.good) != Version.parse(options.bad)
    assert f"--config configs/{config.name}" in config.read_text()


def test_every_reproducer_has_a_hunt():
    hunted = {Path(load_options(config)["reproducer"]).name for config in HUNTS}
    assert hunted == {path.name for path in REPRO.iterdir() if path.is_file()}


@pytest.mark.parametrize("script", sorted(REPRO.glob("*.py")), ids=lambda path: path.name)
def test_syntax_suits_the_python_of_old_images(script):
    tree = ast.parse(script.read_text(), feature_version=(3, 5))
    assert not any(isinstance(node, ast.JoinedStr) for node in ast.walk(tree))


CPU_ONLY = {
    "torch": ("pytorch_float_tensor.py", "torch", "cuda = N(is_available=lambda: False)"),
    "tensorflow 2": (
        "tensorflow_train.py",
        "tensorflow",
        "config = N(experimental=N(list_physical_devices=lambda kind: ['cpu'] * (kind == 'CPU')))",
    ),
    "tensorflow 1.13": ("tensorflow_train.py", "tensorflow", "test = N(is_gpu_available=lambda: False)"),
}


def run_with_module(folder, script, module, source):
    (folder / f"{module}.py").write_text(f"from types import SimpleNamespace as N\n{source}")
    return run(sys.executable, REPRO / script, PYTHONPATH=str(folder))


@pytest.mark.parametrize("case", CPU_ONLY)
def test_framework_without_a_gpu_says_so(tmp_path, case):
    outcome = outcome_of(run_with_module(tmp_path, *CPU_ONLY[case]), tmp_path)
    assert (outcome.name, outcome.signature) == ("no_gpu", "no GPU was found")


@pytest.mark.parametrize(("loss", "exit_code"), [("0.1", 0), ("nan", 1), ("inf", 1)])
def test_training_stops_at_a_loss_that_is_not_finite(tmp_path, loss, exit_code):
    source = f"""
from unittest.mock import Mock
config, keras = Mock(), Mock()
keras.Sequential().train_on_batch.side_effect = [0.7] * 7 + [float("{loss}")] + [0.1] * 300
"""
    result = run_with_module(tmp_path, "tensorflow_train.py", "tensorflow", source)
    assert result.returncode == exit_code, result.stderr
    assert result.stdout.endswith(f"step 7 loss: {loss}\n") == bool(exit_code)


HIPRTC = """
#include <string.h>
int hiprtcCreateProgram() { return 0; }
int hiprtcCompileProgram(void *p, int n, char **options) { return strcmp(options[0], GOOD) ? 6 : 0; }
int hiprtcGetProgramLogSize(void *p, size_t *size) { *size = 8; return 0; }
int hiprtcGetProgramLog(void *p, char *log) { strcpy(log, "the log"); return 0; }
int hiprtcGetCodeSize(void *p, size_t *size) { *size = 1; return 0; }
const char *hiprtcGetErrorString() { return "HIPRTC_ERROR_COMPILATION"; }
"""


def test_hiprtc_comes_from_the_front_of_the_loader_path(tmp_path):
    need("cc")
    (tmp_path / "hiprtc.c").write_text(HIPRTC)
    for name, soname, gfx in [("old", "libamdhip64.so.4", "gfx900"), ("new", "libhiprtc.so.7", "gfx950")]:
        (tmp_path / name).mkdir()
        good = f'-DGOOD="--offload-arch={gfx}"'
        build("cc", "-shared", "-fPIC", good, tmp_path / "hiprtc.c", "-o", tmp_path / name / soname)

    def compile_with(*folders):
        path = ":".join(str(tmp_path / folder) for folder in folders)
        return run(sys.executable, REPRO / "hiprtc_compile.py", LD_LIBRARY_PATH=path)

    assert compile_with("old", "new").returncode == 0
    failure = compile_with("new", "old")
    assert failure.returncode == 1
    assert failure.stderr == "the log\nError: hiprtcCompileProgram returned HIPRTC_ERROR_COMPILATION\n"
    assert compile_with("absent").returncode == 125


# Debian 12 has no rocBLAS. This one computes on the CPU, and spoils one product if FAULT is set.
ROCBLAS = """
#include <cstdlib>
typedef void* rocblas_handle;
enum rocblas_operation { rocblas_operation_none = 111, rocblas_operation_transpose };
enum rocblas_status { rocblas_status_success };
inline rocblas_status rocblas_create_handle(rocblas_handle*) { return {}; }
inline rocblas_status rocblas_destroy_handle(rocblas_handle) { return {}; }
inline rocblas_status rocblas_sgemm(rocblas_handle, rocblas_operation ta, rocblas_operation tb,
        int m, int n, int k, const float* alpha, const float* a, int lda, const float* b, int ldb,
        const float* beta, float* c, int ldc) {
    for (int j = 0; j < n; j++) for (int i = 0; i < m; i++) {
        float sum = 0;
        for (int l = 0; l < k; l++)
            sum += a[ta == 111 ? i + l * lda : l + i * lda] * b[tb == 111 ? l + j * ldb : j + l * ldb];
        c[i + j * ldc] = *alpha * sum + *beta * c[i + j * ldc];
    }
    if (getenv("FAULT") && m == 127 && tb == 112) c[m * n - 1] += atof(getenv("FAULT"));
    return {};
}
"""
HIP_ON_THE_CPU = """
#include <cstdlib>
#include <cstring>
enum hipError_t { hipSuccess, hipErrorInvalidDeviceFunction };
enum { hipMemcpyHostToDevice, hipMemcpyDeviceToHost };
inline const char* hipGetErrorName(hipError_t) { return "hipErrorInvalidDeviceFunction"; }
inline hipError_t hipGetLastError() { return hipError_t(getenv("LAUNCH_ERROR") != nullptr); }
inline hipError_t hipGetDeviceCount(int* count) { *count = 1; return {}; }
inline hipError_t hipMalloc(void** memory, size_t size) { *memory = malloc(size); return {}; }
inline hipError_t hipFree(void* memory) { free(memory); return {}; }
inline hipError_t hipMemcpy(void* to, const void* from, size_t n, int) { memcpy(to, from, n); return {}; }
"""


def test_gemm_check_tells_right_from_wrong(tmp_path):
    need("c++")
    (tmp_path / "hip").mkdir()
    (tmp_path / "hip/hip_runtime.h").write_text(HIP_ON_THE_CPU)
    (tmp_path / "rocblas").mkdir()
    (tmp_path / "rocblas/rocblas.h").write_text(ROCBLAS)
    build("c++", "-std=c++11", "-O1", f"-I{tmp_path}", REPRO / "rocblas_gemm.cpp", "-o", tmp_path / "gemm")
    assert run(tmp_path / "gemm").returncode == 0
    for fault, text in [("1", "wrong product for 127x65x33 NT"), ("nan", "got nan")]:
        result = run(tmp_path / "gemm", FAULT=fault)
        assert result.returncode == 1
        assert text in result.stderr
    assert run(tmp_path / "gemm", LAUNCH_ERROR="1").returncode == 0
    assert means_no_gpu_code(outcome_of(run(tmp_path / "gemm", FAULT="1", LAUNCH_ERROR="1"), tmp_path))


@pytest.mark.engine
@pytest.mark.parametrize("source", ["hip_square.hip", "rocsparse_startup.cpp", "rocblas_gemm.cpp"])
def test_hip_program_compiles_and_says_that_it_has_no_gpu(tmp_path, source):
    need("hipcc")
    flags = ["-Wall", "-Werror", "--offload-arch=gfx803"]
    if "rocsparse" in source:
        need("/usr/include/rocsparse/rocsparse.h")
        flags.append("-lrocsparse")
    if "rocblas" in source:
        (tmp_path / "rocblas.h").write_text(ROCBLAS)  # where it was before ROCm 5.2
        flags.append(f"-I{tmp_path}")
    build("hipcc", REPRO / source, "-o", tmp_path / "program", *flags)
    result = run(tmp_path / "program", HIP_VISIBLE_DEVICES="-1")
    assert outcome_of(result, tmp_path).name == "no_gpu"
