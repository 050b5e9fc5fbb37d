"""Bare commands, and files of tests."""

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.lab.no_tests import if_no_test_ran
from bisect_rocm.options import Options
from bisect_rocm.options.validate import pinned
from bisect_rocm.outcomes import Outcome
from bisect_rocm.reproducer import snapshot
from bisect_rocm.reproducer.describe import describe_reproducer
from bisect_rocm.reproducer.pytest_files import holds_idle_tests

TEST = "def test_add():\n    assert 1\n"
CASE = "import unittest\nclass Ops(unittest.TestCase):\n    def test_add(self): pass\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_a_bare_command_has_its_release_and_the_files_that_it_names(installs, tmp_path, monkeypatch):
    write(tmp_path / "home", {"limit.txt": "5.5\n", "diary.txt": ""})
    monkeypatch.chdir(tmp_path / "home")
    command = 'TOKEN="a b" expr "v$BISECT_ROCM_RELEASE" \\< "v$(cat limit.txt)" >/dev/null'
    assert installs("", reproducer=None, cmd=command)["first_bad"] == "5.5.0"
    assert [path.name for path in (installs.hunt.out / "reproducer").iterdir()] == ["limit.txt"]
    assert installs.hunt.records("began")[0]["reproducer"]["name"] == "expr"


def test_a_bare_command_that_needs_its_project_is_told_so(installs):
    assert "run . --cmd" in str(installs("", reproducer=None, cmd="false")["warnings"])


@pytest.mark.parametrize(
    ("name", "text", "for_pytest"),
    [
        ("test_ops.py", TEST, True),
        ("repro.py", f"import torch\ntorch.manual_seed(0)\n{TEST}", True),
        ("repro.py", CASE, True),
        ("test_ops.py", f"print('start')\n{TEST}# test_add()\n", True),
        ("test_ops.py", "class TestOps:\n    def test_add(self): pass\n", True),
        ("test_ops.py", "import pytest\nfrom base import *\n", True),
        ("test_ops.py", f"{TEST}test_add()\n", False),
        ("test_ops.py", f"{CASE}if __name__ == '__main__':\n    run_tests()\n", False),
        ("test_ops.py", f"{CASE}unittest.main()\n", False),
        ("test_gpu.py", "import torch\nx = torch.ones(1).cuda()\n", False),
        ("train.py", "def test(model): pass\nfor epoch in range(3):\n    test(None)\n", False),
        ("train.py", "def test(model): pass\ndef train(): pass\ntrain()\n", False),
        ("notes.py", f'"""\n{TEST}"""\n', False),
    ],
)
def test_which_files_are_for_pytest(name, text, for_pytest):
    assert holds_idle_tests(name, text) is for_pytest


PROJECT = {
    "pyproject.toml": '[project]\nreadme = "big.md"\n[tool.pytest.ini_options]\npythonpath = ["src"]\n',
    "big.md": "",
    "src/limits.py": "LAST = 4\n",
    "conftest.py": "import os, pytest\n@pytest.fixture\n"
    "def n(): return int(os.environ['BISECT_ROCM_RELEASE'][2])\n",
    "tests/unit/test_other.py": "import jax\n",
    "tests/unit/test_ops.py": "import pytest, limits\n@pytest.mark.parametrize('path', ['a//b'])\n"
    "def test_add(n, path): assert n <= limits.LAST\ndef test_broken(): assert 0\n",
}


def test_a_node_id_runs_with_its_project(installs, tmp_path):
    write(tmp_path / "project", PROJECT)
    node = f"{tmp_path}/project/tests/unit/test_ops.py::test_add[a//b]"
    report = installs("", good="5.4", bad="5.5", reproducer=node, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1})
    assert report["first_bad"] == "5.5.0" and "1 passed" in installs.hunt.logs()[0]
    copy = installs.hunt.out / "reproducer"
    copied = {str(path.relative_to(copy)) for path in copy.rglob("*.*")}
    assert copied == set(PROJECT) - {"big.md", "tests/unit/test_other.py"}


def test_a_node_id_that_selects_nothing_is_no_pass(installs, tmp_path):
    write(tmp_path, {"app/test_ops.py": TEST})
    node = f"{tmp_path}/app/test_ops.py::test_ad"
    report = installs("", reproducer=node, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1})
    assert report["status"] == "inconclusive" and "no test was selected" in report["reason"]


def test_the_framework_is_the_stacks_even_in_its_own_checkout(tmp_path):
    write(tmp_path, {"torch/__init__.py": ""})
    write(tmp_path, {"tests/conftest.py": "import torch\n", "tests/test_ops.py": TEST, "pytest.ini": ""})
    options = pinned(Options(reproducer=str(tmp_path / "tests/test_ops.py")))
    files = snapshot.gather(options)
    assert describe_reproducer(options, files).framework == "torch" and "torch/__init__.py" not in files


@pytest.mark.parametrize(
    ("options", "said"),
    [({}, "--cmd"), ({"cmd": " "}, "--cmd"), ({"reproducer": "gone.py::test_a"}, r"gone\.py does not exist")],
)
def test_nothing_to_run(options, said):
    with pytest.raises(UsageError, match=said):
        snapshot.gather(Options(**options))


@pytest.mark.parametrize(
    ("log", "code", "signature"),
    [
        ("/usr/bin/python3: No module named pytest", 1, "the stack has no pytest"),
        ("sh: 1: pytest: not found", 127, "the stack has no pytest"),
        ("=== 3 deselected in 0.01s ===", 5, "no test was selected"),
        ("=== 2 skipped, 1 warning in 0.01s ===", 0, "pytest skipped every test"),
        ("1 skipped in 0.01 seconds", 5, "pytest skipped every test"),
        (
            "pytest: error: unrecognized arguments: --cov",
            4,
            "pytest refused to start: unrecognized arguments: --cov",
        ),
        ("=== 1 passed, 2 skipped in 0.01s ===", 0, None),
        ("ERROR: not found: test_a.py::test_b\n=== 1 error in 0.1s ===", 4, None),
        ("ImportError while loading conftest 'conftest.py'.", 4, None),
    ],
)
def test_runs_in_which_no_test_ran(tmp_path, log, code, signature):
    (tmp_path / "log").write_text(log)
    outcome = if_no_test_ran(tmp_path / "log", code, Outcome("pass"))
    assert (outcome and outcome.signature) == signature


def test_a_build_that_hides_its_error_does_not_pass_on_old_output(installs, tmp_path):
    write(tmp_path / "app", {"bench": "\x7fELF of the user's own build"})
    build = (
        'case $BISECT_ROCM_RELEASE in 5.4.0) echo "main.cpp:2:2: error: no such API" ;; '
        '*) echo "test $BISECT_ROCM_RELEASE = 5.3.0" >bench ;; esac'
    )
    report = installs(
        "", "5.3", "5.5", reproducer=tmp_path / "app", build=build, cmd="grep -q ELF bench || sh bench"
    )
    assert report["suspects"] == ["5.4.0", "5.5.0"]
