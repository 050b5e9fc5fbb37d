"""Sixteen releases at a hundredth of the real size, as packages and as images. Made once, then cached."""

import hashlib
import json
import random
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import requests
from filelock import FileLock
from platformdirs import user_cache_path

from bisect_rocm.demo import Library, Link, Package, Program, programs, write_repository
from bisect_rocm.demo.file_kinds import content
from bisect_rocm.demo.packages import archive
from bisect_rocm.demo.publish import prefix_of
from tests.rig import daemons
from tests.rig.frameworks import framework_files
from tests.rig.images import Registry
from tests.rig.rootfs import base_files

VERSIONS = [
    *("6.0.0", "6.0.2", "6.1.0", "6.1.1", "6.1.2", "6.1.3", "6.1.5", "6.2.0"),
    *("6.2.1", "6.2.2", "6.2.3", "6.2.4", "6.3.0", "6.3.1", "6.3.2", "6.3.3"),
]
CULPRIT = "rocblas"
LOADED = ("rocblas", "hip-runtime-amd", "comgr", "hsa-rocr")
IMAGE, GPU = "rocm/pytorch", "gfx906"
UBUNTU = "22.04"
# No working Linux is small enough to be to scale. So every engine starts with the programs, in this image,
# and Ubuntu adds a layer of a hundredth of its size: about 150 MB with apt's lists, Python and g++.
PROGRAMS_IMAGE, UBUNTU_BYTES = "benchmark/programs", 1_500_000

_ABORT = 'fputs("rocBLAS error: no kernel for this size\\n", stderr); abort();'
_HIP = "hip-runtime-amd"
# package: (kB, its library, the packages whose libraries that needs)
PACKAGES = {
    "rocm-llvm": (9000, "", ()),
    "rocblas": (7000, "rocblas", (_HIP,)),
    "miopen-hip": (7000, "MIOpen", (_HIP, "rocblas", "comgr")),
    "hipblaslt": (7000, "hipblaslt", (_HIP,)),
    "rocsolver": (6500, "rocsolver", ("rocblas", "rocsparse")),
    "rocsparse": (6000, "rocsparse", (_HIP,)),
    "rocfft": (5500, "rocfft", (_HIP,)),
    "rocm-llvm-dev": (4500, "", ()),
    "rccl": (3500, "rccl", (_HIP, "rocm-smi-lib")),
    "migraphx": (2500, "migraphx", ("miopen-hip", "rocblas")),
    "hiptensor": (2000, "hiptensor", (_HIP,)),
    "openmp-extras-runtime": (1700, "", ()),
    "comgr": (1400, "amd_comgr", ()),
    "rpp": (1200, "rpp", (_HIP,)),
    "rocrand": (1000, "rocrand", (_HIP,)),
    "hipsparselt": (900, "hipsparselt", (_HIP,)),
    "hipify-clang": (700, "", ()),
    "rocalution": (600, "rocalution", ("rocblas", "rocsparse", "rocrand")),
    _HIP: (400, "amdhip64", ("hsa-rocr", "comgr")),
    "rocm-opencl": (200, "amdocl64", ("hsa-rocr", "comgr")),
    "rocprofiler": (150, "rocprofiler64", ("hsa-rocr",)),
    "rocm-dbgapi": (120, "rocm-dbgapi", ("comgr",)),
    "hsa-rocr": (100, "hsa-runtime64", ()),
    "amd-smi-lib": (90, "amd_smi", ()),
    "rocm-smi-lib": (80, "rocm_smi64", ()),
    "roctracer": (60, "roctracer64", ("hsa-rocr",)),
    "rocthrust-dev": (50, "", ()),
    "rocm-device-libs": (50, "", ()),
    "hip-dev": (40, "", ()),
    "hipblas": (30, "hipblas", ("rocblas", "rocsolver")),
    "rocprim-dev": (25, "", ()),
    "hipcc": (20, "", ()),
    "hipsparse": (15, "hipsparse", ("rocsparse",)),
    "hipsolver": (15, "hipsolver", ("rocsolver",)),
    "hipfft": (10, "hipfft", ("rocfft",)),
    "rocblas-dev": (10, "", ()),
    "hiprand": (5, "hiprand", ("rocrand",)),
    "rocminfo": (3, "", ("hsa-rocr",)),
    "half": (2, "", ()),
    "rocm-core": (1, "", ()),
}


