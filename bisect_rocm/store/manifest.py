"""Name things by their content. A manifest lists a tree's files, by paths relative to the ROCm prefix."""

from __future__ import annotations

import hashlib
import json
from typing import NamedTuple


class Entry(NamedTuple):
    """A file, or a symlink if `link` is set. Equal entries have equal content."""

    digest: str = ""  # SHA-256, in hex
    size: int = 0
    executable: bool = False
    link: str = ""  # relative if it points inside the tree


Manifest = dict[str, Entry]

# Takes the place of a file that was not worth copying, so that its name is still listed.
LEFT_OUT_TEXT = b"bisect-rocm left this file out of its copy of an image.\n"
LEFT_OUT = Entry(hashlib.sha256(LEFT_OUT_TEXT).hexdigest(), len(LEFT_OUT_TEXT))


def digest_of(*facts: object) -> str:
    """Make a short key of facts that JSON can hold. Among a million, two collide once in 4e7 tries."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]
