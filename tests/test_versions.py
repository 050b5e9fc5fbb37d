import random

import pytest

from bisect_rocm.versions.version import Span, Version

ORDERED = (
    "2.9.0 2.10.0 3.9.0 3.9.1 3.10.0 7.0.0rc2 7.0.0rc10 7.0.0 7.0.2 7.0.2.2 7.1.0 7.2.4 "
    "7.14.0a20260601 7.14.0a20260620 7.14.0rc0 7.14.0 7.14.1 10.0.0"
)


def test_order_is_by_number_with_nightlies_before_their_release():
    names = ORDERED.split()
    shuffled = random.Random(1).sample(names, len(names))
    assert [str(v) for v in sorted(map(Version.parse, shuffled))] == names


@pytest.mark.parametrize("text", ["3.10", "3.10.0", "3.10.0.0"])
def test_missing_fields_are_zero(text):
    assert {Version.parse(text)} == {Version((3, 10, 0))}


@pytest.mark.parametrize(
    "text", ["", "3", "3.", "v3.9", "3.9\n", "3.9b1", "1.2.3.4.5", "6.1.40091", "\u0663.9"]
)
def test_other_text_is_no_version(text):
    with pytest.raises(ValueError, match="not a ROCm version"):
        Version.parse(text)


def test_a_span_includes_its_ends():
    versions = [Version.parse(name) for name in ORDERED.split()]
    low, high = versions[2], versions[4]
    assert [v for v in versions if v in Span(low, high)] == versions[2:5]
    assert [v for v in versions if v in Span(low)] == versions[2:]
    assert [v for v in versions if v in Span(high=high)] == versions[:5]
