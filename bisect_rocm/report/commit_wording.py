"""What a hunt knows of the commits behind its culprit, in sentences and as report.json has it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from bisect_rocm.journal.descent import Commit, CommitFinding, Descended
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.stack import short_hash
from bisect_rocm.quantities import show_count
from bisect_rocm.report.fact import Fact
from bisect_rocm.report.rows import finding_of
from bisect_rocm.report.text import certainty, listing
from bisect_rocm.report.upstream import compare_link, site_of, upstreams

_PULL_REQUEST = re.compile(r"^Merge pull request #(\d+)|\s*\(#(\d+)\)$", re.ASCII)
_SUSPECTS_NAMED = 8


class CommitRow(NamedTuple):
    """One commit, as a table shows it. The links are empty where the repository has no web address."""

    hash: str
    date: str
    subject: str
    pull_request: str
    url: str
    pull_request_url: str

    def __str__(self) -> str:
        return f"{self.hash}  {self.date}  {self.subject}" + (self.pull_request and f" ({self.pull_request})")


def _search(journal: Journal) -> CommitFinding | None:
    return finding_of(journal).commits if journal.descent else None


def suspects_of(journal: Journal) -> list[Commit]:
    """List what a search has left, or else the commits in the component's folders, or else all."""
    history, found = journal.descent.history if journal.descent else (), _search(journal)
    if found and (left := set(found.suspects)):
        return [each for each in history if each.hash in left]
    return [each for each in history if each.likely] or list(history)


def suspect_rows(journal: Journal) -> list[CommitRow]:
    site, rows = site_of(journal.descent.site) if journal.descent else "", []
    for commit in suspects_of(journal):
        match = _PULL_REQUEST.search(commit.subject)
        number = (match[1] or match[2]) if match else ""
        subject = commit.subject[: match.start()] if match and match[2] else commit.subject
        links = site and f"{site}/commit/{commit.hash}", site and number and f"{site}/pull/{number}"
        rows.append(CommitRow(short_hash(commit.hash), commit.date, subject, number and f"#{number}", *links))
    return rows


def guilty_commit(journal: Journal) -> CommitRow | None:
    found = _search(journal)
    return suspect_rows(journal)[0] if found and found.status == "found" else None


def commit_headline(journal: Journal) -> str:
    """Begin the headline with the commit, if a search has narrowed the commits down."""
    descent, found = journal.descent, _search(journal)
    if not descent or not found or not found.suspects:
        return ""
    side = "first fixed" if descent.seeks_fix else "first bad"
    if found.status == "found":
        return f"Found: {side} commit {short_hash(found.suspects[0])}"
    first, last = (short_hash(found.suspects[index]) for index in (0, -1))
    if first == last:
        return f"Range: the {side} commit is {first}, unless its untested parent is"
    return f"Range: the {side} commit is one of {len(found.suspects)}, from {first} to {last}"


def compare_links(journal: Journal) -> list[str]:
    """List the web pages that show the commits in question."""
    if descent := journal.descent:
        return list(filter(None, [compare_link(site_of(descent.site), *descent.ends)]))
    return list(
        dict.fromkeys(each.commits for _, each in upstreams(journal, finding_of(journal)) if each.commits)
    )


def scope_of(descent: Descended) -> str:
    """Say how many commits lie between the ends, and how many of them touch the component."""
    older, newer = map(short_hash, descent.ends)
    said = f"{show_count(len(descent.history), 'commit')} from {older} to {newer} in {descent.repository}"
    likely = sum(each.likely for each in descent.history)
    return said + (f"; {likely or 'none'} of them in {listing(descent.folders)}" if descent.folders else "")


def commit_facts(journal: Journal, folder: str) -> Iterator[Fact]:
    descent, found = journal.descent, _search(journal)
    if not descent:
        return
    if guilty := guilty_commit(journal):
        about = ", ".join(filter(None, (guilty.hash, guilty.date, guilty.pull_request)))
        yield Fact("Commit", about, guilty.subject)
    elif found and found.suspects:
        yield Fact("No single commit", found.reason)
        rows = suspect_rows(journal)
        yield from (
            Fact("Suspect", "", str(row)) for row in rows[: _SUSPECTS_NAMED * (len(rows) <= _SUSPECTS_NAMED)]
        )
    elif found:
        yield Fact("No commit", found.reason)
    yield from bump_facts(journal, folder)
    if found:
        yield Fact("Warning", found.warning)
        unbuilt = [short_hash(each.hash) for each in found.tested if each.untestable]
        sure = "" if found.confidence is None else f"; confidence {certainty(found.confidence)}"
        skipped = f", of which {listing(unbuilt)} could not be tested" if unbuilt else ""
        yield Fact("Built", f"{show_count(len(found.tested), 'commit')}{skipped}{sure}")
    yield Fact("History", scope_of(descent))


def bump_facts(journal: Journal, folder: str) -> Iterator[Fact]:
    """Say how to go on, if the one commit that is left only moves submodules."""
    descent, suspects = journal.descent, suspects_of(journal)
    for bump in suspects[0].bumps if descent and len(suspects) == 1 else ():
        old, new = short_hash(bump.old), short_hash(bump.new)
        yield Fact("Submodule", f"the commit only moves {bump.path} from {old} to {new}")
        good, bad = (bump.new, bump.old) if descent and descent.seeks_fix else (bump.old, bump.new)
        ends = f"--repo {shlex.quote(bump.url or 'URL')} --good {good} --bad {bad}"
        yield Fact("Go on inside", f"`bisect-rocm commits {folder} {ends}`")


def commits_command(journal: Journal) -> str:
    """Write the command that repeats the listing or the search; empty if there was none."""
    if not (descent := journal.descent):
        return ""
    words = ["--repo", descent.repository, "--good", descent.good, "--bad", descent.bad]
    return f"bisect-rocm commits DIR {shlex.join(words + ['--build', descent.build] * bool(descent.build))}"


def commits_data(journal: Journal) -> dict[str, Any] | None:
    descent, found = journal.descent, _search(journal)
    ranges = {(e.repository, e.good, e.bad) for _, e in upstreams(journal, finding_of(journal)) if e.commits}
    if descent:
        ranges = {(descent.repository, descent.good, descent.bad)}
    if len(ranges) != 1:
        return None
    guilty = found.suspects[0] if found and found.status == "found" else None
    seeks_fix = descent and descent.seeks_fix
    return dict(zip(("repository", "good", "bad"), ranges.pop(), strict=True)) | {
        "url": next(iter(compare_links(journal)), None),
        "suspects": [each.hash for each in suspects_of(journal)],
        "first_bad": None if seeks_fix else guilty,
        "first_fixed": guilty if seeks_fix else None,
        "reason": found.reason if found else "",
    }
