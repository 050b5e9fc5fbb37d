"""What a row's runs amount to. Each scenario plays the steps that are asked for, with no process."""

import random
from dataclasses import replace
from itertools import chain, cycle, repeat
from pathlib import Path

import pytest

from bisect_rocm.journal.finding import Finding, Metric
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Concluded, Release, Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.options import Options
from bisect_rocm.outcomes import Outcome
from bisect_rocm.sweep.changes import CellTask, OutcomeChange, hunt_folder, is_confirmed, read
from bisect_rocm.sweep.matrix import Cell, Row, RowHunt
from bisect_rocm.sweep.sweep_config import SweepEntry
from bisect_rocm.versions.version import Span


def play(columns, *, better="", hunts=None, machine=(), **options):
    """A column gives an outcome, or a number, for each run. `hunts` gives the status of some pairs' hunts.

    `machine` gives a factor for the numbers of each night. One release comes in each.
    """
    entry = SweepEntry(name="r", options=Options(**options), span=Span(), better=better)
    row, results = Row(entry=entry, folder=Path()), {}
    for number, column in enumerate(columns):
        planned = Release(version=f"1.{number}.0", source="dir")
        row.cells.append(Cell(planned=planned, folder=Path(planned.version), journal=Journal(Path())))
        results[row.cells[-1]] = repeat(column) if isinstance(column, str | int | Outcome) else column
    for count in range(1, len(columns) + 1):
        row.sitting, speed = count, machine[count - 1] if machine else 1
        while True:
            items = list(read(row, count))
            if step := next((item for item in items if isinstance(item, CellTask)), None):
                result, journal = next(results[step.cell]), step.cell.journal
                name, value = (
                    (result, None) if isinstance(result, str | Outcome) else ("pass", result * speed)
                )
                stack = Stack(step.cell.version)
                outcome = name if isinstance(name, Outcome) else Outcome(name, name)
                number = len(journal.records) + 1
                step.cell.sittings[number] = row.sitting
                journal.append(Run(number=number, stack=stack, stage="release", outcome=outcome, value=value))
            elif change := next((c for c in items if hunt_folder(row, c) not in row.hunts), None):
                found = (hunts or {}).get(pair(row, change), "found")
                finding = Finding(status=found) if isinstance(found, str) else found
                journal = Journal(Path())
                row.hunts[hunt_folder(row, change)] = RowHunt(
                    journal=journal, good=change.before, bad=change.after, judge=row.judge
                )
                journal.append(Concluded(stage="hunt", finding=finding))
            else:
                break
    changes = [c for c in read(row) if isinstance(c, OutcomeChange) and (c.is_fix or is_confirmed(row, c))]
    return row, [(*pair(row, change), change.now.name) for change in changes]


def pair(row, change):
    return row.cells.index(change.before), row.cells.index(change.after)


def once(first, rest):
    return chain([first], repeat(rest))


