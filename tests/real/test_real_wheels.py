"""Hunts through wheels that hold real files: the builds of ROCm, and JAX's plugin."""

from tests.rig.hunts import answer
from tests.rig.real_wheels import REAL_TORCH_REPRODUCER, real_sdk_wheels, wheel_builds_of
from tests.rig.simulated_gpu import Failure

OLD, NEW = "6.1.0", "6.3.3"


def hunt(cli, wheel_index, good, bad, *flags):
    index = wheel_index(
        [w for version in (OLD, NEW) for w in real_sdk_wheels(version, ["gfx906", "gfx1201"])]
    )
    flags = [*flags, "--source", "wheel", *index.flags, "--deterministic", "--out", "hunt"]
    return cli("run", REAL_TORCH_REPRODUCER, "--good", good, "--bad", bad, *flags)


def test_a_fault_in_a_hip_that_torch_preloads(cli, simulate, wheel_index, pypi):
    failure = Failure("fault", culprits=wheel_builds_of("libamdhip64.so.6", NEW))
    result = hunt(cli, wheel_index, OLD, NEW, *simulate("gfx906").flags("host", failure))
    assert answer(result.report) == ("found", OLD, NEW, ["hip-runtime-amd"]), result


def test_the_first_wheels_that_know_a_gfx1201(cli, simulate, wheel_index, pypi):
    report = (result := hunt(cli, wheel_index, NEW, OLD, *simulate("gfx1201").flags())).report
    assert (report["status"], report["first_fixed"], report["components"]) == ("found", NEW, ["hsa-rocr"]), (
        result
    )
