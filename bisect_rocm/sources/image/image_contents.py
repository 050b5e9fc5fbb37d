"""Copy an image's ROCm and its package records into the store."""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from typing import BinaryIO

from bisect_rocm.components.package_records import Installed, dpkg_packages
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.errors import Unavailable
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store
from bisect_rocm.store.unpack import unpack_tar

_OUTSIDE = "\x01/"  # stands for the prefix's parent folder while an image is unpacked


def image_contents(
    store: Store, key: str, prefix: str, read: Callable[[str], BinaryIO | None]
) -> TreeContents:
    """Read the ROCm in `prefix`. `read` gives a path of the image as a tar stream, or None."""
    prefix = posixpath.normpath(prefix)
    parent, top = posixpath.split(prefix)

    def unpacked(path: str, relocate: Callable[[str], str | None]) -> Manifest:
        stream = read(path)
        if stream is None:
            return {}
        with stream:
            return unpack_tar(store, stream, relocate)

    def below_top(name: str) -> str:
        first, _, rest = name.partition("/")
        return rest if first == top else _OUTSIDE + name

    def relinked(path: str, entry: Entry) -> Entry:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), entry.link))
        if target.startswith(_OUTSIDE):
            target = posixpath.join(parent, target.removeprefix(_OUTSIDE))
        for alias in (prefix, "/opt/rocm"):
            if f"{target}/".startswith(f"{alias}/"):
                return Entry(link=posixpath.relpath(target, posixpath.dirname(f"{alias}/{path}")))
        return Entry(link=target) if target.startswith("/") else entry

    def load() -> tuple[Manifest, list[Installed]]:
        manifest = {
            path: relinked(path, e) if e.link else e for path, e in unpacked(prefix, below_top).items()
        }
        if not manifest:
            raise Unavailable(f"The image has no ROCm files in {prefix}, so its components can't be read.")
        records = unpacked(
            "/var/lib/dpkg", lambda name: name if name.endswith(("/status", ".list")) else None
        )

        def text(name: str) -> str:
            entry = records.get(f"dpkg/{name}")
            return store.path(entry).read_text("utf-8", "surrogateescape") if entry and not entry.link else ""

        return manifest, dpkg_packages(
            text("status"), lambda name: text(f"info/{name}"), [prefix, "/opt/rocm"]
        )

    return TreeContents(store, key, f"{prefix} of an image", (prefix,), load)
