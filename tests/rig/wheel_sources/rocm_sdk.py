"""The stand-in `rocm_sdk`, which finds libraries by their path and opens them before a framework does."""

import ctypes
import fnmatch
import importlib
import warnings
from pathlib import Path

from ._dist_info import ALL_LIBRARIES, __version__


def find_libraries(*shortnames):
    paths = []
    for shortname in shortnames:
        if shortname not in ALL_LIBRARIES:
            raise ModuleNotFoundError(f"Unknown rocm library '{shortname}'")
        package, pattern = ALL_LIBRARIES[shortname]
        folder = Path(importlib.import_module(package).__file__).with_name("lib")
        if not (found := min(folder.glob(pattern), default=None)):
            raise FileNotFoundError(f"Could not find rocm library '{shortname}' at path '{folder}'")
        paths.append(found)
    return paths


def initialize_process(*, preload_shortnames=(), check_version="*"):
    for path in find_libraries(*preload_shortnames):
        ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    if not fnmatch.fnmatchcase(__version__, check_version):
        message = f"This was compiled against a ROCm version matching '{check_version}', not {__version__}"
        warnings.warn(message, stacklevel=1)
