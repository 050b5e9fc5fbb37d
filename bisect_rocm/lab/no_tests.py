"""Notice a run of pytest in which no test ran. It would pass, or fail alike, on every release."""

from __future__ import annotations

import re
from pathlib import Path

from bisect_rocm.outcomes import Outcome
from bisect_rocm.outcomes.reader import read_lines
from bisect_rocm.verdicts.failures import VOID

_USAGE_ERROR, _NOTHING_COLLECTED = 4, 5
_NO_PYTEST = re.compile(r"No module named '?pytest'?$|\bpytest: (command )?not found")
_REFUSED = re.compile(
    r"^ERROR: (file or directory )?not found|error: unrecognized arguments|^ERROR: Missing required"
)
_SUMMARY = re.compile(r"^=* ?((?:\d+ \w+,? )+|no tests ran )in [\d.]+ ?s")
_RAN = re.compile(r"passed|failed|error")


def if_no_test_ran(log: Path, exit_code: int | None, seen: Outcome) -> Outcome | None:
    """Give the outcome of a run that tested nothing, or None if it did test something."""
    if exit_code not in (0, 1, _USAGE_ERROR, _NOTHING_COLLECTED, 127):
        return None
    lacks_pytest, refusal, summaries = False, "", []
    for line in read_lines(log):
        lacks_pytest = lacks_pytest or bool(_NO_PYTEST.search(line))
        refusal = refusal or (line if _REFUSED.search(line) else "")
        summaries += _SUMMARY.findall(line)
    if any(map(_RAN.search, summaries)):
        return None
    name, rule = "environment", VOID
    if lacks_pytest and exit_code:
        said, hint = "the stack has no pytest", "Install it with --setup 'python3 -m pip install pytest'."
    elif exit_code in (0, _NOTHING_COLLECTED) and any("skipped" in each for each in summaries):
        name, said, hint = "skip", "pytest skipped every test", "To see why, end the command with `-- -rs`."
    elif exit_code == _USAGE_ERROR and refusal and "not found" not in refusal:
        said = f"pytest refused to start: {refusal.rpartition('rror: ')[2]}"
        hint = "Correct its arguments, or install the plugin that it needs with --setup."
    elif exit_code == _NOTHING_COLLECTED or (exit_code == _USAGE_ERROR and refusal):
        said, hint = "no test was selected", "`pytest --collect-only -q FILE` lists the node ids."
    else:
        return None
    return Outcome(
        name, said, said, rule, "No test ran, so the run says nothing of this stack.", hint, seen.excerpt
    )
