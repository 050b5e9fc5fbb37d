"""The component search: the smallest sets of units that bring the failure.

A mix is the set of units taken from the bad side. Every call replays the whole search over the
tallies, and stops at the first question that they leave open.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations
from typing import Literal

import numpy as np

from bisect_rocm.search.evidence import Settings, Tally
from bisect_rocm.search.mixes import Mix, MixEvidence, Undecided
from bisect_rocm.search.model import Floats

# The share of the prior that goes to the likely units.
_LIKELY_SHARE = 0.9
# The prior odds that a set has 0, 1, 2 ... units.
_SIZES = (0.0, 0.48, 0.24, 0.26, 0.012, 0.004, 0.002, 0.002)
# Noise shows up as extra units and extra sets, which are rare in truth. So the doubt in a verdict
# that adds a unit counts this many times, and in one that adds a set, its square.
_SURPRISE = 4
# Unseparated units are also taken out in pairs, up to this many of them (15 pairs).
_MOST_TO_PAIR = 6


@dataclass(frozen=True)
class Culprits:
    """The result of the component search. Units are listed in the order that they were given in."""

    status: Literal["found", "inconclusive"]
    culprits: tuple[str, ...] = ()  # shown to matter
    unseparated: tuple[str, ...] = ()  # in a failing set, which is untestable without them
    sets: tuple[tuple[str, ...], ...] = ()  # the culprits (or the unseparated group) of each sufficient set
    confidence: float = 0.0
    forward: Mix = frozenset()  # good plus the first set, which failed
    reverse: Mix | None = None  # bad minus every set, which passed; None if untestable
    candidates: tuple[str, ...] = ()  # if inconclusive: the units not yet cleared


def select_mix(
    units: Sequence[str], tallies: Mapping[Mix, Tally], settings: Settings, likely: Collection[str] = ()
) -> Mix | None:
    """The mix to run once next, or None when the search is over. It may be the bad side, never the good."""
    try:
        _Search(units, tallies, settings, likely).run()
    except Undecided as question:
        return question.mix
    return None


def conclude_mixes(
    units: Sequence[str], tallies: Mapping[Mix, Tally], settings: Settings, likely: Collection[str] = ()
) -> Culprits:
    """Return the best answer that the runs so far support."""
    search = _Search(units, tallies, settings, likely)
    try:
        search.run()
    except Undecided:
        return search.result(finished=False)
    return search.result(finished=True)


class _Search:
    def __init__(
        self, units: Sequence[str], tallies: Mapping[Mix, Tally], settings: Settings, likely: Collection[str]
    ) -> None:
        self.units, self.settings, self.likely = units, settings, frozenset(likely)
        self.judge = MixEvidence(frozenset(units), tallies, settings)
        self.failing = frozenset(units)  # the smallest mix that fails, of the set being looked for
        self.sets: list[tuple[Mix, Mix]] = []  # (failing mix, those of its units shown to matter)
        self.reverse: Mix | None = None
        self.verdicts: dict[Mix, tuple[bool, float]] = {}  # what the answer rests on: (fails, surprise)

    def run(self) -> None:
        rest = frozenset(self.units)
        if not rest:
            raise Undecided(None)
        while True:  # `rest` fails, and shrinks every time
            self.failing = rest
            self._narrow()
            culprits = self._minimise()
            self.sets.append((self.failing, culprits))
            # Other units may need those that were swapped only to let a culprit load.
            remainder = rest - self.failing
            if culprits and self.judge.fails(remainder) is None:
                remainder = rest - culprits
            fails = self.judge.fails(remainder)
            if not fails:
                break
            rest = remainder
        if fails is not None:
            self.reverse = remainder
            self.verdicts[remainder] = False, 1
        doubts = self._doubts()
        if sum(doubts.values()) > 1 - self.settings.confidence:
            raise self.judge.ask(max(doubts, key=doubts.__getitem__))

    def _narrow(self) -> None:
        """Find the shortest failing prefix, keep its last unit, and repeat on those before it."""
        pool = self._ordered(self.failing)
        weights = self._weights(pool)
        kept: Mix = frozenset()
        streak = 0
        while pool:  # invariant: kept plus pool fails
            chain = list(accumulate(pool, lambda mix, unit: mix | {unit}, initial=kept))
            prior = _prefix_prior(weights[: len(pool)], len(kept))
            if streak > 1:
                prior[-1] += prior.sum()  # neighbours that only load together: expect one more
            first = self.judge.first_failing(chain, prior)
            self.failing = chain[first]
            if first == 0:
                return
            streak = streak + 1 if first == len(pool) else 0
            kept, pool = kept | {pool[first - 1]}, pool[: first - 1]

    def _weights(self, pool: Sequence[str]) -> Floats:
        likely = np.array([unit in self.likely for unit in pool], dtype=float)
        weights = _LIKELY_SHARE * likely / max(likely.sum(), 1) + (1 - _LIKELY_SHARE) / len(pool)
        return np.asarray(weights / weights.sum())

    def _minimise(self) -> Mix:
        """Shrink the failing set until nothing can be taken out. Returns the units shown to matter."""
        if not self.judge.fails(self.failing):
            raise self.judge.ask(self.failing)  # a chain was misled, and these runs will tell it so
        while True:
            mix = self.failing
            without = {unit: mix - {unit} for unit in self._ordered(mix)}
            if smaller := next(filter(self.judge.fails, without.values()), None):
                self.failing = smaller
                continue
            stuck = [unit for unit in without if self.judge.fails(without[unit]) is None]
            culprits = mix.difference(stuck)
            pairs = combinations(stuck, 2) if len(stuck) <= _MOST_TO_PAIR else ()
            if smaller := next(
                filter(self.judge.fails, [culprits, *map(mix.difference, pairs)] if stuck else []), None
            ):
                self.failing = smaller
                continue
            surprise = _SURPRISE if len(mix) > 1 else 1
            self.verdicts[mix] = True, surprise * len(mix) * (_SURPRISE**2 if self.sets else 1)
            self.verdicts.update((without[unit], (False, surprise)) for unit in without if unit in culprits)
            if culprits and self.judge.fails(culprits) is False:
                self.verdicts[culprits] = False, surprise
                return mix
            return culprits

    def _doubts(self) -> dict[Mix, float]:
        return {mix: self.judge.doubt(mix, fails) * odds for mix, (fails, odds) in self.verdicts.items()}

    def _ordered(self, mix: Mix) -> tuple[str, ...]:
        return tuple(unit for unit in self.units if unit in mix)

    def result(self, finished: bool) -> Culprits:
        sets = [culprits or mix for mix, culprits in self.sets]
        swapped = frozenset[str]().union(*(mix for mix, _ in self.sets))
        # Beside another set's culprits, a group left in `unseparated` would read as merely needed.
        culprits = frozenset[str]().union(*(sets if any(shown for _, shown in self.sets) else ()))
        return Culprits(
            status="found" if finished else "inconclusive",
            culprits=self._ordered(culprits),
            unseparated=self._ordered(swapped - culprits),
            sets=tuple(map(self._ordered, sets)),
            confidence=max(1 - sum(self._doubts().values()), 0.0) if self.sets else 0.0,
            forward=self.sets[0][0] if self.sets else self.failing,
            reverse=self.reverse,
            candidates=() if finished else self._ordered(swapped | self.failing),
        )


def _prefix_prior(weights: Floats, kept: int) -> Floats:
    """Give, for each length of prefix, the odds that it is the shortest to hold the rest of the set.

    If m more units are drawn by weight, all fall in a prefix of weight W with odds of
    C(kept + m, m) W^m; the binomial counts which of the draws were the kept ones.
    """
    reach = np.append(0, weights.cumsum())
    kept = min(kept, 4)  # beyond that, units are kept to make mixes load, and say little about the size
    within = sum(odds * math.comb(kept + m, m) * reach**m for m, odds in enumerate(_SIZES[kept:]))
    return np.diff(within, prepend=0.0)
