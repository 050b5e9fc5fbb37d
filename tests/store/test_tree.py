import errno
import os
import random

import pytest

from bisect_rocm.errors import MachineError, Transient
from bisect_rocm.store.merge import merge, overlay
from bisect_rocm.store.tree import compose, damaged
from tests.store.helpers import on_disk, shown, stored


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([{"a": b"1"}, {"a": b"2"}], {"a": b"2"}),
        ([{"a": b"1"}, {"a/b": b"2"}], {"a/b": b"2"}),
        ([{"a/b/c": b"1"}, {"a": b"2"}], {"a": b"2"}),
        ([{"llvm": "lib/llvm"}, {"llvm/x": b"1"}], {"llvm": "lib/llvm", "lib/llvm/x": b"1"}),
        ([{"llvm": "lib/llvm"}, {"llvm/x": "../y"}], {"llvm": "lib/llvm", "lib/llvm/x": "../../y"}),
        (
            [{"llvm/x": b"1", "llvm/y": b"2"}, {"lib/llvm/x": b"3", "llvm": "lib/llvm"}],
            {"llvm": "lib/llvm", "lib/llvm/x": b"3", "lib/llvm/y": b"2"},
        ),
        ([{"a": "b", "b": "a"}, {"a/x": b"1"}], {"a/x": b"1", "b": "a"}),
        ([{"hip/bin/hipcc": b"1"}], {"hip/bin/hipcc": b"1", "bin/hipcc": "../hip/bin/hipcc"}),
        (
            [{"hip/lib/libh.so.3.9": b"1"}],
            {
                "hip/lib/libh.so.3.9": b"1",
                "hip/lib/libh.so.3": "libh.so.3.9",
                "lib/libh.so.3.9": "../hip/lib/libh.so.3.9",
                "lib/libh.so.3": "../hip/lib/libh.so.3",
            },
        ),
        ([{"lib/libh.so": b"1"}, {"hip/lib/libh.so": b"2"}], {"lib/libh.so": b"1", "hip/lib/libh.so": b"2"}),
        (
            [{"llvm/bin/clang": b"1", "hip/lib/libh.so": "gone"}],
            {"llvm/bin/clang": b"1", "hip/lib/libh.so": "gone"},
        ),
        (
            [{"llvm/bin/amdclang": b"1", "bin/amdclang": "amdllvm"}],
            {"llvm/bin/amdclang": b"1", "bin/amdclang": "../llvm/bin/amdclang"},
        ),
    ],
)
def test_merge(store, layers, expected):
    assert shown(store, merge(stored(store, layer) for layer in layers)) == expected


@pytest.mark.parametrize("private", [False, True])
def test_any_tree_becomes_any_other_and_nothing_outside_changes(store, tmp_path, private):
    chance = random.Random(5)
    tree, outside = tmp_path / "tree", tmp_path / "outside"
    outside.mkdir()
    (outside / "a").write_bytes(b"mine")
    tree.mkdir()
    inode = tree.stat().st_ino
    values = [b"1", b"2", "a", "b/a", "..", ".", "../b", "../outside", str(outside), str(outside / "a")]
    entries = list(stored(store, dict(enumerate(values))).values())
    for _ in range(200):
        paths = ["/".join(chance.choices("ab", k=chance.randint(1, 3))) for _ in range(chance.randrange(7))]
        manifest = {path: chance.choice(entries) for path in paths}
        compose(store, manifest, tree, private=private)
        assert on_disk(tree) == shown(store, overlay([manifest]))
    assert (on_disk(outside), tree.stat().st_ino) == ({"a": b"mine"}, inode)
    assert not damaged(store, dict(enumerate(entries)))


@pytest.mark.parametrize("path", ["../x", "/x", "a/../../x", "a//b", ""])
def test_a_path_that_leaves_the_tree_is_refused(store, tmp_path, path):
    with pytest.raises(MachineError, match="outside"):
        compose(store, stored(store, {path: b"1"}), tmp_path / "tree")


@pytest.mark.parametrize("how", ["link", "private", "no hard links"])
def test_only_what_differs_is_touched_and_anyone_may_read(store, tmp_path, monkeypatch, how):
    def refuse(*_):
        raise OSError(errno.EXDEV, "")

    if how == "no hard links":
        monkeypatch.setattr(os, "link", refuse)
    tree = tmp_path / "tree"
    before = os.umask(0o077)
    try:
        compose(store, stored(store, {"lib/a": b"1", "lib/b": b"2"}), tree, private=how == "private")
    finally:
        os.umask(before)
    assert [p.stat().st_mode & 0o777 for p in (tree, tree / "lib", tree / "lib/a")] == [0o755, 0o755, 0o444]
    with (tree / "lib/a").open() as kept:
        compose(store, stored(store, {"lib/a": b"1", "lib/b": b"3"}), tree, private=how == "private")
        assert os.fstat(kept.fileno()).st_nlink == (2 if how == "link" else 1)
    assert on_disk(tree) == {"lib/a": b"1", "lib/b": b"3"}


def overwrite(path):
    path.chmod(0o644)
    path.write_bytes(b"X")
    path.chmod(0o444)


def test_a_write_through_a_hard_link_evicts_all_that_use_the_file(store, tmp_path):
    manifest = stored(store, {"x": b"1", "y": b"2"})
    for key, paths in (("a", "xy"), ("b", "x"), ("c", "y")):
        store.save(key, {path: manifest[path] for path in paths}, "")
    compose(store, manifest, tmp_path / "tree")
    (tmp_path / "tree/y").chmod(0o777)
    assert not damaged(store, manifest)
    overwrite(tmp_path / "tree/x")
    assert damaged(store, manifest)
    assert [key for key in "abc" if store.meta(key) is not None] == ["c"]
    compose(store, stored(store, {"x": b"1", "y": b"2"}), tmp_path / "tree")
    assert on_disk(tmp_path / "tree") == {"x": b"1", "y": b"2"}


def test_a_changed_file_is_never_handed_out(store, tmp_path):
    manifest = stored(store, {"x": b"1"})
    store.save("a", manifest, "")
    overwrite(store.path(manifest["x"]))
    with pytest.raises(Transient):
        compose(store, manifest, tmp_path / "tree")
    assert store.manifest("a") is None


def test_a_private_tree_shields_the_store(store, tmp_path):
    manifest = stored(store, {"x": b"1"})
    compose(store, manifest, tmp_path / "tree")
    compose(store, manifest, tmp_path / "tree", private=True)
    overwrite(tmp_path / "tree/x")
    assert not damaged(store, manifest)
    compose(store, manifest, tmp_path / "tree", private=True)
    assert on_disk(tmp_path / "tree") == {"x": b"1"}
