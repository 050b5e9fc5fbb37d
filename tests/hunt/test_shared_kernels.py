"""TheRock keeps the GPU code of several libraries in one archive, which can't be swapped in part."""

import pytest

from bisect_rocm.demo import Library, Package, rocm_packages, write_single_repository, write_tarballs
from tests.gpucode.formats import kpack, kpack_library
from tests.rig.hunts import ABORT

TWO = ("7.14.0", "7.14.1")
ARCHIVE = ".kpack/blas_lib_gfx1100.kpack"
SHARED = kpack({f"lib/lib{name}.so.0#0": ["gfx1100"] for name in ("rocblas", "rocsparse", "rocfft")})
APART = kpack({"lib/librocblas.so.0#0": ["gfx1100"]})
# The stand-in kernel is what follows the archive's table.
RUNS_KERNEL = (
    'char p[999]; sprintf(p, "%s/' + ARCHIVE + '", getenv("ROCM_PATH")); FILE *f = fopen(p, "r");'
    "fseek(f, -1, SEEK_END); if (fgetc(f) == '!') abort();"
)


def release(version, archive, code, stamp):
    """rocsparse's host code is the same for the same `stamp`, as when only its kernels change."""
    source = f"#include <stdio.h>\n#include <stdlib.h>\ndouble rocsparse_run(void) {{ {code}; return 1; }}"
    sparse = Library(source, "librocsparse.so.0", stamp=stamp)
    prefix = "/opt/rocm/core-7.14"
    files = {"lib/librocsparse.so.0": sparse}
    return [
        *(p for p in rocm_packages(version) if not p.name.startswith("amdrocm-sparse")),
        Package("amdrocm-sparse7.14", f"{version}-1", files=files, prefix=prefix),
        Package("amdrocm-blas7.14-gfx1100", f"{version}-1", files={ARCHIVE: archive}, prefix=prefix),
    ]


SCRIPT = (
    "import ctypes\nctypes.CDLL('librocblas.so.0').rocblas_run()\n"
    "ctypes.CDLL('librocsparse.so.0').rocsparse_run()\n"
)
BOTH = ["rocblas", "rocsparse"]
# The good and the bad release, and the answer. rocfft is in the archive too, but never runs.
SCENARIOS = {
    "a kernel": ((SHARED + b".", RUNS_KERNEL, "a"), (SHARED + b"!", RUNS_KERNEL, "b"), BOTH),
    "a kernel alone": ((SHARED + b".", RUNS_KERNEL, "a"), (SHARED + b"!", RUNS_KERNEL, "a"), BOTH),
    "a library that joins": ((APART + b".", RUNS_KERNEL, "a"), (SHARED + b"!", RUNS_KERNEL, "a"), BOTH),
    "host code, same archive": ((SHARED, "", "a"), (SHARED, ABORT, "a"), ["rocsparse"]),
    "host code, not in the archive": ((APART + b".", "", "a"), (APART + b"!", ABORT, "a"), ["rocsparse"]),
}


def hunt_in(hunt, **where):
    report = hunt(None, *TWO, hunt.script("main.py", SCRIPT), gfx="gfx1100", deterministic=True, **where)
    return sorted(report["components"]), report["group"]


@pytest.mark.parametrize(("good", "bad", "expected"), SCENARIOS.values(), ids=SCENARIOS)
def test_libraries_that_share_an_archive_are_blamed_as_a_group(hunt, serve, tmp_path, good, bad, expected):
    versions = {version: release(version, *side) for version, side in zip(TWO, (good, bad), strict=True)}
    server = serve(write_tarballs(tmp_path, versions))
    assert hunt_in(hunt, tarball_index=server.url) == (expected, len(expected) > 1)


def test_so_are_their_packages(hunt, serve, gpg_key, tmp_path):
    good, bad, _ = SCENARIOS["a kernel alone"]
    write_single_repository(tmp_path, [*release(TWO[0], *good), *release(TWO[1], *bad)], key=gpg_key)
    found = hunt_in(hunt, apt_url=serve(tmp_path).url, apt_key=str(gpg_key.public))
    assert found == (["amdrocm-blas", "amdrocm-sparse"], True)


def test_an_archive_of_an_unknown_format_may_serve_any_library_that_uses_archives(hunt, serve, tmp_path):
    marked = {"lib/librocsparse.so.9": kpack_library("lib/librocsparse.so.9", f"../{ARCHIVE}")}
    versions = {
        version: [*release(version, archive, RUNS_KERNEL, "a"), Package("marked", files=marked)]
        for version, archive in zip(TWO, (b"KPK2.", b"KPK2!"), strict=True)
    }
    assert hunt_in(hunt, tarball_index=serve(write_tarballs(tmp_path, versions)).url) == (BOTH, True)
