import pytest

from bisect_rocm.demo import write_tarballs, write_tree


@pytest.fixture
def source_options(publish, serve, tmp_path):
    """source_options(source, {version: packages}) offers the releases, and gives a hunt's options."""

    def offer(source, versions):
        if source == "apt":
            return {"repository": publish(versions)}
        if source == "tarball":
            return {"source": source, "tarball_index": serve(write_tarballs(tmp_path, versions)).url}
        return {"source": source, "release": {v: write_tree(tmp_path / v, p) for v, p in versions.items()}}

    return offer
