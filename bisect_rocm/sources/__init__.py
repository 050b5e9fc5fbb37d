"""Where releases come from. No code outside this package asks which source it has."""

from __future__ import annotations

import pkgutil
from typing import TYPE_CHECKING

from bisect_rocm.errors import UsageError

if TYPE_CHECKING:
    from bisect_rocm.sources.source import Source

# Each value of --source, and its class. They are named and not imported, so that --help starts quickly.
SOURCES = {
    "image": "bisect_rocm.sources.image.image_source:ImageSource",
    "apt": "bisect_rocm.sources.apt.apt_source:AptSource",
    "dir": "bisect_rocm.sources.folder.folder_source:FolderSource",
    "tarball": "bisect_rocm.sources.tarball.tarball_source:TarballSource",
    "wheel": "bisect_rocm.sources.wheel.wheel_source:WheelSource",
}


def source_class(name: str) -> type[Source]:
    if name not in SOURCES:
        raise UsageError(f"This bisect-rocm has no source {name!r}. Upgrade bisect-rocm.")
    found: type[Source] = pkgutil.resolve_name(SOURCES[name])
    return found
