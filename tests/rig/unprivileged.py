"""Run the command as a user with no rights."""

import os
import subprocess
import sys
import sysconfig
from contextlib import contextmanager

import pytest

from tests.rig.cli import PROJECT, Result
from tests.rig.daemons import scratch

NOBODY = 65534
_AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs"]
_AS_NOBODY += ["env"]  # setpriv could still start a program that only root may reach


@contextmanager
def unprivileged(*needs):
    """Yields that user's home, and a function like the `cli` fixture whose hunts go to `hunt` in it.

    The test skips unless that user can run each of the shell commands in `needs`.
    """
    with scratch() as home:
        os.chown(home, NOBODY, NOBODY)
        env = os.environ | {
            "HOME": str(home),
            "DOCKER_CONFIG": str(home),
            "BISECT_ROCM_CACHE": f"{home}/cache",
            "PYTHONPATH": f"{PROJECT}{os.pathsep}{sysconfig.get_path('purelib')}",
        }

        def call(*command):
            command = [*_AS_NOBODY, *map(str, command)]
            done = subprocess.run(command, cwd=home, env=env, capture_output=True, text=True, timeout=600)
            return Result(done.returncode, done.stdout, done.stderr, home / "hunt")

        for need in needs:
            if call("sh", "-c", need).code:
                pytest.skip(f"an ordinary user can't run `{need}` on this machine")
        # The tests' own Python may be in root's home.
        pythons = (sys.executable, "/usr/bin/python{}.{}".format(*sys.version_info))
        python = next(
            (p for p in pythons if not call(p, "-c", "import bisect_rocm.hunt.run_hunt").code), None
        )
        if not python:
            pytest.skip("only root may read this checkout or its Python")
        yield home, lambda *arguments: call(python, "-m", "bisect_rocm", *arguments)
