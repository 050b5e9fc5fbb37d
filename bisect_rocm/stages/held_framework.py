"""Doubt an answer that was found with the framework held fixed, since the user's own bad end has a newer one.

The fault may be the framework's, or one that only an old framework on a new ROCm has.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from bisect_rocm.errors import BudgetSpent, ReleaseGone
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.records import Release
from bisect_rocm.journal.stack import Stack
from bisect_rocm.stages.bisect import shows, tally
from bisect_rocm.stages.stage import Lab
from bisect_rocm.verdicts.failures import is_failure


def search_with_held_framework(lab: Lab, search: Callable[[], Finding]) -> Finding:
    """Search the releases. If holding the framework may have misled that, search again without."""
    finding = search()
    held = [name for name, release in lab.journal.plan.items() if release.own_framework is not None]
    newest = lab.journal.planned(lab.journal.began.order[-1])
    if not held or finding.budget_spent:
        return finding
    try:
        # Without a framework for the newer end, there is no other search to make.
        if newest.own_framework == "":
            return _with_unchecked_end(lab, finding, newest)
        if not (doubt := _doubt(lab, finding, held)):
            return _with_other_failure(lab, finding)
    except BudgetSpent as spent:
        warning = f"{spent} before the bad end was run with its own framework. Resume the hunt to do that."
        return replace(finding, budget_spent=True, warnings=(*finding.warnings, warning))
    lab.say(f"{doubt}, so from here on each release runs its own framework")
    for release in held:
        lab.use_own_framework(release)
    return search()


def cure_under_own_framework(lab: Lab, finding: Finding) -> Finding:
    """Withdraw a cure that does not hold for the bad end as the user has it."""
    cure, blame = finding.cure, finding.blame
    if not cure or cure.result != "cured" or not blame or not (own := _bad_end_as_installed(lab)):
        return finding
    judge = lab.judge.for_finding(lab, finding)
    mix = replace(own, donor=cure.donor, swapped=tuple(sorted({*cure.components, *blame.needs})))
    if not tally(lab, judge, own).failures or not shows(lab, judge, mix, finding.sides[1], "component"):
        return finding
    warning = (
        f"With its own {lab.journal.planned(own.release).details['framework']}, the bad end fails even "
        "without this change. Undoing it is a cure only with the framework that was held."
    )
    return replace(finding, cure=replace(cure, result="still_fails"), warnings=(*finding.warnings, warning))


def _doubt(lab: Lab, finding: Finding, held: list[str]) -> str:
    began = lab.journal.began
    if not finding.has_boundary:
        oldest = lab.runs(lab.stack_of(began.order[0]))
        is_to_blame = (finding.status == "fails_on_good" and not began.seeks_fix) or (
            oldest and all(run.step != "run" for run in oldest)
        )
        return "" if is_to_blame else "With the framework held, the ends don't differ as they should"
    sides = [side.release for side in finding.sides]
    if len({lab.journal.planned(side).details.get("framework") for side in sides}) > 1:
        return "The framework moves at the boundary" * any(side in held for side in sides)
    if any(lab.runs(lab.stack_of(each)) for each in finding.suspects if each in held and each not in sides):
        return "With the framework held, some releases tell nothing"
    with suppress(ReleaseGone):
        return _doubt_under_own_framework(lab, finding)
    return ""


def _doubt_under_own_framework(lab: Lab, finding: Finding) -> str:
    if not (own := _bad_end_as_installed(lab)):
        return ""
    bad, side, judge = lab.journal.began.bad, finding.sides[1], lab.judge.for_finding(lab, finding)
    alike = shows(lab, judge, own, side, "release")
    # Another failure may hide this one, but that other is then the one that the user sees.
    if alike is False or (alike is None and any(is_failure(run.outcome) for run in lab.runs(own))):
        return f"With its own framework, {bad} does not fail in this way"
    # The bad end may owe a like failure to a later release. Asking this needs no further download.
    if alike and side.release != bad:
        earlier = lab.with_own_framework(bad, on=side.release)
        if shows(lab, judge, earlier, side, "release") is False:
            return f"With the framework of {bad}, {side.release} does not fail"
    return ""


def _with_other_failure(lab: Lab, finding: Finding) -> Finding:
    own = _bad_end_as_installed(lab) if finding.has_boundary else None
    if not own or tally(lab, lab.judge.for_finding(lab, finding), own).failures:
        return finding
    seen = [f"{run.outcome.name}: {run.outcome.signature}" for run in lab.runs(own)] or ["it is unavailable"]
    warning = (
        "The failure was seen only with the framework held. The bad end could not show it with its own "
        f"{lab.journal.planned(own.release).details['framework']} ({seen[-1]})."
    )
    return replace(finding, warnings=(*finding.warnings, warning, *_at_the_boundary(lab, finding)))


def _with_unchecked_end(lab: Lab, finding: Finding, end: Release) -> Finding:
    warning = (
        f"The index has no framework for {end.version}, so it ran only with the older "
        f"{end.details['framework']}. If yours is another, this hunt may have missed your failure. "
        "Repeat it with an end that has its own."
    )
    return replace(finding, warnings=(*finding.warnings, warning, *_at_the_boundary(lab, finding)))


def _at_the_boundary(lab: Lab, finding: Finding) -> list[str]:
    """Ask the first bad release what the bad end can't tell: whether only the held framework fails."""
    side = finding.sides[1]
    if not finding.has_boundary or not (own := lab.journal.planned(side.release).own_framework):
        return []
    with suppress(ReleaseGone):
        judge = lab.judge.for_finding(lab, finding)
        if shows(lab, judge, lab.with_own_framework(side.release), side, "release") is False:
            return [
                f"With its own {own}, {side.release} does not fail in this way. "
                "What was found is a failure of the older framework on a newer ROCm."
            ]
    return []


def _bad_end_as_installed(lab: Lab) -> Stack | None:
    bad = lab.journal.began.bad
    return lab.with_own_framework(bad) if lab.journal.planned(bad).own_framework else None
