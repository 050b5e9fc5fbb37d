"""What the pages call releases that are no ROCm version, and culprits that are not ROCm's."""

import re
from dataclasses import replace

import pytest

from bisect_rocm.journal.finding import Blame, Change, Culprit, Finding
from bisect_rocm.journal.records import Prepared, Release
from bisect_rocm.journal.stack import Stack
from bisect_rocm.report import summary, write_reports
from tests.report.hunts import ABORT, PASS, Hunt

NIGHTS = ("2.12.0.dev20260217+rocm7.1", "2.12.0.dev20260218+rocm7.1")


def pages(folder, ids, *, frameworks=(), **fields):
    good, bad = ids
    details = [{"framework": each} for each in frameworks] or [{}, {}]
    plan = tuple(Release(version=v, source="folder", details=d) for v, d in zip(ids, details, strict=True))
    hunt = Hunt(folder, ids, plan=plan).run(good, PASS).run(bad, ABORT).run(bad, ABORT, stage="trace")
    hunt.add(Prepared(stack=Stack(bad), rocminfo="HSA"))
    found = Finding(status="found", target=(ABORT,), last_good=good, first_bad=bad, suspects=(bad,))
    journal = hunt.write(replace(found, good_stack=Stack(good), bad_stack=Stack(bad), **fields))
    write_reports(journal)
    return [summary(journal), *((folder / name).read_text() for name in ("report.md", "report.html"))]


@pytest.mark.parametrize("status", ["found", "range", "fails_on_good", "not_reproduced", "inconclusive"])
@pytest.mark.parametrize("ids", [NIGHTS, ("6.2.4", "drop-2")])
def test_only_a_rocm_version_is_called_rocm(tmp_path, ids, status):
    shown = pages(tmp_path, ids, status=status)
    for page in shown:
        assert not re.search(rf"(?<!# )ROCm (\S+ and )?{re.escape(ids[1])}", page)
    assert ("torch 2.12.0.dev2026021" in shown[1]) == (ids == NIGHTS)


@pytest.mark.parametrize(
    ("name", "tracker"),
    [("torch", "pytorch/pytorch"), ("jax", "jax-ml/jax"), ("triton", "triton-lang/triton")],
)
def test_a_framework_at_fault_is_sent_to_its_own_tracker(tmp_path, name, tracker):
    blame = Blame(culprits=(Culprit(name=name, good_version="1", bad_version="2", loaded=True),))
    shown = pages(tmp_path, NIGHTS, blame=blame)
    assert shown[0].startswith(f"Found: first bad torch {NIGHTS[1]}, {name}, not ROCm\n")
    for page in shown:
        assert f"{name}, not ROCm" in page and f"https://github.com/{tracker}/issues" in page
        assert "ROCm/ROCm/issues" not in page


@pytest.mark.parametrize(
    ("frameworks", "changed", "said"),
    [
        (("torch 2.9.1", "torch 2.9.1"), (), "held at torch 2.9.1 on both sides"),
        (("torch 2.9.1", "torch 2.10.0"), (), "moved too, from torch 2.9.1 to torch 2.10.0"),
        (("torch 2.9.1", "torch 2.9.1"), (Change("torch", "2.9.1+a", "2.9.1+b"),), ""),
        (("torch", "torch"), (), ""),
    ],
)
def test_says_whether_the_framework_was_held(tmp_path, frameworks, changed, said):
    for page in pages(tmp_path, ("7.1.0", "7.2.0"), frameworks=frameworks, also_changed=changed):
        assert said in page and ("Framework" in page) == bool(said)
