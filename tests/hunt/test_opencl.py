"""An OpenCL program finds the stack's runtime and no other, with ROCm's loader and with the system's."""

import signal
from pathlib import Path

import pytest

from bisect_rocm.demo import write_tree
from bisect_rocm.demo.packages import write_files
from bisect_rocm.versions.version import Version
from tests.rig.hunts import ABORT, answer
from tests.rig.needs import need
from tests.rig.opencl import REPRODUCER, with_opencl
from tests.rig.pasting import sides_of

SYSTEM_LOADER = "/usr/lib/x86_64-linux-gnu/libOpenCL.so.1"


def check(hunt, good, bad, **options):
    script = hunt.script("main.py", REPRODUCER)
    report = hunt(good=good, bad=bad, reproducer=script, deterministic=True, **options)
    ends = [str(Version.parse(end)) for end in (good, bad)]
    # The loader moved to another folder in 5.2, so no mix can leave it behind.
    group = ["rocm-opencl-icd-loader"] if (good, options.get("source")) == ("5.1", "dir") else []
    assert answer(report) == ("found", *ends, ["rocm-opencl", *group]), report["reason"]
    assert sides_of(hunt.out) == (ends, 128 + signal.SIGABRT)


@pytest.mark.parametrize(
    ("source", "good", "bad"),
    [
        ("apt", "3.3", "3.5"),
        ("apt", "6.1.5", "6.2"),
        ("dir", "5.1", "5.2"),
        ("dir", "6.1", "6.2"),
        ("tarball", "7.14", "10.0"),
    ],
)
def test_on_a_host_that_has_another_rocm(hunt, source_options, tmp_path, monkeypatch, source, good, bad):
    need(SYSTEM_LOADER, "curl", "dpkg-deb")
    other = write_tree(tmp_path / "host", with_opencl("7.0"))
    write_files(other, {"vendors/amdocl64.icd": f"{other}/lib/libamdocl64.so\n".encode()})
    monkeypatch.setenv("OCL_ICD_VENDORS", f"{other}/vendors/")
    versions = {good: with_opencl(good), bad: with_opencl(bad, ABORT)}
    check(hunt, good, bad, **source_options(source, versions))


@pytest.mark.parametrize(("good", "bad"), [("6.0", "6.1"), ("7.14", "10.0")])
def test_images_and_their_mixes(hunt, engine, registry, push_image, good, bad):
    """The images of 7.14 and later hold the runtime, but don't register it."""
    need(SYSTEM_LOADER, "docker")
    files = {SYSTEM_LOADER: Path(SYSTEM_LOADER).read_bytes()}
    if good == "6.0":
        files["/etc/OpenCL/vendors/amdocl64.icd"] = b"libamdocl64.so\n"
    for version, fault in ((good, ""), (bad, ABORT)):
        push_image("opencl/dev", version, with_opencl(version, fault), files=files, records=False)
    check(hunt, good, bad, source="image", image="opencl/dev", registry=registry.host, runner="docker")
