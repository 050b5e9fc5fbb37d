"""A folder that stands in for the /sys, /proc and /dev of a machine with AMD GPUs.

Name it in BISECT_ROCM_SYSROOT. Its topology is complete enough for the real runtime: see simulated_gpu/.
"""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

BOOT_ID = "5d0c1a52-7a31-4a5e-9d0b-3f6f0c2e8b11"
# What must never reach a report.
SERIAL = "PCB052715-0071"
UNIQUE_ID = "10915307716372858061"
HOST_NAME = "lab-node-17"
# Up to gfx10, the runtime trusts a PCI id that it knows over the target's version, so the two must agree.
DEVICE_IDS = {
    "gfx803": 0x67DF,
    "gfx900": 0x687F,
    "gfx906": 0x66AF,
    "gfx90a": 0x740F,
    "gfx942": 0x74A1,
    "gfx950": 0x75A0,
    "gfx1030": 0x73BF,
    "gfx1100": 0x744C,
    "gfx1150": 0x150E,
    "gfx1151": 0x1586,
    "gfx1200": 0x7590,
    "gfx1201": 0x7550,
}
_TOPOLOGY = "sys/class/kfd/kfd/topology"


@dataclass(frozen=True)
class FakeGpu:
    gfx: str | None = "gfx803"  # None for a kernel too old to say
    name: str = "Radeon RX 580"
    device_id: int | None = None  # by default the target's own, or else a gfx803 card's
    vram: int = 8 << 30
    temperature: float = 45.0
    cpu_cores: int = 0  # an old kernel puts an APU's cores and graphics in one node


def fake_machine(folder, gpus=("gfx803",), *, driver="6.8.5", kfd_group=None, render_group=None):
    """Each of `gpus` is a target's name or a FakeGpu. `driver=None` is the kernel's own, with no version.

    The device nodes are links to /dev/null. Given a numeric group, which takes root, they are real
    nodes with /dev/null's numbers that only root and that group may open.
    """
    root = Path(folder)
    _write(root / "etc/os-release", 'PRETTY_NAME="Ubuntu"\nNAME="Ubuntu"\nVERSION="22.04.4 LTS (Jammy)"')
    _write(root / "proc/cpuinfo", "processor\t: 0\nmodel\t\t: 113\nmodel name\t: AMD Ryzen 7 3700X")
    _write(root / "proc/sys/kernel/osrelease", "6.5.0-41-generic")
    _write(root / "proc/sys/kernel/hostname", HOST_NAME)
    _write(root / "proc/sys/kernel/random/boot_id", BOOT_ID)
    _write(root / "sys/module/amdgpu/initstate", "live")
    # An old rocminfo asks lsmod, which reads these.
    _write(root / "proc/modules", "amdgpu 15020032 0 - Live 0x0000000000000000")
    _write(root / "sys/module/amdgpu/refcnt", 0)
    (root / "sys/module/amdgpu/holders").mkdir()
    if driver:
        _write(root / "sys/module/amdgpu/version", driver)
    _write(root / "dev/kmsg", "6,1,1000,-;amdgpu: Topology: Add CPU node")
    _device(root / "dev/kfd", kfd_group)
    _write(root / _TOPOLOGY / "generation_id", 1)
    _properties(root / _TOPOLOGY / "system_properties", platform_oem=0, platform_id=0, platform_rev=0)
    # The runtime reads the topology by this name, and the product by the other.
    (root / "sys/devices/virtual").mkdir(parents=True, exist_ok=True)
    (root / "sys/devices/virtual/kfd").symlink_to("../../class/kfd")
    _cpu_node(root / _TOPOLOGY / "nodes/0", len(gpus))
    for index, given in enumerate(gpus):
        gpu = FakeGpu(given) if isinstance(given, str) else given
        _gpu_node(root / _TOPOLOGY / f"nodes/{index + 1}", gpu, index)
        _device(root / f"dev/dri/renderD{128 + index}", render_group)
        _write(root / f"sys/bus/pci/devices/0000:{index + 3:02x}:00.0/vendor", "0x1002")
        _write(root / f"sys/bus/pci/devices/0000:{index + 3:02x}:00.0/class", "0x030000")
        for name, text in {
            "product_name": gpu.name,
            "revision": "0xe7",
            "serial_number": SERIAL,
            "unique_id": UNIQUE_ID,
            "mem_info_vram_total": gpu.vram,
            "vbios_version": "113-1E3870U-O4V",
            "fw_version/mec_fw_version": "0x000002da",
            "fw_version/sos_fw_version": "0x00000000",
        }.items():
            _write(root / f"sys/class/drm/renderD{128 + index}/device" / name, text)
        set_temperature(root, gpu.temperature, index)
    return root


