"""What to call a failure in a sentence."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bisect_rocm.journal.finding import Finding, Metric
from bisect_rocm.outcomes import Outcome
from bisect_rocm.report.text import listing, noun

_TIME = re.compile(r"(?i)(?<![a-z/])(?:(?:run|wall)?time|elapsed|duration|latency|took)\b")
_TESTS_NAMED = 3


def failure_name(finding: Finding) -> str:
    """Name what the hunt was after."""
    return name_of(finding.target, finding.metric)


def name_of(failures: Sequence[Outcome], metric: Metric | None = None) -> str:
    """Name some failures together: tests by their names, a metric by its own, and the rest by their kind."""
    names = (
        _change(metric) if each.name == "slow" else "symptom" if each.rule == "answer" else noun(each.name)
        for each in failures
        if not each.test
    )
    tests = listing(tests_of(failures), _TESTS_NAMED)
    return " or ".join(dict.fromkeys((*names, *([f"failure of {tests}"] if tests else [])))) or "failure"


def tests_of(failures: Sequence[Outcome]) -> list[str]:
    return [each.test for each in failures if each.test]


def _change(metric: Metric | None) -> str:
    if not metric or not metric.name or (_TIME.search(metric.name) and metric.bad > metric.good):
        return noun("slow")
    return f"{'rise' if metric.bad > metric.good else 'drop'} in {metric.name}"
