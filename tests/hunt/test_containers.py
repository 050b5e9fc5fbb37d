"""Hunts through a real engine, a real registry and a real signed repository."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bisect_rocm.demo import REPRODUCER, Library, Link, rocm_packages, story_packages
from bisect_rocm.demo.file_kinds import content
from tests.rig.cli import PROJECT
from tests.rig.frameworks import framework_files
from tests.rig.hunts import ABORT, NAN, THREE, answer, records, releases, transitions
from tests.rig.sysfs import fake_machine
from tests.rig.unprivileged import unprivileged

TRAIN = "import tensorflow as tf\nprint('started')\nprint('loss = %f' % tf.train())\n"
SITE = "/usr/local/lib/python3.11/dist-packages"


@pytest.fixture(autouse=True)
def no_container_is_left(engine):
    yield
    assert engine.client.api.containers(all=True) == []


@pytest.fixture
def images(push_image, registry, request):
    """images({version: packages}, {version: push options}) publishes them, and gives a hunt's options."""

    def publish(versions, special={}, **common):  # noqa: B006
        name = "team/tensorflow-" + request.node.name.lower().replace("[", "-").strip("]")
        for version, packages in versions.items():
            push_image(name, f"rocm{version}-tf2.3-dev", packages, **common | special.get(version, {}))
        return {"image": name, "registry": registry.host, "runner": "docker", "deterministic": True}

    return publish


def test_the_headline_command(cli, registry, push_image, story_repository):
    push_image("rocm/tensorflow", "rocm3.5-tf2.2-dev", rocm_packages("3.5"))
    for version in ("3.8", "3.10"):
        push_image("rocm/tensorflow", f"rocm{version}-tf2.3-dev", story_packages(version))
    (cli.cwd / "repro.py").write_text(TRAIN)
    where = ["--registry", registry.host, *story_repository.flags, "--gpu", "none", "--out", "hunt"]
    result = cli("run", "repro.py", "--good", "3.5.1", "--bad", "3.10", *where)
    assert answer(result.report) == ("found", "3.8.0", "3.9.0", ["rocsparse"]), result
    assert transitions(result.report) == [("3.7.0", "pass", "nan"), ("3.9.0", "nan", "abort")]
    assert result.code == 0
    assert "first bad 3.9.0, rocsparse" in result.stdout
    assert "over the image of 3.8.0" in result.stderr
    assert all(record["digest"].startswith("sha256:") for record in records(result.out, "prepared"))

    shell = cli("shell", "hunt", "bad", input="cat $ROCM_PATH/.info/version; python3 repro.py")
    assert (shell.code, shell.stdout.split()[0]) == (134, "3.9.0-1"), shell


@pytest.mark.parametrize("recorded", [True, False], ids=["dpkg", "plain"])
def test_components_from_images_alone(hunt, images, recorded):
    options = images(releases(("3.8", "3.9"), ("3.9", "code", {"rocblas": NAN})), records=recorded)
    report = hunt(None, "3.8", "3.9", hunt.script("train.py", TRAIN), source="image", **options)
    assert answer(report) == ("found", "3.8.0", "3.9.0", ["rocblas"])


def test_the_latest_release_is_sought_among_the_images_alone(hunt, images):
    options = images(releases(THREE, ("3.8", "code", {"rocblas": NAN})))
    script = hunt.script("train.py", TRAIN)
    report = hunt(None, "3.7", "3.8", script, check_latest=True, no_components=True, **options)
    assert report["latest"] == {"release": "3.9.0", "fails": False}


def test_an_image_without_records_is_compared_with_packages(hunt, images, publish):
    versions = releases(("3.8", "3.9"), ("3.9", "code", {"hip-rocclr": ABORT}))
    options = images({"3.8": versions["3.8"]}, records=False)
    report = hunt(publish(versions), "3.8", "3.9", hunt.script("train.py", TRAIN), **options)
    assert answer(report) == ("found", "3.8.0", "3.9.0", ["hip-rocclr"])


def test_a_framework_regression_blames_no_component(hunt, images, publish):
    versions = releases(THREE)
    broken = {
        "files": framework_files("tensorflow", "2.4.0", code="import os; os.abort()"),
        "framework": None,
    }
    options = images({v: versions[v] for v in ("3.7", "3.9")}, {"3.9": broken})
    report = hunt(publish(versions), "3.7", "3.9", hunt.script("train.py", TRAIN), **options)
    assert answer(report) == ("found", "3.8.0", "3.9.0", [])
    assert {"name": "tensorflow-rocm", "good": "2.3.0", "bad": "2.4.0"} in report["also_changed"]
    assert "base brings the failure" in report["reason"]