def set_temperature(root, degrees, index=0):
    sensor = root / f"sys/class/drm/renderD{128 + index}/device/hwmon/hwmon{index}/temp1_input"
    _write(sensor.with_name("next"), round(degrees * 1000))
    sensor.with_name("next").replace(sensor)


def log_to_kernel(root, *messages):
    with open(root / "dev/kmsg", "a") as kmsg:
        for message in messages:
            kmsg.write(f"3,2,2000,-;{message}\n SUBSYSTEM=pci\n DRIVER=amdgpu\n")


def _cpu_node(node, gpu_count):
    _write(node / "gpu_id", 0)
    _write(node / "name", "")
    _properties(
        node / "properties",
        cpu_cores_count=os.cpu_count(),  # the runtime looks each one up in the real /proc/cpuinfo
        simd_count=0,
        drm_render_minor=0,
        mem_banks_count=1,
        caches_count=0,
        io_links_count=gpu_count,
        cpu_core_id_base=0,
        max_engine_clk_ccompute=3000,
    )
    _memory_bank(node, heap_type=0, size=16 << 30)
    for index in range(gpu_count):
        _pcie_link(node / f"io_links/{index}", 0, index + 1)


def _gpu_node(node, gpu, index):
    gfx = gpu.gfx or "gfx803"
    major, minor, stepping = int(gfx[3:-2]), int(gfx[-2], 16), int(gfx[-1], 16)
    gcn, first_simd = major < 10, 0x80000000 + (index + 1) * 0x1000
    doorbell_type = 1 if major < 9 else 2
    _write(node / "gpu_id", 1000 + index)
    _write(node / "name", "ip discovery")
    _properties(
        node / "properties",
        cpu_cores_count=gpu.cpu_cores,
        vendor_id=0x1002,
        device_id=gpu.device_id or DEVICE_IDS.get(gfx, DEVICE_IDS["gfx803"]),
        drm_render_minor=128 + index,
        unique_id=UNIQUE_ID,
        **({"gfx_target_version": major * 10000 + minor * 100 + stepping} if gpu.gfx else {}),
        domain=0,
        location_id=(index + 3) << 8,
        capability=doorbell_type << 12,
        local_mem_size=gpu.vram,
        mem_banks_count=1,
        caches_count=2,
        io_links_count=1,
        simd_count=32 if gcn else 16,
        simd_per_cu=4 if gcn else 2,
        simd_id_base=first_simd,
        array_count=2,
        simd_arrays_per_engine=1,
        cu_per_simd_array=4,
        max_waves_per_simd=10 if gcn else 16,
        wave_front_size=64 if gcn else 32,
        lds_size_in_kb=64,
        max_slots_scratch_cu=32,
        num_xcc=1,
        num_cp_queues=24,
        num_sdma_engines=2,
        num_sdma_queues_per_engine=2,
        max_engine_clk_fcompute=1500,
        fw_version=730,
        sdma_fw_version=58,
    )
    _memory_bank(node, heap_type=1, size=gpu.vram)
    _pcie_link(node / "io_links/0", index + 1, 0)
    for level, kilobytes in ((1, 16), (2, 2048)):
        cache = node / f"caches/{level - 1}/properties"
        _properties(
            cache, processor_id_low=first_simd, level=level, size=kilobytes, cache_line_size=64, type=9
        )


def _memory_bank(node, heap_type, size):
    bank = node / "mem_banks/0/properties"
    _properties(bank, heap_type=heap_type, size_in_bytes=size, flags=0, width=256, mem_clk_max=2000)


def _pcie_link(folder, start, end):
    _properties(folder / "properties", type=2, node_from=start, node_to=end, weight=20, flags=1)


def _properties(path, **properties):
    _write(path, "\n".join(f"{name} {value}" for name, value in properties.items()))


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


def _device(path, group):
    path.parent.mkdir(parents=True, exist_ok=True)
    if group is None:
        path.symlink_to("/dev/null")
        return
    os.mknod(path, stat.S_IFCHR, os.stat("/dev/null").st_rdev)
    os.chown(path, 0, group)
    path.chmod(0o660)
