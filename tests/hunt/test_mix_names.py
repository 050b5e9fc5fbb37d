"""A mix has one name, which tells it from the other mixes of its hunt."""

from dataclasses import replace
from itertools import combinations

import pytest

from bisect_rocm.journal.stack import Stack

DIFFERING = ("comgr", "hip-base", "hip-rocclr", "hsa-rocr", "rocblas", "rocsparse")


def mix(*swapped, base=""):
    return Stack("3.8.0", base=base, donor="3.9.0", swapped=swapped)


@pytest.mark.parametrize(
    ("stack", "same_base", "name"),
    [
        (mix("rocsparse"), True, "3.8.0 with rocsparse from 3.9.0"),
        (mix(*DIFFERING[:3]), True, "3.8.0 with comgr, hip-base, hip-rocclr from 3.9.0"),
        (mix(*DIFFERING[:5]), True, "3.9.0 with rocsparse from 3.8.0"),
        (mix(*DIFFERING[:5]), False, "3.9.0 with rocsparse from 3.8.0 on the base of 3.8.0"),
        (mix(*DIFFERING[:5], base="3.9.0"), False, "3.9.0 with rocsparse from 3.8.0"),
        (mix(*DIFFERING), False, "3.9.0 with nothing swapped on the base of 3.8.0"),
        (
            replace(mix(*DIFFERING[:5]), built_on=mix()),
            True,
            "3.9.0 with rocsparse from 3.8.0, built on 3.8.0 with nothing swapped",
        ),
    ],
)
def test_a_mix_is_named_after_the_release_that_gives_most_of_it(stack, same_base, name):
    named = stack.named_among(DIFFERING, same_base=same_base)
    assert str(named) == name
    assert {named: "its runs"}[stack]


@pytest.mark.parametrize("knows_what_differs", [True, False])
def test_no_two_mixes_of_twelve_components_share_a_name(knows_what_differs):
    names = "abcdefghijkl"
    mixes = [mix(*swapped) for size in range(13) for swapped in combinations(names, size)]
    if knows_what_differs:
        mixes = [each.named_among(names, same_base=True) for each in mixes]
    assert len(set(map(str, mixes))) == 2**12
