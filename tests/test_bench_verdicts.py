"""The benchmark of verdicts scores wrong reports as wrong, and its programs do what its histories say."""

import json
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from benchmarks.verdicts import __main__ as command
from benchmarks.verdicts import wordings as w
from benchmarks.verdicts.generate import FILES, HIP, KINDS, generate
from benchmarks.verdicts.history import Bug, History, Outage, Program
from benchmarks.verdicts.programs import play
from benchmarks.verdicts.score import Grade, meets_target, score
from benchmarks.verdicts.simulate import World, hunt
from bisect_rocm.errors import MachineError

EXACT, WIDER, WRONG = Grade.EXACT, Grade.WIDER, Grade.WRONG
VERSIONS = tuple(f"5.{minor}.0" for minor in range(10))
SEGFAULT, DIVERGED, NO_PLAN = w.CRASHES[0], w.ERRORS[3], w.ERRORS[2]


def bug(start, stop=10, component="rocblas", symptom=DIVERGED, step=2, **more):
    return Bug({component: range(start, stop)}, symptom, step, **more)


def history(*bugs, kind="native", fix=False, **more):
    program = Program(kind=kind, steps=("axpy", "conv", "gemm", "spmv"), libraries=tuple(FILES))
    builds = dict.fromkeys(FILES, tuple(range(10)))
    versions = VERSIONS[::-1] if fix else VERSIONS
    return History(name="test", versions=versions, program=program, bugs=bugs, builds=builds, fix=fix, **more)


def report(*minors, components=("rocblas",), outcome="error", signature="solver diverged", fix=False, **more):
    suspects = [VERSIONS[minor] for minor in minors]
    only = suspects[0] if len(suspects) == 1 else None
    return {
        "status": "found" if only else "range",
        "first_bad": None if fix else only,
        "first_fixed": only if fix else None,
        "suspects": suspects,
        "components": list(components),
        "group": False,
        "target": {"outcome": outcome, "signature": signature},
    } | more


ONE = history(bug(5))
UNTESTABLE = history(bug(5), obstacles=(bug(4, 6, HIP, w.OBSTACLES[0]),))
CAME_AND_WENT = history(bug(5), bug(2, 4, "rocfft"))
HIDDEN = history(bug(5, symptom=SEGFAULT, step=0), bug(2, component="rocfft", symptom=SEGFAULT))
MASKED = history(bug(5), bug(3, 6, "rocfft", NO_PLAN, step=0))
OVERTAKEN = history(bug(5), bug(3, 6, "rocfft", NO_PLAN, step=3))
BY_TURNS = history(bug(5), bug(2, component="rocfft", symptom=NO_PLAN, step=0, rate=0.5))
PAIR = history(Bug({"rocblas": range(5, 10), HIP: range(5, 10)}, DIVERGED))
SUITE = history(bug(5, symptom=w.PYTHON_CHECKS[0]), kind="pytest")
SLOW = history(bug(5, symptom=w.SLOW), kind="benchmark")
GRADUAL = history(bug(2, symptom=w.SLOW, drift=7), kind="benchmark")
# The segfault ends in 5.3.0, and the error that it hid in 5.7.0.
FIX = history(bug(7, symptom=SEGFAULT, step=0), bug(3, component="comgr"), fix=True)

