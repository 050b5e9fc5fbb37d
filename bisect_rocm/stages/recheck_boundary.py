"""Doubt a boundary before it counts. A bisection assumes that there is one, and it may be another bug's."""

from __future__ import annotations

from collections.abc import Sequence

from bisect_rocm.journal.finding import Finding
from bisect_rocm.stages.bisect import bisect, calibrations, tally
from bisect_rocm.stages.stage import Lab
from bisect_rocm.verdicts.failures import is_failure
from bisect_rocm.verdicts.judge import Judge


def line_to_search_again(
    lab: Lab, judge: Judge, finding: Finding, line: Sequence[str]
) -> Sequence[str] | None:
    """Find the part of `line`, from good to bad, that holds the true boundary. None if the finding stands."""
    if not finding.has_boundary:
        return None
    good, bad = finding.sides
    # What worsens in steps is bad from the first of them.
    if judge.steps(lab, (line[0], good.release)):
        *_, earlier = calibrations(lab, line[0], good.release, "release")
        return (
            line[: line.index(good.release) + 1]
            if earlier.judge.faults_passes and not earlier.alike
            else None
        )
    stricter = judge.stricter()
    if not stricter or tally(lab, stricter, bad).failures:
        return None
    found = bisect(lab, line[line.index(bad.release) :], lambda: stricter, "release")
    between = [run.outcome for run in lab.runs(lab.stack_of(found[0]))] if found else []
    if not found or any(is_failure(outcome) or stricter.is_target(outcome) for outcome in between):
        return None
    # A release between the two failures passes, so they are two bugs.
    return line[line.index(found[0]) :]
