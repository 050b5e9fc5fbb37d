"""What a report may claim of the two swaps that confirm a culprit, and of whose output it shows."""

import pytest

from tests.rig.hunts import ABORT, NAN, releases
from tests.rig.sysfs import fake_machine

TWO = ("3.8", "3.9")
CRASH = 'fputs("free(): invalid pointer\\n", stderr); abort();'
STARTUP_ABORT = "3.9", "startup", {"rocsparse": ABORT}
# Strikes only with the other release's rocsparse, so only in a mix.
CLASH = [
    ("3.8", "startup", {"rocsparse": 'setenv("OLD", "1", 1);'}),
    ("3.9", "code", {"rocblas": f'if (getenv("OLD")) {{ {CRASH} }}'}),
]


def texts(hunt):
    return [(hunt.out / name).read_text() for name in ("report.md", "report.html")]


@pytest.mark.parametrize(
    ("changes", "confirmed"),
    [([], True), ([("3.8-", "code", {"rocblas": NAN})], True), (CLASH, False)],
    ids=["it passes", "it fails as the good side does", "it crashes"],
)
def test_bad_minus_the_set_confirms_only_by_ending_as_the_good_side(hunt, publish, changes, confirmed):
    report = hunt(publish(releases(TWO, STARTUP_ABORT, *changes)), *TWO, deterministic=True, only_target=True)
    assert report["components"] == ["rocsparse"]
    assert any("more may have to change" in warning for warning in report["warnings"]) != confirmed
    for text in texts(hunt):
        assert ("tested in both directions" in text) == confirmed
        assert ("the failure showed in 0 of" in text) == confirmed
        assert ("confirms nothing: 1 run ended in abort (free(): invalid pointer)" in text) != confirmed
        assert "never ran" not in text


def test_the_probes_output_is_not_passed_off_as_the_reproducers(hunt, publish, tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(fake_machine(tmp_path)))
    repository = publish(releases(TWO, ("3.9", "gpu", False)))
    hunt(repository, *TWO, gpu=None, env="STANDIN_GPU=1", deterministic=True, no_components=True)
    for text in texts(hunt):
        assert "on 3.9.0 the reproducer never ran, since the GPU probe failed" in text
        assert "(the reproducer never ran, since the GPU probe failed; this is that step" in text
