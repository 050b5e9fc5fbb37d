"""Estimate what remains of a search, by playing it to its end against a typical answer."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from bisect_rocm.search.boundary import boundary_quantiles, conclude, select
from bisect_rocm.search.culprits import conclude_mixes, select_mix
from bisect_rocm.search.evidence import Cost, Settings, Tally
from bisect_rocm.search.mixes import Mix

_Key = TypeVar("_Key", bound=Hashable)
# A forecast is made before every run, so it must stay cheap. One that gets this far is a lower bound.
MOST_RUNS = 100
# Suspects are shown with a chance of 90%. At 99%, the first runs would seem to clear none.
_QUANTILES = (0.05, 0.5, 0.95)


class Forecast(NamedTuple):
    """The runs that a search still needs, and their seconds with the downloads."""

    runs: int
    seconds: float


def forecast_boundary(
    tallies: Sequence[Tally], costs: Sequence[Cost], settings: Settings
) -> tuple[Sequence[int], Forecast]:
    """Give the suspects, and what remains if the first bad position is a typical one."""
    positions = range(len(tallies))
    low, first_bad, high = boundary_quantiles(tallies, _QUANTILES)
    certain = conclude(tallies, settings).suspects if settings.deterministic else ()
    suspects = certain or range(low, high + 1)

    def choose(seen: Mapping[int, Tally]) -> int | None:
        unpaid = [replace(costs[i], fetch=0) if seen[i].runs else costs[i] for i in positions]
        return select([seen[i] for i in positions], unpaid, settings)

    return suspects, _play(dict(enumerate(tallies)), choose, lambda i: i >= first_bad, costs.__getitem__)


def forecast_mixes(
    units: Sequence[str],
    tallies: Mapping[Mix, Tally],
    settings: Settings,
    likely: Collection[str],
    cost: Cost,
) -> tuple[Sequence[str], Forecast]:
    """Give the units that are not cleared, and what remains if one of the likely ones is guilty."""
    found = conclude_mixes(units, tallies, settings, likely)
    suspects = found.candidates or units
    likeliest = [unit for unit in suspects if unit in likely] or suspects
    sets = found.sets or [(likeliest[len(likeliest) // 2],)]
    return suspects, _play(
        dict(tallies),
        lambda seen: select_mix(units, seen, settings, likely),
        lambda mix: any(map(mix.issuperset, sets)),
        lambda _: cost,
    )


def _play(
    tallies: dict[_Key, Tally],
    choose: Callable[[Mapping[_Key, Tally]], _Key | None],
    is_bad: Callable[[_Key], bool],
    cost: Callable[[_Key], Cost],
) -> Forecast:
    on_bad = [seen for key, seen in tallies.items() if is_bad(key)]
    rate = (sum(seen.failures for seen in on_bad) + 1) / (sum(seen.runs for seen in on_bad) + 1)
    runs, seconds = 0, 0.0
    while runs < MOST_RUNS and (key := choose(tallies)) is not None:
        seen = tallies.get(key, Tally())
        # Failures come evenly at the rate so far, so that the same evidence gives the same forecast.
        fails = is_bad(key) and seen.failures + 0.5 <= rate * (seen.runs + 1)
        tallies[key] = Tally(seen.failures + fails, seen.passes + (not fails))
        runs, seconds = runs + 1, seconds + cost(key).run + (0 if seen.runs else cost(key).fetch)
    return Forecast(runs, seconds)
