"""Turns the failing tests of a log into outcomes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from bisect_rocm.outcomes.baseline import Baseline
from bisect_rocm.outcomes.deferred import deferred
from bisect_rocm.outcomes.message_rule import rule_of
from bisect_rocm.outcomes.outcome import UNTESTABLE, Outcome
from bisect_rocm.outcomes.reader import BLOCK, read_lines
from bisect_rocm.outcomes.rules import load_rules
from bisect_rocm.outcomes.scan import shown
from bisect_rocm.outcomes.suite import FailedTest, Suite

MOST_TESTS = 5000  # listed for one run; each takes about 300 bytes of the journal
_MESSAGE = 160  # characters kept for each test after the first
_VALUE = deferred(r"\d+\.\d+|\d{4,}")  # no rule reads one, and without them most messages repeat


def failing_tests(suite: Suite, log: Path) -> list[Outcome]:
    """Return an outcome for each failing test, in the class of its message. Only the first has advice."""
    tests = list(islice(suite.failed.values(), MOST_TESTS))
    if not tests:
        return []
    plain = load_rules().by_id["test-failure"]
    rules = [rule_of(_VALUE.sub("1.1", test.message[:500])) for test in tests]
    # A module that one test lacks is that test's failure. The run tested nothing only if all tests say so.
    tested = suite.some_passed or not all(rule and rule.outcome in UNTESTABLE for rule in rules)
    chosen = [plain if not rule or (tested and rule.outcome in UNTESTABLE) else rule for rule in rules]
    first, *rest = (
        Outcome(rule.outcome, test.name, test.message[:_MESSAGE], rule.id, test=test.name)
        for test, rule in zip(tests, chosen, strict=True)
    )
    advice = plain if chosen[0].id == "exception" else chosen[0]
    first = replace(first, line=shown(tests[0].message), explanation=advice.explanation, hint=advice.hint)
    return [replace(first, excerpt=_excerpt(tests[0], log)), *rest]


def ran_every_test(suite: Suite, baseline: Baseline) -> bool:
    """Say whether each test that is not listed as failing did run.

    Only the good end shows that a script would have started another runner, or that unittest's -f struck.
    """
    if not suite.ended or suite.cut_short or len(suite.failed) > MOST_TESTS:
        return False
    stopped_at_first = len(suite.failed) == 1 and suite.cases < baseline.suite.cases
    return suite.ended >= baseline.suite.ended and not stopped_at_first


def outside_reports(lines: Iterable[str], suite: Suite) -> Iterator[str]:
    """Return, in blocks, the text that belongs to no failing test."""
    reports = sorted(suite.reports, reverse=True)
    block: list[str] = []
    size, hidden_until = 0, -1
    for at, line in enumerate(lines):
        while reports and reports[-1][0] <= at:
            hidden_until = max(hidden_until, reports.pop()[1])
        if at > hidden_until:
            block.append(f"{line}\n")
            size += len(line) + 1
            if size >= BLOCK:
                yield "".join(block)
                block, size = [], 0
    if block:
        yield "".join(block)


def _excerpt(test: FailedTest, log: Path) -> tuple[str, ...]:
    return tuple(map(shown, islice(read_lines(log), max(0, test.at - 5), test.at + 2)))
