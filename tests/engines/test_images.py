"""Getting, reading and measuring images, in real engines."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from bisect_rocm.errors import MachineError, Transient
from bisect_rocm.images import docker_pull
from bisect_rocm.net.http import Http
from bisect_rocm.net.retry import ATTEMPTS, while_advancing
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.runners.apptainer import ApptainerRunner
from bisect_rocm.runners.runner import Access
from bisect_rocm.sources.listing import available
from bisect_rocm.store import prune
from bisect_rocm.store.store import Store
from tests.engines.front import LARGE, Front
from tests.rig.hunts import NAN, THREE, answer, releases
from tests.rig.needs import need

TRAIN = "import tensorflow\nprint('loss =', tensorflow.train())\n"


def test_images_in_the_engine_cost_nothing_and_serve_offline(hunt, engine, registry):
    built, name = releases(THREE, ("3.9", "code", {"rocblas": NAN})), "engines/tensorflow"
    for version, packages in built.items():
        for python in ("3.6", "3.7"):
            registry.push_image(name, f"rocm{version}-py{python}-tf2.3", packages, env={"PY": python})
    script = hunt.script("train.py", TRAIN)
    options = {"source": "image", "runner": "docker", "deterministic": True, "no_components": True}
    with Front(registry.host) as front:
        # The user has the bad end, with the Python that is not the favourite, under a name of their own.
        options["image"] = f"{front.host}/{name}"
        own = engine.client.images.pull(f"{registry.host}/{name}:rocm3.9-py3.6-tf2.3")
        own.tag(options["image"], "rocm3.9-py3.6-tf2.3")
        start = os.path.getsize(registry.log)
        assert answer(hunt(None, "3.7", "3.9", script, **options))[:3] == ("found", "3.8.0", "3.9.0")
        assert b"/manifests/rocm3.9" not in registry.log.read_bytes()[start:]
        assert all("py3.6" in record["image"] for record in hunt.records("prepared"))
    assert answer(hunt(None, "3.8", "3.9", script, **options))[:3] == ("found", "3.8.0", "3.9.0")
    listed = available(Options(source="image", image=options["image"]), Progress())
    assert {"3.8.0", "3.9.0"} <= {release.version for release in listed}

    # Offline, a release that is not in the engine stays a suspect.
    engine.client.images.pull(f"{registry.host}/{name}:rocm3.7-py3.6-tf2.3").tag(
        options["image"], "rocm3.7-py3.6-tf2.3"
    )
    for path in (hunt.folder / "cache").glob("*/records/*"):
        path.unlink()
    report = hunt(None, "3.7", "3.9", script, **options)
    assert (report["status"], report["suspects"]) == ("range", ["3.8.0", "3.9.0"])


def test_a_copy_that_is_given_up_frees_its_container(engine, docker, registry):
    images = docker().images
    stream = images.read(images.pull(f"{registry.host}/library/ubuntu:22.04"), "/usr")
    assert stream.read(1000).startswith(b"usr/")
    pool = ThreadPoolExecutor()
    pool.submit(stream.close).result(60)
    assert engine.client.api.containers(all=True) == []


@pytest.mark.parametrize("kind", ["docker", "podman"])
def test_a_stalled_pull_is_repeated(engine_of, docker, behind_a_front, heard, monkeypatch, kind):
    monkeypatch.setattr(docker_pull, "stall_time", lambda: 0.7)
    monkeypatch.setattr(docker_pull, "_SLOWEST_UNPACKING", 40e6)
    front, reference = behind_a_front(1, silently=True)
    engine_of(kind, front.host)
    images = docker().images
    assert images.output(images.pull(reference), "wc -c </large") == f"{LARGE}\n"
    assert f"The pull of {reference} has stalled" in heard.lines
    assert [image.digest for name, image in images.here().items() if name == reference] == [
        images.registries.digest(reference)
    ]


@pytest.mark.parametrize(("gains", "succeeds"), [([0, 0, 1] * 10, True), ([1] + [0] * ATTEMPTS, False)])
def test_only_attempts_without_progress_count(monkeypatch, gains, succeeds):
    monkeypatch.setenv("BISECT_ROCM_BACKOFF", "0")
    left, gained = list(gains), []

    def work():
        if left:
            gained.append(left.pop(0))
            raise Transient("cut")

    if succeeds:
        while_advancing(work, lambda: sum(gained))
    else:
        with pytest.raises(MachineError, match=f"tried {ATTEMPTS} times"):
            while_advancing(work, lambda: sum(gained))
    assert gained == gains


def test_apptainer_resumes_a_cut_layer(behind_a_front, tmp_path, heard):
    need("apptainer")
    front, reference = behind_a_front(99)
    with closing(Store(tmp_path / "a: b")) as store:
        runner = ApptainerRunner(Access(hunt="cut"), store, Http(), heard, gpus=False, installs=False)
        assert runner.images.output(runner.images.pull(reference), "wc -c </large") == f"{LARGE}\n"
        assert front.faults < 98 and front.sent < LARGE * 1.1
        assert [item.label for item in prune.usage(store).items if item.size] == [reference]
        runner.clear()


def test_layers_that_images_share_count_once(engine, docker, registry, store):
    images, sizes = docker().images, []
    for tag in "12":
        pulled = images.pull(registry.push_image("engines/shared", tag, files={"/own": os.urandom(100_000)}))
        sizes.append(prune.usage(store).size)
    assert sizes[0] == engine.client.images.get(pulled.id).attrs["Size"]
    assert sizes[1] - sizes[0] == 100_000
    store.close()
    assert prune.prune(store, sizes[0], images.remove) == 100_000


@pytest.mark.parametrize("where", ["shell", "config.json"])
def test_a_base_is_built_through_the_proxy_and_keeps_no_password(
    engine, docker, registry, tmp_path, monkeypatch, where
):
    proxy = "http://alice:s3cret's@127.0.0.1:1"
    # The helper is missing, which must not keep a public image from being pulled.
    config = {"credsStore": "absent"} | (
        {"proxies": {"default": {"httpProxy": proxy}}} if "." in where else {}
    )
    (tmp_path / "config.json").write_text(json.dumps(config))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    if where == "shell":
        monkeypatch.setenv("http_proxy", proxy)
    images = docker().images
    base = images.pull(registry.push_image("engines/proxied", where, env={"WHERE": where}))
    built = images.derive(base, 'echo "$http_proxy" | tr a-z A-Z >/seen; echo installed: x', [])
    assert images.output(built, "cat /seen; cat /.bisect* 2>/dev/null") == f"{proxy.upper()}\n"
    assert "s3cret" not in str(
        [engine.client.api.history(built.id), engine.client.api.inspect_image(built.id)]
    )
