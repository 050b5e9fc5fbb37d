"""Whatever stops a hunt, it goes on from its journal to the same answer."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisect_rocm import BisectError
from bisect_rocm.demo import REPRODUCER
from bisect_rocm.journal.journal import Journal
from bisect_rocm.report import summary, write_reports
from tests.rig.hunts import ABORT, NAN, SIX, THREE, answer, records, releases, transitions
from tests.rig.needs import need, need_root, only_in_ci
from tests.rig.server import Bandwidth, Fault
from tests.rig.sysfs import fake_machine

FORMAT_1 = Path(__file__).with_name("journal-format-1.jsonl")
STORY = ("found", "3.8.0", "3.9.0", ["rocsparse"])
STORY_CHANGES = [("3.7-", "code", {"rocblas": NAN}), ("3.9-", "startup", {"rocsparse": ABORT})]


def command(repository, *more, reproducer=REPRODUCER, good="3.5.1", bad="3.10"):
    where = [*repository.flags, "--gpu", "none", "--runner", "host", "--out", "hunt"]
    return ["run", reproducer, "--good", good, "--bad", bad, *where, *more]


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process.name] * (process / "cwd").readlink().is_relative_to(folder)
        except OSError:
            continue
    return found


@pytest.mark.parametrize("seed", range(5))
def test_ten_kills_at_seeded_points(cli, publish, seed):
    """Fifty in all. Half strike while a package is downloaded and unpacked, the rest after a record."""
    if seed:
        only_in_ci("it repeats the test with another seed")
    padding = ("3.5.1-", "padding", {"rocblas": 300_000, "comgr": 300_000})
    repository = publish(releases(SIX, padding, *STORY_CHANGES))
    server, journal, chance = repository.server, cli.cwd / "hunt/journal.jsonl", random.Random(seed)
    server.bandwidth = Bandwidth(4_000_000)

    def lines():
        return journal.read_bytes().count(b"\n") if journal.exists() else 0

    cut_downloads = 0
    for kill in range(10):
        sent, written = server.bytes_sent(".deb"), lines()
        running = cli.start(*(["resume", "hunt"] if kill else command(repository)))
        more_bytes, more_lines = chance.randrange(1, 250_000), chance.randrange(1, 6)
        if kill % 2:
            running.wait_until(lambda: lines() >= written + more_lines)  # noqa: B023
            time.sleep(chance.uniform(0, 0.03))
        else:
            # Once nothing is left to download, the count of records ends the wait.
            running.wait_until(lambda: server.bytes_sent(".deb") > sent + more_bytes or lines() > written + 6)  # noqa: B023
            cut_downloads += server.bytes_sent(".deb") > sent
        running.send(signal.SIGKILL)
        assert running.wait().code == -signal.SIGKILL
        kept = journal.read_bytes().rpartition(b"\n")[0]
    result = cli("resume", "hunt")
    assert answer(result.report) == STORY, result
    assert transitions(result.report) == [("3.7.0", "pass", "nan"), ("3.9.0", "nan", "abort")]
    assert journal.read_bytes().startswith(kept)
    assert len(records(result.out, "started")) - len(records(result.out, "run")) <= 10
    assert cut_downloads >= 2
    assert processes_in(cli.cache) == []
    assert list(cli.cache.glob("*/leases/*")) == []


@pytest.fixture
def stuck(cli, publish, tmp_path):
    """Starts a hunt whose runs on 3.9 sleep, with a daemon, for as long as tmp_path/stall exists."""
    repository = publish(releases(THREE, ("3.9", "code", {"rocblas": ABORT})))
    (tmp_path / "stall").touch()
    (cli.cwd / "train.py").write_text(REPRODUCER.read_text())
    (cli.cwd / "test.sh").write_text(
        f"if grep -q 3.9 $ROCM_PATH/.info/version && [ -e {tmp_path}/stall ]; then\n"
        f"  (setsid sleep 900 &); touch {tmp_path}/stuck; sleep 900\nfi\npython3 train.py\n"
    )

    def start(*arguments):
        (tmp_path / "stuck").unlink(missing_ok=True)
        first = command(repository, "--no-components", reproducer="test.sh", good="3.7", bad="3.9")
        running = cli.start(*(arguments or first))
        running.wait_until((tmp_path / "stuck").exists)
        return running

    return start


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_a_stop_leaves_no_process_and_an_edit_changes_nothing(cli, stuck, tmp_path, number):
    running = stuck()
    assert "is running" in cli("resume", "hunt").stderr
    running.send(number)
    stopped = running.wait()
    if number != signal.SIGKILL:
        assert (stopped.code, processes_in(cli.cache)) == (130, [])
        assert "bisect-rocm resume hunt" in stopped.stderr
    (tmp_path / "stall").unlink()
    (cli.cwd / "train.py").write_text("raise SystemExit(1)")
    with open(cli.cwd / "hunt/journal.jsonl", "ab") as journal:
        journal.write(b'{"kind":"run","numb')
    result = cli("resume", cli.cwd / "hunt", cwd=tmp_path)
    assert (result.code, result.report["first_bad"]) == (0, "3.9.0")
    assert processes_in(cli.cache) == []


def test_two_freezes_on_one_stack_count_as_a_hang(cli, stuck, tmp_path):
    machine = fake_machine(tmp_path / "machine")
    cli.env["BISECT_ROCM_SYSROOT"] = machine
    for boot, arguments in enumerate([(), ("resume", "hunt")]):
        running = stuck(*arguments)
        running.send(signal.SIGKILL)
        assert ("suspected freeze" in running.wait().stderr) == bool(boot)
        (machine / "proc/sys/kernel/random/boot_id").write_text(f"boot-{boot}")
    result = cli("resume", "hunt", timeout=100)
    assert (result.report["first_bad"], result.report["target"]["outcome"]) == ("3.9.0", "hang"), result


def test_a_reboot_after_an_orderly_stop_is_no_freeze(cli, stuck, tmp_path):
    machine = fake_machine(tmp_path / "machine")
    cli.env["BISECT_ROCM_SYSROOT"] = machine
    for boot, arguments in enumerate([(), ("resume", "hunt")]):
        running = stuck(*arguments)
        running.send(signal.SIGTERM)
        running.wait()
        (machine / "proc/sys/kernel/random/boot_id").write_text(f"boot-{boot}")
    (tmp_path / "stall").unlink()
    result = cli("resume", "hunt")
    assert (result.report["target"]["outcome"], records(result.out, "froze")) == ("abort", [])


def test_a_dead_gpu_stops_the_hunt_and_is_no_evidence(hunt, cli, publish, tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(fake_machine(tmp_path / "machine")))
    dead = tmp_path / "dead"
    fault = 'fputs("Memory access fault by GPU node-1 on address 0x7f00\\n", stderr); abort();'
    changes = [
        ("3.7-", "startup", {"hsa-rocr-dev": f'if (!access("{dead}", F_OK)) unsetenv("STANDIN_GPU");'}),
        ("3.9", "code", {"rocblas": f'if (access("{dead}.once", F_OK)) fopen("{dead}", "w"); {fault}'}),
    ]
    with pytest.raises(BisectError, match=r"(?s)GPU has stopped working.*resume"):
        hunt(
            publish(releases(THREE, *changes)), "3.7", "3.9", gpu="0", env="STANDIN_GPU=1", deterministic=True
        )
    assert cli("resume", hunt.out).code == 3
    dead.rename(f"{dead}.once")
    report = cli("resume", hunt.out).report
    assert (answer(report), report["target"]["outcome"]) == (
        ("found", "3.8.0", "3.9.0", ["rocblas"]),
        "gpu_fault",
    )
    assert "no_gpu" not in [run["outcome"]["name"] for run in hunt.records("run")]


def test_a_server_that_fails_stops_the_hunt_resumable(cli, story_repository):
    story_repository.server.fault = lambda request: Fault(status=503) if "/3.9/pool" in request.path else None
    stopped = cli(*command(story_repository, "--deterministic", "--only-target"))
    assert stopped.code == 3
    assert "503" in stopped.stderr and "bisect-rocm resume hunt" in stopped.stderr
    story_repository.server.fault = None
    assert answer(cli("resume", "hunt").report) == STORY


@pytest.mark.engine
@pytest.mark.parametrize("full", ["hunt", "cache"])
def test_a_full_disk(cli, story_repository, tmp_path, full):
    """The bad end's first run fills the disk, and fails for that reason."""
    need_root()
    need("mount")
    disk = cli.cwd / "hunt" if full == "hunt" else cli.cache
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk], check=True)
    try:
        (cli.cwd / "train.py").write_text(REPRODUCER.read_text())
        (cli.cwd / "test.sh").write_text(
            f"if grep -q 3.10 $ROCM_PATH/.info/version && mkdir {tmp_path}/once 2>/dev/null; then\n"
            f"  cat /dev/zero >{disk}/filler; exit 1\nfi\npython3 train.py\n"
        )
        stopped = cli(*command(story_repository, "--deterministic", "--only-target", reproducer="test.sh"))
        assert stopped.code == 3, stopped
        assert "space" in stopped.stderr and "bisect-rocm resume hunt" in stopped.stderr
        (disk / "filler").unlink()
        assert answer(cli("resume", "hunt").report) == STORY
        assert {run["outcome"]["name"] for run in records(stopped.out, "run")} == {"pass", "nan", "abort"}
    finally:
        subprocess.run(["umount", disk], check=True)


