"""Says where a failure struck, for failures whose words don't tell one from another."""

import re
from collections.abc import Sequence
from itertools import islice

from bisect_rocm.outcomes.baseline import Baseline
from bisect_rocm.outcomes.deferred import deferred
from bisect_rocm.outcomes.launchers import split_rank
from bisect_rocm.outcomes.pattern import search
from bisect_rocm.outcomes.rules import load_rules
from bisect_rocm.outcomes.signature import shape_of, signature_of

_FRAME = deferred(r'\s*File "([^"]*)", line \d+,? in (\S+)')
_LIBRARY = deferred(r"-packages/|/lib(?:64)?/python|^<frozen|^/opt/rocm|/(?:torch|jax|tensorflow|triton)/")
# ROCm and the frameworks are built with absolute paths, and their line numbers move between releases.
_OWN_SOURCE = deferred(r"\bat (?:\./)?\w[\w/-]*\.(?:cpp|cc|cxx|c|cu|hip|h|hpp|cuh)(?::| line )\d+")
_CLOSING = 8  # lines that a script may print on its way out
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


def checked_at(line: str) -> str:
    """Return the line of the user's own source that a macro such as HIP_CHECK names."""
    return match[0] if (match := _OWN_SOURCE.search(line)) else ""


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
    closing = closing_shapes(before, baseline)
    for line in reversed(before):
        usual = baseline.lines.get(shape_of(line), "")
        if _is_landmark(usual) and _is_landmark(line) and shape_of(line) not in closing:
            return f"after {signature_of(split_rank(usual)[1])}"
    return "at the start"


def closing_shapes(lines: Sequence[str], baseline: Baseline) -> set[str]:
    """Return the good end's last lines that this run printed without getting there, as an exit trap does."""
    printed = set(map(shape_of, lines))
    closing: set[str] = set()
    for line in islice(filter(_is_landmark, reversed(baseline.scan.tail)), _CLOSING + 1):
        if shape_of(line) not in printed:
            return closing
        closing.add(shape_of(line))
    return set()


def _is_landmark(line: str) -> bool:
    return bool(re.search(r"[^\W\d_]{2}", line)) and not search(load_rules().incidental, line)
