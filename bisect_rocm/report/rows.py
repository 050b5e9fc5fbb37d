"""Counts of what the runs showed, by release and by mix."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Discarded, Gone, Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.report.text import one_line
from bisect_rocm.verdicts.choose_judge import choose_judge
from bisect_rocm.verdicts.judge import Judge

UNFINISHED = "The hunt is unfinished. `bisect-rocm resume` on its folder goes on with it."


@dataclass(frozen=True)
class ReleaseRow:
    """One release of the plan."""

    version: str
    source: str
    runs: list[Run]
    counts: dict[str, int]
    # Why it can't be run; empty if it can, whether or not the search needed it.
    untestable: str

    @property
    def text(self) -> str:
        return "; ".join(filter(None, (show_counts(self.counts), self.untestable)))


class Stretch(NamedTuple):
    """One release, or neighbours that were all left unrun for one reason."""

    name: str
    size: int
    row: ReleaseRow
    mark: str  # its part in the finding


def finding_of(journal: Journal) -> Finding:
    concluded = journal.concluded
    if concluded:
        return concluded.finding
    stop = journal.last(Discarded, Run)
    cause = f"{stop.reason} " if isinstance(stop, Discarded) else ""
    return Finding(status="inconclusive", reason=cause + UNFINISHED)


def judge_of(journal: Journal) -> Judge:
    """Give the hunt's judge as its finding left it, to name the outcome of each run."""
    return choose_judge(journal.began.options).for_report(finding_of(journal))


def count_outcomes(runs: Iterable[Run], judge: Judge) -> dict[str, int]:
    return dict(Counter(judge.outcome(run).name for run in runs).most_common())


def show_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} \N{MULTIPLICATION SIGN}{number}" for name, number in counts.items())


def is_release(stack: Stack, runs: list[Run]) -> bool:
    """Say whether runs speak for a release. Those of its tree on a base chosen for mixes do not."""
    return stack.whole and (not stack.base or any(run.stage != "component" for run in runs))


def release_rows(journal: Journal, judge: Judge | None = None) -> list[ReleaseRow]:
    """List the plan's releases with their runs, oldest first."""
    judge = judge or judge_of(journal)
    gone = {record.release: record.reason for record in journal.all(Gone)}
    by_release: dict[str, list[Run]] = {}
    for stack, runs in journal.runs.items():
        if is_release(stack, runs):
            by_release.setdefault(stack.release, []).extend(runs)
    result = []
    for version, planned in journal.plan.items():
        runs = by_release.get(version, [])
        reason = one_line(gone.get(version) or planned.untestable)
        result.append(ReleaseRow(version, planned.source, runs, count_outcomes(runs, judge), reason))
    return result


def release_table(journal: Journal, judge: Judge | None = None) -> list[tuple[str, str, str]]:
    """List each release's version, source and outcomes so far."""
    return [(row.version, row.source, row.text) for row in release_rows(journal, judge)]


def stretches(all_rows: list[ReleaseRow], finding: Finding, bad: str, most: int) -> list[Stretch]:
    """Shorten the rows to at most `most`. Releases that were not run are joined first; then far ones go."""
    marks = dict.fromkeys(finding.suspects if finding.status == "range" else (), "suspect")
    for version, mark in (
        (finding.latest, "newest"),
        (finding.first_fixed and bad, "last bad"),
        (finding.last_good, "last good"),
        (finding.first_bad, "first bad"),
        (finding.first_fixed, "first fixed"),
    ):
        if version:
            marks[version] = mark

    def joined(closeness: int) -> list[Stretch]:
        """Join neighbours: 0 joins none, 1 those left unrun for one reason, and 2 all that were not run."""
        shown = [
            replace(r, untestable="") if closeness == 2 and r.version not in marks else r for r in all_rows
        ]
        found = []
        for (_, _, mark), group in groupby(
            shown,
            lambda r: (r.version if r.runs or not closeness else "", r.untestable, marks.get(r.version, "")),
        ):
            same = list(group)
            name = same[0].version + (f" to {same[-1].version}" if len(same) > 1 else "")
            found.append(Stretch(name, len(same), same[0], mark))
        return found

    found = next((each for each in map(joined, (0, 1)) if len(each) <= most), None) or joined(2)
    centre = next((i for i, each in enumerate(found) if each.row.version == bad), 0)
    start = max(0, min(centre - most // 2, len(found) - most))
    return found[start : start + most]
