"""Find the ROCm release and component that broke a program."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from bisect_rocm.errors import BisectError
from bisect_rocm.tool_version import __version__ as __version__

__all__ = ["BisectError", "classify_log", "load_report", "run_hunt"]

# Each function imports what it needs, because the command line imports this module before `--help`.


def run_hunt(
    reproducer: str | os.PathLike[str] | None = None,
    *,
    good: str | os.PathLike[str] | None = None,
    bad: str | os.PathLike[str],
    **options: object,
) -> dict[str, Any]:
    """Run a hunt and return its report.json. The options are the keys of a config file."""
    from bisect_rocm.errors import UsageError
    from bisect_rocm.hunt.run_hunt import start_hunt
    from bisect_rocm.options import options_from_keywords
    from bisect_rocm.progress import Progress

    checked = options_from_keywords({"reproducer": reproducer, "good": good, "bad": bad, **options})
    journal = None if checked.dry_run else start_hunt(checked, Progress())
    if journal is None:
        raise UsageError("A dry run has no report. Use `bisect-rocm run --dry-run` for it.")
    return load_report(journal.folder)


def load_report(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the report.json of a hunt, given that file or the hunt's folder."""
    from bisect_rocm.report import load_report

    return load_report(Path(path))


def classify_log(
    log: str | os.PathLike[str], *, exit_code: int | None = None, timed_out: bool = False
) -> dict[str, str]:
    """Return the `outcome`, `signature`, `explanation` and `hint` of a saved log."""
    from bisect_rocm.outcomes import classify

    found = classify(Path(log), exit_code=exit_code, timed_out=timed_out)
    return {
        "outcome": found.name,
        "signature": found.signature,
        "explanation": found.explanation,
        "hint": found.hint,
    }
