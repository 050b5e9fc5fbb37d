"""The stand-in `torch`. `train()` calls every library that it links, and gives 0.5 when all are healthy."""

import ctypes
import importlib
import os
import re
from importlib.machinery import EXTENSION_SUFFIXES
from types import SimpleNamespace

from . import version

__version__ = version.__version__
_here = os.path.dirname(__file__)

importlib.import_module("sympy")
if os.path.exists(f"{_here}/_rocm_init.py"):
    importlib.import_module("torch._rocm_init").initialize()
if not os.path.exists(f"{_here}/_C{EXTENSION_SUFFIXES[0]}"):
    raise ModuleNotFoundError("No module named 'torch._C'")
try:
    _native = ctypes.CDLL(f"{_here}/lib/libtorch_hip.so", ctypes.RTLD_GLOBAL)
except OSError as error:
    raise ImportError(str(error)) from None
_native.torch_hip_run.restype = ctypes.c_double


def _device_count():
    kinds = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint64, ctypes.c_void_p)
    def visit(agent, data):
        kind = ctypes.c_int()
        _native.hsa_agent_get_info(ctypes.c_uint64(agent), 17, ctypes.byref(kind))
        kinds.append(kind.value)
        return 0

    _native.hsa_init()
    _native.hsa_iterate_agents(visit, None)
    return kinds.count(1)


cuda = SimpleNamespace(device_count=_device_count, is_available=lambda: _device_count() > 0)


def train():
    return 0.5 * _native.torch_hip_run()


def builds():
    """List (component, build) for each stand-in library that this process has mapped."""
    with open("/proc/self/maps") as maps:
        paths = {line.split(None, 5)[-1].strip() for line in maps if ".so" in line}
    found = []
    for path in paths:
        with open(path, "rb") as file:
            file.seek(-256, os.SEEK_END)
            found += re.findall(r"^ (\S+)=(\S+): +$", file.read().decode("latin-1"))
    return sorted(found)
