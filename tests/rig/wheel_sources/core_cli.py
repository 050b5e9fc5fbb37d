"""The console scripts of the stand-in core wheel, which start its programs."""

import importlib.util
import os
import sys
from pathlib import Path


def _start(program, root=None):
    path = (root or Path(__file__).parent.with_name("_rocm_sdk_core")) / program
    os.execv(path, [str(path), *sys.argv[1:]])


def hipcc():
    has_devel = importlib.util.find_spec("rocm_sdk_devel")
    _start("bin/hipcc", has_devel and importlib.import_module("rocm_sdk.__main__").devel_root())


def rocm_info():
    _start("bin/rocminfo")
