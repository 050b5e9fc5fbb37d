"""Classify a stored run again, under today's rules or against another log of the good side."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Run
from bisect_rocm.lab.ask import ANSWER
from bisect_rocm.outcomes import Outcome, classify
from bisect_rocm.verdicts.failures import FROZEN, VOID


def facts_of(outcome: Outcome) -> object:
    """Give what judges read of an outcome, without its wording."""
    return outcome.finished, [(f.name, f.signature, f.rule, f.test, f.place) for f in outcome.failures]


def is_from_log(run: Run) -> bool:
    """Say whether the classifier gave the run its outcome. What the lab concluded by itself stays."""
    return run.step in ("build", "run") and run.outcome.rule not in (VOID, FROZEN, ANSWER, "log-limit")


def outcome_against(journal: Journal, run: Run, baseline: Path | None) -> Outcome:
    """Classify a run against a log of the good side. Without one, the run is its own baseline."""
    log, stored, options = journal.folder / run.log, run.outcome, journal.began.options
    running = run.step == "run"
    if not is_from_log(run) or not log.is_file():
        return stored
    rules = {each.rule for each in stored.failures}
    outcome = classify(
        log,
        exit_code=run.exit_code,
        timed_out="timeout" in rules,
        oom_killed=None if "sigkill" in rules else "oom-killed" in rules,
        bad_patterns=options.bad_pattern if running else (),
        good_patterns=options.required_output if running else (),
        baseline=(baseline or (log if run.exit_code == 0 else None)) if running else None,
        building=not running,
    )
    return replace(outcome, lacking_code=stored.lacking_code)
