"""The facts about the host that a report gives. Nothing here tells one machine from its twin."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from bisect_rocm.machine.gpus import Gpu, sysfs_folder
from bisect_rocm.machine.sysroot import host_path, read, read_number

IN_KERNEL = "in-kernel"


def describe(gpus: Sequence[Gpu]) -> dict[str, Any]:
    """Describe this machine as plain JSON. Unreadable text is "", and `vram` is in bytes, or None."""
    return {
        "os": _operating_system(),
        "cpu": _field(read(host_path("/proc/cpuinfo")), r"model name\s*:"),
        "kernel": read(host_path("/proc/sys/kernel/osrelease")),
        "driver": _driver(),
        "firmware": _firmware(gpus),
        "gpus": [
            {
                "index": gpu.index,
                "gfx": gpu.gfx,
                "name": gpu.name,
                "vram": read_number(sysfs_folder(gpu.render_node) / "mem_info_vram_total"),
            }
            for gpu in gpus
        ],
    }


def boot_id() -> str:
    """Read the id of this boot, by which a resumed hunt can tell that a run took the machine down."""
    return read(host_path("/proc/sys/kernel/random/boot_id"))


def _field(text: str, label: str) -> str:
    match = re.search(rf"^{label}(.*)$", text, re.MULTILINE)
    return match[1].strip().strip("\"'") if match else ""


def _operating_system() -> str:
    text = read(host_path("/etc/os-release")) or read(host_path("/usr/lib/os-release"))
    return f"{_field(text, 'NAME=')} {_field(text, 'VERSION=')}".strip()


def _driver() -> str:
    # Only AMD's packaged module has a version; the kernel's own goes by the kernel's.
    module = host_path("/sys/module/amdgpu")
    return read(module / "version") or (IN_KERNEL if module.exists() else "")


def _firmware(gpus: Sequence[Gpu]) -> dict[str, str]:
    """Read the firmware's versions. Where the GPUs differ, a version is a list in their order."""
    versions: dict[str, list[str]] = {}
    for gpu in gpus:
        folder = sysfs_folder(gpu.render_node)
        for file in [folder / "vbios_version", *sorted(folder.glob("fw_version/*_fw_version"))]:
            version = read(file)
            if version and version != "0x00000000":  # zero is a block that this chip does not have
                versions.setdefault(file.name.removesuffix("_version").removesuffix("_fw"), []).append(
                    version
                )
    return {name: ", ".join(dict.fromkeys(found)) for name, found in versions.items()}
