"""The fixture for hunts through wheels."""

import itertools

import pytest

from bisect_rocm.demo.packages import write_files
from tests.rig.cli import PROJECT
from tests.rig.wheel_installs import site_files
from tests.rig.wheel_libraries import GFX
from tests.rig.wheels import TORCH_NEEDS, TORCH_REPRODUCER


@pytest.fixture(scope="session")
def torch_needs(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("torch-needs"), site_files(TORCH_NEEDS))


@pytest.fixture
def wheel_hunt(cli, pypi, torch_needs):
    """wheel_hunt(index, good, bad, *flags, script=) runs the command. `script` is a path or Python's text.

    The host has what torch needs, which spares a run of pip, unless `env` is given.
    """
    numbers = itertools.count()

    def wheel_hunt(index, good, bad, *flags, script=TORCH_REPRODUCER, runner="host", env=None):
        if isinstance(script, str):
            (cli.cwd / "repro.py").write_text(script)
            script = "repro.py"
        flags = [*(index.flags if index else []), "--runner", runner, "--gpu", "none", "--gfx", GFX, *flags]
        flags += ["--deterministic", "--out", f"hunt-{next(numbers)}"]
        env = {"PYTHONPATH": f"{PROJECT}:{torch_needs}"} if env is None else env
        return cli("run", script, "--good", good, "--bad", bad, *flags, env=env)

    return wheel_hunt
