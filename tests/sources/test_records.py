import io
from types import SimpleNamespace

import pytest
from docker.errors import NotFound

from bisect_rocm.demo import Link, rocm_packages
from bisect_rocm.demo.packages import archive
from bisect_rocm.errors import Unavailable
from bisect_rocm.images.images import Image
from bisect_rocm.sources.image.image_contents import ImageFiles
from bisect_rocm.sources.image.unneeded_files import Unneeded
from bisect_rocm.store.store import Store

PREFIX = "/opt/rocm-3.9.0"


def image_contents(store, key, prefix, read):
    images = SimpleNamespace(read=lambda image, path: read(path), output=lambda image, script: "")
    return ImageFiles(store, images, Image(id=key, reference=key, prefix=prefix), Unneeded()).rocm()


def reader(files):
    def read(path):
        start = path.rindex("/") + 1
        below = {name[start:]: file for name, file in files.items() if f"{name}/".startswith(f"{path}/")}
        return io.BytesIO(archive(below)) if below else None

    return read


def test_an_image_is_read_once_and_its_links_stay_true(tmp_path):
    links = {
        "same.so": ("../hip/lib/a.so", "../hip/lib/a.so"),
        "absolute.so": (f"{PREFIX}/hip/lib/a.so", "../hip/lib/a.so"),
        "alias.so": ("../../rocm/hip/lib/a.so", "../hip/lib/a.so"),
        "sibling.so": ("../../amdgpu/lib/b.so", "/opt/amdgpu/lib/b.so"),
        "system.so": ("../../../usr/lib/c.so", "/usr/lib/c.so"),
        "rooted.so": ("/usr/lib/c.so", "/usr/lib/c.so"),
    }
    files = {
        f"{PREFIX}/hip/lib/a.so": b"a",
        **{f"{PREFIX}/lib/{name}": Link(written) for name, (written, _) in links.items()},
        "/var/lib/dpkg/status": b"Package: rocfft\nVersion: 1.0\n",
        "/var/lib/dpkg/info/rocfft.list": f"{PREFIX}/hip/lib/a.so\n".encode(),
    }
    store = Store(tmp_path)
    for read in (reader(files), None):
        contents = image_contents(store, "key", PREFIX, read)
        found = contents.fetch(contents.components)
        assert sorted(found["rocfft"]) == ["hip/lib/a.so", "lib/absolute.so", "lib/alias.so", "lib/same.so"]
        tree = found["rocfft"] | found["other-files"]
        assert {name: tree[f"lib/{name}"].link for name in links} == {
            n: kept for n, (_, kept) in links.items()
        }
        assert (contents.recorded, contents.prefixes, contents.keys(["rocfft"])) == (
            True,
            (PREFIX,),
            ["image-files:key"],
        )


def test_an_image_without_rocm_is_unavailable(tmp_path):
    with pytest.raises(Unavailable, match="no ROCm files"):
        image_contents(Store(tmp_path), "key", PREFIX, reader({}))


@pytest.mark.parametrize("records", [True, False])
def test_components_out_of_a_real_engine(tmp_path, engine, push_image, records):
    reference = push_image("sources/records", f"3.9-{records}", rocm_packages("3.9"), records=records)
    container = engine.client.containers.create(engine.client.images.pull(reference), network_mode="none")

    def read(path):
        try:
            return io.BytesIO(b"".join(container.get_archive(path)[0]))
        except NotFound:
            return None

    try:
        contents = image_contents(Store(tmp_path), reference, PREFIX, read)
    finally:
        container.remove()
    assert contents.recorded is records
    assert "lib/librocsparse.so" in contents.fetch(["rocsparse"])["rocsparse"]
    assert contents.components["rocsparse"].depends
