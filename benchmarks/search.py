"""The product's search beside git bisect, bisection with retries, git-bayesect and ddmin.

    python -m benchmarks.search --seed 1

Exits 1 if a target is missed. docs/search.md says what is charged.
"""

import argparse
import math
import random
import sys
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from benchmarks.parts.tool import print_table
from bisect_rocm.search import Cost, Settings, Tally, conclude, conclude_mixes, select, select_mix

RELEASES = 32  # candidates for the first bad release: positions 1 to 32. Position 0 is the good end.
FIRST_USE = 20
UNITS = tuple(f"unit{i}" for i in range(64))
PEER_CONFIDENCE = 0.95  # git-bayesect's default, and what the retries are sized for
PEER_RUN_LIMIT = 2000


@dataclass(frozen=True)
class Row:
    name: str
    rate: float
    least_right: float
    most_cost: float  # as a multiple of the baseline's
    baseline: str = "git-bayesect"
    stray: float = 0.0
    cached: int = 0


ROWS = (
    Row("1.0", 1.0, 0.995, 0.97),
    Row("0.5", 0.5, 0.985, 0.50),
    Row("0.2", 0.2, 0.96, 0.48),
    Row("0.5, 2% strays", 0.5, 0.985, 0.50, stray=0.02),
    Row("0.5, 8 cached", 0.5, 0.985, 0.95, baseline="retries", cached=8),
)
MOST_MIXES = {1: 9, 2: 16, 3: 22}


class History:
    """One hidden regression. The nth run of a release has the same result for every policy.

    Every policy starts alike: both ends have been fetched and run once, free of charge.
    """

    def __init__(self, row: Row, seed: str) -> None:
        chance = random.Random(seed)
        self.row = row
        self.first_bad = chance.randint(1, RELEASES)
        self.at_hand = {0, RELEASES, *chance.sample(range(1, RELEASES + 1), row.cached)}
        self._seed = seed
        self._dice: dict[int, random.Random] = {}
        self.runs = self.cost = 0
        self.ends = {end: self._fails(end) for end in (0, RELEASES)}

    def run(self, position: int) -> bool:
        self.runs += 1
        self.cost += 1 + (0 if position in self.at_hand else FIRST_USE)
        self.at_hand.add(position)
        return self._fails(position)

    def _fails(self, position: int) -> bool:
        if position not in self._dice:
            self._dice[position] = random.Random(f"{self._seed}:{position}")
        return self._dice[position].random() < (
            self.row.rate if position >= self.first_bad else self.row.stray
        )


def counted(tally: Tally, failed: bool) -> Tally:
    return replace(tally, failures=tally.failures + failed, passes=tally.passes + (not failed))


def ours(history: History) -> int | None:
    settings = Settings()
    tallies = [Tally()] * (RELEASES + 1)
    for end, failed in history.ends.items():
        tallies[end] = counted(Tally(), failed)
    costs = [Cost(0 if i in history.at_hand else FIRST_USE) for i in range(RELEASES + 1)]
    while (position := select(tallies, costs, settings)) is not None:
        tallies[position] = counted(tallies[position], history.run(position))
        costs[position] = Cost()
    boundary = conclude(tallies, settings)
    return boundary.suspects[0] if boundary.status == "found" else None


def git_bisect(history: History, tries: int = 1) -> int:
    good, bad = 0, RELEASES
    while bad - good > 1:
        middle = (good + bad) // 2
        failed = any(history.run(middle) for _ in range(tries))
        good, bad = (good, middle) if failed else (middle, bad)
    return bad


def retries(history: History) -> int:
    """Told the rate. Half of the steps are on a bad release, which slips by with chance (1 - p)^k."""
    tries = 1
    while (1 - (1 - history.row.rate) ** tries / 2) ** math.log2(RELEASES) < PEER_CONFIDENCE:
        tries += 1
    return git_bisect(history, tries)


def bayesect(history: History, *, primed: bool = False) -> int:
    """As `git bayesect run` goes. If `primed`, the results of the ends' first runs are entered before it."""
    from git_bayesect import Bisector

    bisector = Bisector([1.0] * (RELEASES + 1))  # its index 0 is the newest
    if primed:
        for end, failed in history.ends.items():
            bisector.record(RELEASES - end, failed)
    while bisector.distribution.max() < PEER_CONFIDENCE and history.runs < PEER_RUN_LIMIT:
        index = bisector.select()
        bisector.record(index, history.run(RELEASES - index))
    return RELEASES - int(bisector.distribution.argmax())


Policy = Callable[[History], int | None]
POLICIES: dict[str, Policy] = {
    "git bisect": git_bisect,
    "retries": retries,
    "git-bayesect": bayesect,
    "git-bayesect, primed": partial(bayesect, primed=True),
    "bisect-rocm": ours,
}