def test_a_framework_with_its_own_rocm_is_not_filled_in_or_blamed_on_the_tree(hunt, images, publish):
    versions = releases(THREE, ("3.9", "code", {"rocblas": NAN}))

    def wheel(version):
        libraries = {
            f"{SITE}/tensorflow/lib/{path.rpartition('/')[2].removesuffix('.0')}": content(file)
            for package in versions[version]
            for path, file in package.files.items()
            if ".so" in path and not isinstance(file, Link)
        }
        order = ["libhsa-runtime64.so.1", "libamd_comgr.so.1", "libamdhip64.so.3", "librocblas.so.0"]
        module = (
            f"import ctypes\nblas = [ctypes.CDLL('{SITE}/tensorflow/lib/' + name) for name in {order}][-1]\n"
            "ctypes.CDLL('librocrand.so.1')\n"  # one library from the tree proves nothing about the others
            "train = blas.rocblas_run\ntrain.restype = ctypes.c_double\n__version__ = '2.3.0'\n"
        )
        return {"files": libraries | {f"{SITE}/tensorflow/__init__.py": module.encode()}, "framework": None}

    options = images({v: versions[v] for v in ("3.7", "3.9")}, {v: wheel(v) for v in ("3.7", "3.9")})
    report = hunt(publish(versions), "3.7", "3.9", hunt.script("train.py", TRAIN), **options)
    assert answer(report) == ("range", "3.7.0", None, [])
    assert report["suspects"] == ["3.8.0", "3.9.0"]
    bundled = {c["name"]: c for c in hunt.records("concluded")[-1]["finding"]["bundled"]}
    assert bundled["librocblas.so.0"]["good"] != bundled["librocblas.so.0"]["bad"]


def test_a_release_is_not_blamed_for_the_later_image_that_it_ran_on(hunt, images, publish):
    versions = releases(THREE)
    picky = "import os\nif '3.7' not in open('/opt/rocm/.info/version').read(): ctypes.CDLL('libgone.so.1')"
    frameworks = {"3.7": picky, "3.9": "import os; os.abort()"}
    special = {v: {"files": framework_files("tensorflow", code=code)} for v, code in frameworks.items()}
    options = images({v: versions[v] for v in frameworks}, special, framework=None)
    report = hunt(
        publish(versions), "3.7", "3.9", hunt.script("train.py", TRAIN), no_components=True, **options
    )
    assert (report["status"], report["suspects"]) == ("range", ["3.8.0", "3.9.0"])


def test_a_filled_in_tree_does_not_hide_the_images_magma(hunt, images, publish):
    versions = releases(("3.7", "3.8"), ("3.8", "code", {"rocblas": NAN}))
    files = framework_files("tensorflow", code="ctypes.CDLL('/opt/rocm/magma/lib/libmagma.so')")
    files["/opt/rocm-3.7.0/magma/lib/libmagma.so"] = Library("", "libmagma.so")
    options = images({"3.7": versions["3.7"]}, files=files, framework=None)
    report = hunt(publish(versions), "3.7", "3.8", hunt.script("train.py", TRAIN), **options)
    assert answer(report) == ("found", "3.7.0", "3.8.0", ["rocblas"])


def test_the_base_gets_the_distributions_libraries_once(hunt, engine, registry, publish):
    repository = publish(releases(THREE, ("3.7-", "numa", True), ("3.9", "code", {"rocsparse": ABORT})))
    options = {"registry": registry.host, "runner": "auto", "deterministic": True}
    assert answer(hunt(repository, "3.7", "3.9", **options)) == ("found", "3.8.0", "3.9.0", ["rocsparse"])
    prepared = hunt.records("prepared")
    assert {(p["image"], *p["installed"]) for p in prepared} == {
        (f"{registry.host}/library/ubuntu:18.04", "g++", "libnuma1")
    }
    before = set(engine.client.api.images(quiet=True))
    assert hunt(repository, "3.7", "3.9", no_components=True, **options)["first_bad"] == "3.9.0"
    assert set(engine.client.api.images(quiet=True)) == before


def test_a_fixed_framework_has_only_its_rocm_changed(hunt, cli, engine, push_image, story_repository):
    base = "127.0.0.1:1/only/here:1"  # a name that no registry has
    engine.client.images.pull(push_image("team/fixed-tensorflow", "1", story_packages("3.10"))).tag(base)
    options = {
        "source": "apt",
        "base_image": base,
        "runner": "docker",
        "deterministic": True,
        "only_target": True,
    }
    report = hunt(story_repository, reproducer=hunt.script("train.py", TRAIN), **options)
    assert answer(report) == ("found", "3.8.0", "3.9.0", ["rocsparse"])
    assert {record["image"] for record in hunt.records("prepared")} == {base}
    assert cli("shell", hunt.out, "good", input="cat /opt/rocm/.info/version").stdout == "3.8.0-1\n"

    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "bisect_rocm", "shell", hunt.out, "bad"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, cwd=PROJECT) as shell:
        os.close(theirs)
        shown = b""
        while b"(ROCm 3.9.0, bad)" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, b"[ -t 0 ] && exit 7\n")
        assert shell.wait(60) == 7
    os.close(ours)


