"""Measure a metric release by release, where no one step holds much of its change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from bisect_rocm.journal.finding import Finding
from bisect_rocm.stages.bisect import tally
from bisect_rocm.stages.stage import Lab
from bisect_rocm.verdicts.judge import Judge

# A change is gradual if no step makes this share of it. Three equal steps are still steps, and four are not.
_STEP_SHARE = 0.3
# Releases that hold less than this share of the change between them are not worth their downloads.
_FLAT_SHARE = 0.05
_MOST_RELEASES = 24


def is_small_step(lab: Lab, judge: Judge, finding: Finding) -> bool:
    """Say whether the boundary holds too little of the change from end to end to explain it."""
    shares = _shares(lab, judge)
    good, bad = (shares.get(side.release) for side in finding.sides)
    return good is not None and bad is not None and bad - good < _STEP_SHARE


def measure_releases(lab: Lab, judge: Judge) -> Sequence[str] | None:
    """Halve each stretch over which the number moves. Give the first large step, if that turns one up."""
    line = lab.journal.began.good_to_bad
    while True:
        shares = _shares(lab, judge)
        stretches = [
            (shares[high] - shares[low], line[line.index(low) : line.index(high) + 1])
            for low, high in pairwise(shares)
        ]
        open_ones = [
            (abs(share), inner)
            for share, part in stretches
            if (inner := [r for r in part[1:-1] if not tally(lab, judge, lab.stack_of(r)).untestable])
        ]
        share, inner = max(open_ones, default=(0, []))
        if share < (_FLAT_SHARE if len(shares) < _MOST_RELEASES else _STEP_SHARE):
            return next((part for share, part in stretches if share >= _STEP_SHARE), None)
        stack = lab.stack_of(inner[len(inner) // 2])
        while not (seen := tally(lab, judge, stack)).runs and not seen.untestable:
            lab.run(stack, "release")


def gradual_finding(lab: Lab, judge: Judge, finding: Finding) -> Finding:
    """Widen a finding to all the releases over which the number moves."""
    shares, began = _shares(lab, judge), lab.journal.began
    last = next(release for release, share in shares.items() if share >= 1 - _FLAT_SHARE)
    before = list(shares)[: list(shares).index(last)]
    first = next(release for release in reversed(before) if shares[release] <= _FLAT_SHARE)
    good, bad = lab.stack_of(first), lab.stack_of(last)
    judge = judge.at_boundary(lab, good, bad)
    return replace(
        finding,
        status="range",
        reason=f"The change is gradual: no release makes as much as {_STEP_SHARE:.0%} of it.",
        target=judge.target,
        metric=judge.metric,
        levels={release: level for release in shares if (level := judge.level(lab, release)) is not None},
        last_good=None if began.seeks_fix else first,
        first_bad=None,
        first_fixed=None,
        suspects=began.suspects_between(first, last),
        confidence=None,
        rate=None,
        good_stack=good,
        bad_stack=bad,
    )


def _shares(lab: Lab, judge: Judge) -> dict[str, float]:
    """Say how far each measured release is along the way from the good end's level to the bad end's."""
    line = lab.journal.began.good_to_bad
    good, bad = judge.level(lab, line[0]), judge.level(lab, line[-1])
    if good is None or bad is None or good == bad:
        return {}
    levels = {release: judge.level(lab, release) for release in line}
    return {release: (level - good) / (bad - good) for release, level in levels.items() if level is not None}
