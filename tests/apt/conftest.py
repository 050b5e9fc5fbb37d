import pytest

from bisect_rocm.net.http import Http
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.sources.apt import AptSource
from bisect_rocm.store.store import Store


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

    def source(*, gfx=(), suites=(), **options):
        options = {"apt_url": (f"{server.url}/rocm/apt/",), "allow_unsigned": True} | options
        return AptSource(Options(**options), Store(tmp_path / "cache"), Http(), Progress(), gfx, suites)

    return source
