"""Packages come when the reproducer asks for them, and a run that lacked one is no evidence."""

from dataclasses import replace

import pytest

from bisect_rocm.demo import (
    REPRODUCER,
    Library,
    Package,
    Script,
    rocm_packages,
    write_single_repository,
    write_tree,
)
from bisect_rocm.demo.packages import write_files
from tests.rig.hunts import ABORT, NAN, SEGFAULT, SIX, answer, releases

TWO = ("3.8", "3.9")
LOAD = "import ctypes, os\nload = lambda name: ctypes.CDLL('lib' + name + '.so')\nload('rocblas')\n"


def fetched(repository):
    return {path.rpartition("/")[2].partition("_")[0] for path in repository.server.paths(".deb")}


def with_extra(name, good, bad):
    """Two healthy releases, and a package whose files differ between them."""
    return {
        v: [*rocm_packages(v), Package(name, v, files=files)]
        for v, files in zip(TWO, (good, bad), strict=True)
    }


def test_only_what_is_loaded_is_fetched_and_only_once(hunt, story_repository):
    assert hunt(story_repository, deterministic=True)["components"] == ["rocsparse"]
    assert {"rocblas", "rocsparse", "hip-rocclr"} <= fetched(story_repository)
    assert not fetched(story_repository) & {"rocfft", "rocrand", "miopen-hip", "llvm-amdgpu", "rock-dkms"}
    paths = story_repository.server.paths(".deb")
    assert len(paths) == len(set(paths))
    assert hunt(story_repository, deterministic=True)["components"] == ["rocsparse"]
    assert story_repository.server.paths(".deb") == paths


NAMES_ROCFFT = LOAD + "version = open(os.environ['ROCM_PATH'] + '/.info/version').read()\n"


@pytest.mark.parametrize(
    ("use", "first_bad", "with_rocfft"),
    [
        ("ctypes.CDLL('librocfft.so') if version == 'never' else 0", "3.9.0", 2),
        ("ctypes.CDLL('librocfft.so') if version.startswith('3.8') else 0", "3.8.0", None),
        ("os.path.exists(os.environ['ROCM_PATH'] + '/lib/librocfft.so') or os._exit(0)", "3.9.0", None),
    ],
    ids=["never used", "loaded by one release between the ends", "looked for but never loaded"],
)
def test_a_library_that_the_ends_did_not_load_comes_only_if_it_is_missed(
    hunt, publish, use, first_bad, with_rocfft
):
    faults = ("3.9-", "code", {"rocblas": ABORT}), ("3.8", "startup", {"rocfft": ABORT})
    repository = publish(releases(SIX, *faults))
    script = hunt.script("main.py", f"{NAMES_ROCFFT}{use}\nload('rocblas').rocblas_run()\n")
    assert (
        hunt(repository, reproducer=script, deterministic=True, no_components=True)["first_bad"] == first_bad
    )
    assert with_rocfft in (None, sum("/rocfft_" in path for path in repository.server.paths(".deb")))


def test_a_failed_dlopen_that_the_program_survives_counts_as_asking(hunt, publish):
    repository = publish(releases(TWO, ("3.9", "startup", {"rocfft": ABORT})))
    script = hunt.script("main.py", LOAD + "try:\n    load('rocfft')\nexcept OSError:\n    pass\n")
    assert answer(hunt(repository, *TWO, script, deterministic=True)) == (
        "found",
        "3.8.0",
        "3.9.0",
        ["rocfft"],
    )
    assert "rocrand" not in fetched(repository)


def test_a_library_found_in_the_hosts_rocm_is_fetched(hunt, publish, tmp_path):
    write_tree(tmp_path, rocm_packages("3.8"))
    repository = publish(releases(TWO, ("3.9", "startup", {"rocfft": ABORT})))
    script = hunt.script("main.py", LOAD + "load('rocfft')\n")
    report = hunt(repository, *TWO, script, env={"LD_LIBRARY_PATH": tmp_path / "lib"}, deterministic=True)
    assert report["components"] == ["rocfft"]
    assert "rocrand" not in fetched(repository)


def test_a_tool_is_fetched_even_if_its_absence_is_silent(hunt, publish):
    repository = publish(releases(TWO, ("3.9", "startup", {"hsa-rocr-dev": ABORT})))
    script = hunt.script("main.sh", 'tool=info; "$ROCM_PATH/bin/rocm$tool" 2>/dev/null; [ $? != 134 ]')
    assert hunt(repository, *TWO, script, deterministic=True)["components"] == ["hsa-rocr"]
    assert "rocblas" not in fetched(repository)


