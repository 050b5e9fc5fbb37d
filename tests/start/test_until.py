"""--until ends a run as a pass at a line."""

import os
from pathlib import Path

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.options import Options
from bisect_rocm.options.validate import validate
from bisect_rocm.processes.local import run_local


def run(tmp_path, script, until, timeout=60):
    log = tmp_path / "log"
    argv = ["sh", "-c", script]
    ended = run_local(
        argv, hunt="until", folder=tmp_path, log=log, timeout=timeout, env=os.environ, until=until
    )
    return ended, log.read_text()


@pytest.mark.parametrize(
    ("script", "until", "code", "log"),
    [
        ("printf 'a\\nready\\nlater\\n'; sleep 600", "^ready$", 0, "a\nready\n"),
        ("printf '\\033[32mready\\033[0m\\r\\n'; sleep 600", "^ready$", 0, "\033[32mready\033[0m\n"),
        ("printf 'ready> '; sleep 600", "ready>", 0, "ready> "),
        ("echo ready >&2; exit 3", "ready", 0, "ready\n"),
        ("echo not ready; exit 3", "^ready", 3, "not ready\n"),
    ],
)
def test_where_a_run_ends(tmp_path, script, until, code, log):
    ended, logged = run(tmp_path, script, until)
    assert (ended.code, ended.timed_out, logged) == (code, False, log)


@pytest.mark.parametrize("then", ["echo ready; sleep 600", "exit 0"])
def test_the_whole_process_tree_ends(tmp_path, then):
    daemon = f"(env -i setsid sh -c 'sleep 600 & echo $$ $! >{tmp_path}/pids; wait' >/dev/null 2>&1 &)"
    run(tmp_path, f"{daemon}; until [ -s {tmp_path}/pids ]; do sleep 0.01; done; {then}", "ready")
    assert [Path("/proc", pid).exists() for pid in (tmp_path / "pids").read_text().split()] == [False, False]


def test_a_line_that_never_comes_is_named(installs):
    report = installs("echo ready; sleep 9", until="raedy", timeout="0.2s")
    assert (
        report["status"] == "fails_on_good"
        and "No line matched" in (installs.hunt.out / "report.md").read_text()
    )


def test_only_a_clean_way_to_the_line_passes(installs):
    # Python holds its output back unless it sees a terminal, and stdbuf has no say in that.
    ready = """python3 -SE -c 'import time; print("window ready"); time.sleep(600)'"""
    body = f"[ $n != 7 ] || exit 0; [ $n != 6 ] || echo loss: nan; {ready}"
    report = installs(body, good="5.5", until="window ready", match="any", timeout="1m")
    outcomes = {run["stack"]["release"]: run["outcome"]["name"] for run in installs.hunt.records("run")}
    assert outcomes == {"5.5.0": "pass", "5.6.0": "nan", "5.7.0": "error"}
    assert report["first_bad"] == "5.6.0"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"until": "("}, "not a regular expression"),
        ({"until": ""}, "empty"),
        ({"until": "ready|"}, "matches an empty line"),
        ({"until": "ready", "metric": "memory"}, "when the program exits"),
        ({"ask": True, "metric": "time"}, "Give one of them"),
        ({"ask": True, "compare": "sum"}, "Give one of them"),
        ({"tolerance": float("nan")}, "--tolerance"),
        ({"compare": "["}, "not a regular expression"),
    ],
)
def test_options_that_cannot_work(options, said):
    with pytest.raises(UsageError, match=said):
        validate(Options(**options))
