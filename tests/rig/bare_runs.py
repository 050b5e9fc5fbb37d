"""Runs a bash reproducer with none of the lab's wrappers, for tests of what a hunt makes of its runs."""

import os
import subprocess
from pathlib import Path

from bisect_rocm.processes.local import Exit
from bisect_rocm.runners.host import HostSession


def bare_runs(monkeypatch, name):
    """A run on the host becomes `bash name`, with no timeout. All other commands succeed without a word."""

    def execute(session, script, log, *_):
        if name not in Path(script).read_text():
            return Exit(0)
        env = {"PATH": os.environ["PATH"], "ROCM_PATH": session.rocm, **session.env}
        with log.open("ab") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            code = subprocess.call(["/bin/bash", name], cwd=f"{session.folder}/work", env=env, **streams)
        return Exit(code if code >= 0 else 128 - code)

    monkeypatch.setattr(HostSession, "execute", execute)
