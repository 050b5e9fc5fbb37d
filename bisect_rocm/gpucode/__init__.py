"""Which GPUs a library has code for, read from its files. No GPU is needed and nothing is executed."""

from bisect_rocm.gpucode.gfx import check_gfx
from bisect_rocm.gpucode.libraries import LibraryCode, scan, scan_files

__all__ = ["LibraryCode", "check_gfx", "scan", "scan_files"]
