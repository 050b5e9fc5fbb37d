"""What each kind of hunt says in the terminal and in each format."""

import re
from dataclasses import replace

import jsonschema
import pytest

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.journal.finding import Culprit
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Release, Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.report import load_report, release_table, summary, write_reports
from bisect_rocm.report.upstream import upstream
from bisect_rocm.versions.version import Version
from tests.report import hunts
from tests.report.hunts import ABORT, FOUND, NAN, PASS, SCHEMA, Hunt

# The first line's words, then what else all three texts say.
SAID = {
    hunts.found: [
        "first bad 3.9.0, rocsparse",
        "NaN starts in 3.7.0, in rocblas",
        "hipErrorNoBinaryForGpu",
        "A library has no code for this GPU",
        "99.5%",
        "run time",
        "librocsparse.so has gfx803 code in 3.8.0 and none in 3.9.0",
        "tensorflow 2.3.0 → 2.3.1",
    ],
    hunts.a_range: [
        "one of 3.8.0, 3.9.0, 3.9.1",
        "the server answered 404",
        "libnuma.so is missing",
        "50% of its runs",
        "The failure follows the framework",
        "differ across the boundary: librocblas.so",
        "3.9.1 came out after 3.10.0",
        "went down during run 9",
    ],
    hunts.fix: ["first fixed 6.3.3, comgr", "any of them", "hsa-rocr, without which", "its content differs"],
    hunts.slowdown: ["first bad 3.9.0", "100 on the good side, 106 on the bad side"],
    hunts.thousand: ["first bad 7.14.0a20260600", "7.14.0a20260599"],
    hunts.not_reproduced: ["Not reproduced", "14.3% of runs or more"],
    hunts.fails_on_good: ["3.5.1 shows the NaN too", "the reproducer and its inputs"],
    hunts.unfinished: ["unfinished", "bisect-rocm resume"],
    hunts.after_first_stage: ["first bad 3.9.0", "the component, locating other failures, the traced reruns"],
}


@pytest.mark.parametrize("hunt", SAID, ids=lambda hunt: hunt.__name__)
def test_every_format_tells_the_finding(tmp_path, hunt):
    journal = hunt(tmp_path)
    report = write_reports(journal)
    jsonschema.validate(report, SCHEMA)
    assert set(report) == set(SCHEMA["properties"])
    assert report == load_report(tmp_path) == load_report(tmp_path / "report.json")
    assert report["finished"] == (hunt not in (hunts.unfinished, hunts.after_first_stage))
    first, *rest = SAID[hunt]
    assert first in summary(journal).splitlines()[0]
    for text in (summary(journal), *((tmp_path / name).read_text() for name in ("report.md", "report.html"))):
        assert [words for words in rest if words not in text] == []


