"""The kinds of file that a stand-in package can hold, and the compiling of the native ones."""

from __future__ import annotations

import shutil
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bisect_rocm.errors import MachineError


@dataclass(frozen=True)
class Library:
    """A shared library, compiled from C."""

    source: str
    soname: str
    needs: Sequence[str] = ()  # sonames; they need not exist
    rpath: str = ""
    runpath: str = ""
    gfx: Sequence[str] = ()  # the GPU targets of its offload bundle
    stamp: str = ""  # appended to the file, so that its bytes change without another compilation


@dataclass(frozen=True)
class Program:
    """An executable, compiled from C."""

    source: str
    links: Sequence[Library] = ()
    rpath: str = ""
    runpath: str = ""


@dataclass(frozen=True)
class Script:
    """An executable text. Without a #! line it is a POSIX shell script."""

    text: str


@dataclass(frozen=True)
class Link:
    """A symbolic link."""

    target: str


File = bytes | Library | Program | Script | Link


def content(file: bytes | Library | Program | Script) -> bytes:
    if isinstance(file, bytes):
        return file
    if isinstance(file, Script):
        return (file.text if file.text.startswith("#!") else f"#!/bin/sh\n{file.text}").encode()
    search: tuple[str, ...] = ()
    if file.rpath or file.runpath:
        tags = "--disable-new-dtags" if file.rpath else "--enable-new-dtags"
        search = (f"-Wl,{tags},-rpath,{file.rpath or file.runpath}",)
    if isinstance(file, Program):
        links = tuple(content(library) for library in file.links)
        return _compile(file.source, (*search, "-Wl,--allow-shlib-undefined"), links)
    # The linker takes only the soname from these, so an empty library of that name will do.
    links = tuple(content(Library("", soname)) for soname in file.needs)
    flags = ("-shared", f"-Wl,-soname,{file.soname}", *search)
    return _compile(file.source + _fatbin(file.gfx), flags, links) + file.stamp.encode()


def _fatbin(targets: Sequence[str]) -> str:
    """Write the C for a .hip_fatbin section that holds an offload bundle as ROCm 3.x wrote them."""
    if not targets:
        return ""
    entries = {b"host-x86_64-unknown-linux": b""}
    entries |= {f"hip-amdgcn-amd-amdhsa-{gfx}".encode(): f"code for {gfx}".encode() for gfx in targets}
    bundle = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries))
    offset = len(bundle) + sum(struct.calcsize("<QQQ") + len(name) for name in entries)
    for name, code in entries.items():
        bundle += struct.pack("<QQQ", offset, len(code), len(name)) + name
        offset += len(code)
    values = ",".join(map(str, bundle + b"".join(entries.values())))
    section = '__attribute__((used, section(".hip_fatbin")))'
    return f"\n{section} static const unsigned char fatbin[] = {{{values}}};\n"


@cache
def _compile(source: str, flags: tuple[str, ...], links: tuple[bytes, ...]) -> bytes:
    compiler = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    if compiler is None:
        raise MachineError(
            "The stand-in releases need a C compiler, and none of cc, gcc and clang is on PATH. "
            "Install one, for example with `sudo apt install gcc libc6-dev`."
        )
    with tempfile.TemporaryDirectory() as scratch:
        # Relative names and no symbol table keep the scratch folder out of the bytes.
        files = {"source.c": source.encode()} | {f"{n}.so": library for n, library in enumerate(links)}
        for name, data in files.items():
            Path(scratch, name).write_bytes(data)
        command = [compiler, "-fPIC", "-s", *flags, "-Wl,--no-as-needed", "-o", "out", *files]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise MachineError(
                f"{compiler} could not build a stand-in. Check that the C library's headers (libc6-dev) "
                f"are installed.\n{done.stderr.strip()}"
            )
        return Path(scratch, "out").read_bytes()
