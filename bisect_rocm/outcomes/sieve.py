"""Narrows a log down to the few lines that a rule could match, so that regexes see only those."""

import re
from collections.abc import Callable, Iterator, Sequence
from string import ascii_lowercase

from bisect_rocm.outcomes.pattern import Need, Pattern

REACH = 1000  # characters read on each side of a hit, which bounds the cost of every regex
LONG = 1 << 15  # characters in a block, above which it pays to condense and index it
_REMEMBERED = 50_000  # kinds of line; a few megabytes
_WORDS = 5000
_SHORT = 24  # a shorter line, such as "FAILED", takes its meaning from the line before
_ALIKE = bytes.maketrans(b"23456789", b"11111111")
_ADDRESS = re.compile(rb"x[1a-f]{4,}")  # as _ALIKE leaves one
_LETTERS = bytes(byte if chr(byte) in ascii_lowercase else 32 for byte in range(256))


class Sieve:
    """What the blocks of one log have held so far: the kinds of line, and the words."""

    def __init__(self) -> None:
        self.condensed = False
        self._kinds: set[bytes] = set()
        self._words: set[bytes] = set()
        self._spelling = b""
        self._held: dict[str, bool] = {}

    def block(self, text: str) -> "Block":
        if len(text) <= LONG:
            return Block(text, text, text.lower().__contains__)
        self.condensed = True
        kept = self._condense(text)
        block = Block(text, kept, lambda word: self._may_hold(word) if word.isascii() else word in kept)
        words = set(block.lower.translate(_LETTERS).split())
        if not words <= self._words:
            # Generated names never end, so the list starts afresh when it is long.
            self._words = words if len(self._words) > _WORDS else words | self._words
            self._spelling, self._held = b" ".join(self._words), {}
        return block

    def _may_hold(self, literal: str) -> bool:
        """Say whether each word of this text is in some word of the log."""
        if literal not in self._held:
            words = literal.encode().translate(_LETTERS).split()
            self._held[literal] = all(map(self._spelling.__contains__, words))
        return self._held[literal]

    def _condense(self, text: str) -> str:
        """Keep the first line of each kind. Lines are alike if the same numbers in them are zero."""
        alike = _ADDRESS.sub(b"x", text.encode().translate(_ALIKE, b"0"))
        kinds = alike.replace(b"1111", b"1").replace(b"11", b"1").replace(b"11", b"1").split(b"\n")
        new = set(kinds) - self._kinds
        if not new:
            return ""
        if len(self._kinds) < _REMEMBERED:
            self._kinds.update(kind for kind in new if _SHORT < len(kind) < REACH or not kind)
        firsts = dict(zip(reversed(kinds), range(len(kinds) - 1, -1, -1), strict=True))
        lines = text.split("\n")
        return "\n".join(map(lines.__getitem__, sorted(map(firsts.__getitem__, new))))


class Block:
    """A stretch of a log, in which `text` is what is worth reading of `whole`."""

    def __init__(self, whole: str, text: str, may_hold: Callable[[str], bool]) -> None:
        self.whole, self.text = whole, text
        self._may_hold = may_hold
        self.lower = text.encode("ascii", "replace").lower()  # one byte a character, so offsets agree
        self._lines: dict[str, list[tuple[str, int]]] = {}
        self._counts: dict[str, int] = {}

    def candidates(self, patterns: Sequence[Pattern]) -> list[tuple[str, int]]:
        """List the lines that match some pattern, each with its place in `text`."""
        found: set[tuple[str, int]] = set()
        for pattern in patterns:
            for needs in filter(self._may_meet, pattern.needs):
                rarest, *others = sorted(needs, key=self._count)
                lines = {item for literal in rarest for item in self._holding(literal)}
                for need in others:
                    lines = {item for item in lines if any(map(item[0].lower().__contains__, need))}
                found.update(item for item in lines - found if pattern.regex.search(item[0]))
        return sorted(found, key=lambda item: item[1])

    def lines(self, spot: re.Pattern[bytes]) -> Iterator[tuple[str, int]]:
        position = 0
        while position < len(self.lower) and (match := spot.search(self.lower, position)):
            line, start, position = self._line_at(match.start())
            yield line, start

    def place(self, line: str, start: int) -> int:
        """Turn a line's place in `text` into its place in `whole`."""
        return self.whole.find(line, start)  # condensing only moves a line towards the start

    def _may_meet(self, needs: list[Need]) -> bool:
        return all(any(map(self._may_hold, need)) for need in needs)

    def _count(self, need: Need) -> int:
        """Tell roughly how common these texts are, from the block's start."""
        for literal in need:
            if literal not in self._counts:
                word = literal.encode("ascii", "replace")
                held = self._may_hold(literal)
                self._counts[literal] = held and 1 + self.lower.count(word, 0, LONG // 4)
        return sum(map(self._counts.__getitem__, need))

    def _holding(self, literal: str) -> list[tuple[str, int]]:
        if literal not in self._lines:
            lines = self._lines[literal] = []
            word, position = literal.encode("ascii", "replace"), 0
            while self._counts[literal] and (at := self.lower.find(word, position)) >= 0:
                line, start, position = self._line_at(at)
                lines.append((line, start))
        return self._lines[literal]

    def _line_at(self, at: int) -> tuple[str, int, int]:
        """Return the line around a place, where it starts, and where to search on."""
        low, high = max(0, at - REACH), at + REACH
        start = self.text.rfind("\n", low, at) + 1 or low
        end = self.text.find("\n", at, high)
        # Windows on an endless line overlap, and end between words.
        position = end + 1 if end >= 0 else at + REACH // 2
        if end < 0:
            end = high if high >= len(self.text) else self.text.rfind(", ", position, high)
        return self.text[start : end if end >= 0 else high], start, position
