"""TheRock's releases and nightlies, and any other ROCm tree in a tarball."""

from __future__ import annotations

import hashlib
import os
import posixpath
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from shlex import quote
from typing import BinaryIO

from bisect_rocm.components.package_records import Installed
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.components.therock_manifest import add_commits
from bisect_rocm.errors import Unavailable, UsageError
from bisect_rocm.journal.records import Prepared, Release
from bisect_rocm.journal.release_names import full_name
from bisect_rocm.net.http import redact
from bisect_rocm.net.refusals import Refused
from bisect_rocm.quantities import Size
from bisect_rocm.sources.named_releases import is_url, named_releases
from bisect_rocm.sources.nightlies import TypicalSizes, span_near
from bisect_rocm.sources.source import ScriptSteps, Source, SourceContext, usable_versions
from bisect_rocm.sources.tarball.tarball_index import Tarball, default_indexes, for_gpu, read_index
from bisect_rocm.store.manifest import Entry, Manifest, digest_of
from bisect_rocm.store.unpack import BadArchive, below_prefix, unpack_tar
from bisect_rocm.versions.version import Span, Version

_UNPACKED = 4  # an estimate: gzip shrinks libraries to between a half and a quarter
_TOP_FOLDERS = ("bin", "lib", "lib64")
# What _relocate and _without_top do, for a report's script.
_UNTAR = f"""\
# Unpacks the tarball $2 into the folder $1, without the folders that it has above ROCm's own.
untar() (
  d=$(mktemp -d "$PWD/$1.XXXXXX") && tar -xf "$2" -C "$d" || exit
  all=$d
  for p in "$all"/opt/rocm* "$all"/opt/rocm/core*; do [ -L "$p" ] || [ ! -d "$p" ] || d=$p; done
  while top=$(ls -A "$d"); [ -n "$top" ] && [ -d "$d/$top" ] && [ ! -L "$d/$top" ]; do
    case $top in {"|".join(_TOP_FOLDERS)}) break ;; esac
    d=$d/$top
  done
  find "$d" -type l \\( -lname '/opt/rocm*' -o -lname '../*' \\) | while read -r link; do
    to=$(readlink "$link" | sed -E 's,^/opt/rocm(-[^/]*|/core[^/]*)?,/,')
    case $to in /*) to=$d$to ;; *) to=${{link%/*}}/$to ;; esac
    ln -sfn "$(realpath -ms --relative-to="${{link%/*}}" "$to")" "$link"
  done
  mkdir -p "$1" && cp -alf "$d/." "$1" && chmod 755 "$1" && rm -rf "$all"
)"""


