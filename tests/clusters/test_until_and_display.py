"""--until ends a run on each runner, and a container reaches the user's display."""

import socket

import pytest

from tests.rig.hunts import records
from tests.rig.needs import need

pytestmark = pytest.mark.engine

PROGRAM = """
import os, socket, sys, time
if "connect" in sys.argv:
    path = os.path.join(os.environ["XDG_RUNTIME_DIR"], os.environ["WAYLAND_DISPLAY"])
    socket.socket(socket.AF_UNIX).connect(path)
if os.environ["BISECT_ROCM_RELEASE"] != "3.7.0":
    print("loss = nan")
print("window ready")
time.sleep(600)
"""


@pytest.mark.parametrize("runner", ["docker", "apptainer", "slurm"])
def test_a_program_that_never_exits(cli, registry, gapped, request, runner, tmp_path, monkeypatch, leftovers):
    where = ["--runner", runner, "--", "connect"]
    if runner == "apptainer":
        need("apptainer")
    else:
        request.getfixturevalue("engine" if runner == "docker" else "cluster")
    if runner == "slurm":
        where = ["--slurm", "--runner", "apptainer"]
    (tmp_path / "window.py").write_text(PROGRAM)
    monkeypatch.chdir(tmp_path)
    ends = [
        "--good",
        "3.7",
        "--bad",
        "3.9",
        "--source",
        "image",
        "--image",
        gapped,
        "--registry",
        registry.host,
    ]
    how = ["--until", "ready$", "--timeout", "2m", "--gpu", "none", "--deterministic", "--no-components"]
    with socket.socket(socket.AF_UNIX) as compositor:
        compositor.bind("wayland-0")
        compositor.listen()
        env = {"XDG_RUNTIME_DIR": tmp_path, "WAYLAND_DISPLAY": "wayland-0", "DISPLAY": None}
        cmd = "python3 -E window.py"
        result = cli(
            "run",
            "window.py",
            "--cmd",
            cmd,
            *ends,
            *how,
            "--out",
            tmp_path / "hunt",
            *where,
            env=env,
            cwd=tmp_path,
        )
    assert [run["outcome"]["name"] for run in records(result.out, "run")] == ["pass", "nan"], result
    assert leftovers(cli.cache) == []
