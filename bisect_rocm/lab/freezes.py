"""Account for a run that was in flight when the machine went down."""

from __future__ import annotations

from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Froze, Gone, Run, Started, Stopped
from bisect_rocm.machine.facts import boot_id
from bisect_rocm.outcomes import Outcome
from bisect_rocm.progress import Progress
from bisect_rocm.verdicts.failures import FROZEN

_HANG = Outcome(
    "hang",
    signature="the machine went down during the run",
    rule=FROZEN,
    explanation="The machine went down twice while this stack was running.",
    hint="Look at the end of the earlier boot's kernel log: journalctl -k -b -1",
)


def account_for_freezes(journal: Journal, progress: Progress) -> None:
    """Record a run that a reboot cut short.

    One freeze may be a power cut, so the run is repeated. Two on one stack both count as `hang`.
    """
    started = {record.number: record for record in journal.all(Started)}
    last = journal.last(Started, Stopped, Run, Froze, Gone)
    if isinstance(last, Started) and last.boot_id != boot_id():
        journal.append(Froze(number=last.number, stack=last.stack))
        progress.warn(f"The machine went down during run {last.number}, on {last.stack}: a suspected freeze.")
    freezes = list(journal.all(Froze))
    counted = {run.number for run in journal.all(Run)}
    elapsed = max((run.elapsed for run in journal.all(Run)), default=0.0)
    for freeze in freezes:
        if sum(other.stack == freeze.stack for other in freezes) > 1 and freeze.number not in counted:
            stage = started[freeze.number].stage if freeze.number in started else "release"
            journal.append(
                Run(number=freeze.number, stack=freeze.stack, stage=stage, outcome=_HANG, elapsed=elapsed)
            )
