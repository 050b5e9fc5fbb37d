"""Which GPUs the host has, which of them a hunt uses, and what a run needs to reach them."""

from __future__ import annotations

import grp
import os
import re
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.machine import chips
from bisect_rocm.machine.sysroot import host_path, read, read_number

_KFD = "/dev/kfd"
_NODES = "/sys/class/kfd/kfd/topology/nodes"
_AMD = 0x1002
# HIP goes by the first of these that is set, and counts among the GPUs that ROCR_VISIBLE_DEVICES leaves.
_HIP_CHOICES = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")


@dataclass(frozen=True)
class Gpu:
    """One GPU of this machine."""

    index: int  # as ROCR_VISIBLE_DEVICES counts on the host
    gfx: str  # "" if an old kernel does not say and the PCI id is not known
    name: str
    render_node: str  # /dev/dri/renderD128
    discrete: bool


def sysfs_folder(render_node: str) -> Path:
    """Say where the driver publishes a GPU's sensors, memory size and firmware versions."""
    return host_path(f"/sys/class/drm/{Path(render_node).name}/device")


def list_gpus() -> list[Gpu]:
    """List the GPUs as the HSA runtime does, in its order and without those that lack a render node."""
    gpus: list[Gpu] = []
    for folder, properties in _gpu_nodes():
        render_node = _render_node(properties)
        if not os.path.exists(host_path(render_node)):
            continue
        device_id, sysfs = properties.get("device_id", 0), sysfs_folder(render_node)
        gfx = chips.gfx_of(properties.get("gfx_target_version", 0), device_id)
        name = (
            chips.product_name(device_id, read_number(sysfs / "revision", 16))
            or read(sysfs / "product_name")
            or read(folder / "name").replace("ip discovery", "")  # the kernel's name for every new chip
            or f"AMD GPU {device_id:#06x}"
        )
        discrete = not properties.get("cpu_cores_count") and not chips.is_integrated(gfx)
        gpus.append(Gpu(len(gpus), gfx, name, render_node, discrete))
    return gpus


def allotted_gpus(env: Mapping[str, str] = os.environ) -> list[Gpu] | None:
    """List the GPUs that the user's or a scheduler's variables leave visible; None if none is set."""
    outer, inner = "ROCR_VISIBLE_DEVICES", next(filter(env.get, _HIP_CHOICES), "")
    # Slurm sets all of them alike, and means the choice once.
    names = [outer] * (outer in env) + [inner] * bool(inner and env[inner] != env.get(outer))
    if not names:
        return None
    gpus = list_gpus()
    ids = {_render_node(node): f"gpu-{node.get('unique_id', 0):016x}" for _, node in _gpu_nodes()}
    for name in names:
        known = {word: gpu for n, gpu in enumerate(gpus) for word in (str(n), ids[gpu.render_node])}
        words = dict.fromkeys(word.strip().lower() for word in env[name].split(","))
        if not words.keys() <= known.keys():
            raise UsageError(
                f"{name} is {env[name]!r}, which is no choice among the {len(gpus)} GPUs that it counts. "
                "Correct or unset it, or name the GPU with --gpu."
            )
        gpus = [known[word] for word in words]
    return sorted(set(gpus), key=lambda gpu: gpu.index)


def choose_gpus(spec: str | None, env: Mapping[str, str] = os.environ) -> list[Gpu]:
    """Return the GPUs that `--gpu` names.

    Without it they are the allotted ones, or else the first discrete one, or else the first.
    """
    if spec == "none":
        return []
    if spec not in (None, "all") and not re.fullmatch(r" *[0-9]{1,4} *(, *[0-9]{1,4} *)*", spec or ""):
        raise UsageError(f"--gpu takes all, none, an index or a list such as 0,2, not {spec!r}.")
    gpus = list_gpus()
    if not gpus or not os.path.exists(host_path(_KFD)):
        raise MachineError(f"{_why_no_gpu()} If the reproducer needs no GPU, pass --gpu none.")
    if spec in (None, "all") and (allotted := allotted_gpus(env)):
        return allotted
    if spec is None:
        return [next((gpu for gpu in gpus if gpu.discrete), gpus[0])]
    if spec == "all":
        return gpus
    indexes = sorted({int(part) for part in spec.split(",")})
    if indexes[-1] >= len(gpus):
        choices = "; ".join(f"{gpu.index}: {gpu.name} ({gpu.gfx or 'unknown target'})" for gpu in gpus)
        raise UsageError(f"There is no GPU {indexes[-1]}. Give --gpu one of these: {choices}.")
    return [gpus[index] for index in indexes]


def check_access(gpus: Sequence[Gpu]) -> None:
    """Stop unless this user may open the GPUs. An engine's daemon needs no such check."""
    for path, node in devices(gpus).items():
        try:
            os.close(os.open(path, os.O_RDWR | os.O_NONBLOCK))
        except OSError as error:
            raise MachineError(f"Can't open {node}: {error.strerror}. {_how_to_open(path)}") from None


