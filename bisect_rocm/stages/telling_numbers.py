"""Warn where two failures that count as one differ steadily in a number, such as a size or a step.

A signature has no numbers, since most of them vary from run to run. Repeats show which do not.
"""

from __future__ import annotations

import re
from dataclasses import replace

from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import is_among
from bisect_rocm.stages.stage import Lab

# Not a part of a version, an address or a name, and no line number, since those move between releases.
_WHOLE_NUMBER = re.compile(r"(?<![\w.:(-])(?<!line )(?<!: )\d{1,6}(?![\w.])")
_SHELLS_NOTICE = re.compile(r"Segmentation fault|Aborted|dumped core|core dumped")


def with_telling_numbers(lab: Lab, finding: Finding) -> Finding:
    """Add the warning, if the bad end's failure has other numbers than the one that the answer rests on."""
    if not finding.target or finding.target[0].test or finding.faults_passes:
        return finding
    if not finding.has_boundary and finding.status != "fails_on_good":
        return finding
    named, end = finding.sides[finding.has_boundary], lab.stack_of(lab.journal.began.bad)
    ours, theirs = _last_words(lab, finding, named), _last_words(lab, finding, end)
    own, others = ({tuple(_WHOLE_NUMBER.findall(line)) for line in lines} for lines in (ours, theirs))
    if len(ours) < 2 or len(own) != 1 or len(others) != 1 or own == others or () in own | others:
        return finding
    warning = (
        f'These may be two bugs: {named.release} always fails at "{ours[0]}", and {end.release} at '
        f'"{theirs[0]}". If so, this answer is not about yours. Make the reproducer run only your case.'
    )
    return replace(finding, warnings=(*finding.warnings, warning))


def _last_words(lab: Lab, finding: Finding, stack: Stack) -> list[str]:
    """List each failing run's deciding line, or for a silent crash the last that the program printed."""
    outcomes = (run.outcome for run in lab.runs(stack) if is_among(run.outcome, finding.target))
    return [
        next(
            (text for text in (each.line, *each.excerpt[::-1]) if text and not _SHELLS_NOTICE.search(text)),
            "",
        )
        for each in outcomes
    ]
