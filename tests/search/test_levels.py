import math
import random
from statistics import fmean, median

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.search import Settings, compare

DEFAULT = Settings()


def learn(good, bad, noise, seed=0, settings=DEFAULT, warm_up=1.0):
    chance = random.Random(seed)
    goods, bads = [], []
    while (levels := compare(goods, bads, settings)).status.startswith("more"):
        if levels.status == "more_good":
            goods.append(chance.gauss(good, noise) * (1 if goods else warm_up))
        else:
            bads.append(chance.gauss(bad, noise))
    return levels, len(goods) + len(bads)


@pytest.mark.parametrize(("bad", "warm_up", "most_runs"), [(105, 1, 11), (95, 1, 11), (105, 3, 16)])
def test_a_five_percent_step_under_one_percent_noise(bad, warm_up, most_runs):
    results = [learn(100, bad, 1, seed, warm_up=warm_up) for seed in range(100)]
    for levels, _ in results:
        assert levels.status == "differ"
        assert min(bad, 100) < levels.threshold < max(bad, 100)
        assert levels.noise < 2.5
    assert fmean(runs for _, runs in results) <= most_runs


def test_more_noise_gives_more_repeats_which_keep_verdicts_right():
    chance = random.Random(1)
    repeats = []
    for noise in (0.5, 2, 3):
        learnt = [learn(100, 105, noise, seed)[0] for seed in range(40)]
        verdicts = [
            median(chance.gauss(105, noise) for _ in range(levels.repeats)) > levels.threshold
            for levels in learnt * 10
        ]
        assert fmean(verdicts) > 0.9
        repeats.append(fmean(levels.repeats for levels in learnt))
    assert 1 == repeats[0] < repeats[1] < repeats[2]


@pytest.mark.parametrize(("noise", "warm_up"), [(1, 1), (10, 1), (3, 3)])
def test_equal_ends_are_the_same_within_80_runs(noise, warm_up):
    results = [learn(100, 100, noise, seed, warm_up=warm_up) for seed in range(60)]
    assert sum(levels.status != "same" for levels, _ in results) <= 1
    assert max(runs for _, runs in results) <= 80


@pytest.mark.parametrize(
    ("good", "bad", "status"),
    [(100, 105, "differ"), (0, 3, "differ"), (-5, -4, "differ"), (100, 100.5, "differ"), (0, 0, "same")],
)
def test_zero_noise(good, bad, status):
    levels, runs = learn(good, bad, 0)
    assert (levels.status, levels.good, levels.bad, levels.repeats) == (status, good, bad, 1)
    assert runs <= 10
    once, runs = learn(good, bad, 0, settings=Settings(deterministic=True))
    assert (once.status, once.repeats, runs) == (status, 1, 10 if bad == 100.5 else 2)


def test_a_coarse_timer_is_not_taken_for_zero_noise():
    assert compare([10, 10, 10], [11, 11, 11], DEFAULT).status == "more_good"


def test_later_values_do_not_move_the_threshold():
    good, bad = [100, 101, 99], [150, 151, 149]
    assert compare(good, bad, DEFAULT).threshold == 125
    assert compare([*good, 120], [*bad, 170, 180], DEFAULT) == compare(good, bad, DEFAULT)


def test_a_value_that_is_no_number_is_refused():
    with pytest.raises(UsageError, match="NaN"):
        compare([1.0], [math.nan], DEFAULT)
