"""Whole hunts whose reproducer plays a history: does the finding explain the bad end's own failure?

In a script, $blas and $sparse are the places in the range of the releases that those components came from,
$n is that of the runtime, and $k counts the hunt's runs. The releases are 5.0.0 to 5.7.0.
"""

import pytest

from bisect_rocm import BisectError, load_report
from bisect_rocm.quantities import Size
from bisect_rocm.sources.folder.folder_source import FolderSource
from tests.rig.bare_runs import bare_runs

LIBRARIES = {"n": "libamdhip64.so.5", "blas": "librocblas.so.4", "sparse": "librocsparse.so.1"}
NAN = "{ echo 'loss: nan'; exit 0; }"
FAULT = "{ echo 'Memory access fault by GPU node-1'; kill -ABRT $$; }"
SAID = "{ echo 'the solver failed with status internal_error'; exit 1; }"
DOWN = "{ echo 'requests.exceptions.HTTPError: 503 Server Error'; exit 1; }"


@pytest.fixture
def play(hunt, tmp_path, monkeypatch):
    bare_runs(monkeypatch, "play.sh")

    def play(script, places=range(8), **options):
        trees = {f"5.{place}.0": tmp_path / f"release-{place}" for place in places}
        for place, tree in zip(places, trees.values(), strict=True):
            (tree / "lib").mkdir(parents=True)
            for library in LIBRARIES.values():
                (tree / "lib" / library).write_text(f"{place}\n")
        head = [f"read {name} <$ROCM_PATH/lib/{library}" for name, library in LIBRARIES.items()]
        head += [f"echo >>{tmp_path}/runs; mapfile runs <{tmp_path}/runs; k=${{#runs[@]}}"]
        reproducer = hunt.script("play.sh", "\n".join(("#!/bin/bash", *head, script, "exit 0")))
        options = {"good": "5.0", "bad": list(trees)[-1], "source": "dir", "release": trees} | options
        report = hunt(reproducer=reproducer, **options)
        return report | {"text": (hunt.out / "report.md").read_text().replace("\\", "")}

    return play


def suite(**failing):
    """A script that prints as pytest does. Each test fails where its condition holds."""
    lines = ["echo 'collected 9 items'; bad=0"]
    lines += [
        f"(({when})) && {{ echo 'FAILED test_x.py::{name} - assert 0.3 < 0.001'; bad=$((bad + 1)); }}"
        for name, when in failing.items()
    ]
    passed = "echo '===== 9 passed in 0.4s ====='; exit 0"
    return "\n".join(
        (*lines, f"((bad)) || {{ {passed}; }}", 'echo "===== $bad failed, 5 passed in 0.4s ====="; exit 1')
    )


def others(report):
    """The transitions, as (release, components, tests, whether it is a cause that the bad end has)."""
    listed = report["transitions"]
    return [
        (t["release"], t["components"], [n[11:] for n in t["tests"]], t["breaks_bad_end"]) for t in listed
    ]


