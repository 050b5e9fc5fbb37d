import io
import random
import subprocess
from itertools import pairwise

import pytest

from bisect_rocm.errors import Unavailable
from bisect_rocm.sources.apt.companion import companion_urls
from bisect_rocm.sources.apt.deb import data_of
from bisect_rocm.sources.apt.discovery import default_urls
from bisect_rocm.sources.apt.index import read_packages, version_key
from bisect_rocm.sources.apt.selection import release_of, select
from bisect_rocm.sources.apt.suites import choose, ubuntus
from bisect_rocm.versions.version import Span, Version
from tests.rig.needs import need

V = Version.parse


def packages(*lines):
    """Each is "name", "name=version" or "name: depends"."""
    text = ""
    for line in lines:
        head, _, depends = line.partition(": ")
        name, _, version = head.partition("=")
        text += f"Package: {name}\nVersion: {version or 1}\nDepends: {depends}\n\n"
    return read_packages(text)


def test_versions_sort_as_dpkg_sorts_them():
    need("dpkg")
    chance = random.Random(4)

    def part():
        return "".join(chance.choices(["0", "1", "00", "10", ".", "~", "+", "a", "Z"], k=chance.randrange(4)))

    made = {f"{chance.choice(['0', '1', '0:1', '1:0'])}{part()}-{part()}".rstrip("-") for _ in range(200)}
    ordered = sorted(
        made | {"1", "1-0", "1-0~", "1.", "1.0", "1~", "3.6Beta-14-g0c", "11.0.dev"}, key=version_key
    )
    pairs = ((a, "eq" if version_key(a) == version_key(b) else "lt", b) for a, b in pairwise(ordered))
    script = "".join(f"dpkg --compare-versions {a} {sign} {b} || echo {a} {b}\n" for a, sign, b in pairs)
    assert subprocess.check_output(["sh"], input=script, text=True) == ""


def test_a_paragraph_with_crlf_folded_fields_and_other_architectures():
    text = "package: a\r\nDEPENDS: b (>= 1) | c:any,\r\n d [amd64]\r\nSize: 7\r\n\r\n"
    text += "Package: e\nArchitecture: i386\n"
    assert [(p.name, p.depends, p.size) for p in read_packages(text)] == [("a", (("b", "c"), ("d",)), 7)]


def test_any_index_gives_components_that_depend_only_on_each_other():
    chance = random.Random(6)
    words = [
        "rocblas",
        "hip-base",
        "amdrocm-",
        "-dev",
        "10.0",
        "3.9.0",
        "-gfx906",
        "-dkms",
        "mivisionx",
        "9" * 5000,
    ]
    words += [",", "|", "(", ":", "~", "²", "\0", "\n ", "-", "rc1", " "]
    fields = [
        "Package",
        "Package",
        "Version",
        "Depends",
        "Provides",
        "Size",
        "Installed-Size",
        "SHA256",
        "\n",
        "",
    ]
    found = 0
    for _ in range(500):
        lines = (f"{chance.choice(fields)}: {''.join(chance.choices(words, k=3))}" for _ in range(30))
        index = read_packages("\n".join(lines))
        list(map(release_of, index))
        components = select(index, chance.choice([(), ["gfx906"]]), ()).components
        assert all(
            set(c.depends) <= components.keys() and not c.name.endswith("dkms") for c in components.values()
        )
        found += len(components)
    assert found > 100


@pytest.mark.parametrize(
    "data", [b"", b"<html>", b"!<arch>\n", b"!<arch>\n" + b"x".ljust(48) + b"-5".ljust(10) + b"`\n"]
)
def test_what_is_no_deb_is_refused(data):
    with pytest.raises(Unavailable):
        data_of(io.BytesIO(data))


DATABASES = ["miopenkernels-gfx906-603.9.0", "miopen-hip-gfx1030kdb", "miopen-hip-gfx90akdb"]
BLAS = [
    "amdrocm-blas-host10.0",
    "amdrocm-blas10.0-gfx942",
    "amdrocm-blas10.0-gfx110x",
    "amdrocm-blas-test10.0",
]


