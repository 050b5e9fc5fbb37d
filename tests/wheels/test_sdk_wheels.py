"""Hunts through AMD's SDK wheels, in which ROCm moves under the good end's framework."""

import pytest

from tests.rig.hunts import ABORT, NAN, SEGFAULT, answer
from tests.rig.wheel_installs import OWN_PYTHON
from tests.rig.wheels import JAX_REPRODUCER, wheel_releases

A, B, C, D = FOUR = ("10.0.0", "10.1.0", "10.2.0a20261017", "10.2.0a20261018")
NEW_SONAME = ("sonames", {"rccl": "librccl.so.2"})


def only_under_the_held_torch(failure):
    """From B on HIP breaks the torch of A, and no other. The user's abort starts in C."""
    return [
        (A, "startup", {"torch": 'setenv("OLD_TORCH", "1", 1);'}),
        (f"{B}-", "code", {"hip-runtime-amd": f'if (getenv("OLD_TORCH")) {{ {failure} }}'}),
        (C, "code", {"rocsparse": ABORT}),
    ]


def test_only_what_this_gpu_and_python_need_is_fetched(wheel_hunt, wheel_index):
    changes = [(f"{C}-", "kernels", {"miopen-hip": "abort"}), (C, "missing", ("torch", "amd-torch-*"))]
    index = wheel_index(wheel_releases(FOUR, *changes))
    result = wheel_hunt(index, "10.0", D)
    assert (result.code, answer(result.report)) == (0, ("found", B, C, ["miopen-hip"])), result
    assert result.report["cure"] == "cured"
    assert f"held at torch 2.13.0+rocm{A}" in result.stdout
    unwanted = ("gfx942", "gfx115", "win_amd64", "cp39", "devel")
    assert [name for name in index.downloads() if any(part in name for part in unwanted)] == []
    assert index.sdists_run == []
    assert not [log for log in result.out.glob("logs/*.log") if "compiled against" in log.read_text()]


def test_torchs_own_kernels_are_torch_and_not_rocm(wheel_hunt, wheel_index):
    index = wheel_index(wheel_releases([A, B], (B, "kernels", {"torch": "abort"})))
    result = wheel_hunt(index, A, B, script="import torch, torchvision\nprint('loss =', torch.train())\n")
    assert answer(result.report) == ("found", A, B, ["torch"]), result
    assert "github.com/pytorch/pytorch" in result.stdout


@pytest.mark.parametrize(
    ("changes", "sides"),
    [
        pytest.param(
            [(C, *NEW_SONAME), (f"{B}-", "code", {"torch": ABORT})],
            (A, B),
            id="a fault of torch that holding it hides until the soname changes",
        ),
        pytest.param(only_under_the_held_torch(SEGFAULT), (B, C), id="a crash that no user has seen"),
        pytest.param(only_under_the_held_torch(ABORT), (B, C), id="one that looks like the user's"),
    ],
)
def test_the_framework_moves_where_holding_it_misleads(wheel_hunt, wheel_index, changes, sides):
    result = wheel_hunt(wheel_index(wheel_releases([A, B, C], *changes)), A, C, "--no-components")
    assert answer(result.report) == ("found", *sides, []), result
    assert "moved too, from torch 2.13.0+rocm{} to torch 2.13.0+rocm{}".format(*sides) in result.stdout


def test_a_stand_in_for_the_good_end_is_judged_again_once_its_framework_moves(wheel_hunt, wheel_index):
    script = f"""import os, sys, torch
is_bad, is_held = "{D}" in os.environ["BISECT_ROCM_RELEASE"], torch.__version__.endswith("{A}")
print("start")
if not is_held and not is_bad:
    sys.exit()
print("load\\nready")
if is_bad:
    os.kill(os.getpid(), 6 if is_held else 11)
print("done")
"""
    index = wheel_index(wheel_releases(FOUR, (f"{A}-", "sizes", {"rocm-sdk-core": 6 * 10**6})))
    result = wheel_hunt(index, A, D, "--no-components", script=script)
    assert f"passes, and stands in for {A}" in result.stderr, result
    assert (result.report["status"], result.report["suspects"]) == ("range", [B, C, D]), result


def test_a_bad_end_without_a_framework_leaves_the_held_one_in_doubt(wheel_hunt, wheel_index):
    changes = [*only_under_the_held_torch(SEGFAULT), (C, "missing", ("torch",))]
    result = wheel_hunt(wheel_index(wheel_releases([A, B, C], *changes)), A, C, "--no-components")
    assert f"The index has no framework for {C}" in result.stdout, result
    assert f"With its own torch 2.13.0+rocm{B}, {B} does not fail" in result.stdout


def test_undoing_rocm_is_no_cure_where_the_users_torch_fails_too(wheel_hunt, wheel_index):
    index = wheel_index(wheel_releases([A, B], (B, "code", {"torch": ABORT, "rocsparse": ABORT})))
    report = (result := wheel_hunt(index, A, B)).report
    assert (report["components"], report["cure"]) == (["rocsparse"], "still_fails"), result


def test_the_first_fix_among_several_indexes_and_layouts(wheel_hunt, wheel_index):
    versions, broken = ["7.13.0", "7.14.0", "7.14.1", A], {"code": {"rocsparse": ABORT}}
    per_family = wheel_index(style="parent")
    per_family.add(wheel_releases(versions[:1], family="gfx110X-all", **broken), below="gfx110X-all")
    multi_arch = wheel_index(
        wheel_releases(versions[1:3], ("7.14.0", "code", broken["code"])), style="parent"
    )
    current = wheel_index(wheel_releases([A], more=("hipsparselt",)))
    result = wheel_hunt(current, A, "7.13", *per_family.flags, *multi_arch.flags, "--no-components")
    assert [release["version"] for release in result.report["releases"]] == versions, result
    assert (result.report["status"], result.report["first_fixed"]) == ("found", "7.14.1"), result


def test_a_reproducer_that_compiles_gets_devel_and_no_torch(wheel_hunt, wheel_index, tmp_path):
    source = tmp_path / "gemm.hip"
    source.write_text("#include <rocblas/rocblas.h>\nint main(void) { return rocblas_run() != 1; }\n")
    index = wheel_index(wheel_releases([A, B], (B, "kernels", {"rocblas": "abort"})))
    result = wheel_hunt(index, A, B, script=source)
    assert answer(result.report) == ("found", A, B, ["rocblas"]), result
    fetched = " ".join(index.downloads())
    assert ("torch" in fetched, "devel" in fetched) == (False, True)


def test_jax_not_rocm(wheel_hunt, wheel_index):
    index = wheel_index(wheel_releases([A, B], (B, "code", {"jax": NAN}), jax=("0.12.1",)))
    result = wheel_hunt(index, A, B, script=JAX_REPRODUCER)
    assert answer(result.report) == ("found", A, B, ["jax"]), result


@pytest.mark.parametrize(
    ("knobs", "words"),
    [
        ({"gpus": ("gfx942",)}, "has no rocm-sdk-device-gfx1100"),
        ({"pythons": ("cp39",)}, f"Python 3.9, and not {OWN_PYTHON}"),
        ({"expired": ("*",)}, "probably expired"),
    ],
    ids=["gpu", "python", "expired"],
)
def test_an_end_that_cannot_be_had_says_why(wheel_hunt, wheel_index, knobs, words):
    result = wheel_hunt(wheel_index(wheel_releases([A], **knobs) + wheel_releases([B])), A, B)
    assert result.code == 3 and words in result.stderr, result
