"""Every read of the host's /sys, /proc and /dev goes through here, so that a folder can stand in."""

from __future__ import annotations

import os
from pathlib import Path


def host_path(path: str) -> Path:
    return Path(os.environ.get("BISECT_ROCM_SYSROOT") or "/", path.lstrip("/")).absolute()


def read(path: Path) -> str:
    """Return the file's text, or "". Sysfs refuses reads for a sleeping GPU, or one that a cgroup hides."""
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def read_number(path: Path, base: int = 10) -> int | None:
    try:
        return int(read(path), base)
    except ValueError:
        return None
