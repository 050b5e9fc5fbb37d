"""What each release offered still works, and what it stored opens whole with no work repeated."""

import hashlib
import inspect
import json
import subprocess
from dataclasses import fields
from pathlib import Path

import pytest
import typer

import bisect_rocm
from bisect_rocm.cli import app
from bisect_rocm.options import Options
from tests.released.mirror import URL, mirror
from tests.rig.hunts import answer, records, transitions

RELEASES = sorted(Path(__file__).parent.glob("*.tar.xz"))
STORY = ("found", "3.8.0", "3.9.0", ["rocsparse"])


@pytest.fixture(params=RELEASES, ids=lambda path: path.name.split(".")[0])
def asked(request, cli):
    """Unpacks a release's files into the working folder. Gives the paths that the mirror is asked for."""
    subprocess.run(["tar", "-xf", request.param, "--no-same-owner", "-C", cli.cwd], check=True)
    with mirror(cli.cwd / "www") as (proxy, paths):
        cli.env |= proxy | {"BISECT_ROCM_CACHE": str(cli.cwd / "cache")}
        yield paths


def downloads(paths):
    return [path for path in paths if path.endswith((".deb", ".tar.gz"))]


def journals(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.jsonl")}


def holds(new, old):
    """Whether JSON says all that it used to. Mappings may have gained keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("command", ["report", "resume"])
def test_a_finished_hunt_gives_the_same_report_and_runs_nothing(cli, asked, command):
    folder = cli.cwd / "finished"
    before, old = journals(folder), bisect_rocm.load_report(folder)
    for report in folder.glob("report.*"):
        report.unlink()
    result = cli(command, "finished")
    assert result.code == 0 and "first bad 3.9.0, rocsparse" in result.stdout, result
    assert answer(old) == STORY and holds(result.report, old)
    assert (journals(folder), asked) == (before, [])


@pytest.mark.parametrize("asked", [path for path in RELEASES if path.name != "4b5e933.tar.xz"], indirect=True)
def test_a_hunt_that_stepped_back_to_a_change_of_output_gives_the_same_report(cli, asked):
    old = bisect_rocm.load_report(cli.cwd / "stepped-back")
    (cli.cwd / "stepped-back/report.json").unlink()
    assert answer(old) == ("found", "3.8.0", "3.9.0", ["rocblas"])
    assert holds(cli("resume", "stepped-back").report, old) and asked == []


def test_a_half_done_hunt_goes_on_where_it_stopped(cli, asked):
    folder = cli.cwd / "half-done"
    before, done = (folder / "journal.jsonl").read_bytes(), records(folder, "run")
    report = cli("resume", "half-done").report
    assert answer(report) == STORY
    assert transitions(report) == [("3.7.0", "pass", "nan"), ("3.9.0", "nan", "abort")]
    assert (folder / "journal.jsonl").read_bytes().startswith(before)
    assert {run["stage"] for run in records(folder, "run")[len(done) :]} == {"component", "transition"}

    def mixes(hunt):
        stacks = [run["stack"] for run in records(cli.cwd / hunt, "run") if run["stage"] == "component"]
        return [
            stack for stack in stacks if stack["donor"] == "3.9.0"
        ]  # the check on the bad end is new work

    assert any(run["stage"] == "component" for run in done)
    assert len(mixes("half-done")) <= len(mixes("finished"))
    assert downloads(asked) == []


def test_a_new_hunt_finds_its_packages_in_the_cache(cli, asked):
    where = ["--apt-url", f"{URL}/apt", "--allow-unsigned", "--gpu", "none", "--runner", "host"]
    ends = ["--good", "3.8", "--bad", "3.9", "--only-target", "--deterministic"]
    assert answer(cli("run", "repro/train.py", *ends, *where, "--out", "new").report) == STORY
    assert asked and downloads(asked) == []


def test_a_sweep_remembers_its_runs_and_what_it_announced(cli, asked):
    out = cli.cwd / "sweep"
    before, old = journals(out), json.loads((out / "sweep.json").read_text())
    result = cli("sweep", "sweep.yaml", "--out", "sweep")
    new = json.loads((out / "sweep.json").read_text())
    assert (result.code, new["runs"], downloads(asked)) == (0, 0, []), result
    assert [found["suspects"][-1] for found in old["regressions"]] == ["3.9.0", "10.0.0"]
    assert holds(new["regressions"], [found | {"new": False} for found in old["regressions"]])
    assert holds(new["cells"], old["cells"]) and new.keys() >= old.keys()
    assert journals(out) == before
    assert len((cli.cwd / "notified").read_text().splitlines()) == 2


def digest(*facts):
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def test_the_keys_of_local_releases_stay_as_they_were(cli):
    """These hold inodes and times, so no archive can carry them. This is the first release's formula."""
    script, folder, tarball = cli.cwd / "a.sh", cli.cwd / "rocm", cli.cwd / "rocm.tar"
    script.write_text("#!/bin/sh\n")
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/tool").touch()
    subprocess.run(["tar", "-cf", tarball, "-C", folder, "bin"], check=True)
    (cli.cwd / "sweep.yaml").write_text(
        "{gpu: none, runner: host, releases: {from: 3.7, to: 3.8}, release: {3.7: rocm, 3.8: rocm.tar},"
        " reproducers: [{reproducer: a.sh}]}"
    )
    assert cli("sweep", "sweep.yaml", "--out", "out").code == 0
    files = digest({"a.sh": hashlib.sha256(script.read_bytes()).hexdigest()})
    row = digest(files, "/bin/sh ./a.sh", {"runner": "host"}, ([], "", [], None))
    tool, packed = (folder / "bin/tool").stat(), tarball.stat()
    facts = ("bin/tool", "", tool.st_mode, tool.st_size, tool.st_mtime_ns, tool.st_ino)
    assert sorted(path.name for path in (cli.cwd / "out/cells/a").iterdir()) == [
        f"3.7.0-{digest(row, [hashlib.sha256(ascii(facts).encode()).hexdigest()])}",
        f"3.8.0-{digest(row, [digest(str(tarball), packed.st_size, packed.st_mtime_ns)])}",
    ]


def test_every_flag_option_and_function_is_still_offered(cli, asked):
    old = json.loads((cli.cwd / "interface.json").read_text())
    commands = typer.main.get_command(app).commands
    for name, flags in old["flags"].items():
        assert set(flags) <= {flag for each in commands[name].params for flag in each.opts}, name
    assert holds(json.loads(json.dumps({f.name: f.default for f in fields(Options)})), old["options"])
    for name, parameters in old["api"].items():
        assert name in bisect_rocm.__all__
        if parameters:
            now = inspect.signature(getattr(bisect_rocm, name)).parameters
            assert [each for each in now if each in parameters] == parameters
