"""AMD's real JAX plugin is read as pip reads it."""

import subprocess
import sys
from contextlib import closing

import pytest

from bisect_rocm.components.compare import gpu_code
from bisect_rocm.components.wheel_layout import component_in_site
from bisect_rocm.sources.wheel.wheel_downloads import WheelDownloads
from bisect_rocm.sources.wheel.wheel_indexes import WheelIndexes
from bisect_rocm.store.store import Store
from tests.rig.real_wheels import jax_plugin
from tests.rig.sources import context

pytestmark = pytest.mark.engine


def test_whole_and_by_ranges(outside_env, wheel_index, pypi, tmp_path):
    plugin, site = jax_plugin(outside_env), tmp_path / "site"
    command = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--target", site]
    command += [
        "--ignore-requires-python",
        "--python-version=3.12",
        "--platform=manylinux_2_27_x86_64",
        plugin.file,
    ]
    subprocess.run(command, check=True)
    pips_own = ("INSTALLER", "REQUESTED", "direct_url.json", "RECORD")
    files = (path for path in site.rglob("*") if path.is_file() and path.name not in pips_own)
    installed = {str(path.relative_to(site)): path.read_bytes() for path in files}

    index, mirror = wheel_index([plugin]), wheel_index([plugin], style="parent")
    with closing(Store(tmp_path / "cache")) as store:
        machine = context(store, gfx=("gfx1100",))
        pages, downloads = WheelIndexes(machine.http, machine.gfx), WheelDownloads(machine)
        whole, parts = (downloads.get(*pages.files([i.url], plugin.project)) for i in (index, mirror))
        stored = {p: store.path(e).read_bytes() for p, e in whole.manifest.items() if "RECORD" not in p}
        code = gpu_code(store, [whole.manifest])

    assert stored == installed
    assert parts.manifest == whole.manifest
    assert mirror.bytes_sent(".whl") < plugin.file.stat().st_size / 20
    assert {component_in_site(path) for path in whole.manifest} == {"jax"}
    assert [python for python in ("3.11", "3.12", "3.13") if whole.file.suits(python)] == ["3.12"]
    assert [str(need) for need in whole.requires if not need.marker] == ["jax-rocm7-pjrt==0.12.1"]
    (linalg,) = (each for each in code.values() if each.path.endswith("/_linalg.so"))
    assert {"gfx906", "gfx942", "gfx1100", "gfx1201"} <= set(linalg.targets)
