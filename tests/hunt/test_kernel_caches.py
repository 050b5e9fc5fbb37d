"""What is left of the caches in a stack's home once they are emptied."""

import subprocess

import pytest

from bisect_rocm.lab.checkpoint import Checkpoint

# name: (what the build does, what a run does, the mount points, the files that are left)
CASES = {
    "a run's kernels go": ("", "put .cache/a/k .triton/k .cupy/k .aiter/k", [], []),
    "what the build left stays": ("put .cache/a/built", "put .cache/a/k .cache/b/k", [], [".cache/a/built"]),
    "a link is not followed": ("mkdir ../image; ln -s ../image .cache", "put .cache/k", [], [".cache/k"]),
    "a mount is not emptied": ("mkdir -p .cache/m", "put .cache/m/k", ["home/.cache/m"], [".cache/m/k"]),
}


@pytest.mark.parametrize(("build", "run", "mounts", "left"), CASES.values(), ids=CASES)
def test_emptying(tmp_path, build, run, mounts, left):
    def sh(script):
        return subprocess.run(["sh", "-c", script], cwd=tmp_path, check=True).returncode == 0

    put = 'cd home; put() { for f; do mkdir -p "${f%/*}"; : >"$f"; done; }\n'
    sh("mkdir home tmp reproducer")
    checkpoint = Checkpoint(tmp_path, tmp_path / "reproducer", mounts)
    sh(put + build)
    checkpoint.empty_caches(sh)
    assert checkpoint.save(sh, remote=False)
    sh(put + run)
    checkpoint.empty_caches(sh)
    assert checkpoint.restore(sh)
    found = subprocess.check_output(["find", "-L", ".", "-type", "f"], cwd=tmp_path / "home", text=True)
    assert found.split() == [f"./{path}" for path in left]
