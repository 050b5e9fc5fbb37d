"""The real commit stage, judge and journal on a real history, in a lab whose runs are only played."""

from pathlib import Path

from bisect_rocm.commits.clone import Clone
from bisect_rocm.commits.commit_lab import LEAST_BUILD
from bisect_rocm.commits.read_history import read_history
from bisect_rocm.errors import BudgetSpent
from bisect_rocm.journal.descent import Descended
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began, Release, Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.options import Options
from bisect_rocm.outcomes import Outcome
from bisect_rocm.progress import Progress
from bisect_rocm.search import Cost, Settings
from bisect_rocm.stages.commit import find_commit
from bisect_rocm.verdicts.failure_judges import SameFailure
from bisect_rocm.verdicts.failures import VOID
from tests.commits.monorepo import SPARSE
from tests.report.hunts import ABORT, PASS, SCRIPT

UNBUILT = Outcome("build_error", "does not build", rule=VOID)


def descent_of(store, repository, good, bad, *, seeks_fix=False):
    clone = Clone(store, str(repository.folder), Progress())
    good, bad = clone.resolve([good, bad])
    history = read_history(clone, *((bad, good) if seeks_fix else (good, bad)), [SPARSE])
    where = {"repository": clone.name, "stack": Stack("1.0.0", donor="2.0.0"), "build": "make"}
    return Descended(good=good, bad=bad, seeks_fix=seeks_fix, history=history, **where)


class PlayedLab:
    """`outcome` gives the outcome of a run of the commit with this hash. A run takes `seconds`."""

    judge = SameFailure()

    def __init__(self, descent, outcome, *, deterministic=False, budget=10_000, seconds=1.0):
        plan = (Release(version="1.0.0"), Release(version="2.0.0"))
        facts = {"id": "", "tool_version": "", "time": "", "runner": "host", "machine": {}, "gfx": ()}
        began = Began(options=Options(), reproducer=SCRIPT, good="1.0.0", bad="2.0.0", plan=plan, **facts)
        self.journal, self.settings = Journal.draft(Path(), began), Settings(deterministic=deterministic)
        self.journal.append(descent)
        self.built = set()
        self.outcome, self.budget, self.seconds, self.count = outcome, budget, seconds, 0

    def search(self, metric=None):
        sides = {"good_stack": Stack("1.0.0"), "bad_stack": Stack("2.0.0")}
        return find_commit(self, Finding(status="found", target=(ABORT,), metric=metric, **sides)).commits

    def run(self, stack, stage):
        if self.count >= self.budget:
            raise BudgetSpent("--max-runs is spent")
        self.count += 1
        self.built.add((self.journal.descent.series, stack.commit))
        outcome = self.outcome(stack.commit)
        ended = {"exit_code": int(outcome != PASS), "value": self.value(stack.commit)}
        run = Run(number=self.count, stack=stack, stage=stage, outcome=outcome, **ended)
        self.journal.append(run)
        return run

    def value(self, commit):
        return None

    def runs(self, stack):
        return self.journal.runs.get(stack, [])

    def cost(self, stack):
        return Cost(0 if self.runs(stack) else LEAST_BUILD, self.seconds)

    def stack_of(self, release):
        return Stack(release)

    def can_run(self, stack):
        return True

    def descend(self, record):
        self.journal.append(record)

    def discard(self, record):
        self.journal.append(record)

    def say(self, message):
        pass

    def show_outlook(self, describe):
        pass
