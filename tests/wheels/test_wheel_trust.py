"""A wheel that is gone or is not what it should be is never run, and never blamed."""

import zipfile
from dataclasses import replace

import pytest

from bisect_rocm.sources.wheel.unpack_wheel import reading_zip
from bisect_rocm.store.unpack import BadArchive
from tests.rig.hunts import ABORT, answer, records
from tests.rig.server import Fault
from tests.rig.wheel_files import Wheel
from tests.rig.wheels import wheel_releases

NIGHTS = [f"10.2.0a202610{day}" for day in range(10, 18)]
A, B, C = NIGHTS[:3]
BROKEN = ("code", {"rocsparse": ABORT})


def libraries_of(night):
    return f"rocm_sdk_libraries-{night}-py3-none-linux_x86_64.whl"


def test_each_bad_night_stays_a_suspect_and_says_why(cli, wheel_hunt, wheel_index):
    good, expired, no_kernels, no_libraries, tampered, escaping, wrong_hash, bad = NIGHTS
    changes = [
        (expired, "expired", ("rocm-sdk-device-*",)),
        (no_kernels, "missing", ("rocm-sdk-device-gfx1100",)),
        (no_libraries, "missing", ("rocm-sdk-libraries",)),
        (bad, *BROKEN),
    ]
    wheels = {wheel.filename: wheel for wheel in wheel_releases(NIGHTS, *changes)}
    index = wheel_index(wheels.values(), style="hashed")
    index.add([replace(wheels[libraries_of(tampered)], tampered="_rocm_sdk_libraries/lib/librocblas.so.0")])
    index.add([replace(wheels[libraries_of(escaping)], files={"../../outside": "text"})])
    index.fault = lambda request: Fault(corrupt=request.path.endswith(libraries_of(wrong_hash)))

    result = wheel_hunt(index, good, bad, "--no-components")
    assert (result.report["status"], result.report["suspects"]) == ("range", NIGHTS[1:]), result
    assert {run["stack"]["release"] for run in records(result.out, "run")} & {*NIGHTS} == {good, bad}
    reasons = [release["untestable"] for release in result.report["releases"][1:-1]]
    words = ["expired", "no rocm-sdk-device-gfx1100", "no rocm-sdk-libraries", "RECORD", "outside", "SHA-256"]
    assert [word for word, reason in zip(words, reasons, strict=True) if word not in reason] == [], reasons
    assert list(cli.folder.rglob("outside")) == []


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-30], lambda data: data[:10] + data[20:]], ids=["cut short", "with a hole"]
)
def test_a_damaged_zip64_wheel_is_not_taken_for_a_fault_of_the_disk(tmp_path, damage):
    Wheel("torch", "2.0", zip64=True).write(path := tmp_path / "wheel")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(BadArchive), reading_zip(), zipfile.ZipFile(path) as archive:
        archive.read(archive.infolist()[0])


def test_a_file_that_was_replaced_since_its_first_use_is_not_run(cli, wheel_hunt, wheel_index):
    index = wheel_index(wheel_releases([A, B, C], (C, *BROKEN)))
    assert answer(wheel_hunt(index, A, C, "--no-components").report) == ("found", B, C, [])
    assert cli("cache", "--prune", "--keep", "0").code == 0
    index.add(wheel_releases([B], (B, *BROKEN)))
    result = wheel_hunt(index, A, C, "--no-components")
    assert (result.report["status"], result.report["suspects"]) == ("range", [B, C]), result
    assert "has changed since its first use" in result.report["releases"][1]["untestable"]


def test_a_servers_passing_trouble_changes_nothing(wheel_hunt, wheel_index):
    """Each file meets its trouble once, and the libraries of C are replaced between two ranges."""
    index = wheel_index(wheel_releases([A, B, C], (B, *BROKEN)))
    troubles = {
        f"rocm_sdk_core-{A}": Fault(ignore_range=True),
        f"rocm_sdk_core-{C}": Fault(416),
        f"rocm_sdk_libraries-{A}": Fault(cut_after=100),
        f"rocm_sdk_libraries-{B}": Fault(corrupt=True),
    }
    replacement = [w for w in wheel_releases([C], (C, *BROKEN)) if w.filename == libraries_of(C)]

    def strike(request):
        if "/core/" not in request.path or "Range" not in request.headers:
            return None
        if request.path.endswith(libraries_of(C)) and index.bytes_sent(libraries_of(C)):
            index.add(replacement)
        return troubles.pop(request.path.rpartition("/")[2].partition("-py3")[0], None)

    index.fault = strike
    result = wheel_hunt(index, A, C, "--no-components")
    assert answer(result.report) == ("found", A, B, []), result
    assert troubles == {}


def test_an_index_behind_a_login_gets_it_and_the_reports_do_not(wheel_hunt, wheel_index):
    def guard(request):
        return None if request.headers.get("Authorization") else Fault(401)

    wheels = wheel_releases([A, C], (C, *BROKEN))
    index = wheel_index(wheels, style="parent", fault=guard)
    url = index.url.replace("://", "://me:plum-4821-orchard@")
    result = wheel_hunt(None, A, C, "--wheel-index", url, "--no-components")
    assert answer(result.report) == ("found", A, C, []), result
    shown = [result.stdout, result.stderr, *(path.read_text() for path in result.out.glob("report.*"))]
    assert [text for text in shown if "orchard" in text] == []
