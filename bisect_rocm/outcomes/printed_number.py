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
    text = next((group for group in match.groups() if group is not None), match[0]).replace("\u2212", "-")
    number = _NUMBER.search(text)
    if number is None:
        return None
    digits = re.sub("[,_']", "", number[0]) if number["grouped"] else number[0].replace(",", ".")
    value = float(digits.lower().replace("d", "e"))
    return value if math.isfinite(value) else None
