"""One pass over a log: the lines that count wherever they stand, and the log's end."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bisect_rocm.outcomes.deferred import deferred
from bisect_rocm.outcomes.reader import read_blocks, split_lines
from bisect_rocm.outcomes.rules import Rule, load_rules
from bisect_rocm.outcomes.sieve import LONG, REACH, Block, Sieve
from bisect_rocm.outcomes.signature import kind_of
from bisect_rocm.outcomes.tables import statements
from bisect_rocm.outcomes.values import SPOTS, find_in_line_or_table, find_non_finite

TAIL = 2000  # lines; a crash's message can be followed by a stack dump of every thread of 8 ranks
_VALUES = 20_000  # lines with a NaN that are read in search of one of another shape
_KINDS = 50  # distinct lines kept for a rule, so that one the good end prints hides no other
TABLES = 400  # lines at the end in which tables are read, as a summary stands there
_LAST = 60  # lines at the end of a long log that are read even if they are like earlier ones
# The shell's notice of a crash, run on to a last message that had no newline.
_TRAILER = deferred(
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
    user: dict[str, Hit] = field(default_factory=dict)  # the user's pattern -> its first line
    tail: list[str] = field(default_factory=list)  # no blank lines
    test_failed: bool = False  # perhaps; these two only spare most logs a second reading
    test_begun: bool = False
    values: int = 0  # repeats of a NaN that were read


def scan(log: Path, user_patterns: Sequence[re.Pattern[str]] = ()) -> Scan:
    return scan_blocks(lambda: read_blocks(log), user_patterns)


def scan_blocks(read: Callable[[], Iterable[str]], user_patterns: Sequence[re.Pattern[str]] = ()) -> Scan:
    """Scan the text that `read` gives. It is read again only to see whether a rule's hit is cancelled."""
    found, sieve = Scan(), Sieve()
    last: deque[str] = deque(maxlen=3)
    for text in read():
        last.append(text)
        _read(sieve.block(text), found)
        for pattern in user_patterns:
            if pattern.pattern not in found.user:
                lines = split_lines(text)
                if (line := next(filter(pattern.search, lines), None)) is not None:
                    found.user[pattern.pattern] = Hit(line, excerpt(lines, lines.index(line)))
    lines = [line for text in last for line in split_lines(text) if line.strip()]
    crashed = lines and ("Aborted" in lines[-1] or "Segmentation" in lines[-1])
    if crashed and (trailer := _TRAILER.search(lines[-1], max(0, len(lines[-1]) - REACH))):
        lines[-1:] = lines[-1][: trailer.start()], trailer[0].strip()
    found.tail = [
        line if len(line) <= 2 * REACH else f"{line[:REACH]} ... {line[-REACH:]}" for line in lines[-TAIL:]
    ]
    if sieve.condensed:
        _read(sieve.block("\n".join(lines[-_LAST:])[-LONG:]), found)
    _find_in_tables(found)
    for rule in load_rules().by_id.values():
        if rule.cancelled_by and rule.id in found.hits and _is_cancelled(rule, read()):
            del found.hits[rule.id]
    return found


def excerpt(lines: Sequence[str], index: int) -> tuple[str, ...]:
    return tuple(map(shown, lines[max(0, index - _AROUND) : index + _AROUND + 1]))


def shown(line: str) -> str:
    line = line.rstrip()
    half = _SHOWN // 2 - 3
    return line if len(line) <= _SHOWN else f"{line[:half]} ... {line[-half:]}"


def _hit(block: Block, line: str, start: int, match: re.Match[str]) -> Hit:
    start = block.place(line, start)
    end = start + len(line)
    if len(line) > _SHOWN:
        line = line[max(0, match.start() - _SHOWN // 2) :][:_SHOWN]
    before = block.whole[max(0, start - _LEAD_UP) : start].split("\n")[:-1]
    after = block.whole[end : end + _AROUND * _SHOWN].removesuffix("\n").split("\n")[1:]
    return Hit(line, excerpt([*before, line, *after], len(before)), match, tuple(before))


def _above(block: Block, line: str, start: int) -> str:
    start = block.place(line, start)
    return block.whole[max(0, start - _LEAD_UP) : start].rstrip()


def _read(block: Block, found: Scan) -> None:
    if not block.text:
        return
    for rule in load_rules().by_id.values():
        if rule.anywhere:
            _find_rule(rule, block, found)
    _find_values(block, found)
    found.test_failed = found.test_failed or any(word in block.text for word in _TEST_FAILED)
    found.test_begun = found.test_begun or any(word in block.text for word in _TEST_BEGUN)


def _find_in_tables(found: Scan) -> None:
    """Put the cells of the last tables to the rules, which can't read a row without its heading."""
    lines, rules = found.tail[-TABLES:], load_rules().by_id
    cells = list(statements(lines))
    for heading in {lines[top] for top, _, _ in cells}:
        found.hits.get("verdict", {}).pop(kind_of(heading), None)  # its "Failed" only names a column
    read: dict[str, tuple[str, re.Match[str] | None]] = {}
    for _, index, text in cells:
        if text not in read:
            matches = ((rule, rules[rule].match(text)) for rule in ("verdict", "measured-error"))
            infinite = (
                "nan-value",
                find_non_finite(text) if text.endswith(("inf", "infinity")) and "scale" not in text else None,
            )
            read[text] = next((each for each in matches if each[1]), infinite)
        rule, match = read[text]
        if match and len(hits := found.hits.setdefault(rule, {})) < _KINDS:
            line = lines[index]
            hits.setdefault(kind_of(line), Hit(line, excerpt(lines, index), match, tuple(lines[:index])))


def _is_cancelled(rule: Rule, blocks: Iterable[str]) -> bool:
    return any(block.candidates(rule.cancelled_by) for block in map(Sieve().block, blocks))


def _find_rule(rule: Rule, block: Block, found: Scan) -> None:
    wanted = _KINDS if rule.outcome in ("nan", "error") else 1
    if len(found.hits.get(rule.id, ())) >= wanted:
        return
    for line, start in block.candidates(rule.patterns):
        if match := rule.match(line):
            hits = found.hits.setdefault(rule.id, {})
            kind = kind_of(line)
            if rule.outcome == "error" and len(kind) <= _BARE:
                kind += kind_of(_above(block, line, start).rpartition("\n")[2])
            if kind not in hits:
                hits[kind] = _hit(block, line, start, match)
            if len(hits) >= wanted:
                return


def _find_values(block: Block, found: Scan) -> None:
    hits = found.hits.setdefault("nan-value", {})
    if len(hits) >= _KINDS or found.values >= _VALUES:
        return
    for line, start in sorted(
        (item for spot in SPOTS for item in block.lines(spot)), key=lambda item: item[1]
    ):
        if hits and kind_of(line) in hits:
            found.values += 1
        elif len(hits) < _KINDS and (token := find_in_line_or_table(line, _above(block, line, start))):
            hits[kind_of(line)] = _hit(block, line, start, token)