# name: (script, the first bad release, its components, the check on the bad end, the transitions)
CAUSES = {
    "one cause": (
        f"((blas >= 3)) && {NAN}",
        "5.3.0",
        ["rocblas"],
        "cured",
        [("5.3.0", ["rocblas"], [], None)],
    ),
    "an earlier cause has ended": (
        f"((blas >= 1 && blas <= 4 || sparse >= 6)) && {NAN}",
        "5.6.0",
        ["rocsparse"],
        "cured",
        None,
    ),
    "one cause ends as the next begins": (
        f"((blas >= 1 && blas <= 4 || sparse >= 5)) && {NAN}",
        "5.5.0",
        ["rocsparse"],
        "cured",
        [("5.1.0", ["rocblas"], [], False), ("5.5.0", ["rocsparse"], [], None)],
    ),
    "two causes overlap": (
        f"((blas >= 1 && blas <= 5 || sparse >= 4)) && {NAN}",
        "5.4.0",
        ["rocsparse"],
        "cured",
        [("5.1.0", ["rocblas"], [], False), ("5.4.0", ["rocsparse"], [], None)],
    ),
    "two causes come together, and one ends": (
        f"((blas >= 3 && blas <= 5 || sparse >= 3)) && {NAN}",
        "5.3.0",
        ["rocsparse"],
        "cured",
        [("5.3.0", ["rocblas"], [], False), ("5.3.0", ["rocsparse"], [], None)],
    ),
    "both causes last": (
        f"((blas >= 2 || sparse >= 5)) && {NAN}",
        "5.2.0",
        ["rocblas"],
        "cured",
        [("5.2.0", ["rocblas"], [], None), ("5.5.0", ["rocsparse"], [], True)],
    ),
    "a later cause strikes first": (
        f"echo init; ((sparse >= 5)) && {SAID}; echo loaded; echo warm; ((blas >= 2)) && {SAID}; echo done",
        "5.5.0",
        ["rocsparse"],
        "cured",
        [("5.2.0", ["rocblas"], [], True), ("5.5.0", ["rocsparse"], [], None)],
    ),
    "a rarer cause comes first": (
        f"((blas >= 4 || sparse >= 2 && k % 3 == 0)) && {NAN}",
        "5.2.0",
        ["rocsparse"],
        "cured",
        None,
    ),
    "one component breaks twice": (
        f"((blas >= 1 && blas <= 4 || blas >= 6)) && {NAN}",
        "5.6.0",
        ["rocblas"],
        "cured",
        None,
    ),
    "the old component can't load on the bad end": (
        f"((n == 7 && blas < 7)) && {{ echo 'x: symbol lookup error: undefined symbol: old'; exit 127; }}\n"
        f"((blas >= 3)) && {NAN}",
        "5.3.0",
        ["rocblas"],
        "not_possible",
        None,
    ),
    "a known failing test hides no new one": (
        suite(test_old="1", test_new="sparse >= 4"),
        "5.4.0",
        ["rocsparse"],
        "cured",
        [("5.4.0", ["rocsparse"], ["test_new"], None)],
    ),
    "a flaky test is not the target": (
        suite(test_flaky="k % 3 == 2", test_new="sparse >= 4"),
        "5.4.0",
        ["rocsparse"],
        "cured",
        [("5.4.0", ["rocsparse"], ["test_new"], None)],
    ),
    "a test that starts to fail later is a transition": (
        suite(test_a="blas >= 2", test_b="sparse >= 5"),
        "5.2.0",
        ["rocblas"],
        "fails_otherwise",
        [("5.2.0", ["rocblas"], ["test_a"], None), ("5.5.0", ["rocsparse"], ["test_b"], None)],
    ),
    "a NaN that runs survive is not what ends the bad end": (
        "((blas >= 2)) && echo 'grad_norm: nan'; ((sparse >= 5)) && { echo AssertionError; exit 1; }",
        "5.5.0",
        ["rocsparse"],
        "cured",
        None,
    ),
}


@pytest.mark.parametrize(("script", "release", "components", "cure", "changes"), CAUSES.values(), ids=CAUSES)
def test_the_finding_leads_with_what_breaks_the_bad_end(play, script, release, components, cure, changes):
    report = play(script)
    assert (report["status"], report["first_bad"], report["components"]) == ("found", release, components)
    assert report["cure"] == cure
    assert changes is None or others(report) == changes
    assert ("has another cause too" in report["text"]) == any(t[3] for t in others(report))


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("k % 3 == 2", "RuntimeError: No HIP GPUs are available"),
        ("cold", "MIOpen Error: Code object build failed"),
    ],
)
def test_a_failure_to_start_in_some_runs_or_on_a_cold_cache_is_hunted(play, when, said):
    warm_up = "cold=0; [ -d ~/.cache/kernel ] || { mkdir -p ~/.cache/kernel; cold=1; }"
    script = f"{warm_up}; ((n >= 5 && {when})) && {{ echo '{said}'; exit 1; }}"
    assert play(script, no_components=True, only_target=True)["first_bad"] == "5.5.0"


