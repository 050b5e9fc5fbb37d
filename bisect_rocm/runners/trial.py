"""What a trial container is made of and what it shows. It needs no download, so it can come before any."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from bisect_rocm.errors import MachineError
from bisect_rocm.machine.gpus import Gpu, devices
from bisect_rocm.runners.runner import FOLDER

_PROGRAMS = ("sh", "sleep", "chmod", "find")


def write_root(root: Path) -> None:
    """Fill a folder with mount points, and with this machine's copy of the programs that a keeper calls."""
    for folder in ("dev", "etc", "proc", "sys", "tmp", "var/tmp", FOLDER.lstrip("/")):
        (root / folder).mkdir(parents=True)
    files = {f"/bin/{name}": path for name in _PROGRAMS if (path := shutil.which(name))}
    linked = subprocess.run(
        ["ldd", *files.values()], env={"PATH": os.defpath}, capture_output=True, text=True
    )
    files |= {path: path for path in re.findall(r"(/\S+) \(0x", linked.stdout)}
    for inside, path in files.items():
        copy = root / inside.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        copy.chmod(0o755)


def opening_script(gpus: Sequence[Gpu]) -> str:
    """Write a script that opens the GPUs' nodes, and says `reached` at its end."""
    lines = [f'([ -c {node} ] && : <>{node}) 2>&1 || echo "closed {node}"' for node in devices(gpus).values()]
    return "\n".join((*lines, "echo reached\n"))


def require_opened(output: str, fix: str) -> None:
    """Raise if the script could not open a node."""
    if closed := re.search(r"^(?:.*: (.*)\n)?closed (.*)$", output, re.MULTILINE):
        raise MachineError(f"A container can't open {closed[2]}: {closed[1] or 'it is not there'}. {fix}")
