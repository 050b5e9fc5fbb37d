import random

import pytest

from bisect_rocm.sources.gpu_families import covers
from bisect_rocm.sources.image.tags import parse_tag
from bisect_rocm.versions.version import Version

# version | os | python | framework | GPU | variant
SHAPES = {
    "rocm-terminal:1.8.0": "1.8.0|||||",
    "dev-ubuntu-20.04:3.10": "3.10.0|ubuntu20.04||||",
    "dev-ubuntu-22.04:6.1.2-complete": "6.1.2|ubuntu22.04||||complete",
    "dev-centos-7:5.7": "5.7.0|centos7||||",
    "dev-ubuntu-24.04:7.14.1-full": "7.14.1|ubuntu24.04||||full",
    "dev-ubuntu-24.04:7.0-rc1": "7.0.0rc1|ubuntu24.04||||",
    "tensorflow:rocm2.6-ub18.04-tf1.14-python3": "2.6.0|ubuntu18.04|3|tensorflow1.14||",
    "tensorflow:rocm3.3-tf1.15-centos-mkl-dev": "3.3.0|centos||tensorflow1.15||mkl dev",
    "tensorflow:rocm6.2.2-py3.10-tf2.16.1-runtime": "6.2.2||3.10|tensorflow2.16.1||runtime",
    "pytorch:rocm3.8_ubuntu18.04_py3.6_pytorch": "3.8.0|ubuntu18.04|3.6|torch||",
    "pytorch:rocm3.8_ubuntu16.04_py2.7_caffe2": "3.8.0|ubuntu16.04|2.7|||caffe2",
    "pytorch:rocm4.2_centos7_py3.6_pytorch_1.8.1_apex": "4.2.0|centos7|3.6|torch1.8.1||apex",
    "pytorch:rocm6.0_ubuntu20.04_py3.9_pytorch_staging": "6.0.0|ubuntu20.04|3.9|torch||staging",
    "pytorch:rocm6.1.1_ubuntu22.04_py3.10_pytorch_release-2.2.1": "6.1.1|ubuntu22.04|3.10|torch2.2.1||",
    "pytorch:rocm10.1_ubuntu26.04_py3.14_pytorch_release_2.13.0": "10.1.0|ubuntu26.04|3.14|torch2.13.0||",
    "jax:rocm6.4-jax0.4.35-py3.12.7": "6.4.0||3.12.7|jax0.4.35||",
    "vllm:rocm6.4.1_vllm0.9.1_20250702": "6.4.1|||vllm0.9.1||20250702",
    "vllm:rocm6.2_mi300_py3.9_vllm_7abcdef": "6.2.0||3.9|vllm|mi300|7abcdef",
    "vllm:rocm7.12.0_gfx110X-all_py3.12-pytorch_2.9.1_vllm-0.16.0": "7.12.0||3.12|vllm0.16.0|gfx110x-all|",
    "app:2.4.0-rocm6.1": "6.1.0|||||2.4.0",
}


@pytest.mark.parametrize(("reference", "expected"), SHAPES.items())
def test_tag_shapes(reference, expected):
    tag = parse_tag(*f"rocm/{reference}".split(":"))
    framework = tag.framework + tag.framework_version
    assert (
        "|".join([str(tag.version), tag.os, tag.python, framework, tag.gpu, " ".join(tag.variant)])
        == expected
    )


@pytest.mark.parametrize(
    "name",
    [
        "latest",
        "gpg",
        "v25.5",
        "24.10-dev",
        "jaxlib-0.4.24-rocm600",
        "rocm7.0_preview_pytorch",
        "6.4-beta",
        "6",
    ],
)
def test_tags_that_name_no_release(name):
    assert parse_tag("rocm/pytorch", name) is None


def test_the_parts_of_a_tag_are_read_in_any_order_and_noise_never_crashes():
    rng = random.Random(2)
    for _ in range(1500):
        version = Version((rng.randint(1, 12), rng.randint(0, 20), rng.randint(0, 4)))
        words = rng.sample([f"rocm{version}", "ubuntu22.04", "py3.10", "pytorch_release_2.4.0", "dev"], 5)
        name = rng.choice("-_").join(words)
        tag = parse_tag("a/b", name)
        assert (tag.version, tag.os, tag.python) == (version, "ubuntu22.04", "3.10")
        assert (tag.framework_version, tag.variant) == ("2.4.0", ("dev",))
        noisy = "".join(rng.choice("9._-a\u0663") if rng.random() < 0.1 else char for char in name)
        tag = parse_tag("a/b", noisy)
        assert tag is None or tag.name == noisy


@pytest.mark.parametrize(
    ("family", "gfx", "expected"),
    [
        ("gfx110X-all", ["gfx1100", "gfx1102"], True),
        ("gfx110X-all", ["gfx1100", "gfx1151"], False),
        ("gfx94X-dcgpu", ["gfx942:sramecc+:xnack-"], True),
        ("gfx94X-dcgpu", ["gfx950"], False),
        ("gfx90X-dcgpu", ["gfx90a"], True),
        ("gfx90X-dcgpu", ["gfx90c"], False),
        ("gfx103X-dgpu", ["gfx1030", "gfx1034"], True),
        ("gfx103X-dgpu", ["gfx1030", "gfx1036"], False),
        ("gfx103X-igpu", ["gfx1035"], True),
        ("gfx103X-igpu", ["gfx1030"], False),
        ("instinct", ["gfx90c:xnack-"], False),
        ("gfx1151", ["gfx1150"], False),
        ("mi300", ["gfx942"], True),
        ("navi", ["gfx942"], False),
    ],
)
def test_families(family, gfx, expected):
    assert covers(family, gfx) is expected