CASES = {
    "right": (ONE, report(5), EXACT),
    "one early": (ONE, report(4), WRONG),
    "one late": (ONE, report(6), WRONG),
    "called a fix": (ONE, report(5, fix=True), WRONG),
    "a needless range": (ONE, report(4, 5), WIDER),
    "a range that misses": (ONE, report(3, 4), WRONG),
    "no component": (ONE, report(5, components=()), WIDER),
    "another component": (ONE, report(5, components=["rocfft"]), WRONG),
    "an innocent too": (ONE, report(5, components=["rocblas", HIP]), WRONG),
    "a group": (ONE, report(5, components=["rocblas", HIP], group=True), WIDER),
    "a group that misses": (ONE, report(5, components=["comgr", HIP], group=True), WRONG),
    "a range with another component": (ONE, report(4, 5, components=[HIP]), WRONG),
    "another class": (ONE, report(5, outcome="nan"), WRONG),
    "an outage's words": (ONE, report(5, signature="Service Unavailable"), WRONG),
    "a launcher's words": (ONE, report(5, signature="mpirun detected"), WIDER),
    "inconclusive": (ONE, report(status="inconclusive"), WIDER),
    "falsely not reproduced": (ONE, report(status="not_reproduced"), WRONG),
    "falsely fails on good": (ONE, report(status="fails_on_good"), WRONG),
    "a crash": (ONE, KeyError("release"), WRONG),
    "not reproduced": (history(), report(status="not_reproduced"), EXACT),
    "a bug where there is none": (history(), report(5), WRONG),
    "fails on good": (history(bug(0)), report(status="fails_on_good"), EXACT),
    "missed on both ends": (history(bug(0)), report(status="not_reproduced"), WRONG),
    "the narrowest range": (UNTESTABLE, report(4, 5, 6, components=()), EXACT),
    "more than the narrowest": (UNTESTABLE, report(3, 4, 5, 6), WIDER),
    "the first that could be tested": (UNTESTABLE, report(6), WRONG),
    "the twin that lasts": (CAME_AND_WENT, report(5), EXACT),
    "the twin that went": (CAME_AND_WENT, report(2, components=["rocfft"]), WRONG),
    "the crash that the user sees": (HIDDEN, report(5, outcome="segfault", signature=""), EXACT),
    "the crash behind it": (HIDDEN, report(2, components=["rocfft"], outcome="segfault"), WRONG),
    "a crash called an error": (HIDDEN, report(5, signature="exit 2"), WIDER),
    "a start that an earlier failure hides": (MASKED, report(3, 4, 5, 6), EXACT),
    "a start that a later failure does not hide": (OVERTAKEN, report(3, 4, 5, 6), WIDER),
    "one of two": (BY_TURNS, report(5), EXACT),
    "the other of two": (BY_TURNS, report(2, components=["rocfft"], signature=NO_PLAN.mark), EXACT),
    "one's release, the other's failure": (BY_TURNS, report(5, signature=NO_PLAN.mark), WRONG),
    "one's release, the other's component": (BY_TURNS, report(5, components=["rocfft"]), WRONG),
    "a pair": (PAIR, report(5, components=["rocblas", HIP]), EXACT),
    "half of a pair": (PAIR, report(5), WRONG),
    "the test": (SUITE, report(5, signature="test_gemm"), EXACT),
    "no test": (SUITE, report(5, signature="Tensor-likes are not close"), WIDER),
    "another test": (SUITE, report(5, signature="test_conv: Tensor-likes are not close"), WRONG),
    "a slowdown": (SLOW, report(5, outcome="slow"), EXACT),
    "a slowdown called a crash": (SLOW, report(5, outcome="abort"), WRONG),
    "a drift": (GRADUAL, report(*range(2, 9), outcome="slow"), EXACT),
    "a drift called a step": (GRADUAL, report(2, outcome="slow"), WRONG),
    "the fix of the user's failure": (FIX, report(3, fix=True, outcome="segfault", signature=""), EXACT),
    "the last broken release": (FIX, report(2, fix=True, outcome="segfault", signature=""), WRONG),
    "the first that passes": (FIX, report(7, fix=True, components=["comgr"]), EXACT),
    "one's failure, the other's fix": (
        FIX,
        report(7, fix=True, components=["comgr"], outcome="segfault"),
        WRONG,
    ),
}


@pytest.mark.parametrize(("truth", "answer", "grade"), CASES.values(), ids=CASES)
def test_score(truth, answer, grade):
    assert score(truth, answer)[0] is grade


