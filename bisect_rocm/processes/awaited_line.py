"""Watch a command's output for the line that --until names."""

from __future__ import annotations

import re
import time

from bisect_rocm.outcomes.reader import BLOCK, cleaned

# A prompt has no line end. Waiting for one first keeps `ready$` from matching half a line.
_WAIT_FOR_LINE_END = 1.0


class AwaitedLine:
    """Takes the output piece by piece, and reads its lines as the classifier does."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)
        self._unended = b""
        self._since = time.monotonic()

    def end_in(self, piece: bytes, *, last: bool = False) -> int | None:
        """Give the place in this piece where the line ends, or None if it has not come yet."""
        place = 0
        for part in piece.splitlines(keepends=True):
            if not self._unended:
                self._since = time.monotonic()
            self._unended, place = self._unended[-BLOCK:] + part, place + len(part)
            if part.endswith((b"\n", b"\r")):
                if self._matches():
                    return place
                self._unended = b""
        overdue = last or time.monotonic() - self._since >= _WAIT_FOR_LINE_END
        return place if overdue and self._matches() else None

    def _matches(self) -> bool:
        return bool(self._pattern.search(cleaned(self._unended.rstrip(b"\r\n").decode(errors="replace"))))
