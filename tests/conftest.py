"""The fixtures that all tests share. tests/rig/README.md shows how to use them."""

import gc
import os
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from bisect_rocm.demo import STORY, file_kinds, story_packages, write_repository
from bisect_rocm.demo import publish as publishing
from bisect_rocm.sources.folder import folder_source
from tests.rig import compiled_once, daemons, guard, host_packages
from tests.rig.cli import Cli
from tests.rig.hunts import PATH, Hunter
from tests.rig.images import Registry
from tests.rig.needs import need, need_root, only_in_ci
from tests.rig.quick_python import put_python
from tests.rig.rootfs import base_files
from tests.rig.server import FileServer
from tests.rig.wheel_index import WheelIndex, pip_variables
from tests.rig.wheels import user_wheels


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"dockerd", "registry", "simulate"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.engine)


def pytest_configure(config):
    gc.set_threshold(20_000)  # with the default, collecting garbage takes a fifteenth of the time
    if not hasattr(config, "workerinput"):
        folder = TemporaryDirectory(prefix="bisect-rocm-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ[compiled_once.VARIABLE] = folder.name


@pytest.fixture(scope="session")
def common_folder():
    """A folder that all workers share, and that goes when the run ends."""
    return Path(os.environ[compiled_once.VARIABLE])


@pytest.fixture(scope="session", autouse=True)
def trap(tmp_path_factory, common_folder):
    """Shuts the tests off from the network, and from the user's engine, logins and cache."""
    folder = tmp_path_factory.mktemp("user")
    with guard.Trap() as trap, pytest.MonkeyPatch.context() as patch:
        variables = trap.variables() | {
            "DOCKER_HOST": f"unix://{folder}/no-engine.sock",
            "DOCKER_CONFIG": str(folder),
            "BISECT_ROCM_CACHE": str(folder / "cache"),
            "BISECT_ROCM_BACKOFF": "0.01",
            "PATH": f"{put_python(common_folder)}:{compiled_once.put_cc(common_folder)}:{PATH}",
        }
        for name, value in variables.items():
            patch.setenv(name, value)
        for name in ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "HSA_OVERRIDE_GFX_VERSION"):
            patch.delenv(name, raising=False)
        yield trap


@pytest.fixture(autouse=True)
def stay_on_loopback(trap):
    yield
    if caught := trap.drain():
        pytest.fail(f"the test tried to leave loopback: {caught}", pytrace=False)


@pytest.fixture(scope="session", autouse=True)
def spare_repeated_work(trap):
    """Most scenarios share most of their packages, and many a signed index."""
    built, build = {}, publishing.deb

    def remembered(package):
        if package.padding:
            return build(package)
        return built.get(repr(package)) or built.setdefault(repr(package), build(package))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(publishing, "deb", remembered)
        patch.setattr(file_kinds, "_compile", compiled_once.stand_in)
        patch.setattr(publishing.Key, "sign", cache(publishing.Key.sign))
        patch.setattr(folder_source, "dpkg_packages", host_packages.dpkg_packages)
        yield


@pytest.fixture
def outside_env():
    """The environment without the guard, for a test that installs packages."""
    only_in_ci("it installs packages from the network")
    return guard.OUTSIDE | {"PIP_COMPILE": "0"}  # most of what is installed is never imported


@pytest.fixture
def cli(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("cli"))
    yield cli
    cli.close()


@pytest.fixture
def hunt(tmp_path_factory, monkeypatch):
    """hunt(repository, good, bad, **options) gives the report of a hunt on the host, with no GPU."""
    folder = tmp_path_factory.mktemp("hunts")
    monkeypatch.setenv("BISECT_ROCM_CACHE", str(folder / "cache"))
    return Hunter(folder)


@pytest.fixture
def serve():
    """serve(folder, listing=, bandwidth=, fault=) starts a FileServer that ends with the test."""
    with ExitStack() as stack:
        yield lambda folder, **options: stack.enter_context(FileServer(folder, **options))


@pytest.fixture
def wheel_index(tmp_path_factory):
    """wheel_index(wheels, style=, bandwidth=, fault=) starts a WheelIndex that ends with the test."""
    with ExitStack() as stack:
        yield lambda *wheels, **options: stack.enter_context(
            WheelIndex(tmp_path_factory.mktemp("index"), *wheels, **options)
        )


@pytest.fixture
def pypi(wheel_index, monkeypatch):
    """An index of the user's ordinary packages, with pip's variables pointing at it."""
    index = wheel_index(user_wheels(), style="parent")
    for name, value in pip_variables(index).items():
        monkeypatch.setenv(name, value)
    return index


@pytest.fixture(scope="session")
def gpg_key():
    need("gpg", "gpgv", "gpg-agent")
    with daemons.signing_key() as key:
        yield key


@dataclass(frozen=True)
class Repository:
    server: FileServer
    key: str  # the public key's file

    @property
    def url(self):
        return self.server.url

    @property
    def flags(self):
        return ["--apt-url", self.url, "--apt-key", self.key]


@pytest.fixture(scope="session")
def story_folder(tmp_path_factory, gpg_key):
    """The signed repository of the demo's story. It is shared, so leave it as it is."""
    releases = {version: story_packages(version) for version in STORY}
    return write_repository(tmp_path_factory.mktemp("story"), releases, key=gpg_key)


@pytest.fixture
def story_repository(story_folder, gpg_key, serve):
    return Repository(serve(story_folder), str(gpg_key.public))


@pytest.fixture
def publish(tmp_path_factory, gpg_key, serve):
    """publish({version: packages}) signs and serves a new repository; with `to=` it adds to that one."""

    def publish(releases, *, suite="xenial", to=None):
        served = to or Repository(serve(tmp_path_factory.mktemp("apt")), str(gpg_key.public))
        write_repository(served.server.folder, releases, suite=suite, key=gpg_key)
        return served

    return publish


@pytest.fixture(scope="session")
def dockerd(trap):
    need_root()
    need("dockerd")
    with daemons.dockerd() as engine:
        yield engine


@pytest.fixture
def engine(dockerd, monkeypatch):
    """This worker's real engine, with DOCKER_HOST pointing at it."""
    monkeypatch.setenv("DOCKER_HOST", dockerd.host)
    return dockerd


@pytest.fixture(scope="session")
def registry(trap):
    need_root()
    need("docker-registry", "mmdebstrap", "dpkg")
    with daemons.docker_registry() as (host, log):
        yield Registry(host, log, base_files())


@pytest.fixture(scope="session")
def push_image(registry):
    return registry.push_image
