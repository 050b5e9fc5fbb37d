"""Selection and the table of providers, on the names and the Depends of AMD's own indexes."""

import pytest

from bisect_rocm.components import providers
from bisect_rocm.sources.apt.selection import of_release, select
from bisect_rocm.versions.version import Version
from tests.apt.test_index import packages

# A line is a component, its packages if they are not just its name, and after the colon what it depends on.
# "+" stands for NAME and NAME-dev. From the lists of 6.2.4 to 6.4.1, as in the last.
CLASSIC = """
rocm-core
comgr
rocm-device-libs
rocprofiler-register
half
hsa-rocr + : rocprofiler-register
rocminfo : hsa-rocr
rocm-llvm +
hipcc : rocm-llvm
hip-runtime-amd hip-runtime-amd hip-dev : comgr hipcc hsa-rocr rocm-llvm rocminfo rocprofiler-register
openmp-extras openmp-extras-dev openmp-extras-runtime : hsa-rocr rocm-device-libs rocm-llvm
rocm-opencl + : comgr hsa-rocr
roctracer + : hsa-rocr
rocm-smi-lib
hipblas-common hipblas-common-dev
hipblaslt + : hipblas-common-dev roctracer
rocblas + : hip-runtime-amd hipblaslt
rocsolver + : rocblas
hipsolver + : rocblas rocsolver
rocrand +
rocalution + : hip-runtime-amd rocblas rocrand
rocprim rocprim-dev : hip-runtime-amd
rocthrust rocthrust-dev : rocprim-dev
miopen-hip + : comgr hip-runtime-amd hipblaslt rocblas rocrand roctracer
rccl + : hip-runtime-amd rocm-smi-lib
rocm-bandwidth-test : hsa-rocr
rocm-hip-runtime + : hip-runtime-amd hipcc rocm-llvm
rpp + : half openmp-extras-runtime rocm-hip-runtime
"""
CLASSIC_LEFT_OUT = """
composablekernel-ckprofiler_gfx90a composablekernel-dev hip-doc hip-runtime-nvidia hip-samples hipcc-nvidia
hipfort-dev miopen-hip-client miopen-hip-gfx90akdb miopen-hip-gfx942kdb mivisionx mivisionx-test omniperf rdc
rccl-rdma-sharp-plugins rccl-unittests rocal-dev rocdecode-test rocm-gdb rocm-khronos-cts rocm-llvm-docs
rocm-ocltst rocm-validation-suite rocprofiler-compute rocprofiler-systems transferbench-dev
"""
# From 7.14, without "amdrocm-" and the series. "*" stands for NAME, NAME-host, NAME-dev and one for each GPU.
THEROCK = """
sysdeps
base : runtime
llvm + : sysdeps runtime
runtime + : sysdeps base llvm
amdsmi : sysdeps
profiler-base : runtime sysdeps
math-common
hipblas-common hipblas-common-dev
blas * : runtime solver profiler-base
sparse * : blas profiler-base runtime
solver * : math-common sparse blas
rand * : runtime
rocalution * : blas sparse rand runtime
dnn * : runtime profiler-base blas sysdeps
rccl * : base amdsmi profiler-base
ccl ccl-dev
opencl + : runtime sysdeps
rpp + : runtime sysdeps
threads : runtime sysdeps
hpc : rocalution
"""
THEROCK_LEFT_OUT = "blas-test runtime-test hpc-tests ck rdc profiler emulation"
GPUS = ("gfx90a", "gfx1100", "gfx1103", "gfx1250")


def rows(table):
    for line in table.strip().splitlines():
        (name, *members), depends = line.partition(":")[0].split(), line.partition(":")[2].split()
        short = {"+": [name, f"{name}-dev"], "*": [name, f"{name}-dev", f"{name}-host"]}
        yield name, short.get("".join(members), members or [name]), depends, members == ["*"]


def classic():
    """The index has every package in six forms."""
    listed = [(p, depends) for _, members, depends, _ in rows(CLASSIC) for p in members]
    listed += [(name, []) for name in CLASSIC_LEFT_OUT.split()]
    forms = ("", "6.4.1", "-rpath6.4.1", "-asan", "-asan6.4.1", "-dbgsym")
    lines = (f"{p}{form}: {', '.join(d + form for d in depends)}" for p, depends in listed for form in forms)
    return select(packages(*lines), ["gfx90a"], []).components


