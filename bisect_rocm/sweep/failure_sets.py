"""Compare the failures of two cells, by the word of the row's judge."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bisect_rocm.journal.records import Run
from bisect_rocm.outcomes import Outcome
from bisect_rocm.verdicts.failures import distinct, failures_of, without
from bisect_rocm.verdicts.judge import Judge


def shown_in(runs: Iterable[Run]) -> list[Outcome]:
    """List each failure as often as it shows. What made a run untestable is listed too."""
    return [each for run in runs for each in failures_of(run.outcome) or run.outcome.failures[:1]]


def failures_in(runs: Iterable[Run]) -> list[Outcome]:
    """List each failure once, the commonest first."""
    return [failure for failure, _ in distinct(shown_in(runs))]


def unlike(judge: Judge, failures: Iterable[Outcome], others: Sequence[Outcome]) -> list[Outcome]:
    """List the failures that the judge takes for none of `others`."""
    # One test stands for the rest, since a judge that does not go by names takes any of them.
    unnamed = [*others[:1], *(other for other in others if not other.test)]
    return [f for f in without(failures, others) if not any(map(judge.for_failure(f).is_target, unnamed))]


def shared(judge: Judge, failures: Sequence[Outcome], others: Sequence[Outcome]) -> list[Outcome]:
    """List the failures that are among `others`."""
    apart = set(unlike(judge, failures, others))
    return [failure for failure in failures if failure not in apart]


def in_step(failures: Iterable[Outcome], runs: Iterable[Run]) -> list[list[Outcome]]:
    """Group the tests that fail in the very same runs, so that one can be judged for its group."""
    failed = [{each.test for each in run.outcome.failures} for run in runs]
    groups: dict[object, list[Outcome]] = {}
    for failure in failures:
        key = tuple(failure.test in tests for tests in failed) if failure.test else failure
        groups.setdefault(key, []).append(failure)
    return list(groups.values())
