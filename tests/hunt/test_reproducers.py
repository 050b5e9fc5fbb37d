"""Every kind of reproducer, as people write and save them."""

import codecs
import os
import sys

import pytest

from bisect_rocm import BisectError
from bisect_rocm.demo import REPRODUCER, Library, Package, Program, Script
from bisect_rocm.demo.file_kinds import content
from tests.rig.hunts import ABORT, NAN, answer, releases
from tests.rig.sysfs import fake_machine

TWO = ("3.8", "3.9")
QUICK = {"deterministic": True, "no_components": True}
PYTHON = 'import ctypes\nctypes.CDLL("librocblas.so.0").rocblas_run()\n'
SHELL = "set -e\npython3 -c 'import ctypes; ctypes.CDLL(\"librocblas.so.0\").rocblas_run()'\n"
C = """#include <stdio.h>
#include <hip/hip_runtime.h>
double rocblas_run(void);
int main(void) {
#ifdef MISCOMPILE
    volatile double zero = 0; printf("sum = %f\\n", zero / zero);
#else
    printf("sum = %f\\n", rocblas_run());
#endif
}
"""
BUILD = "hipcc gemm.hip -o gemm -lrocblas"


def windows(text):
    return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()


@pytest.fixture
def aborts(publish):
    return publish(releases(TWO, ("3.9", "code", {"rocblas": ABORT})))


# name: ({file: content}, with the reproducer first; options). None of the files has a run bit.
FORMS = {
    "python, saved by Windows": ({"répro one.py": windows("#!/usr/bin/env python3\n" + PYTHON)}, {}),
    "python in UTF-16": ({"repro.py": PYTHON.encode("utf-16")}, {}),
    "python with no suffix": ({"repro": "#!/opt/gone/python3.6\n" + PYTHON}, {}),
    "shell, saved by Windows": ({"it's $a test.sh": windows("#!/bin/bash -e\n" + SHELL)}, {}),
    "shell with no #! line": ({"repro.sh": SHELL}, {}),
    "neighbouring modules": (
        {"main.py": "import helper\n", "helper.py": "from kernels import blas\n", "kernels/blas.py": PYTHON},
        {},
    ),
    "arguments": (
        {"main.py": "import sys\nassert sys.argv[1:] == ['--size', 'a b', '$x']\n" + PYTHON},
        {"args": ["--size", "a b", "$x"]},
    ),
    "a variable": (
        {"main.py": "import os\nassert os.environ['MODE'] == \"it's=on\"\n" + PYTHON},
        {"env": "MODE=it's=on"},
    ),
}


@pytest.mark.parametrize(("files", "options"), FORMS.values(), ids=FORMS)
def test_forms(hunt, aborts, files, options):
    first, *_ = [hunt.script(name, text) for name, text in files.items()]
    report = hunt(aborts, *TWO, first, **QUICK | options)
    assert (report["first_bad"], report["target"]["outcome"]) == ("3.9.0", "abort")


def test_an_executable(hunt, aborts):
    blas = Library("double rocblas_run(void) { return 0; }", "librocblas.so.0")
    program = Program("double rocblas_run(void); int main(void) { rocblas_run(); }", [blas])
    assert hunt(aborts, *TWO, hunt.script("a.out", content(program)), **QUICK)["first_bad"] == "3.9.0"


def test_only_the_neighbours_that_a_script_names_are_copied(hunt, aborts):
    for name in ("input.txt", "id_rsa", "other.py"):
        hunt.script(name, "text")
    hunt(aborts, *TWO, hunt.script("main.py", "open('input.txt')\n" + PYTHON), **QUICK)
    assert sorted(os.listdir(hunt.out / "reproducer")) == ["input.txt", "main.py"]


@pytest.mark.parametrize(
    ("change", "component", "acts_at"),
    [
        (("3.9", "compiler_flags", "-DMISCOMPILE"), "llvm-amdgpu", "build"),
        (("3.9", "code", {"rocblas": NAN}), "rocblas", "run"),
    ],
)
def test_a_culprit_acts_at_build_time_or_at_run_time(hunt, publish, change, component, acts_at):
    source = hunt.script("gemm.hip", C)
    report = hunt(publish(releases(TWO, change)), *TWO, source, build=BUILD, deterministic=True)
    assert answer(report) == ("found", "3.8.0", "3.9.0", [component])
    blame = hunt.records("concluded")[-1]["finding"]["blame"]
    assert blame["acts_at"] == acts_at
    # The compiler's version string never changes.
    assert (blame["culprits"][0]["good_version"] == blame["culprits"][0]["bad_version"]) == (
        acts_at == "build"
    )
    assert os.listdir(source.parent) == ["gemm.hip"]


