"""Installs of the real runtimes, with the compiler and the rocSPARSE that they borrow from Debian."""

import shlex

from tests.rig import real_builds
from tests.rig.needs import need

_DEBIAN_RUNTIME = ("libamdhip64", "libhiprtc*", "libhsa-runtime64", "libhsakmt", "libamd_comgr")
# A hunt's variables would send Debian's compiler to the install, which has no headers or device libraries.
_HIPCC = '#!/bin/sh\nexec env -i PATH=/usr/bin:/bin HIP_PLATFORM=amd hipcc "$@"\n'


def install_flags(folder, *versions):
    """Lay out these releases below `folder`, as links, and give the flags that name them."""
    need("/usr/bin/hipcc", "/usr/include/rocsparse/rocsparse.h")
    releases = [f"--release={version}={_install(folder / version, version)}" for version in versions]
    return ["--source", "dir", *releases]


def only_in(version, assignment, command):
    """A --cmd that sets a variable in one release, so that it acts as a build that is not at hand."""
    return f"case $ROCM_PATH in */{shlex.quote(version)}) export {assignment};; esac; {command}"


def _install(prefix, version):
    lib, hipcc = prefix / "lib", prefix / "bin/hipcc"
    lib.mkdir(parents=True)
    source, debian = real_builds.library_folder(version), real_builds.library_folder(real_builds.DEBIAN)
    names = _DEBIAN_RUNTIME if version == real_builds.DEBIAN else ("lib*",)
    for path in (
        *(p for name in names for p in source.glob(f"{name}.so*")),
        *debian.glob("librocsparse.so*"),
    ):
        (lib / path.name).symlink_to(path)
    if version != real_builds.DEBIAN:
        (lib / "libamdhip64.so.5").symlink_to("libamdhip64.so.6")  # what Debian's binaries ask for
    hipcc.parent.mkdir()
    hipcc.write_text(_HIPCC)
    hipcc.chmod(0o755)
    return prefix
