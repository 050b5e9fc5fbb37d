"""Ask the person at the terminal what a run showed, for --ask."""

from __future__ import annotations

import os
import sys
from collections import deque
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.records import Run
from bisect_rocm.outcomes import UNTESTABLE, Outcome
from bisect_rocm.outcomes.reader import read_lines
from bisect_rocm.progress import Progress
from bisect_rocm.verdicts.failures import VOID

# The rule of an outcome that the person gave.
ANSWER = "answer"
_ANSWERS = {
    "good": Outcome("pass", rule=ANSWER),
    "bad": Outcome(
        "error", "judged bad by the user", "", ANSWER, "The person who watched the run called it bad."
    ),
    "skip": Outcome(
        "skip", "skipped by the user", "", ANSWER, "The person who watched the run could not tell."
    ),
    "repeat": None,
}
_LINES_SHOWN, _LONGEST_LINE = 12, 300


def require_terminal() -> None:
    if not os.isatty(0):
        raise UsageError(
            "--ask reads your answers from a terminal, and standard input is none. Run the command in a "
            "terminal, or let the reproducer tell good from bad by its exit code and leave --ask out."
        )


def is_worth_asking(run: Run) -> bool:
    """Say whether the program got far enough to show anything. A traced run is evidence of nothing."""
    never_began = run.outcome.rule == VOID or (run.outcome.name in UNTESTABLE and run.exit_code != 0)
    return run.step == "run" and run.stage != "trace" and not never_began


def ask_about(run: Run, folder: Path, progress: Progress) -> Outcome | None:
    """Show how a run ended, and give the outcome that the person chooses. None asks to see it again."""
    require_terminal()
    progress.working("")
    for line in deque(read_lines(folder / run.log), _LINES_SHOWN):
        progress.say(f"  | {line[:_LONGEST_LINE]}")
    if run.artifacts:
        progress.say(f"Its files are in {folder / run.artifacts}")
    if run.outcome.name != "pass":
        progress.say(f"It ended with: {run.outcome.name}, {run.outcome.signature}")
    while True:
        print(f"Was {run.stack} good, bad, skip or repeat? [g/b/s/r] ", end="", file=sys.stderr, flush=True)
        if not (typed := sys.stdin.buffer.readline()):
            raise KeyboardInterrupt  # Ctrl-D, or the terminal is gone
        word = typed.decode(errors="replace").strip().lower()
        for name, outcome in _ANSWERS.items():
            if word in (name, name[0]):
                return outcome
