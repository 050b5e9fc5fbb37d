"""What a folder's sweeps say as releases come and go, servers fail and the rules change."""

import json
import re

import pytest

ISSUE = "https://example.org/issues/12"
ABORT = "{ echo 'Assertion `ok` failed.'; kill -ABRT $$; }"
WARNING = "echo 'a.py:1: RuntimeWarning: invalid value encountered in sqrt'"
REFUSED = "{ echo 'ConnectionRefusedError: [Errno 111] Connection refused'; exit 1; }"
# Prints what pytest does when the tests in its arguments fail.
SUITE = """suite() {
    echo '=========== test session starts ==========='
    [ $# = 0 ] && { echo '=========== 900 passed in 1.00s ==========='; exit 0; }
    echo '=========== short test summary info ==========='
    for name; do echo "FAILED t.py::$name - AssertionError: assert 1 == 2"; done
    echo "=========== $# failed, 9 passed in 1.00s ==========="; exit 1
}"""


@pytest.fixture
def down(tmp_path_factory):
    """A file that takes the reproducer's server down. Beside the script it would be copied with it."""
    return tmp_path_factory.mktemp("world") / "down"


@pytest.fixture
def night(sweep, down):
    """Sweeps a script on the releases 1.N that the index has, and gives the regressions."""

    def run(body, index, code, **keys):
        up = f"up() {{ [ ! -e {down} ]; }}"
        own = {key: keys.pop(key) for key in ("known", "better") if key in keys}
        script = sweep.script("a", f"N=${{V#1.}}\n{up}\n{SUITE}\n{body}", **own)
        sweep.installs(*(f"1.{n}" for n in index if not (sweep.folder / f"1.{n}").exists()))
        where = {"source": "dir", "release": {f"1.{n}": f"1.{n}" for n in index}, "no_components": True}
        usual = {"releases": {"from": "1.1"}, "deterministic": True, "on_regression": "echo >>told"}
        sweep.configure([script], **where, **usual | keys)
        run.said = sweep.here(code)
        return [(found["first_bad"], found["new"]) for found in sweep.data["regressions"]]

    return run


def alarms(sweep):
    told = sweep.folder / "told"
    return len(told.read_text().splitlines()) if told.exists() else 0


def hunts(sweep):
    return len(list(sweep.out.glob("hunts/a/*")))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("suite old $([ $N -ge 2 ] && echo new)", [("1.2.0", ["t.py::new"])]),
        (
            "suite $([ $N -ge 2 ] && echo b) $([ $N = 3 ] && echo a)",
            [("1.2.0", ["t.py::b"]), ("1.3.0", ["t.py::a"])],
        ),
        ("suite old $([ $N = 3 ] && seq 100 399)", [("1.3.0", [f"t.py::{n}" for n in range(100, 400)])]),
        ("suite old $([ $N = 1 ] && echo mended)", []),
        (f"[ $N = 2 ] && {ABORT}; suite old", [("1.2.0", [])]),
        (f"echo 'loss: nan'; [ $N -lt 3 ] || {REFUSED}", [("1.3.0", [])]),
    ],
    ids=["beside a known one", "one after another", "hundreds", "fewer", "behind a crash", "beside a NaN"],
)
def test_a_known_failure_hides_no_new_one(sweep, night, body, expected):
    night(body, [1, 2, 3], 1 if expected else 0)
    assert [(found["first_bad"], found["tests"]) for found in sweep.data["regressions"]] == expected
    assert hunts(sweep) == alarms(sweep) == len(expected)
    assert all(tests[0] in night.said for _, tests in expected if tests) and len(night.said) < 800


def test_match_any_sees_a_new_test_too(sweep, night):
    night("suite old $([ $N = 2 ] && echo new)", [1, 2], 1, match="any")
    assert [found["tests"] for found in sweep.data["regressions"]] == [["t.py::new"]]


def test_a_declared_failure_excuses_only_itself(sweep, night):
    body = "suite $([ $N -ge 2 ] && echo old) $([ $N -ge 3 ] && echo new)"
    found = night(body, [1, 2, 3, 4], 1, known=[{"release": "1.2", "issue": ISSUE}])
    assert found == [("1.2.0", False), ("1.3.0", True)]
    assert sweep.cells("a", "issue") == ["", ISSUE, "", ""]


