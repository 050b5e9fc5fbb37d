import json
import shutil
import signal
from contextlib import closing
from pathlib import Path

import pytest

from bisect_rocm.demo import REPRODUCER
from bisect_rocm.errors import Unavailable
from bisect_rocm.net.http import Http
from bisect_rocm.progress import Progress
from bisect_rocm.runners.apptainer import ApptainerRunner
from bisect_rocm.runners.runner import Access
from bisect_rocm.store.store import Store
from tests.rig.hunts import answer, records
from tests.rig.needs import need
from tests.rig.sysfs import fake_machine
from tests.rig.unprivileged import unprivileged

FOUND = ("found", "3.7.0", "3.8.0", ["rocsparse"])
TRAIN = "import tensorflow\nprint('loss =', tensorflow.train())\n"


@pytest.fixture(autouse=True)
def program():
    need("apptainer")


def test_images_a_filled_in_release_and_a_component(cli, registry, gapped, three, tmp_path, leftovers):
    """With no engine and no --runner. Then what a run can see and do, on the images that were cached."""
    (tmp_path / "train.py").write_text(TRAIN)
    sources = ["--image", gapped, "--registry", registry.host, *three.flags]
    ends = ["--good", "3.7", "--bad", "3.9", "--deterministic"]
    result = cli("run", tmp_path / "train.py", *ends, *sources, "--gpu", "none", "--out", "hunt")
    assert answer(result.report) == FOUND
    assert records(result.out, "began")[0]["runner"] == "apptainer"
    assert ("3.8.0", "3.7.0") in {
        (r["stack"]["release"], r["stack"]["base"]) for r in records(result.out, "run")
    }
    assert all(record["digest"].startswith("sha256:") for record in records(result.out, "prepared"))
    assert leftovers(cli.cache) == []

    shell = cli("shell", "hunt", "bad", input='touch "$ROCM_PATH/x" /x; echo "$OF_IMAGE"; exit 4\n')
    assert (shell.code, shell.stdout, shell.stderr.count("Read-only file system")) == (4, "a b\n", 2)

    data, kept = tmp_path / "da,ta", tmp_path / "kept"
    for folder in (data, kept):
        folder.mkdir()
    (data / "file").write_text("mounted\n")
    (tmp_path / "look.sh").write_text(
        'echo "$OF_IMAGE|$OF_HOST|$(ls -A ~)|$ROCR_VISIBLE_DEVICES|$(grep -c : /proc/net/dev)"\n'
        "cat /data/file /etc/from-setup; touch /data/x 2>/dev/null; touch kept/x\n"
        f"ls {tmp_path} 2>/dev/null; ls /dev | wc -l >kept/devices\n"
        "python3 -c 'import tensorflow; tensorflow.train()'\n"
    )
    flags = ["--mount", f"{data}:/data", "--mount", f"{kept}:kept:rw", "--network", "none", "--gpu", "1"]
    flags += ["--setup", "echo installed >/etc/from-setup", "--env", "STANDIN_GPU=1", "--max-runs", "2"]
    machine = fake_machine(tmp_path / "machine", ("gfx803", "gfx803"))
    env = {"OF_HOST": "1", "APPTAINERENV_OF_HOST": "1", "BISECT_ROCM_SYSROOT": machine}
    pulls = registry.log.read_text().count("/blobs/")
    result = cli("run", tmp_path / "look.sh", *ends, *sources, *flags, "--out", "look", env=env)
    good = records(result.out, "run")[0]
    assert (result.out / good["log"]).read_text() == "a b|||1|1\nmounted\ninstalled\n"
    assert ((data / "x").exists(), (kept / "x").exists()) == (False, True)
    assert int((kept / "devices").read_text()) == len(list(Path("/dev").glob("[!.]*")))
    assert registry.log.read_text().count("/blobs/") == pulls

    (tmp_path / "wait.sh").write_text("touch kept/waiting; setsid sleep 600 & sleep 600\n")
    flags = ["--mount", f"{kept}:kept:rw", "--gpu", "none", "--out", "wait"]
    running = cli.start("run", tmp_path / "wait.sh", *ends, *sources, *flags)
    running.wait_until((kept / "waiting").exists)
    running.send(signal.SIGINT)
    assert running.wait().code == 130
    assert leftovers(cli.cache) == []

    images = [item for item in json.loads(cli("cache", "--json").stdout)["items"] if item["size"] > 10**7]
    assert sorted(item["label"].rpartition(":")[2] for item in images) == [
        "rocm3.7-tf2.3-dev",
        "rocm3.9-tf2.3-dev",
    ]
    assert json.loads(cli("cache", "--prune", "--json").stdout)["size"] == 0


def test_a_user_without_root_builds_a_base_and_hunts(registry, three, leftovers):
    need("setpriv")
    with unprivileged("unshare --map-root-user --mount true", "apptainer --version") as (home, cli):
        shutil.copyfile(three.key, home / "key")
        sources = ["--apt-url", three.url, "--apt-key", "key", "--registry", registry.host]
        flags = [
            "--runner",
            "apptainer",
            "--gpu",
            "none",
            "--deterministic",
            "--no-components",
            "--out",
            "hunt",
        ]
        result = cli("run", REPRODUCER, "--good", "3.7", "--bad", "3.9", *sources, *flags)
        assert answer(result.report) == (*FOUND[:3], [])
        assert "g++" in records(result.out, "prepared")[0]["installed"]
        assert leftovers(home / "cache") == []


def test_a_digest_that_is_gone_is_unavailable_and_not_retried(registry, tmp_path):
    with closing(Store(tmp_path)) as store:
        access, quiet = Access(hunt=tmp_path.name), Progress()
        runner = ApptainerRunner(access, store, Http(quiet), quiet, gpus=False, installs=False)
        with pytest.raises(Unavailable, match="can't be pulled"):
            runner.images.pull(f"{registry.host}/library/ubuntu:22.04", "sha256:" + "0" * 64)
