"""`commits --build` where a cluster's user has it: with no root, in Podman, or through Slurm."""

import json
import shutil
import subprocess

import pytest

from bisect_rocm.demo import REPRODUCER
from tests.commits.monorepo import FAULT, SPARSE, Repository
from tests.rig.hunts import ABORT, releases
from tests.rig.needs import need
from tests.rig.podman import podman
from tests.rig.unprivileged import NOBODY, unprivileged

HUNT = ["--good", "7.1.1", "--bad", "7.2", "--gpu", "none", "--deterministic", "--out", "hunt"]
LIB = '"$BISECT_ROCM_PREFIX/lib"'
BUILD = f"mkdir -m 700 {LIB} && cc -shared -fPIC -o {LIB}/librocsparse.so.0.1 {SPARSE}/sparse.c"
PACKAGES = releases(("7.1.1", "7.2"), ("7.2", "code", {"rocsparse": ABORT}))


@pytest.fixture(scope="session")
def images(registry, push_image):
    for version, packages in PACKAGES.items():
        push_image("cluster/commits", f"rocm{version}", packages, compiler=True)
    return ["--source", "image", "--image", "cluster/commits", "--registry", registry.host]


def history(folder):
    made = Repository().commit("rocm-7.1.1", {"VERSION": "7.1"}).fill("s1").commit("guilty", {FAULT: ABORT})
    return made.commit("rocm-7.2.0", {f"{SPARSE}/work.h": "/**/"}).write(folder / "git")


def guilty(cli, repository, *flags):
    out = cli("run", "train.py", *HUNT, *flags).out
    result = cli("commits", "hunt", "--repo", repository.folder, "--build", BUILD)
    assert result.code == 0, result
    return repository.names([json.loads((out / "report.json").read_text())["commits"]["first_bad"]])


def test_with_apptainer_and_no_root(images, leftovers):
    need("apptainer")
    with unprivileged("unshare --map-root-user --mount true", "apptainer --version") as (home, cli):
        shutil.copyfile(REPRODUCER, home / "train.py")
        repository = history(home)
        subprocess.run(["chown", "-R", str(NOBODY), repository.folder], check=True)
        assert guilty(cli, repository, *images, "--runner", "apptainer") == ["guilty"]
        assert leftovers(home / "cache") == []


def test_in_podman(cli, registry, images, leftovers):
    need("podman", "runc")
    shutil.copyfile(REPRODUCER, cli.cwd / "train.py")
    with podman(registry.host) as engine:
        cli.env |= {"DOCKER_HOST": engine.host}
        assert guilty(cli, history(cli.cwd), *images, "--runner", "docker", "--network", "none") == ["guilty"]
        assert engine.client.containers.list(all=True) == leftovers(cli.cache) == []


@pytest.mark.engine
def test_through_slurm(cli, cluster, publish):
    shutil.copyfile(REPRODUCER, cli.cwd / "train.py")
    flags = ["--slurm", "--runner", "host", *publish(PACKAGES).flags]
    assert guilty(cli, history(cli.cwd), *flags) == ["guilty"]