def test_a_hunt_that_ran_out_of_runs_names_nothing_until_it_is_sure(sweep, night):
    body, keys = f"[ $N = 1 ] || {ABORT}", {"max_runs": 2, "deterministic": False}
    assert night(body, [1, 2], 0, **keys) == []
    assert "1 unconfirmed" in night.said and "max_runs" in night.said and not alarms(sweep)
    for _ in range(9):
        if found := night(body, [1, 2], None, **keys):
            break
        assert sweep.data["runs"] == 2
    assert (found, sweep.data["unconfirmed"], alarms(sweep)) == ([("1.2.0", True)], [], 1)


def test_a_hunt_that_an_error_stopped_names_nothing(sweep, night):
    body = f"[ $N = 1 ] || {ABORT}"
    (sweep.out / "hunts").mkdir(parents=True)
    (sweep.out / "hunts/a").touch()
    assert night(body, [1, 2], 3) == []
    assert len(sweep.data["unconfirmed"]) == 1
    (sweep.out / "hunts/a").unlink()
    assert night(body, [1, 2], 1) == [("1.2.0", True)]


@pytest.mark.parametrize(
    ("body", "keys", "usual"),
    [
        (f"up || {REFUSED}", {}, "pass"),
        (f"up || {REFUSED}", {"deterministic": False}, "pass"),
        ("up || exit 125", {}, "pass"),
        ("true", {"setup": "test ! -e DOWN"}, "pass"),
        ("true", {"build": "test ! -e DOWN"}, "pass"),
        ("suite old $(up || echo download)", {}, "fail"),
    ],
    ids=["run", "repeated runs", "skip", "setup", "build", "one test of a failing suite"],
)
def test_an_outage_leaves_no_trace(sweep, night, down, body, keys, usual):
    keys = {key: re.sub("DOWN", str(down), v) if isinstance(v, str) else v for key, v in keys.items()}
    night(body, [1, 2, 3], 0, **keys)
    down.touch()
    assert night(body, [1, 2, 3, 4], 3, **keys) == []
    assert "Something other than ROCm has changed" in night.said
    assert len(list(sweep.out.glob("cells/a/1.1.0-*/logs/*-1.1.0.log"))) == 1  # it is too old to be asked
    down.unlink()
    assert night(body, [1, 2, 3, 4], 0, **keys) == []
    assert sweep.cells("a", "status") == [usual] * 4
    assert [sum(each.values()) for each in sweep.cells("a", "outcomes")] == [1] * 4
    assert (sweep.data["runs"], hunts(sweep), sweep.data["unconfirmed"]) == (1, 0, [])


@pytest.mark.parametrize("broken", [False, True], ids=["healthy", "regression"])
@pytest.mark.parametrize(("first", "last"), [(1, 1), (1, 2), (2, 99), (3, 99), (4, 99)])
def test_an_outage_may_begin_and_end_at_any_run(sweep, night, down, first, last, broken):
    count = down.with_name("count")
    fails = f"[ -e {count} ] && echo >>{count} && seq {first} {last} | grep -qx $(wc -l <{count})"
    body = f"{fails} && {REFUSED}; [ $N -lt {3 if broken else 9} ] || {ABORT}"
    night(body, [1, 2], 0)
    count.touch()
    night(body, [1, 2, 3], None)
    assert all(found["after"] == "abort" for found in sweep.data["regressions"])
    count.unlink()
    night(body, [1, 2, 3], None)
    assert [(r["first_bad"], r["after"]) for r in sweep.data["regressions"]] == [("1.3.0", "abort")] * broken
    assert sweep.cells("a") == ["pass", "pass", "abort" if broken else "pass"]
    assert alarms(sweep) == broken


BROKEN = "[ $N -ge 3 -a $N -le 6 ]"


@pytest.mark.parametrize("stable", [[], [1]], ids=["only nightlies", "an older release stays"])
@pytest.mark.parametrize(
    ("body", "keys"),
    [
        (f"{BROKEN} && {ABORT}; true", {}),
        (f"{BROKEN} && {WARNING}; true", {}),
        (f"suite old $({BROKEN} && echo new)", {}),
        (f"{BROKEN} && echo rate 50 || echo rate 90", {"metric": r"rate (\d+)"}),
    ],
    ids=["abort", "warning", "test", "metric"],
)
def test_a_regression_outlasts_its_nightlies(sweep, night, body, keys, stable):
    assert night(body, [*stable, 2, 3], 1, **keys) == [("1.3.0", True)]
    listed = sweep.data["regressions"][0] | {"new": False}
    for index in ([3, 4], [5]):
        night(body, [*stable, *index], 0, **keys)
        assert (sweep.data["regressions"], sweep.data["fixes"], sweep.data["unconfirmed"]) == (
            [listed],
            [],
            [],
        )
    assert alarms(sweep) == hunts(sweep) == 1
    assert night(body, [*stable, 7], 0, **keys) == []


