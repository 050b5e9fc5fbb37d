"""report.json. report.schema.json describes it, and a field once offered stays."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.finding import Comparison
from bisect_rocm.journal.journal import Journal
from bisect_rocm.report.commit_wording import commits_data
from bisect_rocm.report.failure_names import tests_of
from bisect_rocm.report.rows import finding_of, release_rows
from bisect_rocm.report.wording import is_main, unconfirmed

SCHEMA_VERSION = 1


def report_data(journal: Journal) -> dict[str, Any]:
    finding = finding_of(journal)
    blame, components = finding.blame, list(finding.culprit_names)
    target = finding.target[0] if finding.target else None
    no_blame = ""
    if finding.has_boundary and not components:
        no_blame = blame.reason if blame else "The components were not searched."
    return {
        "schema_version": SCHEMA_VERSION,
        "status": finding.status,
        "finished": journal.concluded is not None and journal.concluded.stage == "hunt",
        "reason": f"{finding.reason} {no_blame}".strip(),
        "target": target and {"outcome": target.name, "signature": target.signature},
        "tests": tests_of(finding.target),
        "differences": _differences(finding.comparison),
        "last_good": finding.last_good,
        "first_bad": finding.first_bad,
        "first_fixed": finding.first_fixed,
        "suspects": list(finding.suspects),
        "unavailable": list(finding.unavailable),
        "confidence": finding.confidence,
        "failure_rate": finding.rate,
        "components": components,
        "group": bool(blame and blame.group),
        "needs": list(blame.needs) if blame else [],
        "cure": finding.cure and finding.cure.result,
        "commits": commits_data(journal),
        "also_changed": [asdict(change) for change in finding.also_changed],
        "transitions": [
            {
                "release": each.release,
                "before": each.before.name,
                "after": each.after.name,
                "suspects": list(each.suspects),
                "components": list(each.components or (components if is_main(each, finding) else ())),
                "tests": tests_of((each.before if each.after.name == "pass" else each.after).failures),
                "breaks_bad_end": each.breaks_bad_end,
            }
            for each in finding.transitions
        ],
        "latest": finding.latest and {"release": finding.latest, "fails": finding.latest_fails},
        "warnings": [*finding.warnings, *filter(None, [unconfirmed(finding)])],
        "runs": sum(map(len, journal.runs.values())),
        "releases": [
            {"version": r.version, "source": r.source, "outcomes": r.counts, "untestable": r.untestable}
            for r in release_rows(journal)
        ],
        "tool_version": journal.began.tool_version,
    }


def _differences(comparison: Comparison | None) -> list[dict[str, Any]]:
    listed = filter(None, (comparison.hunted, *comparison.others)) if comparison else ()
    return [asdict(each) | {"hunted": bool(comparison and each is comparison.hunted)} for each in listed]


def load_report(path: str | Path) -> dict[str, Any]:
    """Return the report.json in a hunt's folder, or at this path."""
    file = Path(path)
    rebuild = "`bisect-rocm report DIR` rebuilds it from the journal"
    try:
        if file.is_dir():
            file /= "report.json"
        data = json.loads(file.read_bytes())
    except OSError as error:
        raise UsageError(
            f"Can't read {file}: {error.strerror}. Name a hunt's folder or its report.json; {rebuild}."
        ) from None
    except (ValueError, RecursionError):
        raise UsageError(f"{file} is not JSON. Name a hunt's report.json; {rebuild}.") from None
    version = data.get("schema_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise UsageError(
            f"{file} has schema version {version}, which is newer than this bisect-rocm reads "
            f"({SCHEMA_VERSION}). Upgrade bisect-rocm."
        )
    if version != SCHEMA_VERSION or "status" not in data:
        raise UsageError(f"{file} is not a report of bisect-rocm. Name a hunt's report.json; {rebuild}.")
    return dict(data)
