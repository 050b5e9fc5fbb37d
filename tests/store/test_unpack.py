import bz2
import gzip
import io
import lzma
import os
import random
import subprocess
import tarfile
import tracemalloc

import pytest
import zstandard

from bisect_rocm import limits
from bisect_rocm.errors import Transient, Unavailable
from bisect_rocm.store.tree import compose
from bisect_rocm.store.unpack import below_prefix, unpack_tar
from tests.store.helpers import on_disk, shown, tar

COMPRESSORS = [bytes, gzip.compress, lzma.compress, bz2.compress, zstandard.compress]
P = "./opt/rocm-3.9.0"


def unpack(store, data, relocate=below_prefix):
    return shown(store, unpack_tar(store, io.BytesIO(data), relocate))


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(min(size, 3))


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_every_compression_is_told_by_its_magic(store, compress):
    data = tar((f"{P}/lib/a", b"1"), (f"{P}/lib/b", f"{P}/lib/a", tarfile.LNKTYPE), ("./etc/x", b"2"))
    two_frames = compress(data[:700]) + compress(data[700:])
    assert shown(store, unpack_tar(store, Trickle(two_frames), below_prefix)) == {
        "lib/a": b"1",
        "lib/b": b"1",
    }


@pytest.mark.parametrize("form", ["gnu", "posix"])
def test_it_reads_what_tar_writes(store, tmp_path, form):
    source = tmp_path / "source"
    (source / ("é" * 90)).mkdir(parents=True)
    (source / ("é" * 90) / os.fsdecode(b"\xff")).write_bytes(b"odd name")
    with (source / "sparse").open("wb") as file:
        file.seek(3 << 20)
        file.write(b"end")
    (source / "sparse").chmod(0o4755)
    (source / "hard").hardlink_to(source / "sparse")
    (source / "link").symlink_to("é" * 90)
    data = subprocess.check_output(["tar", "-cS", f"--format={form}", "-C", source, "."])
    store.save("k", unpack_tar(store, io.BytesIO(data), str), "")
    compose(store, store.manifest("k"), tmp_path / "tree")
    assert on_disk(tmp_path / "tree") == on_disk(source)
    assert (tmp_path / "tree/sparse").stat().st_mode & 0o7777 == 0o555


@pytest.mark.parametrize(
    ("name", "link", "expected"),
    [
        (f"{P}/lib/a.so", "a.so.1", {"lib/a.so": "a.so.1"}),
        (f"{P}/lib/a.so", "/opt/rocm-3.9.0/hip/lib/a.so", {"lib/a.so": "../hip/lib/a.so"}),
        (f"{P}/lib/a.so", "/opt/rocm/hip/lib/a.so", {"lib/a.so": "../hip/lib/a.so"}),
        (f"{P}/lib/a.so", "../../rocm-3.9.0/lib/b.so", {"lib/a.so": "b.so"}),
        (f"{P}/hip/top", "/opt/rocm", {"hip/top": ".."}),
        (f"{P}/lib/a.so", "/usr/lib/a.so", {"lib/a.so": "/usr/lib/a.so"}),
        (f"{P}/lib/a.so", "../../../../../../usr/a.so", {"lib/a.so": "/usr/a.so"}),
        ("opt/rocm/core-10.0/lib/a.so", "/opt/rocm/core-10.0/lib/b.so", {"lib/a.so": "b.so"}),
        ("opt/rocm/lib", "core-10.0/lib", {}),
        ("opt/rocm", "rocm-3.9.0", {}),
        ("opt/rocmlike/a", "b", {}),
    ],
)
def test_links_into_the_prefix_stay_in_the_tree(store, name, link, expected):
    assert unpack(store, tar((name, link))) == expected


def test_a_tarballs_top_is_not_the_filesystems(store):
    data = tar(("top/lib/a", "/usr/lib/b"))
    assert unpack(store, data, lambda path: path.partition("/")[2]) == {"lib/a": "/usr/lib/b"}


