"""Hunts through PyTorch's own wheels, each of which is a release."""

import pytest

from tests.rig.hunts import ABORT, NAN, answer
from tests.rig.wheels import wheel_releases

N1, N2, N3 = NIGHTS = [f"2.12.0.dev202602{day}+rocm7.1" for day in (18, 19, 20)]
PATCHED = ("builds", {"rocblas": "7.1.1", "rocsparse": "7.1.1"})


def test_torch_not_rocm_among_nights_that_are_built_on_two_rocms(wheel_hunt, wheel_index):
    index = wheel_index(style="hashed")
    index.add(wheel_releases(NIGHTS, (N3, "code", {"torch": NAN})), below="rocm7.1")
    others = [night.replace("7.1", "7.2") for night in NIGHTS]
    index.add(wheel_releases(others, code={"torch": NAN}), below="rocm7.2")
    result = wheel_hunt(index, N1, N3)
    assert [release["version"] for release in result.report["releases"]] == NIGHTS, result
    assert answer(result.report) == ("found", N2, N3, ["torch"]), result
    assert f"first bad torch {N3}, torch, not ROCm" in result.stdout
    assert "github.com/pytorch/pytorch" in (result.out / "report.md").read_text()


@pytest.mark.parametrize(
    ("good", "bad", "changes", "components"),
    [
        pytest.param(
            N1,
            N2,
            [(N2, *PATCHED), (N2, "kernels", {"rocblas": "abort"})],
            ["rocblas"],
            id="a patch of ROCm that the name hides",
        ),
        pytest.param(N1, N2, [(N2, "triton", "raise RuntimeError('PassManager')")], ["triton"], id="triton"),
    ],
)
def test_the_component_that_a_wheel_carries(wheel_hunt, wheel_index, good, bad, changes, components):
    index = wheel_index(wheel_releases([good, bad], *changes), style="flat")
    result = wheel_hunt(index, good, bad, script="import torch, triton\nprint('loss =', torch.train())\n")
    assert answer(result.report) == ("found", good, bad, components), result
    assert "github.com/pytorch/pytorch" not in result.stdout


def test_from_a_torch_that_carries_rocm_to_one_that_requires_it_for_all_gpus(wheel_hunt, wheel_index):
    old, new = "2.14.1+rocm7.2", "2.14.1+rocm7.14"
    wheels = wheel_releases([old, "7.14.0", new], ("7.14.0", "code", {"rocsparse": ABORT}), torch=())
    result = wheel_hunt(index := wheel_index(wheels, style="hashed"), old, new, "--no-components")
    assert answer(result.report) == ("found", old, new, []), result
    assert [name for name in index.downloads() if "gfx942" in name] == []


def test_a_torch_that_needs_an_installed_rocm_is_no_end(wheel_hunt, wheel_index):
    ends = ["2.9.1+rocm7.1.0.lw.git351ff442", "2.9.1+rocm7.2.0.lw.git7e1940d4"]
    result = wheel_hunt(wheel_index(wheel_releases(ends), style="flat"), *ends)
    assert result.code == 3 and "--source apt" in result.stderr, result
