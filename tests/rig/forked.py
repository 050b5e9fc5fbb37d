"""The command in a process that is forked with its imports done, which saves a second at each start.

The tests of installed copies, of the terminal and of `make demo` start it the ordinary way.
"""

import multiprocessing
import os
import subprocess
import sys
import time

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["pytest", __name__, "tests.rig.preloaded"])


class Forked:
    """Enough of subprocess.Popen. It leads its own process group."""

    def __init__(self, arguments, env, cwd, streams):
        self._process = _CONTEXT.Process(target=_main, args=(arguments, env, cwd, streams))
        self._process.start()
        self.pid = self._process.pid
        while self.poll() is None and not _leads_a_group(self.pid):
            time.sleep(0.002)

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("bisect-rocm", timeout)
        return self.poll()


def _leads_a_group(pid):
    try:
        return os.getpgid(pid) == pid
    except ProcessLookupError:
        return False


def _main(arguments, env, cwd, streams):
    from bisect_rocm.cli import main

    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    os.setsid()
    sys.argv = ["bisect-rocm", *arguments]
    main()
