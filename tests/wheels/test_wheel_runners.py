"""Wheels run on every runner, and need no root."""

import shutil

import pytest

from tests.rig.hunts import answer
from tests.rig.needs import need, need_root
from tests.rig.unprivileged import unprivileged
from tests.rig.wheels import TORCH_REPRODUCER, wheel_releases

A, B = "10.0.0", "10.1.0"


@pytest.fixture
def index(wheel_index):
    return wheel_index(wheel_releases([A, B], (B, "kernels", {"rocblas": "nan"})))


@pytest.mark.parametrize(("runner", "components"), [("docker", ["rocblas"]), ("apptainer", [])])
def test_in_a_container(request, cli, wheel_hunt, index, registry, runner, components):
    request.getfixturevalue("engine") if runner == "docker" else need("apptainer")
    (cli.cwd / "requirements.txt").write_text("diffusers\n")
    flags = ["--registry", registry.host, "--requirements", "requirements.txt"]
    flags += [] if components else ["--no-components"]
    script = "import diffusers, torch\nprint('loss =', torch.train())\n"
    result = wheel_hunt(index, A, B, *flags, script=script, runner=runner, env={})
    assert answer(result.report) == ("found", A, B, components), result
    assert {release["source"] for release in result.report["releases"]} == {"wheel"}


@pytest.mark.engine
def test_as_an_ordinary_user_with_no_engine(index, pypi):
    need_root()
    need("setpriv")
    with unprivileged() as (home, cli):
        flags = [*index.flags, "--gpu", "none", "--gfx", "gfx1100", "--deterministic", "--out", "hunt"]
        result = cli("run", shutil.copy(TORCH_REPRODUCER, home), "--good", A, "--bad", B, *flags)
        assert answer(result.report) == ("found", A, B, ["rocblas"]), result
