"""The simulated GPU itself, with no hunt around it."""

import os
import subprocess
import sys

import pytest

from tests.rig import real_builds
from tests.rig.cli import PROJECT
from tests.rig.real_builds import builds_of
from tests.rig.simulated_gpu import Failure, SimulatedGpu

COPIED = "The buffer came back unchanged."


def copy_on(gpu, version, failure=None):
    """The output of repro/hip_copy.py."""
    env = os.environ | gpu.env(failure) | {"LD_LIBRARY_PATH": str(real_builds.library_folder(version))}
    command = [sys.executable, PROJECT / "repro/hip_copy.py"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("version", "gfx"),
    [
        ("5.2.3", "gfx803"),
        ("5.2.3", "gfx1030"),
        ("6.0.2", "gfx942"),
        ("6.1.0", "gfx1100"),
        ("6.3.3", "gfx803"),
    ],
)
def test_a_copy_arrives(simulate, version, gfx):
    assert COPIED in copy_on(simulate(gfx), version)


@pytest.mark.parametrize(
    ("condition", "strikes"),
    [
        ({}, True),
        ({"kernel": "square"}, False),
        ({"index": 0}, True),
        ({"index": 1}, False),
        ({"chance": 0}, False),
        ({"chance": 1}, True),
    ],
)
def test_a_fault_strikes_only_where_it_is_told_to(simulate, condition, strikes):
    output = copy_on(simulate("gfx906", "gfx906"), "6.1.0", Failure("fault", **condition))
    assert ("Memory access fault" in output, COPIED in output) == (strikes, not strikes)


def test_a_fault_follows_its_culprit(simulate):
    gpu, failure = simulate("gfx906"), Failure("fault", builds_of("libhsa-runtime64", "5.2.3", "6.3.3"))
    faulted = [v for v in real_builds.VERSIONS if "Memory access fault" in copy_on(gpu, v, failure)]
    assert faulted == ["5.2.3", "6.3.3"]


@pytest.mark.usefixtures("simulate")
def test_the_command_builds_a_machine_with_the_standard_library_alone(tmp_path):
    command = [sys.executable, "-S", "-m", "tests.rig.simulated_gpu", tmp_path, "gfx1201"]
    subprocess.run(command, cwd=PROJECT, check=True)
    assert COPIED in copy_on(SimulatedGpu(tmp_path), "6.3.3")
    again = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert (again.returncode, "is in use" in again.stderr) == (2, True)
