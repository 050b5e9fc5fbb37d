"""Whole hunts on native stand-in libraries: what is the answer, given where the bugs are?"""

import math

import pytest

from bisect_rocm import BisectError
from tests.rig.hunts import ABORT, NAN, SEGFAULT, SIX, SKIP, THREE, answer, releases, transitions


def every(nth, statement, phase=0):
    """C that strikes in every nth run of the hunt, whichever the stack: intermittent, yet repeatable."""
    return (
        'FILE *f = fopen(getenv("COUNTER"), "a"); fputc(46, f); long n = ftell(f); fclose(f);'
        f"if (n % {nth} == {phase}) {{ {statement} }}"
    )


def code(span, **snippets):
    return span, "code", snippets


def startup(span, **snippets):
    return span, "startup", snippets


# name: (changes, options, the answer, the transitions)
SCENARIOS = {
    "a segfault in a patch release": (
        [code("3.9.1-", rocblas=SEGFAULT)],
        {},
        ("found", "3.9.0", "3.9.1", ["rocblas"]),
        [("3.9.1", "pass", "segfault")],
    ),
    "NaN with exit 0, from a library two levels down": (
        [code("3.7-", comgr=NAN)],
        {"deterministic": True},
        ("found", "3.5.1", "3.7.0", ["comgr"]),
        [("3.7.0", "pass", "nan")],
    ),
    "a NaN can't hide a start-up abort": (
        [code("3.7-", rocblas=NAN), startup("3.9-", rocsparse=ABORT)],
        {},
        ("found", "3.8.0", "3.9.0", ["rocsparse"]),
        [("3.7.0", "pass", "nan"), ("3.9.0", "nan", "abort")],
    ),
    "--only-target leaves the NaN alone": (
        [code("3.7-", rocblas=NAN), startup("3.9-", rocsparse=ABORT)],
        {"only_target": True, "deterministic": True},
        ("found", "3.8.0", "3.9.0", ["rocsparse"]),
        [("3.9.0", "nan", "abort")],
    ),
    "--match any takes the first failure": (
        [code("3.7-", rocblas=NAN), startup("3.9-", rocsparse=ABORT)],
        {"match": "any", "deterministic": True},
        ("found", "3.5.1", "3.7.0", ["rocblas"]),
        [("3.7.0", "pass", "nan"), ("3.9.0", "nan", "abort")],
    ),
    "a start-up abort can hide a NaN": (
        [startup("3.8", rocsparse=ABORT), code("3.9-", rocblas=NAN)],
        {"no_components": True},
        ("range", "3.7.0", None, []),
        [("3.8.0", "pass", "abort"), ("3.9.0", "abort", "nan")],
    ),
    "a later crash does not hide a start-up abort": (
        [code("3.8-", rocblas=SEGFAULT), startup("3.9-", rocsparse=ABORT)],
        {"deterministic": True},
        ("found", "3.8.0", "3.9.0", ["rocsparse"]),
        [("3.8.0", "pass", "segfault"), ("3.9.0", "segfault", "abort")],
    ),
    "two silent segfaults with a pass between them": (
        [code("3.7-3.8", rocblas=SEGFAULT), startup("3.9.1-", rocsparse=SEGFAULT)],
        {"deterministic": True},
        ("found", "3.9.0", "3.9.1", ["rocsparse"]),
        None,
    ),
    "exit 125 beside the boundary": (
        [code("3.8", rocblas=SKIP), code("3.9-", rocsparse=ABORT)],
        {},
        ("range", "3.7.0", None, ["rocsparse"]),
        [(None, "pass", "abort")],
    ),
    "exit 125 away from the boundary": (
        [code("3.8", rocblas=SKIP), code("3.10-", rocsparse=ABORT)],
        {"deterministic": True},
        ("found", "3.9.1", "3.10.0", ["rocsparse"]),
        [("3.10.0", "pass", "abort")],
    ),
    "--skip beside the boundary": (
        [code("3.9-", rocsparse=ABORT)],
        {"skip": "3.9", "no_components": True, "deterministic": True},
        ("range", "3.8.0", None, []),
        [(None, "pass", "abort")],
    ),
    "two components that only fail together": (
        [
            startup("3.9-", rocblas='setenv("ARMED", "1", 1);'),
            code("3.9-", rocsparse=f'if (getenv("ARMED")) {{ {ABORT} }}'),
        ],
        {"deterministic": True},
        ("found", "3.8.0", "3.9.0", ["rocblas", "rocsparse"]),
        [("3.9.0", "pass", "abort")],
    ),
    "two components that each fail alone": (
        [code("3.9-", rocblas=NAN, rocsparse=NAN)],
        {"deterministic": True},
        ("found", "3.8.0", "3.9.0", ["rocblas", "rocsparse"]),
        [("3.9.0", "pass", "nan")],
    ),
    "a failure in every other run": (
        [code("3.9-", rocsparse=every(2, ABORT))],
        {},
        ("found", "3.8.0", "3.9.0", ["rocsparse"]),
        [("3.9.0", "pass", "abort")],
    ),
    "one stray failure on the good end": (
        [code("3.5.1", rocblas=every(1000, ABORT, 1)), code("3.9-", rocsparse=ABORT)],
        {"no_components": True},
        ("found", "3.8.0", "3.9.0", []),
        [("3.9.0", "pass", "abort")],
    ),
    "two failures by turns are one target": (
        [code("3.8-", rocsparse=f"{every(3, SEGFAULT)} {ABORT}")],
        {"no_components": True},
        ("found", "3.7.0", "3.8.0", []),
        None,
    ),
    "a hang": (
        [code("3.10-", rocblas="sleep(600);")],
        {"timeout": "3s", "deterministic": True, "no_components": True},
        ("found", "3.9.1", "3.10.0", []),
        [("3.10.0", "pass", "hang")],
    ),
    "a wrong result that only --bad-pattern knows": (
        [code("3.8-", rocblas='puts("checksum drifted");')],
        {"bad_pattern": "drifted", "deterministic": True},
        ("found", "3.7.0", "3.8.0", ["rocblas"]),
        [("3.8.0", "pass", "error")],
    ),
    "a warning that the good end prints too": (
        [
            code("3.5.1-", rocblas='puts("RuntimeWarning: invalid value encountered in cast");'),
            code("3.9-", comgr=ABORT),
        ],
        {"deterministic": True},
        ("found", "3.8.0", "3.9.0", ["comgr"]),
        [("3.9.0", "pass", "abort")],
    ),
    "the good end fails alike": ([code("3.5.1-", rocblas=ABORT)], {}, ("fails_on_good", None, None, []), []),
    "nothing fails": ([], {"confidence": 0.8}, ("not_reproduced", None, None, []), []),
    "the good end is untestable": (
        [code("3.5.1", rocblas=SKIP), code("3.9-", rocblas=ABORT)],
        {},
        ("inconclusive", None, None, []),
        [],
    ),
    "the bad end is untestable": ([code("3.10", rocblas=SKIP)], {}, ("inconclusive", None, None, []), []),
}


