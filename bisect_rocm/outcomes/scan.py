"""One pass over a log: the lines that count wherever they stand, and the log's end."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bisect_rocm.outcomes.pattern import Need, Pattern, search
from bisect_rocm.outcomes.reader import read_blocks, split_lines
from bisect_rocm.outcomes.rules import Rule, load_rules
from bisect_rocm.outcomes.signature import kind_of
from bisect_rocm.outcomes.values import SPOTS, find_in_line_or_table

TAIL = 2000  # lines; a crash's message can be followed by a stack dump of every thread of 8 ranks
_REACH = 1000  # characters read on each side of a hit, which bounds the cost of every regex
_VALUES = 20_000  # lines with a NaN that are read in search of one of another shape
_KINDS = 50  # distinct lines kept for a rule, so that one the good end prints hides no other
_BUSY = 100  # candidate lines in a block; at about 20 us each they cost what condensing it does (2 ms)
_ALIKE = bytes.maketrans(b"23456789", b"11111111")
_ADDRESS = re.compile(rb"x[1a-f]{4,}")  # as _ALIKE leaves one
# The shell's notice of a crash, run on to a last message that had no newline.
_TRAILER = re.compile(
    r"(?<=\S)(?:Aborted|Segmentation fault)(?: +\(core dumped\).*)?$"
    r"|(?<=\S)(?<![\w/.-])[\w/.-]+: line \d+: +\d+ (?:Aborted|Segmentation fault).*"
    r"|(?<=\S) (?:Aborted|Segmentation fault) \(core dumped\)$"
)
# Text without which no test runner has reported a failure, or begun a test.
_TEST_FAILED = ("FAILED", "= FAILURES =", "= ERRORS =", "***Failed")
_TEST_BEGUN = ("[ RUN ", ".py::", ") ... ", "  Start ", "FAIL: ", "ERROR: test")
_BARE = 12  # letters; a verdict such as "Test FAILED" is known by the line before it
_LEAD_UP = 8000  # characters kept from before a hit
_AROUND = 3
_SHOWN = 500


@dataclass(frozen=True)
class Hit:
    """A line that matched, with those around it."""

    line: str
    excerpt: tuple[str, ...]
    match: re.Match[str] | None = None
    before: tuple[str, ...] = ()  # the lines that lead up to it


@dataclass
class Scan:
    """What one pass over a log found."""

    hits: dict[str, dict[str, Hit]] = field(default_factory=dict)  # rule id -> kind -> first such line
    cancelled: set[str] = field(default_factory=set)
    user: dict[str, Hit] = field(default_factory=dict)  # the user's pattern -> its first line
    tail: list[str] = field(default_factory=list)  # no blank lines
    test_failed: bool = False  # perhaps; these two only spare most logs a second reading
    test_begun: bool = False
    values: int = 0  # repeats of a NaN that were read


def scan(log: Path, user_patterns: Sequence[re.Pattern[str]] = ()) -> Scan:
    return scan_blocks(read_blocks(log), user_patterns)


def scan_blocks(blocks: Iterable[str], user_patterns: Sequence[re.Pattern[str]] = ()) -> Scan:
    found = Scan()
    last: deque[str] = deque(maxlen=3)
    busy = False
    for text in blocks:
        last.append(text)
        block = _Block(text, condense=busy)
        _find_rules(block, found)
        _find_values(block, found)
        found.test_failed = found.test_failed or any(word in block.text for word in _TEST_FAILED)
        found.test_begun = found.test_begun or any(word in block.text for word in _TEST_BEGUN)
        busy = busy or block.visits > _BUSY
        for pattern in user_patterns:
            if pattern.pattern not in found.user:
                lines = split_lines(text)
                if (line := next(filter(pattern.search, lines), None)) is not None:
                    found.user[pattern.pattern] = Hit(line, excerpt(lines, lines.index(line)))
    lines = [line for text in last for line in split_lines(text) if line.strip()]
    if lines and (trailer := _TRAILER.search(lines[-1], max(0, len(lines[-1]) - _REACH))):
        lines[-1:] = lines[-1][: trailer.start()], trailer[0].strip()
    found.tail = [
        line if len(line) <= 2 * _REACH else f"{line[:_REACH]} ... {line[-_REACH:]}" for line in lines[-TAIL:]
    ]
    return found


def excerpt(lines: Sequence[str], index: int) -> tuple[str, ...]:
    return tuple(map(shown, lines[max(0, index - _AROUND) : index + _AROUND + 1]))


def shown(line: str) -> str:
    line = line.rstrip()
    half = _SHOWN // 2 - 3
    return line if len(line) <= _SHOWN else f"{line[:half]} ... {line[-half:]}"


class _Block:
    """Finds candidate lines by plain text search, so that regexes see only those."""

    def __init__(self, text: str, condense: bool) -> None:
        self._whole = text
        self.visits = 0
        if condense:
            # One line of each kind is enough, since rules ask no more of a number than whether it is zero.
            kinds = _ADDRESS.sub(b"x", text.encode().translate(_ALIKE, b"0")).split(b"\n")
            firsts = dict(zip(reversed(kinds), range(len(kinds) - 1, -1, -1), strict=True))
            lines = text.split("\n")
            text = "\n".join(lines[index] for index in sorted(firsts.values()))
        self.text = text
        self.lower = text.encode("ascii", "replace").lower()  # one byte a character, so offsets agree
        self._lines: dict[str, list[tuple[str, int]]] = {}
        self._held: dict[str, bool] = {}
        self._absent = bytes(byte for byte in range(32, 127) if byte not in self.lower)

    def _holds(self, literal: str) -> bool:
        if literal not in self._held:
            # One byte is found many times faster than a word, and most blocks lack some letter.
            word = literal.encode("ascii", "replace")
            held = word.translate(None, self._absent) == word and word in self.lower
            self._held[literal] = held and (literal.isascii() or literal in self.text)
        return self._held[literal]

    def _count(self, need: Need) -> int:
        return sum(self.lower.count(text.encode("ascii", "replace")) for text in need if self._holds(text))

    def candidates(self, patterns: Sequence[Pattern]) -> list[tuple[str, int]]:
        lines: set[tuple[str, int]] = set()
        for pattern in patterns:
            if all(any(map(self._holds, need)) for need in pattern.needs):
                for literal in filter(self._holds, min(pattern.needs, key=self._count)):
                    if literal not in self._lines:
                        spot = re.compile(re.escape(literal.encode("ascii", "replace")))
                        self._lines[literal] = list(self.lines(spot))
                    lines.update(
                        item for item in self._lines[literal] if pattern.search(item[0], item[0].lower())
                    )
        return sorted(lines, key=lambda item: item[1])

    def lines(self, spot: re.Pattern[bytes]) -> Iterator[tuple[str, int]]:
        position = 0
        while position < len(self.lower) and (match := spot.search(self.lower, position)):
            self.visits += 1
            at = match.start()
            low, high = max(0, at - _REACH), at + _REACH
            start = self.text.rfind("\n", low, at) + 1 or low
            end = self.text.find("\n", at, high)
            # Windows on an endless line overlap, and end between words.
            position = end + 1 if end >= 0 else at + _REACH // 2
            if end < 0:
                end = high if high >= len(self.text) else self.text.rfind(", ", position, high)
            yield self.text[start : end if end >= 0 else high], start

    def before(self, start: int) -> str:
        return self.text[max(0, start - 2 * _REACH) : start].rstrip()

    def hit(self, line: str, start: int, match: re.Match[str]) -> Hit:
        start = self._whole.find(line, start)  # condensing only moves a line towards the start
        end = start + len(line)
        if len(line) > _SHOWN:
            line = line[max(0, match.start() - _SHOWN // 2) :][:_SHOWN]
        before = self._whole[max(0, start - _LEAD_UP) : start].split("\n")[:-1]
        after = self._whole[end : end + _AROUND * _SHOWN].removesuffix("\n").split("\n")[1:]
        return Hit(line, excerpt([*before, line, *after], len(before)), match, tuple(before))


def _find_rules(block: _Block, found: Scan) -> None:
    for rule in load_rules().by_id.values():
        if rule.anywhere and rule.id not in found.cancelled:
            if any(search(rule.cancelled_by, line) for line, _ in block.candidates(rule.cancelled_by)):
                found.cancelled.add(rule.id)
                found.hits.pop(rule.id, None)
            else:
                _find_rule(rule, block, found)


def _find_rule(rule: Rule, block: _Block, found: Scan) -> None:
    wanted = _KINDS if rule.outcome in ("nan", "error") else 1
    if len(found.hits.get(rule.id, ())) >= wanted:
        return
    for line, start in block.candidates(rule.patterns):
        if match := rule.match(line):
            hits = found.hits.setdefault(rule.id, {})
            kind = kind_of(line)
            if rule.outcome == "error" and len(kind) <= _BARE:
                kind += kind_of(block.before(start).rpartition("\n")[2])
            if kind not in hits:
                hits[kind] = block.hit(line, start, match)
            if len(hits) >= wanted:
                return


def _find_values(block: _Block, found: Scan) -> None:
    hits = found.hits.setdefault("nan-value", {})
    if len(hits) >= _KINDS or found.values >= _VALUES:
        return
    for line, start in sorted(
        (item for spot in SPOTS for item in block.lines(spot)), key=lambda item: item[1]
    ):
        if hits and kind_of(line) in hits:
            found.values += 1
        elif len(hits) < _KINDS and (token := find_in_line_or_table(line, block.before(start))):
            hits[kind_of(line)] = block.hit(line, start, token)
