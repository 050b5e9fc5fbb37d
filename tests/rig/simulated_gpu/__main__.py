"""Builds a simulated machine: `python -m tests.rig.simulated_gpu FOLDER gfx1201`."""

import argparse
import subprocess
import sys
from pathlib import Path

from tests.rig.simulated_gpu import build_machine
from tests.rig.sysfs import DEVICE_IDS

parser = argparse.ArgumentParser(
    prog="python -m tests.rig.simulated_gpu",
    description="Build a machine with simulated GPUs. Hunt on it with BISECT_ROCM_SYSROOT=FOLDER and "
    "--env LD_PRELOAD=FOLDER/driver.so, where FOLDER is an absolute path.",
)
parser.add_argument("folder", type=Path, help="a new or empty folder")
parser.add_argument("targets", nargs="+", choices=DEVICE_IDS, metavar="gfxNNN", help="one for each GPU")
given = parser.parse_args()
if given.folder.exists() and (given.folder.is_file() or any(given.folder.iterdir())):
    parser.error(f"{given.folder} is in use. Remove it, or name a new folder.")
if set(" :") & set(str(given.folder.absolute())):
    parser.error("LD_PRELOAD can't name a path with a space or a colon. Name another folder.")
try:
    build_machine(given.folder, *given.targets)
except (FileNotFoundError, subprocess.CalledProcessError):
    sys.exit(
        "The simulated driver did not compile. It needs a C compiler and the Linux headers. "
        "On Debian and Ubuntu: sudo apt install gcc libc6-dev"
    )
