"""Every run starts from what its own stack's build left."""

import os
import subprocess
from pathlib import Path

import pytest

from bisect_rocm.demo import rocm_packages
from tests.rig.hunts import records
from tests.rig.needs import need
from tests.rig.numbered import NUMBER, numbered_releases
from tests.rig.unprivileged import NOBODY, unprivileged

BUILD = """mkdir -p made/deep shut; echo 1 >made/deep/a; echo 2 >made/b; echo 3 >shut/c; ln -s made/b link
chmod 400 made/b; chmod 700 shut; echo 4 >"$HOME/built"; echo 5 >"${TMPDIR:-/tmp}/built"; echo 6 >>edited"""
LOOK = """for d in . "${TMPDIR:-/tmp}"; do
    (cd "$d"; find . -name kept -prune -o -printf '%p %y %m %U %l %T@\\n' | sort
    find . -name kept -prune -o -type f -print | sort | xargs -d '\\n' cat)
done; ls ~; cat ~/built
"""
MESSES = {
    "new files": 'mkdir out; touch out/a "$(printf "a\\nb")" ./-rf ~/left "${TMPDIR:-/tmp}/left"; mkfifo p',
    "changes": "for f in data/input edited made/deep/a shut/c; do echo more >>$f; done",
    "a hidden change": "cp -p data/input t; echo X >data/input; touch -r t data/input; rm t",
    "deletions": 'rm -rf data made shut link edited ~/built "${TMPDIR:-/tmp}/built"',
    "modes": "mkdir -p o/q; touch o/q/r; chmod 0 o/q o made/b; chmod 500 made/deep shut",
    "other kinds": "rm -rf made link edited; ln -s data made; mkdir link; ln -s / edited; mv shut moved",
}
ALL = "\n".join(f"({mess}) 2>/dev/null" for mess in MESSES.values())


def project(folder, mess):
    (folder / "data").mkdir(parents=True)
    for name, text in {"data/input": "0\n", "edited": "", "run.sh": f"{LOOK}{mess}\nexit 0\n"}.items():
        (folder / name).write_text(text)
    return folder


def assert_alike(out, has_home=True):
    runs = [run for run in records(out, "run") if run["stack"]["release"] == "5.1.0"]
    first, *later = [(out / run["log"]).read_text() for run in runs]
    assert "./made/b f 400" in first and "./built f" in first
    assert first.endswith("\n4\n") == has_home
    assert len(later) > 1 and set(later) == {first}


@pytest.mark.parametrize("mess", [*MESSES.values(), ALL], ids=[*MESSES, "all"])
def test_a_run_does_not_see_what_the_last_one_did(hunt, tmp_path, mess):
    options = numbered_releases(tmp_path, 2) | {"build": BUILD, "cmd": "sh run.sh", "max_runs": 8}
    hunt(reproducer=project(tmp_path / "app", mess), **options)
    assert_alike(hunt.out)


@pytest.mark.engine
@pytest.mark.parametrize(
    ("runner", "user"), [("host", ""), ("apptainer", ""), ("docker", ""), ("docker", "1234")]
)
def test_an_ordinary_user_gets_the_same_on_each_runner(engine, registry, push_image, runner, user):
    need(*["apptainer"] * (runner == "apptainer"))
    name = f"team/fresh{user}"
    for version in ("5.0", "5.1"):
        push_image(name, f"rocm{version}-tf2.3-dev", rocm_packages(version), user=user)
    socket = Path(engine.host.removeprefix("unix://"))
    socket.parent.chmod(0o755)
    socket.chmod(0o666)
    with unprivileged() as (home, run):
        (kept := home / "kept").mkdir()
        kept.chmod(0o777)
        app = project(home / "app", f"mktemp -p m/kept >/dev/null; {ALL}")
        releases = [f"--release={v}={p}" for v, p in numbered_releases(home, 2)["release"].items()]
        images = ["--source", "image", "--image", name, "--registry", registry.host]
        flags = ["--source", "dir", *releases] if runner == "host" else images
        flags += ["--runner", runner, "--gpu", "none", "--max-runs", "6", "--mount", f"{kept}:m/kept:rw"]
        flags += ["--good", "5.0", "--bad", "5.1", "--build", BUILD, "--cmd", "sh run.sh", "--out", "hunt"]
        result = run("run", app, *flags)
        assert (result.out / "report.json").exists(), result
        assert result.out.stat().st_uid == NOBODY and "anew" not in result.stderr
        assert_alike(result.out, has_home=not user)
        assert len(os.listdir(kept)) == len(records(result.out, "run"))


