"""Copy an image's ROCm and its package records into the store."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from shlex import quote

from bisect_rocm.components.package_records import Installed, dpkg_packages
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.errors import Unavailable
from bisect_rocm.images.images import Image, Images
from bisect_rocm.sources.image.unneeded_files import Unneeded
from bisect_rocm.store.files import require_room
from bisect_rocm.store.manifest import LEFT_OUT, Entry, Manifest, digest_of
from bisect_rocm.store.merge import resolve_links
from bisect_rocm.store.store import Store
from bisect_rocm.store.unpack import unpack_tar

_OUTSIDE = "\x01/"  # stands for a folder's parent while the folder is unpacked


@dataclass
class ImageFiles:
    """Reads folders out of one image, without the files that are `unneeded`."""

    store: Store
    images: Images
    image: Image
    unneeded: Unneeded
    _sizes: dict[str, int] = field(default_factory=dict, init=False)

    @property
    def key(self) -> str:
        """The store's key for the image's ROCm."""
        part = "" if self.unneeded == Unneeded() else f":{digest_of(vars(self.unneeded))}"
        return f"image-files:{self.image.digest or self.image.id}{part}"

    def size(self, folder: str) -> int:
        """Measure what `read_folder` would copy. It is 0 for an image without GNU find."""
        if folder not in self._sizes:
            script = f"find {quote(folder)} -type f -printf '%i %s %P\\n' 2>/dev/null; true"
            listed = re.findall(r"^(\d+) (\d+) (.*)$", self.images.output(self.image, script), re.MULTILINE)
            files = {(inode, int(size)) for inode, size, path in listed if not self.unneeded(path)}
            self._sizes[folder] = sum(size for _, size in files)
        return self._sizes[folder]

    def read_folder(self, folder: str) -> Manifest:
        """Copy a folder into the store, if there is room, with paths relative to it. Empty if absent."""
        folder = posixpath.normpath(folder)
        require_room(self.store.root, self.size(folder), f"Copying {folder} out of {self.image.reference}")

        def below_top(name: str) -> str:
            first, _, rest = name.partition("/")
            return rest if first == posixpath.basename(folder) else _OUTSIDE + name

        files = self._unpacked(folder, below_top, self.unneeded)
        is_rocm = folder == posixpath.normpath(self.image.prefix)
        files = {
            path: _relinked(folder, path, e, is_rocm=is_rocm) if e.link else e for path, e in files.items()
        }
        # A file that is needed may be a link, hard or symbolic, to one whose name is not.
        for path, entry in list(files.items()):
            real = resolve_links(files, path) if entry.link else path
            if real and files.get(real) == LEFT_OUT and not self.unneeded(path):
                files |= self._unpacked(f"{folder}/{real}", {posixpath.basename(real): real}.get)
        return files

    def rocm(self) -> TreeContents:
        """Read the image's ROCm, split into components by its package records."""
        prefix = posixpath.normpath(self.image.prefix)

        def load() -> tuple[Manifest, list[Installed]]:
            if not (manifest := self.read_folder(prefix)):
                raise Unavailable(
                    f"The image has no ROCm files in {prefix}, so its components can't be read."
                )
            records = self._unpacked(
                "/var/lib/dpkg", lambda n: n if n.endswith(("/status", ".list")) else None
            )

            def text(name: str) -> str:
                entry = records.get(f"dpkg/{name}")
                if not entry or entry.link:
                    return ""
                return self.store.path(entry).read_text("utf-8", "surrogateescape")

            return manifest, dpkg_packages(text("status"), lambda n: text(f"info/{n}"), [prefix, "/opt/rocm"])

        return TreeContents(self.store, self.key, f"{prefix} of {self.image.reference}", (prefix,), load)

    def _unpacked(
        self,
        path: str,
        relocate: Callable[[str], str | None],
        leave_out: Callable[[str], bool] = lambda _: False,
    ) -> Manifest:
        stream = self.images.read(self.image, path)
        if stream is None:
            return {}
        with stream:
            return unpack_tar(self.store, stream, relocate, leave_out)


def _relinked(folder: str, path: str, entry: Entry, *, is_rocm: bool) -> Entry:
    """Make a link into the folder relative, so that it holds in any tree."""
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), entry.link))
    if target.startswith(_OUTSIDE):
        target = posixpath.join(posixpath.dirname(folder), target.removeprefix(_OUTSIDE))
    for alias in (folder, "/opt/rocm") if is_rocm else (folder,):
        if f"{target}/".startswith(f"{alias}/"):
            return Entry(link=posixpath.relpath(target, posixpath.dirname(f"{alias}/{path}")))
    return Entry(link=target) if target.startswith("/") else entry
