"""The user's other packages are the same in every stack, and never replace what is under test."""

import os

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.sources.wheel.other_packages import OtherPackages
from bisect_rocm.sources.wheel.stack_python import StackPython
from tests.rig.hunts import ABORT, answer
from tests.rig.sources import context
from tests.rig.wheel_files import Sdist, Wheel
from tests.rig.wheel_installs import make_venv
from tests.rig.wheels import ANY, wheel_releases

A, B = "2.10.0+rocm7.1", "2.11.0+rocm7.1"


@pytest.fixture
def index(wheel_index, pypi):
    """Torch breaks in B, and so does a diffusers that comes out as soon as the last one is fetched."""

    def publish(request):
        if request.path.endswith("diffusers-0.31.0-py3-none-any.whl"):
            pypi.add([Wheel("diffusers", "0.32.0", {"diffusers/__init__.py": "raise OSError"}, tag=ANY)])

    pypi.fault = publish
    return wheel_index(wheel_releases([A, B], (B, "code", {"torch": ABORT})))


def assert_only_torch_changed(result, pypi):
    assert answer(result.report) == ("found", A, B, []), result
    assert result.report["target"]["signature"] == "fatal: invariant broken", result
    assert [name for name in pypi.downloads() if name.startswith(("torch", "diffusers-0.32"))] == []


def test_requirements_that_name_another_torch_in_an_environment_that_has_one(
    cli, wheel_hunt, index, pypi, tmp_path
):
    venv = make_venv(tmp_path / "venv", wheel_releases(["10.0.0"], code={"rocsparse": ABORT}))
    (cli.cwd / "needs.txt").write_text("diffusers>=0.30  # the model\ntorch==2.99.0\ntorchvision\n")
    script = "import diffusers, torch, torchvision\nprint('loss =', torch.train())\n"
    env = {"PATH": f"{venv}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": venv}
    result = wheel_hunt(index, A, B, "--requirements", "needs.txt", "--no-components", script=script, env=env)
    assert_only_torch_changed(result, pypi)
    assert "leaves out torch==2.99.0, torchvision" in result.stderr


@pytest.mark.engine
def test_a_setup_that_upgrades_everything_and_builds_against_torch(wheel_hunt, index, pypi):
    code = "import torch\nfrom .built import TORCH\nassert TORCH == torch.__version__\n"
    build = "import torch\npathlib.Path('src/flash/built.py').write_text(f'TORCH = {torch.__version__!r}')\n"
    pypi.add([Sdist("flash", "1.0", {"flash/__init__.py": code}, build=build)])
    setup = "pip install --upgrade --no-build-isolation diffusers flash torch"
    script = "import diffusers, flash, torch\nprint('loss =', torch.train())\n"
    env = {"PIP_NO_CACHE_DIR": None}
    result = wheel_hunt(index, A, B, "--setup", setup, "--no-components", script=script, env=env)
    assert_only_torch_changed(result, pypi)


def test_an_install_is_not_reused_once_a_local_file_has_changed(tmp_path):
    def key(line):
        (tmp_path / "needs.txt").write_text(line)
        return OtherPackages(context(requirements=tmp_path / "needs.txt"), StackPython("3.12"), None).key

    wheel = tmp_path / "mine-1.0-py3-none-any.whl"
    local = [wheel.name, f"./{wheel.name}[gpu]", str(wheel), f"mine @ {wheel.as_uri()}", f"-c {wheel.name}"]
    others = [
        "mine==1.0",
        "--find-links ./",
        f"https://example.com/{wheel.name}",
        "-e git+https://a.invalid/b",
    ]
    keys = []
    for text in ("old", "newer"):
        wheel.write_text(text)
        keys.append({line: key(line) for line in (*local, *others)})
    assert [line for line in keys[0] if keys[0][line] != keys[1][line]] == local
    for line in (".", "-e .", "-e .[test]", f"mine @ {tmp_path.as_uri()}"):
        with pytest.raises(UsageError, match="--setup 'pip install FOLDER'"):
            key(line)
