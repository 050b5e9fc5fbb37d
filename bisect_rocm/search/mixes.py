"""The two questions that the component search asks of its evidence.

Does this mix fail? Which is the first to fail in this chain of growing mixes? Each is either
answered from the tallies, or raises Undecided with the mix to run.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from bisect_rocm.search import model
from bisect_rocm.search.evidence import Settings, Tally
from bisect_rocm.search.model import Floats

Mix = frozenset[str]

# A chain only proposes: the set that comes of it is checked directly, at the full confidence.
_CHAIN_CONFIDENCE = 0.9
# A new mix is composed, probed and starts with empty kernel caches. In runs, as model.worth plans.
_NEW_MIX = 20.0
_UNTRIED = Tally()


class Undecided(Exception):
    """More evidence is needed. `mix` is None if no run can give it."""

    def __init__(self, mix: Mix | None) -> None:
        self.mix = mix


class MixEvidence:
    """Answers questions in a fixed order, each with the rates learnt from the answers before it.

    No answer rests on a later one, so an answer changes only when a mix that it rests on is run
    again. That is what keeps a search that is replayed from scratch on one course.
    """

    def __init__(self, everything: Mix, tallies: Mapping[Mix, Tally], settings: Settings) -> None:
        self._everything = everything
        self._tallies = tallies
        self._settings = settings
        self._ends = {frozenset[str](): False, everything: True}
        self._known = dict(self._ends)

    def fails(self, mix: Mix) -> bool | None:
        """Say whether the mix shows the failure; None if it is untestable."""
        chance = self._chance(mix)
        if max(chance, 1 - chance) < max(self._settings.confidence, _CHAIN_CONFIDENCE):
            if self._tally(mix).untestable:
                return None
            raise self.ask(mix)
        self._known[mix] = chance > 0.5
        return chance > 0.5

    def doubt(self, mix: Mix, fails: bool) -> float:
        """Return the chance that this verdict is wrong."""
        return 1 - self._chance(mix) if fails else self._chance(mix)

    def ask(self, mix: Mix) -> Undecided:
        tally = self._tally(mix)
        if tally.untestable or tally.runs >= self._settings.patience:
            return Undecided(None)
        # Passes say little until the rate is known, and only a mix that fails can teach it.
        taught = sum(t.runs for t in self._tallies.values() if t.failures)
        if 0 < 2 * taught < tally.passes and not self._tally(self._everything).untestable:
            return Undecided(self._everything)
        return Undecided(mix)

    def first_failing(self, chain: Sequence[Mix], prior: Floats) -> int:
        """Return the index of the first mix that is seen to fail. The last one is known to.

        The search goes on above an untestable mix. That keeps more units, never fewer.
        """
        start, stop = 0, len(chain)
        for index, mix in enumerate(chain[:-1]):
            if not mix or self._tally(mix).untestable:
                if self.fails(mix):
                    stop = index + 1
                    break
                start = index + 1
        chain, prior = chain[start:stop], prior[start:stop]
        first = self._bisect(chain, prior) if self._settings.deterministic else self._weigh(chain, prior)
        self._known.update((mix, i >= first) for i, mix in enumerate(chain) if mix in self._tallies)
        return start + first

    def _bisect(self, chain: Sequence[Mix], prior: Floats) -> int:
        high = next((i for i, mix in enumerate(chain) if self._tally(mix).failures), len(chain) - 1)
        low = max((i + 1 for i in range(high) if self._tally(chain[i]).passes), default=0)
        if low == high:
            return high
        total = prior[low : high + 1].cumsum()
        raise self.ask(chain[low + int(np.abs(total[:-1] - total[-1] / 2).argmin())])

    def _weigh(self, chain: Sequence[Mix], prior: Floats) -> int:
        tallies = [self._tally(mix) for mix in chain]
        counts = model.counts_of(tallies)
        joint = model.posterior(counts, np.outer(prior, self._rates(set(chain))))
        mass = joint.sum(axis=1)
        first = int(mass.argmax())
        if mass[first] >= _CHAIN_CONFIDENCE:
            if first < len(chain) - 1 and not tallies[first].failures:
                raise self.ask(chain[first])
            return first
        worth = model.worth(joint, np.where(counts.any(axis=1), 0, _NEW_MIX), np.ones(len(chain)))
        raise self.ask(chain[int(worth[:-1].argmax())])

    def _chance(self, mix: Mix) -> float:
        """Return the chance that the mix is bad, from even odds and its own runs."""
        if mix in self._ends:
            return float(self._ends[mix])
        tally = self._tally(mix)
        if not tally.runs:
            return 0.5
        if self._settings.deterministic:
            return float(tally.failures > 0)
        # In a chain of this mix and an untried one, hypothesis 0 is that this mix is bad.
        prior = np.tile(self._rates({mix}), (2, 1))
        return float(model.posterior(model.counts_of([tally, _UNTRIED]), prior)[0].sum())

    def _rates(self, leave_out: Collection[Mix]) -> Floats:
        bad, good = (
            [self._tally(mix) for mix, fails in self._known.items() if fails is side and mix not in leave_out]
            for side in (True, False)
        )
        return model.learn_rates(model.counts_of(bad).sum(axis=0), model.counts_of(good).sum(axis=0))

    def _tally(self, mix: Mix) -> Tally:
        return self._tallies.get(mix, _UNTRIED)
