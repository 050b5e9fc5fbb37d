"""A source is one class and one registration, and the ids of its releases need not be ROCm versions."""

import json
import subprocess
from dataclasses import replace

import pytest

import bisect_rocm
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.demo import REPRODUCER, rocm_packages, write_tree
from bisect_rocm.diff.difference import difference
from bisect_rocm.doctor.machine_checks import examine
from bisect_rocm.hunt.run_hunt import resume_hunt, start_hunt
from bisect_rocm.journal.records import Release
from bisect_rocm.lab.open_resources import drafted
from bisect_rocm.machine.facts import describe
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.report import write_bundle
from bisect_rocm.reproducer.snapshot import gather
from bisect_rocm.sources import SOURCES
from bisect_rocm.sources.source import ScriptSteps, Source
from bisect_rocm.store.unpack import unpack_tar
from bisect_rocm.sweep.run_sweep import run_sweep
from bisect_rocm.sweep.sweep_config import load_sweep
from bisect_rocm.versions.version import Version
from tests.rig.hunts import ABORT, NAN, answer, transitions

WHERE = {"source": "shelf", "gpu": "none", "runner": "host", "deterministic": True}


class Shelf(Source):
    """Tar files in one folder."""

    name = "shelf"
    folder = None

    def releases(self, span):
        files = {Version.parse(path.stem): path for path in self.folder.glob("*.tar")}
        return [
            Release(version=str(version), source=self.name, location=str(files[version]))
            for version in sorted(files)
            if version in span
        ]

    def contents(self, release):
        def load():
            with open(release.location, "rb") as file:
                return unpack_tar(self.context.store, file, lambda path: path), []

        return TreeContents(self.context.store, release.location, release.version, ("/opt/rocm",), load)

    def fingerprint(self, release):
        return release.location

    @classmethod
    def script(cls, release, prepared, folder, path):
        return ScriptSteps(
            f'"$PWD/{folder}"', [f"mkdir {folder}; tar -C {folder} -xf {path(release.location)}"]
        )


@pytest.fixture
def shelve(tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_ROCM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(SOURCES, "shelf", f"{__name__}:Shelf")
    monkeypatch.setattr(Shelf, "folder", tmp_path)

    def shelve(name, **knobs):
        write_tree(tmp_path / name, rocm_packages("3.9", **knobs))
        subprocess.run(["tar", "-C", tmp_path / name, "-cf", tmp_path / f"{name}.tar", "."], check=True)
        return str(tmp_path / f"{name}.tar")

    return shelve


def test_every_command_works_with_a_new_source(shelve, tmp_path):
    for version in ("3.7", "3.8"):
        shelve(version)
    shelve("3.9", code={"rocblas": ABORT})
    report = bisect_rocm.run_hunt(REPRODUCER, good="3.7", bad="3.9", out=tmp_path / "hunt", **WHERE)
    assert answer(report) == ("found", "3.8.0", "3.9.0", ["rocblas"])
    assert {row["source"] for row in report["releases"]} == {"shelf"}
    assert "tar -C rocm-3.9.0 -xf" in (tmp_path / "hunt/report.md").read_text()

    options = Options(**WHERE)
    assert [each.component for each in difference("3.8", "3.9", options, Progress()).changed] == ["rocblas"]
    assert ("shelf", "ok", "3 releases, up to 3.9.0") in [
        (check.name, check.status, check.message) for check in examine(options, Progress())
    ]

    config = WHERE | {"releases": {"from": "3.7"}, "reproducers": [{"reproducer": str(REPRODUCER)}]}
    (tmp_path / "sweep.yaml").write_text(json.dumps(config))
    with run_sweep(load_sweep(tmp_path / "sweep.yaml", str(tmp_path / "out"), {}), None, Progress()) as found:
        assert [(each.first_bad, each.components) for each in found.regressions] == [("3.9.0", ["rocblas"])]


@pytest.mark.parametrize("seeks_fix", [False, True])
def test_the_plan_orders_releases_whose_ids_mean_nothing(shelve, tmp_path, seeks_fix):
    builds = {
        "zulu": {},
        "9.9.9": {},
        "f00d": {"code": {"rocsparse": NAN}},
        "alpha": {"code": {"rocsparse": NAN, "rocblas": ABORT}},
        "1.0": {"code": {"rocsparse": NAN, "rocblas": ABORT}},
    }
    plan = [Release(version=name, source="shelf", location=shelve(name, **k)) for name, k in builds.items()]
    options = Options(reproducer=str(REPRODUCER), out=str(tmp_path / "hunt"), trace=True, max_runs=3, **WHERE)
    began = drafted(options, gather(options), Version.parse("1.0"), Version.parse("2.0"))
    began = replace(
        began, good="zulu", bad="1.0", plan=tuple(plan[:: -1 if seeks_fix else 1]), machine=describe(())
    )
    journal = start_hunt(options, Progress(), planned=began)
    while journal.concluded.finding.budget_spent:
        journal = resume_hunt(journal.folder, Progress())
    report = bisect_rocm.load_report(journal.folder)
    assert [row["version"] for row in report["releases"]] == began.order
    if seeks_fix:
        assert (report["first_fixed"], report["components"]) == ("9.9.9", ["rocsparse"])
    else:
        assert answer(report) == ("found", "f00d", "alpha", ["rocblas"])
        assert transitions(report) == [("f00d", "pass", "nan"), ("alpha", "nan", "abort")]
    assert write_bundle(journal).exists()
