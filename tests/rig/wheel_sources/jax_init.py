"""The stand-in `jax`. It runs on the GPU through a plugin, and on the CPU if none can be loaded."""

import ctypes
import glob
import os
import sys
from types import SimpleNamespace

_native = None
for _folder in sys.path:
    for _path in glob.glob(os.path.join(glob.escape(_folder), "jax_plugins/xla_rocm*/xla_rocm_plugin.so")):
        try:
            _native = _native or ctypes.CDLL(_path)
        except OSError as error:
            print(f"Jax plugin configuration error: {error}", file=sys.stderr)


def devices():
    return [SimpleNamespace(platform="gpu" if _native else "cpu")]


def train():
    if not _native:
        return 0.5
    _native.xla_rocm_plugin_run.restype = ctypes.c_double
    return 0.5 * _native.xla_rocm_plugin_run()
