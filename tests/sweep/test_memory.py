"""What a sweep runs again, and what it still announces after an interruption."""

import signal
from pathlib import Path

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.sweep.history import Announcement, locked_history
from tests.rig.sysfs import fake_machine

FIXTURE = Path(__file__).with_name("history-1.jsonl")
TOLD = {"reproducer": "gemm", "suspects": ("6.3.0",), "outcome": "abort", "signature": "x", "rule": "sigabrt"}


def test_a_cell_is_run_again_only_when_its_result_could_change(sweep, tmp_path):
    keys = sweep.installs("3.7", "3.8") | {"gpu": "0"}
    reproducer = sweep.script("a", "true")

    def runs(machine=("gfx803", "6.8.5"), **more):
        root = tmp_path / "-".join(machine)
        if not root.exists():
            fake_machine(root, machine[:1], driver=machine[1])
        sweep.configure([reproducer], **keys, **more)
        sweep.here(0, root)
        return sweep.data["runs"]

    assert runs() == 2
    sweep.script("a", "true")  # as after a checkout
    assert runs(confidence="0.9", disk_limit="1GB") == 0
    assert runs(env=["A=1"]) == 2
    assert runs(("gfx803", "6.10.5")) == 2
    assert runs(("gfx906", "6.8.5")) == 2
    (sweep.folder / "3.8/bin/more").touch()
    assert runs() == 1
    sweep.script("a", "true; true")
    assert runs() == 2


def test_an_interrupted_regression_is_still_announced(sweep, tmp_path):
    # It stalls once in the confirmation, once in the hunt and once in on_regression.
    home = tmp_path
    stall = f"[ -e {home}/$1 ] || {{ touch {home}/$1; sleep 60; }}"
    body = f"""stall() {{ {stall}; }}
        [ $V = 3.7 ] && exit
        [ -e {sweep.out}/hunts ] && stall 2
        [ -e {home}/ran ] && stall 1
        touch {home}/ran; exit 1"""
    hook = f"stall() {{ {stall}; }}; stall 3; echo >>told"
    sweep.configure([sweep.script("a", body)], **sweep.installs("3.7", "3.8"), on_regression=hook)
    for mark, number in (("1", signal.SIGKILL), ("2", signal.SIGINT), ("3", signal.SIGKILL)):
        running = sweep.start()
        running.wait_until((home / mark).exists)
        if mark == "1":
            with pytest.raises(UsageError, match="A sweep is running"):
                sweep.here(0)
        running.send(number)
        assert running.wait().code == (130 if number == signal.SIGINT else -number)
    sweep.here(1)
    assert (sweep.found, sweep.data["runs"]) == ([("a", "3.8.0", [], True)], 0)
    assert len((sweep.folder / "told").read_text().splitlines()) == 1


def test_a_command_that_fails_is_tried_again_but_the_regression_is_known(sweep):
    keys = sweep.installs("3.7", "3.8") | {
        "deterministic": True,
        "on_regression": "test -e up && echo >>told",
    }
    sweep.configure([sweep.script("a", "[ $V = 3.7 ]")], **keys)
    assert "on_regression exited 1" in sweep.here(1)
    (sweep.folder / "up").touch()
    sweep.script("a", "[ $V = 3.7 ] # edited, so it is all run again")
    sweep.here(0)
    assert sweep.found == [("a", "3.8.0", [], False)]
    assert len((sweep.folder / "told").read_text().splitlines()) == 1


def test_a_release_that_takes_the_machine_down_is_not_run_for_ever(sweep, tmp_path):
    root = fake_machine(tmp_path / "machine")
    boot = root / "proc/sys/kernel/random/boot_id"
    # A new boot id and a dead sweep are all that a freeze leaves.
    crash = sweep.script("a", f"[ $V = 3.7 ] && exit; echo >>{tmp_path}/runs; echo $$ >{boot}; sleep 60")
    sweep.configure([crash], **sweep.installs("3.7", "3.8"))
    for _ in range(2):
        before = boot.read_text()
        running = sweep.start(env={"BISECT_ROCM_SYSROOT": root})
        running.wait_until(lambda: boot.read_text() not in (before, ""))  # noqa: B023 - called at once
        running.send(signal.SIGKILL)
        running.wait()
    sweep.here(1, root)
    assert (sweep.found, sweep.cells("a")) == ([("a", "3.8.0", [], True)], ["pass", "hang"])
    assert (tmp_path / "runs").read_text() == "\n\n"


def test_the_first_format_opens_wherever_it_is_torn(tmp_path):
    whole = FIXTURE.read_bytes()
    announced, later = (
        Announcement(kind="announced", **TOLD),
        Announcement(kind="announced", **TOLD | {"reproducer": "b"}),
    )
    for data in (*(whole[:length] for length in range(0, len(whole), 17)), whole, whole + b"\0\0\n"):
        (tmp_path / "history.jsonl").write_bytes(data)
        with locked_history(tmp_path) as history:
            history.append(later)
        with locked_history(tmp_path) as history:
            assert history.has(later)
            assert history.has(announced) == data.startswith(whole)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"kind":"other","format":2}\n', "newer than"), ('{"kind":"sweep"}\n?\n{}\n', "Line 2 of .* damaged")],
)
def test_a_history_that_cannot_be_read_is_refused_and_kept(tmp_path, text, message):
    (tmp_path / "history.jsonl").write_text(text)
    with pytest.raises(UsageError, match=message), locked_history(tmp_path):
        pass
    assert (tmp_path / "history.jsonl").read_text() == text
