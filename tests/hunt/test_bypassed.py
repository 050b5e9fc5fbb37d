"""What the journal says of a run's surroundings: a ROCm that it ignored, its variables, its log's limit."""

import pytest

from bisect_rocm.demo import Library, rocm_packages, write_tree
from bisect_rocm.demo.file_kinds import content
from bisect_rocm.processes import output
from tests.rig.needs import need
from tests.rig.numbered import NUMBER, numbered_releases

HIP = "libamdhip64.so.3"
LOAD = "python3 -c 'import ctypes, sys; ctypes.CDLL(sys.argv[1])'"
SPAWN = "python3 -c 'import os, subprocess; {}'"


@pytest.fixture
def bypassed(hunt, tmp_path):
    """bypassed(script) gives what each end's run says. `site-packages` and `lib` hold a HIP of their own."""
    (wheel := tmp_path / "site-packages/torch").mkdir(parents=True)
    (wheel / HIP).write_bytes(content(Library("", HIP)))
    hunt.script(f"lib/{HIP}", (wheel / HIP).read_bytes())
    write_tree(tmp_path / "site-packages/rocm", rocm_packages("3.7"))
    # Launchers that start nothing.
    for name in ("sudo", "ssh", "srun"):
        hunt.script(f"bin/{name}", "#!/bin/sh\n")
    trees = {version: write_tree(tmp_path / version, rocm_packages(version)) for version in ("3.8", "3.9")}

    def run(script, **options):
        folder = hunt.script("run.sh", f"set -e; PATH=$PWD/bin:$PATH\n{script}\n").parent
        options |= {"source": "dir", "release": trees, "cmd": "sh run.sh", "max_runs": 2}
        hunt(None, "3.8", "3.9", folder, env=f"WHEEL={tmp_path}/site-packages", **options)
        assert [run["outcome"]["name"] for run in hunt.records("run")] == ["pass"] * 2, hunt.logs()
        return [run["bypassed"] for run in hunt.records("run")]

    return run


IGNORING = {
    "a wheel": (f"{LOAD} $WHEEL/torch/{HIP}", "Python package that carries its own ROCm"),
    "a wheel, after rocminfo": (f"rocminfo || :; {LOAD} $WHEEL/torch/{HIP}", "Python package"),
    "the reproducer's folder": (f"{LOAD} $PWD/lib/{HIP}", f"lib/{HIP} from the reproducer's folder"),
    "env -i": ("env -i PATH=$PATH true", "started true with a cleared environment"),
    "env -i, after rocminfo": ("rocminfo || :; env - /bin/true", "started true"),
    "exec -c": ("bash -c 'exec -c true'", "started true"),
    "subprocess": (SPAWN.format('subprocess.run(["true"], env={})'), "started true"),
    "posix_spawn": (SPAWN.format('os.posix_spawn("/bin/true", ["x"], {"A": "b"})'), "started true"),
    "a build with a fixed path": ("echo cc -I$WHEEL/rocm/include a.c", "headers from"),
    "sudo": ("sudo -E ./app", "through sudo"),
    "ssh": ("ssh node ./app", "through ssh"),
    "srun": ("srun -n1 --export=NONE ./app", "through srun"),
}
USING = {
    "reading files": "cat $ROCM_PATH/.info/version; env | wc -l; env A=1 true  # not env -i",
    "a search for a library": "python3 -c 'import ctypes.util as u; u.find_library(\"m\")'",
    "a loader path that is passed on": "env -i LD_LIBRARY_PATH=$LD_LIBRARY_PATH /bin/true",
    "a file of the tree as an argument": "env -i /bin/cat $ROCM_PATH/.info/version",
    "a launcher beside the real work": f"sudo sync; env -i /bin/true; {LOAD} {HIP}",
    "a fixed path after the stack's": "echo cc -I$ROCM_PATH/include -I$WHEEL/rocm/include a.c",
    "srun as it is": "srun ./app; srun --export=ALL,A=1 ./app",
}


@pytest.mark.parametrize(("script", "said"), IGNORING.values(), ids=IGNORING)
def test_a_run_that_ignores_the_stack_says_how(bypassed, script, said):
    assert [said in text for text in bypassed(script)] == [True, True]


