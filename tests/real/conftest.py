"""Fixtures for tests of real ROCm on a simulated GPU. tests/rig/README.md shows how to use them."""

import pytest

from tests.rig import packed, real_builds
from tests.rig.needs import need
from tests.rig.server import FileServer
from tests.rig.simulated_gpu import build_machine

# Each release is 300 MB, and a tarball or an image is read whole. So these two sources offer the least.
NEWEST_TWO = real_builds.VERSIONS[-2:]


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


@pytest.fixture(scope="session")
def dir_flags():
    """The flags for a hunt over all four builds, as side-by-side installs in AMD's layout."""
    releases = [f"--release={version}={packed.tree(version)}" for version in real_builds.VERSIONS]
    return ["--source", "dir", *releases]


@pytest.fixture(scope="session")
def apt_server(tmp_path_factory, gpg_key):
    with FileServer(packed.write_repository(tmp_path_factory.mktemp("real-apt"), gpg_key)) as server:
        yield server


@pytest.fixture(scope="session")
def apt_flags(apt_server, gpg_key):
    """The same from a signed repository. In a container it also takes --registry, for the base."""
    return ["--source", "apt", "--apt-url", apt_server.url, "--apt-key", gpg_key.public]


@pytest.fixture(scope="session")
def tarball_flags(tmp_path_factory):
    """The newest two builds from tarballs on a server."""
    folder, flags = tmp_path_factory.mktemp("real-tarballs"), ["--source", "tarball"]
    with FileServer(folder) as server:
        for version in NEWEST_TWO:
            tarball = packed.tarball(version)
            (folder / tarball.name).symlink_to(tarball)
            flags.append(f"--release={version}={server.url}/{tarball.name}")
        yield flags


@pytest.fixture(scope="session")
def image_flags(registry):
    """The newest two builds from images in the worker's registry."""
    for version in NEWEST_TWO:
        packed.push_image(registry, "real/dev-ubuntu-22.04", version)
    return ["--source", "image", "--image", "real/dev-ubuntu-22.04", "--registry", registry.host]


@pytest.fixture
def cli(cli, common_folder):
    """All these tests share one cache, so that a release is unpacked once in a run."""
    cli.env["BISECT_ROCM_CACHE"] = str(common_folder / "real-cache")
    return cli


@pytest.fixture
def reach(request):
    """reach(runner, source) starts what the pair needs, and gives the flags that lead to it."""

    def reach(runner, source=None):
        flags = request.getfixturevalue(f"{source}_flags") if source else []
        if runner == "docker":
            request.getfixturevalue("engine")
        if runner == "apptainer":
            need("apptainer")
        if runner != "host" and source != "image":
            return [*flags, "--registry", request.getfixturevalue("registry").host]
        return flags

    return reach
