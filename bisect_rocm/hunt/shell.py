"""Open a shell in the stack on one side of a hunt's boundary."""

from __future__ import annotations

import shlex
import uuid
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.hunt.hunt_lab import hunt_lab
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.release_names import file_name, product_of
from bisect_rocm.lab.open_resources import reopen_resources
from bisect_rocm.progress import Progress

_SHELL = "command -v bash >/dev/null && exec bash --norc; exec sh"


def open_shell(folder: Path, side: str, progress: Progress) -> int:
    """Open the shell, and return its exit code. The hunt's folder is only read."""
    if side not in ("good", "bad"):
        raise UsageError(f"The side is good or bad, not {side!r}.")
    journal = Journal.read(folder)
    began, finding = journal.began, journal.concluded.finding if journal.concluded else None
    with reopen_resources(journal, progress, hunt_id=uuid.uuid4().hex[:16]) as resources:
        lab = hunt_lab(resources, journal)
        found = finding and (finding.good_stack if side == "good" else finding.bad_stack)
        stack = found or lab.stack_of(began.good if side == "good" else began.bad)
        try:
            steps = lab.steps(stack)
            if failure := steps.make_ready(resources.scratch / "shell.log"):
                progress.warn(f"The {failure.step} step failed here: {failure.outcome.signature}")
            progress.say(f"This is {stack}. Run the reproducer with: {began.reproducer.command}")
            if lab.packages.is_partial(stack.release):
                progress.say("Its tree holds the packages that the hunt needed, and no others.")
            progress.working("")
            # A shell expands what is in its prompt.
            name = f"{product_of([journal.planned(stack.release)])} {file_name(stack.release)}".lstrip()
            prompt = shlex.quote(f"({name}, {side}) \\w\\$ ")
            return steps.workspace.interact(f"export PS1={prompt}\n{_SHELL}")
        finally:
            lab.close()
