"""Sort the outcomes of runs into failures, and tell which of them a hunt is after."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bisect_rocm.journal.records import Run
from bisect_rocm.outcomes import UNTESTABLE, Outcome, same_failure

# The rule of an outcome that speaks of the hunt's own set-up, and so can never be its target.
VOID = "void"
# The rule of the outcome of a stack that took the machine down. Such a stack is never run again.
FROZEN = "machine-freeze"
# A failure in no more than this share of a stack's runs may be a stray. Good releases fail by chance in up
# to 2% of runs, and this leaves room for a small sample.
STRAY_SHARE = 0.1
PASS = Outcome("pass")


def is_failure(outcome: Outcome) -> bool:
    """Say whether the reproducer got to test something, and failed."""
    return outcome.name != "pass" and outcome.name not in UNTESTABLE


def distinct(outcomes: Iterable[Outcome]) -> list[tuple[Outcome, int]]:
    """List each bug once, with its count, the commonest first."""
    groups: list[list[Outcome]] = []
    for outcome in outcomes:
        group = next((group for group in groups if same_failure(group[0], outcome)), None)
        groups.append([outcome]) if group is None else group.append(outcome)
    return sorted(((group[0], len(group)) for group in groups), key=lambda pair: -pair[1])


def target_of(runs: Sequence[Run]) -> tuple[Outcome, ...]:
    """List the failures that a bad end shows. An untestable outcome counts only if it shows nothing else."""
    outcomes = [run.outcome for run in runs]
    failures = list(filter(is_failure, outcomes))
    if not failures and all(o.name not in ("pass", "skip") and o.rule != VOID for o in outcomes):
        failures = outcomes
    return tuple(outcome for outcome, _ in distinct(failures))
