import json

import pytest

from bisect_rocm.machine.driver import driver_warning
from bisect_rocm.machine.facts import boot_id, describe
from bisect_rocm.machine.gpus import list_gpus
from bisect_rocm.versions.version import Version
from tests.rig.sysfs import BOOT_ID


def test_description_holds_these_facts_and_no_serial_or_host_name(machine):
    machine("gfx803")
    assert json.loads(json.dumps(describe(list_gpus()))) == {
        "os": "Ubuntu 22.04.4 LTS (Jammy)",
        "cpu": "AMD Ryzen 7 3700X",
        "kernel": "6.5.0-41-generic",
        "driver": "6.8.5",
        "firmware": {"vbios": "113-1E3870U-O4V", "mec": "0x000002da"},
        "gpus": [{"index": 0, "gfx": "gfx803", "name": "Radeon RX 580", "vram": 8 << 30}],
    }
    assert boot_id() == BOOT_ID


def test_the_kernels_own_driver_and_gpus_whose_firmware_differs(machine):
    root = machine("gfx803", "gfx803", driver=None)
    (root / "sys/class/drm/renderD129/device/fw_version/mec_fw_version").write_text("0x000002c1\n")
    facts = describe(list_gpus())
    assert facts["driver"] == "in-kernel"
    assert facts["firmware"] == {"vbios": "113-1E3870U-O4V", "mec": "0x000002da, 0x000002c1"}


def test_a_machine_where_nothing_can_be_read(tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(tmp_path))
    assert describe(list_gpus()) == {
        "os": "",
        "cpu": "",
        "kernel": "",
        "driver": "",
        "firmware": {},
        "gpus": [],
    }
    assert boot_id() == ""


@pytest.mark.parametrize(
    ("driver", "release", "warning"),
    [
        ("6.3.6", "5.5.1", "back to ROCm 5.6"),
        ("6.3.6", "5.6.0", None),
        ("6.3.6", "6.2.4", None),
        ("6.3.6", "6.3.0", "up to ROCm 6.2"),
        ("6.12.12", "10.0", "up to ROCm 7.2"),
        ("6.16.13", "3.10", "back to ROCm 6.3"),
        ("6.16.13", "10.0", None),
        ("6.19.14.31400000", "6.4.4", "back to ROCm 7.0"),
        ("7.99.1", "3.10", None),
        ("in-kernel", "3.10", None),
        ("", "3.10", None),
    ],
)
def test_driver_window(driver, release, warning):
    found = driver_warning(driver, Version.parse(release))
    assert warning in found if warning else found is None
