"""Sort the outcomes of runs into failures, and tell which of them a hunt is after."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bisect_rocm.journal.records import Run
from bisect_rocm.outcomes import UNTESTABLE, Outcome, is_among, same_failure

# The rule of an outcome that speaks of the hunt's own set-up, and so can never be its target.
VOID = "void"
# The rule of the outcome of a stack that took the machine down. Such a stack is never run again.
FROZEN = "machine-freeze"
# A failure in no more than this share of a stack's runs may be a stray. Good releases fail by chance in up
# to 2% of runs, and this leaves room for a small sample.
STRAY_SHARE = 0.1
# Rates within this factor of each other are alike, as far as a few runs can tell.
_ALIKE_RATES = 3
# The rule of a match of the user's --bad-pattern.
ASKED_FOR = "bad-pattern"
PASS = Outcome("pass")


def is_failure(outcome: Outcome) -> bool:
    """Say whether the reproducer got to test something, and failed."""
    return outcome.name != "pass" and outcome.name not in UNTESTABLE


def has_frozen(runs: Iterable[Run]) -> bool:
    """Say whether one of a stack's runs took the machine down."""
    return any(run.outcome.rule == FROZEN for run in runs)


def failures_of(outcome: Outcome) -> list[Outcome]:
    """List the failures of one run, each by itself."""
    alone = [replace(outcome, also=()), *outcome.also] if outcome.also else [outcome]
    return [each for each in alone if each.rule == ASKED_FOR or (is_failure(each) and is_failure(outcome))]


def distinct(failures: Iterable[Outcome]) -> list[tuple[Outcome, int]]:
    """List each bug once, with its count, the commonest first."""
    tests: dict[str, list[Outcome]] = {}
    others: list[list[Outcome]] = []
    for failure in failures:
        if failure.test:
            tests.setdefault(failure.test, []).append(failure)
        elif group := next((group for group in others if same_failure(group[0], failure)), None):
            group.append(failure)
        else:
            others.append([failure])
    return sorted(((each[0], len(each)) for each in (*others, *tests.values())), key=lambda pair: -pair[1])


def without(failures: Iterable[Outcome], known: Iterable[Outcome]) -> list[Outcome]:
    """List the failures that are none of the known bugs."""
    known = list(known)
    tests, others = {each.test for each in known}, [each for each in known if not each.test]
    return [
        each
        for each in failures
        if not (each.test and each.test in tests) and not is_among(each, others if each.test else known)
    ]


def shown_by(runs: Iterable[Run]) -> list[Outcome]:
    """List every failure of these runs, as often as it shows."""
    return [failure for run in runs for failure in failures_of(run.outcome)]


def usual_failures(good: Sequence[Run], bad: Sequence[Run]) -> list[Outcome]:
    """List the good side's failures that are no strays, and not much rarer than on the bad side."""
    on_bad = distinct(shown_by(bad))
    by_test = {failure.test: count for failure, count in on_bad}

    def bad_rate(failure: Outcome) -> float:
        if failure.test:
            return by_test.get(failure.test, 0) / max(len(bad), 1)
        return sum(count for other, count in on_bad if same_failure(failure, other)) / max(len(bad), 1)

    return [
        failure
        for failure, count in distinct(shown_by(good))
        if count / len(good) > max(STRAY_SHARE, bad_rate(failure) / _ALIKE_RATES)
    ]


def target_of(
    runs: Sequence[Run], good: Sequence[Run] = (), survived: Sequence[Outcome] = ()
) -> tuple[Outcome, ...]:
    """List the failures that set a bad side apart, the steadiest first.

    What --bad-pattern matches comes before all else. What the `good` runs show too is left out, unless
    nothing else is there. A failure that some run has `survived` gives way to any other of the same run.
    An untestable outcome counts only if the side shows no failure. Beside passes, it must also be one that
    the `good` runs never show.
    """
    shown = list(filter(None, (failures_of(run.outcome) for run in runs)))
    if asked := [each for failures in shown for each in failures if each.rule == ASKED_FOR]:
        return tuple(failure for failure, _ in distinct(asked))
    if not shown:
        outcomes = [
            r.outcome for r in runs if r.outcome.name not in ("pass", "skip") and r.outcome.rule != VOID
        ]
        if len(outcomes) < len(runs):
            outcomes = without(outcomes, (run.outcome for run in good)) if good else []
        return tuple(outcome for outcome, _ in distinct(outcomes))
    usual = usual_failures(good, runs)
    shown = list(filter(None, (without(failures, usual) for failures in shown))) or shown
    shown = _unplaced([_weightiest(without(failures, survived) or failures) for failures in shown])
    # A flaky test beside a steady one is left out, since the steady one accounts for every run.
    target: list[Outcome] = []
    while shown:
        counted = distinct(each for failures in shown for each in failures)
        target += [failure for failure, count in counted if count == counted[0][1]]
        shown = [failures for failures in shown if len(without(failures, target)) == len(failures)]
    return tuple(target)


def _weightiest(failures: list[Outcome]) -> list[Outcome]:
    """Keep a run's failing tests, or else its first failure, of which the rest may be mere consequences."""
    return [each for each in failures if each.test] if failures[0].test else failures[:1]


def _unplaced(shown: list[list[Outcome]]) -> list[list[Outcome]]:
    """Forget the place of a failure that strikes at several, as one from damaged memory does."""
    placed = [each for failures in shown for each in failures if each.place and not each.test]

    def wanders(failure: Outcome) -> bool:
        anywhere = replace(failure, place="")
        elsewhere = (other for other in placed if other.place != failure.place)
        # A NaN's place says only whether the good end prints one there too.
        return failure.name != "nan" and any(same_failure(anywhere, other) for other in elsewhere)

    return [
        [replace(each, place="") if each.place and wanders(each) else each for each in failures]
        for failures in shown
    ]