class TarballSource(Source):
    """Offers the tarballs that --release names, and those of --tarball-index or of AMD's own indexes."""

    name = "tarball"
    own_options = ("release", "tarball_index")
    flag = "--tarball-index"

    def __init__(self, context: SourceContext) -> None:
        super().__init__(context)
        self._indexes: dict[str, list[Tarball]] = {}
        self._sizes = TypicalSizes(self._size)

    def releases(self, span: Span) -> list[Release]:
        named = {release.rocm for release in named_releases(self.context.options.release)}
        wanted = [t for t in self._listed(span) if t.version in span and t.version not in named]
        found = {
            t.version: Release(
                version=str(t.version), source=self.name, location=t.url, details={"family": t.family}
            )
            for t in for_gpu(wanted, self.context.gfx)
        }
        found |= {each.rocm: each for each in self.given() if each.rocm and each.rocm in span}
        return [found[version] for version in sorted(found)]

    def contents(self, release: Release) -> TreeContents:
        """Download the whole release, unless it is in the store."""

        def load() -> tuple[Manifest, list[Installed]]:
            try:
                return self._unpack(release), []
            except BadArchive:
                if not is_url(release.location):
                    raise
            return self._unpack(release), []  # once more, since the damage may have been done on the way

        try:
            contents = TreeContents(
                self.context.store, _key(release), f"{full_name(release)} tarball", ("/opt/rocm",), load
            )
        except BadArchive as error:
            raise Unavailable(f"{redact(release.location)} is not a usable tarball. {error}") from error
        add_commits(contents)
        return contents

    def fingerprint(self, release: Release) -> str:
        if is_url(release.location):
            return release.location.partition("?")[0]  # a published tarball keeps its content
        status = os.stat(release.location)
        return digest_of(release.location, status.st_size, status.st_mtime_ns)

    def versions_near(self, span: Span) -> list[Version]:
        return usable_versions(self.releases(span_near(span)))

    def missing(self, releases: Sequence[Release]) -> Size:
        sizes = [self._size(release) for release in releases if not self._has(release)]
        return Size(sum(size.download for size in sizes), sum(size.disk for size in sizes))

    def estimate(self, release: Release, plan: Sequence[Release]) -> Size:
        return Size() if self._has(release) else self._sizes.of(release, plan)

    @classmethod
    def script(
        cls, release: Release, prepared: Prepared, folder: str, path: Callable[[str], str]
    ) -> ScriptSteps:
        remote = "://" in release.location
        fetch = [f"curl -fL -o {folder}.tar {quote(release.location)}"] if remote else []
        file = f"{folder}.tar" if remote else path(release.location)
        return ScriptSteps(f'"$PWD/{folder}"', [*fetch, f"untar {folder} {file}"], [_UNTAR])

    def _has(self, release: Release) -> bool:
        return self.context.store.meta(_key(release)) is not None

    def _size(self, release: Release) -> Size:
        """Measure one tarball. A size that the server does not state counts as 0."""
        if not is_url(release.location):
            return Size(0, _UNPACKED * os.path.getsize(release.location))
        size = self.context.http.size(release.location) or 0
        return Size(size, _UNPACKED * size)

    def _listed(self, span: Span) -> list[Tarball]:
        if url := self.context.options.tarball_index:
            if not is_url(url):
                raise UsageError(f"--tarball-index {url} is no http or https URL. Name files with --release.")
            if not self._index(url):
                raise UsageError(
                    f"{redact(url)} lists no file named therock-dist-linux-FAMILY-VERSION.tar.gz. "
                    "Check --tarball-index, or name the tarballs with --release."
                )
            return self._index(url)
        tarballs, gone = [], []
        for url in () if self.context.options.release else default_indexes(span):
            try:
                if not self._index(url):
                    raise Refused(
                        f"{redact(url)} answered with a page that lists no tarball. Check any proxy or login "
                        "page, or name the tarballs' place with --tarball-index."
                    )
                tarballs += self._index(url)
            except Unavailable as error:  # AMD moves them from time to time
                gone.append(str(error))
        if gone and not tarballs:
            raise Unavailable(f"{' '.join(gone)} Name the tarballs' new place with --tarball-index.")
        for message in gone:
            self.context.progress.warn(f"{message} Its tarballs are left out.")
        return tarballs

    def _index(self, url: str) -> list[Tarball]:
        if url not in self._indexes:
            self._indexes[url] = read_index(self.context.http, url)
        return self._indexes[url]

    def _unpack(self, release: Release) -> Manifest:
        with self._open(release) as stream:
            manifest = _without_top(unpack_tar(self.context.store, stream, _relocate))
        if not manifest:
            raise BadArchive("It holds no files.")
        return manifest

    def _open(self, release: Release) -> AbstractContextManager[BinaryIO]:
        if is_url(release.location):
            return self.context.http.open(release.location, full_name(release))
        self.context.progress.working(f"unpacking {full_name(release)}")
        try:
            return open(release.location, "rb")
        except OSError as error:
            raise _unreadable(release, error) from error


def _key(release: Release) -> str:
    """Name a tarball in the store. The key is hashed, since a URL may hold a secret."""
    # A published URL keeps its content, and a local file may not.
    identity: tuple[object, ...] = (release.location, release.version)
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
    """Take off folders that hold everything, such as rocm-6.2.4/."""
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
