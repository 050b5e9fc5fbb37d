"""The answer and the reports mention the workaround only if the hunt saw its stack pass."""

from dataclasses import replace

import pytest

from bisect_rocm.journal.finding import Cure, Transition
from bisect_rocm.journal.stack import Stack
from bisect_rocm.report.remedy import workaround_advice
from bisect_rocm.stages.whole_cure import all_culprits
from tests.report.hunts import ABORT, FOUND, NAN, PASS, Hunt

CURE = Cure(result="cured", components=("rocsparse",), donor="3.8.0")
MIX = Stack("3.10.0", donor="3.8.0", swapped=("rocsparse",))


def change(release, before, after, *components, **more):
    sides = {"before": before, "after": after, "components": components}
    return Transition(release=release, suspects=(release,), **sides, **more)


MAIN = change("3.9.0", PASS, ABORT, "rocsparse")
NAN_STARTS = change("3.7.0", PASS, NAN, "rocblas")
NAN_ENDS = change("3.8.0", NAN, PASS, "rocblas")


@pytest.mark.parametrize(
    ("cure", "on_the_mix", "on_the_good_end", "others", "mentioned"),
    [
        (CURE, [PASS] * 3, [PASS], [], True),
        (None, [PASS] * 3, [PASS], [], False),
        (replace(CURE, result="still_fails"), [ABORT] * 2, [PASS], [], False),
        (CURE, [NAN] * 3, [PASS], [NAN_STARTS], False),
        (CURE, [NAN] * 3, [NAN], [], True),
        (CURE, [NAN] * 3, [NAN, *[PASS] * 20], [], False),
        (CURE, [PASS] * 3, [PASS], [NAN_STARTS], False),
        (CURE, [PASS] * 20, [PASS], [NAN_STARTS], True),
        (CURE, [PASS] * 3, [PASS], [NAN_STARTS, NAN_ENDS], True),
    ],
    ids=[
        "cured",
        "not checked",
        "still fails",
        "has the last good release's NaN",
        "has the good end's NaN",
        "always has the good end's stray",
        "too few runs for a NaN that comes and goes",
        "enough runs for it",
        "it was seen to end",
    ],
)
def test_when_it_is_mentioned(tmp_path, cure, on_the_mix, on_the_good_end, others, mentioned):
    hunt = Hunt(tmp_path).run("3.10.0", ABORT, 6).run("3.7.0", NAN, 4).run("3.7.0", PASS, 4)
    for stack, outcomes in ((MIX, on_the_mix), ("3.5.1", on_the_good_end)):
        for outcome in outcomes:
            hunt.run(stack, outcome)
    advice = workaround_advice(hunt.write(replace(FOUND, cure=cure, transitions=(*others, MAIN))))
    assert ("workaround DIR" in advice and str(MIX) in advice) if mentioned else advice == ""


@pytest.mark.parametrize(
    ("others", "swap"),
    [
        ([], ("3.8.0", ("rocsparse",))),
        ([NAN_STARTS], ("3.5.1", ("rocblas", "rocsparse"))),
        ([NAN_STARTS, NAN_ENDS], ("3.8.0", ("rocsparse",))),
        ([change("3.7.0", PASS, ABORT, "comgr", breaks_bad_end=False)], ("3.8.0", ("rocsparse",))),
        ([change("3.7.0", PASS, NAN)], ("3.8.0", ("rocsparse",))),
    ],
)
def test_the_culprits_of_other_failures_count_unless_those_have_ended(tmp_path, others, swap):
    finding = replace(FOUND, transitions=(*others, MAIN))
    assert all_culprits(Hunt(tmp_path).write(finding), finding) == swap
