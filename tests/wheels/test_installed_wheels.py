"""Components are swapped between wheels that are installed already, in environments or in images."""

import shutil

import pytest

from bisect_rocm.demo.packages import write_files
from tests.rig.hunts import ABORT, answer
from tests.rig.wheel_installs import image_with, make_venv
from tests.rig.wheels import TORCH_REPRODUCER, user_wheels, wheel_releases

SDK, CARRIED = ("10.0.0", "10.1.0"), ("2.10.0+rocm7.0", "2.10.0+rocm7.1")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def test_between_two_environments(wheel_hunt, tmp_path):
    """One is conda's, with a HIP that torch does not use. The other finds its wheels outside itself."""
    old = make_venv(tmp_path / "old env", wheel_releases(CARRIED[:1]))
    new = make_venv(tmp_path / "new", wheel_releases(CARRIED[1:], kernels={"rocblas": "abort"}))
    site, outer = next(new.glob("lib/*/site-packages")), tmp_path / "system/site-packages"
    shutil.move(site, outer)
    write_files(site, {"outer.pth": bytes(outer)})
    write_files(old, {"lib/libamdhip64.so.7": b"", "conda-meta/state": b'{"env_vars": {"MY_FLAG": "1"}}'})
    before = contents(tmp_path)
    result = wheel_hunt(None, "old", "new", f"--release=old={old}", f"--release=new={new}")
    assert answer(result.report) == ("found", "old", "new", ["rocblas"]), result
    assert contents(tmp_path) == before
    assert "old is run without `conda activate`, and so without MY_FLAG" in result.stderr


HOOK = """import importlib.machinery, sys
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.machinery.PathFinder.find_spec(name, [{folder!r}]) if name == "torch" else None
sys.meta_path.append(Finder)
"""
# Outside site-packages, torch's RPATH leads to none of the SDK's libraries.
PRELOAD = """import ctypes, glob, _rocm_sdk_libraries as sdk
for library in glob.glob(sdk.__path__[0] + "/lib/*.so.*"):
    ctypes.CDLL(library)
"""


@pytest.mark.parametrize("culprit", ["torch", "rocsparse"])
def test_with_a_torch_that_only_an_import_hook_knows(wheel_hunt, tmp_path, culprit):
    """That is how `pip install -e` leaves it."""
    flags = []
    for version, code in zip(SDK, ({}, {culprit: ABORT}), strict=True):
        venv = make_venv(tmp_path / version, wheel_releases([version], code=code))
        site, checkout = next(venv.glob("lib/*/site-packages")), tmp_path / f"pytorch-{version}"
        checkout.mkdir()
        shutil.move(site / "torch", checkout)
        hook = HOOK.format(folder=str(checkout)).encode()
        write_files(site, {"editable_torch.py": hook, "editable_torch.pth": b"import editable_torch"})
        flags += [f"--release={version}={venv}"]
    result = wheel_hunt(None, *SDK, *flags, script=PRELOAD + TORCH_REPRODUCER.read_text())
    assert answer(result.report) == ("found", *SDK, [culprit]), result


def test_rocm_is_not_blamed_for_another_package_of_the_environment(wheel_hunt, tmp_path):
    flags = []
    for version, diffusers in zip(SDK, ("0.30.0", "0.31.0"), strict=True):
        venv = make_venv(tmp_path / version, [*user_wheels([diffusers]), *wheel_releases([version])])
        flags += [f"--release={version}={venv}"]
    script = "import diffusers, torch\ntorch.train()\nassert diffusers.__version__ == '0.30.0'\n"
    result = wheel_hunt(None, *SDK, *flags, script=script)
    assert answer(result.report) == ("found", *SDK, []), result
    assert {"name": "diffusers", "good": "0.30.0", "bad": "0.31.0"} in result.report["also_changed"]


def test_nothing_is_swapped_between_wheels_and_an_install(wheel_hunt, tmp_path):
    old = make_venv(tmp_path / "old", wheel_releases(SDK[:1]))
    core = next(old.glob("lib/*/site-packages/_rocm_sdk_core"))
    new = shutil.copytree(core, tmp_path / "new")
    script = "import os\nassert os.environ['BISECT_ROCM_RELEASE'] == 'old'\n"
    result = wheel_hunt(None, "old", "new", f"--release=old={old}", f"--release=new={new}", script=script)
    assert answer(result.report) == ("found", "old", "new", []), result
    assert "old has its ROCm in pip wheels and new does not" in result.stdout
    assert " with " not in "".join(line for line in result.stderr.splitlines() if line.startswith("run "))


def test_between_two_images(wheel_hunt, engine, registry, push_image):
    for version, kernels in zip(SDK, ({}, {"rocblas": "nan"}), strict=True):
        tag = f"rocm{version}_ubuntu24.04_py3.11_pytorch_release_2.13.0"
        push_image("of-wheels/pytorch", tag, **image_with(wheel_releases([version], kernels=kernels)))
    flags = ["--image", "of-wheels/pytorch", "--registry", registry.host]
    result = wheel_hunt(None, *SDK, *flags, runner="docker", env={})
    assert answer(result.report) == ("found", *SDK, ["rocblas"]), result
