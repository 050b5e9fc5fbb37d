"""What a user sees of the command line, and of an installed copy."""

import json
import os
import pty
import subprocess
import sys

import pytest

import bisect_rocm
from bisect_rocm.demo import REPRODUCER
from tests.rig.cli import PROJECT
from tests.rig.hunts import answer, transitions
from tests.rig.needs import need
from tests.rig.server import Fault

COMMANDS = [
    "run",
    "resume",
    "workaround",
    "report",
    "shell",
    "releases",
    "classify",
    "targets",
    "diff",
    "doctor",
    "cache",
    "sweep",
]


def test_the_demo(cli):
    result = cli("demo", "--out", "hunt")
    assert result.code == 0
    assert answer(result.report) == ("found", "3.8.0", "3.9.0", ["rocsparse"])
    assert transitions(result.report) == [("3.7.0", "pass", "nan"), ("3.9.0", "nan", "abort")]
    assert "Reports: hunt/report.md" in result.stdout
    assert "NaN starts in 3.7.0, in rocblas" in result.stdout
    assert "The workaround works: 3.10.0 with rocblas, rocsparse from 3.5.1" in result.stdout
    assert "workaround hunt --out" in " ".join(result.stdout.split())
    assert "workaround DIR --out" in (result.out / "report.md").read_text()
    assert "first bad 3.9.0, rocsparse" in result.stdout.splitlines()[-1]
    assert "stand-ins" in result.stdout and "stand-ins" in result.stderr
    assert "stand-ins" in (result.out / "report.md").read_text().splitlines()[0]
    assert "\x1b" not in result.stdout + result.stderr
    assert {"journal.jsonl", "logs", "report.md", "report.html"} < set(os.listdir(result.out))


def test_the_demo_says_when_there_is_no_compiler(cli, tmp_path):
    result = cli("demo", env={"PATH": tmp_path})
    assert result.code == 3 and "C compiler" in result.stderr


@pytest.mark.engine
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(tmp_path, outside_env, origin):
    need("git")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    source = f"git+file://{PROJECT}"
    if origin == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, PROJECT], check=True, env=outside_env)
        source = next(tmp_path.glob("*.whl"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    subprocess.run([*pip, "--python", tmp_path / "venv", "install", source], check=True, env=outside_env)
    done = subprocess.run(
        [tmp_path / "venv/bin/bisect-rocm", "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "first bad 3.9.0, rocsparse" in done.stdout


def test_a_terminal_gets_a_live_table(story_repository, tmp_path):
    hunt = ["run", REPRODUCER, "--good", "3.8", "--bad", "3.9", "--gpu", "none", "--deterministic"]
    ours, theirs = pty.openpty()
    env = os.environ | {
        "TERM": "xterm",
        "PYTHONPATH": str(PROJECT),
        "BISECT_ROCM_CACHE": str(tmp_path / "cache"),
    }
    arguments = [sys.executable, "-m", "bisect_rocm", *hunt, *story_repository.flags]
    with subprocess.Popen(arguments, stderr=theirs, stdout=subprocess.PIPE, cwd=tmp_path, env=env) as process:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # how a terminal says that its other side has closed
            while True:
                shown += os.read(ours, 65536)
        assert b"\x1b" not in process.stdout.read()
    os.close(ours)
    assert b"Outcomes" in shown and b"\x1b[" in shown
    assert process.returncode == 0


def test_with_no_gpu_it_stops_before_any_download(cli, story_repository, tmp_path):
    arguments = ["run", REPRODUCER, "--good", "3.8", "--bad", "3.9", *story_repository.flags]
    result = cli(*arguments, env={"BISECT_ROCM_SYSROOT": tmp_path})
    assert (result.code, story_repository.server.requests) == (3, [])
    assert "no AMD GPU" in result.stderr and "--gpu none" in result.stderr


def test_images_with_no_engine_say_what_else_would_work(cli):
    (cli.cwd / "repro.py").write_text("import torch")
    result = cli(
        "run", "repro.py", "--good", "3.8", "--bad", "3.9", "--gpu", "none", env={"PATH": "/usr/bin"}
    )
    assert result.code == 3 and "No container engine" in result.stderr


def test_flags_win_over_a_config_whose_paths_are_its_own(cli, story_repository, tmp_path):
    (tmp_path / "repro.py").write_text(
        "import os, sys\nprint(os.environ['A'], os.environ['B'], sys.argv[1:])\n"
    )
    (tmp_path / "hunt.yaml").write_text(
        f"reproducer: repro.py\ngood: 3.5.1\nbad: 3.10\ngpu: none\ndeterministic: true\nenv: {{A: 1, B: 2}}\n"
        f"args: [--size, 2]\napt_url: {story_repository.url}\napt_key: {story_repository.key}\n"
    )
    result = cli(
        "run",
        "--config",
        tmp_path / "hunt.yaml",
        "--good",
        "ROCm-3.9",
        "--env",
        "B=3",
        "--out",
        "hunt",
        "--",
        "--size",
        "3",
    )
    assert (result.code, result.report["status"]) == (1, "not_reproduced")
    assert [row["version"] for row in result.report["releases"]] == ["3.9.0", "3.9.1", "3.10.0"]
    assert next(result.out.glob("logs/*.log")).read_text() == "1 3 ['--size', '3']\n"


def test_releases_lists_only_what_is_available(cli, story_repository):
    story_repository.server.fault = lambda request: Fault(status=404) if "/3.8/" in request.path else None
    result = cli("releases", "--good", "3.7", "--bad", "3.10", "--json", *story_repository.flags)
    assert [row["version"] for row in json.loads(result.stdout)] == ["3.7.0", "3.9.0", "3.9.1", "3.10.0"]
    missing = cli("releases", "--good", "3.6", "--bad", "3.10", *story_repository.flags)
    assert missing.code == 2 and "3.5.1" in missing.stderr and "3.7.0" in missing.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert f"bisect-rocm {command}" in cli(command, "--help").stdout.partition("Example")[2]


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "docker", "requests", "pydantic", "rich"}
    check = f"import sys, bisect_rocm.cli; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == ""


@pytest.mark.parametrize(
    ("words", "expected"), [("bisect-rocm res", "resume"), ("bisect-rocm run --source ta", "tarball")]
)
def test_completion(cli, words, expected):
    env = {
        "_BISECT_ROCM_COMPLETE": "complete_bash",
        "COMP_WORDS": words,
        "COMP_CWORD": len(words.split()) - 1,
    }
    assert cli(env=env).stdout.split() == [expected]


def test_the_python_api(tmp_path):
    assert bisect_rocm.__all__ == ["BisectError", "classify_log", "load_report", "run_hunt"]
    (tmp_path / "log").write_text("loss: nan\n")
    assert bisect_rocm.classify_log(tmp_path / "log", exit_code=0)["outcome"] == "nan"
    for call in (bisect_rocm.classify_log, bisect_rocm.load_report):
        with pytest.raises(bisect_rocm.BisectError):
            call(tmp_path / "absent")
