"""The probes run in images whose only Python is 2.7 or 3.5."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from bisect_rocm.demo import rocm_packages, write_tree
from bisect_rocm.lab.scripts.command import lay_out

_FOUND = [*map(shutil.which, ("python2.7", "python3.5", "python3.6"))]
_FOUND += Path.home().glob(".pyenv/versions/[23].[567].*/bin/python")


def works(python):
    return python and subprocess.run([python, "-c", "import ctypes"], capture_output=True).returncode == 0


@pytest.mark.parametrize("python", [str(python) for python in _FOUND if works(python)])
def test_the_probes(python, tmp_path):
    lay_out(tmp_path / "stack")
    inside, tree = tmp_path / "stack/inside", write_tree(tmp_path / "rocm", rocm_packages("3.9"))
    for pretend, code in (("1", 0), ("0", 3)):
        env = os.environ | {"LD_LIBRARY_PATH": f"{tree}/lib", "STANDIN_GPU": pretend}
        assert subprocess.call([python, inside / "probe.py", "hsa"], env=env) == code
    assert subprocess.call([python, inside / "measure.py", tmp_path / "out", "sh", "-c", "kill -6 $$"]) == 134
    assert all(float(number) > 0 for number in (tmp_path / "out").read_text().split())
    on_terminal = ["sh", "-c", "[ -t 1 ] && echo terminal; kill -6 $$"]
    done = subprocess.run([python, inside / "terminal.py", *on_terminal], capture_output=True)
    assert (done.returncode, done.stdout) == (134, b"terminal\n")
