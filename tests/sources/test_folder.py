import json
import os
import subprocess

import pytest

from bisect_rocm.demo import rocm_packages, write_tree
from bisect_rocm.errors import Unavailable, UsageError
from bisect_rocm.sources.folder.folder_files import folder_fingerprint
from bisect_rocm.sources.folder.folder_source import FolderSource
from bisect_rocm.sources.named_releases import named_releases
from bisect_rocm.store.merge import merge
from bisect_rocm.store.store import Store
from bisect_rocm.store.tree import compose
from bisect_rocm.versions.version import Span, Version
from tests.rig.needs import need
from tests.rig.sources import context


def write(folder, files):
    """A value that starts with -> makes a link."""
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(text[2:]) if text.startswith("->") else path.write_text(text)
    return folder


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "cache")


@pytest.fixture
def source(tmp_path, store):
    return lambda *named: FolderSource(context(store, release=named), tmp_path / "opt", tmp_path / "dpkg")


@pytest.fixture
def contents(source):
    def contents(folder):
        named = source(f"6.0={folder}")
        return named.contents(named.releases(Span())[0])

    return contents


def files_of(contents):
    return {name: sorted(files) for name, files in contents.fetch(contents.components).items()}


def test_installs_are_found_once_each_in_version_order(tmp_path, source):
    folders = ["rocm-3.10.0", "rocm-3.9.0", "rocm-6.2.4", "rocm/core-7.14", "rocm-backup"]
    opt = write(tmp_path / "opt", {f"{folder}/lib/liba.so": "" for folder in folders})
    write(
        opt,
        {"rocm-6.2": "->rocm-6.2.4", "rocm-5.0.0/.info/x": "", "rocm/core-7.14/.info/version": "7.14.1\n"},
    )
    assert [(str(r.version), r.location) for r in source().releases(Span())] == [
        ("3.9.0", f"{opt}/rocm-3.9.0"),
        ("3.10.0", f"{opt}/rocm-3.10.0"),
        ("6.2.4", f"{opt}/rocm-6.2.4"),
        ("7.14.1", f"{opt}/rocm/core-7.14"),
    ]
    assert len(source().releases(Span(Version.parse("3.10"), Version.parse("7.0")))) == 2


def test_named_folders_replace_the_search(tmp_path, source, monkeypatch):
    write(
        tmp_path, {"opt/rocm-5.0.0/bin/a": "", "my \u00e9nv/bin/a": "", "link": "->my \u00e9nv", "a.tgz": ""}
    )
    monkeypatch.chdir(tmp_path)
    (release,) = source("rocm-6.1=link/", "6.2=a.tgz", "6.3=https://host/a.tgz").releases(Span())
    assert (str(release.version), release.location) == ("6.1.0", f"{tmp_path}/my \u00e9nv")
    with pytest.raises(UsageError, match="no ROCm is in it"):
        source("6.0=opt").releases(Span())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["/opt/rocm-6.0"], "write NAME=PATH-OR-URL"),
        (["6.0="], "write NAME=PATH-OR-URL"),
        (["https://host/a.tgz?key=secret"], "a.tgz: write NAME=PATH-OR-URL"),
        (["si\nx=/"], r"--release 'si\\nx' can't be a name"),
        (["x" * 101 + "=/"], "up to 100 printable"),
        (["=/"], "write NAME=PATH-OR-URL"),
        (["six=Rocm/Torch:6"], "not an image's name"),
        (["6.0=/no/such/place"], "no such folder or tarball"),
        (["6.0=s3://bucket/a"], "must start with https://"),
        (["6.0=http://host/a", "6.0.0=http://host/b"], "names 6.0.0 twice"),
        (["6.0=/", "6.1=/."], "both 6.0.0 and 6.1.0"),
    ],
)
def test_bad_names_of_releases(values, message):
    with pytest.raises(UsageError, match=message):
        named_releases(values)