@pytest.mark.parametrize(("changes", "options", "expected", "changed"), SCENARIOS.values(), ids=SCENARIOS)
def test_scenario(hunt, publish, tmp_path, changes, options, expected, changed):
    counter = {"COUNTER": tmp_path / "counter"}
    report = hunt(publish(releases(SIX, *changes)), env=counter, **options)
    assert answer(report) == expected
    assert changed is None or transitions(report) == changed
    if report["status"] == "range":
        assert len(report["suspects"]) == 2 and "3.9.0" in report["suspects"]
    if report["status"] == "found" and not options.get("deterministic"):
        assert report["confidence"] >= 0.99


def test_other_transitions_get_their_own_component(hunt, story_repository):
    report = hunt(story_repository, deterministic=True)
    assert [item["components"] for item in report["transitions"]] == [["rocblas"], ["rocsparse"]]


def test_deterministic_takes_the_ends_and_one_run_a_step(hunt, story_repository):
    report = hunt(story_repository, deterministic=True, no_components=True, only_target=True)
    assert report["first_bad"] == "3.9.0"
    assert len(hunt.records("started")) <= 2 + math.ceil(math.log2(len(SIX) - 1))


def test_a_spent_budget_gives_a_range_and_resuming_goes_on(hunt, cli, publish):
    repository = publish(releases(SIX, code("3.9-", rocblas=ABORT)))
    report = hunt(repository, max_runs=3, deterministic=True, no_components=True)
    assert (report["status"], report["runs"]) == ("range", 3)
    assert "3.9.0" in report["suspects"]
    assert cli("resume", hunt.out).report["first_bad"] == "3.9.0"


