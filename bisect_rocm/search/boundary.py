"""The search for the first bad position. Position 0 is the good end, and the last is the bad end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bisect_rocm.search import model
from bisect_rocm.search.contradictions import find_doubt, find_relapse
from bisect_rocm.search.evidence import Cost, Settings, Tally
from bisect_rocm.search.model import Floats

BoundaryStatus = Literal["found", "range", "not_reproduced", "fails_on_good", "inconclusive"]

# The prior odds of "no boundary". They are high, so that the evidence must carry the confidence.
_NO_BOUNDARY = 0.5
# Downloads wait until its probability is below this: odds of 4 to 1 that the ends differ.
_ENDS_DIFFER = 0.2
# At 2% strays, a good end fails its first two runs in 1 hunt of 2,500, and three in 125,000.
_FAILURES_ON_GOOD = 3


@dataclass(frozen=True)
class Boundary:
    """What the runs say about the first bad position."""

    status: BoundaryStatus
    suspects: tuple[int, ...] = ()  # contiguous candidates for the first bad position
    confidence: float = 0.0
    rate: float | None = None  # the observed failure rate on the bad side
    ruled_out: float | None = None  # while the bad end has only passed: rates from this up are ruled out
    consistent: bool = True  # False if the failure also goes away again; the answer is then its first start


def select(tallies: Sequence[Tally], costs: Sequence[Cost], settings: Settings) -> int | None:
    """Return the position to run once next, or None when the search is over."""
    good, bad = tallies[0], tallies[-1]
    if any(end.untestable and not end.runs for end in (good, bad)):
        return None
    if not good.runs:
        return 0
    if not bad.failures:
        return None if bad.untestable or bad.passes >= settings.passes_to_clear else len(tallies) - 1
    if settings.deterministic:
        return _bisect(tallies, costs)
    if sum(t.failures for t in tallies) == 1:
        # Until it comes back, a lone failure may have been a stray, and nothing else is worth running.
        if _lone(tallies, settings):
            return None
        if bad.passes >= settings.passes_to_clear // 4 and not bad.untestable:
            return len(tallies) - 1
    relapse = find_relapse(tallies)
    if relapse is not None:
        tallies, costs = tallies[: relapse + 1], costs[: relapse + 1]
    if len(tallies) == 1 or any(t.runs >= settings.patience for t in tallies):
        return None
    return _probe(tallies, costs, settings)


def conclude(tallies: Sequence[Tally], settings: Settings) -> Boundary:
    """Return the best answer that the runs so far support."""
    good, bad = tallies[0], tallies[-1]
    if not good.runs or not bad.runs:
        return Boundary("inconclusive")
    if not bad.failures:
        # n passes have probability (1 - p)^n, which is 1 - confidence at this p.
        ruled_out = 1 - (1 - settings.confidence) ** (1 / bad.passes)
        if bad.passes < settings.passes_to_clear:
            return Boundary("inconclusive", ruled_out=ruled_out)
        return Boundary("not_reproduced", confidence=settings.confidence, ruled_out=ruled_out)
    if settings.deterministic:
        return _bisected(tallies)
    if _lone(tallies, settings):
        return Boundary("inconclusive", rate=_rate(tallies[-1:]))
    relapse = find_relapse(tallies)
    if relapse is None:
        return _weigh(tallies, settings)
    return replace(_weigh(tallies[: relapse + 1], settings), consistent=False)


def boundary_quantiles(tallies: Sequence[Tally], shares: Sequence[float]) -> list[int]:
    """Return, for each share, the position by which the boundary comes with that chance, if there is one."""
    total = _posterior(tallies).sum(axis=1)[1:].cumsum()
    return [1 + int(np.searchsorted(total, share * total[-1])) for share in shares]


def _lone(tallies: Sequence[Tally], settings: Settings) -> bool:
    """Say whether a failure is too rare to bisect: one, and then twice the passes that rule it out."""
    return sum(t.failures for t in tallies) == 1 and tallies[-1].passes >= 2 * settings.passes_to_clear


def _posterior(tallies: Sequence[Tally]) -> Floats:
    prior = np.tile(model.STEP_RATES / max(len(tallies) - 1, 1), (len(tallies), 1))
    prior[0] = _NO_BOUNDARY * model.ALIKE_RATES
    return model.posterior(model.counts_of(tallies), prior)


def _ruled_out(no_boundary: float, settings: Settings) -> bool:
    """Say whether "no boundary" is ruled out. Blaming a release wrongly gets a fifth of the risk."""
    return no_boundary <= (1 - settings.confidence) / 5


def _probe(tallies: Sequence[Tally], costs: Sequence[Cost], settings: Settings) -> int | None:
    joint = _posterior(tallies)
    mass = joint.sum(axis=1)
    if mass[0] >= max(settings.confidence, 1 - _ENDS_DIFFER):
        return 0 if tallies[0].failures < _FAILURES_ON_GOOD and not tallies[0].untestable else None

    # Only position b separates hypotheses b and b + 1, so a group starts after each testable position.
    testable = np.array([not t.untestable for t in tallies])
    starts = np.append(1, np.flatnonzero(testable[1:-1]) + 2)
    groups = np.add.reduceat(mass, starts)
    best = int(groups.argmax())
    if groups[best] >= settings.confidence and _ruled_out(mass[0], settings):
        before = int(starts[best]) - 1
        last = int(starts[best + 1]) - 1 if best + 1 < len(starts) else len(tallies) - 1
        if not tallies[before].passes and testable[before]:
            return before
        return find_doubt(tallies) if tallies[last].failures else last

    fetch = np.array([c.fetch for c in costs], dtype=float)
    worth = model.worth(joint, fetch, np.array([c.run for c in costs], dtype=float)) * _promise(tallies)
    if mass[0] > _ENDS_DIFFER and testable[0]:
        worth[1:-1] *= [t.runs > 0 for t in tallies[1:-1]]
    return int(worth.argmax()) if worth.max() > 0 else None


def _promise(tallies: Sequence[Tally]) -> Floats:
    """Return the chance that each position can be tested. Breakage comes in stretches."""
    broken = np.array([t.untestable for t in tallies])
    if not broken.any():
        return np.ones(len(tallies))
    index = np.arange(len(tallies), dtype=float)
    left = index - np.maximum.accumulate(np.where(broken, index, -np.inf))
    right = np.minimum.accumulate(np.where(broken, index, np.inf)[::-1])[::-1] - index
    chance = (1 - 0.6**left) * (1 - 0.6**right)
    return np.where([t.runs > 0 and not t.untestable for t in tallies], 1.0, chance)


def _weigh(tallies: Sequence[Tally], settings: Settings) -> Boundary:
    mass = _posterior(tallies).sum(axis=1)
    alike = float(mass[0])
    if alike >= settings.confidence and tallies[0].failures >= _FAILURES_ON_GOOD:
        return Boundary("fails_on_good", confidence=alike, rate=_rate(tallies))
    if alike > _ENDS_DIFFER or not any(t.passes for t in tallies):
        return Boundary("inconclusive", rate=_rate(tallies[-1:]))

    wanted = settings.confidence * (1 if 1 - alike >= settings.confidence else 1 - alike)
    first, last = _shortest_window(mass, wanted)
    # Inference alone clears nothing: the suspects reach from a real pass to a real failure.
    while first > 1 and not tallies[first - 1].passes:
        first -= 1
    while not tallies[last].failures:
        last += 1
    confidence = min(float(mass[first : last + 1].sum()), 1.0)
    status: BoundaryStatus = "range"
    if first == last:
        sure = confidence >= settings.confidence and _ruled_out(alike, settings)
        status = "found" if sure and tallies[first - 1].passes else "inconclusive"
    return Boundary(status, tuple(range(first, last + 1)), confidence, _rate(tallies[last:]))


def _shortest_window(mass: Floats, wanted: float) -> tuple[int, int]:
    """Return the fewest adjacent boundaries that hold `wanted`; of those, the likeliest."""
    total = mass.cumsum()
    ends = np.searchsorted(total, total[:-1] + wanted)
    windows = [
        (end - i, total[i] - total[end], i + 1, int(end)) for i, end in enumerate(ends) if end < len(mass)
    ]
    return min(windows)[2:] if windows else (1, len(mass) - 1)


def _rate(tallies: Sequence[Tally]) -> float:
    return sum(t.failures for t in tallies) / sum(t.runs for t in tallies)


def _bracket(tallies: Sequence[Tally]) -> tuple[int, int]:
    """Return the first position that failed, after the last one before it that passed."""
    high = next(i for i, t in enumerate(tallies) if t.failures)
    return max((i for i in range(high) if tallies[i].passes), default=0), high


def _bisect(tallies: Sequence[Tally], costs: Sequence[Cost]) -> int | None:
    low, high = _bracket(tallies)
    probes = [i for i in range(low + 1, high) if not tallies[i].untestable]
    if not probes:
        return None
    # k probes make k + 1 groups, and r runs can tell 2^r apart. Costs may use only the slack.
    left = math.ceil(math.log2(len(tallies) - 1)) - sum(t.runs > 0 for t in tallies[1:-1])
    most = 2 ** (max(left, len(probes).bit_length()) - 1)
    allowed = [i for rank, i in enumerate(probes) if max(rank + 1, len(probes) - rank) <= most]
    bits = model.entropy((np.array(allowed, dtype=float) - low) / (high - low))
    seconds = np.array([max(costs[i].fetch + costs[i].run, 1e-9) for i in allowed])
    return allowed[int((bits * _promise(tallies)[allowed] / seconds).argmax())]


def _bisected(tallies: Sequence[Tally]) -> Boundary:
    low, high = _bracket(tallies)
    consistent = not any(t.passes for t in tallies[high:])
    suspects = tuple(range(low + 1, high + 1))
    status: BoundaryStatus = "fails_on_good" if high == 0 else "found" if len(suspects) == 1 else "range"
    return Boundary(status, suspects, 1.0, _rate(tallies[high:]), consistent=consistent)
