"""Says where a failure struck, for failures whose words don't tell one from another."""

import re
from collections.abc import Sequence

from bisect_rocm.outcomes.baseline import Baseline
from bisect_rocm.outcomes.launchers import split_rank
from bisect_rocm.outcomes.pattern import search
from bisect_rocm.outcomes.rules import load_rules
from bisect_rocm.outcomes.signature import shape_of, signature_of

_FRAME = re.compile(r'\s*File "([^"]*)", line \d+,? in (\S+)')
_LIBRARY = re.compile(r"-packages/|/lib(?:64)?/python|^<frozen|^/opt/rocm|/(?:torch|jax|tensorflow|triton)/")
_CALLS = 3  # a check in a helper is known by its callers


def raised_at(before: Sequence[str], line: str) -> str:
    """Return the user's own statements in the traceback that ends in this line, outermost first."""
    rank = split_rank(line)[0]
    calls: list[str] = []
    statement = ""
    for own, text in map(split_rank, reversed(before)):
        if own != rank:
            continue
        if frame := _FRAME.match(text):
            if not _LIBRARY.search(frame[1]):
                calls.append(statement or frame[2])
            statement = ""
        elif text.startswith(" "):
            statement = text.strip()[:100] if text.strip(" ^~") else statement
        elif text:
            break
    return f"at {' > '.join(reversed(calls[:_CALLS]))}" if calls else ""


def dumped_test(tail: Sequence[str]) -> str:
    """Return the test function in which Python's dump of a crash puts the thread that crashed."""
    current = next((index for index, line in enumerate(tail) if "Current thread 0x" in line), len(tail))
    name = ""
    for line in tail[current + 1 :]:
        if not (frame := _FRAME.match(split_rank(line)[1])):
            break
        if frame[2].startswith("test") and not _LIBRARY.search(frame[1]):
            name = frame[2]
    return name


def got_as_far_as(before: Sequence[str], baseline: Baseline) -> str:
    """Return the last of these lines that the good end printed too, or nothing if there is no good log."""
    if not baseline.exists:
        return ""
    for line in reversed(before):
        usual = baseline.lines.get(shape_of(line), "")
        if re.search(r"[^\W\d_]{2}", usual) and not search(load_rules().incidental, line):
            return f"after {signature_of(split_rank(usual)[1])}"
    return "at the start"