class Score(NamedTuple):
    right: float
    runs: float
    cost: float


def trial(policy: Policy, row: Row, seed: str) -> Score:
    history = History(row, seed)
    return Score(policy(history) == history.first_bad, history.runs, history.cost)


def our_mixes(guilty: frozenset[str]) -> Score:
    """Its cost is the number of mixes."""
    settings = Settings()
    tallies = {frozenset[str](): Tally(passes=1), frozenset(UNITS): Tally(failures=1)}
    while (mix := select_mix(UNITS, tallies, settings)) is not None:
        tallies[mix] = counted(tallies.get(mix, Tally()), guilty <= mix)
    answer = conclude_mixes(UNITS, tallies, settings)
    right = answer.status == "found" and set(answer.culprits) == guilty
    return Score(right, sum(t.runs for t in tallies.values()) - 2, len(tallies) - 2)


def ddmin(guilty: frozenset[str]) -> Score:
    """Its cheapest form for this task: it only leaves parts out, and runs no mix twice."""
    tried = set[frozenset[str]]()
    parts, start = [UNITS], 0
    while True:
        for step in range(len(parts) if len(parts) > 1 else 0):
            index = (start + step) % len(parts)
            rest = parts[:index] + parts[index + 1 :]
            mix = frozenset[str]().union(*rest)
            tried.add(mix)
            if guilty <= mix:
                parts, start = rest, index
                break
        else:
            if all(len(part) == 1 for part in parts):
                return Score(frozenset[str]().union(*parts) == guilty, len(tried), len(tried))
            cuts = [(part, (0, len(part) // 2, len(part))) for part in parts]
            parts, start = [part[a:b] for part, at in cuts for a, b in pairwise(at) if a < b], 2 * start


def mean_score(pool: Executor, play: Callable[..., Score], cases: list) -> Score:
    return Score(*map(fmean, zip(*pool.map(play, cases, chunksize=25), strict=True)))


def release_table(pool: Executor, seed: int, trials: int) -> bool:
    peers = [name for name in POLICIES if name not in ("git bisect", "bisect-rocm")]
    figures, ratios = [], []
    for row in ROWS:
        seeds = [f"{seed}:{row.name}:{number}" for number in range(trials)]
        scores = {name: mean_score(pool, partial(trial, each, row), seeds) for name, each in POLICIES.items()}
        own = scores["bisect-rocm"]
        ratio = {name: round(own.cost / scores[name].cost, 2) for name in peers}  # as the targets are stated
        met = own.right >= row.least_right and ratio[row.baseline] <= row.most_cost
        target = f"{row.least_right:.1%} right, {row.most_cost:.2f} x {row.baseline}"
        figures.append([row.name, *("{:.1%} / {:.1f} / {:.0f}".format(*score) for score in scores.values())])
        ratios.append([row.name, *(f"{ratio[name]:.2f}" for name in peers), target, verdict(met)])
    print_table(["Failure rate", *POLICIES], figures)
    print()
    print_table(["Failure rate", *(f"Cost over {name}" for name in peers), "Target", ""], ratios)
    return all(cells[-1] == "met" for cells in ratios)


def component_table(pool: Executor, seed: int, trials: int) -> bool:
    rows = []
    for size, most in MOST_MIXES.items():
        chance = random.Random(f"{seed}:{size}")
        # Without noise, a quarter of the trials is enough.
        cases = [frozenset(chance.sample(UNITS, size)) for _ in range(math.ceil(trials / 4))]
        peer, own = (mean_score(pool, play, cases) for play in (ddmin, our_mixes))
        cells = [f"{score.right:.1%} / {score.cost:.1f} / {score.runs:.1f}" for score in (peer, own)]
        met = own.right == 1 and own.cost <= most
        rows.append([str(size), *cells, f"{own.cost / peer.cost:.2f}", f"{most} mixes", verdict(met)])
    print()
    print_table(
        [f"Culprits among {len(UNITS)}", "ddmin", "bisect-rocm", "Ratio of mixes", "Target", ""], rows
    )
    return all(cells[-1] == "met" for cells in rows)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare the search with its peers.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trials", type=int, default=1000, help="a row; the targets are set for 1000")
    args = parser.parse_args()
    if args.trials < 1:
        parser.error("--trials must be at least 1")
    try:
        import git_bayesect  # noqa: F401
    except ImportError:
        parser.error("git-bayesect is missing. Install it with: pip install -e '.[bench]'")
    with ProcessPoolExecutor() as pool:
        met = [table(pool, args.seed, args.trials) for table in (release_table, component_table)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
