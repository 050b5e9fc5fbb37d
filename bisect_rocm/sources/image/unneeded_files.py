"""The large files of an image's ROCm that no run of a hunt reads, and that a mix does without."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

# Archives of kernels, Tensile's indexes, and MIOpen's databases and models. The GPU's name chooses each.
_FOR_ONE_GPU = re.compile(r"\.(co|hsaco|kpack|aks2|dat|dat\.zlib|kdb|db|fdb\.txt|db\.txt|model)$")
_TARGET = re.compile(r"gfx(?:1\d\d[\dx]|[6-9]\d(?=[\da-fx]))", re.IGNORECASE)
# Composable Kernel's, MLIR's and LLVM's, which are linked when a framework is built and never when it runs.
_FOR_BUILDING = re.compile(r"lib(device_\w+|rockCompiler|(LLVM|MLIR|clang|lld|flang)[A-Z]\w*)\.a")


def _family(target: str) -> str:
    """Name the GPUs that a script may pose as one another, by setting HSA_OVERRIDE_GFX_VERSION itself."""
    return "gfx1" if target.startswith("gfx1") else target[:5]


@dataclass(frozen=True)
class Unneeded:
    """Says of a path whether it is such a file. By default none is."""

    families: tuple[str, ...] = ()  # of the hunt's GPUs
    static_libraries: bool = False

    @classmethod
    def on(cls, gfx: Sequence[str], *, builds: bool) -> Unneeded:
        known = all(_TARGET.match(target) for target in gfx)
        return cls(tuple(sorted({_family(target) for target in gfx})) if known else (), not builds)

    def __call__(self, path: str) -> bool:
        name = posixpath.basename(path)
        if self.static_libraries and _FOR_BUILDING.fullmatch(name):
            return True
        named = {_family(target.lower()) for target in _TARGET.findall(path)}
        return bool(self.families and named and _FOR_ONE_GPU.search(name)) and named.isdisjoint(self.families)
