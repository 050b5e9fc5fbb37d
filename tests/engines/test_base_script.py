"""Where a base gets the distribution's packages when Ubuntu's own servers won't do."""

import hashlib
from pathlib import Path

import pytest

from bisect_rocm import stacks
from bisect_rocm.demo import Package
from bisect_rocm.demo.packages import deb, write_files

SCRIPT = Path(stacks.__file__).with_name("base.sh").read_text()


@pytest.mark.parametrize(
    ("served_by", "settings", "warned"),
    [
        ("old-releases.ubuntu.invalid/ubuntu", "strict=yes", False),
        ("mirror.invalid/u", "strict=yes; mirror=http://mirror.invalid/u/", False),
        (
            "archive.ubuntu.invalid/ubuntu",
            "echo 'deb http://dead.invalid ./' >/etc/apt/sources.list.d/a.list",
            True,
        ),
    ],
)
def test_repositories(
    engine, docker, registry, serve, heard, tmp_path, monkeypatch, served_by, settings, warned
):
    control, data = deb(Package("needed", files={"/needed": b""}))
    index = f"{control}Filename: ./n.deb\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"
    # As a proxy, the server finds each host's files in a folder of its name.
    write_files(tmp_path / "www/http:" / served_by, {"n.deb": data, "Packages": index.encode()})
    sources = b"deb [trusted=yes] http://archive.ubuntu.invalid/ubuntu ./\n"
    images = docker().images
    base = images.pull(registry.push_image("engines/moved", "1", files={"/etc/apt/sources.list": sources}))
    monkeypatch.setenv("http_proxy", serve(tmp_path / "www").url)
    script = SCRIPT.replace("ubuntu.com", "ubuntu.invalid").replace(r"ubuntu\.com", r"ubuntu\.invalid")
    assert images.derive(base, f"wanted=needed; {settings}\n{script}", []).installed == ("needed",)
    assert (
        any("may stay missing: needed." in line and "dead.invalid" in line for line in heard.lines) == warned
    )
