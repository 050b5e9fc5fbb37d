import json
import random
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

import pytest

from bisect_rocm.demo import Link
from bisect_rocm.demo.packages import archive
from bisect_rocm.errors import Unavailable, UsageError
from bisect_rocm.journal.records import Release
from bisect_rocm.quantities import Size
from bisect_rocm.sources.tarball.tarball_index import default_indexes
from bisect_rocm.sources.tarball.tarball_source import TarballSource
from bisect_rocm.store.store import Store
from bisect_rocm.versions.version import Span, Version
from tests.rig.server import Fault, LoopbackServer
from tests.rig.sources import context
from tests.sources.hub import Handler

V = Version.parse
LIBRARY = {"lib/librocblas.so.5.1": b"blas", "lib/librocblas.so": Link("librocblas.so.5.1"), "bin/x": b"x"}


def name(version, family="gfx110X-all"):
    return f"therock-dist-linux-{family}-{version}.tar.gz"


@pytest.fixture
def server(tmp_path, serve):
    (tmp_path / "www/t").mkdir(parents=True)
    return serve(tmp_path / "www")


@pytest.fixture
def source(tmp_path):
    def source(gfx=("gfx1100",), **options):
        return TarballSource(context(Store(tmp_path / "cache"), gfx=gfx, **options))

    return source


@pytest.fixture
def listed(server, source):
    def listed(page, span=None, **options):
        (server.folder / "t/index.html").write_text(page)
        releases = source(tarball_index=f"{server.url}/t", **options).releases(span or Span())
        return [release.location.removeprefix(server.url) for release in releases]

    return listed


@pytest.mark.parametrize(
    ("page", "location"),
    [
        ('<a href="{0}">{0}</a> 1-Jun-2026', "/t/{0}"),
        ("<a href=../pool/{0}>{0}</a>", "/pool/{0}"),
        ("<a href='/pool/{0}?a=1&amp;b=2'>{0}</a>", "/pool/{0}?a=1&b=2"),
        ('<script>const files = [{{"name": "{0}", "mtime": 1.5}}];</script>', "/t/{0}"),
        ('{{"url":"\\/pool\\/{0}"}}', "/pool/{0}"),
        ("<ListBucketResult><Contents><Key>v2/{0}</Key></Contents></ListBucketResult>", "/t/v2/{0}"),
        ("{0}\r\n", "/t/{0}"),
    ],
)
def test_forms_of_index(listed, page, location):
    assert listed(page.format(name("7.14.0a20260601"))) == [location.format(name("7.14.0a20260601"))]


def test_only_linux_tarballs_of_rocm_itself_count(listed):
    decoys = [
        name("7.1.0").replace("linux", "windows"),
        name("7.2.0") + ".sha256",
        name("7.3.0", "gfx110X-all-tests"),
        name("7.4.0", "gfx1100-tests"),
        name("7.5.0", "multiarch-tests"),
        name("7.6.0.dev0+abc"),
    ]
    assert listed(" ".join([*decoys, name("7.7.0")])) == [f"/t/{name('7.7.0')}"]
    with pytest.raises(UsageError, match="lists no file named"):
        listed(" ".join(decoys))


def test_a_garbled_index_gives_releases_or_a_usage_error(listed):
    pieces = [
        *"<>\"'[]/?&=: \0\\",
        "//[",
        "http://",
        "href=",
        "<ListBucketResult>",
        "<Key>",
        "</Key>",
        name("7.1"),
    ]
    rng, found = random.Random(4), 0
    for _ in range(100):
        with suppress(UsageError):
            locations = listed("".join(rng.choices(pieces + pieces[-1:] * 5, k=12)))
            assert len(locations) == 1
            assert name("7.1") in locations[0]
            found += 1
    assert 0 < found < 100


def test_a_thousand_nightlies_take_one_request(listed, server):
    versions = [f"7.14.0a{20260000 + night}" for night in range(1000)]
    names = [name(version, family) for version in versions for family in ("gfx110X-all", "gfx1151")]
    random.Random(1).shuffle(names)
    found = listed(json.dumps(names), Span(V(versions[10]), V(versions[900])))
    assert found == [f"/t/{name(version)}" for version in versions[10:901]]
    assert server.paths() == ["/t", "/t/"]  # the first is redirected


