"""Locate the other steps of a number that worsens more than once."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from bisect_rocm.journal.finding import Finding, Transition
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.outcomes import Outcome
from bisect_rocm.stages.bisect import bracket
from bisect_rocm.stages.component import find_components
from bisect_rocm.verdicts.judge import Slowdown
from bisect_rocm.verdicts.slowdown import at_boundary, is_step, learn_levels, level, slow_outcome


def unlocated_steps(lab: Lab, finding: Finding) -> list[tuple[str, str]]:
    """Pairs of measured neighbours, the better one first, with a step between them."""
    if not finding.metric or not finding.good_stack or not finding.bad_stack:
        return []
    measured = [version for version in lab.journal.began.good_to_bad if level(lab, version) is not None]
    main = finding.good_stack.release, finding.bad_stack.release
    return [pair for pair in pairwise(measured) if pair != main and is_step(lab, *pair)]


def locate_steps(lab: Lab, finding: Finding) -> Iterator[Transition]:
    began = lab.journal.began
    versions, tried = began.good_to_bad, set()
    while pair := next((pair for pair in unlocated_steps(lab, finding) if pair not in tried), None):
        tried.add(pair)
        metric = learn_levels(lab, *pair, "transition")
        if not metric or metric.threshold is None:
            continue
        judge = Slowdown(lab, (slow_outcome(lab, metric),), metric)
        found = bracket(
            lab, versions[versions.index(pair[0]) : versions.index(pair[1]) + 1], judge, "transition"
        )
        if not found:
            continue
        tried.add(found)
        good, bad = map(lab.stack_of, found)
        blame = (
            None if lab.hunt.options.no_components else find_components(lab, judge, good, bad, "transition")
        )
        suspects = began.suspects_between(*found)
        worse = slow_outcome(lab, at_boundary(lab, metric, *found))
        better = Outcome("slow", "a smaller slowdown")
        yield Transition(
            release=suspects[0] if len(suspects) == 1 else None,
            suspects=suspects,
            before=worse if began.seeks_fix else better,
            after=better if began.seeks_fix else worse,
            components=tuple(culprit.name for culprit in blame.culprits) if blame else (),
        )
