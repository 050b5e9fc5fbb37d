import json
from dataclasses import asdict, replace

import pytest

from bisect_rocm.demo import Library, Package, rocm_packages, story_packages, write_tarballs, write_tree
from bisect_rocm.demo.packages import write_files
from bisect_rocm.diff.difference import difference
from bisect_rocm.errors import UsageError
from bisect_rocm.options import options_from_keywords
from bisect_rocm.progress import Progress
from tests.rig.sysfs import FakeGpu, fake_machine

LOST = {"library": "librocsparse", "gained": [], "lost": ["gfx803"], "missing_in": ["b"], "unknown": False}


@pytest.fixture
def diff(cli, tmp_path, monkeypatch):
    """What --json prints, without the half second that a process takes to start."""
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(fake_machine(tmp_path / "machine")))
    monkeypatch.setenv("BISECT_ROCM_CACHE", str(cli.cache))
    monkeypatch.delenv("ROCM_PATH", raising=False)

    def diff(first, second, apt=None, **options):
        options |= {"apt_url": apt.url, "apt_key": apt.key} if apt else {}
        return asdict(difference(str(first), second, options_from_keywords(options), Progress()))

    return diff


def names(found):
    kinds = ("added", "removed", "changed")
    return {kind: [change["component"] for change in found[kind]] for kind in kinds if found[kind]}


def test_releases_differ_by_content_and_equal_packages_stay_on_the_server(cli, diff, publish):
    def release(version, text, extra):
        return [
            *(p for p in story_packages(version) if p.name in ("rocsparse", "rocrand")),
            Package("rocfft", "1", files={"share/fft": b"large"}, prefix="/opt/rocm"),
            Package("rocfft-dev", "1", files={"include/fft.h": text}, prefix="/opt/rocm"),
            Package("half", "1", files={"include/half.h": b"half"}, prefix="/opt/rocm"),
            Package(extra, "2", files={f"share/{extra}": b"x"}),
        ]

    repository = publish({"3.8": release("3.8", b"old", "rccl"), "3.9": release("3.9", b"new", "hipcub")})
    result = cli("diff", "3.8", "3.9", *repository.flags, "--json")
    assert result.code == 0, result
    found = json.loads(result.stdout)
    assert names(found) == {"added": ["hipcub"], "removed": ["rccl"], "changed": ["rocfft", "rocsparse"]}
    assert found["changed"][1] == {
        "component": "rocsparse",
        "a": "1.0.30800-1",
        "b": "1.0.30900-1",
        "files": 1,
    }
    assert found["unchanged"] == ["half", "rocrand"]  # rocrand has a new version, and the same files
    assert found["targets"] == [LOST]
    fetched = {path.split("/")[-2] for path in repository.server.paths(".deb")}
    assert fetched == {"rocsparse", "rocrand", "rocfft-dev", "rccl", "hipcub"}

    back = cli("diff", "3.9", "3.8", *repository.flags, env={"BISECT_ROCM_CACHE": cli.folder / "cold"})
    assert "librocsparse: gained gfx803 (MISSING gfx803 in A)" in back.stdout
    assert "1 added, 1 removed, 2 changed, 2 the same" in back.stdout
    size = repository.server.bytes_sent(".deb") / 2
    before, _, after = back.stderr.partition(f"Download: {size / 1e3:.1f} kB")
    assert "downloading rocsparse" in after and "downloading rocsparse" not in before


def test_an_install_without_records_lines_up_with_packages(cli, diff, story_repository, tmp_path):
    packages = story_packages("3.9")
    folder = write_tree(tmp_path / "machine/opt/rocm", packages)
    assert names(diff("3.9", "host", story_repository)) == {}

    write_tree(folder, [p for p in story_packages("3.8") if p.name == "rocsparse"])
    (folder / "lib/librocfft.so.0").unlink()
    (folder / "lib/librocfft.so.0").symlink_to("librocrand.so.1")
    stored = set(cli.cache.rglob("objects/*/*"))
    found = diff(folder, "3.9", story_repository)
    assert names(found) == {"changed": ["rocfft", "rocsparse"]}
    assert found["targets"] == [LOST]
    assert set(cli.cache.rglob("objects/*/*")) == stored


