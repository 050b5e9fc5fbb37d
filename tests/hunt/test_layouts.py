"""What works on an installed ROCm works in a hunt and in its report's script, in every era."""

import os
import signal

import pytest

from bisect_rocm.demo import Script, rocm_packages
from bisect_rocm.demo.packages import installed_files, write_files
from tests.rig.hunts import ABORT, answer, releases
from tests.rig.needs import need
from tests.rig.pasting import sides_of
from tests.rig.sysfs import fake_machine

ABORTED = 128 + signal.SIGABRT
MAIN = """#include <stdio.h>
#include <hip/hip_runtime.h>
int main(void) { puts("saw main"); fflush(stdout); return amdhip64_run() != 1; }
"""
FLAGS = '-I"$ROCM_PATH/include" -L"$ROCM_PATH/lib" -o main -lamdhip64'
OLD_NAME = f'hipcc -include "$ROCM_PATH/include/hip/hcc_detail/host_defines.h" main.hip {FLAGS}'


BUILDS = {
    "HIP's headers before 5.2": ("apt", "3.8", "3.9", f"cc -xc main.hip {FLAGS}"),
    "HIP's CMake file before 5.2": (
        *("apt", "3.8", "3.9"),
        f'grep -q FOUND "$ROCM_PATH/lib/cmake/hip/hip-config.cmake" && hipcc main.hip {FLAGS}',
    ),
    "the old name of HIP's headers": ("apt", "5.7", "5.7.1", OLD_NAME),
    "amdclang++ by name": ("apt", "6.2.4", "6.3", f"amdclang++ main.hip {FLAGS}"),
    "amdclang++ by path": ("apt", "6.1.5", "6.2", f'"$ROCM_PATH/bin/amdclang++" main.hip {FLAGS}'),
    "amdclang++ of an early tarball": (
        *("tarball", "7.9", "7.10"),
        f'"$ROCM_PATH/bin/amdclang++" main.hip {FLAGS}',
    ),
    "hipcc of an early tarball": ("tarball", "7.9", "7.10", f"hipcc main.hip {FLAGS}"),
    "hipcc of one that the user unpacked": ("dir", "7.9", "7.10", f"hipcc main.hip {FLAGS}"),
    "amdclang++ of one that the user unpacked": ("dir", "7.9", "7.10", f"amdclang++ main.hip {FLAGS}"),
}


@pytest.mark.parametrize(("source", "good", "bad", "build"), BUILDS.values(), ids=BUILDS)
def test_a_build_that_an_install_allows(hunt, source_options, source, good, bad, build):
    need("curl", "dpkg-deb")
    options = source_options(source, releases((good, bad), (bad, "code", {"hip-rocclr": ABORT})))
    options |= {"build": build, "deterministic": True, "no_components": True}
    report = hunt(good=good, bad=bad, reproducer=hunt.script("main.hip", MAIN), **options)
    assert report["status"] == "found", report["reason"]
    assert {run["outcome"]["name"] for run in hunt.records("run")} == {"pass", "abort"}
    assert sides_of(hunt.out) == (["main", "main"], ABORTED)


def test_a_link_that_a_release_dropped_is_not_put_back(hunt, publish):
    need("curl", "dpkg-deb")
    options = {"build": OLD_NAME, "deterministic": True, "no_components": True}
    report = hunt(
        publish(releases(("5.7.1", "6.0"))), "5.7.1", "6.0", hunt.script("main.hip", MAIN), **options
    )
    assert answer(report) == ("found", "5.7.1", "6.0.0", [])
    assert sides_of(hunt.out) == (["main"], 1)


@pytest.mark.parametrize(
    ("good", "bad", "compiler"),
    [("5.1.3", "5.2", "rocm-llvm"), ("6.1.5", "6.2", "rocm-llvm"), ("7.14.1", "10.0", "amdrocm-llvm")],
)
def test_a_compiler_is_blamed_across_a_change_of_layout(hunt, publish, good, bad, compiler):
    repository = publish(releases((good, bad), (bad, "compiler_flags", "-DMISCOMPILE")))
    source = (
        "#include <hip/hip_runtime.h>\nint main(void) {\n#ifdef MISCOMPILE\n__builtin_abort();\n#endif\n}"
    )
    report = hunt(repository, good, bad, hunt.script("main.hip", source), deterministic=True)
    assert report["status"] == "found" and compiler in report["components"], report["reason"]


def test_a_mix_gets_the_flags_that_its_hipcc_knows(hunt, publish):
    """4.1 renamed the flag. Until 5.2 hipcc is in hip/bin, and comes with the HIP runtime."""
    repository = publish(releases(("4.0.1", "4.1"), ("4.1", "startup", {"hip-rocclr": ABORT})))
    load = "python3 -c \"import ctypes; ctypes.CDLL('librocblas.so')\""
    script = hunt.script("main.sh", f"echo $BISECT_ROCM_ARCH_FLAGS; {load}")
    report = hunt(repository, "4.0.1", "4.1", script, gfx="gfx906", deterministic=True)
    runs = zip(hunt.records("run"), hunt.logs(), strict=True)
    assert report["components"] == ["hip-rocclr"]
    assert {(run["outcome"]["name"], log.split()[0]) for run, log in runs} == {
        ("pass", "--amdgpu-target=gfx906"),
        ("abort", "--offload-arch=gfx906"),
    }


