"""The order of a hunt's stages. Each is skipped if the journal shows that it has ended."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from bisect_rocm.journal.finding import Blame, Finding
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Concluded, StageName
from bisect_rocm.lab.budget import BudgetSpent
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.machine.driver import driver_warning
from bisect_rocm.report import write_reports
from bisect_rocm.stacks.resources import ReleaseGone
from bisect_rocm.stages.component import find_components
from bisect_rocm.stages.latest import check_latest, trace
from bisect_rocm.stages.metric_steps import locate_steps, unlocated_steps
from bisect_rocm.stages.other_changes import Transitions
from bisect_rocm.stages.release import find_release, judge_of
from bisect_rocm.stages.surroundings import surroundings
from bisect_rocm.versions.version import Span, Version


def run_stages(lab: Lab, answered: Callable[[Journal], None]) -> None:
    """`answered` is called when the main answer is saved, if further stages follow it."""
    journal, options = lab.journal, lab.hunt.options
    ended = {c.stage: c.finding for c in journal.all(Concluded) if not c.finding.budget_spent}

    reported = 0

    def report() -> None:
        """Bring the reports up to date, since the next stage may take hours."""
        nonlocal reported
        if journal.concluded and reported != len(journal.records):
            write_reports(journal)
            reported = len(journal.records)

    def stage(name: StageName, work: Callable[[], Finding]) -> Finding:
        if name in ended:
            return ended[name]
        report()
        try:
            result = work()
        except BudgetSpent as spent:
            warning = f"{spent}, so the {name} stage did not end. Resuming the hunt allows as much again."
            result = replace(finding, budget_spent=True, warnings=(*finding.warnings, warning))
        journal.append(Concluded(stage=name, finding=result))
        return result

    finding = stage("release", lambda: _release(lab))
    if finding.status in ("found", "range") and not finding.budget_spent:
        finding = stage("component", lambda: _component(lab, finding))
        later: list[tuple[StageName, bool, Callable[[Lab, Finding], Finding]]] = [
            ("transition", not options.only_target and _has_others(lab, finding), _transitions),
            ("trace", options.trace, trace),
            ("latest", options.check_latest, check_latest),
        ]
        if any(wanted for _, wanted, _ in later) and not finding.budget_spent:
            report()
            answered(journal)
        for name, wanted, work in later:
            if (wanted or name in ended) and not finding.budget_spent:
                finding = stage(name, lambda: work(lab, finding))  # noqa: B023 - called at once
    if finding.budget_spent:
        finding = _allow_for_lent_bases(lab, finding)
    journal.append(Concluded(stage="hunt", finding=finding))


def _release(lab: Lab) -> Finding:
    finding = find_release(lab)
    assert finding.good_stack and finding.bad_stack
    driver = lab.journal.began.machine.get("driver")
    skew = driver_warning(driver, Version.parse(finding.bad_stack.release)) if lab.hunt.gpus else None
    finding = replace(finding, warnings=(*finding.warnings, *filter(None, [skew])))
    if finding.status in ("found", "range"):
        return replace(finding, transitions=(Transitions(lab, finding).main(),))
    # A framework that carries its own ROCm is the commonest reason why two ends behave alike.
    ran_bundled = any(run.bundled for runs in lab.journal.runs.values() for run in runs)
    return _with_surroundings(lab, finding) if ran_bundled else finding


def _component(lab: Lab, finding: Finding) -> Finding:
    assert finding.good_stack and finding.bad_stack
    blame = Blame(reason="--no-components was given.")
    if not lab.hunt.options.no_components:
        blame = find_components(
            lab, judge_of(lab, finding), finding.good_stack, finding.bad_stack, "component"
        )
    finding = _with_surroundings(lab, replace(finding, blame=blame))
    finding = _allow_for_lent_bases(lab, finding)
    return replace(finding, transitions=(Transitions(lab, finding).main(),))


def _with_surroundings(lab: Lab, finding: Finding) -> Finding:
    assert finding.good_stack and finding.bad_stack
    rocm = {change.name for change in finding.blame.changed} if finding.blame else set()
    try:
        others, bundled = surroundings(lab, finding.good_stack, finding.bad_stack, rocm)
    except ReleaseGone:
        return finding
    return replace(finding, also_changed=tuple(others), bundled=tuple(bundled))


def _allow_for_lent_bases(lab: Lab, finding: Finding) -> Finding:
    """A release that ran on a later one's image may owe its outcome to that image, unless a swap says no."""
    if finding.status not in ("found", "range") or (finding.blame and finding.blame.culprits):
        return finding
    assert finding.good_stack and finding.bad_stack
    older, newer = sorted(
        (finding.good_stack, finding.bad_stack), key=lambda stack: Version.parse(stack.release)
    )
    if newer.base in ("", older.base) or Version.parse(newer.base) < Version.parse(newer.release):
        return finding
    span = Span(Version.parse(finding.suspects[0]), Version.parse(newer.base))
    suspects = tuple(p.version for p in lab.journal.began.plan if Version.parse(p.version) in span)
    if len(suspects) == 1:
        return finding
    reason = f"{newer.release} has no image and ran on that of {newer.base}, which may be what changed."
    return replace(
        finding, status="range", first_bad=None, first_fixed=None, suspects=suspects, reason=reason
    )


def _has_others(lab: Lab, finding: Finding) -> bool:
    return Transitions(lab, finding).has_others() or bool(unlocated_steps(lab, finding))


def _transitions(lab: Lab, finding: Finding) -> Finding:
    transitions, steps = Transitions(lab, finding), []
    try:
        transitions.locate()
        for step in locate_steps(lab, finding):
            steps.append(step)
    except BudgetSpent as spent:
        warning = f"{spent} before every other change of outcome was located."
        finding = replace(finding, budget_spent=True, warnings=(*finding.warnings, warning))
    located = sorted((*transitions.listed(), *steps), key=lambda each: Version.parse(each.suspects[0]))
    return replace(finding, transitions=tuple(located))
