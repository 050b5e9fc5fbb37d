"""Whole hunts on each way that ROCm is shipped."""

from dataclasses import replace

import pytest

from bisect_rocm import BisectError
from bisect_rocm.demo import (
    Library,
    Package,
    Program,
    rocm_packages,
    write_single_repository,
    write_tarballs,
    write_tree,
)
from bisect_rocm.demo.packages import write_files
from tests.rig.hunts import ABORT, NAN, THREE, answer, releases
from tests.rig.server import Fault

NIGHTLIES = [f"7.14.0a202606{day:02}" for day in range(1, 21)]


def installs(folder, versions):
    return {
        version: write_tree(folder / f"rocm {version}", packages) for version, packages in versions.items()
    }


def test_side_by_side_installs(hunt, tmp_path):
    named = installs(tmp_path, releases(THREE, ("3.9", "code", {"rocsparse": ABORT})))
    report = hunt(None, "3.7", "3.9", source="dir", release=named, runner="auto", deterministic=True)
    assert answer(report) == ("found", "3.8.0", "3.9.0", ["rocsparse"])


def test_a_swapped_library_brings_one_that_the_other_release_lacks(hunt, tmp_path):
    versions = releases(("3.8", "3.9"))
    blas = Library(f"double rocblas_run(void) {{ {NAN} }}", "librocblas.so.0", ["libroctx64.so.1"])
    versions["3.9"] = [
        *(
            replace(p, files={"lib/librocblas.so.0": blas}) if p.name == "rocblas" else p
            for p in versions["3.9"]
        ),
        Package("roctracer", files={"lib/libroctx64.so.1": Library("", "libroctx64.so.1")}),
    ]
    report = hunt(None, "3.8", "3.9", source="dir", release=installs(tmp_path, versions), deterministic=True)
    assert (report["components"], report["needs"]) == (["rocblas"], ["roctracer"])


def test_another_projects_library_that_a_soname_drags_along_is_one_of_a_group(hunt, tmp_path):
    versions = releases(("3.8", "3.9"))
    for version, soname, result in (("3.8", "libicuuc.so.75", "return 1;"), ("3.9", "libicuuc.so.78", NAN)):
        blas = Library(f"double rocblas_run(void) {{ {result} }}", "librocblas.so.0", [soname])
        files = {"lib/librocblas.so.0": blas, f"lib/{soname}": Library("", soname)}
        versions[version] = [replace(p, files=files) if p.name == "rocblas" else p for p in versions[version]]
    report = hunt(None, "3.8", "3.9", source="dir", release=installs(tmp_path, versions), deterministic=True)
    assert (report["components"], report["group"], report["needs"]) == (["rocblas", "icuuc"], True, [])


def test_a_mix_that_runs_out_of_an_installs_own_folder_is_void(hunt, tmp_path):
    named = {}
    for version, result in (("3.8", "return 0;"), ("3.9", "__builtin_abort();")):
        folder = named[version] = tmp_path / version
        library = Library(f"int zork(void) {{ {result} }}", "libzork.so")
        tool = Program("int zork(void); int main(void) { return zork(); }", [library], rpath=f"{folder}/lib")
        write_files(folder, {"lib/libzork.so": library, "bin/zorker": tool})
    script = hunt.script("main.sh", "zorker")
    report = hunt(None, "3.8", "3.9", script, source="dir", release=named, deterministic=True)
    assert answer(report) == ("found", "3.8.0", "3.9.0", [])


def test_a_nightly_range(hunt, serve, tmp_path):
    versions = releases(NIGHTLIES, (f"{NIGHTLIES[8]}-", "code", {"rocblas": NAN}))
    server = serve(write_tarballs(tmp_path, versions))
    report = hunt(None, NIGHTLIES[0], NIGHTLIES[-1], tarball_index=server.url, deterministic=True)
    assert answer(report) == ("found", NIGHTLIES[7], NIGHTLIES[8], ["rocblas"])
    assert len(server.paths(".tar.gz")) <= 7
    assert "/compare/" in (hunt.out / "report.md").read_text()


def test_one_hunt_from_7_2_to_10(hunt, publish, serve, gpg_key, tmp_path):
    classic = publish(releases(("7.2.3", "7.2.4")), suite="noble")
    # The preview fails too, but is no part of the range.
    changes = [("7.13", "code", {"rocblas": NAN}), ("10.0-", "code", {"rocblas": NAN})]
    versions = releases(("7.13", "7.14", "7.14.1", "10.0", "10.1"), *changes)
    write_single_repository(tmp_path, [p for packages in versions.values() for p in packages], key=gpg_key)
    report = hunt(classic, "7.2.3", "10.1", apt_url=[classic.url, serve(tmp_path).url], deterministic=True)
    assert answer(report) == ("found", "7.14.1", "10.0.0", ["amdrocm-blas"])
    assert "7.13.0" not in [row["version"] for row in report["releases"]]


def test_a_boundary_between_the_two_ways_of_packaging(hunt, publish, serve, gpg_key, tmp_path):
    classic = publish({"7.2.4": rocm_packages("7.2.4")}, suite="noble")
    write_single_repository(tmp_path, rocm_packages("7.14", code={"rocblas": NAN}), key=gpg_key)
    report = hunt(classic, "7.2.4", "7.14", apt_url=[classic.url, serve(tmp_path).url], deterministic=True)
    assert report["first_bad"] == "7.14.0"
    assert "amdrocm-blas" in report["components"]
    assert not {"rocsparse", "amdrocm-sparse"} & set(report["components"])


@pytest.mark.parametrize("fault", [Fault(status=404), Fault(corrupt=True)], ids=["404", "wrong checksum"])
def test_a_release_that_is_gone_is_untestable_and_stops_the_hunt_only_at_an_end(
    hunt, story_repository, fault
):
    story_repository.server.fault = lambda request: fault if "/3.8/pool/" in request.path else None
    options = {"deterministic": True, "no_components": True, "only_target": True}
    report = hunt(story_repository, **options)
    assert (report["status"], report["suspects"]) == ("range", ["3.8.0", "3.9.0"])
    with pytest.raises(BisectError, match=r"(?s)3\.8\.0 is an end.*resume") as stopped:
        hunt(story_repository, good="3.8", **options)
    assert stopped.value.exit_code == 3
