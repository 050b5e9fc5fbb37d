import errno
import fcntl
import io
import json
import os
import random
import resource
import socket
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.parallel import parallel
from bisect_rocm.store import lease
from bisect_rocm.store.prune import drop, prune, usage
from bisect_rocm.store.store import Store
from tests.store.helpers import shown, stored


def keys(store):
    return [item.key for item in usage(store).items]


def save(store, key, files, age=0):
    store.save(key, stored(store, files), key)
    for path in store.record_files():
        if json.loads(path.read_text().splitlines()[0])["key"] == key:
            os.utime(path, (time.time() - age,) * 2)


def test_identical_content_is_stored_once_and_outlives_its_source(store, tmp_path):
    source = tmp_path / "lib.so"
    source.write_bytes(b"code")
    entry = store.add_file(source)
    store.save("a", {"x": entry, **stored(store, {"y": b"code"})}, "A", {"n": 1})
    source.write_bytes(b"edited")
    later = Store(store.root)
    assert shown(later, later.manifest("a")) == {"x": b"code", "y": b"code"}
    assert (usage(later).size, later.meta("a"), later.meta("b"), later.manifest("b")) == (
        4,
        {"n": 1},
        None,
        None,
    )
    assert store.path(entry).stat().st_mode & 0o777 == 0o444


