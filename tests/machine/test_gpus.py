import grp
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.machine.gpus import (
    Gpu,
    check_access,
    choose_gpus,
    device_groups,
    devices,
    effective_gfx,
    list_gpus,
)
from tests.rig.needs import need_root
from tests.rig.sysfs import FakeGpu, fake_machine

NODES = "sys/class/kfd/kfd/topology/nodes"


@pytest.mark.parametrize(
    ("properties", "gfx", "discrete"),
    [
        ("gfx_target_version 80003", "gfx803", True),
        ("gfx_target_version 90010", "gfx90a", True),
        ("gfx_target_version 90402", "gfx942", True),
        ("gfx_target_version 120001", "gfx1201", True),
        ("gfx_target_version 90012", "gfx90c", False),
        ("gfx_target_version 110501", "gfx1151", False),
        ("device_id 26591", "gfx803", True),
        ("device_id 26720", "gfx900", True),
        ("gfx_target_version 0\ndevice_id 26287", "gfx906", True),
        ("device_id 1", "", True),
        ("device_id 1\ncpu_cores_count 4", "", False),
    ],
)
def test_target_comes_from_the_kernel_or_the_pci_id(machine, properties, gfx, discrete):
    root = machine("gfx803")
    (root / NODES / "1/properties").write_text(f"simd_count 4\ndrm_render_minor 128\n{properties}\n")
    assert list_gpus() == [Gpu(0, gfx, "Radeon RX 580", "/dev/dri/renderD128", discrete)]


def test_nodes_are_in_numeric_order(machine):
    machine(*["gfx942"] * 12)
    assert [gpu.render_node for gpu in list_gpus()] == [f"/dev/dri/renderD{n}" for n in range(128, 140)]


def test_gpus_that_the_runtime_cannot_see_take_no_index(machine):
    root = machine("gfx900", "gfx906", "gfx908")
    (root / NODES / "1/properties").unlink()
    (root / "dev/dri/renderD129").unlink()
    assert [(gpu.index, gpu.gfx) for gpu in list_gpus()] == [(0, "gfx908")]


def test_name_comes_from_the_best_source_there_is(machine):
    root = machine(FakeGpu(name=""))
    assert list_gpus()[0].name == "AMD GPU 0x67df"
    (root / NODES / "1/name").write_text("polaris10\n")
    assert list_gpus()[0].name == "polaris10"
    (root / "usr/share/libdrm").mkdir(parents=True)
    (root / "usr/share/libdrm/amdgpu.ids").write_text("67DF,\tC7,\tRX 480\n67DF,\tE7,\tRX 580 Series\n")
    assert list_gpus()[0].name == "RX 580 Series"


@pytest.mark.parametrize(
    ("spec", "indexes"),
    [(None, [1]), ("all", [0, 1, 2]), ("none", []), ("0", [0]), ("0,2", [0, 2]), ("2, 0,2", [0, 2])],
)
def test_choice(machine, spec, indexes):
    machine("gfx1036", "gfx1100", "gfx1100")
    assert [gpu.index for gpu in choose_gpus(spec)] == indexes


@pytest.mark.parametrize(
    ("variables", "spec", "indexes"),
    [
        ("ROCR=2", None, [2]),
        ("ROCR=3,1", None, [1, 3]),
        ("ROCR=2,3", "all", [2, 3]),
        ("ROCR=2", "0", [0]),
        ("HIP=3", None, [3]),
        ("CUDA=2 HIP=", None, [2]),
        ("ROCR=3,2 HIP=1", None, [2]),
        ("ROCR=2 CUDA=2", None, [2]),  # as Slurm sets them
        ("ROCR=GPU-00000000000000FF", None, [1]),
        ("ROCR=4", None, None),
        ("ROCR=", None, None),
        ("HIP=-1", "all", None),
        ("ROCR=2 HIP=1", None, None),
        ("ROCR=4", "1", [1]),
    ],
)
def test_the_shells_choice_is_the_default(machine, variables, spec, indexes):
    file = machine(*["gfx90a"] * 4) / NODES / "2/properties"
    file.write_text(file.read_text() + "\nunique_id 255\n")
    env = {
        f"{name}_VISIBLE_DEVICES": value for name, value in (each.split("=") for each in variables.split())
    }
    if indexes:
        assert [gpu.index for gpu in choose_gpus(spec, env)] == indexes
    else:
        with pytest.raises(UsageError, match=r"_VISIBLE_DEVICES is .* --gpu"):
            choose_gpus(spec, env)


def test_a_hunt_runs_on_the_gpu_that_the_shell_chose(machine, cli, story_repository):
    (cli.cwd / "look.sh").write_text("echo on $ROCR_VISIBLE_DEVICES")
    env = {"BISECT_ROCM_SYSROOT": machine(*["gfx803"] * 3), "ROCR_VISIBLE_DEVICES": "2", "STANDIN_GPU": "1"}
    hunt = ["run", "look.sh", "--good", "3.8", "--bad", "3.9", "--runner", "host", *story_repository.flags]
    result = cli(*hunt, "--max-runs", "2", "--out", "hunt", env=env)
    assert {log.read_text() for log in result.out.glob("logs/000*.log")} == {"on 2\n"}
    assert "Using GPU 2" in result.stderr
    assert "someone else's" in cli(*hunt, "--gpu", "0", "--dry-run", env=env).stderr


