"""The commands other than a hunt, and the report's script, on wheels from a loopback index."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pip
import pytest

from tests.rig.hunts import answer
from tests.rig.pasting import sides_of
from tests.rig.wheel_files import Wheel
from tests.rig.wheel_installs import OWN_PYTHON, image_with, make_venv
from tests.rig.wheels import ANY, TORCH_REPRODUCER, pytorch_wheels, sdk_wheels, wheel_releases

NIGHTS = ["10.2.0a20261016", "10.2.0a20261017"]
TORCHES = [f"2.12.0.dev202602{day}+rocm7.1" for day in (18, 19, 20, 21)]
HERE = ["--gpu", "none", "--runner", "host", "--gfx", "gfx1100"]
ABORTS = "import os; os.abort()"
SAYS = """import diffusers, torch
print("saw", torch.__version__, diffusers.__version__, flush=True)
torch.train()
"""
VENV_SHIM = """#!/bin/sh
[ "$1 $2" = "-m venv" ] || exec {python} "$@"
for folder do :; done
{python} "$@" --without-pip && cd "$folder" && ln -s {pip} lib/*/site-packages/
printf '#!%s/bin/python3\\nfrom pip._internal.cli.main import main\\nexit(main())\\n' "$PWD" >bin/pip
chmod +x bin/pip
"""


@pytest.fixture
def sdk(wheel_index, pypi):
    return wheel_index(wheel_releases(NIGHTS, (NIGHTS[1], "kernels", {"rocblas": "abort"})))


@pytest.fixture
def torches(wheel_index, pypi):
    return wheel_index(wheel_releases(TORCHES[:3], (f"{TORCHES[1]}-", "python", ABORTS)), style="hashed")


@pytest.fixture
def pasted(tmp_path, monkeypatch):
    """Runs a report's script. Its environments get the tests' own pip, since installing one takes seconds."""
    for name in ("python3", f"python{OWN_PYTHON}"):
        text = VENV_SHIM.format(python=shutil.which(name), pip=Path(pip.__file__).parent)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def pasted(folder):
        with monkeypatch.context() as patch:
            patch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
            return sides_of(folder)

    return pasted


def hunt(cli, reproducer, *flags, where=HERE):
    ends = ["--good", NIGHTS[0], "--bad", NIGHTS[1], "--deterministic", "--out", "hunt"]
    return cli("run", reproducer, *ends, *where, *flags)


def test_listing_and_checking_download_nothing(cli, sdk, torches):
    ends = ["--good", NIGHTS[0], "--bad", NIGHTS[1]]
    rows = json.loads(cli("releases", *torches.flags, "--good", TORCHES[1], "--json").stdout)
    assert [row["version"] for row in rows] == TORCHES[1:3]
    plan = cli("run", TORCH_REPRODUCER, *ends, *sdk.flags, *HERE, "--dry-run").stderr
    assert plan.count(f", with torch 2.13.0+rocm{NIGHTS[0]}") == 2
    assert f"2 releases, up to {NIGHTS[1]}" in cli("doctor", *ends, *sdk.flags, *HERE).stdout
    gone = cli("doctor", "--good", TORCHES[0], "--bad", TORCHES[3], *torches.flags, *HERE)
    assert gone.code == 3 and f"Did you mean {TORCHES[2]}?" in gone.stdout, gone
    assert sdk.downloads() == torches.downloads() == []


def test_diff(cli, sdk, torches):
    def differs(*words):
        found = json.loads(cli("diff", *words, "--json").stdout)
        return [each["component"] for each in found["changed"]], " ".join(found["notes"])

    assert differs(*TORCHES[:2], *torches.flags) == (["torch"], "")
    changed, notes = differs(*NIGHTS, *sdk.flags)
    assert "rocblas" in changed and "torch" not in changed
    assert "without a framework" in notes and "--gfx" in notes
    assert "torch" in differs(*(f"2.13.0+rocm{night}" for night in NIGHTS), *sdk.flags, "--gfx", "gfx1100")[0]
    make_venv(cli.cwd / "old", pytorch_wheels(TORCHES[0]))
    make_venv(cli.cwd / "new", pytorch_wheels(TORCHES[0], code={"rocblas": "abort();"}))
    assert differs("old", "new") == (["rocblas"], "")  # though torch's RECORD lists rocBLAS


@pytest.mark.engine
def test_the_script_the_shell_and_the_workaround_with_a_held_framework(cli, sdk, pypi, pasted):
    (cli.cwd / "says.py").write_text(SAYS)
    pypi.add([Wheel("extra", "1.0", tag=ANY)])
    (cli.cwd / "needs.txt").write_text("diffusers<0.31\n")
    setup = "pip install diffusers extra"
    result = hunt(cli, "says.py", *sdk.flags, "--requirements", "needs.txt", "--setup", setup)
    pypi.add([Wheel("extra", "2.0", tag=ANY, expired=True)])  # which no later set-up may ask for
    assert answer(result.report) == ("found", *NIGHTS, ["rocblas"]), result
    saw = f"2.13.0+rocm{NIGHTS[0]} 0.30.0"
    assert pasted(result.out) == ([saw, saw], 134)
    assert f"saw {saw}" in cli("shell", "hunt", "good", input="python3 says.py").stdout

    written = cli("workaround", "hunt", "--out", "my fix")
    assert f"for Python {OWN_PYTHON}" in " ".join(written.stdout.split()), written
    assert (written.out / "setup-pins.txt").read_text() == "extra==1.0\n"
    cli("cache", "--prune")
    script = '. "$0/activate" && python3 says.py && deactivate_rocm && echo "[$PYTHONPATH]"'
    env = os.environ | {"PYTHONPATH": "/mine"}
    said = subprocess.check_output(["sh", "-c", script, written.out], cwd=cli.cwd, env=env, text=True)
    assert said == f"saw 2.13.0+rocm{NIGHTS[1]} 0.30.0\n[/mine]\n"  # with the bad end's own torch
    (written.out / "rocm/python-version").write_text("2.9\n")
    done = subprocess.run(["sh", "-c", '. "$0/activate"', written.out], capture_output=True, text=True)
    assert "need Python 2.9" in done.stderr


@pytest.mark.engine
@pytest.mark.parametrize("flags", [(), ("--build", "test -d $ROCM_PATH/include")], ids=["runs", "builds"])
def test_the_script_for_a_reproducer_with_no_framework(cli, sdk, pasted, flags):
    (cli.cwd / "plain.py").write_text(
        "import ctypes\nprint('saw start', flush=True)\n"
        "ctypes.CDLL('librocblas.so').rocblas_run()\nprint('saw end')\n"
    )
    result = hunt(cli, "plain.py", *sdk.flags, "--no-components", *flags)
    assert pasted(result.out) == (["start", "end", "start"], 134)


def test_a_sweep_announces_a_bad_nightly_once_and_remembers_it_when_it_has_expired(cli, torches):
    config = {"gpu": "none", "runner": "host", "deterministic": True, "wheel_index": torches.url}
    config |= {"releases": {"from": TORCHES[0]}, "reproducers": [{"reproducer": str(TORCH_REPRODUCER)}]}
    (cli.cwd / "sweep.yaml").write_text(json.dumps(config))

    def night(code):
        result = cli("sweep", "sweep.yaml", "--out", "out")
        assert result.code == code, result
        data = json.loads((result.out / "sweep.json").read_text())
        return data["releases"], [(r["first_bad"], r["components"], r["new"]) for r in data["regressions"]]

    assert night(1) == (TORCHES[:3], [(TORCHES[1], ["torch"], True)])
    torches.add(pytorch_wheels(TORCHES[3], python=ABORTS))
    torches.expire("*dev2026021[89]*", listed=False)
    assert night(0) == (TORCHES[2:], [(TORCHES[1], ["torch"], False)])


def test_the_diff_and_the_workaround_of_images_whose_rocm_is_wheels(cli, engine, registry, push_image):
    images = [
        push_image("commands/pytorch", name, **image_with(sdk_wheels(night, **knobs)))
        for name, night, knobs in zip("ab", NIGHTS, ({}, {"kernels": {"rocblas": "abort"}}), strict=True)
    ]
    assert {"rocblas", "torch"} <= {
        c["component"] for c in json.loads(cli("diff", *images, "--json").stdout)["changed"]
    }
    given = [f"--release={night}={image}" for night, image in zip(NIGHTS, images, strict=True)]
    assert hunt(cli, TORCH_REPRODUCER, *given, where=["--gpu", "none"]).report["components"] == ["rocblas"]
    written = cli("workaround", "hunt", "--out", "fix")
    assert written.code == 0, written
    image, _ = engine.client.images.build(path=str(written.out), rm=True, network_mode="none")
    said = engine.client.containers.run(image, ["python3", "-c", TORCH_REPRODUCER.read_text()], remove=True)
    engine.client.images.remove(image.id)
    assert b"training finished" in said
