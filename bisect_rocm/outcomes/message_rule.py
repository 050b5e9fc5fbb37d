"""Classifies one message that is known to report a failure."""

from functools import lru_cache

from bisect_rocm.outcomes.rules import Rule, load_rules
from bisect_rocm.outcomes.values import find_non_finite

_ORDER = "gpu_fault hang no_gpu oom segfault abort build_error environment nan error"


@lru_cache(maxsize=1024)
def rule_of(message: str) -> Rule | None:
    """Return the weightiest rule that the message bears out."""
    rules = load_rules().by_id
    for name in _ORDER.split():
        if name == "nan" and find_non_finite(message):
            return rules["nan-value"]
        for rule in rules.values():
            if rule.outcome == name and not rule.despite_status and rule.match(message):
                return rule
    return None
