import itertools
import random

import pytest

from bisect_rocm.errors import Unavailable, UsageError
from bisect_rocm.journal.records import Release
from bisect_rocm.sources.image.image_source import ImageSource
from bisect_rocm.versions.version import Span, Version
from tests.rig.sources import context
from tests.sources.hub import Hub

EVERYTHING = Span()


@pytest.fixture
def hub():
    with Hub() as hub:
        yield hub


def listed(hub, tags, framework=None, gfx=(), span=EVERYTHING, **options):
    hub.tags = {repository: names.split() for repository, names in tags.items()}
    return ImageSource(context(framework=framework, gfx=gfx, registry=hub.host, **options)).releases(span)


def test_a_sweep_knows_an_image_by_its_digest(hub):
    hub.tags = {"me/app": ["6.0"]}
    hub.documents = {"me/app/manifests/6.0": ({}, {"Docker-Content-Digest": "sha256:" + "a" * 64})}
    source = ImageSource(context(image=f"{hub.host}/me/app"))
    assert [source.fingerprint(release) for release in source.releases(Span())] == ["sha256:" + "a" * 64]


def names(releases):
    return [release.location.rpartition("/")[2] for release in releases]


def test_a_release_is_a_pullable_reference_and_listing_fetches_no_manifest(hub):
    tags = {"rocm/pytorch": "latest rocm3.10_ubuntu18.04_py3.6_pytorch_1.7.0 rocm4.0_centos7_py3.6_pytorch"}
    assert listed(hub, tags, "torch", span=Span(high=Version.parse("3.10"))) == [
        Release(
            version="3.10.0",
            source="image",
            location=f"{hub.host}/rocm/pytorch:rocm3.10_ubuntu18.04_py3.6_pytorch_1.7.0",
            details={"os": "ubuntu18.04", "ubuntu": "18.04", "python": "3.6", "framework": "torch 1.7.0"},
        )
    ]
    assert hub.served == [("GET", "rocm/pytorch/tags/list")]


# The tags marked with + are the ones to choose.
CHOICES = {
    "the framework that lasts, not the newest": (
        "tensorflow",
        "+rocm3.9-tf2.1-dev rocm3.9-tf2.2-dev +rocm3.10-tf2.1-dev rocm3.10-tf2.3-dev rocm3.10-tf2.1-runtime",
    ),
    "the newest where all else is equal": ("tensorflow", "rocm5.0-tf2.9-dev +rocm5.0-tf2.10-dev"),
    "a later release decides an earlier one": (
        "torch",
        "+rocm6.0_ubuntu20.04_py3.9_pytorch_2.1.2 rocm6.0_ubuntu22.04_py3.10_pytorch_2.1.2 "
        "+rocm6.1_ubuntu20.04_py3.9_pytorch_2.1.2 rocm6.1_ubuntu22.04_py3.10_pytorch_2.1.2 "
        "+rocm6.2_ubuntu20.04_py3.9_pytorch_release_2.1.2",
    ),
    "no tag without the framework": (
        "torch",
        "+rocm3.5_py3.6_pytorch rocm3.5_py3.6_caffe2 rocm3.7_py3.6_caffe2 rocm3.8_py3.6",
    ),
    "staging and Python 2 only as a last resort": (
        "torch",
        "+rocm3.0_py2.7_pytorch rocm3.1_py2.7_pytorch +rocm3.1_py3.6_pytorch "
        "+rocm5.6_py3.9_pytorch_staging rocm5.7_py3.9_pytorch_staging +rocm5.7_py3.8_pytorch_2.0.1",
    ),
    "none for another GPU": (
        "vllm",
        "rocm6.2_mi300_vllm_0.6.4 rocm7.13.0_gfx950-dcgpu_vllm_0.19.1 +rocm7.13.0_gfx110X-all_vllm_0.19.1",
    ),
    "no release candidate": ("jax", "rocm7.0rc1-jax0.6.0 +rocm7.0-jax0.6.0 rocm7.1-beta-jax0.7.0"),
}


@pytest.mark.parametrize(("framework", "tags"), CHOICES.values(), ids=CHOICES)
def test_choice_of_tags(hub, framework, tags):
    repository = "pytorch" if framework == "torch" else framework
    releases = listed(hub, {f"rocm/{repository}": tags.replace("+", "")}, framework, ["gfx1100"])
    assert names(releases) == [f"{repository}:{tag[1:]}" for tag in tags.split() if tag[0] == "+"]


def test_no_other_choice_has_fewer_changes(hub):
    def changes(pythons):
        return sum(a != b for a, b in itertools.pairwise(pythons))

    rng = random.Random(3)
    for _ in range(25):
        offered = [rng.sample(["3.8", "3.9", "3.10", "3.11"], rng.randint(1, 3)) for _ in range(6)]
        tags = " ".join(f"rocm6.{n}-jax0.4.1-py{py}" for n, pythons in enumerate(offered) for py in pythons)
        chosen = [release.details["python"] for release in listed(hub, {"rocm/jax": tags}, "jax")]
        assert len(chosen) == 6
        assert changes(chosen) == min(map(changes, itertools.product(*offered)))


@pytest.mark.parametrize("scheme", ["Bearer", "Basic"])
def test_dev_images_span_repositories_and_prefer_those_with_libraries(hub, scheme):
    hub.scheme = scheme  # a missing repository is 401 with the first, and 404 with the second
    tags = {
        "rocm/dev-ubuntu-22.04": "6.1 6.1-complete 6.2-complete 6.3",
        "rocm/dev-ubuntu-24.04": "6.2-complete 6.3-complete 10.0.0-full",
        "rocm/dev-ubuntu-20.04": "6.0",
    }
    assert names(listed(hub, tags)) == [
        "dev-ubuntu-20.04:6.0",
        "dev-ubuntu-22.04:6.1-complete",
        "dev-ubuntu-24.04:6.2-complete",
        "dev-ubuntu-24.04:6.3-complete",
        "dev-ubuntu-24.04:10.0.0-full",
    ]


def test_image_names_a_repository_a_host_and_a_glob(hub):
    tags = {"me/app": "6.0-a 6.0-b 6.1-b"}
    assert names(listed(hub, tags, "torch", image="me/app:*-a")) == ["app:6.0-a"]
    source = ImageSource(context(image=f"{hub.host}/me/app"))
    assert [r.location for r in source.releases(Span())] == [f"{hub.host}/me/app:6.{n}-b" for n in (0, 1)]


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ("me/typo", "does not exist"),
        ("me/app:*-z", "no tag that names a ROCm release"),
        ("Me/App", "lower case"),
        ("me/app@sha256:0f", "not one digest"),
    ],
)
def test_a_wrong_image_is_a_usage_error(hub, image, message):
    with pytest.raises(UsageError, match=message):
        listed(hub, {"me/app": "6.0"}, image=image)


@pytest.mark.parametrize("framework", ["jax", None])
def test_a_registry_that_refuses_everything_is_not_taken_for_empty(hub, framework):
    with pytest.raises(Unavailable, match="docker login"):
        listed(hub, {}, framework)
