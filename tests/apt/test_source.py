import random
import shutil

import pytest

from bisect_rocm import limits
from bisect_rocm.errors import MachineError, Unavailable, UsageError
from bisect_rocm.quantities import Size
from bisect_rocm.store.store import Store
from bisect_rocm.versions.version import Span, Version
from tests.apt.archive import add_deb, index, run
from tests.rig.server import Fault
from tests.store.helpers import shown

V = Version.parse
P = "opt/rocm-3.9.0"
CODE = random.Random(0).randbytes(100_000)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    files = {
        f"{P}/lib/librocblas.so.0": CODE,
        f"{P}/lib/librocblas.so": f"/{P}/lib/librocblas.so.0",
        "etc/x": b"",
    }
    add_deb(folder, "rocblas", files, version="1:2.10+a~b", depends="rocfft (>= 1), libnuma1 | libx:any")
    add_deb(folder, "rocblas", {f"{P}/lib/librocblas.so.0": b"old"}, version="3.0")
    add_deb(folder, "rocblas-dev", {f"{P}/include/rocblas.h": b"h"}, compression="xz")
    add_deb(folder, "rocfft", {"opt/rocm-3.9.0-17/lib/librocfft.so": b"f"}, compression="none")
    index(folder)
    return folder


@pytest.fixture
def folder(www, built):
    return shutil.copytree(built, www / "rocm/apt/3.9")


def publish(www, built, directory, *suites):
    for suite in suites:
        shutil.copytree(built / "dists/xenial", www / "rocm/apt" / directory / "dists" / suite)


def contents(apt):
    return apt.contents(apt.releases(Span())[0])


def test_packages_come_on_demand_and_only_once(folder, source, server, tmp_path):
    first = contents(source())
    assert (first.components["rocblas"].depends, first.system_depends) == (
        ("rocfft",),
        (("libnuma1", "libx"),),
    )
    expected = first.missing(["rocblas"])
    assert shown(Store(tmp_path / "cache"), first.fetch(["rocblas"])["rocblas"]) == {
        "lib/librocblas.so.0": CODE,
        "lib/librocblas.so": "librocblas.so.0",
        "include/rocblas.h": b"h",
    }
    assert (server.bytes_sent(".deb"), len(server.paths(".deb"))) == (expected.download, 2)
    first.fetch(["rocfft"])
    release = source().releases(Span())[0]
    server.requests.clear()
    second = source().contents(release)
    assert second.missing(second.components) == Size()
    assert second.fetch(second.components) == first.fetch(first.components)
    assert second.prefixes == ("/opt/rocm-3.9.0", "/opt/rocm-3.9.0-17")
    assert [path for path in server.paths() if "Release" not in path] == []


@pytest.mark.parametrize("listing", [True, False])
def test_only_real_releases_are_listed_in_order(www, built, source, server, listing):
    for directory in ("3.5.1", "3.10", "3.9", "3.9.1", "4.0", "latest", "debian", ".apt_3.7", "3.8_rc1"):
        publish(www, built, directory, "xenial")
    (www / "rocm/apt/3.7/pool").mkdir(parents=True)
    server.listing = listing
    apt = source()
    releases = apt.releases(Span(V("3.7"), V("3.10")))
    assert [r.version for r in releases if not r.untestable] == ["3.9.0", "3.9.1", "3.10.0"]
    assert [r.version for r in releases if r.untestable] == (["3.7.0"] if listing else [])
    assert not [
        path for path in server.paths() if any(word in path for word in ("4.0", "3.5", "latest", "rc1"))
    ]


def test_a_suite_that_turns_out_empty_is_replaced_for_the_whole_range(www, built, source):
    publish(www, built, "6.1", "focal", "jammy")
    publish(www, built, "6.2", "jammy", "noble")
    (www / "rocm/apt/6.2/dists/focal").mkdir()
    assert [r.details for r in source().releases(Span())] == [{"suite": "jammy", "ubuntu": "22.04"}] * 2


def test_the_address_of_one_version_and_a_login(folder, source, server):
    url = server.url.replace("//", "//me:secret@") + "/rocm/apt/3.9"
    [release] = source(apt_url=(url,)).releases(Span())
    server.fault = lambda request: None if "Authorization" in request.headers else Fault(401)
    assert (release.rocm, "secret" in release.location) == (V("3.9"), False)
    assert source(apt_url=(url,)).contents(release).fetch(["rocfft"])["rocfft"]


def test_one_hunt_spans_both_kinds_of_repository(www, built, source, server, tmp_path):
    publish(www, built, "7.2", "jammy", "noble")
    single = www / "packages/ubuntu2404"
    for version in ("7.13.0-1", "7.14.0-2", "7.14.1-0", "10.0.0-4"):
        series = version.rsplit(".", 1)[0]
        top = f"opt/rocm/core-{series}"
        add_deb(
            single,
            f"amdrocm-blas-host{series}",
            {f"{top}/lib/librocblas.so": version.encode()},
            version=version,
        )
    for gfx in ("gfx942", "gfx1100"):
        add_deb(single, f"amdrocm-blas10.0-{gfx}", {f"{top}/.kpack/{gfx}": b"k"}, version=version)
    add_deb(single, "amdrocm-blas", {}, version=version)
    index(single, "stable")
    apt = source(
        apt_url=(f"{server.url}/rocm/apt", f"{server.url}/packages/ubuntu2404"), gfx=["gfx942:xnack-"]
    )
    releases = apt.releases(Span(V("7.2"), V("10.0")))
    assert {str(r.version): r.details["ubuntu"] for r in releases} == dict.fromkeys(
        ("7.2.0", "7.14.0", "7.14.1", "10.0.0"), "24.04"
    )
    store = Store(tmp_path / "cache")
    assert [shown(store, apt.contents(r).fetch(["amdrocm-blas"])["amdrocm-blas"]) for r in releases[1:]] == [
        {"lib/librocblas.so": b"7.14.0-2"},
        {"lib/librocblas.so": b"7.14.1-0"},
        {"lib/librocblas.so": b"10.0.0-4", ".kpack/gfx942": b"k"},
    ]
    assert apt.contents(releases[-1]).prefixes == ("/opt/rocm/core-10.0",)
    assert apt.releases(Span(V("7.13")))[0].rocm == V("7.13")