@pytest.mark.parametrize(
    "member",
    [
        ("../x", b"1"),
        ("a/../../x", b"1"),
        ("a" * 256, b"1"),
        ("a/" * 600 + "x", b"1"),
        ("x", "../victim", tarfile.LNKTYPE),
        ("x", "/no/such/member", tarfile.LNKTYPE),
        ("x", ""),
    ],
)
def test_impossible_paths_are_refused(store, member):
    with pytest.raises(Unavailable):
        unpack(store, tar(member), str)


def test_nothing_is_written_through_a_link_and_devices_are_left_out(store, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    data = tar(
        ("a", str(outside)),
        ("a/x", b"1"),
        ("b", "../outside"),
        ("b/x", b"2"),
        ("/c", b"3"),
        ("device", "", tarfile.CHRTYPE),
        ("pipe", "", tarfile.FIFOTYPE),
    )
    compose(store, unpack_tar(store, io.BytesIO(data), str), tmp_path / "tree")
    assert (on_disk(tmp_path / "tree"), on_disk(outside)) == ({"a/x": b"1", "b/x": b"2", "c": b"3"}, {})


@pytest.mark.parametrize(("limit", "value"), [("FILE_LIMIT", 2), ("UNPACKED_LIMIT", 20_000)])
def test_limits(store, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(Unavailable, match=f"limit of {value:,}"):
        unpack(store, gzip.compress(tar(*((name, bytes(9000)) for name in "abc"))), str)


def test_a_huge_header_is_not_read_into_memory(store):
    with pytest.raises(Unavailable, match="impossible size"):
        unpack(store, tar(("a" * (3 << 20), b"")), str)


def test_a_failing_stream_is_not_a_bad_archive(store):
    class Failing(io.BytesIO):
        def read(self, size):
            return super().read(size) or os.read(-1, 1)

    with pytest.raises(Transient):
        unpack_tar(store, Failing(gzip.compress(tar(("a", os.urandom(200_000))))[:100_000]), str)


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_damaged_archive_is_refused_or_loses_no_file(store, compress):
    chance = random.Random(7)
    form = tarfile.PAX_FORMAT
    plain = tar(("é" * 60, b"1" * 600), ("b", "é" * 60), ("c", b"3"), form=form)[:6144]
    whole = compress(plain)
    refused = 0
    for _ in range(100):
        data = bytearray(whole)
        if chance.random() < 0.3:
            del data[chance.randrange(len(data)) :]
        else:
            data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            assert len(unpack(store, bytes(data), str)) == 3
        except Unavailable:
            refused += 1
    assert refused > 30


def test_headers_with_any_fields_give_no_traceback(store):
    chance = random.Random(3)
    pieces = [
        b"-1",
        b"\xff" * 12,
        b"\x80" * 12,
        b"77777777777",
        b"0",
        b"S",
        b"x",
        b"L",
        b"g",
        b"1",
        b"\0",
        b"/",
    ]
    outcomes = set()
    for _ in range(500):
        data = bytearray(tar(("a", b"22 GNU.sparse.map=9,9\n11 size=-9\n"), ("b", b"2"))[:3072])
        for _ in range(2):
            place, piece = chance.choice([0, 100, 124, 156, 156, 157, 386, 482, 483]), chance.choice(pieces)
            data[place : place + len(piece)] = piece
        data[148:156] = b"%06o\0 " % (sum(data[:148]) + 256 + sum(data[156:512]))
        try:
            outcomes.add(
                type(unpack_tar(store, io.BytesIO(data), lambda path: path if path == "b" else None))
            )
        except Unavailable:
            outcomes.add(Unavailable)
    assert outcomes == {dict, Unavailable}


def test_memory_does_not_grow_with_the_file(store):
    data = zstandard.compress(tar(("big", bytes(48 << 20))))
    tracemalloc.start()
    try:
        assert unpack_tar(store, io.BytesIO(data), str)["big"].size == 48 << 20
        assert tracemalloc.get_traced_memory()[1] < 12 << 20
    finally:
        tracemalloc.stop()
