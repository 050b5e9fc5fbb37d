"""Hunts for failures that the real runtimes report. The driver ties each to chosen builds of one library."""

import os
import shutil
import subprocess

import pytest

from tests.rig import packed, real_builds
from tests.rig.cli import PROJECT
from tests.rig.hunts import answer, records
from tests.rig.needs import need
from tests.rig.real_builds import builds_of
from tests.rig.simulated_gpu import Failure

COPY = PROJECT / "repro/hip_copy.py"
ENDS = ["--good", "6.0.2", "--bad", "6.1.0"]
LIBRARIES = {"hip-runtime-amd": "libamdhip64", "hsa-rocr": "libhsa-runtime64"}
RUNNERS = ["host", "docker"]


def from_6_1(kind, component, **more):
    return Failure(kind, builds_of(LIBRARIES[component], "6.1.0", "6.3.3"), **more)


def runs_that_show(result, outcome):
    return [run for run in records(result.out, "run") if run["outcome"]["name"] == outcome]


@pytest.mark.parametrize(
    ("runner", "kind", "component", "outcome", "runtime_says", "kernel_says"),
    [
        ("host", "fault", "hsa-rocr", "gpu_fault", "Memory access fault by GPU", "page fault"),
        ("docker", "reset", "hip-runtime-amd", "hang", "GPU Hang", "GPU reset begin"),
    ],
)
def test_a_failure_that_the_driver_reports(
    cli, simulate, reach, runner, kind, component, outcome, runtime_says, kernel_says
):
    flags = [*simulate("gfx906").flags(runner, from_6_1(kind, component)), *reach(runner, "apt")]
    result = cli("run", COPY, "--good", "6.0.2", "--bad", "6.3.3", *flags, "--deterministic", "--out", "hunt")
    assert answer(result.report) == ("found", "6.0.2", "6.1.0", [component]), result
    assert result.report["target"]["outcome"] == outcome
    for run in runs_that_show(result, outcome):
        assert runtime_says in (result.out / run["log"]).read_text()
        assert kernel_says in "".join(run["kernel_log"])


def test_a_memory_fault_in_half_of_the_runs(cli, simulate, reach):
    flags = simulate("gfx1030").flags("docker", from_6_1("fault", "hip-runtime-amd", chance=0.5))
    result = cli("run", COPY, *ENDS, *flags, *reach("docker", "apt"), "--out", "hunt")
    assert answer(result.report) == ("found", "6.0.2", "6.1.0", ["hip-runtime-amd"]), result
    assert result.report["target"]["outcome"] == "gpu_fault"
    assert 0.2 < result.report["failure_rate"] < 0.8


def test_a_hang(cli, simulate, reach):
    """Each hang costs the whole timeout, so this stops at the release."""
    flags = [*simulate("gfx90a").flags("host", from_6_1("hang", "hsa-rocr")), *reach("host", "apt")]
    flags += ["--timeout", "15s", "--deterministic", "--no-components"]
    result = cli("run", COPY, *ENDS, *flags, "--out", "hunt")
    assert answer(result.report) == ("found", "6.0.2", "6.1.0", []), result
    assert result.report["target"]["outcome"] == "hang"


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(("chosen", "status"), [("0", "not_reproduced"), ("1", "found")])
def test_only_the_chosen_of_two_gpus_is_used(cli, simulate, reach, runner, chosen, status):
    flags = simulate("gfx906", "gfx1030").flags(runner, from_6_1("fault", "hsa-rocr", index=1))
    flags += [*reach(runner, "apt"), "--gpu", chosen, "--deterministic", "--no-components"]
    result = cli("run", COPY, *ENDS, *flags, "--out", "hunt")
    assert result.report["status"] == status, result


@pytest.fixture(scope="module")
def installs_that_drop_gfx900(tmp_path_factory):
    """Two installs with a "rocrand" whose `main` launches a kernel. In 6.1.0 it is built for gfx906."""
    need("hipcc", "g++")
    folder, flags = tmp_path_factory.mktemp("dropped"), ["--source", "dir"]
    for version, gfx in (("6.0.2", "gfx900"), ("6.1.0", "gfx906")):
        tree = shutil.copytree(packed.tree(version), folder / version, symlinks=True)
        source, code = PROJECT / "repro/hip_square.hip", folder / f"{gfx}.o"
        command = ["hipcc", f"--offload-arch={gfx}", "-fPIC", "-c", source, "-o", code]
        subprocess.run(command, env=os.environ | {"HIP_PLATFORM": "amd"}, check=True)
        # Debian's hipcc would link its own HIP, whose soname is another.
        hip, library = real_builds.library_folder(version) / "libamdhip64.so", tree / "lib/librocrand.so.1"
        subprocess.run(
            ["g++", "-shared", "-Wl,-soname,librocrand.so.1", code, hip, "-o", library], check=True
        )
        flags.append(f"--release={version}={tree}")
    yield flags
    shutil.rmtree(folder)


@pytest.mark.parametrize("runner", RUNNERS)
def test_code_built_for_another_gpu(cli, simulate, reach, installs_that_drop_gfx900, tmp_path, runner):
    script = tmp_path / "square.py"
    script.write_text("import ctypes, sys\nsys.exit(ctypes.CDLL('librocrand.so.1').main())\n")
    flags = [*simulate("gfx900").flags(runner), *reach(runner), *installs_that_drop_gfx900]
    result = cli("run", script, *ENDS, *flags, "--deterministic", "--out", "hunt")
    assert answer(result.report) == ("found", "6.0.2", "6.1.0", ["rocrand"]), result
    assert "All squares are right." in (result.out / runs_that_show(result, "pass")[0]["log"]).read_text()
    assert "has gfx900 code in 6.0.2 and none in 6.1.0" in result.stdout
