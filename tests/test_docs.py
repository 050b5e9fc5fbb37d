"""The manual's commands run, with loopback servers for the default hosts, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields

import pytest

import bisect_rocm
from bisect_rocm.demo import REPRODUCER, story_packages, write_tree
from bisect_rocm.options import Options
from tests.rig.cli import PROJECT
from tests.rig.sysfs import fake_machine

PAGES = [PROJECT / "README.md", PROJECT / "results/README.md", *sorted(PROJECT.glob("docs/*.md"))]

# The start of a command: what runs it, or why nothing here can.
ELSEWHERE = {
    "pip install": "test_the_demo_runs_when_installed_outside_the_checkout",
    "python -m benchmarks": "benchmarks are not tests",
    "python benchmarks/": "benchmarks are not tests",
    "export ": "part of the command after it",
    "systemctl": "needs a user's systemd",
    "bisect-rocm run train.py --good 6.1": "tests/clusters",
    "bisect-rocm run repro.py --good 10.0 ": "tests/wheels",
    "bisect-rocm run repro.py --good 2.12.0.dev": "tests/wheels",
    "bisect-rocm run repro.py --release old=~/venv": "tests/wheels",
    "bisect-rocm sweep configs/nightly.yaml": "needs a GPU; tests/sweep loads it",
}
LOADS = '#include <dlfcn.h>\nint main(void) { return !dlopen("librocsparse.so.0", RTLD_NOW); }\n'
FILES = {
    "repro.py": REPRODUCER.read_text(),
    "bench.py": "import ctypes, os\nctypes.CDLL('librocblas.so')\n"
    "print('throughput:', open(os.environ['ROCM_PATH'] + '/.info/version').read()[:3])\n",
    "kernel.hip": LOADS,
    "app/prepare.sh": "#!/bin/sh\ncp bench.hip ready.hip\n",
    "app/Makefile": "bench: ready.hip\n\thipcc ready.hip -o bench\n",
    "app/bench.hip": LOADS,
    "train.log": "Aborted\n",
    "saved.log": "Aborted\n",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(prefix=""):
    lines = (line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines())
    here = (re.sub(r"\s+# .*", "", line) for line in lines if line and not line.startswith(tuple(ELSEWHERE)))
    return sorted({line for line in here if line.startswith(prefix)})


@pytest.fixture
def home(cli):
    """A folder with the files that the manual speaks of."""
    for name, text in FILES.items():
        (cli.cwd / name).parent.mkdir(exist_ok=True)
        (cli.cwd / name).write_text(text)
    (cli.cwd / "hunt.yaml").write_text(blocks(PROJECT / "docs/configuration.md", "yaml")[0])
    write_tree(cli.cwd / "rocm-3.9.0", story_packages("3.9"))
    return cli.cwd


def test_every_command_is_accounted_for():
    assert set(commands()) == {*commands("bisect-rocm "), *commands("make ")}


@pytest.mark.parametrize("line", commands("bisect-rocm "))
def test_command(cli, home, story_repository, line):
    _, command, *words = shlex.split(line.replace("DIR", "hunt"))
    if words[:1] == ["hunt"]:
        ends = {"good": "3.8", "bad": "3.9", "gpu": "none", "deterministic": True, "no_components": True}
        where = {"apt_url": story_repository.url, "apt_key": story_repository.key, "out": home / "hunt"}
        bisect_rocm.run_hunt(REPRODUCER, **ends, **where)
    local = {
        "run": [*story_repository.flags, "--gpu", "none", "--deterministic", "--only-target"],
        "releases": story_repository.flags,
        "diff": story_repository.flags,
        "doctor": [*story_repository.flags, "--runner", "host"],
    }
    env = {"BISECT_ROCM_SYSROOT": fake_machine(home / "machine")} if command == "doctor" else {}
    result = cli(command, *local.get(command, ()), *words, env=env)
    assert result.code == 0, result


@pytest.mark.parametrize("line", commands("make "))
def test_make_target(line):
    subprocess.run([*shlex.split(line), "--dry-run"], cwd=PROJECT, check=True, capture_output=True)


@pytest.mark.engine
def test_make_demo_in_a_fresh_clone(tmp_path, outside_env):
    subprocess.run(["git", "clone", "--quiet", PROJECT, tmp_path], check=True)
    env = outside_env | {"BISECT_ROCM_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(["make", "-s", "demo"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip().endswith("first bad 3.9.0, rocsparse")


def test_the_python_example(home, story_repository):
    local = f'gpu="none", apt_url={story_repository.url!r}, apt_key={story_repository.key!r}, out='
    code = blocks(PROJECT / "docs/python-api.md", "python")[0].replace("out=", local)
    assert subprocess.check_output([sys.executable, "-c", code], cwd=home) == b"3.9.0 ['rocsparse']\nabort\n"


def test_the_example_hunt_opens_and_claims_no_more_than_it_saw(cli):
    shutil.copytree(PROJECT / "results/example", cli.cwd / "example")
    result = cli("report", "example")
    assert result.report == bisect_rocm.load_report(PROJECT / "results/example")
    assert (result.report["first_fixed"], result.report["components"]) == ("6.3.3", ["hsa-rocr"])
    (shown,) = blocks(PROJECT / "results/README.md", "text")
    assert "Not confirmed" in shown
    assert [line for line in shown.splitlines() if line not in result.stdout] == []


def test_every_option_is_a_flag_and_in_the_manual(cli):
    flags = {"--" + field.name.replace("_", "-") for field in fields(Options)} - {"--reproducer", "--args"}
    for text in (cli("run", "--help").stdout, "".join(page.read_text() for page in PAGES)):
        assert flags - set(re.findall(r"--[a-z-]+", text)) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
