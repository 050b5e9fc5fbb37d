"""Word what remains of a search, for the live display."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from bisect_rocm.quantities import show_count
from bisect_rocm.search import Cost, Settings, Tally
from bisect_rocm.search.forecast import MOST_RUNS, Forecast, forecast_boundary, forecast_mixes
from bisect_rocm.search.mixes import Mix

_MOST_NAMED = 4


def release_outlook(
    line: Sequence[str],
    tallies: Sequence[Tally],
    costs: Sequence[Cost],
    settings: Settings,
    repeats: int,
    sought: str = "release",
) -> str:
    """Describe a search among releases or commits, in which `repeats` runs make one failure or pass."""
    if (passes := tallies[-1].passes) and not tallies[-1].failures:
        runs = max(settings.passes_to_clear - passes, 1) * repeats
        time = _time(runs * costs[-1].run)
        return f"To rule out a rare failure on {line[-1]}: {show_count(runs, 'run')}, {time}"
    positions, forecast = forecast_boundary(tallies, costs, settings)
    names = [line[position] for position in positions]
    many = f"{len(names)} {sought}s, from {names[0]} to {names[-1]}"
    return _worded(names, many, sought, forecast, repeats, costs[-1])


def component_outlook(
    groups: Sequence[str],
    tallies: Mapping[Mix, Tally],
    likely: Collection[str],
    cost: Cost,
    settings: Settings,
    repeats: int,
) -> str:
    """Describe a search among components."""
    names, forecast = forecast_mixes(groups, tallies, settings, likely, cost)
    return _worded(names, f"{len(names)} components", "component", forecast, repeats, cost)


def _worded(
    names: Sequence[str], many: str, sought: str, forecast: Forecast, repeats: int, cost: Cost
) -> str:
    runs = max(forecast.runs, 1) * repeats
    time = _time(forecast.seconds + (runs - forecast.runs) * cost.run)
    return (
        f"Suspects left: {', '.join(names) if len(names) <= _MOST_NAMED else many}\n"
        f"To find the {sought}: {'over' if forecast.runs == MOST_RUNS else 'about'} "
        f"{show_count(runs, 'run')}, {time}"
    )


def _time(seconds: float) -> str:
    return show_count(minutes, "minute") if (minutes := round(seconds / 60)) else "under a minute"
