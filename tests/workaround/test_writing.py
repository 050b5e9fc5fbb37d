"""`bisect-rocm workaround` after hunts on the host."""

import re
import shutil
import subprocess
import sys

import pytest

from bisect_rocm.demo import REPRODUCER, write_tarballs, write_tree
from bisect_rocm.errors import BisectError
from bisect_rocm.journal.journal import Journal
from bisect_rocm.progress import Progress
from bisect_rocm.report.remedy import workaround_advice
from bisect_rocm.workaround import activated_tree
from bisect_rocm.workaround.write_workaround import write_workaround
from tests.released.mirror import mirror
from tests.rig.cli import PROJECT
from tests.rig.hunts import ABORT, SEGFAULT, THREE, releases

TWO = THREE[:2]
SPARSE = ("3.8-", "startup", {"rocsparse": ABORT})
# A shell and a C library are all that it needs, which keeps many runs cheap.
LOADS = '#!/bin/sh\n[ -z "$ROCM_PATH" ] || LD_PRELOAD="librocblas.so.0 librocsparse.so.0" /bin/true\n'


@pytest.fixture
def hunt(hunt):
    """Hunts trust each run of LOADS, unless a test says otherwise."""

    def quick(repository, good, bad, **options):
        options = {"deterministic": True} | options
        hunt(repository, good, bad, hunt.script("loads.sh", LOADS), **options)
        quick.out = hunt.out

    quick.folder = hunt.folder
    return quick


def activated(folder, *libraries):
    """Run the reproducer as its user would, in a shell with nothing of this tool's."""
    command = ["sh", "-c", '. "$0/activate" && exec "$@"', folder, sys.executable, REPRODUCER, *libraries]
    return subprocess.run(command, env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True).stdout


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def written(hunt, name="out"):
    return write_workaround(Journal.read(hunt.out), hunt.folder / name, Progress())


def folders(tmp_path, built):
    return {"release": [f"{v}={write_tree(tmp_path / v, packages)}" for v, packages in built.items()]}


def test_two_culprits_from_packages_with_no_cache_before_or_after(cli, hunt, publish):
    hunt(publish(releases(TWO, SPARSE, ("3.8", "startup", {"rocblas": ABORT}))), *TWO)
    before = contents(hunt.out)
    result = cli("workaround", hunt.out, "--out", "new/my rocm")
    assert "The workaround works: 3.8.0 with rocblas, rocsparse from 3.7.0\n" in result.stdout, result
    assert f". '{result.out}/activate'" in result.stdout and result.code == 0
    assert contents(hunt.out) == before and [*result.out.parent.iterdir()] == [result.out]
    files = [path for path in result.out.rglob("*") if not path.is_dir()]
    assert all(path.resolve().is_relative_to(result.out) and path.stat().st_nlink == 1 for path in files)
    for folder in (cli.cache, hunt.folder):
        shutil.rmtree(folder)
    assert "epoch 3: loss = 0.1250" in activated(result.out)
    assert "epoch 3: loss = 0.1250" in activated(result.out, "librocfft.so.0"), "the hunt never fetched this"
    assert (result.out / "rocm/.info/version").read_text().startswith("3.8.0")


def test_a_stored_hunt_whose_last_good_release_has_another_bug(cli):
    stored = PROJECT / "tests/released/4b5e933.tar.xz"
    subprocess.run(["tar", "-xf", stored, "--no-same-owner", "-C", cli.cwd], check=True)
    assert workaround_advice(Journal.read(cli.cwd / "finished")) == ""
    with mirror(cli.cwd / "www") as (proxy, _):
        env = proxy | {"BISECT_ROCM_CACHE": cli.cwd / "cache"}
        result = cli("workaround", "finished", "--out", "out", env=env)
    assert "The workaround works: 3.10.0 with rocblas, rocsparse from 3.5.1\n" in result.stdout, result
    assert "epoch 3: loss = 0.1250" in activated(result.out)


def test_a_fix_is_taken_from_the_newer_tarball(hunt, tmp_path):
    write_tarballs(tmp_path, releases(("7.10.0", "7.11.0"), ("7.10.0", "startup", {"rocsparse": ABORT})))
    given = [f"{v}={next(tmp_path.glob(f'*{v}.tar.gz'))}" for v in ("7.10.0", "7.11.0")]
    hunt(None, "7.11.0", "7.10.0", release=given)
    assert workaround_advice(Journal.read(hunt.out)).endswith("writes 7.10.0 with rocsparse from 7.11.0")
    assert str(written(hunt).stack) == "7.10.0 with rocsparse from 7.11.0"
    assert "training finished" in activated(hunt.folder / "out")


