"""How far through the good end's output a run got."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bisect_rocm.outcomes.reader import read_lines
from bisect_rocm.outcomes.signature import shape_of

# Lines compared from each log: at about 200 bytes of index a line, at most 40 MB.
# Two runs that both get further than this reach equally far.
_LIMIT = 200_000


def reached(log: Path, good_log: Path) -> int:
    """Count the good end's lines that this run printed too, in their order.

    Matches are counted, rather than the place of the last one, so that a closing line which even a failed
    run prints is worth one line and not the whole log.
    """
    places: dict[int, list[int]] = {}
    for place, shape in enumerate(_shapes(good_log)):
        places.setdefault(shape, []).append(place)

    # Pair the k-th line of a shape with the k-th of the good log, then take the longest rising chain.
    used: Counter[int] = Counter()
    chain: list[int] = []
    for shape in _shapes(log):
        options = places.get(shape, [])
        if used[shape] < len(options):
            place = options[used[shape]]
            used[shape] += 1
            index = bisect_left(chain, place)
            chain[index : index + 1] = [place]
    return len(chain)


def first_lines(log: Path) -> Iterator[str]:
    """Give as many lines of a log as are compared."""
    return islice(read_lines(log), _LIMIT)


def _shapes(log: Path) -> Iterator[int]:
    return map(hash, filter(None, map(shape_of, first_lines(log))))