def test_a_tarball_against_rocm_path_for_another_gpu(diff, tmp_path, monkeypatch):
    tarball = next(write_tarballs(tmp_path / "t", {"3.8": story_packages("3.8")}).glob("*.tar.gz"))
    monkeypatch.setenv("ROCM_PATH", str(write_tree(tmp_path / "rocm", story_packages("3.9"))))
    found = diff("3.8", "host", release=f"3.8={tarball}", gfx="gfx900")
    assert "rocsparse" in names(found)["changed"] and "rocrand" in found["unchanged"]
    assert found["targets"] == [LOST | {"missing_in": []}]


def test_the_gpu_is_the_one_that_a_hunt_would_use(diff, tmp_path, monkeypatch):
    two = fake_machine(tmp_path / "two", [FakeGpu("gfx902", cpu_cores=4), "gfx803"])
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(two))
    old, new = (str(write_tree(tmp_path / version, story_packages(version))) for version in ("3.8", "3.9"))
    assert diff(old, new)["targets"] == diff(old, new, gfx="GFX803")["targets"] == [LOST]


def test_the_host_may_have_the_distributions_rocm(diff, tmp_path):
    libraries = {
        "librocsparse.so.0.1": Library("", "librocsparse.so.0", gfx=["gfx900", "gfx906", "gfx908"]),
        "libz.so.1": Library("", "libz.so.1"),
    }
    write_files(tmp_path / "machine/usr/lib/x86_64-linux-gnu", libraries)
    found = diff(write_tree(tmp_path / "rocm", rocm_packages("3.8")), "host")
    assert names(found)["changed"] == ["rocsparse"] and not found["added"]
    assert found["targets"] == [LOST]
    assert "only the libraries" in found["notes"][0]


@pytest.mark.parametrize(
    ("name", "rocm_path", "said"),
    [
        ("host", "", "no ROCm in /opt/rocm or /usr"),
        ("host", ".", "ROCM_PATH is ."),
        ("./absent", "", "does not exist"),
        ("rocm/pytorch", "", "add its tag"),
        ("3.6.7", "", "none of the sources in use has"),
    ],
)
def test_what_is_no_rocm_is_refused(diff, monkeypatch, story_repository, name, rocm_path, said):
    monkeypatch.setenv("ROCM_PATH", rocm_path)
    with pytest.raises(UsageError, match=said):
        diff("3.8", name, story_repository)
    assert not story_repository.server.paths(".deb")


def test_images_against_packages_and_the_host(diff, engine, registry, story_repository, tmp_path):
    registry.push_image("rocm/diff", "3.8", story_packages("3.8"))
    patched = [
        replace(p, files={"amdgcn/bitcode/ocml.bc": b"x"}) if "device" in p.name else p
        for p in story_packages("3.8")
    ]
    registry.push_image("rocm/diff", "patched", patched, records=False)
    sources = {"registry": registry.host, "apt": story_repository}
    assert names(diff("rocm/diff:3.8", "3.8", **sources)) == {}
    assert names(diff("3.8", "rocm/diff:patched", image="rocm/diff", **sources)) == {
        "changed": ["rocm-device-libs"]
    }
    write_tree(tmp_path / "machine/opt/rocm", story_packages("3.9"))
    assert diff(f"{registry.host}/rocm/diff:3.8", "host")["targets"] == [LOST]
    for name, said in (("rocm/diff:absent", "Check the image's name"), ("ubuntu:18.04", "has no ROCm")):
        with pytest.raises(UsageError, match=said):
            diff(name, "host", **sources)
    assert not engine.client.containers.list(all=True)


def test_files_that_no_package_owned_count_as_removed_against_a_tree_without_records(diff, tmp_path):
    files = {"lib/libamdhip64.so.5": b"hip", "share/owned.txt": b"a"}
    record = json.dumps({"name": "hip-runtime-amd", "version": "5", "files": list(files)}).encode()
    for side, more in (("a", {"conda-meta/hip.json": record, "share/extra.txt": b"e"}), ("b", {})):
        for path, data in (files | more).items():
            (tmp_path / side / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / side / path).write_bytes(data)
    assert names(diff(tmp_path / "a", str(tmp_path / "b"))) == {"removed": ["other-files"]}