@pytest.mark.parametrize("suffix", ["hip", "cpp", "cu"])
def test_a_source_file_is_compiled_by_each_stack(hunt, publish, suffix):
    repository = publish(releases(TWO, ("3.9", "compiler_flags", "-DMISCOMPILE")))
    source = hunt.script(f"sum.{suffix}", C.replace("rocblas_run())", "1.0)"))
    assert hunt(repository, *TWO, source, gfx="gfx803", **QUICK)["target"]["outcome"] == "nan"


@pytest.mark.parametrize(
    ("broken", "expected"),
    [("3.8", ("range", "3.7.0", None, [])), ("3.8-", ("found", "3.7.0", "3.8.0", ["llvm-amdgpu"]))],
    ids=["untestable", "the bug"],
)
def test_a_failed_build(hunt, publish, broken, expected):
    changes = [(broken, "compiler_flags", "-Dprintf=@"), ("3.9", "code", {"rocblas": NAN})]
    repository = publish(releases(("3.7", "3.8", "3.9"), *changes))
    options = {"build": BUILD, "deterministic": True, "no_components": expected[0] == "range"}
    assert answer(hunt(repository, "3.7", "3.9", hunt.script("gemm.hip", C), **options)) == expected


def test_setup_and_build_run_once_a_stack_in_a_copy_of_the_folder(hunt, aborts, tmp_path):
    folder = hunt.script("project/run.py", "import made_in_setup\nopen('built')\n" + PYTHON).parent
    site = "$(python3 -c 'import site; print(site.getsitepackages()[0])')"
    options = {
        "setup": f"echo setup >>{tmp_path}/steps; touch {site}/made_in_setup.py",
        "build": f"echo build >>{tmp_path}/steps; touch built",
        "cmd": "python3 run.py",
        "no_components": True,
    }
    report = hunt(aborts, *TWO, folder, **options)
    assert report["first_bad"] == "3.9.0" and report["runs"] > 2
    assert (tmp_path / "steps").read_text().split() == ["setup", "build"] * 2
    assert os.listdir(folder) == ["run.py"]
    assert not any(os.path.exists(f"{path}/made_in_setup.py") for path in sys.path)


def test_a_failed_setup_is_never_the_target(hunt, aborts):
    report = hunt(aborts, *TWO, setup="! grep 3.9 $ROCM_PATH/.info/version", **QUICK)
    assert report["status"] == "inconclusive"
    assert "--setup failed" in report["reason"]


def test_kernel_caches_are_each_stacks_own_and_data_caches_are_shared(hunt, aborts):
    script = (
        'for d in "$MIOPEN_CUSTOM_CACHE_DIR" "$HOME/.cache" "$HF_HOME"; do\n'
        '  mkdir -p "$d"; echo >>"$d/n"; wc -l <"$d/n"\ndone\n' + SHELL
    )
    hunt(aborts, *TWO, hunt.script("caches.sh", script), env="HF_HOME=", **QUICK)
    assert [log.split()[:3] for log in hunt.logs()] == [["1", "1", "1"], ["1", "1", "2"]]


def test_a_stack_that_does_not_see_the_gpu_is_untestable(hunt, publish, tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(fake_machine(tmp_path)))
    repository = publish(
        releases(("3.7", "3.8", "3.9"), ("3.8", "gpu", False), ("3.9", "code", {"rocblas": NAN}))
    )
    report = hunt(repository, "3.7", "3.9", gpu=None, env="STANDIN_GPU=1", **QUICK)
    assert report["suspects"] == ["3.8.0", "3.9.0"]
    assert {run["stack"]["release"]: run["outcome"]["name"] for run in hunt.records("run")}[
        "3.8.0"
    ] == "no_gpu"
    assert hunt.records("run")[0]["temperature"] == 45


