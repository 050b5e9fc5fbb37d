"""TheRock's releases and nightlies, and any other ROCm tree in a tarball."""

from __future__ import annotations

import hashlib
import os
import posixpath
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import BinaryIO

from bisect_rocm.components.contents import Release, Size
from bisect_rocm.components.package_records import Installed
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.errors import Unavailable, UsageError
from bisect_rocm.net.http import Http, redact
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.sources.named_releases import is_url, named_releases
from bisect_rocm.sources.tarball.tarball_index import Tarball, default_indexes, for_gpu, read_index
from bisect_rocm.sources.tarball.therock_manifest import add_commits
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store
from bisect_rocm.store.unpack import BadArchive, below_prefix, unpack_tar
from bisect_rocm.versions.version import Span

__all__ = ["TarballSource", "named_releases"]

_UNPACKED = 4  # an estimate: gzip shrinks libraries to between a half and a quarter
_TOP_FOLDERS = ("bin", "lib", "lib64")


class TarballSource:
    def __init__(
        self, options: Options, store: Store, http: Http, progress: Progress, gfx: Sequence[str]
    ) -> None:
        self._options, self._store, self._http, self._progress, self._gfx = (
            options,
            store,
            http,
            progress,
            gfx,
        )
        self._indexes: dict[str, list[Tarball]] = {}

    def releases(self, span: Span) -> list[Release]:
        named = named_releases(self._options.release)
        wanted = [t for t in self._listed(span) if t.version in span and t.version not in named]
        found = [
            Release(t.version, "tarball", t.url, {"family": t.family}) for t in for_gpu(wanted, self._gfx)
        ]
        found += [
            Release(version, "tarball", place)
            for version, place in named.items()
            if version in span and not os.path.isdir(place)
        ]
        return sorted(found, key=lambda release: release.version)

    def contents(self, release: Release) -> TreeContents:
        """Downloads the whole release, unless it is in the store."""

        def load() -> tuple[Manifest, list[Installed]]:
            try:
                return self._unpack(release), []
            except BadArchive:
                if not is_url(release.location):
                    raise
            return self._unpack(release), []  # once more, since the damage may have been done on the way

        try:
            contents = TreeContents(
                self._store, _key(release), f"ROCm {release.version} tarball", ("/opt/rocm",), load
            )
        except BadArchive as error:
            raise Unavailable(f"{redact(release.location)} is not a usable tarball. {error}") from error
        add_commits(self._store, contents)
        return contents

    def has(self, release: Release) -> bool:
        return self._store.meta(_key(release)) is not None

    def missing(self, release: Release) -> Size:
        """What `contents` would add. A size that the server does not state counts as 0."""
        if self.has(release):
            return Size()
        if not is_url(release.location):
            return Size(0, _UNPACKED * os.path.getsize(release.location))
        size = self._http.size(release.location) or 0
        return Size(size, _UNPACKED * size)

    def _listed(self, span: Span) -> list[Tarball]:
        if url := self._options.tarball_index:
            if not is_url(url):
                raise UsageError(f"--tarball-index {url} is no http or https URL. Name files with --release.")
            if not self._index(url):
                raise UsageError(
                    f"{redact(url)} lists no file named therock-dist-linux-FAMILY-VERSION.tar.gz. "
                    "Check --tarball-index, or name the tarballs with --release."
                )
            return self._index(url)
        tarballs, gone = [], []
        for url in () if self._options.release else default_indexes(span):
            try:
                tarballs += self._index(url)
            except Unavailable as error:  # AMD moves them from time to time
                gone.append(str(error))
        if gone and not tarballs:
            raise Unavailable(f"{' '.join(gone)} Name the tarballs' new place with --tarball-index.")
        for message in gone:
            self._progress.warn(f"{message} Its tarballs are left out.")
        return tarballs

    def _index(self, url: str) -> list[Tarball]:
        if url not in self._indexes:
            self._indexes[url] = read_index(self._http, url)
        return self._indexes[url]

    def _unpack(self, release: Release) -> Manifest:
        with self._open(release) as stream:
            manifest = _without_top(unpack_tar(self._store, stream, _relocate))
        if not manifest:
            raise BadArchive("It holds no files.")
        return manifest

    def _open(self, release: Release) -> AbstractContextManager[BinaryIO]:
        if is_url(release.location):
            return self._http.open(release.location, f"ROCm {release.version}")
        self._progress.working(f"unpacking ROCm {release.version}")
        try:
            return open(release.location, "rb")
        except OSError as error:
            raise _unreadable(release, error) from error


def _key(release: Release) -> str:
    """A published URL keeps its content, and a local file may not. Hashed, since a URL may hold a secret."""
    identity: tuple[object, ...] = (release.location, str(release.version))
    if not is_url(release.location):
        try:
            status = os.stat(release.location)
        except OSError as error:
            raise _unreadable(release, error) from error
        identity += (status.st_size, status.st_mtime_ns, status.st_ino)
    return f"tarball:{hashlib.sha256(ascii(identity).encode()).hexdigest()}"


def _unreadable(release: Release, error: OSError) -> Unavailable:
    return Unavailable(f"Can't read {release.location}: {error.strerror}. Check --release.")


def _relocate(path: str) -> str:
    inside = below_prefix(path)
    return path if inside is None else inside


def _without_top(manifest: Manifest) -> Manifest:
    """Takes off folders that hold everything, such as rocm-6.2.4/."""
    while True:
        tops = {path.partition("/")[0] for path in manifest}
        if len(tops) != 1 or (top := tops.pop()) in _TOP_FOLDERS or top in manifest:
            return manifest
        manifest = {path[len(top) + 1 :]: _lowered(top, path, entry) for path, entry in manifest.items()}


def _lowered(top: str, path: str, entry: Entry) -> Entry:
    if not entry.link or entry.link.startswith("/"):
        return entry
    # A link to /opt/rocm was pointed at the archive's root, and one to ../../TOP passes through it.
    target = posixpath.normpath(posixpath.join("/", posixpath.dirname(path), entry.link))
    if not f"{target}/".startswith(f"/{top}/"):
        target = f"/{top}{target}"
    return Entry(link=posixpath.relpath(target, f"/{posixpath.dirname(path)}"))
