"""Against real libraries, the real compiler and LLVM's own reader."""

import os
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

from bisect_rocm.gpucode import scan
from tests.rig.needs import need

pytestmark = pytest.mark.engine

BUNDLER = "clang-offload-bundler-19"
MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"


def run(*command, **env):
    return subprocess.run(command, check=True, capture_output=True, text=True, env=os.environ | env).stdout


def listed(bundle):
    names = run(BUNDLER, "--list", "--type=o", f"--input={bundle}").split()
    return {name.partition("amdhsa--")[2] for name in names if not name.startswith("host-")}


def targets(path):
    (library,) = scan(path)
    assert not library.unknown
    return set(library.targets)


@pytest.mark.parametrize(("name", "bundles"), [("librocrand.so.1", 1), ("librocsparse.so.0", 111)])
def test_debian_libraries(tmp_path, name, bundles):
    path = Path("/usr/lib/x86_64-linux-gnu", name)
    need(BUNDLER, "grep", str(path))
    # The bundler reads one bundle, so grep finds each, and it is given the first page of every tenth.
    starts = [int(hit.split(":")[0]) for hit in run("grep", "-aboF", MAGIC, path, LC_ALL="C").split()]
    assert len(starts) == bundles
    expected = set()
    with open(path, "rb") as file:
        for start, end in list(pairwise([*starts, path.stat().st_size]))[::10]:
            file.seek(start)
            (tmp_path / str(start)).write_bytes(file.read(4096))
            os.truncate(tmp_path / str(start), end - start)
            expected |= listed(tmp_path / str(start))
    assert len(expected) == 7
    assert targets(path) == expected


@pytest.mark.parametrize("flags", [[], ["--compress"]])
def test_bundles_that_llvm_writes(tmp_path, flags):
    need(BUNDLER, "objcopy", "/bin/true")
    section, expected = b"", set()
    for group in (["gfx90a:xnack+", "gfx90a:xnack-"], ["gfx11-generic", "gfx803"]):
        names = ["host-x86_64-unknown-linux-gnu", *(f"hipv4-amdgcn-amd-amdhsa--{gfx}" for gfx in group)]
        inputs = ["--input=/dev/null", "--input=/bin/true", "--input=/bin/true"]
        run(BUNDLER, "--type=o", f"--targets={','.join(names)}", *inputs, f"--output={tmp_path}/one", *flags)
        assert (tmp_path / "one").read_bytes().startswith(b"CCOB" if flags else MAGIC)
        assert targets(tmp_path / "one") == listed(tmp_path / "one") == set(group)
        section += (tmp_path / "one").read_bytes() + bytes(5)
        expected |= set(group)
    (tmp_path / "section").write_bytes(section)
    run("objcopy", f"--add-section=.hip_fatbin={tmp_path}/section", "/bin/true", tmp_path / "libx.so")
    assert targets(tmp_path / "libx.so") == expected


@pytest.mark.parametrize("flags", [["-shared"], ["-shared", "-fgpu-rdc"], ["--genco"]], ids=" ".join)
def test_what_hipcc_builds(tmp_path, flags):
    need("hipcc")
    (tmp_path / "k.hip").write_text("#include <hip/hip_runtime.h>\n__global__ void k(int* x) { *x = 1; }\n")
    archs = ["--offload-arch=gfx803", "--offload-arch=gfx906:xnack-"]
    run("hipcc", "-fPIC", *flags, *archs, tmp_path / "k.hip", "-o", tmp_path / "out", HIP_PLATFORM="amd")
    assert targets(tmp_path / "out") == {"gfx803", "gfx906:xnack-"}