@pytest.mark.parametrize("token", ["marker", "continuation-token"])
def test_a_bucket_is_read_page_by_page(source, token):
    keys = [f"v1/{name(f'7.{minor}.0')}" for minor in range(5)]

    class Bucket(Handler):
        def do_GET(self):
            query = parse_qs(urlsplit(self.path).query)
            rest = [
                key for key in keys if key > query.get(token, [""])[0] and key.startswith(query["prefix"][0])
            ]
            page = "".join(f"<Key>{key}</Key>" for key in rest[:2])
            if rest[2:]:
                page += "<IsTruncated>true</IsTruncated>"
                page += f"<NextContinuationToken>{rest[1]}</NextContinuationToken>" * (token != "marker")
            self.send(200, f"<ListBucketResult>{page}</ListBucketResult>")

    with LoopbackServer(Bucket) as bucket:
        releases = source(tarball_index=f"{bucket.url}/?prefix=v1/").releases(Span())
    assert [release.location for release in releases] == [f"{bucket.url}/{key}" for key in keys]


FAMILIES = [("7.1", "gfx110X-all"), ("7.1", "gfx94X-dcgpu"), ("7.1", "multiarch"), ("7.2", "multiarch")]


@pytest.mark.parametrize(
    ("offered", "gfx", "expected"),
    [
        (FAMILIES, ["gfx1101"], [0, 3]),
        (FAMILIES, ["gfx942:xnack-"], [1, 3]),
        (FAMILIES, ["gfx1101", "gfx942"], [2, 3]),
        (FAMILIES[:1], [], [0]),
        ([("7.1", "gfx110X-all"), ("7.1", "gfx110X-dgpu"), ("7.2", "gfx110X-dgpu")], ["gfx1100"], [1, 2]),
        ([("7.1", "gfx110X-all"), ("7.1", "gfx110X-dgpu"), ("7.2", "gfx110X-dgpu")], ["gfx1103"], [0]),
        ([("7.1", "gfx103X-dgpu")], ["gfx1036"], "No tarball is built for gfx1036"),
        (FAMILIES, [], "several GPU families .*--gfx"),
        (FAMILIES[:2], ["gfx803"], "No tarball is built for gfx803"),
    ],
)
def test_choice_of_family(listed, offered, gfx, expected):
    page = " ".join(name(*pair) for pair in offered)
    if isinstance(expected, str):
        with pytest.raises(UsageError, match=expected):
            listed(page, gfx=gfx)
    else:
        assert listed(page, gfx=gfx) == [f"/t/{name(*offered[index])}" for index in expected]


@pytest.mark.parametrize(
    ("low", "high", "hosts"),
    [
        ("3.5", "7.2.4", set()),
        ("10.0", "10.2", {"stable.repo.amd.com"}),
        ("7.14.0a20260601", "7.14.0a20260620", {"rocm.nightlies.amd.com"}),
        ("7.13", "7.14.0a20260620", {"repo.amd.com", "rocm.nightlies.amd.com"}),
    ],
)
def test_only_the_hosts_that_a_range_calls_for(low, high, hosts):
    assert {urlsplit(url).netloc for url in default_indexes(Span(V(low), V(high)))} == hosts


def test_named_tarballs_need_no_index_and_win_over_one(tmp_path, source, listed):
    (tmp_path / "a.tgz").touch()
    named = ("10.0=http://host/b.tgz", f"7.14={tmp_path}/a.tgz", f"7.2={tmp_path}")
    places = [f"{tmp_path}/a.tgz", "http://host/b.tgz"]
    assert [release.location for release in source(release=named).releases(Span())] == places
    assert listed(f"{name('10.0.0')} {name('10.1.0')}", release=named) == [*places, f"/t/{name('10.1.0')}"]


