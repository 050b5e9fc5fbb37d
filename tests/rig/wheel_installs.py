"""Stand-in wheels as pip would have installed them: in a folder, a virtual environment or an image."""

import subprocess
import sys

from bisect_rocm.demo.file_kinds import Link, Script
from bisect_rocm.demo.packages import write_files
from tests.rig.quick_python import quickest_python
from tests.rig.wheel_libraries import GFX
from tests.rig.wheels import GROUPS

OWN_PYTHON = "{}.{}".format(*sys.version_info)


def site_files(wheels, gpus=(GFX,), python=OWN_PYTHON):
    """What site-packages holds with those of `wheels` that are for these GPUs and this Python."""
    files = {}
    for wheel in _chosen(wheels, gpus, python):
        files |= wheel.installed()
    return files


def make_venv(folder, wheels, gpus=(GFX,)):
    """A real virtual environment with these wheels, and no pip."""
    subprocess.run([quickest_python(), "-m", "venv", "--without-pip", folder], check=True)
    return write_files(folder, _venv_files(folder, wheels, gpus, OWN_PYTHON))


def image_with(wheels, gpus=(GFX,)):
    """The keywords of `push_image` for an image that has these wheels in /opt/venv, and no /opt/rocm."""
    files = _venv_files("/opt/venv", wheels, gpus, "3.11")
    files |= {"pyvenv.cfg": b"home = /usr/bin\ninclude-system-site-packages = false\nversion = 3.11.2\n"}
    files |= {f"bin/{name}": Link("/usr/bin/python3") for name in ("python", "python3")}
    return {
        "files": {f"/opt/venv/{path}": file for path, file in files.items()},
        "env": {"PATH": "/opt/venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
        "framework": None,
        "ubuntu": "24.04",
    }


def _chosen(wheels, gpus, python):
    own = "cp" + python.replace(".", "")
    devices = {"", *gpus, *(GROUPS[gfx] for gfx in gpus if gfx in GROUPS)}
    chosen = {
        wheel.project: wheel
        for wheel in wheels
        if wheel.tag.split("-")[0] in ("py3", own)
        and "win_" not in wheel.tag
        and wheel.project.partition("-device-")[2] in devices
    }
    return chosen.values()


def _venv_files(root, wheels, gpus, python):
    site = f"lib/python{python}/site-packages"
    files = {f"{site}/{path}": file for path, file in site_files(wheels, gpus, python).items()}
    for wheel in _chosen(wheels, gpus, python):
        for name, target in wheel.scripts.items():
            module, function = target.split(":")
            files[f"bin/{name}"] = Script(f"#!{root}/bin/python3\nimport {module}\n{module}.{function}()\n")
    return files
