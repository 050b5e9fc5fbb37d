"""The component stage: find which component brings the failure, and what else changed with it."""

from __future__ import annotations

from dataclasses import replace

from bisect_rocm.errors import BudgetSpent
from bisect_rocm.journal.finding import Finding
from bisect_rocm.stages.bad_end import explain_bad_end
from bisect_rocm.stages.held_framework import cure_under_own_framework
from bisect_rocm.stages.other_changes import with_main_transition
from bisect_rocm.stages.stage import Lab
from bisect_rocm.stages.surroundings import with_surroundings
from bisect_rocm.stages.swap_search import with_culprits


def find_component(lab: Lab, finding: Finding) -> Finding:
    finding = with_culprits(lab, finding)
    try:
        finding = cure_under_own_framework(lab, explain_bad_end(lab, finding))
    except BudgetSpent as spent:
        warning = (
            f"{spent} before the answer was checked on the bad end. Resuming the hunt allows as much again."
        )
        finding = replace(finding, budget_spent=True, warnings=(*finding.warnings, warning))
    finally:
        lab.close([stack for stack in lab.journal.runs if not stack.whole])
    return with_main_transition(lab, allow_for_lent_bases(lab, with_surroundings(lab, finding)))


def allow_for_lent_bases(lab: Lab, finding: Finding) -> Finding:
    """Widen the answer if a side ran on a later release's image, and no swap has cleared that image."""
    if not finding.has_boundary or finding.culprit_names:
        return finding
    position = lab.journal.position
    older, newer = sorted(finding.sides, key=lambda stack: position(stack.release))
    if newer.base in ("", older.base) or position(newer.base) < position(newer.release):
        return finding
    suspects = tuple(lab.journal.began.order[position(finding.suspects[0]) : position(newer.base) + 1])
    if len(suspects) == 1:
        return finding
    reason = f"{newer.release} has no image and ran on that of {newer.base}, which may be what changed."
    return replace(
        finding, status="range", first_bad=None, first_fixed=None, suspects=suspects, reason=reason
    )
