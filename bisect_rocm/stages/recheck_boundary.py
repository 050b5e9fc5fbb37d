"""A bisection assumes one boundary. These look for signs that the one it found belongs to another bug.

Each returns the part of `versions` (from good to bad) to search again, or None if the finding stands.
"""

from __future__ import annotations

from collections.abc import Sequence

from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.records import Run
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.outcomes import is_among
from bisect_rocm.stages.bisect import bracket
from bisect_rocm.verdicts.judge import Judge, SameFailure, Visible, is_failure
from bisect_rocm.verdicts.slowdown import is_step, learn_levels


def second_look(lab: Lab, finding: Finding, versions: Sequence[str]) -> Sequence[str] | None:
    if finding.status not in ("found", "range"):
        return None
    if finding.metric:
        return _earlier_step(lab, finding, versions)
    assert finding.bad_stack
    judge: Judge
    if lab.journal.began.seeks_fix:
        # Another failure borders the fix, so the target may have been fixed before that one came.
        judge = Visible(lab, finding.target)
    elif lab.hunt.options.match == "same":
        # Two crashes that print nothing have one signature, and only the point where they strike differs.
        judge = _NoFurther(lab, finding.target, lab.stack_of(versions[-1]))
    else:
        return None
    if judge.tally(finding.bad_stack).failures:
        return None
    found = bracket(lab, versions[versions.index(finding.bad_stack.release) :], judge, "release")
    between = [run.outcome for run in lab.runs(lab.stack_of(found[0]))] if found else []
    if not found or any(is_failure(outcome) or is_among(outcome, finding.target) for outcome in between):
        return None
    # A release between the two failures passes, so they are two bugs.
    return versions[versions.index(found[0]) :]


def _earlier_step(lab: Lab, finding: Finding, versions: Sequence[str]) -> Sequence[str] | None:
    """A number that worsens in steps is bad from the first of them."""
    assert finding.good_stack and finding.metric
    last = finding.good_stack.release
    if not is_step(lab, versions[0], last):
        return None
    levels = learn_levels(lab, versions[0], last, "release")
    return versions[: versions.index(last) + 1] if levels and levels.threshold is not None else None


class _NoFurther(SameFailure):
    """Counts the target only where it strikes no later than at the bad end."""

    def verdict(self, run: Run) -> bool | None:
        verdict = super().verdict(run)
        return False if verdict and self.got_past(run) else verdict