def test_an_integrated_gpu_is_the_default_when_there_is_no_other(machine):
    machine("gfx1151")
    assert [gpu.gfx for gpu in choose_gpus(None)] == ["gfx1151"]


@pytest.mark.parametrize("spec", ["", "-1", "0,", "gfx803", "0;1", "1.0", "²", "9" * 5000])
def test_a_bad_spec_is_a_usage_error_even_with_no_gpu(machine, spec):
    machine()
    with pytest.raises(UsageError, match="--gpu takes all, none"):
        choose_gpus(spec)


def test_an_index_out_of_range_lists_the_choices(machine):
    machine("gfx803")
    with pytest.raises(UsageError, match=r"no GPU 1.*0: Radeon RX 580 \(gfx803\)"):
        choose_gpus("0,1")


@pytest.mark.parametrize(
    ("removed", "advice"),
    [
        (["sys", "dev"], "has no AMD GPU"),
        (["sys/module", "sys/class", "dev"], "modprobe amdgpu"),
        (["dev"], "/dev/kfd does not exist"),
        (["dev/kfd"], "/dev/kfd does not exist"),
        (["dev/dri"], "/dev/dri/renderD128 does not exist"),
        ([f"{NODES}/1"], "no GPU for compute"),
    ],
)
def test_no_usable_gpu_says_what_is_wrong(machine, removed, advice):
    root = machine("gfx803")
    for path in (root / name for name in removed):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(MachineError, match=f"{advice}.*--gpu none"):
        choose_gpus(None)
    assert choose_gpus("none") == []


def test_wsl_is_named(machine):
    (machine() / "proc/sys/kernel/osrelease").write_text("5.15.167.4-microsoft-standard-WSL2\n")
    with pytest.raises(MachineError, match="This is WSL"):
        choose_gpus("all")


def test_only_the_chosen_nodes_are_passed(machine):
    root = machine("gfx803", "gfx900")
    assert devices(choose_gpus("1")) == {
        f"{root}/dev/kfd": "/dev/kfd",
        f"{root}/dev/dri/renderD129": "/dev/dri/renderD129",
    }
    assert (devices([]), device_groups([])) == ({}, [])


def test_groups_are_the_nodes_owners_and_the_hosts_video_and_render(machine):
    need_root()
    machine("gfx803", kfd_group=4242, render_group=4343)
    named = {group.gr_gid for group in grp.getgrall() if group.gr_name in ("video", "render")}
    assert device_groups(list_gpus()) == sorted({4242, 4343} | named)


def access_as(user, groups):
    """What `check_access` says in a child that has given up root."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.setgroups(groups)
            os.setgid(user)
            os.setuid(user)
            check_access(choose_gpus(None))
            os.write(writer, b"allowed")
        except MachineError as error:
            os.write(writer, str(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader) as answer:
        return answer.read()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_user_outside_the_group_is_told_which_to_join(monkeypatch):
    need_root()
    with tempfile.TemporaryDirectory() as folder:  # other users can't enter pytest's own
        os.chmod(folder, 0o755)
        fake_machine(folder, kfd_group=1, render_group=4343)
        monkeypatch.setenv("BISECT_ROCM_SYSROOT", folder)
        refusal = access_as(5000, [])
        assert "Can't open /dev/kfd" in refusal
        assert f"usermod -aG {grp.getgrgid(1).gr_name} " in refusal
        assert "/dev/dri/renderD128: Permission denied. Join the group 4343" in access_as(5000, [1])
        assert access_as(5000, [1, 4343]) == "allowed"
        Path(folder, "dev/kfd").chmod(0o600)
        assert "udev rule" in access_as(5000, [1, 4343])


@pytest.mark.parametrize(
    ("override", "targets"),
    [
        (None, ["gfx1031", "gfx90c"]),
        ("", ["gfx1031", "gfx90c"]),
        ("10.3.0", ["gfx1030"]),
        ("9.0.10", ["gfx90a"]),
    ],
)
def test_override(machine, override, targets):
    machine("gfx1031", "gfx90c", "gfx1031", FakeGpu(None, device_id=1))
    assert effective_gfx(list_gpus(), override) == targets
    assert effective_gfx([], override) == []


@pytest.mark.parametrize("override", ["gfx1030", "10.3", "9.0.a", "10.3.0.0"])
def test_an_override_that_rocm_rejects(machine, override):
    machine("gfx1031")
    with pytest.raises(UsageError, match="HSA_OVERRIDE_GFX_VERSION"):
        effective_gfx(list_gpus(), override)
