"""Records what a release stores and offers, for test_released.py. Run it with that release installed:

python tests/released/record.py tests/released/COMMIT.tar.xz
"""

import inspect
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import fields
from pathlib import Path

import typer
from mirror import URL, mirror

import bisect_rocm
from bisect_rocm import demo
from bisect_rocm.cli import app
from bisect_rocm.options import Options

COMMAND = [sys.executable, "-m", "bisect_rocm"]
WHERE = ["--allow-unsigned", "--gpu", "none", "--runner", "host"]
HUNT = [
    *COMMAND,
    "run",
    "repro/train.py",
    "--good",
    "3.5.1",
    "--bad",
    "3.10",
    "--apt-url",
    f"{URL}/apt",
    *WHERE,
]
# It has no good end, and its releases differ only in their output.
STEPS_BACK = [*COMMAND, "run", "repro/train.py", "--bad", "3.10", "--apt-url", f"{URL}/drift", *WHERE]
SWEEP = f"""\
gpu: none
runner: host
deterministic: true
on_regression: echo >>notified
reproducers:
- name: packages
  reproducer: repro/train.py
  apt_url: {URL}/apt
  allow_unsigned: true
  releases: {{from: 3.8, to: 3.9.1}}
- name: tarballs
  reproducer: repro/train.py
  args: [librocblas.so]
  tarball_index: {URL}/tarballs/
  releases: {{from: 7.14, to: 10.0}}
"""


def interface():
    commands = typer.main.get_command(app).commands
    functions = {name: getattr(bisect_rocm, name) for name in bisect_rocm.__all__}
    return {
        "flags": {
            name: [flag for each in command.params for flag in each.opts if flag.startswith("--")]
            for name, command in commands.items()
        },
        "options": {field.name: field.default for field in fields(Options)},
        "api": {
            name: list(inspect.signature(each).parameters) if inspect.isfunction(each) else []
            for name, each in functions.items()
        },
    }


def record(folder):
    demo.write_repository(
        folder / "www/apt", {version: demo.story_packages(version) for version in demo.STORY}
    )
    nightlies = {
        "7.14.0": demo.rocm_packages("7.14"),
        "10.0.0": demo.rocm_packages("10.0", code={"rocblas": "abort();"}),
    }
    demo.write_tarballs(folder / "www/tarballs", nightlies)
    drift = {"3.7": {}, "3.8": {}, "3.9": {"rocblas": "return 0.5;"}, "3.10": {"rocblas": "return 0.5;"}}
    demo.write_repository(
        folder / "www/drift", {version: demo.rocm_packages(version, code=c) for version, c in drift.items()}
    )
    (folder / "repro").mkdir()
    shutil.copy(demo.REPRODUCER, folder / "repro")
    (folder / "sweep.yaml").write_text(SWEEP)
    (folder / "interface.json").write_text(json.dumps(interface(), indent=1))
    with mirror(folder / "www") as (proxy, _):
        how = {"cwd": folder, "env": os.environ | proxy | {"BISECT_ROCM_CACHE": str(folder / "cache")}}
        subprocess.run([*HUNT, "--out", "finished"], check=True, **how)
        subprocess.run([*STEPS_BACK, "--out", "stepped-back"], check=True, **how)
        with subprocess.Popen([*HUNT, "--out", "half-done"], **how) as hunt:
            journal = folder / "half-done/journal.jsonl"
            while not journal.exists() or journal.read_text().count('"stage":"component"') < 5:
                time.sleep(0.005)
            hunt.kill()
        assert subprocess.run([*COMMAND, "sweep", "sweep.yaml", "--out", "sweep"], **how).returncode == 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="released-") as scratch:
        record(Path(scratch))
        with tarfile.open(sys.argv[1], "w:xz") as archive:
            archive.add(scratch, ".")
