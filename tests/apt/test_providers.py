import re
from importlib import resources

import pytest

from bisect_rocm.components import providers
from bisect_rocm.components.contents import Component


def release(*lines):
    return {name: Component(name, depends=tuple(rest)) for name, *rest in map(str.split, lines)}


OLD = release(
    "hip-rocclr comgr hsa-rocr llvm-amdgpu rocm-utils",
    "rocblas rocm-dev",
    "rocsparse hip-rocclr rocprim unheard-of",
    "unheard-of half",
    "rocm-dev hip-rocclr rocm-cmake",
    "rocm-utils rocm-cmake rocminfo",
    "miopen-hip rocblas",
    *["comgr", "hsa-rocr", "llvm-amdgpu", "rocm-device-libs", "rocminfo", "rocm-cmake", "rocprim", "half"],
    *["rocrand", "rocfft", "foo-bar", "miopenkernels-gfx906-60"],
)
NEW = release(
    "hip-runtime-amd",
    "hipcc",
    "rocm-llvm",
    "rocm-core",
    "hiprand",
    "rocrand",
    "rocfft",
    "rocprim",
    "hsa-rocr",
)
ROCK = release(*(f"amdrocm-{name}" for name in ("runtime", "llvm", "base", "rand", "fft", "ccl", "sysdeps")))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("libamdhip64.so.3", ["hip-rocclr", "hip-runtime-amd", "amdrocm-runtime"]),
        ("/x/libhiprtc-builtins.so", ["hip-rocclr", "hip-runtime-amd", "amdrocm-runtime"]),
        ("hip/hip_runtime.h", ["hip-rocclr", "hip-runtime-amd", "amdrocm-runtime"]),
        ("libhsa-runtime64.so.1", ["hsa-rocr", "hsa-rocr", "amdrocm-runtime"]),
        ("libhiprand.so.1", ["rocrand", "hiprand", "amdrocm-rand"]),
        ("librocfft-device-0.so.0", ["rocfft", "rocfft", "amdrocm-fft"]),
        ("rocfft.h", ["rocfft", "rocfft", "amdrocm-fft"]),
        ("rocprim/rocprim.hpp", ["rocprim", "rocprim", "amdrocm-ccl"]),
        ("hipcc", ["llvm-amdgpu", "hipcc", "amdrocm-llvm"]),
        ("llvm/bin/clang++", ["llvm-amdgpu", "rocm-llvm", "amdrocm-llvm"]),
        ("libMIOpen.so.1", ["miopen-hip", None, None]),
        ("libfoo_bar.so.2", ["foo-bar", None, None]),
        ("librocm_sysdeps_z.so.1", [None, None, "amdrocm-sysdeps"]),
        ("libnuma.so.1", [None, None, None]),
        ("", [None, None, None]),
    ],
)
def test_provider(name, expected):
    assert [providers.provider(name, components) for components in (OLD, NEW, ROCK)] == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("lib/librocsparse.so.0.1", "rocsparse"),
        ("rocsparse/include/rocsparse.h", "rocsparse"),
        ("include/rocsparse-types.h", "rocsparse"),
        ("lib/rocblas/library/TensileLibrary.dat", "rocblas"),
        ("lib/cmake/rocblas/rocblas-config.cmake", "rocblas"),
        ("share/miopen/db/gfx906.kdb", "miopen-hip"),
        ("include/hip/hip_runtime.h", "hip-runtime-amd"),
        ("bin/hipcc.pl", "hipcc"),
        ("bin/clang-17", "rocm-llvm"),
        ("llvm/lib/libunwind.so.1", "rocm-llvm"),
        ("lib/llvm/bin/clang", "rocm-llvm"),
        ("lib/libLLVM-17.so", "rocm-llvm"),
        ("lib/llvm/lib/clang/19/lib/amdgcn/bitcode/ocml.bc", "rocm-device-libs"),
        ("lib/libamd_comgr.so.2", "comgr"),
        (".kpack/fft_lib_gfx942.kpack", "rocfft"),
        (".info/version", "rocm-core"),
        ("lib/libfoo.so.1", "foo"),
        ("share/misc/notes.txt", None),
    ],
)
def test_component_of(path, expected):
    assert providers.component_of(path) == expected


@pytest.mark.parametrize(
    ("names", "rocm", "foreign"),
    [
        (
            "libamdhip64.so.7 libMIOpen.so librccl.so.1 librocnew.so libhsakmt.so.1 libamd_comgr.so.2",
            True,
            False,
        ),
        (
            "libcuda.so.1 libnss_files.so.2 librccl-net.so libibverbs.so.1 libmpi.so.40 libmkl_rt.so",
            False,
            True,
        ),
        (
            "libc.so.6 librocksdb.so libamd.so.2 libOpenCL.so.1 libLLVM-15.so libcurl.so.4 rocblas.py",
            False,
            False,
        ),
    ],
)
def test_whose_library(names, rocm, foreign):
    for name in names.split():
        assert (name, providers.is_rocm_library(name), providers.is_foreign(name)) == (name, rocm, foreign)


@pytest.mark.parametrize(
    ("name", "added"),
    [
        ("hip-rocclr", ""),
        ("rocblas", ""),
        ("rocm-dev", ""),
        ("comgr", "rocm-device-libs"),
        ("llvm-amdgpu", "hip-rocclr rocm-device-libs rocminfo"),
        ("rocsparse", "rocprim unheard-of half"),
        ("miopen-hip", "half rocrand rocm-device-libs"),
    ],
)
def test_companions(name, added):
    assert providers.with_companions([name], OLD) == {name, *added.split()}


def test_asking_for_hipcc_gives_a_compiler_and_hips_headers_in_every_era():
    for components, needed in (
        (OLD, {"llvm-amdgpu", "hip-rocclr"}),
        (NEW, {"hipcc", "rocm-llvm", "hip-runtime-amd"}),
        (ROCK, {"amdrocm-llvm", "amdrocm-runtime"}),
    ):
        assert providers.with_companions([providers.tools(components)["bin/hipcc"]], components) >= needed


def test_least_and_expand():
    assert [providers.least(components) for components in (OLD, NEW, ROCK)] == [
        {"rocm-dev"},
        {"rocm-core"},
        {"amdrocm-base"},
    ]
    wanted = ["rocm-utils3.9.0", "hsa-rocr-dev", "absent"]
    assert providers.expand(wanted, OLD) == {"rocm-utils", "rocm-cmake", "rocminfo", "hsa-rocr"}


def test_every_name_in_the_table_can_be_followed():
    text = resources.files("bisect_rocm.components").joinpath("providers.ini").read_text()
    rows = set(" ".join(re.findall(r"(?m)^\[(.*)\]", text)).split())
    named = set(" ".join(re.findall(r"(?m)^(?:or|with) = (.*)", text)).split())
    assert {name for name in named - rows if not name.startswith("amdrocm-")} == set()
    assert providers.with_companions(rows | named, release(*rows, *named)) == rows | named
