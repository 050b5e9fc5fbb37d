"""What a sweep shows, without secrets or names of hosts and users. sweep.json is this, field for field."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from bisect_rocm.errors import MachineError
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began, Discarded, Reproducer, Run
from bisect_rocm.journal.release_names import file_name
from bisect_rocm.outcomes import Outcome
from bisect_rocm.report.commit_wording import compare_links
from bisect_rocm.report.failure_names import name_of, tests_of
from bisect_rocm.report.hunt_files import read_ends
from bisect_rocm.report.json_report import report_data
from bisect_rocm.report.redact import Redactor
from bisect_rocm.report.text import one_line
from bisect_rocm.sources.catalog import SKIPPED
from bisect_rocm.sweep.advance_row import NOT_REPRODUCED
from bisect_rocm.sweep.changes import OutcomeChange, awaits_hunt, hunt_of, is_confirmed, read
from bisect_rocm.sweep.departed import still_failing
from bisect_rocm.sweep.failure_sets import failures_in, shared, unlike
from bisect_rocm.sweep.history import Announcement, History
from bisect_rocm.sweep.matrix import Cell, Row, RowHunt, release_order
from bisect_rocm.sweep.sittings import is_still_slow, typical_values
from bisect_rocm.tool_version import __version__
from bisect_rocm.verdicts.failures import PASS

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
    value: float | None  # the median of the metric in one sitting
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
    failure: str  # what to call it: by its tests, its metric or its kind
    signature: str
    tests: list[str]  # those that start to fail there, under a test runner
    components: list[str]
    commits_url: str = ""  # the web page of the commits between the culprit's two versions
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
    # Changes that their hunts did not confirm.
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
        # The regressions, how the history knows each, and whether an announcement is about its failure.
        self.finished: list[tuple[Regression, Announcement, Callable[[Announcement], bool]]] = []
        for row in rows:
            self._add(row)

    def _add(self, row: Row) -> None:
        results, name, redactor = self.results, row.entry.name, _redactor(row, self._folder)
        issues = _issues(row)
        values, hunts = typical_values(row), row.departed_hunts
        cells = {c: self._cell(row, c, redactor, issues.get(c, ""), values.get(c)) for c in row.cells}
        for hunt, failures in reversed(list(still_failing(row))):
            was = (*hunt.good.failures, PASS)[0]
            change = OutcomeChange(before=hunt.good, after=hunt.bad, was=was, failures=tuple(failures))
            self._add_regression(row, change, hunt, [])
        doubted = {cell: NOT_REPRODUCED for cell in row.cells if _was_run_afresh(cell)}
        for change in (item for item in read(row) if isinstance(item, OutcomeChange)):
            suspects = [cell.version for cell in row.between(change.before, change.after)[1:]]
            if change.is_fix:
                if change.was.name == "slow" and not any(_is_mended(row, hunt, change) for hunt in hunts):
                    continue
                first = suspects[0] if len(suspects) == 1 else None
                results.fixes.append(
                    Fix(reproducer=name, first_fixed=first, suspects=suspects, before=change.was.name)
                )
            elif change.can_be_hunted and not is_confirmed(row, change):
                doubted[change.after] = _why_unconfirmed(row, change)
            else:
                found = self._add_regression(row, change, hunted := hunt_of(row, change), suspects)
                hunts += [hunted] if hunted else []
                doubted.pop(change.after, None)
                cells[change.after] = replace(
                    cells[change.after],
                    status="fail",
                    outcome=found.after,
                    signature=found.signature,
                    report=found.report,
                    issue=found.issue,
                )
        for cell, why in doubted.items():
            said = f"A failure was seen in {cell.version}, but is not known to start there. {why}".strip()
            results.unconfirmed.append(Note(reproducer=name, message=_safe(redactor, said)))
        results.cells.extend(cells.values())
        offered = [cell for cell in row.cells if cell.planned.source and cell.unavailable != SKIPPED]
        newest = offered[-1] if offered else None
        if row.error:
            results.add_problem(name, _safe(redactor, str(row.error)), row.error.exit_code)
        elif newest and newest.unavailable:
            said = f"The newest release, {newest.version}, is unavailable. {newest.unavailable}"
            results.add_problem(name, _safe(redactor, said), MachineError.exit_code)

    def _add_regression(
        self, row: Row, change: OutcomeChange, hunt: RowHunt | None, suspects: list[str]
    ) -> Regression:
        witness, failures, components = change.after, list(change.failures), []
        last_good, links = change.before.version, []
        reason = "It was not bisected, because one side takes the machine down."
        if hunt and hunt.finding:
            data = report_data(hunt.journal)
            components, reason, suspects = data["components"], data["reason"], list(hunt.finding.suspects)
            last_good, links = hunt.finding.last_good or last_good, compare_links(hunt.journal)
            # Only what the hunt saw too is confirmed.
            if both := shared(row.judge, failures, hunt.failures):
                failures = both
            elif hunt.failures:
                witness, failures = hunt.bad, hunt.failures
        assert witness.journal
        redactor, now = Redactor(witness.journal), failures[0]
        announcement = Announcement(
            kind="announced",
            reproducer=row.entry.name,
            suspects=tuple(suspects),
            outcome=now.name,
            signature=now.signature,
            rule=now.rule,
            hunt=hunt.journal.folder.name if hunt else "",
        )
        same = partial(_is_about, row, failures)
        # A suspect that fails in another way was declared for that.
        own = {c.version for c in row.all_cells if c.failures and c.order <= change.before.order}
        issue = next((each.issue for each in row.entry.known if each.release in set(suspects) - own), "")
        regression = Regression(
            reproducer=row.entry.name,
            new=not issue and not self._history.has(announcement, same),
            last_good=last_good,
            first_bad=suspects[0] if len(suspects) == 1 else None,
            suspects=suspects,
            before=change.was.name,
            after=now.name,
            failure=_safe(
                redactor, name_of(failures, hunt.finding.metric if hunt and hunt.finding else None)
            ),
            signature=_signature(redactor, witness, now),
            tests=sorted(_safe(redactor, test) for test in tests_of(failures)),
            components=components,
            commits_url=links[0] if links else "",
            reason=_safe(redactor, reason),
            report=str(hunt.journal.folder.relative_to(self._folder) / "report.html") if hunt else "",
            issue=redactor.secrets(issue),
        )
        self.results.add_regression(regression)
        self.finished.append((regression, announcement, same))
        return regression

    def _cell(self, row: Row, cell: Cell, redactor: Redactor, issue: str, value: float | None) -> CellResult:
        runs, log, signature = cell.runs, "", _safe(redactor, cell.unavailable)
        status, outcome = "untestable" if runs or cell.unavailable else "not_run", ""
        if cell.journal and runs:
            redactor = Redactor(cell.journal)
            shown = (*cell.failures, *(run.outcome for run in (*cell.passes, *cell.tested, runs[-1])))[0]
            status = "pass" if shown.name == "pass" else "fail" if cell.tested else status
            outcome, signature = shown.name, _signature(redactor, cell, shown)
            alone = replace(shown, also=())
            source = next(run.log for run in runs if run.outcome == shown or alone in failures_in([run]))
            if (text := read_ends(cell.folder, source, _LOG_LIMIT)) is not None:
                log = f"logs/{row.entry.name}/{file_name(cell.version)}.txt"
                self.logs[log] = redactor.text(text)
        return CellResult(
            reproducer=row.entry.name,
            release=cell.version,
            status=status,
            outcome=outcome,
            signature=signature,
            outcomes=dict(Counter(run.outcome.name for run in runs).most_common()),
            intermittent=0 < len(cell.passes) < len(cell.tested),
            value=value,
            seconds=round(sum(run.seconds for run in runs), 3),
            gpu=_safe(redactor, runs[-1].gpu) if runs else "",
            issue=redactor.secrets(issue),
            log=log,
        )


def _is_about(row: Row, failures: Sequence[Outcome], made: Announcement) -> bool:
    """Say whether an announcement at the same releases told of these failures, in whatever words.

    Its signature may be of older rules, so its hunt's runs are asked. Without those, the releases decide.
    """

    def told_of(hunt: RowHunt) -> bool:
        if made.hunt or not hunt.finding:
            return hunt.journal.folder.name == made.hunt
        words = {(failure.name, failure.signature) for failure in hunt.finding.target}
        return hunt.finding.suspects == made.suspects and (made.outcome, made.signature) in words

    told = [failure for hunt in filter(told_of, row.hunts.values()) for failure in hunt.failures]
    return not told or bool(shared(row.judge, failures, told))


def _is_mended(row: Row, hunt: RowHunt, gain: OutcomeChange) -> bool:
    """Say whether a metric's gain ends the regression that this hunt found."""
    if not hunt.finding or not hunt.finding.metric or hunt.bad.order > gain.before.order:
        return False
    return is_still_slow(row, hunt, gain.before) and not is_still_slow(row, hunt, gain.after)