def test_a_relapse_is_not_laid_on_a_nightly_that_has_left(sweep, night):
    body = f"case $N in 2|4|5) {ABORT};; esac"
    assert night(body, [1, 2, 3], 1) == [("1.2.0", True)]
    assert night(body, [3, 4], 1) == [("1.4.0", True)]
    assert night(body, [5], 0) == [("1.4.0", False)]


def test_a_declared_failure_stays_declared_when_its_release_has_left(sweep, night):
    body, known = f"[ $N = 1 ] || {ABORT}", [{"release": "1.2", "issue": ISSUE}]
    night(body, [1, 2], 0, known=known)
    assert night(body, [3], 0, known=known) == [("1.2.0", False)]
    assert sweep.cells("a", "issue") == [ISSUE]


def as_older_rules_stored_it(sweep):
    """Words every failure otherwise, with no test and no further failure, as the first release did."""

    def aged(record):
        if record.get("signature"):
            record["signature"] = "in older words"
        return {key: value for key, value in record.items() if key not in ("test", "place", "also", "hunt")}

    for path in (*sweep.out.rglob("journal.jsonl"), sweep.out / "history.jsonl"):
        records = [json.loads(line, object_hook=aged) for line in path.read_text().splitlines()]
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    for path in sweep.out.rglob("outcomes.json"):
        path.write_text('{"rules": "older", "outcomes": {}}')


@pytest.mark.parametrize("index", [[1, 2, 3, 4], [4]], ids=["all stay", "the old ones leave"])
@pytest.mark.parametrize("failure", [ABORT, "suite a b"], ids=["abort", "tests"])
def test_new_rules_bring_no_change_no_alarm_and_no_work(sweep, night, failure, index):
    body = f"[ $N = 1 ] || {failure}"
    night(body, [1, 2, 3], 1)
    as_older_rules_stored_it(sweep)
    for runs in (1, 0):
        assert night(body, index, 0) == [("1.2.0", False)]
        assert (sweep.data["runs"], sweep.data["unconfirmed"], alarms(sweep)) == (runs, [], 1)
        assert len(set(sweep.cells("a", "signature")) - {""}) == 1


@pytest.mark.parametrize("lost", ["cells/a/*/logs/*", "hunts/a/*/logs/*", "hunts/a/*/journal.jsonl"])
def test_new_rules_announce_nothing_again_when_files_were_deleted(sweep, night, lost):
    body = f"[ $N = 1 ] || {ABORT}"
    night(body, [1, 2], 1)
    as_older_rules_stored_it(sweep)
    for path in sweep.out.glob(lost):
        path.unlink()
    assert night(body, [1, 2, 3], 0) == [("1.2.0", False)]


def test_another_failure_at_an_announced_release_is_new_whatever_the_rules(sweep, night):
    night(f"[ $N = 1 ] || {ABORT}", [1, 2], 1)
    as_older_rules_stored_it(sweep)
    assert night(f"[ $N = 1 ] || {REFUSED}", [1, 2], 1) == [("1.2.0", True)]


def speeds(down, *rates):
    """A script whose rate is that of its release, times the machine's speed in per cent."""
    return f"set -- {' '.join(map(str, rates))}; shift $((N-1)); echo rate $(($1 * $(cat {down}) / 100))"


RATE = {"metric": r"rate (\d+)", "better": "higher"}
# The releases' rates, the machine's speed in each night, and the suspects of regressions and of fixes.
SPEEDS = {
    "a busy night before a regression": ([1000, 1000, 800], [100, 70, 100], [[3]], []),
    "a part of a fix, then the rest": ([1000, 500, 600, 1000], [100, 100, 100, 60], [[2]], [[4]]),
    "a gain with no loss before it": ([1000, 1500], [100] * 2, [], []),
    "small losses add up": ([1000, 960, 920], [100, 120, 100], [[2, 3]], []),
}