def test_two_hunts_share_a_cache_and_neither_folder_is_overwritten(cli, story_repository):
    arguments = command(story_repository, "--deterministic", "--only-target")
    (cli.folder / "second").mkdir()
    both = [cli.start(*arguments), cli.start(*arguments, cwd=cli.folder / "second")]
    assert [answer(running.wait().report) for running in both] == [STORY, STORY]
    paths = story_repository.server.paths(".deb")
    assert len(paths) == len(set(paths))
    before = (cli.cwd / "hunt/journal.jsonl").read_bytes()
    again = cli(*arguments)
    assert again.code == 2 and "already holds a hunt" in again.stderr
    assert cli("resume", "hunt").code == 0
    assert (cli.cwd / "hunt/journal.jsonl").read_bytes() == before


def test_format_1_still_opens_and_a_newer_one_is_refused(cli, tmp_path):
    shutil.copy(FORMAT_1, tmp_path / "journal.jsonl")
    assert answer(cli("resume", tmp_path).report) == STORY
    (tmp_path / "journal.jsonl").write_text(json.dumps({"kind": "other", "format": 2}) + "\n")
    refused = cli("resume", tmp_path)
    assert refused.code == 2 and "Upgrade bisect-rocm" in refused.stderr


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.data())
def test_a_mangled_journal_opens_or_is_refused(tmp_path_factory, data):
    lines = FORMAT_1.read_bytes().splitlines(keepends=True)
    index = data.draw(st.integers(0, len(lines) - 1))
    record = json.loads(lines[index])
    junk = st.none() | st.integers() | st.text(max_size=5) | st.just([]) | st.just({}) | st.just(["9.9"])
    holder = record
    while isinstance(holder[key := data.draw(st.sampled_from(sorted(holder)))], dict) and holder[key]:
        if data.draw(st.booleans()):
            break
        holder = holder[key]
    holder[key] = data.draw(junk)
    lines[index] = data.draw(
        st.just(json.dumps(record).encode() + b"\n")
        | st.just(b"")
        | st.binary(max_size=30)
        | st.just(lines[0])
    )
    folder = tmp_path_factory.mktemp("mangled")
    (folder / "journal.jsonl").write_bytes(b"".join(lines))
    try:
        journal = Journal.read(folder)
    except BisectError as error:
        assert error.exit_code == 2 and os.fspath(folder) in str(error)
    else:
        assert write_reports(journal)["schema_version"] == 1 and summary(journal)
