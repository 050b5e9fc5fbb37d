"""The kernel files that rocBLAS, hipBLASLt and hipSPARSELt keep beside the library."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from bisect_rocm.gpucode.gfx import PROCESSOR

_LIBRARY = re.compile(r"lib(rocblas|hipblaslt|hipsparselt)(-[0-9a-f]+)?\.so")  # wheels add a hash
_TARGET = rf"(?P<gpu>{PROCESSOR})(?:-(?P<xnack>xnack[+-]))?"
_KERNEL_FILE = re.compile(rf"(?:TensileLibrary|Kernels\.so).*?[-_]{_TARGET}[._]")
_INDEX_FILE = re.compile(rf"TensileLibrary(?:_lazy)?_{_TARGET}\.(?:dat|yaml)")


def kernel_folders(library: str) -> list[str]:
    """Say where this library may keep kernel files, in order of preference."""
    folder, name = posixpath.split(library)
    if not (match := _LIBRARY.match(name)):
        return []
    places = [match[1]]
    if match[1] == "rocblas":  # the layout before ROCm 5.2
        places += ["library", "../rocblas/lib/library"]
    return [posixpath.normpath(posixpath.join(folder, place)) for place in places]


def is_kernel_file(path: str) -> bool:
    return bool(_KERNEL_FILE.match(posixpath.basename(path)))


def kernel_targets(paths: Iterable[str]) -> set[str]:
    """Read the targets from the kernel files' names, which is how the library itself finds them.

    Where each GPU has an index file, only those count: ROCm 5.7 ships fallback kernels for gfx1010
    with no index, and rocBLAS aborts on that GPU.
    """
    names = [posixpath.basename(path) for path in paths]
    matches = [*filter(None, map(_INDEX_FILE.match, names))] or filter(None, map(_KERNEL_FILE.match, names))
    return {":".join(filter(None, match.group("gpu", "xnack"))) for match in matches}
