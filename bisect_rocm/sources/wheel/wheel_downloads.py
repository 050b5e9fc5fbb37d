"""Bring single wheels into the store, and hold each to its hash."""

from __future__ import annotations

import hashlib
import json
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement

from bisect_rocm.errors import Unavailable
from bisect_rocm.net.http import redact
from bisect_rocm.sources.source import SourceContext
from bisect_rocm.sources.wheel.partial_wheel import NoRanges, PartialWheel, Range
from bisect_rocm.sources.wheel.unpack_wheel import (
    WheelMember,
    members_of,
    reading_zip,
    store_members,
    unpack_selector,
)
from bisect_rocm.sources.wheel.wheel_names import WheelFile
from bisect_rocm.store.files import PIECE, writing
from bisect_rocm.store.manifest import Manifest, digest_of
from bisect_rocm.store.unpack import BadArchive

# Unless this share of a wheel is in the store already, all of it is fetched, so that its hash is known.
_WORTH_RANGES = 0.1


@dataclass(frozen=True)
class StoredWheel:
    """A wheel whose files are in the store."""

    file: WheelFile
    key: str
    manifest: Manifest  # relative to site-packages
    sha256: str  # empty if only the members that the store lacked were downloaded
    requires: list[Requirement]


class WheelDownloads:
    """Invariant: a wheel's name stands for the same files as it did when it was first used."""

    def __init__(self, context: SourceContext) -> None:
        self._context, self._store = context, context.store

    def has(self, file: WheelFile) -> bool:
        return self._store.meta(_key(file)) is not None

    def get(self, file: WheelFile) -> StoredWheel:
        key, store = _key(file), self._store
        with store.lock(key):
            manifest, meta = store.manifest(key), store.meta(key) or {}
            if manifest is None:
                manifest, sha256 = self._download(file)
                self._hold_to_first_use(file, manifest)
                meta = {"sha256": sha256 or meta.get("sha256", "")}
                store.save(key, manifest, file.name, meta)
        if meta["sha256"] and self._context.digests.get(file.name, meta["sha256"]) != meta["sha256"]:
            raise Unavailable(f"{redact(file.url)} has changed since this hunt used it. Start a new hunt.")
        return StoredWheel(file, key, manifest, meta["sha256"], self._requires(manifest))

    def members(self, file: WheelFile) -> list[WheelMember]:
        """List a wheel's files without downloading it."""
        with self._ranged(file) as partial:
            return partial.members()

    def get_members(self, file: WheelFile, members: Collection[WheelMember]) -> None:
        with self._ranged(file) as partial:
            self._store_members(file, partial, members)

    def _hold_to_first_use(self, file: WheelFile, manifest: Manifest) -> None:
        """Record what a wheel holds, where no pruning reaches, and refuse it if it once held other files."""
        note = self._store.home / "first-use" / f"{file.name[:200]}.{digest_of(_key(file))}"
        digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
        with writing(self._store.root):
            note.parent.mkdir(exist_ok=True)
            if (note.exists() and note.read_text()) not in (False, "", digest):
                raise Unavailable(
                    f"{redact(file.url)} has changed since its first use. If you trust it, delete {note}."
                )
            note.write_text(digest)

    @contextmanager
    def _ranged(self, file: WheelFile) -> Iterator[PartialWheel]:
        try:
            # A part can't be held to the hash of the whole.
            if file.sha256 or file.name in self._context.digests:
                raise NoRanges
            with self._copy() as copy, reading_zip():
                yield PartialWheel(self._context.http, file.url, copy)
        except NoRanges as error:
            raise Unavailable(f"{redact(file.url)} can't be read in parts.") from error

    @contextmanager
    def _copy(self) -> Iterator[BinaryIO]:
        with self._store.scratch() as folder, writing(folder), open(folder / "wheel", "w+b") as copy:
            yield copy

    def _download(self, file: WheelFile) -> tuple[Manifest, str]:
        with suppress(Unavailable):
            if file.tags and (files := self._in_part(file)):
                return files, ""
        with self._copy() as copy:
            try:
                with suppress(BadArchive):  # once, since the damage may have been done on the way
                    return self._whole(file, copy)
                return self._whole(file, copy)
            except BadArchive as error:
                raise Unavailable(f"{redact(file.url)} can't be used. {error}") from error
            except Unavailable as error:
                raise Unavailable(f"{error} The index lists it, so it has probably expired.") from error

    def _whole(self, file: WheelFile, copy: BinaryIO) -> tuple[Manifest, str]:
        digest = hashlib.sha256()
        copy.seek(0)
        with self._context.http.open(file.url, file.name) as stream:
            while piece := stream.read(PIECE):
                digest.update(piece)
                copy.write(piece)
        copy.truncate()
        copy.seek(0)
        if file.sha256 and file.sha256 != digest.hexdigest():
            raise BadArchive(f"Its SHA-256 is {digest.hexdigest()}, and the index says {file.sha256[:64]}.")
        if not file.tags:
            return unpack_selector(self._store, copy, file.name), digest.hexdigest()
        with reading_zip(), zipfile.ZipFile(copy) as archive:
            return store_members(self._store, archive, members_of(archive)), digest.hexdigest()

    def _in_part(self, file: WheelFile) -> Manifest | None:
        """Fetch only the members that the store lacks. Two nightlies of torch share all of their ROCm."""
        with self._ranged(file) as partial:
            members = partial.members()
            held = {member.path: member.entry for member in members if self._store.sound(member.entry)}
            lacking = [member for member in members if member.path not in held]
            if (
                _length(partial.ranges(member.info for member in lacking))
                > (1 - _WORTH_RANGES) * partial.size
            ):
                return None
            return held | self._store_members(file, partial, lacking)

    def _store_members(
        self, file: WheelFile, partial: PartialWheel, members: Collection[WheelMember]
    ) -> Manifest:
        ranges = partial.ranges(member.info for member in members)
        with self._context.progress.download(file.name, _length(ranges)) as advance:
            partial.fetch(ranges, advance)
        return store_members(self._store, partial.archive, members)

    def _requires(self, manifest: Manifest) -> list[Requirement]:
        requires = []
        for path, entry in manifest.items():
            if path.endswith(".dist-info/METADATA") and path.count("/") == 1:
                for line in parse_email(self._store.path(entry).read_bytes())[0].get("requires_dist", ()):
                    with suppress(InvalidRequirement):  # as pip did until 24.1
                        requires.append(Requirement(line))
        return requires


def _key(file: WheelFile) -> str:
    return f"wheel:{file.name}:{digest_of(redact(file.url), file.sha256)}"


def _length(ranges: Iterable[Range]) -> int:
    return sum(end - start for start, end in ranges)
