"""Two releases, of which the bad one has a package of 2 GB, and a reproducer that writes a log of 2 GB."""

import random
import shutil
import subprocess
from dataclasses import replace

from benchmarks.parts.releases import cached, library
from bisect_rocm.demo import Package, write_repository
from bisect_rocm.demo.packages import deb, write_files
from bisect_rocm.demo.publish import prefix_of

SIZE = 2 * 10**9
GOOD, BAD = "6.0.0", "6.0.2"
REPRODUCER = f"""import ctypes, os, sys
rocblas = ctypes.CDLL("librocblas.so.1")
lines = "".join("step %d: loss = 0.%04d, 312 images/s\\n" % (n, 9999 - n) for n in range(10000))
if os.path.getsize(os.environ["ROCM_PATH"] + "/lib/librocblas.so.1") > {SIZE}:
    for _ in range({SIZE} // len(lines) + 1):
        sys.stdout.write(lines)
rocblas.rocblas_run()
"""


def _package(version):
    files = {"lib/librocblas.so.1": replace(library("rocblas", broken=version == BAD), needs=())}
    return Package("rocblas", version, files=files, prefix=prefix_of(version))


def _make(folder):
    """With dpkg-deb and apt-ftparchive, which need not hold the package in memory."""
    write_repository(folder / "apt", {GOOD: [_package(GOOD)]}, suite="jammy")
    package, top = _package(BAD), folder / "apt" / BAD
    root = write_files(folder / "root", {"DEBIAN/control": deb(package)[0].encode()})
    write_files(root / package.prefix.lstrip("/"), package.files)
    noise = random.Random(0).randbytes(SIZE // 100)  # it repeats far beyond zstd's window
    with next(root.rglob("librocblas.so.1")).open("ab") as file:
        file.writelines([noise] * 100)
    (top / "dists/jammy/main/binary-amd64").mkdir(parents=True)
    subprocess.run(
        ["dpkg-deb", "-Zzstd", "-z1", "--build", root, top / "rocblas.deb"], check=True, capture_output=True
    )
    shutil.rmtree(root)
    quick = ["--no-md5", "--no-sha1", "--no-sha512"]
    for path, arguments in (
        ("main/binary-amd64/Packages", ["packages", "."]),
        ("Release", ["release", "dists/jammy"]),
    ):
        (top / "dists/jammy" / path).write_bytes(
            subprocess.check_output(["apt-ftparchive", *quick, *arguments], cwd=top)
        )


def published():
    """An unsigned repository."""
    return cached("giant", __file__, _make) / "apt"
