"""Reads the cells of a table that may hold a verdict, such as those of a column of failures."""

import re
from collections.abc import Iterator, Sequence

from bisect_rocm.outcomes.deferred import deferred

_TELLING = deferred(
    "fail|err|wrong|match|diff|correct|pass|close|verif|status|result|loss|resid|energy|norm|check|success"
)
_CELLS = [
    deferred(cell)
    for cell in (
        r"[^|\u2502\u2503]+",
        r"[^,;]+",
        r"[^\s|]+(?: [^\s|]+)*",  # parted by two spaces or a tab
        r"[^\s|]+",
    )
]
_VALUE = deferred(
    r"[-+]?(?:\d[\d.]*(?:e[-+]?\d+)?|inf(?:inity)?)|true|false|yes|no|error|fail(?:ed|ure)?|mismatch"
)
_HAS_NUMBER = deferred(r"(?<![^\s|,;])[-+]?\d[\d.e+-]*(?![^\s|,;])")
_COUNTER = deferred(r"(?:step|epoch|iter\w*|it)$")
_STRAYS = 2  # lines that are no rows, such as one of units, after which a table has ended
_WIDEST = 1000


def statements(lines: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Word each telling cell as "heading: value". Give with it the index of its heading and of its row."""
    heading, top, strays = "", 0, 0
    layouts: list[tuple[re.Pattern[str], list[re.Match[str]]]] = []
    for index, line in enumerate(map(str.lower, lines)):
        if not line.strip(" -=+|:#\u2500\u2501\u253c\u251c\u2524\u2521\u2547\u2529") or len(line) > _WIDEST:
            continue
        if cells := _row(line, layouts):
            strays = 0
            for name, value in cells:
                yield top, index, _worded(name, value, heading)
        elif _TELLING.search(line) and not _HAS_NUMBER.search(line):
            heading, strays, top = re.sub(r"^\s*#(?= )", lambda mark: " " * mark.end(), line), 0, index
            layouts = [(cell, names) for cell in _CELLS if (names := _split(cell, heading))[1:]]
        elif (strays := strays + 1) >= _STRAYS:
            layouts = []


def _split(cell: re.Pattern[str], line: str) -> list[re.Match[str]]:
    return [each for each in cell.finditer(line) if not each[0].isspace()]


def _row(line: str, layouts: list[tuple[re.Pattern[str], list[re.Match[str]]]]) -> list[tuple[str, str]]:
    """Pair a row's telling cells with their headings. A line that fits no layout is no row."""
    for cell, names in layouts:
        cells = _split(cell, line)
        values = [each for each in cells if _VALUE.fullmatch(each[0].strip())]
        # Single spaces part the words of a sentence too, so such a row must be mostly values.
        if not values or (cell is _CELLS[-1] and 2 * len(values) <= len(cells)):
            continue
        if len(cells) == len(names):
            pairs = [(name, each) for name, each in zip(names, cells, strict=True) if each in values]
        else:  # some cells are empty, and the rest end where their headings do
            pairs = [(name, each) for name in names for each in values if name.end() == each.end()]
            pairs = pairs if len(pairs) == len(values) > 1 else []
        told = [(name[0].strip(), each[0].strip()) for name, each in pairs]
        if told := [pair for pair in told if _TELLING.search(pair[0])] or told[:1]:
            return told
    return []


def _worded(name: str, value: str, heading: str) -> str:
    if name == "error" and "pass" in heading and value.isdigit():
        name = "errors"  # a count of tests, and no measure
    # The first column says whether the rows are steps towards a result, or a network's traffic.
    first = re.split(r"[^a-z]+", heading.strip(" #|\u2502\u2503"))[0]
    about = f"{first} 1, " if _COUNTER.match(first) else "packets, " if "packets" in heading else ""
    return f"{about}{name}: {value}"