@pytest.mark.parametrize("faults", [[Fault(corrupt=True)], [Fault(503), Fault(cut_after=50_000), Fault(429)]])
def test_a_passing_fault_is_survived(folder, source, server, faults):
    apt, waiting = contents(source()), list(faults)
    server.fault = lambda request: waiting.pop(0) if "2.10" in request.path and waiting else None
    assert (apt.fetch(["rocblas"])["rocblas"]["lib/librocblas.so.0"].size, waiting) == (len(CODE), [])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda deb: deb.unlink(),
        lambda deb: deb.write_bytes(deb.read_bytes().replace(b"f\0\0\0", b"g\0\0\0")),
        lambda deb: deb.write_bytes(deb.read_bytes() + b"\n"),
        lambda deb: deb.write_bytes(deb.read_bytes()[:-600]),
        lambda deb: deb.write_bytes(b""),
    ],
)
def test_a_pool_that_does_not_match_its_index_is_never_used(folder, source, spoil):
    spoil(next(folder.rglob("rocfft*")))
    apt = contents(source())
    with pytest.raises(Unavailable, match=r"404|checksum"):
        apt.fetch(["rocfft"])
    assert apt.missing(["rocfft"]).download > 0


def test_a_dead_server_says_nothing_about_the_release(folder, source, server, monkeypatch):
    monkeypatch.setenv("BISECT_ROCM_BACKOFF", "0")
    apt = contents(source())
    server.fault = lambda _: Fault(500)
    for attempt in (lambda: apt.fetch(["rocblas"]), lambda: source().releases(Span(V("3.9"), V("3.9")))):
        with pytest.raises(MachineError, match="500") as caught:
            attempt()
        assert caught.type is MachineError


def test_any_form_of_the_index_will_do_but_only_the_right_one(folder, source):
    indexes = folder / "dists/xenial/main/binary-amd64"
    right = (indexes / "Packages").read_bytes()
    (indexes / "Packages.xz").unlink()
    (indexes / "Packages.gz").write_bytes(b"stale")
    (indexes / "Packages").write_bytes(right.replace(b"rocfft", b"rocxxx"))
    with pytest.raises(Unavailable):
        contents(source())
    (indexes / "Packages").write_bytes(right)
    assert set(contents(source()).components) == {"rocblas", "rocfft"}


def test_an_index_past_the_limit_is_refused(folder, source, monkeypatch):
    size = (folder / "dists/xenial/main/binary-amd64/Packages").stat().st_size
    monkeypatch.setattr(limits, "INDEX_LIMIT", size - 1)
    with pytest.raises(Unavailable, match="limit"):
        contents(source())


def test_the_companion_libdrm_comes_with_its_dependencies_and_no_driver(www, source):
    rocm, companion = www / "rocm/apt/5.2", www / "amdgpu/22.20/ubuntu"
    add_deb(rocm, "hsa-rocr", {}, depends="libdrm-amdgpu-amdgpu1 | libdrm-amdgpu1")
    index(rocm, "ubuntu")
    [release] = source().releases(Span())
    assert source().base_packages([release]) == []
    add_deb(companion, "libdrm-amdgpu-amdgpu1", {}, depends="amdgpu-core, amdgpu-dkms, libc6")
    for name in ("amdgpu-core", "amdgpu-dkms", "mesa"):
        add_deb(companion, name, {})
    index(companion, "bionic")
    apt = source()
    names = [run("dpkg-deb", "-f", deb, "Package").strip() for deb in apt.base_packages([release])]
    assert names == [b"amdgpu-core", b"libdrm-amdgpu-amdgpu1"]


@pytest.mark.parametrize(
    ("published", "expected"),
    [("7.2 7.2.1 7.2.2", ["7.2.2"]), ("7.2 7.2.1 7.2.3", ["7.2.1"]), ("7.1 7.2", ["7.2"]), ("7.1 7.2.3", [])],
)
def test_a_release_with_no_companion_takes_that_of_an_earlier_patch(www, source, published, expected):
    add_deb(www / "rocm/apt/7.2.2", "hsa-rocr", {}, depends="libdrm-amdgpu-amdgpu1")
    index(www / "rocm/apt/7.2.2", "jammy")
    for directory in published.split():
        add_deb(www / f"graphics/{directory}/ubuntu", "libdrm-amdgpu-amdgpu1", {}, version=directory)
        index(www / f"graphics/{directory}/ubuntu", "jammy")
    apt = source()
    debs = apt.base_packages(apt.releases(Span()))
    assert [run("dpkg-deb", "-f", deb, "Version").decode().strip() for deb in debs] == expected


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"apt_url": ("/srv/apt",)}, "http or https"),
        ({"apt_url": ("http://[bad/",)}, "http or https"),
        ({"apt_key": ("/no/such/key",)}, "Can't read --apt-key"),
        ({"package": ("rock-dkms",)}, "kernel driver"),
    ],
)
def test_bad_options(source, options, said):
    with pytest.raises(UsageError, match=said):
        source(**options)
