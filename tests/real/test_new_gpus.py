"""Which release first knows a GPU. Nothing is injected: the builds really differ in this."""

import pytest

from tests.rig.cli import PROJECT
from tests.rig.hunts import records

COPY = PROJECT / "repro/hip_copy.py"
FIRST_SUPPORT = {"gfx1151": "6.1.0", "gfx1201": "6.3.3"}


def fix(report):
    return report["status"], report["first_fixed"], report["components"]


def test_gfx1201_through_docker_from_apt(cli, simulate, reach):
    """With every default: repeats, the GPU probe, packages on demand and a built base."""
    flags = [*simulate("gfx1201").flags("docker"), *reach("docker", "apt")]
    result = cli("run", COPY, "--good", "6.3.3", "--bad", "6.0.2", *flags, "--out", "hunt")
    assert (result.code, fix(result.report)) == (0, ("found", "6.3.3", ["hsa-rocr"])), result
    assert result.report["target"]["outcome"] == "no_gpu"
    loaded = records(result.out, "run")[0]["loaded"]
    assert {"lib/libamdhip64.so.6", "lib/libhsa-runtime64.so.1"} <= set(loaded)
    assert {"libdrm-amdgpu1", "libelf1", "libnuma1"} <= set(records(result.out, "prepared")[0]["installed"])


@pytest.mark.parametrize(
    ("runner", "source", "gfx", "bad"),
    [
        ("host", "apt", "gfx1151", "5.2.3"),
        ("host", "dir", "gfx1201", "5.2.3"),
        ("host", "tarball", "gfx1201", "6.1.0"),
        ("docker", "dir", "gfx1151", "6.0.2"),
        ("docker", "image", "gfx1201", "6.1.0"),
        ("docker", "tarball", "gfx1201", "6.1.0"),
        ("apptainer", "apt", "gfx1201", "6.1.0"),
    ],
)
def test_first_release_that_supports_the_gpu(cli, simulate, reach, runner, source, gfx, bad):
    flags = [*simulate(gfx).flags(runner), *reach(runner, source), "--deterministic"]
    result = cli("run", COPY, "--good", "6.3.3", "--bad", bad, *flags, "--out", "hunt")
    assert fix(result.report) == ("found", FIRST_SUPPORT[gfx], ["hsa-rocr"]), result
    assert result.report["target"]["outcome"] == "no_gpu"
    assert result.report["also_changed"] == []
