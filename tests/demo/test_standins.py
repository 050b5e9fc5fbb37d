"""The stand-in releases are real enough: dpkg and apt accept them, and their faults really happen."""

import json
import os
import signal
import subprocess
import sys
import tarfile

import pytest
import requests
from elftools.elf.elffile import ELFFile

from bisect_rocm.demo import (
    REPRODUCER,
    Library,
    Package,
    file_kinds,
    rocm_packages,
    stand_in_hunt,
    story_packages,
    write_single_repository,
    write_tarballs,
    write_tree,
)
from bisect_rocm.demo.packages import deb
from bisect_rocm.errors import MachineError
from tests.rig import compiled_once
from tests.rig.needs import need


def run(*command, **env):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | env)


def train(tree, *libraries):
    return run(sys.executable, REPRODUCER, *libraries, LD_LIBRARY_PATH=f"{tree}/lib")


def apt(folder, source, *arguments):
    """Real apt-get, reading and writing nothing outside `folder`."""
    need("apt-get")
    for name in (
        "etc/apt/apt.conf.d",
        "etc/apt/preferences.d",
        "var/lib/apt/lists",
        "var/cache/apt/archives",
    ):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "status").touch()
    (folder / "etc/apt/sources.list").write_text(source)
    (folder / "apt.conf").write_text(
        f'Dir "{folder}"; Dir::State::status "{folder}/status"; APT::Sandbox::User "root";\n'
        'APT::Architecture "amd64"; APT::Update::Error-Mode "any";\n'
    )
    for step in (["update"], ["--yes", "--download-only", "install", *arguments]):
        done = run("apt-get", *step, APT_CONFIG=f"{folder}/apt.conf")
        assert done.returncode == 0, done.stdout + done.stderr
    return {path.name.split("_")[0] for path in folder.glob("var/cache/apt/archives/*.deb")}


def signed_by(key, folder):
    (folder / "key.asc").write_bytes(key.public.read_bytes())
    return f"[signed-by={folder}/key.asc]"


@pytest.mark.parametrize(
    ("version", "code", "text"),
    [
        ("3.5.1", 0, "loss = 0.1250"),
        ("3.7", 0, "loss = nan"),
        ("3.8", 0, "loss = nan"),
        ("3.9", -signal.SIGABRT, 'hip_code_object.cpp:92: guarantee(false && "hipErrorNoBinaryForGpu'),
        ("3.10", -signal.SIGABRT, 'hip_code_object.cpp:120: guarantee(false && "hipErrorNoBinaryForGpu'),
    ],
)
def test_the_story_really_happens(tmp_path, version, code, text):
    done = train(write_tree(tmp_path, story_packages(version)))
    assert done.returncode == code
    assert text in done.stdout + done.stderr
    with (tmp_path / "lib/librocsparse.so").open("rb") as file:
        bundle = ELFFile(file).get_section_by_name(".hip_fatbin").data()
    assert (b"amdhsa-gfx803" in bundle) == (code == 0)


def test_clang_reads_the_offload_bundle(tmp_path):
    need("clang-offload-bundler-19")
    with (write_tree(tmp_path, story_packages("3.9")) / "lib/librocsparse.so").open("rb") as file:
        (tmp_path / "bundle").write_bytes(ELFFile(file).get_section_by_name(".hip_fatbin").data())
    listed = run(
        "clang-offload-bundler-19", "--list", "--type=o", f"--input={tmp_path}/bundle"
    ).stdout.split()
    assert sorted(name.split("-")[-1] for name in listed) == ["gfx900", "gfx906", "gfx908", "linux"]


@pytest.mark.parametrize("version", ["3.8", "6.2", "7.14"])
@pytest.mark.parametrize(
    ("knobs", "code", "text"),
    [
        ({}, 0, "loss = 0.1250"),
        ({"code": {"comgr": "if (chance(1)) raise(SIGSEGV);"}}, -signal.SIGSEGV, "libraries loaded"),
        ({"code": {"rocblas": "return 2;"}, "sonames": {"rocblas": "librocblas.so.1"}}, 0, "loss = 1.0000"),
    ],
)
def test_knobs_reach_the_caller_through_dependencies(tmp_path, version, knobs, code, text):
    done = train(write_tree(tmp_path, rocm_packages(version, **knobs)), "libMIOpen.so")
    assert done.returncode == code
    assert text in done.stdout


def test_a_mistyped_knob_is_refused():
    with pytest.raises(ValueError, match="rocblass"):
        rocm_packages("3.7", code={"rocblass": "abort();"})


@pytest.mark.parametrize(("gpu", "pretend"), [(True, "1"), (True, "0"), (False, "1")])
def test_rocminfo_asks_the_runtime_for_a_gpu(tmp_path, gpu, pretend):
    tree = write_tree(tmp_path, rocm_packages("3.8", gpu=gpu))
    output = run(tree / "bin/rocminfo", STANDIN_GPU=pretend, LD_LIBRARY_PATH="").stdout
    assert "Device Type:             CPU" in output
    assert ("Device Type:             GPU" in output) == (
        gpu and (pretend == "1" or os.path.exists("/dev/kfd"))
    )