def _why_unconfirmed(row: Row, change: OutcomeChange) -> str:
    hunt = hunt_of(row, change)
    if not hunt or not hunt.finding:
        return "Its hunt has not ended. The next sweep goes on with it."
    if awaits_hunt(row, change):
        return "Its hunt ran out of `max_runs` or `max_time`. The next sweep allows it as much again."
    return f"Its hunt did not confirm that. {hunt.finding.reason}"


def _was_run_afresh(cell: Cell) -> bool:
    discards = cell.journal.all(Discarded) if cell.journal else ()
    return any(record.reason == NOT_REPRODUCED for record in discards)


def _issues(row: Row) -> dict[Cell, str]:
    """Find the cells whose every failure the config declares, for as long as those failures last."""
    known = {each.release: each.issue for each in row.entry.known}
    declared: list[tuple[str, list[Outcome]]] = []
    issues = {}
    for cell in row.all_cells:
        failures, judge = cell.failures, cell.judge_beside(row.judge)
        if cell.got_through:  # a crash may only hide them
            declared = [(issue, shared(judge, theirs, failures)) for issue, theirs in declared]
        if cell.version in known:
            declared.append((known[cell.version], failures))
        if failures and not unlike(judge, failures, [each for _, theirs in declared for each in theirs]):
            issues[cell] = next(i for i, theirs in reversed(declared) if shared(judge, failures, theirs))
    return issues


def _signature(redactor: Redactor, cell: Cell, outcome: Outcome) -> str:
    """Redact a signature. It can hold a secret in a form that only the whole outcome gives away."""
    assert cell.journal
    draft = Journal.draft(cell.folder, cell.journal.began)
    draft.append(replace(cell.runs[-1], outcome=outcome))
    return _safe(redactor, next(redactor.journal(draft).all(Run)).outcome.signature)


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