def test_a_failure_that_the_good_end_has_too_is_not_called_a_pass(hunt, tmp_path):
    built = releases(TWO, ("3.7-", "startup", {"rocblas": 'puts("loss: nan"); fflush(0);'}), SPARSE)
    hunt(None, *TWO, **folders(tmp_path, built))
    note = written(hunt).notes[0]
    assert "passed" not in note and note.endswith("What fails on 3.7.0 still does: nan.")


def test_a_metric_is_back_at_the_good_level(hunt, tmp_path):
    built = releases(
        TWO, *((v, "startup", {"rocblas": f'puts("ms: {n}");'}) for v, n in (("3.7", 5), ("3.8", 9)))
    )
    hunt(None, *TWO, metric=r"ms: (\d+)", **folders(tmp_path, built))
    assert "a median of 5 against 5 on 3.7.0" in written(hunt).notes[0]


def test_a_changed_output_is_back_as_it_was(hunt, tmp_path):
    sums = ((v, "startup", {"rocblas": f'puts("sum = {n}");'}) for v, n in (("3.7", 5.5), ("3.8", 9.5)))
    hunt(None, *TWO, compare="sum", **folders(tmp_path, releases(TWO, *sums)))
    workaround = written(hunt)
    assert str(workaround.stack) == "3.8.0 with rocblas from 3.7.0" and "differed in" in workaround.notes[0]
    assert "sum = 5.5" in activated(hunt.folder / "out")


def test_a_failure_that_comes_and_goes_takes_many_runs(hunt, tmp_path):
    counts = (
        f'FILE *f = fopen("{tmp_path}/count", "a"); fputc(0, f); fflush(f); if (ftell(f) % 2) {{ {ABORT} }}'
    )
    built = releases(TWO, ("3.8", "startup", {"rocsparse": counts}))
    hunt(None, *TWO, deterministic=False, confidence=0.9, **folders(tmp_path, built))
    passed, runs = map(int, re.search(r"passed (\d+) of (\d+) runs", written(hunt).notes[0]).groups())
    assert passed == runs and 0.5**runs < 0.1


def test_what_it_refuses(hunt, tmp_path, monkeypatch):
    def refused(code, said, name="out"):
        before = sorted(hunt.folder.iterdir())
        with pytest.raises(BisectError, match=said) as raised:
            written(hunt, name)
        assert (raised.value.exit_code, sorted(hunt.folder.iterdir())) == (code, before)

    given = folders(tmp_path, releases(THREE, SPARSE, ("3.9", "startup", {"rocblas": SEGFAULT})))
    hunt(None, "3.7", "3.9", **given)
    assert workaround_advice(Journal.read(hunt.out)) == ""
    refused(
        1,
        r"3.9.0 with rocsparse from 3.7.0: in the hunt it gave segfault.*\nUse the whole of 3.7.0",
        "a/b/c",
    )

    hunt(None, *TWO, no_components=True, **given)
    refused(1, "names no component to swap. --no-components was given")

    hunt(None, *TWO, **given)
    (mine := hunt.folder / "mine").mkdir()
    (mine / "activate").write_text("my own")
    for name in ("mine", "mine/activate"):
        refused(2, "nothing is overwritten", name)
    refused(2, "is not a folder that you can write to", "mine/activate/below")
    refused(2, "LD_LIBRARY_PATH can't hold the ':'", "a:b")
    with monkeypatch.context() as patch:
        patch.setattr(activated_tree, "USE_TREE", ":")  # the hunt's own tree would pass
        refused(1, "without loading any of the ROCm that was written")
    with monkeypatch.context() as patch:
        patch.setattr(activated_tree.ActivatedTree, "finish", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            written(hunt)
    assert not [*hunt.folder.glob("out*")] and contents(mine) == {mine / "activate": b"my own"}

    (hunt.folder / "empty").mkdir()
    assert str(written(hunt, "empty").stack) == "3.8.0 with rocsparse from 3.7.0"


def test_a_new_soname_brings_what_links_it_and_names_what_it_breaks(hunt, tmp_path):
    runtime = [
        ("3.8", "startup", {"hip-rocclr": ABORT}),
        ("3.8", "sonames", {"hip-rocclr": "libamdhip64.so.4"}),
    ]
    hunt(None, *TWO, **folders(tmp_path, releases(TWO, *runtime)))
    workaround = written(hunt)
    assert {"rocblas", "rocsparse"} < set(workaround.stack.swapped)
    assert workaround.notes[-2].endswith("won't load: libMIOpen, librocfft, librocrand.")
    assert "training finished" in activated(hunt.folder / "out")