def test_without_records_libraries_make_the_components(tmp_path, contents):
    files = {
        "lib/librocblas.so.4.2.60200": "a",
        "lib/librocblas.so.4": "->librocblas.so.4.2.60200",
        "lib/rocblas/library/TensileLibrary.dat": "b",
        "lib/libalias.so": "->librocblas.so.4",
        "lib/librocsparse.so.1.0": "c",
        "notes.txt": "d",
        "circle": "->circle",
    }
    found = contents(write(tmp_path / "rocm", files))
    assert files_of(found) == {
        "rocblas": sorted(list(files)[:4]),
        "rocsparse": ["lib/librocsparse.so.1.0"],
        "other-files": ["circle", "notes.txt"],
    }
    assert (found.recorded, found.components["rocblas"].version) == (False, "4.2.60200")


def test_without_records_a_library_depends_on_those_it_links(tmp_path, contents):
    need("cc")
    found = contents(write_tree(tmp_path / "rocm", rocm_packages("3.9")))
    (hip,) = (name for name, files in files_of(found).items() if any("libamdhip64" in f for f in files))
    assert hip in found.components["rocblas"].depends


def test_conda_records_make_the_components(tmp_path, contents):
    def record(name, files, depends):
        return json.dumps(
            {"name": name, "version": "6.0.2", "files": files, "depends": depends, "sha256": "0f"}
        )

    files = {
        "conda-meta/a.json": record("rocblas", ["lib/a.so.1", "lib/gone"], ["libzlib >=1.2", "__glibc"]),
        "conda-meta/b.json": record("libzlib", ["lib64/z.so"], []),
        "conda-meta/torn.json": "{",
        "lib/a.so.1": "a",
        "lib/a.so": "->a.so.1",
        "lib/z.so": "z",
        "lib64": "->lib",
    }
    found = contents(write(tmp_path / "env", files))
    assert files_of(found) == {
        "rocblas": ["lib/a.so", "lib/a.so.1"],
        "libzlib": ["lib/z.so"],
        "other-files": ["lib64"],
    }
    rocblas = found.components["rocblas"]
    assert (found.recorded, rocblas.version, rocblas.depends) == (True, "6.0.2", ("libzlib",))
    assert rocblas.packages == {"rocblas": "0f"}


def test_dpkg_records_make_the_components_also_after_a_move(tmp_path, contents):
    folder = write(tmp_path / "disk/r", {"lib/a.so": "a", "include/a.h": "h", "lib/b.so": "b"})
    prefix = write(tmp_path / "opt", {"rocm-6.0.0": f"->{folder}"}) / "rocm-6.0.0"
    status = (
        "Package: rocblas-dev6.0.0\nVersion: 2\nDepends: rocblas6.0.0 (= 1)\n\n"
        "Package: rocblas6.0.0\nVersion: 1\nDepends: libc6,\n absent | sparse-api (>= 1)\n\n"
        "Package: rocsparse6.0.0\nArchitecture: amd64\nProvides: sparse-api\n\n"
        "Package: removed\nStatus: deinstall ok config-files\n"
    )
    lists = {
        "rocblas6.0.0": "lib/a.so",
        "rocblas-dev6.0.0": "include/a.h",
        "rocsparse6.0.0:amd64": "lib/b.so",
    }
    write(
        tmp_path / "dpkg", {f"info/{name}.list": f"{prefix}/lib\n{prefix}/{f}\n" for name, f in lists.items()}
    )
    write(tmp_path / "dpkg", {"status": status, "info/removed.list": f"{prefix}/lib/a.so\n"})
    for found in (contents(folder), contents(folder)):  # the second comes from the store
        assert files_of(found) == {"rocblas": ["include/a.h", "lib/a.so"], "rocsparse": ["lib/b.so"]}
        assert (found.components["rocblas"].version, found.components["rocblas"].depends) == (
            "1",
            ("rocsparse",),
        )


