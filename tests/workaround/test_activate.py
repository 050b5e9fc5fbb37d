"""What `. FOLDER/activate` does to each shell, and how the shell gets back."""

import shutil
import subprocess

import pytest

from bisect_rocm.journal.stack import Stack
from bisect_rocm.workaround.activated_tree import activate_script
from tests.rig.needs import need

USERS = {"PATH": "/usr/bin:/bin", "ROCM_PATH": "/opt/it's old", "HIP_PATH": "/opt/rocm/hip", "ROCM_HOME": ""}
ONE, TWO = "it's [a] *first* one", "two"


@pytest.fixture(params=["dash", "bash", "zsh"])
def after(request, tmp_path):
    """after(commands) gives the variables that a program gets then. $1 and $2 are two workarounds."""
    need(request.param)
    for name in (ONE, TWO):
        for part in ("bin", "lib", "llvm/bin"):
            (tmp_path / name / "rocm" / part).mkdir(parents=True)
        (tmp_path / name / "activate").write_text(activate_script(Stack("3.9.0"), tmp_path / name))

    def after(commands, **env):
        shell = [request.param, "-euc", f"{commands}\nenv -0", request.param, f"./{ONE}", f"./{TWO}"]
        done = subprocess.run(shell, cwd=tmp_path, env=USERS | env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        pairs = (line.partition("=") for line in done.stdout.split("\0")[:-1])
        return {name: value for name, _, value in pairs if name not in ("_", "SHLVL")}

    after.shell = request.param
    return after


def test_the_tree_comes_first_and_nothing_leads_to_the_install(after, tmp_path):
    tree, env = tmp_path / ONE / "rocm", after('. "$1/activate"', LD_LIBRARY_PATH="/opt/rocm/lib")
    assert env["PATH"] == f"{tree}/bin:/usr/bin:/bin:{tree}/llvm/bin"
    assert env["LD_LIBRARY_PATH"] == f"{tree}/lib:/opt/rocm/lib"
    assert env["ROCM_PATH"] == env["ROCM_HOME"] == str(tree)
    assert "HIP_PATH" not in env


@pytest.mark.parametrize(
    ("commands", "same_as"),
    [
        ('. "$1/activate"; . "$1/activate"', '. "$1/activate"'),
        ('. "$2/activate"; . "$1/activate"', '. "$1/activate"'),
        ('. "$1/activate"; . "$1/activate"; deactivate_rocm; deactivate_rocm', ":"),
        ('. "$1/activate"; PATH=/venv/bin:$PATH; deactivate_rocm', "PATH=/venv/bin:$PATH"),
        (
            'tree=a d=b name=c; . "$1/activate"; deactivate_rocm; export OWN="$tree$d$name$1"',
            'export OWN="abc$1"',
        ),
    ],
    ids=["twice", "after another", "back", "back with a later change", "the user's own variables"],
)
def test_sequences(after, commands, same_as):
    assert after(commands) == after(same_as)


def test_a_shell_that_inherits_it_can_go_back(after):
    assert after('. "$1/activate"; deactivate_rocm', **after('. "$1/activate"')) == after(":")


def test_a_moved_folder_works_or_says_why_not(after, tmp_path):
    shutil.move(tmp_path / TWO, tmp_path / "moved")
    env = after('set +e; . ./moved/activate 2>said || export REFUSED="$(cat said)"')
    if after.shell == "dash":
        assert "If you moved the folder" in env.pop("REFUSED") and env == after(":")
    else:
        assert env["ROCM_PATH"] == f"{tmp_path}/moved/rocm"