def test_a_fix_is_the_first_release_that_passes(hunt, publish):
    broken = [startup("3.5.1-3.7", rocsparse=ABORT), code("3.5.1-3.8", rocblas=NAN)]
    report = hunt(publish(releases(SIX, *broken)), good="3.10", bad="3.5.1", deterministic=True)
    assert answer(report) == ("found", None, None, ["rocblas"])
    assert (report["first_fixed"], report["suspects"]) == ("3.9.0", ["3.9.0"])
    assert transitions(report) == [("3.8.0", "abort", "nan"), ("3.9.0", "nan", "pass")]


def test_a_later_bug_does_not_hide_an_earlier_fix(hunt, publish):
    broken = [startup("3.5.1", rocsparse=ABORT), code("3.8-3.9.1", rocblas=NAN)]
    report = hunt(publish(releases(SIX, *broken)), good="3.10", bad="3.5.1", deterministic=True)
    assert (report["first_fixed"], report["components"]) == ("3.7.0", ["rocsparse"])
    assert transitions(report) == [
        ("3.7.0", "abort", "pass"),
        ("3.8.0", "pass", "nan"),
        ("3.10.0", "nan", "pass"),
    ]


def test_a_newer_end_with_another_failure_does_not_point_at_the_machine(hunt, publish):
    broken = [startup("3.7", rocsparse=ABORT), code("3.9", rocblas=SEGFAULT)]
    report = hunt(publish(releases(THREE, *broken)), good="3.9", bad="3.7", deterministic=True)
    assert report["status"] == "inconclusive"


def test_a_bad_end_that_is_faster_is_no_slowdown(hunt, publish):
    repository = publish(releases(THREE, code("3.7", rocblas="usleep(400000);")))
    assert hunt(repository, "3.7", "3.9", metric="time", deterministic=True)["status"] == "not_reproduced"


def test_a_soname_change_makes_a_group(hunt, publish):
    bump = ("3.8-", "sonames", {"hip-rocclr": "libamdhip64.so.4"})
    report = hunt(publish(releases(THREE, bump, code("3.8-", rocblas=NAN))), "3.7", "3.9", deterministic=True)
    assert report["components"] == ["hip-rocclr", "rocblas", "rocsparse"]
    assert report["group"]


def test_a_soname_change_is_not_blamed_for_another_component(hunt, publish):
    bump = ("3.8-", "sonames", {"hip-rocclr": "libamdhip64.so.4"})
    report = hunt(publish(releases(THREE, bump, code("3.8-", comgr=NAN))), "3.7", "3.9", deterministic=True)
    assert (report["components"], report["group"], report["needs"]) == (["comgr"], False, [])


def test_what_a_culprit_needs_to_load_is_not_blamed(hunt, publish):
    new_symbol = code("3.8-", comgr="return 1; } double fresh(void) { return 1; } static double rest(void) {")
    user = code("3.8-", rocblas=f"extern double fresh(void); fresh(); {NAN}")
    report = hunt(publish(releases(THREE, new_symbol, user)), "3.7", "3.9", deterministic=True)
    assert (report["components"], report["needs"]) == (["rocblas"], ["comgr"])


