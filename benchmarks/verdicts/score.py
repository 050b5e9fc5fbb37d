"""Score a report.json against the truth of its history, by the rules in docs/performance.md."""

import json
from enum import IntEnum

from benchmarks.verdicts import wordings as w
from benchmarks.verdicts.history import SUITES

LEAST_EXACT, MOST_WRONG = 85, 1  # per cent


class Grade(IntEnum):
    """How good an answer is. That of a whole report is the lowest of its parts."""

    WRONG = 0
    WIDER = 1
    EXACT = 2


def meets_target(grades):
    exact, wrong = grades.count(Grade.EXACT), grades.count(Grade.WRONG)
    return 100 * exact >= LEAST_EXACT * len(grades) and 100 * wrong <= MOST_WRONG * len(grades)


def score(history, report):
    """Give the grade, and the part of the answer that kept it from being exact."""
    if isinstance(report, Exception):
        return Grade.WRONG, "crash"
    status, answers = report["status"], history.answers()
    if status == "inconclusive":
        return Grade.WIDER, "inconclusive"
    if not history.bugs and _finds_a_notice(history, report):
        return Grade.WIDER, "notice"
    if not answers:
        true = "fails_on_good" if history.bugs else "not_reproduced"
        return (Grade.EXACT, "") if status == true else (Grade.WRONG, "status")
    if status not in ("found", "range"):
        return Grade.WRONG, "status"
    named = (
        [report["first_fixed" if history.fix else "first_bad"]] if status == "found" else report["suspects"]
    )
    # The first fixed release is the one before the bug's first position.
    suspects = {
        history.versions.index(version) + history.fix for version in named if version in history.versions
    }
    grades = [_against(history, bug, report, suspects) for bug in answers if _holds(suspects, bug)]
    return max(grades, default=(Grade.WRONG, "release"))


def _finds_a_notice(history, report):
    """Say whether the report truly locates a harmless line that every run prints from some release on."""
    hunted = [each["bad"] for each in report.get("differences", ()) if each["hunted"]]
    named = {history.versions.index(v) + history.fix for v in report["suspects"] if v in history.versions}
    return any(
        rate == 1 and span.start in named and report["components"] in ([], [component])
        for line, component, span, rate in history.program.noise
        if any(text.split()[:3] == line.split()[:3] for text in hunted)
    )


def _holds(suspects, bug):
    """Say whether the bug begins among the suspects. Of a gradual one, they must hold most of the change."""
    return 2 * len(suspects.intersection(bug.span[: bug.drift])) > bug.drift


def _against(history, bug, report, suspects):
    parts = (
        (Grade.EXACT if suspects <= set(history.narrowest(bug)) else Grade.WIDER, "release"),
        (_components(history, bug, report, suspects), "component"),
        (_failure(history, bug, report["target"]), "failure"),
    )
    grade, part = min(parts, key=lambda each: each[0])
    return grade, "" if grade is Grade.EXACT else part


def _components(history, bug, report, suspects):
    named = set(report["components"])
    if not named:
        # Nothing can be swapped across a boundary that no runs can place.
        return Grade.EXACT if len(history.narrowest(bug)) > 1 else Grade.WIDER
    arrived = {name for name, span in bug.spans.items() if span.start == bug.span.start}
    if not arrived <= named:
        return Grade.WRONG
    # Another bug that came with this one, and lasts to the bad end, may be blamed with it.
    along = [
        other
        for other in history.bugs
        if other.span.start in suspects and (history.fix or history.bad in other.span)
    ]
    guilty = {name for each in (bug, *along) for name in each.spans}
    if report["group"] and len(named) > 1:
        return Grade.WIDER
    return Grade.EXACT if named <= guilty else Grade.WRONG


def _failure(history, bug, target):
    """Grade the failure that the report names: by its class, and by whose words it has."""
    if bug.symptom is w.SLOW:
        return Grade.EXACT if not target or target["outcome"] in ("pass", "slow") else Grade.WRONG
    if not target:
        return Grade.WIDER
    text, program = json.dumps(target), history.program
    test = program.steps[bug.step] if program.kind in SUITES else ""
    if test and test not in text and any(other in text for other in program.steps):
        return Grade.WRONG
    has_own_words = any(mark and mark in text for mark in (test, bug.symptom.mark))
    others = {each.symptom for each in history.bugs} | set(w.ACCIDENTS)
    if not has_own_words and any(other.mark and other.mark in text for other in others):
        return Grade.WRONG
    if target["outcome"] not in (bug.symptom.outcome, "error"):
        return Grade.WRONG
    if test and not history.is_fatal(bug):
        return Grade.EXACT if test in text else Grade.WIDER
    if target["outcome"] == "error":
        # "error" says only that it failed, so the words must say how.
        is_wordless = bug.symptom.outcome == "error" and not bug.symptom.mark
        return Grade.EXACT if has_own_words or is_wordless else Grade.WIDER
    return Grade.EXACT