CASES = "echo gemm N=1000: $( (({})) && echo FAILED); echo gemm N=4096: $( ((n >= 5)) && echo FAILED)"


@pytest.mark.parametrize(
    ("script", "warns"),
    [
        (
            "echo Step 1/2; ((n > 1 && n < 5)) && kill -SEGV $$; echo Step 2/2; ((n > 4)) && kill -SEGV $$",
            True,
        ),
        (CASES.format("n > 1 && n < 5"), True),
        ("((n > 1)) && { echo fatal: worker $((k % 2)) of 8 lost in hip.cpp:1$n; exit 1; }", False),
    ],
    ids=["steps", "sizes", "one bug"],
)
def test_failures_that_differ_steadily_in_a_number_get_a_warning(play, script, warns):
    report = play(script, no_components=True, only_target=True)
    assert ("may be two bugs" in report["text"]) == warns


def test_match_any_finds_a_failure_that_has_ended(play):
    script = f"((n == 1)) && kill -SEGV $$; ((n >= 6)) && {FAULT}"
    report = play(script, match="any", no_components=True, only_target=True)
    assert (report["first_bad"], report["target"]["outcome"]) == ("5.1.0", "segfault")


def test_the_target_stays_the_bad_ends_when_the_search_goes_back(play):
    script = suite(test_mine="n >= 5 || n >= 3 && k % 5 == 0", test_other="n >= 1 && n <= 6")
    report = play(script, no_components=True, only_target=True)
    assert (report["first_bad"], report["tests"]) == ("5.3.0", ["test_x.py::test_mine"])


def test_a_second_cause_is_found_where_the_releases_between_are_not_looked_at(play):
    report = play(f"((blas >= 1 && blas <= 4 || sparse >= 6)) && {NAN}", deterministic=True)
    assert (report["first_bad"], report["components"], report["cure"]) == ("5.6.0", ["rocsparse"], "cured")
    assert others(report)[0] == ("5.1.0", ["rocblas"], [], False)


@pytest.mark.parametrize(("first", "last"), [(2, 9), (5, 12), (14, 20)])
@pytest.mark.parametrize("outage", [DOWN, FAULT], ids=["in its own words", "like the bug"])
def test_an_outage_that_passes_does_not_change_the_answer(play, outage, first, last):
    report = play(f"((k >= {first} && k <= {last})) && {outage}\necho loaded; ((blas >= 5)) && {FAULT}")
    assert (report["first_bad"], report["components"]) == ("5.5.0", ["rocblas"])
    assert report["target"]["outcome"] == "gpu_fault"


@pytest.mark.parametrize("start", [2, 5])
def test_a_lasting_outage_stops_the_hunt_and_it_can_be_resumed(play, hunt, cli, tmp_path, start):
    script = f"((k >= {start})) && [ ! -e {tmp_path}/mended ] && {DOWN}\n((blas >= 5)) && {FAULT}"
    with pytest.raises(BisectError, match=r"passed earlier in the hunt and now always fails \(.*503"):
        play(script)
    stopped = load_report(hunt.out)
    assert stopped["status"] == "inconclusive" and "now always fails" in stopped["reason"]
    (tmp_path / "mended").touch()
    report = cli("resume", hunt.out).report
    assert (report["first_bad"], report["components"]) == ("5.5.0", ["rocblas"])
    assert not any("error" in release["outcomes"] for release in report["releases"])


@pytest.mark.parametrize("when", ["1", "k % 3"], ids=["always", "often"])
def test_without_a_gpu_a_good_end_that_fails_does_not_point_at_the_hardware(play, when):
    report = play(f"(({when})) && {FAULT}")
    assert report["status"] == "fails_on_good"
    assert not any(word in report["text"] for word in ("hardware", "kernel driver"))


