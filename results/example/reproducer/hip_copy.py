"""Copies a buffer to the GPU and back through HIP. It needs no compiler and no framework.

For Python 3.5 and later.
"""

import ctypes
import glob
import os
import sys

SIZE = 1 << 20
HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2


def soname():
    """The first on the loader path. The name without a version comes only with the headers."""
    for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
        for path in glob.glob(os.path.join(glob.escape(folder), "libamdhip64.so.[0-9]")):
            return os.path.basename(path)
    return "libamdhip64.so"


def call(function, *arguments):
    status = getattr(hip, function)(*arguments)
    if status:
        sys.exit("HIP error: " + hip.hipGetErrorName(status).decode() + " in " + function)


hip = ctypes.CDLL(soname())
hip.hipGetErrorName.restype = ctypes.c_char_p

gpus = ctypes.c_int()
if hip.hipGetDeviceCount(ctypes.byref(gpus)) or not gpus.value:
    sys.exit("No GPU is available to HIP.")

sent = bytes(range(256)) * (SIZE // 256)
received = ctypes.create_string_buffer(SIZE)
device, size = ctypes.c_void_p(), ctypes.c_size_t(SIZE)
call("hipMalloc", ctypes.byref(device), size)
call("hipMemcpy", device, sent, size, HOST_TO_DEVICE)
call("hipMemcpy", received, device, size, DEVICE_TO_HOST)
call("hipFree", device)

if received.raw != sent:
    sys.exit("Error: the buffer came back changed")
print("The buffer came back unchanged.")