@pytest.mark.parametrize("script", USING.values(), ids=USING)
def test_a_run_that_uses_the_stack_is_not_doubted(bypassed, script):
    assert bypassed(script) == ["", ""]


@pytest.mark.parametrize(("extra", "same"), [("/dev/null", True), ("$ROCM_PATH/.info/version", False)])
def test_wheels_from_the_setup_are_compared(bypassed, extra, same):
    setup = f"mkdir site-packages; cat lib/{HIP} {extra} >site-packages/{HIP}"
    assert ("Python package" in bypassed(f"{LOAD} $PWD/site-packages/{HIP}", setup=setup)[-1]) == same


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"build": "ls out || cp source out", "cmd": "sh out"}, "The build made nothing"),
        ({"cmd": "make && sh out"}, "'out' is up to date"),
    ],
)
def test_a_build_that_cannot_be_redone_is_the_reason(hunt, tmp_path, monkeypatch, options, said):
    need("make")
    monkeypatch.setenv("MAKELEVEL", "1")  # as when `make -s` starts the hunt
    monkeypatch.setenv("MAKEFLAGS", "s")
    for name, text in {"Makefile": "out: source\n\tcp source out\n", "source": "", "out": "exit 1"}.items():
        folder = hunt.script(name, text).parent
    report = hunt(reproducer=folder, deterministic=True, **numbered_releases(tmp_path, 2), **options)
    assert report["status"] == "inconclusive" and said in report["reason"]


@pytest.mark.parametrize(
    "line", ["RuntimeError: No HIP GPUs are available", "HW Exception by GPU node-1 reason :GPU Hang"]
)
def test_without_a_gpu_no_hint_points_at_it(hunt, tmp_path, line):
    script = hunt.script("run.sh", f"echo '{line}'; exit 1")
    hunt(reproducer=script, max_runs=2, **numbered_releases(tmp_path, 2))
    outcome = hunt.records("run")[0]["outcome"]
    assert outcome["name"] in ("no_gpu", "hang")
    assert not any(word in outcome["hint"] for word in ("driver", "GPU", "card"))


def test_a_build_that_works_elsewhere_is_not_doubted(hunt, tmp_path):
    options = numbered_releases(tmp_path, 2) | {"build": f"touch {tmp_path}/built", "deterministic": True}
    assert hunt(reproducer=hunt.script("run.sh", "exit 1"), **options)["status"] == "fails_on_good"


def test_the_variables_that_a_run_takes_over_are_recorded(hunt, tmp_path, monkeypatch):
    taken = {"HSA_ENABLE_SDMA": "0", "MIOPEN_FIND_MODE": "a b", "ROCBLAS_LAYER": "1", "NCCL_ALGO": "Ring"}
    others = (
        "HIP_VISIBLE_DEVICES",
        "ROCM_PATH",
        "MIOPEN_USER_DB_PATH",
        "GPU_GIVEN",
        "VLLM_API_KEY",
        "COLOUR",
    )
    for name, value in (taken | dict.fromkeys(others, "shell")).items():
        monkeypatch.setenv(name, value)
    options = numbered_releases(tmp_path, 2) | {"env": "GPU_GIVEN=flag", "max_runs": 2}
    hunt(reproducer=hunt.script("run.sh", "env"), **options)
    inherited = hunt.records("prepared")[0]["inherited"]
    assert taken.items() <= inherited.items() and not inherited.keys() & set(others)
    assert {f"{name}={value}" for name, value in inherited.items()} <= set(hunt.logs()[0].splitlines())


def test_endless_output_is_not_a_hang(hunt, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "LOG_LIMIT", 10**6)
    monkeypatch.setattr(output, "_KEPT", 1000)
    script = hunt.script("run.sh", f"case {NUMBER} in 1) echo step; exit 124;; 2) yes step;; esac")
    report = hunt(reproducer=script, deterministic=True, **numbered_releases(tmp_path, 3))
    outcomes = {run["stack"]["release"]: run["outcome"] for run in hunt.records("run")}
    assert (outcomes["5.1.0"]["name"], outcomes["5.2.0"]["name"]) == ("hang", "error")
    assert "printed more than" in outcomes["5.2.0"]["signature"]
    assert "timeout" not in outcomes["5.2.0"]["hint"] and "5.2.0" in report["suspects"]
