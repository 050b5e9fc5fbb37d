"""Where the real builds of ROCm are that .ci/run installs."""

from pathlib import Path

from tests.rig.needs import need

DEBIAN = "5.2.3"
CONDA = ("6.0.2", "6.1.0", "6.3.3")
VERSIONS = (DEBIAN, *CONDA)


def conda_prefix(version):
    prefix = Path(f"/var/cache/bisect-rocm-tests/rocm-{version}")
    need(str(prefix / "lib/libamdhip64.so"))
    return prefix


def library_folder(version):
    if version != DEBIAN:
        return conda_prefix(version) / "lib"
    folder = Path("/usr/lib/x86_64-linux-gnu")
    need(str(folder / "libamdhip64.so.5"), str(folder / "libamdhip64.so"))
    return folder


def builds_of(library, *versions):
    """The real file names of a library, such as "libamdhip64", in these releases: a Failure's `culprits`."""
    return tuple((library_folder(version) / f"{library}.so").resolve().name for version in versions)