def test_a_stack_whose_folder_cannot_be_restored_is_built_anew(hunt, tmp_path):
    options = numbered_releases(tmp_path, 2) | {"build": "touch ~/built", "max_runs": 5}
    hunt(reproducer=hunt.script("run.sh", "ls ~; rm -r ~\n"), **options)
    assert hunt.logs() == ["built\n"] * 5


def test_caches_last_and_the_temporary_folder_takes_sockets(hunt, tmp_path):
    script = """mkdir -p ~/.cache; echo >>~/.cache/n; wc -l <~/.cache/n
python3 -c 'import os, socket; socket.socket(socket.AF_UNIX).bind(os.environ["TMPDIR"] + "/" + 50 * "s")'
"""
    hunt(reproducer=hunt.script("run.sh", script), **numbered_releases(tmp_path, 2), max_runs=6)
    logs = [log for log, run in zip(hunt.logs(), hunt.records("run"), strict=True) if "5.1" in run["log"]]
    assert logs[:3] == ["1\n", "2\n", "3\n"]


MAIN = "int main(void) { return N >= 2; }\n"
CC = f"cc -DN={NUMBER}"
ESCAPED = CC.replace("$", "$$")
COPY = f"echo exit $(({NUMBER} >= 2)) >"
CMAKE = """cmake_minimum_required(VERSION 3.10)
project(app C)
file(READ $ENV{ROCM_PATH}/lib/libamdhip64.so.5 N)
add_compile_definitions(N=${N})
add_executable(app main.c)
"""
# name: (files beside main.c, --build, --cmd)
BUILDS = {
    "make": ({"Makefile": f"app: main.c\n\t{ESCAPED} main.c -o app\n"}, "make", "./app"),
    "make, of a text file": (
        {"Makefile": f"all: out\nout: main.c\n\t{COPY.replace('$', '$$')}out\n"},
        "make >make.log",
        "sh out",
    ),
    "make, among other work": (
        {"Makefile": f"out: main.c\n\t{COPY.replace('$', '$$')}out\n"},
        "make && date >stamp",
        "sh out",
    ),
    "make, which only links again": (
        {"Makefile": f".PHONY: app\napp: a-1.o\n\tcc $< -o app\na-1.o:\n\t{ESCAPED} -c main.c -o $@\n"},
        "make",
        "./app",
    ),
    "make, with a library that has no source": (
        {"Makefile": f"app: main.c\n\t{ESCAPED} main.c -o app -L. -lvendor\n", "libvendor.a": "!<arch>\n"},
        "make",
        "./app",
    ),
    "ninja": (
        {"build.ninja": f"rule c\n  command = {COPY.replace('$', '$$')}$out\nbuild out: c main.c\n"},
        "ninja",
        "sh out",
    ),
    "cmake": ({"CMakeLists.txt": CMAKE}, "cmake -B build && cmake --build build", "build/app"),
    "a test for a program": ({}, f"date >stamp; [ -x app ] || {CC} main.c -o app", "./app"),
    "a test for a folder": (
        {"build.sh": f'if [ ! -d "out" ]; then mkdir out; {COPY}out/app; fi\n'},
        "sh build.sh",
        "sh out/app",
    ),
}


def built_by_the_user(hunt, tmp_path, files, build):
    options = numbered_releases(tmp_path, 4) | {"deterministic": True}
    for name, text in {"main.c": MAIN, **files}.items():
        folder = hunt.script(name, text).parent
    env = os.environ | {"ROCM_PATH": str(options["release"]["5.3.0"])}
    subprocess.run(build, shell=True, cwd=folder, env=env, check=True, capture_output=True)
    return folder, options


def times_in(folder):
    return {path: path.lstat().st_ctime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize(("files", "build", "cmd"), BUILDS.values(), ids=BUILDS)
def test_old_output_does_not_stand_in_for_a_build(hunt, tmp_path, files, build, cmd):
    need(*{"make", "cmake", "ninja"} & set(build.split()))
    folder, options = built_by_the_user(hunt, tmp_path, files, build)
    before = times_in(folder)
    assert hunt(reproducer=folder, build=build, cmd=cmd, **options)["first_bad"] == "5.2.0"
    assert not any(run["bypassed"] for run in hunt.records("run"))
    assert times_in(folder) == before


def test_a_build_that_needs_the_users_cmake_cache_is_told_so(hunt, tmp_path):
    need("cmake", "make")
    files, build, cmd = BUILDS["cmake"]
    folder, options = built_by_the_user(hunt, tmp_path, files, build)
    before = times_in(folder)
    report = hunt(reproducer=folder, build="make -C build clean all", cmd=cmd, **options)
    assert report["status"] == "inconclusive" and "build/CMakeCache.txt" in report["reason"]
    assert times_in(folder) == before
