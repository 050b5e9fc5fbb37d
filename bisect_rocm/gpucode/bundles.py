"""Clang offload bundles, plain and compressed. Only their headers are read, never the code."""

from __future__ import annotations

import re
import struct
import zlib
from mmap import mmap

import zstandard

from bisect_rocm.gpucode.gfx import TARGET, Code

PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED = b"CCOB"

# Version -> what follows the magic, version and method: (total size,) raw size and hash.
_COMPRESSED_HEADERS = {1: "<IQ", 2: "<IIQ", 3: "<QQQ"}
_ZLIB, _ZSTD = 0, 1
# An entry takes under 100 bytes of header, so 64 KiB holds 650: ten times the targets that exist.
_HEADER = 1 << 16
# Enough input for that much output: one more zstd block (128 KiB) and its framing.
_PACKED_HEADER = 1 << 18
# Kind, triple with or without its environment, target. Before code object v4, features read +xnack.
_DEVICE_ID = re.compile(rf"\w+-amdgcn-amd-amdhsa-(?:[a-z]*-)?({TARGET})(?:\+xnack|\+sram-ecc)*")
_NOT_PADDING = re.compile(rb"[^\0]")
_DAMAGE = (ValueError, struct.error, zlib.error, zstandard.ZstdError)


def read_section(data: mmap, start: int, end: int, code: Code) -> None:
    """Add the bundles that fill `data[start:end]`, one for each source file.

    Every byte must be part of a bundle or zero padding. Anything else might be code, so it is unknown.
    """
    try:
        while match := _NOT_PADDING.search(data, start, end):
            start = _read_bundle(data, match.start(), end, code)
    except _DAMAGE:
        code.unknown = True


def search(data: mmap, start: int, end: int, code: Code) -> None:
    """Add the bundles that lie among other data."""
    magic = re.compile(PLAIN + rb"[^\0]\0{7}|" + COMPRESSED + rb"[\1-\3]\0[\0\1]\0")
    try:
        while match := magic.search(data, start, end):
            start = _read_bundle(data, match.start(), end, code)
    except _DAMAGE:
        code.unknown = True


def _read_bundle(data: mmap, start: int, end: int, code: Code) -> int:
    """Read one bundle's targets, and return where it ends, which is always after `start`."""
    if data[start : start + 4] != COMPRESSED:
        return start + _read_entries(data[start : min(end, start + _HEADER)], end - start, code)
    version, method = struct.unpack_from("<HH", data, start + 4)
    if version not in _COMPRESSED_HEADERS or method not in (_ZLIB, _ZSTD):
        raise ValueError("a newer format")
    *total, raw_size, _ = struct.unpack_from(_COMPRESSED_HEADERS[version], data, start + 8)
    payload = start + 8 + struct.calcsize(_COMPRESSED_HEADERS[version])
    if total:
        stop: int = start + total[0]
    else:
        stop = _zstd_end(data, payload, end) if method == _ZSTD else _zlib_end(data, payload, end, raw_size)
    if not payload < stop <= end:
        raise ValueError("cut short")
    packed = data[payload : min(stop, payload + _PACKED_HEADER)]
    if method == _ZSTD:
        header = zstandard.ZstdDecompressor().stream_reader(packed).read(_HEADER)
    else:
        header = zlib.decompressobj().decompress(packed, _HEADER)
    _read_entries(header, raw_size, code)
    return stop


def _read_entries(header: bytes, room: int, code: Code) -> int:
    """Read the plain bundle that starts with `header` and must fit in `room`, and return its size."""
    if not header.startswith(PLAIN):
        raise ValueError("not a bundle")
    (count,) = struct.unpack_from("<Q", header, len(PLAIN))
    position, end = len(PLAIN) + 8, 0
    for _ in range(count):  # a wild count runs off the header
        offset, size, length = struct.unpack_from("<QQQ", header, position)
        position += 24 + length
        end = max(end, position, offset + size)
        if position > len(header) or end > room:
            raise ValueError("cut short")
        name = header[position - length : position].decode("ascii")
        if match := _DEVICE_ID.fullmatch(name):
            code.targets.add(match[1])
        elif not name.startswith("host-"):
            code.unknown = True  # such as SPIR-V, which is compiled for the GPU at run time
    return max(end, position)


def _zstd_end(data: mmap, position: int, end: int) -> int:
    """Find the end of a zstd frame by stepping over its blocks, since version 1 states no size."""
    frame = data[position : position + 18]  # the longest frame header
    position += zstandard.frame_header_size(frame)
    while position + 3 <= end:
        block = int.from_bytes(data[position : position + 3], "little")
        last, repeats_one_byte, size = block & 1, block >> 1 & 3 == 1, block >> 3
        position += 3 + (1 if repeats_one_byte else size)
        if last:
            return position + 4 * zstandard.get_frame_parameters(frame).has_checksum
    raise ValueError("cut short")


def _zlib_end(data: mmap, position: int, end: int, raw_size: int) -> int:
    stream = zlib.decompressobj()
    while not stream.eof:
        # zlib expands at most 1032 times, so a piece of 4 KiB takes at most about 4 MiB.
        piece = data[position : min(end, position + 4096)]
        raw_size -= len(stream.decompress(piece))
        if not piece or raw_size < 0:
            raise ValueError("not the size that it claims")
        position += len(piece)
    return position - len(stream.unused_data)
