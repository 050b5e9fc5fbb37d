"""Classify a run from its exit status and its output."""

from bisect_rocm.outcomes.classifier import check_patterns, classify
from bisect_rocm.outcomes.outcome import (
    UNTESTABLE,
    Outcome,
    is_among,
    may_lack_gpu_code,
    means_no_gpu_code,
    same_failure,
)
from bisect_rocm.outcomes.printed_number import Quantity, last_number, numbers_by_row
from bisect_rocm.outcomes.reach import reached
from bisect_rocm.outcomes.reader import read_lines

__all__ = [
    "UNTESTABLE",
    "Outcome",
    "Quantity",
    "check_patterns",
    "classify",
    "is_among",
    "last_number",
    "may_lack_gpu_code",
    "means_no_gpu_code",
    "numbers_by_row",
    "reached",
    "read_lines",
    "same_failure",
]