def test_a_known_release_that_no_source_has_stays_a_suspect(hunt, publish):
    repository = publish(releases(("3.7", "3.9"), code("3.9", rocblas=ABORT)))
    options = {"deterministic": True, "no_components": True}
    assert hunt(repository, "3.7", "3.9", **options)["suspects"] == ["3.8.0", "3.9.0"]
    report = hunt(repository, "3.7", "3.9", source="apt", **options)
    assert report["first_bad"] == "3.9.0"
    assert "3.8.0" in report["warnings"][0]


def test_a_boundary_beside_a_backport_gets_a_warning(hunt, publish):
    repository = publish(releases(("6.1.5", "6.2"), code("6.2", rocblas=ABORT)), suite="jammy")
    report = hunt(repository, "6.1.5", "6.2", deterministic=True, no_components=True)
    assert "6.1.5" in report["warnings"][0]


NOISY = """
import ctypes, os, random, sys
step = ctypes.CDLL("librocblas.so.0").rocblas_run
step.restype = ctypes.c_double
with open(os.environ["COUNTER"], "a") as counter:
    counter.write(".")
    random.seed(counter.tell())
print("throughput: %.2f images/s" % (1000 * step() * random.gauss(1, 0.01)))
"""


@pytest.mark.parametrize(
    ("level", "expected"),
    [(0.95, ("found", "3.8.0", "3.9.0", ["rocblas"])), (1.0, ("not_reproduced", None, None, []))],
)
def test_a_five_percent_step_under_one_percent_noise(hunt, publish, tmp_path, level, expected):
    repository = publish(releases(SIX, code("3.9-", rocblas=f"return {level};")))
    options = {"metric": r"throughput: (\S+)", "env": {"COUNTER": tmp_path / "counter"}}
    report = hunt(repository, reproducer=hunt.script("bench.py", NOISY), **options)
    assert answer(report) == expected
    assert expected[0] != "found" or transitions(report) == [("3.9.0", "pass", "slow")]


@pytest.mark.parametrize(
    ("metric", "waste"),
    [("time", "usleep(500000);"), ("memory", "memset(malloc(30 << 20), 1, 30 << 20);")],
)
def test_measured_metrics(hunt, publish, metric, waste):
    repository = publish(releases(THREE, code("3.9", rocblas=waste)))
    report = hunt(repository, "3.7", "3.9", metric=metric, deterministic=True, no_components=True)
    assert (report["first_bad"], report["target"]["outcome"]) == ("3.9.0", "slow")


def test_a_number_that_worsens_in_two_steps(hunt, publish):
    steps = [code("3.8-", rocblas="return 2;"), code("3.9.1-", comgr="return 1.5;")]
    script = "import ctypes\nf = ctypes.CDLL('librocblas.so').rocblas_run\nf.restype = ctypes.c_double\n"
    reproducer = hunt.script("bench.py", script + "print('t =', f())")
    report = hunt(
        publish(releases(SIX, *steps)), reproducer=reproducer, metric=r"t = (\S+)", deterministic=True
    )
    assert answer(report) == ("found", "3.7.0", "3.8.0", ["rocblas"])
    assert [(t["release"], t["components"]) for t in report["transitions"]][1] == ("3.9.1", ["comgr"])


def test_a_metric_that_matches_nothing_is_an_error(hunt, story_repository):
    with pytest.raises(BisectError, match=r"finds no number in the output of 3\.5\.1"):
        hunt(story_repository, metric=r"tokens/s: (\S+)")


def test_trace_and_check_latest(hunt, publish):
    repository = publish(
        releases(SIX, code("3.7-3.9", rocblas='if (getenv("AMD_LOG_LEVEL")) puts("traced");' + ABORT))
    )
    report = hunt(
        repository, "3.5.1", "3.8", trace=True, check_latest=True, deterministic=True, no_components=True
    )
    traced = {run["stack"]["release"]: run for run in hunt.records("run") if run["stage"] == "trace"}
    assert "LOG_LEVEL=3" in traced["3.5.1"]["trace_env"]
    assert "traced" in (hunt.out / traced["3.7.0"]["log"]).read_text()
    assert report["latest"] == {"release": "3.10.0", "fails": False}
