"""The libraries and tools of the stand-in ROCm, which each era packs in its own way.

Each library libNAME exports `double NAME_run(void)`: its own result, 1.0 when healthy, times the results of
the libraries that it needs. So a fault in any of them reaches the caller.
"""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bisect_rocm.demo import programs
from bisect_rocm.demo.file_kinds import File, Library, Link, Program, Script


class LibraryFacts(NamedTuple):
    """What the stand-in ROCm knows of one library."""

    folder: str  # in the 3.x layout
    soname: str
    needs: tuple[str, ...]
    bundle: str  # TheRock's package


# By the package's name in 3.x.
LIBRARIES = {
    "hsa-rocr-dev": LibraryFacts("hsa", "libhsa-runtime64.so.1", (), "runtime"),
    "comgr": LibraryFacts("", "libamd_comgr.so.1", (), "runtime"),
    "hip-rocclr": LibraryFacts("hip", "libamdhip64.so.3", ("hsa-rocr-dev", "comgr"), "runtime"),
    "rocblas": LibraryFacts("rocblas", "librocblas.so.0", ("hip-rocclr",), "blas"),
    "rocsparse": LibraryFacts("rocsparse", "librocsparse.so.0", ("hip-rocclr",), "sparse"),
    "rocfft": LibraryFacts("rocfft", "librocfft.so.0", ("hip-rocclr",), "fft"),
    "rocrand": LibraryFacts("rocrand", "librocrand.so.1", ("hip-rocclr",), "rand"),
    "miopen-hip": LibraryFacts("miopen", "libMIOpen.so.1", ("hip-rocclr", "rocblas"), "dnn"),
}
GFX = ("gfx803", "gfx900", "gfx906", "gfx908")


@dataclass(frozen=True, kw_only=True)
class Knobs:
    """How one release departs from a healthy one. In every era, the keys are 3.x's package names."""

    code: Mapping[str, str] = field(default_factory=dict)  # C statements in NAME_run; may return a double
    startup: Mapping[str, str] = field(default_factory=dict)  # C statements that run when it is loaded
    sonames: Mapping[str, str] = field(default_factory=dict)  # the libraries that need it follow suit
    gfx: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the targets of its offload bundle
    padding: Mapping[str, int] = field(default_factory=dict)
    compiler_flags: str = ""  # what clang adds, such as -DMISCOMPILE; its version string stays the same
    gpu: bool = True  # False: the HSA runtime sees no GPU
    numa: bool = False  # True: the HSA runtime needs the distribution's libnuma1

    def __post_init__(self) -> None:
        # A mistyped name would quietly give a healthy release.
        if unknown := {*self.code, *self.startup, *self.sonames, *self.gfx, *self.padding} - set(LIBRARIES):
            raise ValueError(f"{sorted(unknown)} hold no library; choose from {sorted(LIBRARIES)}")

    def soname(self, package: str) -> str:
        return self.sonames.get(package, LIBRARIES[package].soname)


def _entry_point(package: str) -> str:
    return LIBRARIES[package].soname.removeprefix("lib").split(".")[0].replace("-", "_") + "_run"


def library(package: str, version: str, knobs: Knobs) -> Library:
    _, _, needs, group = LIBRARIES[package]
    sonames, calls = [knobs.soname(need) for need in needs], [_entry_point(need) for need in needs]
    lines = [
        programs.PRELUDE,
        *(f"double {call}(void);" for call in calls),
        f"__attribute__((constructor)) static void start(void) {{ {knobs.startup.get(package, '')} }}",
        f"static double own(void) {{ {knobs.code.get(package, '')}; return 1.0; }}",
        f"double {_entry_point(package)}(void) {{ double result = 1.0;",
        *(f"result *= {call}();" for call in calls),
        "return result * own(); }",
    ]
    if package == "hsa-rocr-dev":
        lines += [f"#define SUPPORTS_GPU {knobs.gpu:d}", programs.HSA]
        sonames += ["libnuma.so.1"] * knobs.numa
    return Library(
        "\n".join(lines),
        knobs.soname(package),
        sonames,
        gfx=knobs.gfx.get(package, () if group == "runtime" else GFX),
        # Real releases rebuild nearly everything. One library stays the same, as a few do.
        stamp="" if package == "rocrand" else version,
    )


def with_links(folder: str, library: Library) -> dict[str, File]:
    name, bare = f"{library.soname}.0", library.soname.split(".so")[0] + ".so"
    return {
        f"{folder}/{name}": library,
        f"{folder}/{library.soname}": Link(name),
        f"{folder}/{bare}": Link(library.soname),
    }


def rocminfo(knobs: Knobs) -> Program:
    hsa = library("hsa-rocr-dev", "", Knobs(sonames=knobs.sonames))
    return Program(programs.ROCMINFO, [hsa], runpath="$ORIGIN/../lib")


def hipcc(folder: str, llvm: str) -> dict[str, File]:
    return {f"{folder}/hipcc": Script(f"to_root={_to_root(folder)} llvm={llvm}{programs.HIPCC}")}


def clang(llvm: str, knobs: Knobs, aliases: Sequence[str] = ()) -> dict[str, File]:
    folder = f"{llvm}/bin"
    script = Script(f"to_root={_to_root(folder)} flags='{knobs.compiler_flags}'{programs.CLANG}")
    return {f"{folder}/clang": script} | {f"{folder}/{name}": Link("clang") for name in aliases}


def headers(include: str) -> dict[str, File]:
    return {
        f"{include}/hip/hip_runtime.h": b"double amdhip64_run(void);\n",
        f"{include}/hip/amd_detail/host_defines.h": b"#define __host__\n",
    }


def bitcode(amdgcn: str) -> dict[str, File]:
    return {f"{amdgcn}/bitcode/ocml.bc": b"BC\xc0\xde stand-in"}


def cmake_config(lib: str) -> dict[str, File]:
    return {f"{lib}/cmake/hip/hip-config.cmake": b"set(hip_FOUND TRUE)\n"}


def _to_root(folder: str) -> str:
    return posixpath.relpath("/", f"/{folder}")
