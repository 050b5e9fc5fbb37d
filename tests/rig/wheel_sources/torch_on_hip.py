"""A stand-in `torch` for the real builds of ROCm. It preloads HIP by its path, and calls it with ctypes."""

import ctypes
from types import SimpleNamespace

import rocm_sdk

from . import version

__version__ = version.__version__

rocm_sdk.initialize_process(preload_shortnames=["amd_comgr", "amdhip64"], check_version=version.rocm)
_hip = ctypes.CDLL(None)
_hip.hipGetErrorName.restype = ctypes.c_char_p


def _call(function, *arguments):
    if status := getattr(_hip, function)(*arguments):
        raise RuntimeError(f"HIP error: {_hip.hipGetErrorName(status).decode()}")


def _is_available():
    count = ctypes.c_int()
    return not _hip.hipGetDeviceCount(ctypes.byref(count)) and count.value > 0


cuda = SimpleNamespace(is_available=_is_available)


def round_trip(data):
    """Copy bytes to the GPU and back."""
    if not _is_available():
        raise RuntimeError("No HIP GPUs are available")
    device, size, back = ctypes.c_void_p(), ctypes.c_size_t(len(data)), ctypes.create_string_buffer(len(data))
    _call("hipMalloc", ctypes.byref(device), size)
    _call("hipMemcpy", device, data, size, 1)
    _call("hipMemcpy", back, device, size, 2)
    return back.raw