def test_the_json_of_a_found_boundary(tmp_path):
    report = write_reports(hunts.story(tmp_path).run("3.9.0", ABORT, stage="trace").write(FOUND))
    assert report["target"] == {"outcome": "abort", "signature": "hipErrorNoBinaryForGpu"}
    assert (report["last_good"], report["first_bad"], report["first_fixed"]) == ("3.8.0", "3.9.0", None)
    assert (report["components"], report["runs"]) == (["rocsparse"], 12)
    assert [(t["release"], t["before"], t["after"], t["components"]) for t in report["transitions"]] == [
        ("3.7.0", "pass", "nan", ["rocblas"]),
        ("3.9.0", "nan", "abort", ["rocsparse"]),
    ]
    for wrong in ({"first_bad": None}, {"first_bad": "3 9"}, {"status": "range"}, {"confidence": 99}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(report | wrong, SCHEMA)


def test_the_markdown_follows_the_issue_template(tmp_path):
    hunt = hunts.story(tmp_path)
    hunt.run("3.9.0", ABORT, stage="trace", output="hipModuleLoad failed", trace_env=("AMD_LOG_LEVEL=3",))
    write_reports(hunt.write(FOUND))
    text = (tmp_path / "report.md").read_text()
    assert "starts in ROCm 3.9.0, in rocsparse" in text.splitlines()[0]
    assert re.findall("^### (.*)", text, re.MULTILINE) == [
        *("Problem Description", "Operating System", "CPU", "GPU", "ROCm Version", "ROCm Component"),
        "Steps to Reproduce",
        "(Optional for Linux users) Output of /opt/rocm/bin/rocminfo --support",
        "Additional Information",
    ]
    wanted = [
        *("[Issue]: rocsparse: abort on gfx803", "ROCm/rocm-libraries/issues", "\nrocSPARSE\n"),
        *("| 3.9.1 | image | not run |", "rocSPARSE/compare/a1b2c3d...e4f5a6b", "in 0 of 2 runs"),
        *("print('loss', 1)", "run reproducer/repro.py --good 3.5.1 --bad 3.10.0", "@sha256:" + "9" * 64),
        *("--device /dev/kfd", "python3 ./repro.py", "Radeon RX 580", "5.4.0-52", "0x000002da", "81 °C"),
        *("HSA of 3.9.0", "ring gfx timeout", "AMD_LOG_LEVEL=3", "hipModuleLoad failed"),
    ]
    assert [words for words in wanted if words not in text] == []
    assert "BISECT_ROCM_PYTHON" not in text


@pytest.mark.parametrize(("confidence", "shown"), [(0.9999, "over 99.9%"), (0.9899, "98.9%"), (0.99, "99%")])
def test_a_confidence_is_never_rounded_up(tmp_path, confidence, shown):
    assert f" {shown};" in summary(Hunt(tmp_path).write(replace(FOUND, confidence=confidence)))


def test_the_table_counts_only_evidence_about_releases(tmp_path):
    plan = [Release(version=version, source="apt") for version in ("3.5.1", "3.9.0", "3.10.0")]
    plan.insert(1, Release(version="3.7.0", source="apt", untestable="skipped"))
    hunt = Hunt(tmp_path, plan=tuple(plan)).run("3.9.0", ABORT).add(Widened(voids_runs=True))
    hunt.run("3.5.1", NAN, 2).run(Stack("3.5.1", base="3.10.0"), PASS, 3).run("3.5.1", PASS, stage="trace")
    hunt.run(Stack("3.9.0", donor="3.10.0", swapped=("rocblas",)), NAN)
    hunt.run(Stack("3.9.0", base="3.10.0"), NAN, stage="component")
    assert release_table(hunt.write()) == [
        ("3.5.1", "apt", "pass \u00d73, nan \u00d72"),
        ("3.7.0", "apt", "skipped"),
        ("3.9.0", "apt", ""),
        ("3.10.0", "apt", ""),
    ]


def test_a_pass_beyond_the_threshold_is_slow(tmp_path):
    assert [row[2][:4] for row in release_table(hunts.slowdown(tmp_path))] == [
        *("pass", "", "pass", "slow", "", "slow")
    ]


@pytest.mark.parametrize(
    ("name", "good", "bad", "link"),
    [
        ("rocblas", ("3.5.1", "2.22.0.2367-b2cceba"), ("3.7.0", "2.26"), "rocBLAS b2cceba...rocm-3.7.0"),
        ("hip-rocclr", ("3.8.0", "3.8-20200912"), ("3.9.0", "3.9-14-g0c40e05"), "HIP rocm-3.8.0...0c40e05"),
        ("hip-runtime-amd", ("6.3.3", "6.3"), ("6.1.0", "6.1"), "clr rocm-6.1.0...rocm-6.3.3"),
        ("comgr", ("6.2.0", "2.8"), ("6.3.0", "2.8"), "llvm-project rocm-6.2.0...rocm-6.3.0"),
        ("miopen-hip", ("7.1.1", "3"), ("7.2.0", "4"), "rocm-libraries rocm-7.1.1...rocm-7.2.0"),
        ("rocblas", ("7.9.0", ""), ("7.10.0", ""), "rocm-libraries therock-7.9.0...therock-7.10"),
        ("amdrocm-blas", ("7.14.0", ""), ("10.0.0", ""), "rocm-libraries therock-7.14...therock-10.0"),
        ("rocblas", ("7.14.0a20260601", ""), ("7.14.0a20260602", ""), ""),
        ("libmine", ("6.2.0", "1"), ("6.3.0", "2"), ""),
    ],
)
def test_links_to_commits(name, good, bad, link):
    culprit = Culprit(name=name, good_version=good[1], bad_version=bad[1], loaded=True)
    expected = link and "https://github.com/ROCm/" + link.replace(" ", "/compare/")
    ends = Version.parse(good[0]), Version.parse(bad[0])
    assert upstream(culprit, *ends, seeks_fix=ends[0] > ends[1]).commits == expected


@pytest.mark.parametrize(
    ("repository", "link"),
    [
        ("https://github.com/ROCm/half.git", "https://github.com/ROCm/half/compare/aaaaaaa...bbbbbbb"),
        ("javascript:alert(1)", ""),
        ("https://example.org/a)[x](b", ""),
    ],
)
def test_a_release_may_name_its_commits(repository, link):
    commits = {"repository": repository, "good_commit": "a" * 7, "bad_commit": "b" * 7}
    culprit = Culprit(name="half", good_version="", bad_version="", loaded=None, **commits)
    assert upstream(culprit, Version.parse("7.14.0a20260601"), None).commits == link


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (None, "No such file"),
        (b"\xff{", "not JSON"),
        (b"[1]", "not a report"),
        (b'{"schema_version": 1}', "not a report"),
        (b'{"schema_version": 2}', "Upgrade bisect-rocm"),
    ],
)
def test_loading_what_is_not_a_report(tmp_path, content, error):
    if content:
        (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(UsageError, match=error):
        load_report(tmp_path)


def test_a_failed_write_is_a_clear_error_and_leaves_nothing(tmp_path):
    journal = hunts.found(tmp_path)
    (tmp_path / "report.md").mkdir()
    with pytest.raises(MachineError, match=r"Can't write .*report\.md"):
        write_reports(journal)
    assert not list(tmp_path.glob(".*"))


def test_the_command_works_while_the_hunt_runs(cli, tmp_path):
    hunts.found(tmp_path)
    before = (tmp_path / "journal.jsonl").read_bytes()
    with Journal.writing(tmp_path):
        result = cli("report", tmp_path, "--bundle")
    assert (result.code, result.report["first_bad"]) == (0, "3.9.0")
    assert "first bad 3.9.0, rocsparse" in result.stdout
    assert (tmp_path / "report.zip").exists()
    assert (tmp_path / "journal.jsonl").read_bytes() == before
