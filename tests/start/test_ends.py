"""What --good and --bad may be besides a version."""

from pathlib import Path

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.options import options_from_keywords
from bisect_rocm.progress import Progress
from bisect_rocm.sources.listing import available

NIGHTLIES = ("7.13.0a20260520", "7.14.0a20260601", "7.14.0a20260608", "7.14.0a20260615", "7.15.0a20260615")


@pytest.fixture
def listed(installs, monkeypatch):
    home = installs.hunt.folder
    monkeypatch.chdir(home)
    for name in ("rocm-5.9.0", "unnamed", "5.1"):
        (home / name / "lib").mkdir(parents=True)
        (home / name / "lib/libamdhip64.so.5").touch()
    (home / "empty").mkdir()

    def releases(good, bad, versions=None):
        folders = (
            dict(zip(versions, installs.folders.values(), strict=False)) if versions else installs.folders
        )
        options = {"source": "dir", "release": folders, "good": good, "bad": bad, "gpu": "none"}
        return available(options_from_keywords(options), Progress())

    return releases


@pytest.mark.parametrize(
    ("good", "bad", "versions", "first", "last"),
    [
        ("oldest", "Latest", None, "5.0.0", "5.7.0"),
        ("latest", "5.2", None, "5.2.0", "5.7.0"),
        ("r1", "./r6/", None, "5.1.0", "5.6.0"),
        ("/nowhere/rocm-5.3.0", "rocm-5.9.0", None, "5.3.0", "5.9.0"),
        ("20260601", "2026-06-08", NIGHTLIES, NIGHTLIES[1], NIGHTLIES[2]),
        ("20260608", "latest", NIGHTLIES, NIGHTLIES[2], NIGHTLIES[-1]),
    ],
)
def test_ends(listed, good, bad, versions, first, last):
    releases = listed(good, bad, versions)
    assert (releases[0].version, releases[-1].version) == (first, last)


def test_a_folder_is_run_as_it_is_but_a_number_is_never_a_folder(listed):
    first, *_, last = listed("5.1", "rocm-5.9.0")
    assert [Path(each.location).name for each in (first, last)] == ["r1", "rocm-5.9.0"]


@pytest.mark.parametrize(
    ("good", "bad", "versions", "said"),
    [
        ("latest", "latest", None, "no release newer than 5.7.0"),
        ("oldest", "5.0", None, "no release older than 5.0.0"),
        ("5.1", "r1", None, "both 5.1.0"),
        ("5.1", "empty", None, "holds no ROCm"),
        ("5.1", "./missing", None, "does not exist"),
        ("5.1", "unnamed", None, "--release VERSION="),
        (
            "20260605",
            "latest",
            NIGHTLIES,
            "no nightly of that date. Did you mean 7.14.0a20260601 or 7.14.0a20260608",
        ),
        ("20260601", "20260615", NIGHTLIES, "several nightlies"),
        ("7.13.0a20260608", "latest", NIGHTLIES, r"Did you mean 7.14.0a20260608\?"),
    ],
)
def test_ends_that_name_no_release(listed, good, bad, versions, said):
    with pytest.raises(UsageError, match=said):
        listed(good, bad, versions)
