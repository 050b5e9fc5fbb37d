import pytest

from bisect_rocm.sources.apt.apt_source import AptSource
from bisect_rocm.store.store import Store
from tests.rig.sources import context


@pytest.fixture
def www(tmp_path):
    (tmp_path / "www").mkdir()
    return tmp_path / "www"


@pytest.fixture
def server(serve, www):
    return serve(www)


@pytest.fixture
def source(tmp_path, server):
    """Makes a new source on one cache. By default it reads /rocm/apt, unsigned."""

    def source(*, gfx=(), **options):
        options = {"apt_url": (f"{server.url}/rocm/apt/",), "allow_unsigned": True} | options
        return AptSource(context(Store(tmp_path / "cache"), gfx=gfx, **options))

    return source
