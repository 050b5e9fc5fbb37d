"""Sorts a real build's files into AMD's packages, laid out as they are from 5.2 to 7.2."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_D_TAG

from bisect_rocm.demo import Library
from bisect_rocm.demo.packages import write_files
from tests.rig import real_builds
from tests.rig.needs import need

# Every release gets Debian's, since conda-forge has none for these. It runs on the release's own ROCr.
ROCMINFO = Path("/usr/bin/rocminfo")

# A package's own libraries, and the ROCm packages that it depends on. A library that these link, and that
# the distribution does not supply, comes with the first package that links it: so comgr holds LLVM and
# hsa-rocr the thunk, as AMD's hold them by static linking.
PACKAGES = {
    "rocm-core": ((), ()),
    "hsa-rocr": (("libhsa-runtime64",), ("rocm-core",)),
    "rocminfo": ((), ("hsa-rocr", "rocm-core")),
    "hsa-amd-aqlprofile": ((), ("rocm-core",)),
    "comgr": (("libamd_comgr",), ("rocm-core",)),
    "hip-runtime-amd": (("libamdhip64", "libhiprtc*"), ("comgr", "hsa-rocr", "rocminfo", "rocm-core")),
    "rocm-hip-runtime": ((), ("hip-runtime-amd", "rocminfo", "rocm-core")),
}

# As with AMD's packages, these come from the distribution.
_SYSTEM_PACKAGES = {
    **dict.fromkeys(("ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "librt"), "libc6"),
    "libdrm": "libdrm2",
    "libdrm_amdgpu": "libdrm-amdgpu1",
    "libelf": "libelf1",
    "libffi": "libffi8",
    "libgcc_s": "libgcc-s1",
    "liblzma": "liblzma5",
    "libmd": "libmd0",
    "libnuma": "libnuma1",
    "libstdc++": "libstdc++6",
    "libtinfo": "libtinfo6",
    "libz": "zlib1g",
    "libzstd": "libzstd1",
}


def inputs(version):
    """What tells one install of a build from another."""
    need(str(ROCMINFO), "strip", "readelf")
    folder = real_builds.library_folder(version)
    names = [name for libraries, _ in PACKAGES.values() for name in libraries]
    paths = sorted([ROCMINFO, *(path for name in names for path in folder.glob(f"{name}.so*"))])
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]


def lay_out(version, folder):
    """Fill folder/PACKAGE with what each package puts under the prefix. Returns each one's Depends."""
    source, depends = real_builds.library_folder(version), {}
    for package, (libraries, rocm_depends) in PACKAGES.items():
        (folder / package).mkdir(parents=True)
        system = set()
        for path in sorted(path for name in libraries for path in source.glob(f"{name}.so")):
            system |= _add_library(source, path.name, folder, package)
        depends[package] = [*rocm_depends, *sorted(system)]

    (folder / "rocminfo/bin").mkdir()
    shutil.copy(ROCMINFO, folder / "rocminfo/bin")
    # When HIP starts, ROCr tries to dlopen this. Only a profiler calls it, so an empty one will do.
    profiler = "libhsa-amd-aqlprofile64.so"
    write_files(folder / "hsa-amd-aqlprofile/lib", {profiler: Library("", profiler)})
    (folder / "rocm-core/.info").mkdir()
    (folder / "rocm-core/.info/version").write_text(f"{version}-1\n")
    if version in real_builds.CONDA:
        # 6.3.3 needs a newer one than Debian 12 has. All three get the same, so it is never a culprit.
        newest = real_builds.library_folder(real_builds.CONDA[-1]) / "libstdc++.so.6"
        (folder / "rocm-core/lib").mkdir()
        subprocess.run(["strip", "-o", folder / "rocm-core/lib/libstdc++.so.6", newest], check=True)
        retag(folder / "rocm-core/lib/libstdc++.so.6", "DT_RPATH", "DT_RUNPATH")
    return depends


def _add_library(source, name, folder, package):
    """Copy a library with its links and all that it needs. Returns the system packages that it needs."""
    if system := _SYSTEM_PACKAGES.get(name.partition(".so")[0]):
        return {system}
    if any(folder.glob(f"*/lib/{name}")):
        return set()
    original = (source / name).resolve(strict=True)
    copy = folder / package / "lib" / original.name
    copy.parent.mkdir(exist_ok=True)
    shutil.copyfile(original, copy)
    retag(copy, "DT_RPATH", "DT_RUNPATH")
    soname, *_ = dynamic(copy, "SONAME")
    for link in {name, soname} - {copy.name}:
        os.symlink(copy.name, copy.with_name(link))
    needs = [_add_library(source, needed, folder, package) for needed in dynamic(copy, "NEEDED")]
    return set().union(*needs)


def dynamic(path, tag):
    listing = subprocess.check_output(["readelf", "--dynamic", path], text=True)
    return re.findall(rf"\({tag}\).*\[(.*)\]", listing)


def retag(path, old, new):
    """conda and AMD's wheels use an RPATH, and AMD's .debs a RUNPATH, which LD_LIBRARY_PATH overrides."""
    with path.open("r+b") as file:
        segment = next(ELFFile(file).iter_segments("PT_DYNAMIC"))
        tags = [tag["d_tag"] for tag in segment.iter_tags()]
        if old in tags:
            file.seek(segment["p_offset"] + tags.index(old) * segment.elfstructs.Elf_Dyn.sizeof())
            file.write(ENUM_D_TAG[new].to_bytes(8, "little"))