def test_a_search_for_a_fix_says_which_failure_ends_where(play):
    script = f"((n < 2)) && {FAULT}\n((sparse < 5)) && {{ echo 'RuntimeError: no plan'; exit 1; }}"
    report = play(script, good="5.7", bad="5.0")
    assert (report["first_fixed"], report["components"]) == ("5.5.0", ["rocsparse"])
    assert (report["target"]["outcome"], report["cure"]) == ("error", "still_fails")
    assert "GPU fault ends in 5.2.0, in hip-runtime-amd, where error takes its place" in report["text"]


def test_a_search_for_a_fix_follows_the_users_pattern(play):
    script = f"((blas < 3)) && echo 'not as recorded'; ((n >= 2 && n < 6)) && {NAN}"
    report = play(script, good="5.7", bad="5.0", bad_pattern="not as recorded", deterministic=True)
    assert (report["first_fixed"], report["components"]) == ("5.3.0", ["rocblas"])


def test_a_fix_of_one_test_is_found_while_others_fail(play):
    script = suite(test_old="1", test_mine="blas < 3", test_other="sparse >= 2 && sparse <= 5")
    report = play(script, good="5.7", bad="5.0")
    assert (report["first_fixed"], report["tests"]) == ("5.3.0", ["test_x.py::test_mine"])


def test_a_test_that_fails_in_other_words_at_the_bad_end_gets_a_warning(play):
    script = suite(test_one="n >= 2").replace(
        "assert 0.3 < 0.001", "'$( ((n < 5)) && echo KeyError || echo OSError)'"
    )
    report = play(script, no_components=True, deterministic=True)
    assert report["first_bad"] == "5.2.0"
    assert "hunt it with --bad-pattern: `OSError`" in report["text"]


@pytest.mark.parametrize(
    ("printed", "suspects"),
    [
        ("", ["5.3.0", "5.4.0", "5.5.0"]),
        ("test_x.py::test_one SKIPPED (broken)", ["5.3.0", "5.4.0", "5.5.0"]),
        ("test_x.py::test_one XFAIL", ["5.3.0", "5.4.0", "5.5.0"]),
        ("test_x.py::test_one PASSED", ["5.5.0"]),
    ],
)
def test_a_release_that_may_have_skipped_the_test_is_not_good(play, printed, suspects):
    skip = (
        f"((n == 3 || n == 4)) && {{ echo '{printed}'; echo '=== 8 passed, 1 skipped in 0.4s ==='; exit 0; }}"
    )
    report = play(f"{skip}\n{suite(test_one='n >= 3')}", no_components=True, deterministic=True)
    assert report["suspects"] == suspects
    assert ("may have skipped" in report["text"]) == (len(suspects) > 1)


@pytest.mark.parametrize(
    ("middle", "suspects"),
    [("exit 0", ["5.3.0", "5.4.0", "5.5.0"]), ("quiet=1", ["5.5.0"])],
    ids=["cut", "quieter"],
)
def test_a_run_that_ends_before_the_failure_could_strike_is_not_good(play, middle, suspects):
    script = f"echo start; ((n == 3 || n == 4)) && {middle}; ((quiet)) || echo notice; echo ready\n"
    report = play(f"{script}((n >= 5)) && {FAULT}; echo done", no_components=True, deterministic=True)
    assert report["suspects"] == suspects


@pytest.fixture
def dear(monkeypatch):
    """Every release seems to take a long download, so that one which passes may stand in for the good end."""
    monkeypatch.setattr(FolderSource, "missing", lambda _, releases: Size(10**9 * len(releases)))


