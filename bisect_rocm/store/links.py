"""The links that an installed ROCm has and its archives lack. A hunt and a report's script both make them."""

from __future__ import annotations

from typing import NamedTuple


class Links(NamedTuple):
    """One kind of link, made if its target exists and its place is free. Paths are patterns of sh."""

    place: str  # with a final slash, the folder that gets a link of each target's own name
    targets: tuple[str, ...]
    only_with: str = ""  # a file that tells the releases which have this link from the others


_COMPILERS = ("amdclang", "amdclang++", "amdclang-cl", "amdclang-cpp", "amdflang", "amdlld", "offload-arch")

# In this order, since a target may lie behind an earlier link.
LINKS = (
    # TheRock's builds lack these until February 2026, yet their clang looks there once ROCM_PATH is set.
    Links("llvm", ("lib/llvm",)),
    Links("amdgcn", ("lib/llvm/amdgcn",)),
    Links("bin/", tuple(f"llvm/bin/{name}" for name in _COMPILERS)),
    # Before 5.2 each component has a folder of its own.
    Links("lib/", ("*/lib/*.so", "*/lib/*.so.*")),
    Links("bin/", ("*/bin/*", "hip/bin/.hipVersion")),
    Links("include/hip", ("hip/include/hip",)),
    Links("lib/cmake/hip", ("hip/lib/cmake/hip",)),
    # HIP 6 dropped this name, and a program that still uses it must fail there.
    Links("include/hip/hcc_detail", ("include/hip/amd_detail",), only_with="lib/libamdhip64.so.[45]"),
)

# The folders that a target's leading * does not stand for.
# Compilers keep their own in every release: their libomp and clang must not shadow the system's.
APART = ("llvm", "aomp*", "hcc", "lib", "lib64", "bin", "share", "include", "libexec")
