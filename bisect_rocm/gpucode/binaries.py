"""Where one file keeps its GPU code."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass
from mmap import ACCESS_READ, mmap
from pathlib import Path

from bisect_rocm.gpucode import bundles
from bisect_rocm.gpucode.gfx import TARGET, Code

_AMDGPU = 224  # e_machine
_NOBITS = 8  # a section with no bytes in the file
_LINKER_SCRIPT = (b"/* GNU ld script", b"INPUT(", b"INPUT (", b"GROUP(", b"GROUP (")  # as libc.so is
_KPACK_REF_LIMIT = 1 << 16  # it holds a name and a few paths


@dataclass
class Binary(Code):
    """The GPU code of one ELF file or bundle."""

    code_object: bool = False  # the file is itself the code for one GPU
    kpack_ref: bytes | None = None  # set if the code was moved out to archives


def read_binary(path: Path) -> Binary | None:
    """Read a file's GPU code. None if it is neither ELF nor a bundle, or can't be opened."""
    try:
        with open(path, "rb") as file:
            magic = file.read(len(bundles.PLAIN))
            if magic.startswith(_LINKER_SCRIPT):
                return Binary()
            if not magic.startswith((b"\x7fELF", bundles.PLAIN, bundles.COMPRESSED)):
                return None
            data = mmap(file.fileno(), 0, access=ACCESS_READ)
    except OSError:
        return None
    binary = Binary()
    with data:
        try:
            if magic.startswith(b"\x7fELF"):
                _read_elf(data, binary)
            else:
                bundles.read_section(data, 0, len(data), binary)
        except (ValueError, IndexError, OverflowError, struct.error):
            binary.unknown = True
    return binary


def _read_elf(data: mmap, binary: Binary) -> None:
    if data[4] == 1:  # 32-bit, which ROCm never was
        return
    if data[4:6] != b"\2\1":
        raise ValueError("not 64-bit little-endian")
    if struct.unpack_from("<H", data, 18)[0] == _AMDGPU:
        # From code object v4 on, the metadata names the target.
        match = re.search(rf"amdgcn-amd-amdhsa--({TARGET})".encode(), data)
        binary.targets = {match[1].decode()} if match else set()
        binary.code_object, binary.unknown = True, not match
        return
    sections = _sections(data)
    for name, start, end in sections:
        if name == b".rocm_kpack_ref":
            binary.kpack_ref = data[start : min(end, start + _KPACK_REF_LIMIT)]
            return
    # .kernel is HCC's, up to ROCm 3.3.
    fat = [(start, end) for name, start, end in sections if name in (b".hip_fatbin", b".kernel")]
    for start, end in fat:
        bundles.read_section(data, start, end, binary)
    registers_code = any(name == b".hipFatBinSegment" for name, _, _ in sections)
    if registers_code and not fat:
        # With -fgpu-rdc, old linkers left the bundle among the ordinary data, as in ROCm 3.9's RCCL.
        for name, start, end in sections:
            if name in (b".data", b".rodata"):
                bundles.search(data, start, end, binary)
    if (fat or registers_code) and not binary.targets:
        binary.unknown = True


def _sections(data: mmap) -> list[tuple[bytes, int, int]]:
    """List each section's name, start and end. For thousands of files, pyelftools parses too much."""
    table, entry_size, count, names_index = struct.unpack_from("<Q10xHHH", data, 40)
    if entry_size != 64:
        raise ValueError("no section table")
    headers = [struct.unpack_from("<II16xQQ", data, table + 64 * index) for index in range(count)]
    names = headers[names_index][2]
    sections = []
    for name, kind, start, size in headers:
        end = start if kind == _NOBITS else start + size
        if start < end > len(data):
            raise ValueError("cut short")
        # The longest name of interest has 17 bytes.
        sections.append((data[names + name : names + name + 32].partition(b"\0")[0], start, end))
    return sections
