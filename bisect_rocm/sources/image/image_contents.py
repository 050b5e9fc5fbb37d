"""Copy an image's ROCm and its package records into the store."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from shlex import quote

from bisect_rocm.components.package_records import Installed, dpkg_packages
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.components.wheel_layout import SIGNS_OF_ROCM, SITE, component_in_site
from bisect_rocm.errors import Unavailable
from bisect_rocm.images.images import Image, Images
from bisect_rocm.sources.image.unneeded_files import Unneeded
from bisect_rocm.store.files import require_room
from bisect_rocm.store.manifest import LEFT_OUT, Entry, Manifest, digest_of
from bisect_rocm.store.merge import resolve_links
from bisect_rocm.store.store import Store
from bisect_rocm.store.unpack import unpack_tar

_OUTSIDE = "\x01/"  # stands for a folder's parent while the folder is unpacked
_SITES = " ".join(f"{top}/lib/python3*/*-packages" for top in ("/opt/*", "/opt/conda/envs/*", "/usr/local"))


@dataclass
class ImageFiles:
    """Reads folders out of one image, without the files that are `unneeded`."""

    store: Store
    images: Images
    image: Image
    unneeded: Unneeded
    _sizes: dict[str, int] = field(default_factory=dict, init=False)

    def key(self, site: str) -> str:
        """Give the store's key for the image's ROCm, with the wheels in `site` if that is not empty."""
        part = "" if self.unneeded == Unneeded() else f":{digest_of(vars(self.unneeded))}"
        return f"image-files:{self.image.digest or self.image.id}{part}{site}"

    def size(self, folder: str, wanted: Callable[[str], object] = bool) -> int:
        """Measure what `read_folder` would copy. It is 0 for an image without GNU find."""
        if folder not in self._sizes:
            script = f"find {quote(folder)} -type f -printf '%i %s %P\\n' 2>/dev/null; true"
            listed = re.findall(r"^(\d+) (\d+) (.*)$", self.images.output(self.image, script), re.MULTILINE)
            files = {
                (inode, int(size)) for inode, size, path in listed if wanted(path) and not self.unneeded(path)
            }
            self._sizes[folder] = sum(size for _, size in files)
        return self._sizes[folder]

    def read_folder(self, folder: str, wanted: Callable[[str], object] = bool) -> Manifest:
        """Copy a folder into the store, if there is room, with paths relative to it. Empty if absent."""
        folder = posixpath.normpath(folder)
        require_room(
            self.store.root, self.size(folder, wanted), f"Copying {folder} out of {self.image.reference}"
        )

        def below_top(name: str) -> str | None:
            first, _, rest = name.partition("/")
            return (
                (rest if wanted(rest) else None) if first == posixpath.basename(folder) else _OUTSIDE + name
            )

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

    def copy_size(self, site: str) -> int:
        """Measure what `rocm` would add to the store."""
        if self.store.meta(self.key(site)) is not None:
            return 0
        installed = self.size(self.image.prefix) if self.image.prefix else 0
        return installed + (self.size(site, component_in_site) if site else 0)

    def site_with_rocm(self) -> str:
        """Find the site-packages that has the image's ROCm, where no run has shown it. Empty if none does."""
        signs = " || ".join(f'[ -e "$d/{sign}" ]' for sign in SIGNS_OF_ROCM)
        script = f'for d in {_SITES}; do if {signs}; then echo "$d"; break; fi; done'
        return self.images.output(self.image, script).strip()

    def rocm(self, site: str = "") -> TreeContents:
        """Read the image's ROCm, split by its package records, and the wheels of ROCm in `site`."""
        prefix = self.image.prefix and posixpath.normpath(self.image.prefix)

        def load() -> tuple[Manifest, list[Installed]]:
            wheels = self.read_folder(site, component_in_site) if site else {}
            manifest = {f"{SITE}/{path}": entry for path, entry in wheels.items()}
            if not (manifest := manifest | (self.read_folder(prefix) if prefix else {})):
                raise Unavailable(
                    f"{self.image.reference} has no ROCm files in {prefix or '/opt'}, so its components "
                    "can't be read."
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

        label = f"{prefix or site} of {self.image.reference}"
        return TreeContents(self.store, self.key(site), label, (prefix,) * bool(prefix), load)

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