def soname(package):
    return f"lib{PACKAGES[package][1]}.so.1"


def image_tag(version):
    return f"rocm{version.removesuffix('.0')}_ubuntu{UBUNTU}_py3.10_pytorch_2.3.0"


def library(package, *, broken=False, code=""):
    _, name, needs = PACKAGES[package]
    fault = _ABORT * broken + code
    source = f"{programs.PRELUDE}double {name.replace('-', '_')}_run(void) {{ {fault} return 1.0; }}\n"
    if package == "hsa-rocr":
        source += f"#define SUPPORTS_GPU 1\n{programs.HSA}"
    return Library(source, soname(package), [soname(need) for need in needs])


def fault_at(position):
    """The culprit's C in the release at this position. The reproducer says where the bug starts."""
    return f'char *from = getenv("BROKEN_FROM"); if (from && {position} >= atoi(from)) {{ {_ABORT} }}'


def reproducer(program, first_bad):
    """A Python program that fails from the position `first_bad` on. One set of releases serves them all."""
    return f'import os\nos.environ["BROKEN_FROM"] = "{first_bad}"\n{program}'


def noise(size, *seed):
    return random.Random(repr(seed)).randbytes(size)


def _packages(version):
    """Every package has new bytes in every release, so the cache can share nothing between them."""
    for package, (size, name, needs) in PACKAGES.items():
        files, padding = {}, size * 1000
        if name:
            code = fault_at(VERSIONS.index(version)) * (package == CULPRIT)
            # In the library itself, so that nothing is saved by leaving out files that no run opens.
            weight, padding = noise(padding, package, version), 0
            files[f"lib/{soname(package)}.0"] = content(library(package, code=code)) + weight
            files[f"lib/{soname(package)}"] = Link(f"{soname(package)}.0")
        if package == "rocminfo":
            files["bin/rocminfo"] = Program(programs.ROCMINFO, [library("hsa-rocr")])
        yield Package(package, version, ", ".join(needs), files, padding, prefix_of(version))


def cached(name, recipe, make):
    """The folder that `make(folder)` fills. It is made again when the file `recipe` changes."""
    home = user_cache_path("bisect-rocm-tests", ensure_exists=True)
    folder = home / f"{name}-{hashlib.sha256(Path(recipe).read_bytes()).hexdigest()[:12]}"
    with FileLock(home / f"{name}.lock"):
        if not (folder / "complete").exists():
            for old in home.glob(f"{name}-*"):
                shutil.rmtree(old)
            print(f"Making {folder}", file=sys.stderr)
            folder.mkdir()
            make(folder)
            (folder / "complete").touch()
    return folder


@contextmanager
def registry(folder):
    """A real registry that serves the images in `folder`. Yields its port."""
    port = daemons.free_port()
    config = {
        "version": "0.1",
        "log": {"level": "error"},
        "storage": {"filesystem": {"rootdirectory": str(folder / "images")}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }
    with daemons.scratch() as home:
        (home / "config.yml").write_text(json.dumps(config))
        command = ["docker-registry", "serve", home / "config.yml"]
        with daemons.daemon(
            command, home / "log", lambda: requests.get(f"http://127.0.0.1:{port}/v2/", timeout=5).ok
        ):
            yield port


class ScaledRegistry(Registry):
    """The registry on this port, whose Ubuntu has a layer that is to scale."""

    def __init__(self, port, ubuntu):
        super().__init__(f"127.0.0.1:{port}", None, base_files())
        self.push_image(PROGRAMS_IMAGE, "latest", ubuntu=ubuntu)
        self._bases[ubuntu].append(self._layer(archive({"/usr/share/weight": noise(UBUNTU_BYTES)})))
        self.push_image("library/ubuntu", ubuntu, ubuntu=ubuntu)


def _make(folder):
    torch = framework_files("torch", libraries=[soname(name) for name, row in PACKAGES.items() if row[1]])
    with daemons.signing_key() as key, registry(folder) as port:
        shutil.copy(key.public, folder / "key.asc")
        images = ScaledRegistry(port, UBUNTU)
        for version in VERSIONS:
            packages = list(_packages(version))
            write_repository(folder / "apt", {version: packages}, suite="jammy", key=key)
            images.push_image(IMAGE, image_tag(version), packages, files=torch, framework=None, ubuntu=UBUNTU)


def published():
    """A folder with apt/, its key.asc, and images/."""
    return cached("releases", __file__, _make)
