"""Download only some members of a wheel, into a sparse copy that zipfile can read."""

from __future__ import annotations

import re
import struct
import zipfile
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import BinaryIO

from bisect_rocm.errors import MachineError
from bisect_rocm.net.http import Http
from bisect_rocm.sources.wheel.unpack_wheel import WheelMember, members_of, record_of

# The records that lead to the list of members take 98 bytes, and a wheel has no comment after them.
_TAIL = 1 << 10
# A request costs a round trip, in which about this much would have come at 100 Mbit/s.
_GAP = 1 << 18
_PIECE = 32 << 20

Range = tuple[int, int]  # the first byte, and the one after the last


class NoRanges(Exception):
    """The server gives no parts of this file, or the file changed between two of them."""


class PartialWheel:
    """A copy of a remote zip file, of which only the list of members is there at first."""

    def __init__(self, http: Http, url: str, copy: BinaryIO) -> None:
        if not (size := http.size(url)):
            raise NoRanges
        self._http, self._url, self.size, self._copy = http, url, size, copy
        self._identity: set[str | None] = set()
        copy.truncate(size)
        start = max(size - _TAIL, 0)
        self._listing = _start_of_listing(self._piece(start, size))
        self.fetch([(self._listing, start)])
        self.archive = zipfile.ZipFile(copy)

    def members(self) -> list[WheelMember]:
        self.fetch(self.ranges([record_of(self.archive)]))
        return members_of(self.archive)

    def ranges(self, members: Iterable[zipfile.ZipInfo]) -> list[Range]:
        """List the parts that hold these members, joining those that lie close."""
        starts = [*sorted(info.header_offset for info in self.archive.infolist()), self._listing]
        ends = dict(pairwise(starts))
        ranges: list[Range] = []
        for start in sorted(info.header_offset for info in members):
            joins = ranges and start - ranges[-1][1] <= min(_GAP, self.size // 1000)
            ranges.append((ranges.pop()[0] if joins else start, ends[start]))
        return ranges

    def fetch(self, ranges: Iterable[Range], advance: Callable[[int], None] = lambda _: None) -> None:
        for start, end in ranges:
            for first in range(start, end, _PIECE):
                advance(len(self._piece(first, min(first + _PIECE, end))))

    def _piece(self, start: int, end: int) -> bytes:
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        try:
            reply = self._http.get(self._url, headers=headers, limit=end - start)
        except MachineError as error:  # such as a 416, or the whole file
            raise NoRanges from error
        self._identity.add(reply.headers.get("ETag"))
        is_right = reply.headers.get("Content-Range") == f"bytes {start}-{end - 1}/{self.size}"
        if not is_right or len(reply.body) != end - start or len(self._identity) > 1:
            raise NoRanges
        self._copy.seek(start)
        self._copy.write(reply.body)
        return reply.body


def _start_of_listing(tail: bytes) -> int:
    """Find where the central directory starts, from ZIP64's record if there is one."""
    if ends := re.findall(rb"PK\x06\x06.{44}(.{8})PK\x06\x07", tail, re.DOTALL):
        return int(struct.unpack("<Q", ends[-1])[0])
    if ends := re.findall(rb"PK\x05\x06.{12}(.{4})", tail, re.DOTALL):
        return int(struct.unpack("<I", ends[-1])[0])
    raise NoRanges
