"""What a sweep shows, without secrets or names of hosts and users. sweep.json is this, field for field."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path
from statistics import median

from bisect_rocm.errors import MachineError
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began, Reproducer
from bisect_rocm.outcomes import Outcome, is_among
from bisect_rocm.report.hunt_files import read_ends
from bisect_rocm.report.json_report import report_data
from bisect_rocm.report.redact import Redactor
from bisect_rocm.report.text import one_line
from bisect_rocm.sources.catalog import SKIPPED
from bisect_rocm.sweep.changes import OutcomeChange, hunt_finding, hunt_folder, is_refuted, read
from bisect_rocm.sweep.history import Announcement, History
from bisect_rocm.sweep.matrix import Cell, Row, release_order
from bisect_rocm.tool_version import __version__

SCHEMA_VERSION = 1
_LOG_LIMIT = 100_000


@dataclass(frozen=True, kw_only=True)
class CellResult:
    """How one reproducer did on one release."""

    reproducer: str
    release: str
    # pass, fail, untestable or not_run.
    status: str
    outcome: str
    signature: str  # or why it is untestable
    outcomes: dict[str, int]
    intermittent: bool
    value: float | None  # the median of the metric
    seconds: float
    gpu: str
    issue: str
    # Relative to the sweep's folder.
    log: str
    report: str = ""


@dataclass(frozen=True, kw_only=True)
class Regression:
    """A failure that starts in some release."""

    reproducer: str
    new: bool
    last_good: str  # the last release without this failure
    first_bad: str | None  # None if it is a range
    suspects: list[str]
    before: str
    after: str
    signature: str
    components: list[str]
    reason: str  # why there is no single release, or no component
    report: str
    issue: str


@dataclass(frozen=True, kw_only=True)
class Fix:
    """A failure that ends in some release."""

    reproducer: str
    first_fixed: str | None
    suspects: list[str]
    before: str


@dataclass(frozen=True, kw_only=True)
class Note:
    """A remark on one reproducer."""

    reproducer: str
    message: str


@dataclass(kw_only=True)
class Results:
    """The whole of sweep.json."""

    schema_version: int = SCHEMA_VERSION
    tool_version: str = __version__
    time: str
    exit_code: int = 0
    runs: int  # made by this sweep
    reproducers: list[str]
    releases: list[str]
    regressions: list[Regression] = field(default_factory=list)
    fixes: list[Fix] = field(default_factory=list)
    # Changes that their hunts did not bear out.
    unconfirmed: list[Note] = field(default_factory=list)
    problems: list[Note] = field(default_factory=list)
    cells: list[CellResult] = field(default_factory=list)

    def add_regression(self, regression: Regression) -> None:
        self.regressions.append(regression)
        self.exit_code = 1 if regression.new else self.exit_code

    def add_problem(self, reproducer: str, message: str, exit_code: int) -> None:
        self.problems.append(Note(reproducer=reproducer, message=message))
        self.exit_code = self.exit_code if self.exit_code == 1 else max(self.exit_code, exit_code)


class Reading:
    """Turns the rows into results, and gathers their logs and the announcements that are due."""

    def __init__(self, rows: list[Row], history: History, folder: Path) -> None:
        self._history, self._folder = history, folder
        self.results = Results(
            time=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            runs=sum(row.new_runs for row in rows),
            reproducers=[row.entry.name for row in rows],
            releases=release_order(rows),
        )
        # The texts of the logs that the cells link to, by path.
        self.logs: dict[str, str] = {}
        # The regressions whose bisection is over, and how the history knows them.
        self.finished: list[tuple[Regression, Announcement]] = []
        for row in rows:
            self._add(row)

    def _add(self, row: Row) -> None:
        results, name, redactor = self.results, row.entry.name, _redactor(row, self._folder)
        cells = {cell: self._cell(row, cell, redactor) for cell in row.cells}
        for change in (item for item in read(row) if isinstance(item, OutcomeChange)):
            suspects = [cell.version for cell in row.between(change.before, change.after)[1:]]
            if change.is_fix:
                first = suspects[0] if len(suspects) == 1 else None
                results.fixes.append(
                    Fix(reproducer=name, first_fixed=first, suspects=suspects, before=change.was.name)
                )
            elif is_refuted(row, change) and (finding := hunt_finding(row, change)):
                said = (
                    f"{change.now.name} in {change.after.version} was not borne out. {finding.reason}".strip()
                )
                results.unconfirmed.append(Note(reproducer=name, message=_safe(redactor, said)))
            else:
                found = self._regression(row, change, suspects)
                results.add_regression(found)
                cells[change.after] = replace(
                    cells[change.after],
                    status="fail",
                    outcome=found.after,
                    signature=found.signature,
                    report=found.report,
                    issue=found.issue,
                )
        results.cells.extend(cells.values())
        offered = [cell for cell in row.cells if cell.planned.source and cell.unavailable != SKIPPED]
        newest = offered[-1] if offered else None
        if row.error:
            results.add_problem(name, _safe(redactor, str(row.error)), row.error.exit_code)
        elif newest and newest.unavailable:
            said = f"The newest release, {newest.version}, is unavailable. {newest.unavailable}"
            results.add_problem(name, _safe(redactor, said), MachineError.exit_code)

    def _regression(self, row: Row, change: OutcomeChange, suspects: list[str]) -> Regression:
        folder, finding, now = hunt_folder(row, change), hunt_finding(row, change), change.now
        assert change.after.journal
        redactor, components, hunted = Redactor(change.after.journal), [], folder in row.hunts
        if finding:
            data = report_data(row.hunts[folder])
            components, reason = data["components"], data["reason"]
            suspects = list(finding.suspects) if finding.has_boundary else suspects
        elif change.can_be_hunted:
            reason = "Its hunt has not ended. The next sweep goes on with it."
        else:
            reason = "It was not bisected, because one side takes the machine down."
        announcement = Announcement(
            kind="announced",
            reproducer=row.entry.name,
            suspects=tuple(suspects),
            outcome=now.name,
            signature=now.signature,
            rule=now.rule,
        )
        issue = next((known.issue for known in row.entry.known if known.release in suspects), "")
        regression = Regression(
            reproducer=row.entry.name,
            new=not issue and not self._history.has(announcement),
            last_good=change.before.version,
            first_bad=suspects[0] if len(suspects) == 1 else None,
            suspects=suspects,
            before=change.was.name,
            after=now.name,
            signature=_signature(redactor, change.after, now),
            components=components,
            reason=_safe(redactor, reason),
            report=str(folder.relative_to(self._folder) / "report.html") if hunted else "",
            issue=redactor.secrets(issue),
        )
        if hunted or not change.can_be_hunted:
            self.finished.append((regression, announcement))
        return regression

    def _cell(self, row: Row, cell: Cell, redactor: Redactor) -> CellResult:
        runs, log, signature = cell.runs, "", _safe(redactor, cell.unavailable)
        status, outcome = "untestable" if runs or cell.unavailable else "not_run", ""
        if cell.journal and runs:
            redactor = Redactor(cell.journal)
            shown = (*cell.failures, *(run.outcome for run in (*cell.passes, *cell.tested, runs[-1])))[0]
            status = "pass" if shown.name == "pass" else "fail" if cell.tested else status
            outcome, signature = shown.name, _signature(redactor, cell, shown)
            source = next(run.log for run in runs if run.outcome == shown)
            if (text := read_ends(cell.folder, source, _LOG_LIMIT)) is not None:
                log = f"logs/{row.entry.name}/{cell.version}.txt"
                self.logs[log] = redactor.text(text)
        return CellResult(
            reproducer=row.entry.name,
            release=cell.version,
            status=status,
            outcome=outcome,
            signature=signature,
            outcomes=dict(Counter(run.outcome.name for run in runs).most_common()),
            intermittent=0 < len(cell.passes) < len(cell.tested),
            value=median(cell.values) if cell.values else None,
            seconds=round(sum(run.seconds for run in runs), 3),
            gpu=_safe(redactor, runs[-1].gpu) if runs else "",
            issue=redactor.secrets(_issue(row, cell)),
            log=log,
        )


def _issue(row: Row, cell: Cell) -> str:
    """Find the issue that the config gives for a cell's failure, for as long as that failure lasts."""
    issues = {known.release: known.issue for known in row.entry.known}
    for older in reversed(row.cells[: row.cells.index(cell) + 1]) if cell.failures else ():
        if older.tested and not is_among(cell.failures[0], older.failures):
            break
        if older.version in issues:
            return issues[older.version]
    return ""


def _signature(redactor: Redactor, cell: Cell, outcome: Outcome) -> str:
    """Redact a signature. It can hold a secret in a form that only the whole outcome gives away."""
    assert cell.journal
    pairs = zip(cell.journal.records, redactor.journal(cell.journal).records, strict=True)
    safe = (
        getattr(clean, "outcome", outcome) for raw, clean in pairs if getattr(raw, "outcome", None) == outcome
    )
    return _safe(redactor, next(safe, outcome).signature)


def _safe(redactor: Redactor, text: str) -> str:
    return one_line(redactor.text(text), 1000)


def _redactor(row: Row, folder: Path) -> Redactor:
    """Make a redactor for a row's own messages. One that never began has secrets in its options too."""
    began = row.began or Began(
        id="",
        tool_version=__version__,
        time="",
        options=row.entry.options,
        reproducer=Reproducer(name="", kind="shell", command=""),
        runner="",
        machine={},
        gfx=(),
        good="",
        bad="",
        plan=(),
    )
    return Redactor(Journal.draft(folder, began))