def test_a_pipe_is_refused_and_not_waited_for(store, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(MachineError, match="not a regular file"):
        store.add_file(tmp_path / "pipe")


def test_format_1_opens(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        for member in archive:  # as a plain copy would, this loses modes and times
            if member.isfile():
                (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    store = Store(tmp_path)
    manifest = store.manifest("deb:example")
    assert shown(store, manifest) == {
        "lib/liba.so.1": b"library",
        "lib/liba.so": "liba.so.1",
        "bin/a": b"tool",
    }
    assert manifest["bin/a"].executable
    assert store.meta("deb:example") == {"prefixes": ["/opt/rocm-3.9.0"]}


def test_a_newer_format_is_refused_untouched(store):
    marker = next(store.root.rglob("format"))
    marker.write_text("2\n")
    with pytest.raises(UsageError, match=r"format 2.*BISECT_ROCM_CACHE"):
        Store(store.root)
    assert marker.read_text() == "2\n"


def test_the_users_own_files_in_the_folder_are_left_alone(tmp_path):
    names = ["format", "objects/ab/" + "ab" * 32, "records/x.json", "leases/0123456789ab/x", "tmp/x"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    store = Store(tmp_path)
    save(store, "a", {"x": b"1"})
    assert prune(store, 0, None) == 1
    assert [(tmp_path / name).read_text() for name in names] == ["mine"] * len(names)


def test_a_cache_that_is_a_file_names_the_fix(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(MachineError, match="BISECT_ROCM_CACHE"):
        Store(tmp_path / "file")


def test_a_torn_record_is_absent_wherever_it_is_torn(store):
    save(store, "a", {"x": b"1", "y": "x"})
    [path] = store.record_files()
    whole = path.read_bytes()
    for length in range(len(whole) - 1):
        path.write_bytes(whole[:length])
        assert store.manifest("a") is None


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk_names_the_fix(store, monkeypatch, code):
    def full(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "write", full)
    with pytest.raises(MachineError, match=r"No space.*cache --prune"):
        stored(store, {"x": b"1"})


def test_where_locks_are_local_another_nodes_command_lives_while_its_pulse_does(store, monkeypatch):
    monkeypatch.setattr(lease, "_BEAT", 0.01)
    save(store, "used", {"x": b"1"})
    with store.scratch() as folder:
        pulse = folder.parent / "host"
        os.utime(pulse, (0, 0))
        for _ in range(3000):
            if pulse.stat().st_mtime:
                break
            time.sleep(0.01)
        monkeypatch.setattr(fcntl, "flock", lambda *_: None)
        monkeypatch.setattr(socket, "gethostname", lambda: "another-node")
        prune(Store(store.root), 0, lambda _: False)
        assert folder.exists() and keys(store) == ["used"]
        tomorrow = time.time() + 86400
        monkeypatch.setattr(time, "time", lambda: tomorrow)
        prune(Store(store.root), 0, lambda _: False)
        assert not folder.exists() and keys(store) == []


def test_a_filesystem_without_locks_is_named(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(MachineError, match=r"has no file locks.*BISECT_ROCM_CACHE"):
        Store(tmp_path)


def test_a_new_file_does_not_look_long_unread(store):
    began = time.time()
    assert store.path(store.add_stream(io.BytesIO(b"new"))).stat().st_atime > began - 2


def test_a_write_that_fails_midway_leaves_nothing(store):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, before[1]))
    try:
        with pytest.raises(MachineError):
            store.add_stream(io.BytesIO(bytes(3 << 20)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert sum(path.stat().st_size for path in store.root.rglob("*") if path.is_file()) < 100


WRITER = """
import io, itertools, pathlib, sys
from bisect_rocm.store.store import Store
store = Store(pathlib.Path(sys.argv[1]))
with store.scratch() as folder:
    (folder / "tree").mkdir(0o500)
    print(folder, flush=True)
    for n in itertools.count():
        files = {str(i): store.add_stream(io.BytesIO(b"%d" % (n + i) * 9999)) for i in range(3)}
        store.save(str(n), files, "")
"""


def test_kill_9_leaves_only_whole_records_and_pruning_never_harms_a_live_writer(store):
    chance = random.Random(1)
    for _ in range(3):
        with subprocess.Popen([sys.executable, "-c", WRITER, store.root], stdout=subprocess.PIPE) as writer:
            try:
                scratch = Path(writer.stdout.readline().decode().strip())
                while len(store.record_files()) < 10 and writer.poll() is None:
                    prune(Store(store.root), 0, None)
                time.sleep(chance.random() / 100)
                assert scratch.exists()
            finally:
                writer.kill()
        later = Store(store.root)
        assert not scratch.exists()
        for n in range(len(keys(later))):
            assert shown(later, later.manifest(str(n))) == {str(i): b"%d" % (n + i) * 9999 for i in range(3)}
        prune(later, 0, None)
        assert usage(later).size == 0


def test_a_key_is_fetched_once_by_many_threads(store):
    fetches = []

    def fetch(n):
        own = store if n % 2 else Store(store.root)
        with own.lock("k"):
            if own.manifest("k") is None:
                fetches.append(n)
                time.sleep(0.02)
                own.save("k", stored(own, {"x": b"1"}), "")

    parallel(fetch, range(4))
    assert len(fetches) == 1


def test_drop_keeps_shared_files_and_those_not_yet_saved(store):
    save(store, "a", {"own": b"aaa", "shared": b"ss"})
    save(store, "b", {"shared": b"ss"})
    unsaved = stored(store, {"x": b"in flight"})
    assert drop(store, ["a", "never stored"]) == 3
    assert (keys(store), shown(store, store.manifest("b"))) == (["b"], {"shared": b"ss"})
    assert shown(store, unsaved) == {"x": b"in flight"}


def test_what_another_hunt_uses_stays_until_it_lets_go(store):
    save(store, "a", {"x": b"1"})
    other = Store(store.root)
    manifest = other.manifest("a")
    assert drop(store, ["a"]) == 0
    assert shown(other, manifest) == {"x": b"1"}
    drop(other, ["a"])
    assert keys(store) == []


@pytest.mark.parametrize(
    ("keep", "removable", "left"),
    [
        (1300, True, ["old", "image:1", "new", "used"]),
        (1299, True, ["image:1", "new", "used"]),
        (200, True, ["new", "used"]),
        (1100, False, ["image:1", "used"]),
        (0, True, []),
    ],
)
def test_prune_takes_the_least_recently_used_first(store, keep, removable, left):
    for key, age in (("used", 30), ("old", 20), ("new", -10)):
        save(store, key, {"x": key[0].encode() * 100}, age + 10)
    store.save("image:1", {}, "rocm/dev:3.9", {"image": "rocm/dev:3.9", "size": 1000})
    image = max(store.record_files(), key=lambda path: b"image:1" in path.read_bytes())
    os.utime(image, (time.time() - 20,) * 2)
    time.sleep(0.02)
    store.manifest("used")
    removed = []
    freed = prune(store, keep, lambda reference: removed.append(reference) or removable)
    assert (keys(store), freed) == (left, 1300 - usage(store).size)
    assert removed == (["rocm/dev:3.9"] if keep < 1200 else [])