# name: (what 5.3.0 to 5.5.0 do before the work, where the fault is, the suspects, whether 5.0.0 is run)
STAND_INS = {
    "nothing": ("true", "n >= 6", ["5.6.0"], False),
    "a notice of the bad end's": ("true", "n >= 6 && $(echo Warning: slow >&2; echo 1)", ["5.6.0"], False),
    "an early exit": ("exit 0", "n >= 2", ["5.2.0"], True),
    "an early exit that hides the boundary": ("exit 0", "n >= 5", [f"5.{n}.0" for n in (3, 4, 5, 6)], True),
    "an early exit with some words": ("{ echo no bf16 here; echo bye; exit 0; }", "n >= 2", ["5.2.0"], True),
    "an early exit, and a fault everywhere": ("exit 0", "1", [], True),
    "a skip": ("{ echo load; echo ready; echo skipping the rest; exit 0; }", "n >= 2", ["5.2.0"], True),
    "a lost status": (f"{{ echo load; echo ready; ({SAID}); exit 0; }}", "n >= 6", ["5.3.0"], True),
}


@pytest.mark.parametrize(("middle", "faulty", "suspects", "runs_good_end"), STAND_INS.values(), ids=STAND_INS)
def test_a_release_that_left_out_the_work_does_not_stand_in_for_the_good_end(
    play, hunt, dear, middle, faulty, suspects, runs_good_end
):
    script = f"echo start; ((n >= 3 && n <= 5)) && {middle}; echo load; echo ready\n(({faulty})) && {SAID}"
    report = play(f"{script}\necho done; echo 'max error: 3e-7'", no_components=True, only_target=True)
    assert report["suspects"] == suspects
    assert any(run["stack"]["release"] == "5.0.0" for run in hunt.records("run")) == runs_good_end


def test_a_stand_in_that_first_fails_among_the_swaps_is_not_the_last_good_release(play, hunt, dear):
    report = play(f"((blas >= 5 || sparse >= 1 && k > 14 && k % 2)) && {FAULT}", only_target=True)
    assert (report["first_bad"], report["components"]) == ("5.1.0", ["rocsparse"])
    assert [each["stage"] for each in hunt.records("concluded")][:3] == ["release", "release", "component"]


def test_a_rare_cause_is_not_cleared_by_the_rate_of_a_steady_one(play, tmp_path):
    count = f"f={tmp_path}/$n-$blas-$sparse; echo >>$f; mapfile own <$f; j=${{#own[@]}}"
    rare = "sparse >= 1 && j % 3 == 1 && (sparse < 7 || j > 6)"
    report = play(f"{count}; ((blas >= 5 || {rare})) && {FAULT}", only_target=True)
    assert others(report) == [("5.1.0", ["rocsparse"], [], None), ("5.5.0", ["rocblas"], [], True)]


def test_a_release_that_skips_the_test_has_not_fixed_it(play):
    skip = "((n == 3 || n == 4)) && { echo '=== 8 passed, 1 skipped in 0.4s ==='; exit 0; }"
    report = play(
        f"{skip}\n{suite(test_one='n < 5')}", good="5.7", bad="5.0", no_components=True, deterministic=True
    )
    assert report["suspects"] == ["5.3.0", "5.4.0", "5.5.0"]


def test_a_test_that_fails_in_other_words_at_each_end_does_not_fail_alike(play):
    script = suite(test_one="1").replace(
        "assert 0.3 < 0.001", "'$( ((n < 5)) && echo KeyError || echo OSError)'"
    )
    report = play(script, deterministic=True)
    assert report["status"] == "inconclusive" and "--bad-pattern" in report["reason"]


def test_one_bug_with_several_faces_is_no_outage(play):
    abort = "((k == 3 || k == 4)) && { echo 'free(): invalid pointer'; kill -ABRT $$; }"
    report = play(f"((blas < 3)) && exit\n{abort}\nkill -SEGV $$", no_components=True, only_target=True)
    assert report["first_bad"] == "5.3.0" and "Discarded" not in report["text"]


def test_releases_that_were_not_there_are_in_the_headline(play):
    report = play(f"((blas >= 3)) && {NAN}", places=(0, 1, 4), deterministic=True)
    assert " ".join(report["unavailable"]) == "5.1.1 5.1.3 5.2.0 5.2.1 5.2.3 5.3.0 5.3.1 5.3.2 5.3.3"
    assert (
        "after 5.1.0 and by 5.4.0, in rocblas; 9 between were not available" in report["text"].split("\n")[0]
    )