def test_a_rocminfo_that_fails_does_not_hide_a_working_gpu(hunt, publish, tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(fake_machine(tmp_path)))
    needs_lsmod = Package(
        "rocminfo", files={"bin/rocminfo": Script("echo ROCk module is NOT loaded; exit 1")}
    )
    versions = releases(TWO, ("3.9", "code", {"rocblas": NAN}))
    versions["3.9"] = [needs_lsmod if package.name == "rocminfo" else package for package in versions["3.9"]]
    assert hunt(publish(versions), *TWO, gpu=None, env="STANDIN_GPU=1", **QUICK)["target"]["outcome"] == "nan"


def test_a_mount_hides_a_neighbour_of_its_name(hunt, aborts, tmp_path):
    hunt.script("data/size", "small")
    (tmp_path / "size").write_text("large")
    script = hunt.script("main.py", "print(open('data/size').read())\n" + PYTHON)
    hunt(aborts, *TWO, script, mount=f"{tmp_path}:data", **QUICK)
    assert hunt.logs()[0] == "large\n"


def test_the_host_runner_names_a_system_library_that_it_lacks(hunt, publish):
    versions = releases(TWO)
    for packages in versions.values():
        blas = next(package for package in packages if package.name == "rocblas")
        needy = Library("double rocblas_run(void) { return 1; }", "librocblas.so.0", ["libabsent.so.2"])
        packages[packages.index(blas)] = Package("rocblas", "1", "libabsent2", {"lib/librocblas.so.0": needy})
    report = hunt(publish(versions), *TWO, **QUICK)
    assert report["status"] == "inconclusive"
    assert "this host lacks libabsent.so.2" in report["reason"]


def test_a_run_that_loads_another_rocm_is_void(hunt, aborts, tmp_path):
    (tmp_path / "librocfft.so.0").write_bytes(content(Library("", "librocfft.so.0")))
    script = hunt.script(
        "main.py", f"import ctypes\nctypes.CDLL({str(tmp_path / 'librocfft.so.0')!r})\n" + PYTHON
    )
    report = hunt(aborts, *TWO, script, **QUICK)
    assert report["status"] == "inconclusive"
    assert "outside the stack" in report["reason"]


def test_a_shell_opens_in_the_stack_on_each_side(hunt, cli, aborts):
    hunt(aborts, *TWO, **QUICK)
    before = (hunt.out / "journal.jsonl").read_bytes()
    result = cli("shell", hunt.out, "good", input="cat $ROCM_PATH/.info/version; python3 train.py; exit 7")
    assert (result.code, result.stdout.split()[0]) == (7, "3.8.0-1")
    assert "training finished" in result.stdout
    assert (hunt.out / "journal.jsonl").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reproducer": "absent.py"}, "does not exist"),
        ({"reproducer": REPRODUCER.parent}, "--cmd"),
        ({"good": "3.9"}, "both 3.9.0"),
        ({"good": 3.10}, "takes a str"),
        ({"good": "3.8.5"}, r"3\.8\.0.*3\.9\.0"),
        ({"skip": "3.8"}, "can't be skipped"),
        ({"skip": "5.40"}, r"5\.4\.0"),
        ({"source": "docker"}, "Choose from auto"),
        ({"source": "apt", "image": "rocm/pytorch"}, "does nothing"),
        ({"source": "image"}, "can't run images"),
        ({"timeout": "soon"}, "like 90s"),
        ({"timeout": "0"}, "above zero"),
        ({"disk_limit": "lots"}, "like 500MB"),
        ({"disk_limit": "1kB"}, "Raise the limit"),
        ({"confidence": 99.0}, "between 0 and 1"),
        ({"env": "ROCM_PATH=/opt/rocm"}, "Leave it out"),
        ({"env": "1=2"}, "NAME=VALUE"),
        ({"mount": "/absent:/data"}, "does not exist"),
        ({"mount": "/usr:/data"}, "relative to the working folder"),
        ({"bad_pattern": "("}, "regular expression|regex"),
        ({"package": "rocblass"}, "Choose from: .*rocblas"),
        ({"timeuot": "1s"}, "Did you mean 'timeout'"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(hunt, story_repository, options, message):
    with pytest.raises(BisectError, match=message):
        hunt(story_repository, **{"good": "3.8", "bad": "3.9"} | options)
    assert not hunt.out.exists()
    assert story_repository.server.paths(".deb") == []