SCENARIOS = {
    "healthy": (["pass"] * 3, []),
    "broken from the start": (["abort"] * 3, []),
    "regression": (["pass", "abort", "abort"], [(0, 1, "abort")]),
    "one failure after another": (["pass", "nan", "abort"], [(0, 1, "nan"), (1, 2, "abort")]),
    "fix and relapse": (["abort", "pass", "abort"], [(0, 1, "pass"), (1, 2, "abort")]),
    "stray": (["pass", once("abort", "pass"), "pass"], []),
    "stray before the real one": (["pass", once("abort", "pass"), "abort"], [(1, 2, "abort")]),
    "stray of another kind": (["abort", once("nan", "abort")], []),
    "lucky pass is no fix": (["abort", once("pass", "abort")], []),
    "lucky pass hid the start": (["pass", once("pass", "abort"), "abort"], [(0, 1, "abort")]),
    "every other run": (["pass", cycle(["abort", "pass"])], [(0, 1, "abort")]),
    "two faces of one bug": ([cycle(["nan", "gpu_fault"]), cycle(["gpu_fault", "nan"])], []),
    "range": (["pass", "skip", "build_error", "abort"], [(0, 3, "abort")]),
    "untestable inside": (["pass", "no_gpu", "pass"], []),
    "skipped at the end": (["pass", "skip"], []),
    "the newest does not build": (["pass", "build_error", "build_error"], [(0, 1, "build_error")]),
    "it failed to build once": (["pass", once("build_error", "pass")], []),
    "a kernel that often fails to build": (["pass", cycle(["build_error", "pass"])], [(0, 1, "build_error")]),
    "often no GPU": (["pass", cycle(["no_gpu", "pass"]), "pass"], [(0, 1, "no_gpu"), (1, 2, "pass")]),
    "no build, then only in some runs": (
        ["pass", "build_error", cycle(["build_error", "pass"])],
        [(0, 1, "build_error")],
    ),
    "often no GPU in any release": ([cycle(["no_gpu", "pass"]), cycle(["no_gpu", "pass"])], []),
    "often skipped": (["pass", cycle(["skip", "pass"])], []),
    "a failure comes out from behind another": (
        ["pass", "nan", "abort", "nan"],
        [(0, 1, "nan"), (1, 2, "abort")],
    ),
}


@pytest.mark.parametrize(("columns", "expected"), SCENARIOS.values(), ids=SCENARIOS)
def test_changes(columns, expected):
    assert play(columns)[1] == expected


def suite(*names):
    first, *rest = (Outcome("error", name, test=name) for name in names)
    return replace(first, also=tuple(rest), finished=True)


OLD, BOTH, MANY = suite("old"), suite("old", "new"), [f"t{number}" for number in range(2000)]
SUITES = {
    "a stray test": ([OLD, once(BOTH, OLD)], []),
    "a test that is flaky everywhere": ([cycle([OLD, BOTH]), cycle([BOTH, OLD])], []),
    "a test that becomes flaky": ([OLD, cycle([BOTH, OLD, OLD])], [["new"]]),
    "a stray beside a new test": ([OLD, once(suite("old", "new", "stray"), BOTH)], [["new"]]),
    "the same tests in another order": ([BOTH, suite("new", "old")], []),
    "thousands beside thousands": ([suite(*MANY[:1000]), suite(*MANY)], [MANY[1000:]]),
}


@pytest.mark.parametrize(("columns", "expected"), SUITES.values(), ids=SUITES)
def test_which_tests_start_to_fail(columns, expected):
    changes = read(play(columns)[0])
    assert [[failure.test for failure in change.failures] for change in changes] == expected


def test_only_the_two_sides_of_a_change_are_repeated():
    row, _ = play(["pass", "pass", "abort", "abort"])
    assert [len(cell.runs) for cell in row.cells] == [1, 5, 3, 1]


def test_a_stray_that_tested_nothing_does_not_count_against_a_release_that_passes():
    row, changes = play([once("environment", "pass"), "environment"])
    assert changes == [(0, 1, "environment")]
    assert not row.cells[0].failures


def test_match_any_sees_no_change_between_failures():
    assert play(["pass", "nan", "abort"], match="any")[1] == [(0, 1, "nan")]


@pytest.mark.parametrize(
    ("columns", "hunts", "expected"),
    [
        (["pass", "abort"], {(0, 1): "not_reproduced"}, []),
        (["pass", "abort"], {(0, 1): "fails_on_good"}, []),
        (["pass", "abort", "abort"], {(0, 1): "not_reproduced"}, [(0, 2, "abort")]),
        (["pass", "pass", "abort"], {(1, 2): "fails_on_good"}, [(0, 2, "abort")]),
        (["abort", "nan"], {(0, 1): "inconclusive"}, []),
        (["abort", "nan"], {(0, 1): "fails_on_good"}, []),
        (["abort", "nan", "nan"], {(0, 1): "inconclusive"}, []),
        (["pass", "nan", "nan"], {(0, 1): "inconclusive"}, [(0, 2, "nan")]),
    ],
)
def test_the_hunt_has_the_last_word(columns, hunts, expected):
    assert play(columns, hunts=hunts)[1] == expected