@pytest.mark.parametrize(("rates", "machine", "regressions", "fixes"), SPEEDS.values(), ids=SPEEDS)
def test_the_speed_of_a_night_is_not_laid_on_a_release(
    sweep, night, down, rates, machine, regressions, fixes
):
    for count, speed in enumerate(machine, 1):
        down.write_text(str(speed))
        night(speeds(down, *rates), range(1, count + 1), None, **RATE)
    for name, expected in (("regressions", regressions), ("fixes", fixes)):
        assert [each["suspects"] for each in sweep.data[name]] == [[f"1.{n}.0" for n in e] for e in expected]
    assert (sweep.data["unconfirmed"], alarms(sweep), hunts(sweep)) == ([], *[len(regressions)] * 2)
    if machine[0] == machine[-1]:
        assert sweep.cells("a", "value") == rates
        night(speeds(down, *rates), range(1, count + 1), 0, **RATE)
        assert sweep.data["runs"] == 0


def test_a_slowdown_outlasts_its_nightlies_on_a_faster_machine(night, down):
    for index, speed, new in (([1, 2], 100, True), ([2, 3], 150, False)):
        down.write_text(str(speed))
        assert night(speeds(down, 1000, 800, 800), index, int(new), **RATE) == [("1.2.0", new)]


def stages(early, late):
    """A script that fails at its start in the releases `early`, and in its middle in those of `late`."""
    return (
        f"echo start; case $N in {early}) {ABORT};; esac; echo init ok\n"
        f"case $N in {late}) echo gemm FAILED; exit 1;; esac; echo gemm ok; echo done"
    )


@pytest.mark.parametrize(
    ("body", "keys", "expected"),
    [
        (stages("3", "2|3|4"), {}, [(["1.2.0"], "error"), (["1.3.0"], "abort")]),
        (
            stages("2|4", "3"),
            {"known": [{"release": "1.2", "issue": ISSUE}]},
            [(["1.2.0"], "abort"), (["1.2.0", "1.3.0"], "error"), (["1.4.0"], "abort")],
        ),
        (
            stages("9", "2|3|4"),
            {"build": 'test "$(cat $ROCM_PATH/bin/version)" != 1.4'},
            [(["1.2.0"], "error"), (["1.4.0"], "build_error")],
        ),
    ],
    ids=["an earlier crash", "a later failure, then a relapse", "a failed build"],
)
def test_a_standing_failure_hides_no_new_one_and_is_not_new_again(sweep, night, body, keys, expected):
    for index in ([1, 2, 3, 4], [3, 4]):
        night(body, index, None, **keys)
        listed = [(found["suspects"], found["after"]) for found in sweep.data["regressions"]]
        assert (sorted(listed), sweep.data["unconfirmed"]) == (expected, [])
    assert len(expected) == alarms(sweep) + len(keys.get("known", []))


def test_a_kernel_that_fails_to_compile_in_some_runs_is_a_regression(sweep, night, down):
    fails = "{ echo 'MIOpen Error: Code object build failed'; exit 1; }"
    body = f"[ $N = 1 ] && exit; echo >>{down}; [ $(($(wc -l <{down}) % 3)) = 0 ] || {fails}"
    assert night(body, [1, 2], 1, deterministic=False) == [("1.2.0", True)]
    assert (sweep.cells("a"), sweep.cells("a", "intermittent")) == (["pass", "build_error"], [False, True])


@pytest.mark.parametrize(
    ("body", "keys", "outcomes"),
    [
        (f"up || {REFUSED}; [ $N = 1 ] || {ABORT}", {}, ["pass"] + ["abort"] * 3),
        ("true", {"build": "test ! -e DOWN"}, ["pass"] * 4),
    ],
    ids=["a bug in most releases", "build"],
)
def test_an_outage_on_the_first_night_leaves_no_trace(sweep, night, down, body, keys, outcomes):
    keys = {key: v.replace("DOWN", str(down)) if isinstance(v, str) else v for key, v in keys.items()}
    down.touch()
    night(body, [1, 2, 3], 0, **keys)
    down.unlink()
    found = night(body, [1, 2, 3, 4], int("abort" in outcomes), **keys)
    assert found == [(f"1.{outcomes.count('pass') + 1}.0", True)] * ("abort" in outcomes)
    assert [list(each) for each in sweep.cells("a", "outcomes")] == [[each] for each in outcomes]
    assert sweep.data["fixes"] == sweep.data["unconfirmed"] == []


def test_a_failure_of_every_old_release_is_not_taken_for_an_outage(sweep, night):
    for index in ([1, 2, 3], [1, 2, 3, 4]):
        night(f"[ $N = 4 ] || {ABORT}", index, 0)
    assert ([fix["first_fixed"] for fix in sweep.data["fixes"]], sweep.data["runs"]) == (["1.4.0"], 2)
