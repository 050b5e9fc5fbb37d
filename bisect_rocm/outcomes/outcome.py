"""What a run showed, and when two runs show one bug."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from bisect_rocm.outcomes.rules import load_rules
from bisect_rocm.outcomes.signature import signature_of

UNTESTABLE = frozenset({"no_gpu", "build_error", "environment", "skip"})
_KNOWN_BY_NAME = frozenset({"nan", "hang", "slow", "differs", "no_gpu"})


@dataclass(frozen=True)
class Outcome:
    """What one run showed: its class, the signature that tells its bug from others, and the evidence."""

    name: str
    signature: str = ""
    line: str = ""  # the deciding line as printed
    rule: str = ""
    explanation: str = ""
    hint: str = ""
    excerpt: tuple[str, ...] = ()
    # The loaded binaries that have no code for the GPU, where that could be why it failed.
    lacking_code: tuple[str, ...] = ()
    # Under a test runner, the test that failed. It alone then tells this failure from others.
    test: str = ""
    # Where a failure struck whose words are too common to name it; empty if they suffice, or it is unknown.
    place: str = ""
    # The run's other failures: each further test that failed, and what else it shows that ranks lower.
    also: tuple[Outcome, ...] = ()
    # A test runner got through all its tests, so each one that is not listed did not fail.
    finished: bool = False

    @property
    def failures(self) -> tuple[Outcome, ...]:
        """Every failure that the run shows, the weightiest first."""
        return () if self.name == "pass" else (self, *self.also)


def same_failure(a: Outcome, b: Outcome) -> bool:
    """Say whether two failures are one bug. The line, the excerpt, the advice and `also` are not read."""
    if "pass" in (a.name, b.name):
        return False
    if a.test and b.test:
        return a.test == b.test
    if a.test or b.test:
        return _is_unnamed(a, b) or _is_unnamed(b, a) or _lack_the_same_code(a, b)
    if a.place and b.place and a.place != b.place:
        return False
    if a.name == b.name and (a.name in _KNOWN_BY_NAME or a.signature == b.signature):
        return True
    if (a.name in UNTESTABLE) != (b.name in UNTESTABLE):
        return False
    if _is_unworded(a, b) or _is_unworded(b, a):
        return True
    # A family crosses outcomes: missing GPU code aborts in one release and raises in the next.
    return (_family(a) != "" and _family(a) == _family(b)) or _explains(a, b) or _explains(b, a)


def is_among(outcome: Outcome, failures: Iterable[Outcome]) -> bool:
    """Say whether any failure of a run is one of these bugs."""
    failures, shown = list(failures), outcome.failures
    # Thousands of tests may fail on each side, so they are compared as sets.
    if {each.test for each in shown} & {each.test for each in failures} - {""}:
        return True
    return any(
        same_failure(one, other)
        for ones, others in ((shown, failures), (failures, shown))
        for one in ones
        if not one.test
        for other in others
    )


def means_no_gpu_code(outcome: Outcome) -> bool:
    """Say whether the failure means that some library or program has no code for this GPU."""
    return _family(outcome) in ("no-code-object", "no-blas-kernels")


def may_lack_gpu_code(outcome: Outcome) -> bool:
    """Say whether the failure means missing GPU code, or says too little to rule that out."""
    rule = load_rules().by_id.get(outcome.rule)
    return means_no_gpu_code(outcome) or bool(rule and rule.vague)


def _is_unnamed(test: Outcome, other: Outcome) -> bool:
    """Say whether an outcome is this test's failure, as journals that name no tests have stored it."""
    if not test.test or other.place:
        return False
    if other.rule == "exit-status":  # a line of ctest's
        return "Failed" in other.signature and f" {test.test} " in other.signature
    worded = other.rule in ("exception", "wrong-result", "test-failure")
    return worded and other.signature in (signature_of(test.test), signature_of(test.line))


def _is_unworded(worded: Outcome, other: Outcome) -> bool:
    """Say whether an outcome may be this last message, read with no good log to show that it is one."""
    return (
        worded.rule in ("last-message", "verdict")
        and other.rule == "exit-status"
        and not (other.line or other.place)
    )


def _lack_the_same_code(a: Outcome, b: Outcome) -> bool:
    return (means_no_gpu_code(a) and _family(a) == _family(b)) or _explains(a, b) or _explains(b, a)


def _explains(worded: Outcome, other: Outcome) -> bool:
    """Say whether one run names missing GPU code, and the binary that it means lacks it in the other too.

    The binaries alone prove nothing, since a program may load a library and never launch its kernels.
    """
    suspects = set(worded.lacking_code)
    return means_no_gpu_code(worded) and bool(suspects) and suspects <= set(other.lacking_code)


def _family(outcome: Outcome) -> str:
    rule = load_rules().by_id.get(outcome.rule)
    return rule.family if rule else ""
