"""The answer for standard output."""

from __future__ import annotations

import shlex

from bisect_rocm.journal.journal import Journal
from bisect_rocm.report.redact import Redactor
from bisect_rocm.report.text import one_line
from bisect_rocm.report.wording import Fact, facts, headline


def summary(journal: Journal) -> str:
    """Word the finding as plain text, with the answer on the first line and no last newline."""
    found = facts(journal)
    if not journal.concluded:
        found.append(Fact("Go on with", f"bisect-rocm resume {shlex.quote(str(journal.folder))}"))
    width = max((len(fact.label) for fact in found), default=0) + 2
    hide = Redactor(journal).secrets  # a CI job's output is as public as a report
    lines = [one_line(hide(headline(journal)))]
    for fact in found:
        text = ": ".join(filter(None, (one_line(hide(fact.text), 1000), one_line(hide(fact.quote), 240))))
        lines.append(f"  {fact.label + ':':{width}}{text}")
    return "\n".join(lines)
