"""A hunt with --bad alone."""

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.hunt.run_hunt import resume_hunt
from bisect_rocm.hunt.strides import next_to_try
from bisect_rocm.journal.records import Resumed
from bisect_rocm.progress import Progress


def tries(history):
    """Walk a history, newest first: f fails, u is untestable, p passes. Gives the places tried."""
    older, tried = [str(place) for place in range(len(history))], {}
    while (release := next_to_try(older, tried)) and history[int(release)] != "p":
        assert release not in tried
        tried[release] = {"f": "fails", "u": "untestable"}[history[int(release)]]
    return [*map(int, tried), release and int(release)]


@pytest.mark.parametrize(
    ("history", "places"),
    [
        ("p", [0]),
        ("f", [0, None]),
        ("fffffffpp", [0, 1, 3, 7]),
        ("ffffffffff", [0, 1, 3, 7, 9, None]),
        ("upp", [0, 1]),
        ("ffpuuuu", [0, 1, 3, 6, 2]),
        ("fffupuu", [0, 1, 3, 6, 2, 5, 4]),
        ("ffffffffp" + "u" * 70, [0, 1, 3, 7, 15, 31, 63, 78, 11, 9, 8]),
    ],
)
def test_strides(history, places):
    assert tries(history) == places


def test_it_gives_up_on_a_long_untestable_past():
    assert len(tries("fff" + "u" * 100)) < 15


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("[ $n -lt 3 ] || kill -ABRT $$", {}),
        ("[ $n -ge 2 ] || kill -SEGV $$; [ $n -lt 3 ] || kill -ABRT $$", {}),
        ("echo loss: $([ $n -lt 3 ] && echo 0.5 || echo nan)", {}),
    ],
    ids=["abort", "the oldest fail in another way", "nan"],
)
def test_it_finds_the_release_and_repeats_no_run(installs, body, options):
    report = installs(body, good=None, bad="latest", **options)
    assert (report["last_good"], report["first_bad"]) == ("5.2.0", "5.3.0")
    assert installs.ran()[:5] == list("76530") and len(set(installs.ran())) == len(installs.ran())


def test_a_failure_that_shows_only_beside_a_good_log(installs):
    said = "echo 'Traceback (most recent call last):'; echo 'ValueError: invalid frame'"
    report = installs(f"echo hello; [ $n -lt 5 ] || {{ {said}; }}", good=None)
    assert report["first_bad"] == "5.5.0"


@pytest.mark.parametrize("newest", ["echo 'Warning: this call is deprecated'", "loss=2.3031"])
def test_a_notice_or_rounding_does_not_make_a_release_good(installs, newest):
    body = f"loss=2.3026; [ $n -ge 5 ] || loss=0.0412; [ $n -lt 7 ] || {newest}; echo loss: $loss"
    report = installs(body, good=None, compare=".")
    assert report["first_bad"] == "5.5.0" and "nothing older than 5.3.0" in str(report["warnings"])


def test_a_release_that_passes_once_by_luck_is_not_the_good_end(installs, tmp_path):
    by_turns = (
        f"echo >>{tmp_path}/$n; [ $n -lt 3 ] || [ $(($(wc -l <{tmp_path}/$n) % 2)) = 1 ] || kill -ABRT $$"
    )
    assert (
        installs(by_turns, good=None, bad="5.4", deterministic=False, confidence=0.95)["first_bad"] == "5.3.0"
    )


def test_no_release_passes(installs):
    report = installs("[ $n -ge 2 ] || exit 125; kill -ABRT $$", good=None)
    assert (report["status"], report["first_bad"]) == ("fails_on_good", None)
    assert (
        "No good release was found. The failure shows on 5.2.0, 5.3.0, 5.5.0, 5.6.0 too." in report["reason"]
    )
    assert "5.0.0, 5.1.0 could not be tested" in report["reason"]


def test_it_resumes_where_it_stood(installs):
    report = installs("[ $n -lt 3 ] || kill -ABRT $$", good=None, max_runs=3)
    assert report["status"] == "inconclusive" and "before a good release was found" in report["reason"]
    journal = resume_hunt(installs.hunt.out, Progress(), more=Resumed(max_runs=20))
    assert journal.concluded.finding.first_bad == "5.3.0"
    assert len(set(installs.ran())) == len(installs.ran())


def test_nothing_is_older(installs):
    with pytest.raises(UsageError, match=r"no release before 5\.0\.0"):
        installs("false", good=None, bad="oldest")
