"""The `python3` that reproducers get. The tests start it thousands of times, so its start-up counts."""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from filelock import FileLock

# It leads to the real one as a version manager's does, but knows the answer to what each stack asks first.
_SHIM = """#!/bin/sh
[ "$#:$*" = "2:- " ] || exec {python} "$@"
echo {python}
"""


def quickest_python():
    """The distribution's if that has the tests' version, since a version manager's build starts slower."""
    system = Path("/usr/bin/python{}.{}".format(*sys.version_info))
    return system if os.access(system, os.X_OK) else sys.executable


def put_python(folder):
    """Give folders for the front of PATH. Their Python has the tests' packages, but no start-up hooks."""
    name, venv = "python{}.{}".format(*sys.version_info), folder / "python"
    with FileLock(folder / "lock"):
        if not venv.exists():
            subprocess.run([quickest_python(), "-m", "venv", "--without-pip", venv], check=True)
            (venv / "lib" / name / "site-packages/tests.pth").write_text(sysconfig.get_path("purelib"))
            (venv / "shims").mkdir()
            (venv / "shims/python3").write_text(_SHIM.format(python=shlex.quote(f"{venv}/bin/python3")))
            (venv / "shims/python3").chmod(0o755)
    return f"{venv}/shims:{venv}/bin"
