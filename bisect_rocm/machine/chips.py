"""What a GPU's numbers say about it."""

from __future__ import annotations

import re

from bisect_rocm.machine.sysroot import host_path, read

# Inclusive ranges of PCI device ids, for the chips that ran on kernels without gfx_target_version.
_PCI_IDS = {
    "gfx700": [(0x1304, 0x131D)],
    "gfx701": [(0x67A0, 0x67BE)],
    "gfx801": [(0x9870, 0x9877)],
    "gfx802": [(0x6920, 0x6939)],
    "gfx803": [(0x67C0, 0x67FF), (0x694C, 0x694F), (0x6980, 0x699F), (0x6FDF, 0x6FDF), (0x7300, 0x730F)],
    "gfx900": [(0x6860, 0x687F)],
    "gfx902": [(0x15D8, 0x15D8), (0x15DD, 0x15DD)],
    "gfx904": [(0x69A0, 0x69AF)],
    "gfx906": [(0x66A0, 0x66AF)],
    "gfx908": [(0x7388, 0x7390)],
    "gfx90a": [(0x7408, 0x7410)],
    "gfx90c": [(0x1636, 0x1636), (0x1638, 0x1638), (0x164C, 0x164C)],
    "gfx1010": [(0x7310, 0x731F)],
    "gfx1011": [(0x7360, 0x7362)],
    "gfx1012": [(0x7340, 0x734F)],
    "gfx1030": [(0x73A0, 0x73BF)],
    "gfx1031": [(0x73C0, 0x73DF)],
    "gfx1032": [(0x73E0, 0x73FF)],
}

# Current kernels give an APU's graphics a node of its own, so only the target tells it from a card.
_INTEGRATED = re.compile(r"gfx(700|703|801|810|902|909|90c|1013|103[3567]|1103|115.)")


def gfx_name(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"


def gfx_of(target_version: int, device_id: int) -> str:
    """Return the target's name, or "" for a chip that neither the kernel nor the table knows."""
    if target_version:
        return gfx_name(target_version // 10000, target_version // 100 % 100, target_version % 100)
    return next((gfx for gfx, ids in _PCI_IDS.items() if any(a <= device_id <= b for a, b in ids)), "")


def is_integrated(gfx: str) -> bool:
    return bool(_INTEGRATED.fullmatch(gfx))


def product_name(device_id: int, revision: int | None) -> str:
    """Return the name on the box, from libdrm's list, or "". One chip is sold under many names."""
    if revision is None:
        return ""
    row = re.compile(rf"^{device_id:04X},\s*{revision:02X},\s*(.+)$", re.MULTILINE | re.IGNORECASE)
    for prefix in ("/opt/amdgpu", "/usr"):
        if match := row.search(read(host_path(f"{prefix}/share/libdrm/amdgpu.ids"))):
            return match[1].strip()
    return ""
