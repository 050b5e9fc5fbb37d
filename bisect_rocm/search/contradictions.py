"""Evidence that no single step explains: a position that fails more than a later one."""

from collections.abc import Sequence
from math import comb

from bisect_rocm.search.evidence import Tally

# Seven failures against six later passes come by chance once in C(13, 6) = 1,716.
_CHANCE = 1e-3


def find_relapse(tallies: Sequence[Tally]) -> int | None:
    """Return a position that fails clearly more often than a later one, if there is any."""
    worst, worst_rate = 0, 0.0
    for position, tally in enumerate(tallies):
        if not (tally.failures or tally.passes):
            continue
        earlier = tallies[worst]
        if worst_rate * tally.runs > tally.failures and _chance_of_split(earlier, tally) < _CHANCE:
            return worst
        # Two imagined passes keep one stray from outranking a position that failed many times.
        rate = tally.failures / (tally.runs + 2)
        if rate > worst_rate:
            worst, worst_rate = position, rate
    return None


def find_doubt(tallies: Sequence[Tally]) -> int | None:
    """Choose which to run again, of a position that only failed and a later one that only passed.

    Within 13 runs one of them changes its result, or the two show a relapse.
    """
    failed = [i for i, t in enumerate(tallies) if t.failures and not t.passes and not t.untestable]
    passed = [i for i, t in enumerate(tallies) if t.passes and not t.failures and not t.untestable]
    if not failed or not passed or failed[0] > passed[-1]:
        return None
    return min(failed[0], passed[-1], key=lambda i: tallies[i].runs)


def _chance_of_split(earlier: Tally, later: Tally) -> float:
    """Compute how often equal rates leave the later position so few failures (Fisher's exact test)."""
    failures = earlier.failures + later.failures
    ways = sum(comb(later.runs, k) * comb(earlier.runs, failures - k) for k in range(later.failures + 1))
    return ways / comb(earlier.runs + later.runs, failures)
