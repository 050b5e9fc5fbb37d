"""The estimate of what remains of a search, beside what the search then takes."""

import random
from dataclasses import replace
from statistics import median

import pytest

from bisect_rocm.search import Cost, Settings, Tally, select, select_mix
from bisect_rocm.search.forecast import forecast_boundary, forecast_mixes
from bisect_rocm.stages.outlook import release_outlook

SETTINGS = Settings()


def after(seen, fails):
    return Tally(seen.failures + fails, seen.passes + (not fails))


@pytest.mark.parametrize("rate", [1, 0.5])
def test_halfway_through_a_release_search_the_estimate_is_within_a_factor_of_two(rate):
    chance, ratios, hits = random.Random(1), [], 0
    for _ in range(9):
        first_bad, tallies, costs, states = chance.randrange(1, 12), [Tally()] * 12, [Cost(20)] * 12, []
        while (i := select(tallies, costs, SETTINGS)) is not None:
            states.append((list(tallies), list(costs)))
            tallies[i] = after(tallies[i], i >= first_bad and chance.random() < rate)
            costs[i] = replace(costs[i], fetch=0)
        suspects, forecast = forecast_boundary(*states[len(states) // 2], SETTINGS)
        hits += first_bad in suspects
        ratios.append(forecast.runs / (len(states) - len(states) // 2))
    assert 0.5 < median(ratios) < 2 and hits >= 7


def test_a_component_search_is_estimated_too():
    units, tallies, states = list("abcdefgh"), {frozenset(): Tally(0, 4), frozenset("abcdefgh"): Tally(4)}, []
    while (mix := select_mix(units, tallies, SETTINGS)) is not None:
        states.append(dict(tallies))
        tallies[mix] = after(tallies.get(mix, Tally()), "c" in mix)
    first, last = (forecast_mixes(units, states[i], SETTINGS, (), Cost(0, 10)) for i in (0, -1))
    assert list(first[0]) == units and 0.5 < first[1].runs / len(states) < 2
    assert (list(last[0]), last[1]) == (["c"], (1, 10))


@pytest.mark.parametrize(
    ("tested", "words"),
    [
        ({}, "Suspects left: 8 releases, from r1 to r8\nTo find the release: about 3 runs, 33 minutes"),
        ({4: Tally(1)}, "Suspects left: r1, r2, r3, r4\nTo find the release: about 2 runs, 22 minutes"),
    ],
)
def test_the_outlook_counts_the_downloads(tested, words):
    tallies = [({0: Tally(0, 1), 8: Tally(1)} | tested).get(i, Tally()) for i in range(9)]
    line = [f"r{i}" for i in range(9)]
    assert release_outlook(line, tallies, [Cost(600, 60)] * 9, Settings(deterministic=True), 1) == words


def test_one_failure_in_the_middle_halves_the_suspects():
    tallies = [{0: Tally(0, 1), 3: Tally(1), 7: Tally(1)}.get(i, Tally()) for i in range(8)]
    assert list(forecast_boundary(tallies, [Cost()] * 8, SETTINGS)[0]) == [1, 2, 3]


def test_a_bad_end_that_passes_has_no_suspects_yet():
    words = release_outlook(["a", "b"], [Tally(0, 1), Tally(0, 4)], [Cost(0, 30)] * 2, SETTINGS, 1)
    assert words == "To rule out a rare failure on b: 40 runs, 20 minutes"