UNTRACEABLE = {
    "a plug-in": (
        {"lib/libplug.so": Library("", "libplug.so")},
        {
            "lib/libplug.so": Library(
                "__attribute__((constructor)) void f(void) { __builtin_abort(); }", "libplug.so"
            )
        },
        LOAD + "try:\n    load('plug')\nexcept OSError:\n    pass\n",
    ),
    "a file whose absence is an error": (
        {"share/tuning": b"1.0"},
        {"share/tuning": b"nan"},
        LOAD + "print('loss =', open(os.environ['ROCM_PATH'] + '/share/tuning').read())\n",
    ),
    "a file whose absence is silent": (
        {"share/tuning": b"1.0"},
        {"share/tuning": b"nan"},
        LOAD + "path = os.environ['ROCM_PATH'] + '/share/tuning'\n"
        "print('loss =', open(path).read() if os.path.exists(path) else 1)\n",
    ),
    "a tool that no table knows": (
        {"bin/oddtool": Script("")},
        {"bin/oddtool": Script("exit 1")},
        LOAD + "raise SystemExit(os.system('oddtool') >> 8)\n",
    ),
}


@pytest.mark.parametrize(("good", "bad", "script"), UNTRACEABLE.values(), ids=UNTRACEABLE)
def test_what_cannot_be_traced_brings_the_full_set(hunt, publish, good, bad, script):
    report = hunt(
        publish(with_extra("extras", good, bad)), *TWO, hunt.script("main.py", script), deterministic=True
    )
    assert answer(report) == ("found", "3.8.0", "3.9.0", ["extras"])


def test_a_failure_for_want_of_a_package_is_not_blamed_on_the_release(hunt, publish):
    """3.9 moves a file that rocblas reads into a package of its own, and is healthy once it has that."""
    reads = 'char p[999]; sprintf(p, "%s/share/table", getenv("ROCM_PATH")); if (access(p, R_OK)) abort();'
    versions = releases(TWO, ("3.9", "code", {"rocblas": reads}))
    versions["3.9"] = [
        *(
            replace(p, depends=f"{p.depends}, blas-tables") if p.name == "rocblas" else p
            for p in versions["3.9"]
        ),
        Package("blas-tables", files={"share/table": b"1"}),
    ]
    assert hunt(publish(versions), *TWO, deterministic=True)["status"] == "not_reproduced"


def test_a_crash_for_want_of_an_undeclared_data_file_is_not_blamed_on_the_release(hunt, publish):
    reads = 'char p[999]; sprintf(p, "%s/share/table", getenv("ROCM_PATH")); fgetc(fopen(p, "r"));'
    versions = releases(
        ("3.7", *TWO), ("3.8-", "code", {"rocblas": reads}), ("3.9", "code", {"rocsparse": SEGFAULT})
    )
    for packages in versions.values():
        packages.append(Package("tables", files={"share/table": b"1"}))
    report = hunt(publish(versions), "3.7", "3.9", deterministic=True)
    assert answer(report) == ("found", "3.8.0", "3.9.0", ["rocsparse"])


def probing(paths):
    return LOAD + f"for path in {paths.split()}:\n    os.access(os.environ['ROCM_PATH'] + '/' + path, 0)\n"


# The kinds of path that comgr 6.3.3 tries when it compiles a kernel, and the same in the later layout.
COMPILER_PROBES = (
    "amdgcn/bitcode hip hip/include include llvm/bin/.. llvm/bin/../lib/amdgcn-amd-amdhsa llvm/bin/clang.cfg "
    "llvm/lib/clang/19/lib/amdhsa/amdgcn lib/llvm/bin/clang.cfg lib/llvm/lib/clang/20/lib/amdgcn/bitcode"
)


@pytest.mark.parametrize("compiler", [(), ("llvm-amdgpu",)], ids=["no compiler", "compiler"])
def test_what_a_compiler_looks_for_in_a_failing_run_fetches_nothing(hunt, publish, compiler):
    repository = publish(releases(TWO, ("3.9", "startup", {"rocblas": ABORT})))
    script = hunt.script("main.py", probing(COMPILER_PROBES).replace("load('rocblas')\n", "") + LOAD)
    assert hunt(repository, *TWO, script, package=compiler, deterministic=True)["components"] == ["rocblas"]
    assert "rocfft" not in fetched(repository)


def test_nor_does_a_librarys_search_for_its_own_files_whatever_its_package_is_called(
    hunt, serve, gpg_key, tmp_path
):
    two = ("7.14", "7.14.1")
    versions = releases(two, ("7.14.1", "code", {"rocblas": ABORT}))
    write_single_repository(tmp_path, [p for packages in versions.values() for p in packages], key=gpg_key)
    server = serve(tmp_path)
    text = probing("lib/rocblas lib/rocblas/library/gfx1100 share/hip/x") + "load('rocblas').rocblas_run()"
    options = {"apt_url": server.url, "apt_key": str(gpg_key.public), "deterministic": True}
    assert hunt(None, *two, hunt.script("main.py", text), **options)["components"] == ["amdrocm-blas"]
    assert not [path for path in server.paths(".deb") if "fft" in path]


DATABASE = "miopenkernels-gfx906-60"


