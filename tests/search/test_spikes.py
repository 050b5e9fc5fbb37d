"""Numbers that are off in only some of the runs."""

import random

import pytest

from bisect_rocm.search import Settings, compare
from bisect_rocm.search.spikes import compare_spikes


def learn(good_rate, bad_rate, seed):
    chance, good, bad = random.Random(seed), [], []
    while True:
        levels = compare_spikes(good, bad, compare(good, bad, Settings()), Settings())
        if levels.status in ("same", "differ"):
            return levels, len(good) + len(bad)
        values, rate = (good, good_rate) if levels.status == "more_good" else (bad, bad_rate)
        values.append(chance.gauss(100, 0.5) * (3 if chance.random() < rate else 1))


@pytest.mark.parametrize("rate", [0.3, 0.45])
def test_spikes_at_the_bad_end_are_found_at_their_own_level(rate):
    found = [learn(0, rate, seed)[0] for seed in range(40)]
    assert sum(each.status == "differ" and 290 < each.bad < 310 and each.repeats == 1 for each in found) >= 38


@pytest.mark.parametrize("rate", [0, 0.05, 0.2])
def test_spikes_at_both_ends_are_no_difference(rate):
    results = [learn(rate, rate, seed) for seed in range(40)]
    assert sum(levels.status == "differ" for levels, _ in results) <= 1
    assert rate or max(runs for _, runs in results) <= 20