@pytest.mark.parametrize(
    ("exact", "wider", "wrong", "met"), [(255, 42, 3, True), (254, 46, 0, False), (296, 0, 4, False)]
)
def test_target(exact, wider, wrong, met):
    assert meets_target([EXACT] * exact + [WIDER] * wider + [WRONG] * wrong) is met


@pytest.mark.parametrize(("rate", "minor", "grade"), [(1, 5, WIDER), (1, 4, WRONG), (0.3, 5, WRONG)])
def test_a_harmless_line_must_be_steady_and_rightly_placed(rate, minor, grade):
    quiet, line = history(), w.NOISE[0]
    truth = replace(quiet, program=replace(quiet.program, noise=((line, "rocblas", range(5, 10), rate),)))
    assert score(truth, report(minor, differences=[{"bad": line, "hunted": True}]))[0] == grade


def test_a_seed_gives_the_same_histories_and_every_kind():
    histories = [generate(0, number) for number in range(300)]
    assert histories[17] == generate(0, 17) != generate(1, 17)
    assert {each.program.kind for each in histories} == set(KINDS)
    assert {each.program.launcher for each in histories} == {"", "mpirun", "srun", "torchrun", "make"}
    assert {len(each.bugs) for each in histories} == {0, 1, 2, 3}
    for feature in ("fix", "obstacles", "skipped", "new_symbol", "stray", "outage", "pattern"):
        assert any(getattr(each, feature) for each in histories), feature


def test_each_answer_shows_at_the_bad_end_and_begins_where_its_history_says():
    for number in range(300):
        truth = generate(0, number)
        for answer in truth.answers():
            start, steady = answer.span.start, replace(answer, rate=1)
            alone = replace(truth, bugs=(steady,), obstacles=(), stray=None)
            healthy = replace(alone, bugs=(replace(steady, rate=0),))
            assert ending(alone, start - 1) == ending(healthy, start - 1), number
            assert ending(alone, start) != ending(healthy, start), number
        assert not any(each.is_in(stack_at(truth, end)) for each in truth.obstacles for end in (0, -1))


def stack_at(truth, position):
    return {name: row[position] for name, row in truth.builds.items()}


def ending(truth, position):
    return play(truth, stack_at(truth, position), "/opt/rocm", random.Random(0))


def test_a_plain_history_is_hunted_to_its_component(tmp_path):
    answer, world = hunt(ONE, tmp_path)
    assert (answer["first_bad"], answer["components"]) == ("5.5.0", ["rocblas"])
    assert world.runs >= answer["runs"] > 0


def test_a_hunt_that_says_to_resume_is_resumed_once_the_outage_is_over(tmp_path, monkeypatch):
    execute = World.execute

    def stop_while_there_is_an_outage(world, *arguments):
        if world.outage and world.runs == 2:
            raise MachineError("The network is down.")
        return execute(world, *arguments)

    monkeypatch.setattr(World, "execute", stop_while_there_is_an_outage)
    answer, world = hunt(replace(ONE, outage=Outage(w.ACCIDENTS[0], 5, None)), tmp_path)
    assert (answer["first_bad"], world.resumes) == ("5.5.0", 1)


def test_a_wrong_answer_is_listed_and_fails_the_command(monkeypatch, capsys):
    monkeypatch.setattr(command, "generate", lambda *_: ONE)
    monkeypatch.setattr(command, "hunt", lambda *_: (report(4), World(ONE)))
    monkeypatch.setattr(command, "ProcessPoolExecutor", ThreadPoolExecutor)
    assert command.main(["--count", "2"]) == 1
    assert "#1 wrong release: found 5.4.0 rocblas" in capsys.readouterr().out


def test_one_history_keeps_its_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(command, "generate", lambda *_: ONE)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert command.main(["--only", "3"]) == 0
    (kept,) = tmp_path.glob("*/hunt/report.json")
    assert json.loads(kept.read_text())["first_bad"] == "5.5.0"
