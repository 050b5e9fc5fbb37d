"""Take a hunt through its stages. One that the journal shows to have ended is not run again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from bisect_rocm.errors import BudgetSpent
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Concluded
from bisect_rocm.report import write_reports
from bisect_rocm.stages.component import allow_for_lent_bases
from bisect_rocm.stages.recheck_boundary import last_good_fails_too
from bisect_rocm.stages.stage import Lab, Stage
from bisect_rocm.stages.table import STAGES
from bisect_rocm.stages.telling_numbers import with_telling_numbers

_BARE_FOLDER = (
    "The command ran in a folder that held only the files which it names. If it needs your whole project, "
    "give that folder as the reproducer: `bisect-rocm run . --cmd ...`."
)


def run_stages(lab: Lab, answered: Callable[[Journal], None], stages: Sequence[Stage] = STAGES) -> None:
    """Run the stages. `answered` is called when the main answer is saved, if further stages follow it."""
    journal = lab.journal
    ended = {c.stage: c.finding for c in journal.conclusions if not c.finding.budget_spent}
    finding, answer_given = Finding(status="inconclusive"), False
    for stage in stages:
        if stage.name in ended:
            finding = ended[stage.name]
        elif stage.wanted(lab, finding):
            if journal.concluded:
                write_reports(journal)  # since this stage may take hours
            if stage.after_answer and not answer_given:
                answered(journal)
                answer_given = True
            if stage.name == "component":
                stage = replace(stage, run=partial(_on_a_sound_boundary, stages[0], stage))
            finding = _run(stage, lab, finding)
            journal.append(Concluded(stage=stage.name, finding=finding))
        if finding.budget_spent or not finding.has_boundary:
            break
    if finding.budget_spent:
        finding = allow_for_lent_bases(lab, finding)
    if finding.status in ("inconclusive", "fails_on_good") and not lab.options.reproducer:
        finding = replace(finding, warnings=(*finding.warnings, _BARE_FOLDER))
    journal.append(Concluded(stage="hunt", finding=with_telling_numbers(lab, finding)))


def _run(stage: Stage, lab: Lab, finding: Finding) -> Finding:
    try:
        finding = stage.run(lab, finding)
    except BudgetSpent as spent:
        warning = f"{spent}, so the {stage.name} stage did not end. Resuming the hunt allows as much again."
        finding = replace(finding, budget_spent=True, warnings=(*finding.warnings, warning))
    return lab.judge.restate(lab, finding)


def _on_a_sound_boundary(search: Stage, swaps: Stage, lab: Lab, boundary: Finding) -> Finding:
    """Find the components. If the last good release turns out to fail too, search the releases again."""
    good_end, tried = lab.journal.began.given_good_to_bad[0], set()
    while True:
        finding = swaps.run(lab, boundary)
        tried.add(boundary.sides)
        if finding.budget_spent or (good := finding.sides[0]).release == good_end:
            return finding
        if not last_good_fails_too(lab, finding):
            return finding
        lab.say(f"{good} fails too, though more rarely; searching the releases again")
        boundary = _run(search, lab, Finding(status="inconclusive"))
        if boundary.budget_spent or not boundary.has_boundary:
            return boundary
        if boundary.sides in tried:
            return finding
        lab.journal.append(Concluded(stage=search.name, finding=boundary))
