"""Read stored runs again with today's rules, so that runs of different nights can be compared."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

from bisect_rocm import outcomes
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Run
from bisect_rocm.lab.reread import facts_of, is_from_log, outcome_against
from bisect_rocm.outcomes import Outcome
from bisect_rocm.report.write import replacing
from bisect_rocm.store.files import file_digest
from bisect_rocm.store.manifest import digest_of

# Beside a journal: the digest of some rules, and the outcomes that they give where the journal has others.
_NAME = "outcomes.json"


def reread(journal: Journal, baseline: Path | None, good_end: str = "") -> dict[int, Run]:
    """Give the runs whose outcome is another under today's rules, by number. The journal stays as it is.

    `baseline` is a log of the good side. The runs of `good_end` are their own, as all are without one.
    """
    runs = [run for each in journal.runs.values() for run in each if run.stack.whole]
    changed = _kept(journal.folder)
    if changed is None:
        read = (
            (r, outcome_against(journal, r, None if r.stack.release == good_end else baseline)) for r in runs
        )
        changed = {run.number: outcome for run, outcome in read if facts_of(outcome) != facts_of(run.outcome)}
        keep_reading(journal.folder, changed)
    return {run.number: replace(run, outcome=changed[run.number]) for run in runs if run.number in changed}


def is_unreadable(journal: Journal) -> bool:
    """Say whether other rules named a failure whose log is gone, so that today's can't name it."""
    failed = (
        run for runs in journal.runs.values() for run in runs if is_from_log(run) and run.outcome.failures
    )
    return not all((journal.folder / run.log).is_file() for run in failed) and _kept(journal.folder) is None


def keep_reading(folder: Path, changed: Mapping[int, Outcome]) -> None:
    """Note that today's rules agree with the folder's journal, except on these runs."""
    kept = {"rules": _rules_digest(), "outcomes": {number: asdict(each) for number, each in changed.items()}}
    with replacing(folder / _NAME) as file:
        file.write(json.dumps(kept).encode())
    (folder / _NAME).chmod(0o600)  # as the journal is, since outcomes may quote secrets


@cache
def _rules_digest() -> str:
    """Digest the whole classifier, so that no change of it depends on someone raising a version number."""
    files = (path for path in Path(outcomes.__file__).parent.iterdir() if path.is_file())
    return digest_of({path.name: file_digest(path) for path in files})


def _kept(folder: Path) -> dict[int, Outcome] | None:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # it can be made again
        kept = json.loads((folder / _NAME).read_bytes())
        if kept["rules"] == _rules_digest():
            return {int(number): _parsed(fields) for number, fields in kept["outcomes"].items()}
    return None


def _parsed(fields: dict[str, Any]) -> Outcome:
    plain: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
    return replace(Outcome(**plain), also=tuple(map(_parsed, fields["also"])))
