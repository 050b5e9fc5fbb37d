"""What the name of a ROCm package says about it."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

# rocm-smi-lib643.9.0 is rocm-smi-lib64 of 3.9.0: after a digit, the major version has one digit.
_SUFFIX = re.compile(r"((?:(?<![\d.])\d\d|\d)\.\d{1,3}(?:\.\d{1,3}){0,2})(-gfx[\w-]+)?$", re.ASCII)
_GFX = re.compile(r"-(gfx[0-9a-fx]{3,4})(?![0-9a-f])", re.ASCII)
_HIP_RUNTIMES = ("hip-runtime-amd", "hip-rocclr", "hip-hcc")

# The host's driver serves every run, and a package that replaces it can leave the machine without a screen.
DRIVER = re.compile(r"(.*-)?(dkms|firmware)(-.*)?|rocm-kernel.*|linux-.*|amdgpu(-install.*|-pro.*)?")
# Other builds of a component, and what no program uses.
VARIANT = re.compile(
    r".*-(rpath|dbgsym|dbg|debuginfo|asan|nvidia|nvcc|static|alt|docs?|samples|examples|clients?|"
    r"(?<!bandwidth-)(unit)?tests?|cts|benchmarks?)(-.*)?|miopen-opencl.*|rocm-ocltst"
)
# Large, or with many dependencies of their own, and used by few programs.
EXTRA = re.compile(
    r"(amdrocm-)?(mivisionx|rocal|rocpydecode|aomp-amdgpu|composablekernel|ck|hipfort|rdc|omniperf|omnitrace|"
    r"rocprofiler-(compute|systems)|rocm-validation-suite|rocm-gdb|transferbench|rccl-rdma-sharp-plugins)(-.*)?|"
    r"amdrocm-(profiler|emulation)"
)
META = re.compile(
    r"(amd)?rocm(-(dev|libs|utils|developer-tools|.*sdk|.*libraries|(hip|language|opencl)-runtime))?|"
    r"amdrocm-(core|hpc)"
)
# MIOpen's precompiled kernels. They would hide a fault of the compiler, and 6.0's can't be opened read-only.
DATABASE = re.compile(r"miopen(kernels|-hip)-gfx.*")


class Name(NamedTuple):
    """The parts of a package's name."""

    plain: str  # without the version, and for TheRock without the GPU
    version: str  # that of a side-by-side package, or ""
    gfx: str  # the GPU or family that it is for, or ""


def split_name(package: str) -> Name:
    plain, version = package.lower().partition(":")[0], ""
    if match := _SUFFIX.search(plain):
        plain, version = plain[: match.start()] + (match[2] or ""), match[1]
    gfx = _GFX.search(plain)
    if gfx and not DATABASE.fullmatch(plain):
        plain = plain[: gfx.start()]
    return Name(plain, version, gfx[1] if gfx else "")


def component_name(package: str, among: Collection[str] = ()) -> str:
    """The component of a package. `among`, the release's plain names, tells whose HIP's headers are."""
    name = split_name(package).plain
    if name in ("hip-base", "hip-dev", "hip-devel"):
        usual = "hip-rocclr" if name == "hip-base" else "hip-runtime-amd"
        return next((runtime for runtime in (usual, *_HIP_RUNTIMES) if runtime in among), usual)
    if name in ("rocm-dev", "openmp-extras-runtime"):
        return name.removesuffix("-runtime")
    return re.sub(r"(?<=.)-(dev|devel|host)$", "", name)