def test_the_trees_compiler_comes_before_the_hosts(hunt, source_options, tmp_path, monkeypatch):
    """These trees have amdclang only in lib/llvm/bin, and no hipconfig at all."""
    tools = write_files(tmp_path / "host", dict.fromkeys(("amdclang", "hipconfig"), Script("echo host")))
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    options = source_options("dir", releases(("7.9", "7.10")))
    script = hunt.script("main.sh", "amdclang --version; hipconfig 2>/dev/null; echo $?")
    hunt(good="7.9", bad="7.10", reproducer=script, deterministic=True, **options)
    assert set(hunt.logs()) == {"clang version 11.0.0 (stand-in)\n127\n"}


PIP_ROCM = "/opt/venv/lib/python3.12/site-packages/_rocm_sdk_devel"


@pytest.mark.parametrize(
    ("runner", "rocm_path"), [("docker", ""), ("docker", PIP_ROCM), ("apptainer", "")], ids=str
)
def test_an_image_whose_rocm_is_pip_packages(hunt, engine, registry, push_image, runner, rocm_path):
    need(runner)
    name = f"layouts/pip-{len(rocm_path)}"
    for version, result in (("7.14", "true"), ("10.0", "kill -ABRT $$")):
        files = {f"{PIP_ROCM}/{path}": file for path, file in installed_files(rocm_packages(version)).items()}
        files["/opt/venv/bin/hipcc"] = Script(f"echo saw hipcc; echo '{result}' >main")
        env = {"PATH": "/opt/venv/bin:/usr/bin:/bin"} | ({"ROCM_PATH": rocm_path} if rocm_path else {})
        push_image(name, f"rocm{version}", files=files, env=env)
    script = hunt.script("main.sh", 'echo "saw ${ROCM_PATH-none} ${ROCM_HOME-none}"; hipcc && sh main')
    options = {"image": name, "registry": registry.host, "runner": runner, "deterministic": True}
    report = hunt(None, "7.14", "10.0", script, source="image", **options)
    seen = [f"{rocm_path or 'none'} none", "hipcc"]
    assert answer(report) == ("found", "7.14.0", "10.0.0", [])
    assert hunt.logs()[0].splitlines() == [f"saw {line}" for line in seen]
    assert sides_of(hunt.out) == (seen * 2, ABORTED)


def test_such_an_image_is_probed_and_builds_with_its_own_tools(
    hunt, engine, registry, push_image, tmp_path, monkeypatch
):
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(fake_machine(tmp_path, ["gfx1100"])))
    for version, device in (("7.14", "GPU"), ("10.0", "CPU")):
        files = {
            "/opt/venv/bin/rocminfo": Script(f"echo 'Device Type: {device}'"),
            "/opt/venv/bin/hipcc": Script('echo "echo $*" >main; chmod +x main'),
        }
        push_image("layouts/probed", f"rocm{version}", files=files, env={"PATH": "/opt/venv/bin:/usr/bin"})
    source = hunt.script("main.hip", "#include <hip/hiprtc.h>\n")
    options = {"image": "layouts/probed", "registry": registry.host, "runner": "docker", "gpu": "0"}
    hunt(None, "7.14", "10.0", source, source="image", deterministic=True, no_components=True, **options)
    first = hunt.records("run")[0]
    assert (first["stack"]["release"], first["outcome"]["name"]) == ("7.14.0", "pass")
    assert "-lhiprtc" in hunt.logs()[0].split()


def test_a_tree_over_such_an_image_replaces_its_variables(hunt, engine, push_image, publish):
    need("docker", "curl", "dpkg-deb")
    base = push_image("layouts/base", "1", env={"ROCM_PATH": PIP_ROCM, "ROCM_HOME": PIP_ROCM})
    repository = publish(releases(("7.1", "7.2"), ("7.2", "startup", {"hsa-rocr-dev": ABORT})))
    script = hunt.script("main.sh", 'echo "saw $ROCM_PATH $ROCM_HOME"; rocminfo')
    options = {"source": "apt", "base_image": base, "runner": "docker", "deterministic": True}
    assert hunt(repository, "7.1", "7.2", script, no_components=True, **options)["first_bad"] == "7.2.0"
    assert {log.splitlines()[0] for log in hunt.logs()} == {"saw /opt/rocm /opt/rocm"}
    assert sides_of(hunt.out) == (["/opt/rocm /opt/rocm"] * 2, ABORTED)
