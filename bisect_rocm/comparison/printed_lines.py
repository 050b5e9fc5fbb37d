"""Read the lines of a log as a terminal would leave them, within limits however long the log is."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

# Of a larger file, this much is read from the start and as much from the end.
SCANNED_BYTES = 16 << 20
# Lines that are kept of one log, and their characters.
MOST_LINES = 10_000
MOST_CHARACTERS = 500_000
# A longer line keeps its start and its end.
LONGEST_LINE = 20_000

_CONTROL = re.compile(r"\x1b(?:\[[0-?]*[ -/]?[@-~]|[()]?[0-~])|[\x00-\x07\x0b\x0c\x0e-\x1f\x7f]")
_REWIND = re.compile(r"[\r\x08]")
_CONTINUATION = re.compile(r"\s*(?:[-+\[\]\d.]|nan|inf|True|False|$)")
_OPENS = re.compile(r'\s+("[^"]{0,80}"): \{')
_DIGITS = str.maketrans("", "", "0123456789.+- ")


def printed_lines(path: Path, named: re.Pattern[str] | None) -> tuple[list[str], bool]:
    """List the lines that `named` matches, or all. The second result says whether any were left out."""
    lines = _joined(_with_parents(filter(None, map(_visible, _scanned(path)))))
    kept, thinned = _thinned(filter(named.search, lines) if named else lines)
    return kept, thinned or path.stat().st_size > 2 * SCANNED_BYTES


def _scanned(path: Path) -> Iterator[str]:
    size = path.stat().st_size
    with path.open("rb") as file:
        for line in iter(lambda: file.readline(SCANNED_BYTES), b""):
            yield line.decode(errors="replace")
            if SCANNED_BYTES < file.tell() < size - SCANNED_BYTES:
                file.seek(size - SCANNED_BYTES)
                file.readline()


def _visible(line: str) -> str:
    """Keep what was written last on a line, so that a progress bar leaves only its final state."""
    line = line.rstrip()
    if line.isprintable():
        return line
    return next((part for part in reversed(_REWIND.split(_CONTROL.sub("", line))) if part.strip()), "")


def _with_parents(lines: Iterable[str]) -> Iterator[str]:
    """Put before a field of indented JSON the names of the objects that hold it."""
    parents: list[tuple[int, str]] = []
    for line in lines:
        if parents or line.endswith("{"):
            depth = len(line) - len(line.lstrip())
            parents = [each for each in parents if each[0] < depth]
            if opened := _OPENS.fullmatch(line):
                parents = [*parents[-8:], (depth, opened[1])]
            elif parents and line.lstrip().startswith('"'):
                line = " ".join((*(name for _, name in parents), line.lstrip()))
        yield line


def _joined(lines: Iterable[str]) -> Iterator[str]:
    """Make one line of an array that is printed over several, since their breaks move with the digits."""
    held, depth = "", 0
    for line in lines:
        if depth > 0 and len(held) < LONGEST_LINE and _CONTINUATION.match(line):
            held += " " + line.strip()
        else:
            if held:
                yield held
            held, depth = line, 0
        depth += line.count("[") - line.count("]")
    if held:
        yield held


def _thinned(lines: Iterable[str]) -> tuple[list[str], bool]:
    """Keep the first and last lines of each form, so that a rare line outlasts the many around it."""
    half = MOST_LINES // 2
    forms: dict[str, tuple[list[tuple[int, str]], deque[tuple[int, str]]]] = {}
    count, cut = 0, False
    for count, line in enumerate(lines, 1):
        if len(line) > LONGEST_LINE:
            line, cut = f"{line[: LONGEST_LINE // 2]} ... {line[-LONGEST_LINE // 2 :]}", True
        if (form := line.translate(_DIGITS)) not in forms:
            # Where lines hold random words, each is a form of its own.
            form = form if len(forms) < half // 2 else ""
            forms.setdefault(form, ([], deque(maxlen=half)))
        first, last = forms[form]
        (first if len(first) < half else last).append((count, line))
    ranked: list[tuple[int, int, str]] = []
    for first, last in forms.values():
        same = [*first, *last]
        ranked += ((min(rank, len(same) - 1 - rank), *each) for rank, each in enumerate(same))
    kept, room = [], MOST_CHARACTERS
    for _, place, line in sorted(ranked, key=lambda each: (each[0], -each[1]))[:MOST_LINES]:
        if (room := room - len(line)) < 0:
            break
        kept.append((place, line))
    return [line for _, line in sorted(kept)], cut or len(kept) < count