def devices(gpus: Sequence[Gpu]) -> dict[str, str]:
    """Map each device node's path on the host to its path in a container."""
    nodes = [_KFD, *(gpu.render_node for gpu in gpus)] if gpus else []
    return {str(host_path(node)): node for node in nodes}


def device_groups(gpus: Sequence[Gpu]) -> list[int]:
    """List the nodes' groups by number, since a name would mean another number in the image."""
    if not gpus:
        return []
    groups = set()
    for path in devices(gpus):
        with suppress(OSError):
            groups.add(os.stat(path).st_gid)
    for name in ("video", "render"):
        with suppress(KeyError):
            groups.add(grp.getgrnam(name).gr_gid)
    return sorted(groups)


def effective_gfx(gpus: Sequence[Gpu], override: str | None) -> list[str]:
    """Return the distinct targets that ROCm will ask for, given the value of HSA_OVERRIDE_GFX_VERSION."""
    if not gpus or not override:
        return list(dict.fromkeys(gpu.gfx for gpu in gpus if gpu.gfx))
    match = re.fullmatch(r"([0-9]{1,2})\.([0-9]{1,3})\.([0-9]{1,3})", override.strip())
    if not match:
        raise UsageError(
            f"HSA_OVERRIDE_GFX_VERSION is {override!r}, which ROCm rejects. Unset it, or give three "
            "decimal numbers: 10.3.0 for gfx1030, 9.0.10 for gfx90a."
        )
    return [chips.gfx_name(*map(int, match.groups()))]


def _gpu_nodes() -> list[tuple[Path, dict[str, int]]]:
    try:
        numbers = sorted(int(name) for name in os.listdir(host_path(_NODES)) if name.isdecimal())
    except OSError:
        return []
    nodes = []
    for number in numbers:
        folder = host_path(f"{_NODES}/{number}")
        pairs = re.findall(r"^(\w+) ([0-9]{1,20})$", read(folder / "properties"), re.MULTILINE)
        properties = {key: int(value) for key, value in pairs}
        if properties.get("simd_count"):  # CPUs are nodes too
            nodes.append((folder, properties))
    return nodes


def _render_node(properties: dict[str, int]) -> str:
    return f"/dev/dri/renderD{properties.get('drm_render_minor', 0)}"


def _has_amd_card() -> bool:
    # PCI class 0x03 is a display controller, 0x12 a processing accelerator (the Instinct MI300).
    return any(
        read_number(vendor, 16) == _AMD and read(vendor.with_name("class"))[:4] in ("0x03", "0x12")
        for vendor in host_path("/sys/bus/pci/devices").glob("*/vendor")
    )


def _why_no_gpu() -> str:
    if "microsoft" in read(host_path("/proc/sys/kernel/osrelease")).lower():
        return (
            "This is WSL, where the GPU is reached through /dev/dxg and a runtime tied to the Windows "
            "driver, so releases can't be swapped. Run the hunt on Linux itself."
        )
    if not os.path.exists(host_path("/sys/module/amdgpu")):
        if not _has_amd_card():
            return "This machine has no AMD GPU, and the amdgpu driver is not loaded. Use one that has."
        return (
            "This machine has an AMD GPU, but the amdgpu driver is not loaded. Run `sudo modprobe amdgpu`; "
            "if that fails, install amdgpu-dkms and look for a blacklist entry in /etc/modprobe.d."
        )
    if not os.path.exists(host_path(_KFD)):
        return (
            "The amdgpu driver is loaded, but /dev/kfd does not exist. In a container, start it with "
            "`--device /dev/kfd --device /dev/dri`; otherwise the kernel needs CONFIG_HSA_AMD or amdgpu-dkms."
        )
    if nodes := _gpu_nodes():
        return (
            f"The driver has a GPU, but its node {_render_node(nodes[0][1])} does not exist. In a container, "
            "start it with `--device /dev/dri`; otherwise run `sudo udevadm trigger`."
        )
    return (
        "The amdgpu driver offers no GPU for compute. `sudo dmesg | grep -iE 'kfd|amdgpu'` says why "
        "(often a driver older than the card, or a slot without PCIe atomics). On a cluster, ask the "
        "scheduler for a GPU."
    )


def _how_to_open(path: str) -> str:
    with suppress(OSError):
        status = os.stat(path)
        if not os.access(path, os.R_OK | os.W_OK):
            both = stat.S_IRGRP | stat.S_IWGRP
            if status.st_gid == 0 or status.st_mode & both != both:
                return "No group may use it. Add a udev rule that gives it group render and mode 0660."
            group = str(status.st_gid)
            with suppress(KeyError):
                group = grp.getgrgid(status.st_gid).gr_name
            return f"Join the group {group} with `sudo usermod -aG {group} $USER`, then log in again."
    return "Its permissions are not the cause: look at the job's or container's devices, and at `sudo dmesg`."
