"""Classifies one message that is known to report a failure."""

from functools import lru_cache

from bisect_rocm.outcomes.deferred import deferred
from bisect_rocm.outcomes.rules import Rule, load_rules
from bisect_rocm.outcomes.values import find_non_finite

_ORDER = "gpu_fault hang no_gpu oom segfault abort build_error environment nan error"
_MAY_WEIGH = deferred(r"GPU|HSA_STATUS|illegal|amdgpu|\b(?:nan|NaN)")  # spares most lines the rules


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


def weightier(kept: str, line: str) -> str:
    """Keep, of a test's output, the first line that shows a GPU fault or hang, or else a NaN."""
    if not _MAY_WEIGH.search(line):
        return kept
    return line.strip() if _weight(line) > _weight(kept) else kept


def _weight(line: str) -> int:
    rule = rule_of(line[:500]) if line else None
    counts = rule and (rule.anywhere or rule.id == "nan-value")
    return {"gpu_fault": 3, "hang": 2, "nan": 1}.get(rule.outcome, 0) if rule and counts else 0
