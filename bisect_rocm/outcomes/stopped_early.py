"""Tell, with no log of the good end, whether a run that exited 0 may have left out the work that fails."""

from collections import Counter, deque
from itertools import takewhile
from pathlib import Path

from bisect_rocm.outcomes.deciding_line import giving_up
from bisect_rocm.outcomes.deferred import deferred
from bisect_rocm.outcomes.message_rule import rule_of
from bisect_rocm.outcomes.outcome import Outcome
from bisect_rocm.outcomes.pattern import search
from bisect_rocm.outcomes.reach import first_lines
from bisect_rocm.outcomes.reader import read_lines
from bisect_rocm.outcomes.rules import load_rules
from bisect_rocm.outcomes.scan import TAIL, shown
from bisect_rocm.outcomes.signature import shape_of

_MEASURED = deferred(r"[:=]\s*\d+(?:\.\d|e-\d)")  # as in "max error: 3e-7"
_WORD = deferred(r"[^\W\d_]{2}|^[\d\s.,]+$")


def may_have_stopped_early(log: Path, failed_log: Path, failure: Outcome) -> bool:
    """Say whether a run ends in a complaint, or falls short of what another printed before its failure."""
    last = next(filter(_is_own_word, reversed(deque(read_lines(log), TAIL))), "")
    if giving_up(last) and not search(load_rules().not_fatal, last) and not _MEASURED.search(last):
        return True
    own = list(filter(None, map(shape_of, first_lines(log))))
    steps = [shape_of(line) for line in _before_failure(failed_log, failure)]
    if steps and steps[-1] not in own:  # a crash cuts a line short, such as a test runner's row of dots
        steps[-1] = next((shape for shape in own if shape.startswith(steps[-1])), steps[-1])
    lacked, further = _left_after_shared(steps, own), _left_after_shared(own, steps)
    # The lines that it lacks may be notices of one release, if it has many more in their place.
    return lacked > 0 and further <= 2 * lacked


def _before_failure(log: Path, failure: Outcome) -> list[str]:
    """List what a failed run printed before its failure, without any of the words for that at the end."""
    rules = load_rules()
    lines = list(takewhile(lambda line: not failure.line or shown(line) != failure.line, first_lines(log)))
    start = max(len(lines) - TAIL, 0)
    ends = (i for i in range(start, len(lines)) if search(rules.aftermath + rules.launcher, lines[i]))
    del lines[next(ends, len(lines)) :]
    while lines and (not _is_own_word(lines[-1]) or search(rules.fatal, lines[-1]) or rule_of(lines[-1])):
        lines.pop()
    return [line for line in lines if shape_of(line)]


def _is_own_word(line: str) -> bool:
    rules = load_rules()
    return bool(_WORD.search(line)) and not search(rules.incidental + rules.harmless + rules.aftermath, line)


def _left_after_shared(shapes: list[str], others: list[str]) -> int:
    """Count the shapes after the last one that the others have too, and as often."""
    spare, left = Counter(others), 0
    for shape in shapes:
        left = 0 if spare[shape] > 0 else left + 1
        spare[shape] -= 1
    return left
