"""What a release is called in a sentence and in a file's name. Only a ROCm version is called ROCm."""

from __future__ import annotations

import re
from collections.abc import Sequence
from hashlib import sha256

from bisect_rocm.journal.records import Release

_TORCH_WHEEL = re.compile(r"\d+\.\d+[\w.]*\+rocm\d[\w.]*", re.ASCII)
# Two names and their checksums must fit in the 255 bytes of a folder's name.
LONGEST_NAME = 100


def can_be_name(text: str) -> bool:
    return text.isprintable() and 0 < len(text) <= LONGEST_NAME


def product_of(releases: Sequence[Release]) -> str:
    """Name what all these releases are versions of: ROCm, torch, or nothing."""
    if all(each.rocm for each in releases):
        return "ROCm"
    return "torch" if all(not each.rocm and _TORCH_WHEEL.fullmatch(each.version) for each in releases) else ""


def full_name(release: Release) -> str:
    """Give `ROCm 6.2.4`, `torch 2.9.1+rocm6.4`, or the bare name that the user chose."""
    return f"{product_of([release])} {release.version}".lstrip()


def short_name(release: Release) -> str:
    """Name a release where a bare number is understood to be ROCm's."""
    return full_name(release).removeprefix("ROCm ")


def file_name(release: str) -> str:
    """Spell a release's id so that it needs no quoting in a path, a link or a shell, and is still its own."""
    safe = re.sub(r"[^\w.+@-]", "-", release, flags=re.ASCII)
    return release if safe == release else f"{safe}-{sha256(release.encode()).hexdigest()[:6]}"
