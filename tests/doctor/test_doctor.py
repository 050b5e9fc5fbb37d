import json
import re
import shutil
import threading

import pytest

from bisect_rocm.doctor.machine_checks import examine
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from tests.rig.hunts import releases
from tests.rig.server import Fault
from tests.rig.sysfs import FakeGpu, fake_machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A healthy one, with ample disk and a driver that supports ROCm 6.0 to 7.0."""
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(fake_machine(tmp_path / "machine", driver="6.8.5")))
    free(monkeypatch, 500e9)
    return tmp_path / "machine"


def free(monkeypatch, size):
    usage = shutil.disk_usage("/")._replace(free=size)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


@pytest.fixture
def troubles(machine, story_repository):
    def troubles(**options):
        usual = {"apt_url": (story_repository.url,), "apt_key": (story_repository.key,), "runner": "host"}
        checks = examine(Options(**usual | options), Progress())
        assert {"driver", "gpu", "permissions", "engine", "gpgv", "cache", "support"} <= {
            c.name for c in checks
        }
        return {c.name: f"{c.status}: {c.message}" for c in checks if c.status in ("warning", "failed")}

    return troubles


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"support": "3.10.0 may still work"}),
        ({"good": "3.7", "bad": "3.8"}, {"support": "3.7.0 may still work"}),
        ({"gpu": "none"}, {}),
        ({"gpu": "none", "good": "3.7", "bad": "4.0"}, {"releases": "--bad 4.0: ROCm 4.0.0 exists, but"}),
        ({"gpu": "none", "runner": "auto"}, {"engine": "warning: No container engine"}),
        ({"gpu": "none", "runner": "docker"}, {"engine": "failed: No container engine"}),
        ({"gpu": "none", "apt_key": ()}, {"apt": "--apt-key"}),
        ({"gpu": "3", "apt_key": ("absent",)}, {"gpu": "There is no GPU 3", "apt": "Can't read --apt-key"}),
    ],
)
def test_options(troubles, options, expected):
    found = troubles(**options)
    assert found.keys() == expected.keys(), found
    assert all(expected[name] in found[name] for name in found), found


@pytest.mark.parametrize(
    ("gfx", "override", "ends", "warned"),
    [
        ("gfx1201", "", ("6.0.2", "6.3.3"), ["6.0.2 does not know gfx1201"]),
        ("gfx1201", "11.0.0", ("6.0.2", "6.3.3"), []),
        ("gfx1201", "", ("6.3.3", "7.2.4"), []),
        ("gfx950", "", ("6.3.3", "6.0.2"), ["6.0.2 does not know gfx950", "6.3.3 does not know gfx950"]),
        ("gfx803", "", ("6.3.3", "7.2.4"), ["7.2.4 no longer starts on gfx803"]),
    ],
)
def test_an_end_that_does_not_know_the_gpu(
    troubles, publish, tmp_path, monkeypatch, gfx, override, ends, warned
):
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(fake_machine(tmp_path / "other", [FakeGpu(gfx)])))
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", override)
    repository = publish(releases(ends))
    found = troubles(good=ends[0], bad=ends[1], apt_url=(repository.url,), apt_key=(repository.key,))
    said = found.get("runtime", "")
    assert said.startswith("warning") == bool(warned)
    assert re.findall(r"\S+ (?:does not know|no longer starts on) \w+", said) == warned


def test_every_fault_is_reported_at_once(troubles, machine, monkeypatch, tmp_path):
    shutil.rmtree(machine / "sys/module")
    (machine / "dev/kfd").unlink()
    (tmp_path / "file").touch()
    monkeypatch.setenv("BISECT_ROCM_CACHE", str(tmp_path / "file"))
    monkeypatch.setenv("PATH", str(tmp_path))
    fixes = {
        "driver": "modprobe",
        "gpu": "modprobe",
        "gpgv": "Install",
        "cache": "BISECT_ROCM_CACHE",
        "apt": "gpgv",
    }
    found = troubles()
    assert found.keys() == fixes.keys()
    assert all(found[name].startswith("failed") and fix in found[name] for name, fix in fixes.items()), found


def test_a_device_that_does_not_open(troubles, machine):
    (machine / "dev/kfd").unlink()
    (machine / "dev/kfd").mkdir()  # even root can't open this for writing
    assert troubles()["permissions"].startswith("failed: Can't open /dev/kfd")


@pytest.mark.parametrize(("size", "status"), [(20e9, "warning"), (1e9, "failed")])
def test_little_disk(troubles, monkeypatch, size, status):
    free(monkeypatch, size)
    assert troubles()["cache"].startswith(status)


def test_a_failing_source_is_asked_once_and_a_silent_one_is_given_up(troubles, story_repository):
    server, over = story_repository.server, threading.Event()
    server.fault = lambda _: Fault(status=503)
    assert "503" in troubles()["apt"]
    assert len(server.requests) == 1
    server.fault = lambda _: over.wait(60) and None
    assert "stalled" in troubles()["apt"]
    over.set()


def test_the_exit_code_and_the_output(cli, machine, story_repository):
    warned = cli("doctor", *story_repository.flags)
    assert warned.code == 0 and "WARNING  support" in warned.stdout and "(gfx803)" in warned.stdout, warned
    failed = cli("doctor", *story_repository.flags, "--runner", "docker", "--json")
    assert failed.code == 3
    assert [check["name"] for check in json.loads(failed.stdout) if check["status"] == "failed"] == ["engine"]


def test_all_is_well_with_an_engine_and_a_registry(troubles, engine, registry):
    registry.push_image("rocm/doctor", "6.2")
    assert troubles(runner="auto", registry=registry.host, gpu="none") == {}
    images = {"runner": "auto", "registry": registry.host, "apt_url": ()}
    assert troubles(image="rocm/doctor", **images) == {}
    assert troubles(image="rocm/absent", **images)["image"].startswith("failed")