def therock(gfx=("gfx1100",)):
    """The repository has every series, and a name without one that points at the newest."""
    lines = []
    for series in ("7.13", "7.14", "7.15"):
        for name, members, depends, split in (*rows(THEROCK), *rows(THEROCK_LEFT_OUT.replace(" ", "\n"))):
            needs = ", ".join(f"amdrocm-{other}{series}" for other in depends)
            own = [f"{p}{series}" for p in members] + [f"{name}{series}-{gpu}" for gpu in GPUS if split]
            lines += [f"amdrocm-{package}={series}.0-3: {needs}" for package in own]
            lines.append(f"amdrocm-{name}={series}.0-3: amdrocm-{name}{series}")
    return select(of_release(packages(*lines), Version.parse("7.14")), gfx, []).components


def test_each_classic_package_is_in_its_component_once_or_left_out():
    found = {name: set(component.packages) for name, component in classic().items()}
    assert found == {name: set(members) for name, members, _, _ in rows(CLASSIC)}


@pytest.mark.parametrize("gfx", [["gfx1100"], ["gfx90a:xnack-", "gfx1103"], ["gfx1036"], []])
def test_a_split_package_comes_with_its_host_code_and_the_code_of_these_gpus_alone(gfx):
    ours = [gpu for gpu in GPUS if any(name.startswith(gpu) for name in gfx)]
    assert {name: set(component.packages) for name, component in therock(gfx).items()} == {
        f"amdrocm-{name}": {f"amdrocm-{package}7.14" for package in members}
        | {f"amdrocm-{name}7.14-{gpu}" for gpu in ours if split}
        for name, members, _, split in rows(THEROCK)
    }


# What a program asks for, and what that fetches in 6.4 and in 7.14. The first of each holds it.
ASKED = {
    "libamdhip64.so": ("hip-runtime-amd", "runtime"),
    "libamd_comgr.so.3": ("comgr rocm-device-libs", "runtime"),
    "hsakmt/hsakmt.h": ("hsa-rocr", "runtime"),
    "hipcc": ("hipcc rocm-llvm rocm-device-libs hip-runtime-amd rocminfo", "llvm runtime base"),
    "libomptarget.so": ("openmp-extras rocm-device-libs", "llvm runtime base"),
    "libOpenCL.so.1": ("rocm-opencl", "opencl"),
    "librocblas.so": ("rocblas", "blas hipblas-common"),
    "librocroller.so.1": ("hipblaslt hipblas-common", "blas hipblas-common"),
    "liborigami.so.1": ("hipblaslt hipblas-common", "blas hipblas-common"),
    "libhipsolver.so": ("hipsolver", "solver"),
    "libcholmod.so.5": ("", "math-common"),
    "libMIOpen.so.1": ("miopen-hip half rocrand rocm-device-libs", "dnn rand"),
    "libMIOpenCKGroupedConv_gfx1100.so": ("miopen-hip half rocrand rocm-device-libs", "dnn rand"),
    "libhipdnn_backend.so": ("", "dnn rand"),
    "half/half.hpp": ("half", "base"),
    "thrust/sort.h": ("rocthrust rocprim", "ccl"),
    "librocalution.so": ("rocalution", "rocalution"),
    "librpp.so": ("rpp half", "rpp"),
    "libhipthreads.a": ("", "threads"),
    "libroctx64.so.4": ("roctracer", "profiler-base"),
    "librocprof-trace-decoder.so": ("", "profiler-base"),
    "librccl.so.1": ("rccl", "rccl"),
    "rocm-smi": ("rocm-smi-lib", "base"),
}


@pytest.fixture(scope="module")
def eras():
    return {"": classic(), "amdrocm-": therock()}


@pytest.mark.parametrize(("name", "expected"), ASKED.items(), ids=ASKED)
def test_what_a_name_fetches(eras, name, expected):
    for (prefix, components), text in zip(eras.items(), expected, strict=True):
        wanted = [prefix + word for word in text.split()]
        holder = providers.provider(name, components)
        assert holder == next(iter(wanted), None)
        assert providers.with_companions([holder], components) == set(wanted)
        if holder and ".so" in name:
            assert providers.home_of(f"lib/{name}", components) == holder
