"""Whole hunts for a change in the output. tests/hunt/test_histories.py explains the scripts' variables."""

import json
import shutil

import jsonschema
import pytest

from bisect_rocm import BisectError
from bisect_rocm.hunt.run_hunt import resume_hunt
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Resumed
from bisect_rocm.progress import Progress
from bisect_rocm.report import summary, write_reports
from tests.hunt import test_histories
from tests.rig.cli import PROJECT

play = test_histories.play
SCHEMA = json.loads((PROJECT / "bisect_rocm/report/report.schema.json").read_text())
# Few runs rule out a crash at this confidence.
QUICK = {"confidence": 0.8, "no_components": True}
WRONG = 'echo "out[0] = $((blas >= 2 ? 16777214 : 1))"'


class Listener(Progress):
    def __init__(self):
        self.said = []

    def say(self, message):
        self.said.append(message)


def lines(report):
    return [(each["good"], each["bad"], each["hunted"]) for each in report["differences"]]


def test_finds_the_release_and_component_across_a_resume(play, hunt):
    script = f"echo \"took $RANDOM ms\"; {WRONG}; ((n >= 1)) && echo 'Warning: <b>old</b> | API'"
    assert play(script, range(4), confidence=0.8, max_runs=2)["status"] == "inconclusive"
    progress = Listener()
    while resume_hunt(hunt.out, progress, more=Resumed(max_runs=9)).concluded.finding.budget_spent:
        pass
    shown = next(at for at, text in enumerate(progress.said) if "out[0] = 16777214" in text)
    assert sum(text.startswith("run ") for text in progress.said[:shown]) == 2
    assert "5.1.0 with rocblas from 5.2.0: differs" in "\n".join(progress.said)

    shutil.rmtree(hunt.out / "logs")
    report = write_reports(journal := Journal.read(hunt.out))
    jsonschema.validate(report, SCHEMA)
    assert (report["first_bad"], report["components"], report["cure"]) == ("5.2.0", ["rocblas"], "cured")
    assert report["target"]["outcome"] == "differs"
    assert [set(each["outcomes"]) for each in report["releases"]] == [{"pass"}] * 2 + [{"differs"}] * 2
    assert lines(report) == [
        ("out[0] = 1", "out[0] = 16777214", True),
        ("", "Warning: <b>old</b> | API", False),
    ]
    assert "5.1.0 | out[0] = 1\n      5.2.0 | out[0] = 16777214" in summary(journal)
    text, page = ((hunt.out / name).read_text() for name in ("report.md", "report.html"))
    assert "the output changes in" in text
    assert "| `out[0] = 1` | `out[0] = 16777214` |" in text
    assert r"`Warning: <b>old</b> \| API`" in text
    assert "out[0] = <mark>16777214</mark>" in page
    assert "<b>old" not in page


def test_named_lines_start_at_once_and_a_second_change_is_listed(play):
    script = 'echo "mode $((n >= 1))"; echo "checksum $((n >= 2))a$((n >= 3))f"'
    report = play(script, range(4), compare="checksum", no_components=True)
    assert (report["first_bad"], [each["release"] for each in report["transitions"]]) == (
        "5.2.0",
        ["5.2.0", "5.3.0"],
    )
    assert report["runs"] < 44


def test_a_rival_difference_is_located_too(play, hunt):
    report = play(f'echo "accuracy 0.$((n >= 3 ? 1 : 9))"; {WRONG}', (0, 2, 3), deterministic=True, **QUICK)
    assert [each["release"] for each in report["transitions"]] == ["5.2.0", "5.3.0"]
    assert "first bad 5.2.0 (the output changes, and also in 5.3.0" in summary(Journal.read(hunt.out))


def test_a_rare_crash_comes_before_a_difference(play):
    report = play(f"{WRONG}; ((n >= 1 && k % 3 == 0 && k > 6)) && kill -SEGV $$", range(3), **QUICK)
    assert (report["target"]["outcome"], report["differences"]) == ("segfault", [])


def test_with_no_good_end_it_steps_back_beyond_a_mere_notice(play):
    script = f"((n >= 3)) && echo 'Warning: new'; {WRONG}"
    assert play(script, (1, 2, 3), good=None, deterministic=True, **QUICK)["first_bad"] == "5.2.0"


def test_not_reproduced_shows_what_did_differ(play):
    report = play('echo "HIP version 5.$n"; echo "draw $((k % 3))"', range(2), **QUICK)
    assert report["status"] == "not_reproduced"
    assert lines(report) == [("HIP version 5.0", "HIP version 5.1", False), ("draw 1", "draw 2", False)]


def test_compare_none_turns_it_off(play):
    report = play(WRONG, (0, 2), compare="none", deterministic=True)
    assert (report["status"], report["runs"]) == ("not_reproduced", 2)


def test_a_hunt_of_the_first_release_goes_on_without_comparing(play, hunt):
    play(WRONG, (0, 2), max_runs=2, **QUICK)
    path = hunt.out / "journal.jsonl"
    path.write_text(path.read_text().replace(',"compares":true', ""))
    assert (
        resume_hunt(hunt.out, Progress(), more=Resumed(max_runs=99)).concluded.finding.status
        == "not_reproduced"
    )


def test_a_pattern_that_names_nothing_is_an_error(play):
    with pytest.raises(BisectError, match="--compare result matches no line"):
        play(WRONG, (0, 2), compare="result")
