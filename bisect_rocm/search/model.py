"""The Bayesian engine: where along a chain of stacks does the failure start?

Hypothesis b says that positions b and later fail at a rate p, and earlier ones at a stray rate e.
So hypothesis 0 is "every position fails alike". Both rates are unknown, and live on a small grid.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bisect_rocm.search.evidence import Tally

Floats = NDArray[np.float64]

# Rate: prior weight. The top rate is short of 1 so that no evidence has probability zero.
_RATES = {
    0.999: 0.30, 0.85: 0.09, 0.65: 0.13, 0.48: 0.20, 0.33: 0.13, 0.21: 0.10, 0.12: 0.04, 0.05: 0.01,
}  # fmt: skip
_STRAYS = {0.0005: 0.55, 0.02: 0.44, 0.08: 0.008, 0.3: 0.002}
# A step multiplies the rate by at least this. Anything less is "alike".
_LEAST_STEP = 2.9
# Rates when there is no step. The lowest two are "fails nowhere", but for strays.
_ALIKE = {**_RATES, 0.999: 0.15, 0.015: 0.02, 0.002: 0.02}

_STATES = [(p, e, wp * we) for p, wp in _RATES.items() for e, we in _STRAYS.items() if p >= _LEAST_STEP * e]
_STEPS = len(_STATES)
_STATES += [(p, p, weight) for p, weight in _ALIKE.items()]
_RATE, _STRAY, _WEIGHT = np.array(_STATES).T
_IS_STEP = np.arange(len(_STATES)) < _STEPS
STEP_RATES: Floats = _WEIGHT * _IS_STEP / _WEIGHT[_IS_STEP].sum()
ALIKE_RATES: Floats = _WEIGHT * ~_IS_STEP / _WEIGHT[~_IS_STEP].sum()

# (failures, passes) @ these gives the log likelihood in each state.
_LOG_BAD = np.log([_RATE, 1 - _RATE])
_LOG_GOOD = np.log([_STRAY, 1 - _STRAY])

# A move is "run up to m times, and stop at the first failure". Scoring single runs would charge a
# whole download to one run, and so wear out the stacks at hand before fetching another.
_BATCHES = np.array([1, 2, 3, 5, 8, 13, 21, 34])
_HIT_BAD = 1 - (1 - _RATE[:, None]) ** _BATCHES
_HIT_GOOD = 1 - (1 - _STRAY[:, None]) ** _BATCHES
_MOVES = np.hstack([_HIT_BAD, _HIT_GOOD, _HIT_BAD / _RATE[:, None], _HIT_GOOD / _STRAY[:, None]])
# A download goes on paying after its batch, and most are needed sooner or later anyway.
_FETCH_SHARE = 0.3
_TINY = 1e-300


def counts_of(tallies: Sequence[Tally]) -> Floats:
    """Make one row of (failures, passes) for each position."""
    return np.array([[t.failures for t in tallies], [t.passes for t in tallies]], dtype=float).T


def learn_rates(bad: Floats, good: Floats) -> Floats:
    """Return the weights of the states, after (failures, passes) on stacks known to be bad and good."""
    return _normalised(np.log(STEP_RATES + _TINY) + bad @ _LOG_BAD + good @ _LOG_GOOD) * _IS_STEP


def posterior(counts: Floats, prior: Floats) -> Floats:
    """Compute P(hypothesis, state) from the counts. `prior` has that shape, and need not sum to 1."""
    before = counts.cumsum(axis=0) - counts
    log = before @ _LOG_GOOD + (counts.sum(axis=0) - before) @ _LOG_BAD
    return _normalised(np.where(prior > 0, log + np.log(prior + _TINY), -np.inf))


def worth(joint: Floats, fetch: Floats, run: Floats) -> Floats:
    """Compute, for each position, the information about the hypothesis per second of its best move."""
    mass = joint.sum(axis=1)[:, None]
    moves = (joint @ _MOVES).reshape(len(joint), 4, -1)
    hits = moves[:, :2]
    noise = mass[:, None] * entropy(hits / (mass[:, None] + _TINY))
    # Along axis 1: chance of a failure, runs and entropy, each if the position is bad and if good.
    terms = np.concatenate([moves, noise], axis=1).cumsum(axis=0)
    # Position x is bad under hypotheses 0..x, and good under the rest.
    mixed = terms[:, 0::2] + terms[-1, 1::2] - terms[:, 1::2]
    bits = np.maximum(entropy(mixed[:, 0]) - mixed[:, 2], 0)
    seconds = _FETCH_SHARE * fetch[:, None] + run[:, None] * mixed[:, 1]
    best: Floats = (bits / np.maximum(seconds, 1e-9)).max(axis=1)
    return best


def entropy(chance: Floats) -> Floats:
    chance = np.minimum(np.maximum(chance, 1e-15), 1 - 1e-15)
    bits: Floats = -chance * np.log2(chance) - (1 - chance) * np.log2(1 - chance)
    return bits


def _normalised(log: Floats) -> Floats:
    weights: Floats = np.exp(log - log.max())
    return weights / float(weights.sum())
