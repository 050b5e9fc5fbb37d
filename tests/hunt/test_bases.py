"""What a base gets, and which releases can run on an image."""

from dataclasses import replace

from bisect_rocm.demo import Library, Package, rocm_packages, write_single_repository
from tests.rig.frameworks import framework_files
from tests.rig.hunts import NAN, THREE, answer, releases


def test_amds_libdrm_comes_from_the_newest_release_that_asks_for_it(
    hunt, engine, registry, publish, serve, gpg_key, tmp_path
):
    first, *others = rocm_packages("7.2.4")
    asking = replace(first, depends=", ".join(filter(None, (first.depends, "libdrm-amdgpu-amdgpu1"))))
    classic = publish({"7.2.4": [asking, *others]}, suite="noble")
    libdrm = Package("libdrm-amdgpu-amdgpu1", files={"/opt/amdgpu/lib/marker": b""})
    companion = classic.server.folder / "graphics/7.2.4/ubuntu"
    write_single_repository(companion, [libdrm], suite="noble", key=gpg_key)
    write_single_repository(tmp_path, rocm_packages("7.14", code={"rocblas": NAN}), key=gpg_key)
    options = {"registry": registry.host, "runner": "docker", "deterministic": True, "no_components": True}
    hunt(classic, "7.2.4", "7.14", apt_url=[classic.url, serve(tmp_path).url], **options)
    assert ["libdrm-amdgpu-amdgpu1" in record["installed"] for record in hunt.records("prepared")] == [
        True
    ] * 2


def test_packages_count_over_an_image_whose_framework_loads_pips_amdsmi(
    hunt, engine, registry, push_image, publish
):
    copy = "/usr/local/lib/python3.11/dist-packages/amdsmi/libamd_smi.so"
    files = framework_files("tensorflow", code=f"ctypes.CDLL('{copy}')") | {
        copy: Library("", "libamd_smi.so")
    }
    versions = releases(THREE, ("3.8-", "code", {"rocblas": NAN}))
    for version in ("3.7", "3.9"):
        push_image("team/amdsmi", f"rocm{version}-tf2.3-dev", versions[version], files=files, framework=None)
    script = hunt.script("train.py", "import tensorflow as tf\nprint('loss = %f' % tf.train())\n")
    options = {"image": "team/amdsmi", "registry": registry.host, "runner": "docker", "deterministic": True}
    report = hunt(publish(versions), "3.7", "3.9", script, **options)
    assert answer(report) == ("found", "3.7.0", "3.8.0", ["rocblas"])
