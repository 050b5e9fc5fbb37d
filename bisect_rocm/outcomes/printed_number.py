"""Takes the number that --metric names out of a log."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from bisect_rocm.outcomes.classifier import check_patterns
from bisect_rocm.outcomes.reader import read_lines

_NUMBER = re.compile(
    r"""(?<![\w.]) [-+]? (?:
        (?: (?P<grouped>[1-9]\d{0,2}(?:[,_']\d{3})+(?!\d)(?:\.\d*)?)
          | \d+,\d+(?![.,]?\d) | \d+\.?\d* | \.\d+ )
        (?:[ed][-+]?\d+)?
      | (?:nan|inf(?:inity)?)\b )""",
    re.IGNORECASE | re.VERBOSE,
)
# Times of day, dates, fractions and a table's rules.
_NO_NAME = re.compile(r"\d+(?:[-:/]\d+){2,}\S*|(?<![\w.])[-+]?\d*(?:\.\d+)+(?:e[-+]?\d+)?|[|\[\]]")
# A time in several parts, as on a clock or as `time` prints it: 1:02:03, 0:58.3, 1m2.5s, 1h 5min.
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)")
_PARTS = re.compile(
    r"(?=\d+ ?(?:h|hours?|m|min[a-z]*) ?\d)"
    r"(?:(\d+) ?h[a-z]* ?)?(?:(\d+) ?m(?:in[a-z]*)? ?)?(?:(\d+(?:\.\d+)?) ?s)?"
)
_LABEL_LENGTH = 100
_MOST_ROWS = 200
_UNIT = re.compile(r" ?([^\W\d_][\w/]{0,15})")
_PREFIXES = {"n": 1e-9, "u": 1e-6, "\u00b5": 1e-6, "\u03bc": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6}
_PREFIXES |= {"G": 1e9, "T": 1e12, "Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40, "": 1}
# These may stand alone, as in "1.02k samples".
_MULTIPLES = {prefix: _PREFIXES[prefix] for prefix in "kKMG"}


@dataclass(frozen=True)
class Quantity:
    """A printed number, and the word that follows it."""

    value: float
    unit: str = ""

    def converted(self, unit: str) -> float:
        """Give it in a unit that has another prefix, since programs go from usec to msec as they see fit."""
        if {self.unit, unit} == {"s/it", "it/s"} and self.value:
            return 1 / self.value
        if {self.unit, unit} & _MULTIPLES.keys():
            return self.value * _MULTIPLES.get(self.unit, 1) / _MULTIPLES.get(unit, 1)
        for own, own_factor in _PREFIXES.items():
            base = self.unit.removeprefix(own)
            for other, factor in _PREFIXES.items():
                if base and self.unit == own + base and unit == other + base:
                    return self.value * (own_factor / factor)
        return self.value


def last_number(log: Path, pattern: str) -> float | None:
    """Return the number in the last match: in its first group, or else the first one in the whole match.

    None if nothing matches or the number is not finite. `1,234` is 1234, and `1,5` is 1.5.
    A time in several parts is given in seconds.
    """
    check_patterns([pattern])
    regex = re.compile(pattern)
    last = None
    for line in filter(regex.search, read_lines(log)):
        last = line
    if last is None:
        return None
    *_, match = regex.finditer(last)
    return _number_in(match)


def numbers_by_row(log: Path, pattern: str) -> dict[str, Quantity]:
    """Return the last number of each row of a table, by the words that come before it on its line.

    Fractions among those words are taken for other results, and whole numbers for sizes that name the row.
    The last number of all is also under "". A log with more than _MOST_ROWS rows is taken for a series of
    steps, and has only that one.
    """
    regex, rows = re.compile(pattern), dict[str, Quantity]()
    for line in filter(regex.search, read_lines(log)):
        for match in regex.finditer(line):
            start = match.start(_first_group(match))
            if (value := _number_in(match)) is not None:
                number = _NUMBER.search(line, start)
                unit = _UNIT.match(line, number.end()) if number else None
                is_time = _seconds_in(match) is not None
                rows[""] = Quantity(value, "s" if is_time else unit[1] if unit else "")
                if len(rows) <= _MOST_ROWS + 1:
                    rows[_label(line[:start]) or _label(line[match.end() :])] = rows[""]
    return rows if 2 < len(rows) <= _MOST_ROWS + 1 else {row: rows[row] for row in rows if not row}


def _label(text: str) -> str:
    return " ".join(_NO_NAME.sub(" ", text).split()).strip(" :=,")[-_LABEL_LENGTH:]


def _first_group(match: re.Match[str]) -> int:
    return next((index for index, group in enumerate(match.groups(), 1) if group is not None), 0)


def _number_in(match: re.Match[str]) -> float | None:
    number = _NUMBER.search(match[_first_group(match)].replace("\u2212", "-"))
    if number is None:
        return None
    if (seconds := _seconds_in(match)) is not None:
        return seconds
    digits = re.sub("[,_']", "", number[0]) if number["grouped"] else number[0].replace(",", ".")
    value = float(digits.lower().replace("d", "e"))
    return value if math.isfinite(value) else None


def _seconds_in(match: re.Match[str]) -> float | None:
    text = match[_first_group(match)]
    start = number.start() if (number := _NUMBER.search(text)) else 0
    time = _CLOCK.match(text, start) or _PARTS.match(text, start)
    if not time or not time[0]:
        return None
    return sum(float(part or 0) * unit for part, unit in zip(time.groups(), (3600, 60, 1), strict=True))