def test_devices_and_groups_reach_the_container(hunt, images, tmp_path, monkeypatch):
    machine = fake_machine(tmp_path / "machine", ["gfx803", "gfx906"], kfd_group=4401, render_group=4402)
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(machine))
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "9.0.6")
    versions = releases(("3.8", "3.9"), ("3.9", "gpu", False))
    options = images(versions, user="1234", entrypoint=["/bin/false"])
    look = (
        "echo >/dev/kfd && echo opened; ls /dev/dri; id -u; id -G; echo $HSA_OVERRIDE_GFX_VERSION\n"
        "df --output=size /dev/shm | tail -1; grep CapBnd /proc/self/status; rocminfo >/dev/null"
    )
    report = hunt(None, "3.8", "3.9", hunt.script("look.sh", look), source="image", **options | {"gpu": "1"})
    opened, nodes, user, groups, override, shared, capabilities = hunt.logs()[0].splitlines()
    assert (opened, nodes, user, override) == ("opened", "renderD129", "1234", "9.0.6")
    assert {"4401", "4402"} <= set(groups.split())
    assert int(shared) > 1_000_000
    assert not int(capabilities.split()[1], 16) & 1 << 21  # CAP_SYS_ADMIN, which privilege would bring
    # The script exits 0 on 3.9 too.
    assert (report["target"]["outcome"], report["components"]) == ("no_gpu", ["hsa-rocr"])


def test_the_interpreter_that_has_the_framework_is_found(hunt, images):
    module = framework_files("tensorflow")[f"{SITE}/tensorflow/__init__.py"]
    files = {
        "/opt/venv/pyvenv.cfg": b"home = /usr/bin\n",
        "/opt/venv/bin/python": Link("/usr/bin/python3"),
        "/opt/venv/lib/python3.11/site-packages/tensorflow/__init__.py": module,
    }
    options = images(releases(("3.8", "3.9"), ("3.9", "code", {"rocblas": NAN})), files=files, framework=None)
    script = hunt.script("train.py", TRAIN)
    assert (
        hunt(None, "3.8", "3.9", script, source="image", no_components=True, **options)["status"] == "found"
    )


def test_setup_mounts_network_artifacts_and_timeout(hunt, registry, publish, tmp_path):
    for name in ("data", "tally"):
        (tmp_path / name).mkdir()
    (tmp_path / "data/model").write_text("weights\n")
    script = (
        "installed; cat /data/model; touch /data/x $ROCM_PATH/x 2>&1 | grep -c Read-only; ls /sys/class/net\n"
        'echo kept >"$BISECT_ROCM_ARTIFACTS/note"; (setsid sleep 900 &); exec python3 train.py'
    )
    hunt.script("train.py", REPRODUCER.read_text())
    report = hunt(
        publish(releases(("3.8", "3.9"), ("3.9", "code", {"rocblas": "sleep(900);"}))),
        "3.8",
        "3.9",
        hunt.script("test.sh", script),
        runner="docker",
        registry=registry.host,
        setup="echo 'echo lasting' >/usr/bin/installed; chmod +x /usr/bin/installed; echo >>tally/n",
        mount=[f"{tmp_path}/data:/data", f"{tmp_path}/tally:tally:rw"],
        network="none",
        timeout="4s",
        confidence=0.9,
        no_components=True,
    )
    assert (report["first_bad"], report["target"]["outcome"]) == ("3.9.0", "hang")
    assert all(log.split()[:4] == ["lasting", "weights", "2", "lo"] for log in hunt.logs())
    assert len((tmp_path / "tally/n").read_text()) == 2 < report["runs"]
    assert (hunt.out / hunt.records("run")[0]["artifacts"] / "note").read_text() == "kept\n"


def test_a_vanished_image_is_untestable_but_stops_the_hunt_at_an_end(hunt, images, registry, cli):
    unique = ("3.8", "padding", {"rocfft": 77})  # a layer that the engine can't have from another test
    options = images(releases(THREE, unique, ("3.9", "code", {"rocblas": NAN})))
    registry.remove_layer(options["image"], "rocm3.8-tf2.3-dev")
    script = hunt.script("train.py", TRAIN)
    report = hunt(None, "3.7", "3.9", script, source="image", no_components=True, **options)
    assert (report["status"], report["suspects"]) == ("range", ["3.8.0", "3.9.0"])
    where = ["--source", "image", "--image", options["image"], "--registry", registry.host, "--gpu", "none"]
    result = cli("run", script, "--good", "3.8", "--bad", "3.9", *where, "--out", "hunt")
    assert result.code == 3
    assert "bisect-rocm resume hunt" in result.stderr


