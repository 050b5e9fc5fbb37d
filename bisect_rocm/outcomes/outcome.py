"""What a run showed, and when two runs show one bug."""

from collections.abc import Iterable
from dataclasses import dataclass

from bisect_rocm.outcomes.rules import load_rules

UNTESTABLE = frozenset({"no_gpu", "build_error", "environment", "skip"})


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


def same_failure(a: Outcome, b: Outcome) -> bool:
    """Say whether two runs show one bug. The line, the excerpt and the advice are not read."""
    if "pass" in (a.name, b.name):
        return False
    if a.name == b.name and (a.name in ("nan", "hang", "slow", "no_gpu") or a.signature == b.signature):
        return True
    if (a.name in UNTESTABLE) != (b.name in UNTESTABLE):
        return False
    # A family crosses outcomes: missing GPU code aborts in one release and raises in the next.
    return (_family(a) != "" and _family(a) == _family(b)) or _explains(a, b) or _explains(b, a)


def is_among(outcome: Outcome, failures: Iterable[Outcome]) -> bool:
    """Say whether a run shows one of these bugs."""
    return any(same_failure(outcome, failure) for failure in failures)


def means_no_gpu_code(outcome: Outcome) -> bool:
    """Say whether the failure means that some library or program has no code for this GPU."""
    return _family(outcome) in ("no-code-object", "no-blas-kernels")


def may_lack_gpu_code(outcome: Outcome) -> bool:
    """Say whether the failure means missing GPU code, or says too little to rule that out."""
    rule = load_rules().by_id.get(outcome.rule)
    return means_no_gpu_code(outcome) or bool(rule and rule.vague)


def _explains(worded: Outcome, other: Outcome) -> bool:
    """Say whether one run names missing GPU code, and the binary that it means lacks it in the other too.

    The binaries alone prove nothing, since a program may load a library and never launch its kernels.
    """
    suspects = set(worded.lacking_code)
    return means_no_gpu_code(worded) and bool(suspects) and suspects <= set(other.lacking_code)


def _family(outcome: Outcome) -> str:
    rule = load_rules().by_id.get(outcome.rule)
    return rule.family if rule else ""