@pytest.mark.parametrize(
    ("index", "gfx", "named", "expected"),
    [
        (
            ["rocblas3.9.0", "rocblas", "rocblas-dev", "rocblas-dev3.9.0"],
            [],
            [],
            {"rocblas": "rocblas rocblas-dev"},
        ),
        (["rocblas3.9.0", "rocblas: rocblas3.9.0"], [], [], {"rocblas": "rocblas3.9.0"}),
        (
            ["rocm-smi-lib643.9.0", "rocm-dev"],
            [],
            [],
            {"rocm-smi-lib64": "rocm-smi-lib643.9.0", "rocm-dev": "rocm-dev"},
        ),
        (
            ["hip-base", "hip-rocclr", "hip-nvcc", "hip-doc", "hip-samples"],
            [],
            [],
            {"hip-rocclr": "hip-rocclr hip-base"},
        ),
        (["hip-base", "hip-hcc"], [], [], {"hip-hcc": "hip-hcc hip-base"}),
        (
            ["hip-dev", "hip-runtime-amd", "hip-runtime-nvidia"],
            [],
            [],
            {"hip-runtime-amd": "hip-runtime-amd hip-dev"},
        ),
        (
            ["rocblas-rpath6.0.0", "rocblas-dbgsym", "rocblas-asan6.0.0", "rocblas-tests", "miopen-opencl"],
            [],
            [],
            {},
        ),
        (["rock-dkms", "rock-dkms-firmware", "rocm-dkms3.9.0", "amdgpu-dkms"], [], ["rocm-dkms"], {}),
        (["mivisionx", "rocal-dev", "rocalution"], [], [], {"rocalution": "rocalution"}),
        (["mivisionx: rocal", "rocal"], [], ["mivisionx"], {"mivisionx": "mivisionx", "rocal": "rocal"}),
        (DATABASES, [], [], {}),
        (DATABASES, ["gfx906:xnack-", "gfx90a"], [], {}),
        (DATABASES, ["gfx906"], ["miopenkernels-gfx906-60"], {"miopenkernels-gfx906-60": DATABASES[0]}),
        (DATABASES, [], [DATABASES[2]], {DATABASES[2]: DATABASES[2]}),
        (BLAS, [], [], {"amdrocm-blas": BLAS[0]}),
        (BLAS, ["gfx1101"], [], {"amdrocm-blas": f"{BLAS[2]} {BLAS[0]}"}),
        (BLAS[1:], [], [], {"amdrocm-blas": BLAS[2]}),
    ],
)
def test_components(index, gfx, named, expected):
    components = select(packages(*index), gfx, named).components
    assert {name: " ".join(component.packages) for name, component in components.items()} == expected


def test_the_base_is_never_asked_for_rocm_or_a_driver():
    index = packages(
        "rocm-dev: hip-doc, rocminfo, rock-dkms, dkms, perl, libelf1 | libelf", "hip-doc: doxygen"
    )
    assert select(index, [], []).system_depends == (("libelf1", "libelf"), ("perl",))


@pytest.mark.parametrize(
    ("package", "release"),
    [
        ("amdrocm-runtime7.14=7.14.1-0", "7.14.1"),
        ("amdrocm10.0-gfx1201=10.0.0-4", "10.0.0"),
        ("amdrocm-base7.14=7.14.0~20260601-123", "7.14.0a20260601"),
        ("amdrocm-base10.1=10.1.0~pre2-1", "10.1.0rc2"),
        ("hip-runtime-amd6.2.1=6.2.41134.60201-1", "6.2.1"),
        ("amdrocm-base=10.0.0-4", "None"),
    ],
)
def test_the_release_of_a_package(package, release):
    assert str(release_of(*packages(package))) == release


SUITES = {
    "3.5.1": "xenial",
    "3.10": "xenial",
    "5.2": "ubuntu",
    "6.1": "focal jammy",
    "6.2": "focal jammy noble",
    "6.4": "focal jammy noble",
    "7.2": "jammy noble",
}


@pytest.mark.parametrize(
    ("versions", "system", "expected"),
    [
        ("3.5.1 3.10 5.2", [], "18.04 18.04 18.04"),
        ("5.2 6.1", [], "20.04 20.04"),
        ("6.1", [], "20.04"),
        ("6.1 6.4", [], "22.04 22.04"),
        ("6.2 6.4", [], "22.04 22.04"),
        ("5.2 6.4", [], "20.04 20.04"),
        ("6.2 6.4", ["focal"], "20.04 20.04"),
        ("6.1 6.4 7.2", [], "22.04 22.04 22.04"),
        ("3.5.1 5.2 6.1 7.2", [], "18.04 18.04 22.04 22.04"),
        ("6.4 7.2", ["noble"], "24.04 24.04"),
        ("6.1 7.2", ["noble"], "22.04 22.04"),
        ("6.4 7.2", ["bookworm"], "22.04 22.04"),
        ("6.4 7.2", ["focal"], "20.04 22.04"),
        ("6.4 7.2", ["unheard-of"], "22.04 22.04"),
    ],
)
def test_the_choice_of_ubuntu(versions, system, expected):
    offered = {V(v): {u for s in SUITES[v].split() for u in ubuntus(V(v), "", s)} for v in versions.split()}
    assert " ".join(choose(offered, system).values()) == expected


@pytest.mark.parametrize(
    ("low", "high", "hosts"),
    [
        ("3.5", "7.2.4", {"repo.radeon.com"}),
        ("7.14", "7.14.1", {"repo.amd.com"}),
        ("10.0", "10.2", {"stable.repo.amd.com"}),
        ("7.2", "10.0", {"repo.radeon.com", "repo.amd.com", "stable.repo.amd.com"}),
    ],
)
def test_only_the_hosts_that_the_range_calls_for(low, high, hosts):
    assert {url.split("/")[2] for url in default_urls(Span(V(low), V(high)))} == hosts


@pytest.mark.parametrize(
    ("url", "expected"),
    [("/m/rocm/apt/6.2", "/m/amdgpu/6.2"), ("/rocm/apt/7.1", "/graphics/7.1"), ("/5.1.3", "/amdgpu/22.10.3")],
)
def test_where_the_companion_is(url, expected):
    assert companion_urls(f"http://h{url}", V(url.rpartition("/")[2]))[0] == f"http://h{expected}/ubuntu"
