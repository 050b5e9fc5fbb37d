"""The workaround of a hunt among real builds of ROCm."""

import os
import subprocess
import sys

from tests.rig.cli import PROJECT
from tests.rig.real_builds import builds_of
from tests.rig.simulated_gpu import Failure

REPRODUCER = PROJECT / "repro/hip_copy.py"


def test_the_old_hip_runtime_ends_a_gpu_fault(cli, simulate, reach):
    gpu, failure = simulate("gfx906"), Failure("fault", culprits=builds_of("libamdhip64", "6.1.0"))
    flags = [*gpu.flags("host", failure), *reach("host", "apt"), "--deterministic"]
    hunt = cli("run", REPRODUCER, "--good", "6.0.2", "--bad", "6.1.0", *flags, "--out", "hunt")
    assert "hip-runtime-amd" in hunt.report["components"], hunt
    result = cli("workaround", "hunt", "--out", "my rocm")
    assert "The workaround works: 6.1.0 with hip-runtime-amd from 6.0.2" in result.stdout, result
    env = {"PATH": os.environ["PATH"], **gpu.env(failure)}
    command = ["sh", "-c", '. "$0/activate" && exec "$@"', result.out, sys.executable, REPRODUCER]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done
