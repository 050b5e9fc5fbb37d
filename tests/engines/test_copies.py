"""What the component stage copies out of images, and the disk that this takes."""

import gzip
import hashlib
import io
import shutil
import tarfile

import pytest

from bisect_rocm.errors import MachineError
from bisect_rocm.sources.image.image_contents import ImageFiles
from bisect_rocm.sources.image.unneeded_files import Unneeded
from bisect_rocm.store import prune
from bisect_rocm.store.manifest import LEFT_OUT
from bisect_rocm.store.store import Store
from tests.rig.hunts import NAN, answer, releases

TENSILE = "lib/rocblas/library/TensileLibrary_"


@pytest.mark.parametrize(
    ("gfx", "path", "needed"),
    [
        ("gfx942", f"{TENSILE}lazy_gfx942.dat", True),
        ("gfx942", f"{TENSILE}lazy_gfx90a.dat", False),
        ("gfx942", f"{TENSILE}Type_HH_fallback.dat", True),
        ("gfx942", "lib/hipblaslt/library/gfx950/Kernels.so-000.hsaco", False),
        ("gfx942", "share/miopen/db/gfx942130.HIP.fdb.txt", True),
        ("gfx942", "share/miopen/db/gfx90a68.HIP.fdb.txt", False),
        ("gfx942", "include/ck/gfx90a.hpp", True),
        ("gfx90c", f"{TENSILE}gfx900.co", True),
        ("gfx1151", f"{TENSILE}gfx1100.co", True),
        ("gfx1151", f"{TENSILE}gfx11-generic.co", True),
        ("gfx1151", f"{TENSILE}gfx942-xnack-.co", False),
        ("gfx1250 gfx906", f"{TENSILE}gfx906.co", True),
        ("gfx9999x", f"{TENSILE}fallback.co", True),
        ("", f"{TENSILE}gfx942.co", True),
        ("", "lib/libdevice_gemm_operations.a", False),
        ("", "lib/llvm/lib/libLLVMCore.a", False),
        ("", "lib/llvm/lib/clang/19/lib/linux/libclang_rt.builtins-x86_64.a", True),
    ],
)
def test_which_files_a_framework_hunt_needs(gfx, path, needed):
    assert Unneeded.on(gfx.split(), builds=False)(path) != needed
    assert not Unneeded.on((), builds=True)(path)


def test_a_needed_link_gets_its_content_from_a_file_that_is_left_out(engine, docker, registry, store):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        for name in ("a_gfx803.co", "b_gfx803.co", "c_gfx803.co"):
            member = tarfile.TarInfo(f"opt/k/{name}")
            member.size = 100_000
            tar.addfile(member, io.BytesIO(name[0].encode() * member.size))
        for name, kind, target in (("a", tarfile.LNKTYPE, "opt/k/a"), ("b", tarfile.SYMTYPE, "/opt/k/b")):
            member = tarfile.TarInfo(f"opt/k/{name}_gfx942.co")
            member.type, member.linkname = kind, f"{target}_gfx803.co"
            tar.addfile(member)
    diff_id = f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"
    name = registry.push_layer("engines/links", "1", gzip.compress(layer.getvalue()), diff_id, ubuntu="22.04")
    images = docker().images
    files = ImageFiles(store, images, images.pull(name), Unneeded.on(["gfx942"], builds=True)).read_folder(
        "/opt/k"
    )
    assert files["c_gfx803.co"] == LEFT_OUT
    assert store.path(files["a_gfx942.co"]).read_bytes() == b"a" * 100_000
    assert store.path(files[files["b_gfx942.co"].link]).read_bytes() == b"b" * 100_000


def test_the_copies_are_counted_and_leave_out_other_gpus(hunt, engine, registry, monkeypatch):
    built = releases(("3.8", "3.9"), ("3.9", "code", {"rocblas": NAN}))
    for version, packages in built.items():
        sizes = {f"{TENSILE}gfx803.co": 1_000_000, f"{TENSILE}gfx942.co": 9_000_000}
        files = {f"/opt/rocm-{version}.0/{path}": bytes(size) for path, size in sizes.items()}
        registry.push_image("engines/tensorflow-copies", f"rocm{version}-tf2.3", packages, files=files)
    options = {"image": f"{registry.host}/engines/tensorflow-copies", "source": "image", "runner": "docker"}
    options |= {"deterministic": True, "gfx": "gfx803"}
    script = hunt.script("train.py", "import tensorflow\nprint('loss =', tensorflow.train())\n")
    cache, usage, free = hunt.folder / "cache", shutil.disk_usage, 1_500_000
    monkeypatch.setattr(
        shutil, "disk_usage", lambda p: usage(p)._replace(free=free) if p == cache else usage(p)
    )

    with pytest.raises(
        MachineError, match=f"Copying ROCm out of the images needs about 2.. MB .* {cache} has"
    ):
        hunt(None, "3.8", "3.9", script, **options)
    assert hunt.records("concluded")[-1]["finding"]["first_bad"] == "3.9.0"

    free = 5_000_000
    # The limit leaves room for the two images, and not for the copies. Neither image may go for them.
    options["disk_limit"] = str(prune.usage(Store(cache)).size + 500_000)
    assert answer(hunt(None, "3.8", "3.9", script, **options)) == ("found", "3.8.0", "3.9.0", ["rocblas"])
    assert prune.usage(Store(cache)).size <= int(options["disk_limit"])
