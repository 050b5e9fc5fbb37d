"""The native files of the stand-in wheels: libraries, and the kernels that they read when they run.

A library finds its kernels from its own path, and aborts unless they are of its own build and for this GPU.
"""

import struct
from typing import NamedTuple

import msgpack

from bisect_rocm.demo import programs
from bisect_rocm.demo.file_kinds import Library
from tests.rig.wheel_files import TAIL

GFX = "gfx1100"  # the stand-in GPU, unless STANDIN_GFX names another


class Part(NamedTuple):
    wheel: str
    soname: str
    needs: tuple = ()
    shortname: str = ""  # what rocm_sdk calls it; without one it is reached only through an RPATH
    kpack: str = ""
    database: str = ""  # from the folder of the library
    folder: str = "lib"


HIP = ("hip-runtime-amd",)
# By the component's name in a report.
PARTS = {
    "sysdeps": Part("core", "librocm_sysdeps_z.so.1", folder="lib/rocm_sysdeps/lib"),
    "hsa-rocr": Part("core", "libhsa-runtime64.so.1"),
    "comgr": Part("core", "libamd_comgr.so.3", ("sysdeps",), "amd_comgr"),
    "hip-runtime-amd": Part("core", "libamdhip64.so.7", ("hsa-rocr", "comgr"), "amdhip64"),
    "amd-smi-lib": Part("core", "libamd_smi.so.26", (), "amd_smi"),
    "rocblas": Part("libraries", "librocblas.so.0", HIP, "", "blas", "rocblas/library/TensileLibrary_%s.dat"),
    "hipblas": Part("libraries", "libhipblas.so.3", ("rocblas",), "hipblas"),
    "rocsparse": Part("libraries", "librocsparse.so.0", HIP, "", "sparse"),
    "rocfft": Part("libraries", "librocfft.so.0", HIP, "", "fft"),
    "miopen-hip": Part("libraries", "libMIOpen.so.1", HIP, "miopen", "", "../share/miopen/db/%s.kdb"),
    "rccl": Part("libraries", "librccl.so.1", HIP, "rccl", "rccl"),
    "hipblaslt": Part("libraries", "libhipblaslt.so.1", HIP, "hipblaslt", "blas"),
    "hipsparselt": Part("libraries", "libhipsparselt.so.0", HIP, "hipsparselt"),
    "torch": Part("torch", "libtorch_hip.so", (*HIP, "hipblas", "rocsparse", "miopen-hip", "rccl")),
    "jax": Part("jax", "xla_rocm_plugin.so", (*HIP, "sysdeps", "hipblas", "rocsparse", "miopen-hip")),
}
OPTIONAL = ("amd-smi-lib", "hipblaslt", "hipsparselt")

_KERNELS = r"""
static const char *gpu(void) { return getenv("STANDIN_GFX") ?: GFX; }

static int tail(const char *path, char *text) {
    FILE *file = fopen(path, "rb");
    int found = file && !fseek(file, -TAIL, SEEK_END) && fread(text, TAIL, 1, file);
    if (file) fclose(file);
    return found;
}

/* The file's tail has "NAME=BUILD:FAULT" for each library that it serves. */
static double kernels(const char *pattern) {
    char path[4096], own[TAIL + 1] = "", theirs[TAIL + 1] = "", build[TAIL];
    Dl_info self;
    dladdr(kernels, &self);
    int folder = strrchr(self.dli_fname, '/') + 1 - self.dli_fname;
    sprintf(path + sprintf(path, "%.*s", folder, self.dli_fname), pattern, gpu());
    if (!tail(path, theirs)) {
        fprintf(stderr, "hipErrorNoBinaryForGpu: " NAME " has no kernels for %s\n", gpu());
        abort();
    }
    tail(self.dli_fname, own);
    sscanf(own, "%s", build);
    const char *fault = strstr(theirs, build);
    if (!fault) {
        fputs("hipErrorInvalidImage: the kernels of " NAME " are of another build\n", stderr);
        abort();
    }
    fault += strlen(build);
    if (!strncmp(fault, "abort", 5)) {
        fputs("Memory access fault by GPU node-1 on address 0x7f0000001000. Reason: Unknown.\n", stderr);
        abort();
    }
    return *fault == ' ' ? 1.0 : strtod(fault, NULL);
}
"""


def entry_point(name):
    return PARTS[name].soname.removeprefix("lib").split(".")[0].replace("-", "_") + "_run"


def tail(builds):
    """`builds` maps a component to its build and the fault of its kernels."""
    return "".join(f" {name}={build}:{fault}" for name, (build, fault) in builds.items()).ljust(TAIL)


def library(name, build, knobs, *, needs, rpath, kernels=(), gfx=(), kpack=""):
    """`needs` maps components to NEEDED names. `kernels` and `kpack` are paths with %s for the GPU."""
    calls = [f"{entry_point(need)}()" for need in needs]
    reads = [f'kernels("{path}")' for path in (*kernels, kpack) if path]
    if name in knobs.kernels and not reads:
        raise ValueError(f"{name} has no file of kernels in this layout, so give its fault as `code`")
    lines = [
        f'#define _GNU_SOURCE\n#include <dlfcn.h>\n#define NAME "{name}"\n#define GFX "{GFX}"',
        f"#define TAIL {TAIL}{programs.PRELUDE}{_KERNELS}",
        *(f"double {call};" for call in calls),
        f"__attribute__((constructor)) static void start(void) {{ {knobs.startup.get(name, '')} }}",
        f"static double own(void) {{ {knobs.code.get(name, '')}; return 1.0; }}",
        f"double {entry_point(name)}(void) {{ double result = 1.0;",
        *(f"result *= {call};" for call in (*calls, *reads)),
        "return result * own(); }",
    ]
    if name == "hsa-rocr":
        lines += [f"#define SUPPORTS_GPU {knobs.gpu:d}", programs.HSA.replace('"gfx803"', "gpu()")]
    if kpack:
        marker = {"kernel_name": _kernel_name(name, knobs), "kpack_search_paths": [kpack % "@GFXARCH@"]}
        values = ",".join(map(str, msgpack.packb(marker)))
        lines += [f'__attribute__((used, section(".rocm_kpack_ref"))) static const char r[] = {{{values}}};']
    stamp = tail({name: (build, "")})
    return Library("\n".join(lines), knobs.soname(name), [*needs.values()], rpath, gfx=gfx, stamp=stamp)


def kpack(target, builds, knobs):
    return archive_of(target, [_kernel_name(name, knobs) for name in builds]) + tail(builds).encode()


def archive_of(target, libraries):
    table = {"toc": {f"{library}#0": {target: {"ordinal": 0}} for library in libraries}}
    return struct.pack("<4sIQ", b"KPAK", 1, 64) + bytes(48) + msgpack.packb(table)


def _kernel_name(name, knobs):
    return f"lib/{knobs.soname(name)}"
