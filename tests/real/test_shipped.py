"""The reproducers in repro/ and the hunts in configs/, as far as the real builds can run them.

test_faults.py runs configs/gfx1201-first-support.yaml. The others need rocBLAS, PyTorch or TensorFlow.
"""

import os
import subprocess
import sys

import pytest

from tests.real.toolchain import install_flags
from tests.rig import real_builds
from tests.rig.cli import PROJECT
from tests.rig.hunts import answer, records, transitions
from tests.rig.simulated_gpu import Failure

CONFIGS = PROJECT / "configs"


@pytest.mark.parametrize("version", real_builds.VERSIONS)
def test_hip_copy(simulate, version):
    env = (
        os.environ | simulate("gfx906").env() | {"LD_LIBRARY_PATH": str(real_builds.library_folder(version))}
    )
    output = subprocess.check_output([sys.executable, PROJECT / "repro/hip_copy.py"], env=env, text=True)
    assert output == "The buffer came back unchanged.\n"


def test_hip_square_finds_a_memory_fault(cli, simulate, tmp_path):
    fault = Failure("fault", real_builds.builds_of("libamdhip64", "6.3.3"), kernel="square")
    flags = [*simulate("gfx906").flags(failure=fault), *install_flags(tmp_path, *real_builds.VERSIONS)]
    flags += ["--good", "5.2.3", "--bad", "6.3.3", "--deterministic", "--no-components", "--out", "hunt"]
    result = cli("run", "--config", CONFIGS / "hip-square.yaml", *flags)
    assert answer(result.report) == ("found", "6.1.0", "6.3.3", []), result
    assert transitions(result.report) == [("6.3.3", "pass", "gpu_fault")]


def test_rocsparse_starts_on_gfx803_where_it_has_code(cli, simulate, tmp_path):
    flags = [*simulate("gfx803").flags(), *install_flags(tmp_path, "5.2.3", "6.3.3")]
    flags += ["--good", "5.2.3", "--bad", "6.3.3", "--out", "hunt"]
    result = cli("run", "--config", CONFIGS / "gfx803-rocsparse.yaml", *flags)
    assert result.report["status"] == "not_reproduced", result
    logs = {(result.out / run["log"]).read_text() for run in records(result.out, "run")}
    assert logs == {"rocSPARSE started and ran a kernel.\n"}


@pytest.mark.engine
def test_hiprtc_has_two_failures_before_its_fix(cli, conda_flags):
    flags = [*conda_flags, "--no-components", "--out", "hunt"]
    result = cli("run", "--config", CONFIGS / "hiprtc-conda.yaml", *flags)
    assert result.report["first_fixed"] == "6.3.3", result
    assert transitions(result.report) == [("6.1.0", "abort", "error"), ("6.3.3", "error", "pass")]
