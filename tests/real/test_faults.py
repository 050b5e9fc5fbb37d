"""Wrong answers that only real ROCm brought out. tests/hunt has the cases that need other releases."""

import json
import os
import re
import subprocess
import sys

import pytest

from bisect_rocm.doctor.unsupported_gpus import runtime_warning
from bisect_rocm.versions.version import Version
from tests.real.toolchain import install_flags, only_in
from tests.rig import real_builds
from tests.rig.cli import PROJECT
from tests.rig.hunts import answer, records, transitions

REPRO = PROJECT / "repro"
QUICK = ["--deterministic", "--no-components", "--out", "hunt"]


def outcomes(result):
    return {run["stack"]["release"]: run["outcome"] for run in records(result.out, "run")}


def test_a_program_built_for_another_gpu_is_one_bug_in_every_wording(cli, simulate, tmp_path):
    """The override makes 5.2.3 run gfx900 code on a gfx906, as Debian's 5.7.1 does by itself."""
    flags = [*simulate("gfx906").flags(), *install_flags(tmp_path, "5.2.3", "6.0.2", "6.3.3")]
    flags += ["--build", "hipcc --offload-arch=gfx900 hip_square.hip -o square"]
    flags += ["--cmd", only_in("5.2.3", "HSA_OVERRIDE_GFX_VERSION=9.0.0", "./square")]
    result = cli("run", REPRO / "hip_square.hip", "--good", "5.2.3", "--bad", "6.3.3", *flags, *QUICK)
    assert answer(result.report) == ("found", "5.2.3", "6.0.2", []), result
    assert transitions(result.report) == [("6.0.2", "pass", "error")]
    assert "shared object initialization failed" in outcomes(result)["6.0.2"]["line"]
    assert "invalid device function" in outcomes(result)["6.3.3"]["line"]
    assert "the failing run loaded square, with no code for gfx906" in result.stdout


def test_hsa_and_hip_refusing_the_gpu_are_one_failure(cli, simulate, tmp_path):
    """With its devices hidden, the HIP of 6.1.0 refuses a GPU that HSA lists, as 6.4.3 does a gfx950."""
    flags = [*simulate("gfx1151").flags(), *install_flags(tmp_path, *real_builds.CONDA)]
    flags += ["--cmd", only_in("6.1.0", "HIP_VISIBLE_DEVICES=-1", "python3 hip_copy.py")]
    result = cli("run", REPRO / "hip_copy.py", "--good", "6.3.3", "--bad", "6.0.2", *flags, *QUICK)
    assert (result.report["status"], result.report["first_fixed"]) == ("found", "6.3.3"), result
    assert transitions(result.report) == [("6.3.3", "no_gpu", "pass")]
    assert [outcomes(result)[version]["rule"] for version in ("6.0.2", "6.1.0")] == ["probe", "no-device"]


def test_a_dropped_gpu_can_be_hunted_with_a_shipped_reproducer(cli, simulate, tmp_path):
    flags = [*simulate("gfx906").flags(), *install_flags(tmp_path, "6.1.0", "6.3.3")]
    flags += ["--cmd", only_in("6.3.3", "HIP_VISIBLE_DEVICES=-1", "./hip_square")]
    result = cli("run", REPRO / "hip_square.hip", "--good", "6.1.0", "--bad", "6.3.3", *flags, *QUICK)
    assert answer(result.report) == ("found", "6.1.0", "6.3.3", []), result
    assert result.report["target"]["outcome"] == "no_gpu"


def test_rocsparse_without_code_for_the_gpu_gives_the_launch_error(cli, simulate, tmp_path):
    """Debian's rocSPARSE has no gfx1100 code, and its compiler can't build for that GPU."""
    flags = [*simulate("gfx1100").flags(), *install_flags(tmp_path, "6.0.2", "6.3.3")]
    flags += ["--build", "hipcc --offload-arch=gfx900 rocsparse_startup.cpp -o rocsparse_startup -lrocsparse"]
    result = cli("run", REPRO / "rocsparse_startup.cpp", "--good", "6.0.2", "--bad", "6.3.3", *flags, *QUICK)
    assert result.report["status"] == "fails_on_good", result
    assert {version: (o["line"], o["lacking_code"]) for version, o in outcomes(result).items()} == {
        "6.0.2": ("HIP error: hipErrorSharedObjectInitFailed in hipGetLastError()", ["librocsparse"]),
        "6.3.3": ("HIP error: hipErrorInvalidDeviceFunction in hipGetLastError()", ["librocsparse"]),
    }


def test_a_confirmation_that_crashes_confirms_nothing(cli, simulate, conda_flags):
    """The HIP of 6.1.0 aborts as it turns down a gfx1201 that the HSA runtime of 6.3.3 lists."""
    config = PROJECT / "configs/gfx1201-first-support.yaml"
    flags = [*simulate("gfx1201").flags(), *conda_flags, "--deterministic", "--out", "hunt"]
    result = cli("run", "--config", config, *flags)
    assert "Found: first fixed 6.3.3, hsa-rocr (after 6.1.0, by 6.3.3; " in result.stdout, result
    assert "tested in one direction only" in result.stdout
    assert "6.1.0 with hsa-rocr, hsakmt-roct from 6.3.3 fails in another way" in result.stdout
    assert "on 6.1.0 the reproducer never ran, since the GPU probe failed" in result.stdout
    text = (result.out / "report.md").read_text()
    assert re.search(r"hsakmt-roct from 6.3.3 .* confirms nothing: 1 run ended in (abort|segfault)", text)


def test_doctor_warns_of_the_ends_whose_runtime_sees_no_gpu(cli, simulate, conda_flags):
    def warned(gfx, good, bad):
        simulate(gfx)
        checks = json.loads(cli("doctor", "--good", good, "--bad", bad, *conda_flags, "--json").stdout)
        runtime = next(check for check in checks if check["name"] == "runtime")
        return runtime["status"], re.findall(r"(\S+) does not know", runtime["message"])

    assert warned("gfx1201", "6.0.2", "6.3.3") == ("warning", ["6.0.2"])
    assert warned("gfx1151", "6.1.0", "6.3.3") == ("ok", [])


@pytest.mark.parametrize("gfx", ["gfx803", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201"])
def test_doctors_table_agrees_with_the_real_runtimes(simulate, gfx):
    probe = [sys.executable, PROJECT / "bisect_rocm/lab/scripts/probe.py.txt", "hsa"]
    env = os.environ | simulate(gfx).env()
    for version in real_builds.VERSIONS:
        env["LD_LIBRARY_PATH"] = str(real_builds.library_folder(version))
        expected = 3 if runtime_warning(Version.parse(version), gfx) else 0
        assert subprocess.run(probe, env=env, capture_output=True).returncode == expected, version