def test_two_components_that_share_a_step_are_both_named(play):
    report = play(
        "echo rate: $((100 - 30 * (n >= 5) - 15 * (blas >= 5)))", metric=r"rate: (\d+)", deterministic=True
    )
    assert (report["components"], report["cure"]) == (["hip-runtime-amd"], "cured")
    assert ("5.5.0", ["rocblas"], [], True) in others(report)


def test_a_metric_that_gives_way_to_a_failure_is_said_to(play):
    script = "echo rate: $((n >= 5 ? 6 : 9)); ((n >= 2)) && kill -SEGV $$"
    report = play(script, metric=r"rate: (\d+)", no_components=True, deterministic=True)
    assert report["first_bad"] == "5.2.0" and "--metric was not followed" in report["text"]


# name: (what is printed, the pattern, the suspects, what the report says)
METRICS = {
    "an exact count": ("ops: $((1082 + 2 * (n >= 5)))", r"ops: (\d+)", ["5.5.0"], "The rise in ops"),
    "a rate": ("images: $((n >= 5 ? 800 : 1000))", r"images: (\d+)", ["5.5.0"], "The drop in images"),
    "a time": ("time: $((n >= 5 ? 30 : 20))", r"time: (\d+)", ["5.5.0"], "The slowdown"),
    "a unit that changes": (
        "time: $( ((n < 2)) && echo 990 usec || echo $((n < 5 ? 1 : 3)) msec)",
        r"time: (\S+)",
        ["5.5.0"],
        "goes from 1000 to 3000",
    ),
    "a count in thousands": (
        "load: $( ((n < 2)) && echo 990 || echo $((n < 5 ? 1 : 3))k)",
        r"load: (\S+)",
        ["5.5.0"],
        "3000",
    ),
    "one row of several": (
        "| pp2048 | $(((n >= 5 ? 1720 : 1880) + k % 5)).50 t/s\n| tg512 | 19.4$((k % 7)) t/s",
        r"([\d.]+) t/s",
        ["5.5.0"],
        "The drop in pp2048",
    ),
    "the last row, beside one that improves": (
        "eval: $((n >= 2 ? 200 : 100)) t/s\ntrain: $((n >= 5 ? 70 : 100)) t/s",
        r"(\d+) t/s",
        ["5.5.0"],
        "eval goes from 100 to 200",
    ),
    "a third of the runs": (
        "time: $((n >= 5 && k % 3 == 0 ? 60 : 20))",
        r"time: (\d+)",
        ["5.5.0"],
        "20 to 60",
    ),
    "an error that grows by orders of magnitude": (
        "error: $( ((n < 3)) && echo 1e-7 || { ((n < 6)) && echo 0.01 || echo 0.5; })",
        r"error: (\S+)",
        ["5.6.0"],
        "another step comes in 5.3.0",
    ),
    "a drift": (
        "size: $((1000 + 20 * (n < 2 ? 0 : n - 1) + k % 2))",
        r"size: (\d+)",
        ["5.2.0", "5.3.0", "5.4.0", "5.5.0", "5.6.0", "5.7.0"],
        "5.3.0: 104",
    ),
    "a step within a drift": (
        "size: $((1000 + 5 * n + 90 * (n >= 6)))",
        r"size: (\d+)",
        ["5.6.0"],
        "rise in size",
    ),
}


@pytest.mark.parametrize(("printed", "pattern", "suspects", "words"), METRICS.values(), ids=METRICS)
def test_metrics(play, printed, pattern, suspects, words):
    report = play(f'echo "{printed}"', metric=pattern, no_components=True)
    assert (report["status"], report["suspects"]) == ("range" if suspects[1:] else "found", suspects)
    assert words in report["text"]
    assert ("slowdown" in report["text"]) == ("time" in pattern)