@pytest.mark.parametrize(
    ("package", "text", "expected"),
    [
        ((), "", set()),
        ((), "open(os.environ['ROCM_PATH'] + '/share/tuning')\n", {"rocfft"}),
        ((DATABASE,), "", {DATABASE}),
    ],
    ids=["on demand", "the full set", "named"],
)
def test_a_kernel_database_comes_only_when_it_is_named(hunt, publish, package, text, expected):
    versions = releases(TWO, ("3.9", "code", {"miopen-hip": ABORT}))
    for packages in versions.values():
        packages.append(Package(DATABASE, files={"miopen/share/miopen/db/gfx906_60.kdb": b"SQLite"}))
        packages.append(Package("extras", files={"share/tuning": b""}))
    text += (
        "path = os.environ['ROCM_PATH'] + '/miopen/share/miopen/db/gfx906_60.kdb'\n"
        "os.path.exists(path) or print('Warning: Unable to read system database file:' + path, flush=True)\n"
        "load('MIOpen').MIOpen_run()\n"
    )
    repository, script = publish(versions), hunt.script("main.py", LOAD + text)
    report = hunt(repository, *TWO, script, gfx="gfx906", package=package, deterministic=True)
    assert report["components"] == ["miopen-hip"]
    assert fetched(repository) & {DATABASE, "rocfft"} == expected


@pytest.mark.parametrize(
    ("copied", "from_tree", "expected"),
    [
        ("libamd_smi.so librocm_smi64.so", True, ""),
        ("libamd_smi.so librocfft.so", True, "libamd_smi.so librocfft.so"),
        ("libamd_smi.so", False, "libamd_smi.so"),
    ],
)
def test_a_wheels_management_library_is_no_rocm_of_its_own(
    hunt, story_repository, tmp_path, copied, from_tree, expected
):
    wheel = write_files(tmp_path / "site-packages/amdsmi", {n: Library("", n) for n in copied.split()})
    text = f"import ctypes, glob\nfor path in glob.glob('{wheel}/*'):\n    ctypes.CDLL(path)\n"
    script = hunt.script("main.py", text + "ctypes.CDLL('librocsparse.so')\n" * from_tree)
    hunt(story_repository, *TWO, script, deterministic=True, no_components=True)
    bundled = {path.rpartition("/")[2] for run in hunt.records("run") for path in run["bundled"]}
    assert bundled == set(expected.split())


def test_a_library_of_the_hosts_rocm_is_foreign_whatever_its_name(hunt, publish, tmp_path):
    aborts = Library("__attribute__((constructor)) void f(void) { __builtin_abort(); }", "libplug.so")
    write_files(tmp_path, {"libplug.so": aborts})
    repository = publish(with_extra("plug", {"lib/libplug.so": Library("", "libplug.so")}, {"share/x": b""}))
    script = hunt.script("main.py", LOAD + "ctypes.CDLL('libplug.so')")
    report = hunt(repository, *TWO, script, env={"LD_LIBRARY_PATH": tmp_path}, deterministic=True)
    assert report["status"] == "inconclusive" and "outside the stack" in report["reason"]


def test_named_packages_are_fetched_from_the_start(hunt, story_repository):
    hunt(story_repository, *TWO, package="rocrand", deterministic=True, no_components=True)
    assert "rocrand" in fetched(story_repository)


def test_a_dry_run_shows_the_cost_and_fetches_no_package(cli, publish, hunt):
    repository = publish(releases(SIX, ("3.5.1-", "padding", {"rocblas": 200_000, "rocfft": 1_000_000})))
    script = hunt.script("main.py", "import ctypes; ctypes.CDLL('librocblas.so')")
    result = cli(
        "run", script, "--good", "3.5.1", "--bad", "3.10", "--gpu", "none", *repository.flags, "--dry-run"
    )
    assert result.code == 0
    assert "Expected download: 1.0 MB for about 5 releases" in result.stderr
    assert "at most 6.2 MB" in result.stderr and "without shortcuts" not in result.stderr
    assert (repository.server.paths(".deb"), list(cli.cwd.iterdir())) == ([], [])


def test_the_disk_limit_holds_throughout(hunt, publish):
    repository = publish(
        releases(SIX, ("3.5.1-", "padding", {"rocblas": 1_000_000}), ("3.9-", "code", {"rocblas": NAN}))
    )
    # Each run measures the stored files as they stand.
    measure = 'find "$BISECT_ROCM_CACHE"/*/objects -type f -exec cat {} + | wc -c; python3 train.py'
    hunt.script("train.py", REPRODUCER.read_text())
    report = hunt(
        repository, reproducer=hunt.script("main.sh", measure), deterministic=True, disk_limit="2.6MB"
    )
    assert answer(report) == ("found", "3.8.0", "3.9.0", ["rocblas"])
    assert len({run["stack"]["release"] for run in hunt.records("run")}) >= 4
    assert 2_000_000 < max(int(log.split()[0]) for log in hunt.logs()) <= 2_600_000


def test_a_reproducer_cannot_damage_the_cache(hunt, story_repository):
    hunt.script("train.py", REPRODUCER.read_text())
    vandal = (
        "python3 train.py; code=$?; f=$ROCM_PATH/lib/librocblas.so; chmod u+w $f; echo junk >$f; exit $code"
    )
    options = {"no_components": True, "only_target": True}
    assert (
        hunt(story_repository, reproducer=hunt.script("main.sh", vandal), **options)["first_bad"] == "3.9.0"
    )
    assert hunt(story_repository, deterministic=True, **options)["first_bad"] == "3.9.0"