def test_pruning_removes_only_images_that_the_tool_pulled(hunt, cli, images, engine, registry):
    options = images(releases(THREE, ("3.9", "code", {"rocblas": NAN})))
    name = f"{registry.host}/{options['image']}"
    own = engine.client.images.pull(name, "rocm3.8-tf2.3-dev")
    hunt(None, "3.7", "3.9", hunt.script("train.py", TRAIN), source="image", no_components=True, **options)
    assert len(engine.client.images.list(name)) == 3
    cli("cache", "--prune", env={"BISECT_ROCM_CACHE": hunt.folder / "cache"})
    assert [image.id for image in engine.client.images.list(name)] == [own.id]


@pytest.mark.parametrize("blow", ["container", "engine", "kill -9", "ctrl-c"])
def test_a_blow_in_mid_run_is_no_evidence(cli, engine, registry, publish, tmp_path, blow):
    repository = publish(releases(("3.8", "3.9"), ("3.9", "code", {"rocblas": ABORT})))
    (cli.cwd / "train.py").write_text(REPRODUCER.read_text())
    (cli.cwd / "test.sh").write_text("mkdir /state/once 2>/dev/null && sleep 900\npython3 train.py")
    where = [*repository.flags, "--registry", registry.host, "--gpu", "none", "--out", "hunt"]
    options = ["--deterministic", "--no-components", "--mount", f"{tmp_path}:/state:rw"]
    cli.env["BISECT_ROCM_BACKOFF"] = 0.5  # an engine takes seconds to come back
    running = cli.start("run", "test.sh", "--good", "3.8", "--bad", "3.9", *where, *options)
    running.wait_until((tmp_path / "once").exists)
    if blow in ("container", "engine"):
        engine.restart() if blow == "engine" else engine.client.containers.list()[0].kill()
        result = running.wait()
    else:
        running.send(signal.SIGKILL if blow == "kill -9" else signal.SIGINT)
        stopped = running.wait()
        if blow == "ctrl-c":
            assert (stopped.code, engine.client.api.containers(all=True)) == (130, [])
        result = cli("resume", "hunt")
    assert result.report["first_bad"] == "3.9.0", result
    assert [run["outcome"]["name"] for run in records(result.out, "run")] == ["pass", "abort"]


def test_listing_fetches_no_manifest(cli, images, registry):
    options = images(releases(THREE))
    start = os.path.getsize(registry.log)
    result = cli(
        "releases", "--source", "image", "--image", options["image"], "--registry", registry.host, "--json"
    )
    assert [row["version"] for row in json.loads(result.stdout)] == ["3.7.0", "3.8.0", "3.9.0"]
    asked = registry.log.read_bytes()[start:]
    assert b"tags/list" in asked and b"GET /v2/" + options["image"].encode() + b"/manifests" not in asked


def test_an_estimate_looks_up_two_manifests(cli, images, registry):
    options = images(releases(("3.5.1", *THREE), ("3.5.1-", "padding", {"rocfft": 1_000_000})))
    start = os.path.getsize(registry.log)
    where = ["--source", "image", "--image", options["image"], "--registry", registry.host, "--gpu", "none"]
    result = cli("run", REPRODUCER, "--good", "3.5.1", "--bad", "3.9", *where, "--dry-run")
    assert result.code == 0 and "Expected download" in result.stderr
    assert registry.log.read_bytes()[start:].count(f'"GET /v2/{options["image"]}/manifests'.encode()) == 2


def test_a_user_without_root_can_read_and_remove_what_the_container_wrote(engine, registry, story_repository):
    script = (
        'umask 077; mkdir -p a/b "$HF_HOME/c" "$BISECT_ROCM_ARTIFACTS/d"; touch a/b/f "$HF_HOME/c/f"\n'
        'echo kept >"$BISECT_ROCM_ARTIFACTS/d/f"\n'
        "python3 -c \"import ctypes; ctypes.CDLL('librocsparse.so')\""
    )
    socket = Path(engine.host.removeprefix("unix://"))
    socket.parent.chmod(0o755)
    socket.chmod(0o666)
    with unprivileged() as (home, call):
        (home / "test.sh").write_text(script)
        shutil.copyfile(story_repository.key, home / "key")
        where = ["--registry", registry.host, "--apt-url", story_repository.url, "--apt-key", "key"]
        options = ["--gpu", "none", "--deterministic", "--out", "hunt"]
        result = call("run", "test.sh", "--good", "3.8", "--bad", "3.9", *where, *options)
        assert result.report["components"] == ["rocsparse"], result
        assert (home / "hunt/logs/0001-3.8.0.artifacts/d/f").read_text() == "kept\n"
        assert list(home.glob("cache/*/leases/*")) == []
