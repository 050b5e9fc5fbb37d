"""Fixtures for tests of real ROCm on a simulated GPU. tests/rig/README.md shows how to use them."""

import pytest

from tests.rig import real_builds
from tests.rig.needs import need
from tests.rig.simulated_gpu import build_machine


@pytest.fixture
def simulate(tmp_path_factory, monkeypatch):
    """simulate("gfx1201", ...) puts the test on a machine with these GPUs, and gives its SimulatedGpu."""
    need("cc", "/usr/include/linux/kfd_ioctl.h")

    def simulate(*targets):
        gpu = build_machine(tmp_path_factory.mktemp("machine"), *targets)
        monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(gpu.folder))
        return gpu

    return simulate


@pytest.fixture(scope="session")
def conda_flags():
    """The flags for a hunt over conda-forge's three prefixes, just as they are installed."""
    releases = [f"--release={version}={real_builds.conda_prefix(version)}" for version in real_builds.CONDA]
    return ["--source", "dir", *releases]
