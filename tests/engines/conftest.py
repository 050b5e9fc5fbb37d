import os
from contextlib import ExitStack, closing

import pytest

from bisect_rocm.net.http import Http
from bisect_rocm.progress import Progress
from bisect_rocm.runners.docker import DockerRunner
from bisect_rocm.runners.runner import Access
from bisect_rocm.store.store import Store
from tests.engines.front import LARGE, Front
from tests.rig.needs import need, need_root
from tests.rig.podman import podman


class Heard(Progress):
    def __init__(self):
        self.lines = []
        self.say = self.warn = self.lines.append


@pytest.fixture
def heard():
    return Heard()


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "cache")) as store:
        yield store


@pytest.fixture
def docker(store, heard):
    """docker(**access) makes a runner for the engine that DOCKER_HOST names."""
    with ExitStack() as stack:

        def make(**access):
            runner = DockerRunner(Access(hunt="engines", **access), store, Http(), heard)
            stack.callback(runner.clear)
            return runner

        yield make


@pytest.fixture
def engine_of(request, monkeypatch):
    """engine_of(kind, registry) gives Docker or Podman, with DOCKER_HOST pointing at it."""
    with ExitStack() as stack:

        def start(kind, registry="127.0.0.1:1"):
            if kind != "podman":
                return request.getfixturevalue("engine")
            need_root()
            need("podman", "runc")
            engine = stack.enter_context(podman(registry))
            monkeypatch.setenv("DOCKER_HOST", engine.host)
            return engine

        yield start


@pytest.fixture
def behind_a_front(registry):
    """behind_a_front(faults, silently=) gives a Front, and its name for an image with a new layer."""
    with ExitStack() as stack:

        def make(*faults, **manner):
            front = stack.enter_context(Front(registry.host, *faults, **manner))
            registry.push_image("engines/large", "1", files={"/large": os.urandom(LARGE)})
            return front, f"{front.host}/engines/large:1"

        yield make
