"""Tell whether a run may have skipped some tests, and so says nothing of them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path

from bisect_rocm.outcomes.deferred import deferred
from bisect_rocm.outcomes.reader import read_lines

# The summaries of pytest, unittest and gtest, and ctest's line for each test. A test that is expected
# to fail is as good as skipped.
_COUNT = deferred(
    r"(\d+) (?:skipped|xfailed)\b|\b(?:skipped|expected failures)=(\d+)"
    r"|\[ +SKIPPED +\] (\d+) test|- \S+ \((?:Skipped|Disabled)\)"
)
_SKIP = deferred(r"SKIPPED|\bskipped\b|Skipped|Not Run|XFAIL|expected failure")
# Where more tests are hunted, one of these stands for the rest.
_TESTS_SOUGHT = 20


def possible_skips(log: Path, tests: Sequence[str]) -> float:
    """Count the skipped tests that may be among these.

    That is 0 if the log shows that one of them ran, and infinite if it names them only as skipped.
    """
    names = [re.escape(re.split(r"::|: |\.(?=\w+$)", test)[-1]) for test in tests[:_TESTS_SOUGHT]]
    naming = deferred(rf"(?<!\w)(?:{'|'.join(names)})(?!\w)")
    count, named, skipped = 0, set[str](), set[str]()
    for line in read_lines(log):
        if any(word in line for word in ("kip", "KIP", "Disabled", "xfailed", "expected fail")):
            count += sum(int(next(filter(None, match.groups()), 1)) for match in _COUNT.finditer(line))
        if names and (match := naming.search(line)):
            (skipped if _SKIP.search(line) else named).add(match[0])
    return 0 if named - skipped else math.inf if skipped else count