@pytest.mark.parametrize("top", ["", "./", "rocm-7.14/", "a/b/", "opt/rocm-7.14.0/"])
def test_a_folder_around_everything_is_taken_off(tmp_path, source, top):
    links = {
        "bin/a": Link("/opt/rocm/lib/librocblas.so"),
        "bin/b": Link("../lib"),
        "bin/c": Link("/usr/bin/c"),
    }
    (tmp_path / "a.tgz").write_bytes(archive({top + path: file for path, file in (LIBRARY | links).items()}))
    tree = (
        source()
        .contents(Release(version="7.14.0", source="tarball", location=str(tmp_path / "a.tgz")))
        .manifest
    )
    assert {path: entry.link for path, entry in tree.items()} == {
        "lib/librocblas.so.5.1": "",
        "lib/librocblas.so": "librocblas.so.5.1",
        "bin/x": "",
        "bin/a": "../lib/librocblas.so",
        "bin/b": "../lib",
        "bin/c": "/usr/bin/c",
    }


@pytest.fixture
def published(server):
    def published(files):
        (server.folder / "a.tar.gz").write_bytes(files if isinstance(files, bytes) else archive(files))
        return Release(version="7.14.0", source="tarball", location=f"{server.url}/a.tar.gz")

    return published


def test_a_tarball_is_priced_without_a_download_and_downloaded_once(server, source, published):
    release = published(LIBRARY)
    size = source().missing([release])
    assert (size.download, server.paths()) == ((server.folder / "a.tar.gz").stat().st_size, [])
    first, second = source().contents(release), source().contents(release)
    assert first.fetch(["rocblas"]) == second.fetch(["rocblas"])
    assert (source().missing([release]), server.paths()) == (Size(), ["/a.tar.gz"])


def test_a_changed_local_tarball_is_unpacked_again(tmp_path, source):
    path, sizes = tmp_path / "a.tgz", []
    for content in (b"1", random.Random(1).randbytes(99)):
        path.write_bytes(archive(LIBRARY | {"bin/x": content}))
        sizes.append(
            source()
            .contents(Release(version="7.14.0", source="tarball", location=str(path)))
            .manifest["bin/x"]
            .size
        )
    assert sizes == [1, 99]


@pytest.mark.parametrize("fault", [Fault(corrupt=True), Fault(cut_after=40), Fault(status=503)])
def test_one_bad_download_is_survived(server, source, published, fault):
    server.fault = lambda _: fault if len(server.requests) == 1 else None
    assert source().contents(published(LIBRARY)).components["rocblas"].version == "5.1"


@pytest.mark.parametrize("data", [b"no archive", archive(LIBRARY)[:-20], archive({})], ids=range(3))
def test_a_damaged_tarball_is_unavailable_and_not_kept(source, published, data):
    release = published(data)
    with pytest.raises(Unavailable, match=r"a\.tar\.gz is not a usable tarball"):
        source().contents(release)
    assert source().missing([release]).download == len(data)


def test_the_manifest_gives_each_component_its_commit(source, published):
    pins = {"rocm-libraries": "1", "rocm-systems": "2", "llvm-project": "3", "rccl": "4", "unpinned": None}
    rows = [
        {
            "submodule_name": n,
            "submodule_url": f"https://github.com/ROCm/{n}.git",
            "pin_sha": pin and pin * 40,
        }
        for n, pin in pins.items()
    ]
    homes = {"librocblas.so": "1", "libamdhip64.so": "2", "libamd_comgr.so": "3", "librccl.so": "4", "x": ""}
    manifest = json.dumps({"the_rock_commit": "5" * 40, "submodules": rows}).encode()
    files = {f"lib/{file}": b"" for file in homes} | {"share/therock/therock_manifest.json": manifest}
    contents = source().contents(published(files))
    for component in contents.components.values():
        for path in contents.fetch([component.name])[component.name]:
            assert component.commit == homes.get(path.removeprefix("lib/"), "") * 40
    assert contents.components["rocblas"].repository == "https://github.com/ROCm/rocm-libraries"
    assert contents.commits["https://github.com/ROCm/TheRock"] == "5" * 40
    assert len(contents.commits) == 5


@pytest.mark.parametrize(
    "manifest", [b"{", b"[]", b'{"submodules": [1, {"pin_sha": 2}]}', b'{"submodules": 1}']
)
def test_a_damaged_manifest_costs_only_the_commits(source, published, manifest):
    contents = source().contents(published(LIBRARY | {"share/therock/therock_manifest.json": manifest}))
    assert (contents.commits, contents.components["rocblas"].commit) == ({}, "")
