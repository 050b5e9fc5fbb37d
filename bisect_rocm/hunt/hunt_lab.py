"""Make the lab of a hunt, which measures its runs against the good end."""

from __future__ import annotations

from bisect_rocm.commits.commit_lab import CommitLab
from bisect_rocm.errors import MachineError, ReleaseGone
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Gone, Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.real_lab import RealLab
from bisect_rocm.report import release_table
from bisect_rocm.stacks.resources import Resources
from bisect_rocm.verdicts.choose_judge import choose_judge


class GoodEnd:
    """The good side of a hunt."""

    def runs(self, lab: RealLab) -> list[Run]:
        return lab.finished_runs(lab.journal.began.good)

    def includes(self, lab: RealLab, stack: Stack) -> bool:
        return stack == lab.stack_of(lab.journal.began.good)

    def check_gpu(self, lab: RealLab) -> None:
        passed = (s for s, runs in lab.journal.runs.items() if any(r.outcome.name == "pass" for r in runs))
        if witness := next(passed, None) or lab.open_witness():
            lab.require_gpu(witness, str(witness), lab.journal.folder)

    def on_gone(self, lab: RealLab, error: ReleaseGone) -> None:
        """Make a release untestable. An end must be there, so that stops the hunt."""
        began = lab.journal.began
        can_step_on = began.steps_back and not lab.runs(lab.stack_of(began.good))
        if error.release == began.bad or (error.release == began.good and not can_step_on):
            raise MachineError(
                f"{error.release} is an end of the range, and is unavailable. {error}"
            ) from error
        lab.journal.append(Gone(release=error.release, reason=str(error)))
        lab.resources.progress.warn(f"{error.release} is untestable. {error}")


def hunt_lab(resources: Resources, journal: Journal) -> RealLab:
    judge = choose_judge(resources.options, seeks_fix=journal.began.seeks_fix)

    def show_table() -> None:
        resources.progress.table(release_table(journal, judge.so_far(lab)))

    lab = (CommitLab if journal.descent else RealLab)(resources, journal, judge, GoodEnd(), show_table)
    return lab
