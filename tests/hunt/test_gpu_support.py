"""Hunts for a GPU that a release can't use, or has no code for. The stand-ins fail as real releases do."""

import pytest

from tests.rig.hunts import ABORT, SEGFAULT, answer, releases, transitions
from tests.rig.sysfs import fake_machine

# Lacking GPU code, real HIP says NOT_LOADED in 6.0.2 and NO_FUNCTION in 6.3.3, and segfaults in 7.2.4.
FOUR = ("3.7.0", "3.8.0", "3.9.0", "3.9.1")
QUICK = {"deterministic": True, "no_components": True}


def says(message):
    return f'fputs("{message}\\n", stderr); exit(1);'


NOT_LOADED = says("HIP error: shared object initialization failed")
NO_FUNCTION = says("HIP error: invalid device function")
NEW_WORDS = says("HIP error: hipErrorNotYetInvented")


def dropped(span, library="rocsparse"):
    return span, "gfx", {library: ("gfx900",)}


def fails(span, statement):
    return span, "code", {"rocsparse": statement}


WORDED = [fails("3.8.0", NOT_LOADED), fails("3.9.0", NO_FUNCTION)]
# name: (changes, the bad end, whether every failure is one bug)
MISSING_CODE = {
    "two wordings": (WORDED, "3.9.0", True),
    "a silent crash, with the code still missing": (
        [*WORDED, fails("3.9.1", SEGFAULT), dropped("3.8.0-")],
        "3.9.1",
        True,
    ),
    "a new wording, with the code still missing": (
        [*WORDED, fails("3.9.1", NEW_WORDS), dropped("3.8.0-")],
        "3.9.1",
        True,
    ),
    "a silent crash after the code came back": (
        [*WORDED, fails("3.9.1", SEGFAULT), dropped("3.8.0-3.9.0")],
        "3.9.1",
        False,
    ),
    "a silent crash, where only an unused library still lacks code": (
        [*WORDED, fails("3.9.1", SEGFAULT), dropped("3.8.0-3.9.0"), dropped("3.7.0-", "rocblas")],
        "3.9.1",
        False,
    ),
    "two crashes, and no run that blames the missing code": (
        [fails("3.8.0-3.9.0", ABORT), fails("3.9.1", SEGFAULT), dropped("3.8.0-")],
        "3.9.1",
        False,
    ),
}


@pytest.mark.parametrize("name", MISSING_CODE)
def test_missing_code_is_one_bug_if_words_or_binaries_say_so(hunt, publish, name):
    changes, bad, one_bug = MISSING_CODE[name]
    report = hunt(publish(releases(FOUR, *changes)), "3.7.0", bad, gfx="gfx906", **QUICK)
    if one_bug:
        assert answer(report) == ("found", "3.7.0", "3.8.0", [])
        assert transitions(report) == [("3.8.0", "pass", "error")]
    else:
        assert report["status"] == "range"
        assert [release for release, *_ in transitions(report)] == ["3.8.0", "3.9.1"]


def test_a_silent_crash_leads_to_the_library_that_lost_its_code(hunt, publish):
    repository = publish(releases(FOUR[2:], fails("3.9.1", SEGFAULT), dropped("3.9.1")))
    assert hunt(repository, *FOUR[2:], gfx="gfx906", deterministic=True)["components"] == ["rocsparse"]
    text = (hunt.out / "report.md").read_text()
    assert "the failing run loaded librocsparse, with no code for gfx906" in text
    assert "**Lost GPU code:** librocsparse" in text


# The HSA runtime of 6.3.3 refuses a gfx950. That of 6.4.3 lists it, and its HIP refuses it.
HIP_REFUSES = says("HIP error: hipErrorNoDevice")


@pytest.mark.parametrize(
    ("hsa_refuses", "good", "bad", "found"),
    [
        ("3.7.0", "3.9.0", "3.7.0", {"first_fixed": "3.9.0"}),
        ("3.9.0", "3.7.0", "3.9.0", {"first_bad": "3.8.0"}),
    ],
)
def test_every_way_of_refusing_a_gpu_is_one_failure(
    hunt, publish, tmp_path, monkeypatch, hsa_refuses, good, bad, found
):
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(fake_machine(tmp_path)))
    changes = (hsa_refuses, "gpu", False), fails("3.8.0", HIP_REFUSES)
    repository = publish(releases(("3.7.0", "3.8.0", "3.9.0"), *changes))
    report = hunt(repository, good, bad, gpu=None, env="STANDIN_GPU=1", **QUICK)
    assert {key: report[key] for key in found} == found
    assert len(report["transitions"]) == 1


def test_the_binaries_are_read_from_outside_a_container(hunt, publish, engine, registry):
    repository = publish(releases(FOUR[2:], fails("3.9.1", SEGFAULT), dropped("3.9.1")))
    hunt(repository, *FOUR[2:], gfx="gfx906", runner="docker", registry=registry.host, **QUICK)
    assert [run["outcome"]["lacking_code"] for run in hunt.records("run")] == [[], ["librocsparse"]]
