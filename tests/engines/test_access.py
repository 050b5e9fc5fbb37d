"""Whether containers reach the cache and the GPU, and what the user is told where they don't."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from docker import ContextAPI

from bisect_rocm.errors import MachineError, Transient, UsageError
from bisect_rocm.images.docker_engine import connect, image_folder, is_rootless, proxies
from bisect_rocm.machine.gpus import choose_gpus
from bisect_rocm.options import Options
from bisect_rocm.options.docker_flags import parse_docker_flags
from bisect_rocm.options.validate import validate
from bisect_rocm.runners.runner import Place
from tests.rig.cli import PROJECT
from tests.rig.needs import need
from tests.rig.sysfs import fake_machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(fake_machine(tmp_path / "machine")))


def container_check(output):
    return next(f"{c['status']}: {c['message']}" for c in json.loads(output) if c["name"] == "container")


@pytest.mark.engine
@pytest.mark.parametrize("kind", ["docker", "podman", "apptainer"])
def test_doctor_tries_a_real_container(cli, engine_of, machine, story_repository, kind):
    engine, runner = engine_of(kind), kind.replace("podman", "docker")
    if kind == "apptainer":
        need(kind)
    before = set(engine.client.api.images(quiet=True))
    said = container_check(cli("doctor", "--runner", runner, *story_repository.flags, "--json").stdout)
    if runner == "docker":
        assert said == "ok: a trial container sees the cache and opens the GPU"
    elif not os.path.exists("/dev/kfd"):  # Apptainer gives a container the real /dev
        assert said.startswith("failed: A container can't open /dev/kfd: it is not there")
    assert (set(engine.client.api.images(quiet=True)), engine.client.api.containers(all=True)) == (before, [])


def test_a_cache_that_the_engine_cant_see_stops_a_hunt_before_a_large_pull(engine, registry, tmp_path):
    for version in ("3.8", "3.9"):
        registry.push_image("engines/unseen", version, files={"/own": os.urandom(1000)})
    (tmp_path / "cache").mkdir()
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', tmp_path / "cache"]
    start = "import bisect_rocm.cli as c, bisect_rocm.stacks.disk_space as d; d._LARGE = 1; c.main()"
    hunt = [
        "run",
        "--cmd",
        "true",
        "--good",
        "3.8",
        "--bad",
        "3.9",
        "--gpu",
        "none",
        "--out",
        tmp_path / "hunt",
    ]
    done = subprocess.run(
        [
            *hide,
            sys.executable,
            "-c",
            start,
            *hunt,
            "--source",
            "image",
            "--image",
            f"{registry.host}/engines/unseen",
        ],
        env=os.environ | {"BISECT_ROCM_CACHE": str(tmp_path / "cache")},
        cwd=PROJECT,
        capture_output=True,
        text=True,
    )
    said = " ".join(done.stderr.split())
    assert (
        done.returncode == 3 and "Set BISECT_ROCM_CACHE to a local folder" in said and "tried" not in said
    ), said
    assert engine.client.images.list(f"{registry.host}/engines/unseen") == []


def test_a_run_may_place_memory_and_a_killed_hunt_leaves_no_closed_folder(
    engine, docker, registry, machine, tmp_path
):
    runner, stack = docker(gpus=choose_gpus(None)), tmp_path / "stack"
    stack.mkdir()
    base = runner.images.pull(f"{registry.host}/library/ubuntu:22.04")
    session = runner.open(Place(base=base, tree=None, folder=stack, shared=stack))
    get_mempolicy = "import ctypes; print(ctypes.CDLL(None).syscall(239, 0, 0, 0, 0, 0))"
    (stack / "run.sh").write_text(f"mkdir -m 700 {session.folder}/closed; python3 -c '{get_mempolicy}'")
    session.execute(f"{session.folder}/run.sh", tmp_path / "log", 60)
    assert (tmp_path / "log").read_text() == subprocess.check_output(
        [sys.executable, "-c", get_mempolicy], text=True
    )

    gone = engine.client.events(
        until=int(time.time()) + 60, filters={"container": session.id, "event": "destroy"}
    )
    os.close(session.commands)
    os.close(session.alive)
    assert next(gone)
    assert (stack / "closed").stat().st_mode & 0o777 == 0o777


def test_docker_flags_reach_the_container(engine, docker, registry, tmp_path):
    flags = (
        "--ipc=host --cap-add SYS_PTRACE --ulimit nofile=99:100 --device /dev/zero:/dev/fabric --group-add 77"
    )
    runner = docker(docker_flags=parse_docker_flags(f"{flags} --security-opt seccomp=unconfined"))
    base = runner.images.pull(f"{registry.host}/library/ubuntu:22.04")
    place = Place(base=base, tree=None, folder=tmp_path, shared=tmp_path)
    (tmp_path / "run.sh").write_text(
        "readlink /proc/self/ns/ipc; ulimit -n; ls /dev/fabric; id -G\n"
        "grep -E 'CapEff|Seccomp:' /proc/self/status"
    )
    session = runner.open(place)
    session.execute(f"{session.folder}/run.sh", tmp_path / "log", 60)
    session.close()
    *seen, capabilities, seccomp = (tmp_path / "log").read_text().splitlines()
    assert seen == [os.readlink("/proc/self/ns/ipc"), "99", "/dev/fabric", "0 77"]
    assert int(capabilities.split()[1], 16) & 1 << 19
    assert seccomp in Path("/proc/self/status").read_text()
    with pytest.raises(MachineError, match="Check --docker-flags") as caught:
        docker(docker_flags=parse_docker_flags("--cap-add TYPO")).open(place)
    assert not isinstance(caught.value, Transient)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"docker_flags": "--privileged"}, "can't pass --privileged"),
        ({"docker_flags": "--ulimit"}, "such as memlock=-1"),
        ({"docker_flags": "--ipc 'host"}, "quotes"),
        ({"docker_flags": "--device=/dev/dri"}, "--gpu chooses"),
        ({"docker_flags": "--ipc host", "runner": "apptainer"}, "for Docker and Podman"),
        ({"ubuntu_mirror": "http://me:pw@mirror.example"}, "without a login"),
    ],
)
def test_bad_flags_and_mirrors(options, message):
    with pytest.raises(UsageError, match=message):
        validate(Options(**options))


def test_a_missing_engine_is_reported_at_once(cli, story_repository):
    hunt = ["run", "--cmd", "true", "--good", "3.8", "--bad", "3.9", "--gpu", "none", "--runner", "docker"]
    result = cli(*hunt, *story_repository.flags)
    assert result.code == 3 and "No container engine" in result.stderr and "tried" not in result.stderr


def test_the_address_of_a_docker_context_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text('{"currentContext": "mine"}')
    ContextAPI.create_context("mine", host=f"unix://{tmp_path}/mine.sock")
    monkeypatch.delenv("DOCKER_HOST")
    assert ContextAPI.get_current_context().Host.endswith(f"{tmp_path}/mine.sock")
    with pytest.raises(Transient, match=r"mine\.sock \(the context mine\)"):
        connect()


@pytest.mark.parametrize(
    ("info", "rootless"),
    [
        ({"Rootless": True, "SecurityOptions": ["name=seccomp"]}, True),  # Podman 4.3
        ({"SecurityOptions": ["name=rootless"]}, True),
        ({"Containerd": {"Address": "/var/run/docker/containerd/containerd.sock"}}, False),
    ],
)
def test_an_engine_with_a_containerd_of_its_own(tmp_path, monkeypatch, info, rootless):
    monkeypatch.setattr(os.path, "isdir", bool)
    store = {
        "DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]],
        "DockerRootDir": str(tmp_path),
    }
    assert (is_rootless(info), image_folder(store | info)) == (rootless, tmp_path)
    assert str(image_folder(store)) == "/var/lib/containerd"


@pytest.mark.parametrize(
    ("proxy", "network", "passed"),
    [
        ("http://proxy.example:3128", None, True),
        ("http://proxy.example:3128", "none", False),
        ("http://me:pw@127.0.0.1:3128", None, False),
        ("http://localhost:3128", "host", True),
    ],
)
def test_a_stack_gets_the_shells_proxy_where_it_can_reach_it(monkeypatch, proxy, network, passed):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, proxy)
    assert proxies(network).get("HTTPS_PROXY") == (proxy if passed else None)