@pytest.mark.parametrize(
    ("columns", "better", "expected"),
    [
        ([100, 100, 150], "lower", [(1, 2, "slow")]),
        ([100, 150], "higher", [(0, 1, "pass")]),
        ([150, 100], "higher", [(0, 1, "slow")]),
        ([150, 100], "", [(0, 1, "slow")]),
        ([100, 103], "lower", []),
        ([100, once(900, 100)], "lower", []),
        ([100, "skip", 150], "lower", [(0, 2, "slow")]),
    ],
)
def test_metrics(columns, better, expected):
    assert play(columns, better=better, metric="x")[1] == expected


SPEEDS = {
    "a busy night before a regression": ([100, 100, 80], [1, 0.7, 1], [(1, 2, "slow")]),
    "a busy night as slow as the regression": ([100, 100, 70], [1, 0.7, 1], [(1, 2, "slow")]),
    "a fast night": ([100] * 3, [1, 1.3, 1], []),
    "a fast night that hides a regression": ([100, 80, 80], [1, 1.25, 1], [(0, 1, "slow")]),
    "a slower machine": ([100] * 3, [1, 0.7, 0.7], []),
    "a faster machine is no fix": ([100, 80, 80], [1, 1, 1.25], [(0, 1, "slow")]),
    "a fix on a busy night": ([100, 80, 100], [1, 1, 0.8], [(0, 1, "slow"), (1, 2, "pass")]),
    "small losses add up": ([100, 98, 96, 94, 93], [1, 1, 1.2, 1, 1], [(0, 3, "slow")]),
    "small changes cancel out": ([100, 96, 100], [1, 1, 0.8], []),
}


@pytest.mark.parametrize(("columns", "machine", "expected"), SPEEDS.values(), ids=SPEEDS)
def test_the_speed_of_a_night_is_not_laid_on_a_release(columns, machine, expected):
    assert play(columns, better="higher", metric="x", machine=machine)[1] == expected


@pytest.mark.parametrize(("levels", "alarms"), [((100, 150), 1), ((148, 150), 0), ((150, 100), 0)])
def test_a_machine_that_got_slower_between_two_nights_is_no_regression(levels, alarms):
    metric = Metric(good=levels[0], bad=levels[1], noise=0, threshold=sum(levels) / 2, repeats=1)
    hunts = {(0, 1): Finding(status="found", metric=metric)}
    assert len(play([100, 150], better="lower", metric="x", hunts=hunts)[1]) == alarms


@pytest.mark.parametrize(("scatter", "most_runs", "loss"), [(3, 65, 12), (6, 130, 25)])
def test_a_noisy_benchmark_takes_few_runs_and_still_shows_a_regression(scatter, most_runs, loss):
    rng = random.Random(1)

    def noisy(level):
        return (rng.gauss(level, scatter) for _ in repeat(0))

    rows = [play([noisy(100) for _ in range(8)], metric="x")[0] for _ in range(3)]
    assert sum(len(cell.runs) for row in rows for cell in row.cells) <= most_runs * len(rows)
    for _ in range(10):
        assert play([noisy(100), noisy(100 + loss)], metric="x")[1] == [(0, 1, "slow")]


def test_strays_and_noise_raise_no_alarm_and_hide_no_regression():
    rng = random.Random(1)

    def failing(rate):
        return ("abort" if rng.random() < rate else "pass" for _ in repeat(0))

    def noisy():
        return (rng.gauss(100, 5) for _ in repeat(0))

    for _ in range(50):
        assert play([failing(0.02) for _ in range(5)] + [failing(1)])[1] == [(4, 5, "abort")]
    assert sum(bool(play([noisy(), noisy()], metric="x")[1]) for _ in range(50)) <= 1
