"""Find out which Python the stacks will have, since a framework's wheels are built for one version."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass, field

from bisect_rocm.errors import MachineError
from bisect_rocm.images.images import Image, Images
from bisect_rocm.sources.source import USUAL_UBUNTU, SourceContext, base_reference, no_images

# What Ubuntu installs as python3.
_UBUNTU = {"20.04": "3.8", "22.04": "3.10", "24.04": "3.12", "26.04": "3.14"}
_FOLDERS = ("/opt/venv/bin", "/opt/conda/bin", "/usr/local/bin", "/usr/bin")
_DESCRIBE = """
import json, sys
from importlib import metadata
found = {d.metadata["Name"] or "": d.version for d in list(metadata.distributions())[::-1]}
print(json.dumps(["%d.%d" % sys.version_info[:2], found]))
"""


@dataclass(frozen=True)
class StackPython:
    """The interpreter that runs the reproducer."""

    version: str
    # Only on the host: its path, and the version of each package that it has.
    program: str = ""
    installed: dict[str, str] = field(default_factory=dict)


def stack_python(context: SourceContext) -> StackPython:
    options = context.options
    if options.runner in ("host", "auto"):
        return _on_host()
    usual = StackPython(_UBUNTU[USUAL_UBUNTU])
    if context.images is no_images:
        return usual
    images = context.images()
    reference = base_reference(options, images)
    if options.dry_run and not options.base_image and not images.has(reference):
        return usual  # so that nothing is pulled
    context.progress.working(f"Preparing the base, {reference}")
    base = images.pull(reference, context.digests.get(reference, ""))
    for folder in _FOLDERS:
        if match := re.search(r"python(3\.\d+)$", _read(images, base, f"{folder}/python3")):
            return StackPython(match[1])
    system = re.search(r'VERSION_ID="(.*)"', _read(images, base, "/usr/lib/os-release"))
    if not system or system[1] not in _UBUNTU:
        raise MachineError(
            f"{reference} has no python3. Give --base-image one that has, such as python:3.12."
        )
    return StackPython(_UBUNTU[system[1]])


def _on_host() -> StackPython:
    program = shutil.which("python3") or sys.executable
    done = subprocess.run([program, "-c", _DESCRIBE], capture_output=True, text=True, cwd="/")
    if done.returncode:
        raise MachineError(f"Wheels need Python 3.8 or later, and {program} failed. Put one first on PATH.")
    version, installed = json.loads(done.stdout.splitlines()[-1])
    return StackPython(version, program, installed)


def _read(images: Images, base: Image, path: str) -> str:
    """Give a link's target, or the start of a file's text."""
    if (stream := images.read(base, path)) is None:
        return ""
    with stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        member = archive.next()
        if member and member.isreg() and (content := archive.extractfile(member)):
            return content.read(4096).decode(errors="replace")
        return member.linkname if member else ""