@pytest.mark.engine
def test_rpm_records_make_the_components(tmp_path, contents, monkeypatch):
    need("rpm", "rpmbuild")
    folder = write(tmp_path / "rocm", {"lib/a.so": "a"})
    spec = (
        "Name: rocblas-devel\nVersion: 4.0\nRelease: 9\nSummary: s\nLicense: MIT\n%description\nd\n%install\n"
        f"install -D /dev/null %{{buildroot}}{folder}/lib/a.so\n%files\n{folder}/lib/a.so\n"
    )
    write(tmp_path, {"a.spec": spec, ".rpmmacros": f"%_dbpath {tmp_path}/db\n%_tmppath {tmp_path}\n"})
    monkeypatch.setenv("HOME", str(tmp_path))
    subprocess.run(["rpmbuild", "-bb", tmp_path / "a.spec"], check=True, capture_output=True)
    subprocess.run(
        ["rpm", "-i", "--justdb", "--nodeps", *tmp_path.rglob("*.rpm")], check=True, capture_output=True
    )
    found = contents(folder)
    assert (files_of(found), found.components["rocblas"].version) == ({"rocblas": ["lib/a.so"]}, "4.0-9")


@pytest.mark.parametrize("moved", [False, True], ids=["lib inside", "lib on another disk"])
def test_every_link_leads_to_the_same_content_in_a_composed_tree(tmp_path, store, contents, moved):
    folder = tmp_path / "opt/rocm-6.0.0"
    write(
        tmp_path, {"far/libfar.so": "far", "far/tool": "tool", "opt/rocm": "->rocm-6.0.0", "disk/lib/x": ""}
    )
    (tmp_path / "far/tool").chmod(0o755)
    write(folder, {"lib": f"->{tmp_path}/disk/lib"} if moved else {})
    inside = {
        "lib/liba.so.1": "a",
        "lib/liba.so": "->liba.so.1",
        "lib/absolute.so": f"->{folder}/lib/liba.so",
        "lib/by-alias.so": f"->{tmp_path}/opt/rocm/lib/liba.so",
        "old/lib/up.so": "->../../../rocm-6.0.0/lib/liba.so",
        "old/lib/libfar.so": "->../../../../far/libfar.so",
    }
    write(
        folder, inside | {"bin/tool": "->../../../far/tool", "far": "->../../far", "dangling": "->../../no"}
    )
    found, tree = contents(folder), tmp_path / "some/deep/tree"
    compose(store, merge(found.fetch(found.components).values()), tree)
    for name in inside:
        assert (tree / name).read_text() == (folder / name).read_text()
        assert (tree / name).resolve().is_relative_to(tree)
    assert os.readlink(tree / "lib/liba.so") == "liba.so.1"
    assert (tree / "bin/tool").resolve() == (tree / "far/tool").resolve() == tmp_path / "far/tool"


def test_a_folder_is_copied_again_only_when_it_changes(tmp_path, store, contents, monkeypatch):
    folder = write(
        tmp_path / "rocm", {"lib/librocblas.so": "old", "lib/libfar.so": "->../../far", "../far": "1"}
    )
    first, before = contents(folder), folder_fingerprint(folder)
    write(folder, {"lib/__pycache__/a.pyc": ""})
    with monkeypatch.context() as patch:
        patch.delattr(Store, "add_file")
        assert contents(folder).keys() == first.keys()
    write(tmp_path, {"far": "22"})
    assert folder_fingerprint(folder) != before
    write(folder, {"lib/librocblas.so": "newer"})
    entry = contents(folder).fetch(["rocblas"])["rocblas"]["lib/librocblas.so"]
    assert store.path(entry).read_text() == "newer"


def test_a_file_lost_from_the_store_comes_back_but_never_as_other_content(tmp_path, store, contents):
    folder = write(tmp_path / "rocm", {"lib/librocblas.so": "old"})
    found = contents(folder)
    stored = store.path(found.fetch(["rocblas"])["rocblas"]["lib/librocblas.so"])
    stored.unlink()
    found.fetch(["rocblas"])
    assert stored.read_text() == "old"
    stored.unlink()
    write(folder, {"lib/librocblas.so": "newer"})
    with pytest.raises(Unavailable, match="changed while it was in use"):
        found.fetch(["rocblas"])