@pytest.mark.parametrize(("flags", "code"), [("", 0), ("-DMISCOMPILE", 7)])
def test_hipcc_compiles_against_its_own_tree(tmp_path, flags, code):
    tree = write_tree(tmp_path / "rocm", rocm_packages("3.8", compiler_flags=flags))
    (tmp_path / "a.hip").write_text(
        "#include <hip/hip_runtime.h>\n#ifndef MISCOMPILE\n#define MISCOMPILE 0\n#endif\n"
        "int main(void) { return 7 * MISCOMPILE * amdhip64_run(); }\n"
    )
    command = [
        tree / "bin/hipcc",
        "--offload-arch=gfx803",
        tmp_path / "a.hip",
        "-lamdhip64",
        "-o",
        tmp_path / "a",
    ]
    built = run(*command)
    assert built.returncode == 0, built.stderr
    assert run(tmp_path / "a", LD_LIBRARY_PATH=f"{tree}/lib").returncode == code


def test_dpkg_deb_reads_a_package_and_leaves_out_the_postinst_links(tmp_path):
    need("dpkg-deb")
    hip = next(package for package in rocm_packages("3.9") if package.name == "hip-rocclr")
    control, data = deb(hip)
    (tmp_path / "hip.deb").write_bytes(data)
    assert run("dpkg-deb", "--field", tmp_path / "hip.deb").stdout == control
    assert run("dpkg-deb", "--raw-extract", tmp_path / "hip.deb", tmp_path / "root").returncode == 0
    link = tmp_path / "root/opt/rocm-3.9.0/lib/libamdhip64.so.3"
    assert not link.exists()
    run(tmp_path / "root/DEBIAN/postinst", DPKG_ROOT=f"{tmp_path}/root")
    assert link.read_bytes().startswith(b"\x7fELF")


def test_packages_are_reproducible_and_padding_is_incompressible(monkeypatch):
    package = Package("a", files={"liba.so": Library("int a;", "liba.so", ["libb.so"])}, padding=100_000)
    first = deb(package)[1]
    monkeypatch.setattr(file_kinds, "_compile", compiled_once.afresh)
    assert deb(package)[1] == first
    assert len(first) > 100_000


def test_apt_verifies_and_resolves_the_signed_repository(tmp_path, story_repository, gpg_key):
    source = f"deb {signed_by(gpg_key, tmp_path)} {story_repository.url}/3.9 xenial main"
    expected = {package.name for package in story_packages("3.9") if not package.decoy}
    assert apt(tmp_path, source, "rocm-dev", "rocm-libs") == expected


def test_apt_sees_every_version_of_a_single_repository(tmp_path, serve, gpg_key):
    for version in ("10.0", "10.1"):
        write_single_repository(tmp_path / "www", rocm_packages(version), key=gpg_key)
    source = f"deb {signed_by(gpg_key, tmp_path)} {serve(tmp_path / 'www').url} stable main"
    fetched = apt(tmp_path, source, "amdrocm-blas10.0", "amdrocm-llvm10.1")
    assert fetched == {
        *(f"amdrocm-{name}10.0" for name in ("base", "blas", "llvm", "runtime")),
        "amdrocm-llvm10.1",
    }


def test_a_later_release_moves_the_alias(publish):
    repository = publish({"3.9": [Package("a")]})
    publish({"3.10.0": [Package("b")]}, to=repository)
    for directory, name in (("3.9", "a"), ("3.10", "b"), ("latest", "b")):
        index = requests.get(f"{repository.url}/{directory}/dists/xenial/main/binary-amd64/Packages").text
        assert index.startswith(f"Package: {name}\n")


def test_tarballs_have_an_index_and_manifests_that_differ(tmp_path):
    commits = set()
    for version in ("7.14.0a20260601", "7.14.0a20260602"):
        write_tarballs(tmp_path, {version: rocm_packages(version)})
    for path in tmp_path.glob("*.tar.gz"):
        assert f'href="{path.name}"' in (tmp_path / "index.html").read_text()
        with tarfile.open(path) as tar:
            commits.add(
                json.load(tar.extractfile("./share/therock/therock_manifest.json"))["the_rock_commit"]
            )
    assert len(commits) == 2


def test_the_demo_is_served_in_spite_of_a_proxy(tmp_path, monkeypatch):
    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY")
    with stand_in_hunt(tmp_path) as options:
        listing = requests.get(options.apt_url[0]).text
    assert f'href="{options.good}/"' in listing
    assert f'href="{options.bad}/"' in listing
    assert "no_proxy" not in os.environ


def test_no_compiler_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MachineError, match="need a C compiler"):
        file_kinds.content(Library("int never_compiled_before;", "liba.so"))
