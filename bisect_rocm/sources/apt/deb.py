"""Download a file of a repository, and check it against the checksum that vouches for it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import TypeVar

from bisect_rocm.errors import Unavailable
from bisect_rocm.net.http import Http, redact
from bisect_rocm.sources.apt.index import number
from bisect_rocm.store.files import PIECE, Readable
from bisect_rocm.store.unpack import BadArchive

T = TypeVar("T")


class _Part:
    """The next `size` bytes of a stream."""

    def __init__(self, stream: Readable, size: int) -> None:
        self._stream = stream
        self._left = size

    def read(self, size: int) -> bytes:
        piece = self._stream.read(min(size, self._left))
        self._left -= len(piece)
        return piece

    def skip(self) -> None:
        while self.read(PIECE):
            pass


class _Hashed(_Part):
    def __init__(self, stream: Readable, size: int) -> None:
        super().__init__(stream, size)
        self.digest = hashlib.sha256()

    def read(self, size: int) -> bytes:
        piece = super().read(size)
        self.digest.update(piece)
        return piece


def download(http: Http, url: str, name: str, size: int, sha256: str, use: Callable[[Readable], T]) -> T:
    """Say what `use` makes of the stream, returned only if the whole file then matches its checksum."""
    if not sha256:
        raise Unavailable(f"The index states no SHA-256 for {name}, so it can't be checked.")
    for _ in range(2):  # once may be the network's doing
        with http.open(url, name, size) as stream:
            hashed = _Hashed(stream, size + 1)  # one byte more gives away a longer file
            result: list[T] = []
            damage = None
            try:
                result.append(use(hashed))
            except BadArchive as error:
                damage = error
            hashed.skip()
        if hashed.digest.hexdigest() == sha256:
            if damage:
                raise BadArchive(f"{redact(url)} can't be used. {damage}") from damage
            return result[0]
    raise Unavailable(f"{redact(url)} does not match the checksum in the repository's index, twice over.")


def data_of(deb: Readable) -> Readable:
    """The data.tar of a .deb file, which is an ar archive. Maintainer scripts are never even unpacked."""
    if deb.read(8) == b"!<arch>\n":
        while len(header := deb.read(60)) == 60 and header.endswith(b"`\n"):
            size = number(header[48:58].decode("latin-1").strip())
            if header.startswith(b"data.tar"):
                return _Part(deb, size)
            _Part(deb, size + size % 2).skip()
    raise BadArchive("It is not a Debian package.")
