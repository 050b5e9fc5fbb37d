import random
import tracemalloc

import pytest

from bisect_rocm.gpucode import LibraryCode, scan, scan_files
from tests.gpucode.formats import HOST, bundle, compressed, elf, ids, kpack, kpack_library, library, write

A, B = bundle(ids("gfx803")), bundle(ids("gfx1030"))
BOTH = ("gfx803", "gfx1030")
PACKINGS = [(version, method) for version in (1, 2, 3) for method in (0, 1)]


def fat(content):
    return elf({".hip_fatbin": content})


def read(folder, content):
    (found,) = scan(write(folder, {"libx.so": content}) / "libx.so")
    return found


READABLE = {
    "no GPU code": (library(), ()),
    "hcc": (elf({".kernel": bundle([HOST, "hcc-amdgcn-amd-amdhsa--gfx803"])}), ("gfx803",)),
    "3.x id, then code that looks like more of it": (
        fat(bundle([HOST, "hip-amdgcn-amd-amdhsa-gfx900"], code=b"0abc")),
        ("gfx900",),
    ),
    "v3 features": (fat(bundle(["hip-amdgcn-amd-amdhsa-gfx906+xnack+sram-ecc"])), ("gfx906",)),
    "named environment": (fat(bundle(["hipv4-amdgcn-amd-amdhsa-unknown-gfx906"])), ("gfx906",)),
    "features": (library("gfx90a:sramecc+:xnack-"), ("gfx90a:sramecc+:xnack-",)),
    "generic": (library("gfx10-3-generic", "gfx9-generic"), ("gfx9-generic", "gfx10-3-generic")),
    "bundles back to back": (fat(A + B), BOTH),
    "bundles with padding": (fat(A + bytes(4001) + B + bytes(1)), BOTH),
    "a bundle inside code is not one": (fat(bundle(ids("gfx900"), code=A)), ("gfx900",)),
    "a bundle in plain data is not one": (elf({".rodata": A}), ()),
    "relocatable device code": (elf({".data": b"CCOB?" + A + b"x", ".hipFatBinSegment": b"F"}), ("gfx803",)),
    "bare bundles": (A + compressed(B), BOTH),
    "code object": (elf({".note": b"amdgcn-amd-amdhsa--gfx90a:xnack-\xae"}, 224), ("gfx90a:xnack-",)),
    "linker script": (b"INPUT(libx.so.1)\n", ()),
}


@pytest.mark.parametrize("case", READABLE)
def test_readable(tmp_path, case):
    content, targets = READABLE[case]
    assert read(tmp_path, content) == LibraryCode(f"{tmp_path}/libx.so", targets, False)


@pytest.mark.parametrize(("version", "method"), PACKINGS)
@pytest.mark.parametrize("checksum", [False, True])
def test_the_bundle_after_a_compressed_one_is_found(tmp_path, version, method, checksum):
    # Raw, repeated-byte and compressed blocks, with a false start among them.
    code = random.Random(0).randbytes(150_000) + b"CCOB" + bytes(300_000)
    first = compressed(bundle(ids("gfx803"), code), version, method, checksum)
    found = read(tmp_path, fat(first + compressed(B, version, method)))
    assert (found.targets, found.unknown) == (BOTH, False)


UNKNOWN = {
    "empty": b"",
    "text": b"not a library",
    "cut file": library("gfx803")[:-70],
    "cut bundle": fat(A + B[:-1]),
    "cut compressed bundle": fat(A + compressed(B)[:-1]),
    "something else after a bundle": fat(A + b"\x10\xff\x10\xad"),
    "zeroed section": fat(bytes(100)),
    "SPIR-V": fat(bundle([*ids("gfx803"), "hip-spirv64-amd-amdhsa--amdgcnspirv"])),
    "a later version": fat(A + compressed(B, version=4)),
    "a later method": fat(A + compressed(B, method=2)),
    "registers code that is not found": elf({".hipFatBinSegment": b"FPIH"}),
    "old code object": elf({".text": b""}, machine=224),
    "kpack without archives": kpack_library("libx.so", ".kpack/x_@GFXARCH@.kpack"),
}


