"""Sentences that depend on which way a hunt goes, and on what the runs printed."""

from dataclasses import replace

import pytest

from bisect_rocm.journal.finding import Blame, Cure, Finding, Transition
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome
from bisect_rocm.report import summary
from tests.report.hunts import ABORT, FOUND, NAN, PASS, ROCSPARSE, Hunt

FIXED = Finding(
    status="found",
    target=(ABORT,),
    first_fixed="3.9.0",
    suspects=("3.9.0",),
    good_stack=Stack("3.9.0"),
    bad_stack=Stack("3.8.0"),
)
TWO = (replace(ROCSPARSE, name="hip"), ROCSPARSE)


def fix(folder, **fields):
    return summary(Hunt(folder, good="3.10.0", bad="3.5.1").write(replace(FIXED, **fields)))


@pytest.mark.parametrize(
    ("sets", "said"),
    [
        ((("hip",), ("rocsparse",)), "the fix takes hip and rocsparse"),
        ((("hip", "rocsparse"),), "any one of hip, rocsparse brings the fix"),
    ],
)
def test_what_brings_the_failure_alone_is_needed_for_the_fix(tmp_path, sets, said):
    assert said in fix(tmp_path, blame=Blame(culprits=TWO, sets=sets))


def test_the_end_of_the_bad_ends_own_failure_comes_first(tmp_path):
    end = Transition(release="3.7.0", suspects=("3.7.0",), before=NAN, after=ABORT, components=("rocblas",))
    cure = Cure(result="still_fails", components=("rocsparse",), donor="3.9.0")
    assert fix(tmp_path, unexplained=(NAN,), transitions=(end,), cure=cure).splitlines()[0] == (
        "Found: the NaN of 3.5.1 ends in 3.7.0, by rocblas, but another failure follows; first fixed 3.9.0"
    )


@pytest.mark.parametrize(
    ("at_boundary", "warns"), [("ERROR: no tuning db", True), ("ERROR: 7 differ", False)]
)
def test_warns_where_the_pattern_matches_other_words_at_the_bad_end(tmp_path, at_boundary, warns):
    end, boundary = (
        Outcome("error", "ERROR", line, "bad-pattern") for line in ("ERROR: 9 differ", at_boundary)
    )
    journal = Hunt(tmp_path).run("3.10.0", end).run("3.9.0", boundary).write(replace(FOUND, target=(end,)))
    assert ("matches other words" in summary(journal)) == warns


@pytest.mark.parametrize("output", ["", "gemm went wrong\n"])
def test_only_a_silent_reproducer_is_told_to_print(tmp_path, output):
    error = Outcome("error", "exit code 1", rule="exit-status", hint="Print why.", place="at the start")
    hunt = Hunt(tmp_path).run("3.5.1", PASS, output=output).run("3.9.0", error, output=output)
    said = summary(hunt.write(replace(FOUND, target=(error,))))
    assert ("Print why." in said, "Where:" in said) == (not output, bool(output))
    assert "at the start" not in said


def test_a_hunt_that_stepped_back_in_vain_says_so(tmp_path):
    said = summary(Hunt(tmp_path, steps_back=True).write(Finding(status="fails_on_good", target=(ABORT,))))
    assert said.startswith("No good release found: 3.5.1 shows the abort too")
    assert "--good" not in said
