"""`bisect-rocm workaround` after hunts in a real engine."""

import subprocess
import sys

import pytest

from bisect_rocm.demo import REPRODUCER
from tests.rig.hunts import ABORT, THREE, answer, releases

TRAIN = "import tensorflow as tf\nprint('loss = %f' % tf.train())\n"
BROKEN = releases(THREE, ("3.8-", "code", {"rocsparse": ABORT}))


@pytest.mark.parametrize("bad_end_has_an_image", [True, False])
def test_the_dockerfile_builds_an_image_that_works(
    cli, engine, registry, push_image, publish, bad_end_has_an_image
):
    name, tag = f"team/tensorflow-workaround-{bad_end_has_an_image}".lower(), "workaround-test"
    for version in THREE if bad_end_has_an_image else THREE[:2]:
        push_image(name, f"rocm{version}-tf2.3-dev", BROKEN[version], user="1234")
    (cli.cwd / "repro.py").write_text(TRAIN)
    where = ["--image", name, "--registry", registry.host, *publish(BROKEN).flags, "--gpu", "none"]
    hunt = cli("run", "repro.py", "--good", "3.7", "--bad", "3.9", *where, "--deterministic", "--out", "hunt")
    assert answer(hunt.report) == ("found", "3.7.0", "3.8.0", ["rocsparse"]), hunt
    images = set(engine.client.api.images(quiet=True, all=True))
    result = cli("workaround", "hunt", "--out", "my fix")
    assert "The workaround works: 3.9.0 with rocsparse from 3.7.0" in result.stdout, result
    assert f"docker build -t rocm-workaround '{result.out}'" in result.stdout
    assert set(engine.client.api.images(quiet=True, all=True)) == images
    assert engine.client.api.containers(all=True) == []
    if bad_end_has_an_image:
        assert all("rocsparse" in str(path) for path in (result.out / "rocm").rglob("*") if path.is_file())

    assert cli("cache", "--prune").code == 0
    engine.client.images.build(path=str(result.out), tag=tag, rm=True, network_mode="none")
    script = ["sh", "-c", 'id -u; cat /opt/rocm/.info/version; python3 -c "$0"', TRAIN]
    said = engine.client.containers.run(tag, script, network_mode="none", remove=True).decode().split("\n")
    engine.client.images.remove(tag)
    assert said[:2] == ["1234", "3.9.0-1"] and said[2].startswith("loss = ") and "nan" not in said[2]


def test_packages_that_ran_in_a_container_give_a_tree_for_the_host(cli, engine, registry, publish):
    where = ["--registry", registry.host, *publish(BROKEN).flags, "--gpu", "none", "--runner", "docker"]
    cli("run", REPRODUCER, "--good", "3.7", "--bad", "3.8", *where, "--deterministic", "--out", "hunt")
    result = cli("workaround", "hunt", "--out", "my fix")
    assert "The workaround works: 3.8.0 with rocsparse from 3.7.0" in result.stdout, result
    assert "ubuntu:18.04" in result.stdout and "not on this host" in " ".join(result.stdout.split())
    command = ["sh", "-c", '. "$0/activate" && exec "$@"', result.out, sys.executable, REPRODUCER]
    assert "loss = 0.1250" in subprocess.check_output(command, text=True)