@pytest.mark.parametrize("case", UNKNOWN)
def test_what_cannot_be_read_is_unknown_and_never_missing(tmp_path, case):
    found = read(tmp_path, UNKNOWN[case])
    assert found.unknown
    assert not found.lacks("gfx1030")


@pytest.mark.parametrize(("version", "method"), [(1, 0), (1, 1), (3, 0), (3, 1)])
def test_a_large_bundle_is_never_unpacked_into_memory(tmp_path, version, method):
    content = fat(compressed(bundle(ids("gfx803"), bytes(16 << 20)), version, method))
    tracemalloc.start()
    found = read(tmp_path, content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.targets, found.unknown) == (("gfx803",), False)
    assert peak < 16 << 20  # half of what the bundle holds


@pytest.mark.parametrize("packing", [None, *PACKINGS])
def test_a_section_cut_anywhere_in_its_last_bundle_never_loses_a_target_silently(tmp_path, packing):
    last = compressed(B, *packing) if packing else B
    for length in range(1, len(last)):
        assert not read(tmp_path, fat(A + last[:length])).lacks("gfx1030"), length


def test_damaged_files_never_raise(tmp_path):
    rng = random.Random(1)
    seeds = [content for content, _ in READABLE.values()] + [fat(compressed(A, *p) + B) for p in PACKINGS]
    tree = {"libk.so": kpack_library("k", "@GFXARCH@.kpack"), "gfx900.kpack": kpack({"k#0": ["gfx900"]})}
    verdicts = set()
    for _ in range(2000):
        files = dict(tree) if rng.random() < 0.3 else {"libx.so": rng.choice(seeds)}
        name = rng.choice(sorted(files))
        data = bytearray(files[name])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.choice([1, 1, 8])] = rng.choice([rng.randbytes(1), b"\xff" * 8, bytes(8)])
        write(tmp_path, files | {name: bytes(data)})
        found = scan_files({name: tmp_path / name for name in files})
        assert len(found) == 1
        verdicts.add(found[0].unknown)
    assert verdicts == {False, True}


@pytest.mark.parametrize(
    ("target", "runs", "lacks"),
    [
        ("gfx803", ["gfx803", ""], ["gfx802", "gfx900"]),
        ("gfx90a", ["gfx90a:xnack+", "gfx90a:sramecc-:xnack-"], ["gfx908"]),
        ("gfx90a:xnack-", ["gfx90a", "gfx90a:sramecc+", "gfx90a:sramecc+:xnack-"], ["gfx90a:xnack+"]),
        ("gfx906:sramecc+", ["gfx906:xnack-"], ["gfx906:sramecc-:xnack-"]),
        ("gfx9-generic", ["gfx900", "gfx906", "gfx90c"], ["gfx908", "gfx90a", "gfx942"]),
        ("gfx9-4-generic:xnack+", ["gfx942", "gfx950:xnack+"], ["gfx942:xnack-", "gfx90a"]),
        ("gfx10-1-generic", ["gfx1010", "gfx1013"], ["gfx1030"]),
        ("gfx10-3-generic", ["gfx1030", "gfx1036"], ["gfx1010", "gfx1100"]),
        ("gfx11-generic", ["gfx1103", "gfx1153"], ["gfx1170", "gfx1200"]),
        ("gfx12-generic", ["gfx1201"], ["gfx1250"]),
        ("gfx13-generic", ["gfx1310"], ["gfx1201"]),
    ],
)
def test_which_gpu_runs_which_code(target, runs, lacks):
    assert [gfx for gfx in runs + lacks if LibraryCode("libx.so", (target,)).lacks(gfx)] == lacks
    assert not LibraryCode("libx.so", ()).lacks(lacks[0])
