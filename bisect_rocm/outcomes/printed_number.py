"""Takes the number that --metric names out of a log."""

import math
import re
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
_LABEL_LENGTH = 100
_MOST_ROWS = 200


def last_number(log: Path, pattern: str) -> float | None:
    """Return the number in the last match: in its first group, or else the first one in the whole match.

    None if nothing matches or the number is not finite. `1,234` is 1234, and `1,5` is 1.5.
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


def numbers_by_row(log: Path, pattern: str) -> dict[str, float]:
    """Return the last number of each row of a table, by the words that come before it on its line.

    Fractions among those words are taken for other results, and whole numbers for sizes that name the row.
    A log with more than _MOST_ROWS rows is taken for a series of steps, and has none.
    """
    regex, rows = re.compile(pattern), {}
    for line in filter(regex.search, read_lines(log)):
        for match in regex.finditer(line):
            if (value := _number_in(match)) is not None:
                start = match.start(_first_group(match))
                label = " ".join(_NO_NAME.sub(" ", line[:start]).split()).strip(" :=,")[-_LABEL_LENGTH:]
                rows[label or " ".join(_NO_NAME.sub(" ", line[match.end() :]).split())[:_LABEL_LENGTH]] = (
                    value
                )
        if len(rows) > _MOST_ROWS:
            return {}
    return rows


def _first_group(match: re.Match[str]) -> int:
    return next((index for index, group in enumerate(match.groups(), 1) if group is not None), 0)


def _number_in(match: re.Match[str]) -> float | None:
    number = _NUMBER.search(match[_first_group(match)].replace("\u2212", "-"))
    if number is None:
        return None
    digits = re.sub("[,_']", "", number[0]) if number["grouped"] else number[0].replace(",", ".")
    value = float(digits.lower().replace("d", "e"))
    return value if math.isfinite(value) else None
