"""Split what a program printed into the words and numbers that are compared."""

from __future__ import annotations

import json
import math
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from bisect_rocm.comparison.incidental import names_a_measurement, without_incidentals

# A number, a word, or a sign such as a tick or `!!!!`. Other punctuation and
# the blocks of bars and boxes do not count.
_TOKEN = re.compile(
    r"(?P<number>(?:(?<![\d\])])[-+])?(?:(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+(?:[eE][-+]?\d{1,3})?(?!\w)))"
    r"|\w+|(?<![!?])[!?]{4}|[^\x00-\x7f\s\u2500-\u259f\u2800-\u28ff]"
)
_CELLS = [re.compile(cell) for cell in (r"[^|]+", r"[^,]+", r"[^\t]+", r"\S+(?: \S+)*")]
_CELLS += [re.compile(cell) for cell in (r"\S+", r"[^\s(]+(?: ?\(\S*\))?")]
# A column of this name holds the same quantity as the one before it.
_STATISTIC = re.compile(r"(?i)\s*(?:min|max|avg|average|mean|median|std(?:dev)?)\s*")
_FIGURE = re.compile(r"(?<![\w.])\d")
_SHOWN = 130
_LEAD = 4

Token = str | float


class Line(NamedTuple):
    """One line of a log or a file, or one field of a line of JSON."""

    text: str
    tokens: tuple[Token, ...]
    # What the tokens were read from: the text or its field, with the incidental parts blanked.
    compared: str = ""
    file: str = ""
    # It holds a measurement, so that how often it is printed may depend on the speed.
    measured: bool = False
    # For an array, whose line says where it is furthest from the reference: what the reference has there.
    reference: str = ""

    def around(self, token: int) -> str:
        """Give as much of the text as can be read at a glance, with this token in it. Words stay whole."""
        text = self.text
        starts = [match.start() for match in _TOKEN.finditer(self.compared)]
        # The cut is a few tokens before, so that the same place of two runs lines up.
        at = starts[min(token, len(starts)) - _LEAD] if min(token, len(starts)) > 2 * _LEAD else 0
        start = text.rfind(" ", 0, at) + 1 if len(text) > _SHOWN else 0
        first = text.rfind(" ", 0, starts[_LEAD // 2]) + 1 if start else 0
        head = text[: min(first, start)] + "... " if start else ""
        end = text.find(" ", max(start + _SHOWN - len(head), *starts[token : token + 1], 0))
        return " ".join((head + (text[start:] if end < 0 else text[start:end] + " ...")).split())[:2000]


def parse_lines(texts: Iterable[str], file: str, named: re.Pattern[str] | None) -> Iterator[Line]:
    headings: deque[str] = deque(maxlen=2)  # names, and below them units
    for text in texts:
        if not _FIGURE.search(text) and names_a_measurement(text):
            headings.appendleft(text.replace("#", " "))
        for part in _fields(text) or [_without_measured_cells(text, headings)]:
            compared, measured = without_incidentals(part)
            if named and _names_a_blank(named, part, compared):
                compared = part
            # Of a long line of JSON, only the field is shown.
            shown = text if len(text) <= _SHOWN or len(part) == len(text) else part
            yield Line(shown, tuple(map(_token, _TOKEN.finditer(compared))), compared, file, measured)


def _names_a_blank(named: re.Pattern[str], text: str, compared: str) -> bool:
    """Say whether the user's pattern spells out a word that would be ignored, such as `memory`."""
    match = named.search(text)
    if not match or len(match[0]) < 2 or match[0] not in named.pattern:
        return False
    return compared[match.start() : match.end()].isspace()


def _token(match: re.Match[str]) -> Token:
    return number if match["number"] and math.isfinite(number := float(match[0])) else sys.intern(match[0])


def _fields(text: str) -> list[str]:
    """Split a line of JSON, so that a field which one release adds does not hide the others."""
    if not text.startswith('{"'):
        return []
    try:
        first, *rest = _flattened("", json.loads(text))
    except (ValueError, RecursionError):
        return []
    # A whole number in the first field is likely the step, which tells one line's fields from the next's.
    step = f"{first}, " if first.rpartition(" ")[2].isdigit() else ""
    return [first, *(step + field for field in rest)]


def _flattened(name: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(f"{name} {key}".strip(), item)
    else:
        yield f"{name}: {json.dumps(value, ensure_ascii=False)}"


def _without_measured_cells(text: str, headings: Iterable[str]) -> str:
    """Blank the cells of a table's row that stand under a heading such as `time (us)`."""
    for heading, cell in product(headings, _CELLS):
        names, values = cell.findall(heading), list(cell.finditer(text))
        if len(names) == len(values) > 1:
            measured = False
            for name, value in zip(names, values, strict=True):
                measured = names_a_measurement(name) or (measured and bool(_STATISTIC.fullmatch(name)))
                if measured and value[0].strip()[:1].isdigit():
                    text = text[: value.start()] + " " * len(value[0]) + text[value.end() :]
            break
    return text
