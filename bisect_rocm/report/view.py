"""What report.md and report.html both show. Everything in it is redacted, and nothing is escaped yet."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from bisect_rocm.journal.finding import Change, Culprit
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Prepared, Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.machine.facts import IN_KERNEL
from bisect_rocm.outcomes import is_among
from bisect_rocm.quantities import show_count, show_size
from bisect_rocm.report import wording
from bisect_rocm.report.commit_wording import CommitRow, commits_command, suspect_rows
from bisect_rocm.report.fact import Fact
from bisect_rocm.report.hunt_files import read_ends, reproducer_texts
from bisect_rocm.report.redact import Redactor
from bisect_rocm.report.rows import (
    UNFINISHED,
    Stretch,
    count_outcomes,
    finding_of,
    is_release,
    judge_of,
    release_rows,
    show_counts,
    stretches,
)
from bisect_rocm.report.script import plain_script, runs_in_containers, tool_command
from bisect_rocm.report.text import listing, span
from bisect_rocm.report.upstream import GENERAL, Upstream, upstreams
from bisect_rocm.sources import SOURCES, source_class

# Of each of at most _LOGS logs, which keeps report.html near 1 MB at worst and its writing quick.
_LOG_SIZE = 48_000
_LOGS = 16


class Witness(NamedTuple):
    """A run whose output is shown."""

    label: str
    run: Run
    outcome: str
    log: str

    @property
    def note(self) -> str:
        """Whose output it is, if not the reproducer's."""
        early = wording.stopped_early(self.run)
        return early and f"{early}; this is that step's output"

    @property
    def deciding(self) -> str:
        outcome = self.run.outcome
        return "\n".join(outcome.excerpt) or outcome.line or "\n".join(self.log.splitlines()[-8:])


class Confirmation(NamedTuple):
    """One of the two mixes that confirm the culprits."""

    stack: Stack
    # It has the culprits from the bad side, and so should show what is hunted.
    has_culprits: bool
    result: str

    @property
    def expected(self) -> str:
        return f"as the {'bad' if self.has_culprits else 'good'} side"


class ReportView:
    """A hunt as the templates see it."""

    def __init__(self, raw: Journal, redactor: Redactor) -> None:
        self._redactor = redactor
        self.journal = journal = redactor.journal(raw)
        self.began = journal.began
        self.finding = finding_of(journal)
        self.judge = judge_of(journal)
        self.sentence = wording.sentence(journal)
        self.headline = wording.headline(journal)
        self.title = wording.title(journal)
        self.facts = wording.facts(journal)
        if not journal.concluded:
            self.facts.insert(0, Fact("Why", UNFINISHED))
        self.rows = release_rows(journal)
        self.good = self.finding.good_stack or Stack(self.began.good)
        self.bad = self.finding.bad_stack or Stack(self.began.bad)
        self.command = "\n".join(filter(None, (tool_command(self.began), commits_command(journal))))
        self.reproducer = {redactor.text(n): redactor.text(text) for n, text in reproducer_texts(raw).items()}

    @cached_property
    def culprits(self) -> list[tuple[Culprit, Upstream]]:
        return upstreams(self.journal, self.finding)

    @cached_property
    def suspect_commits(self) -> list[CommitRow]:
        return suspect_rows(self.journal)

    @property
    def tracker(self) -> str:
        trackers = {found.tracker for _, found in self.culprits}
        return trackers.pop() if len(trackers) == 1 else GENERAL

    def called(self, stack: Stack) -> str:
        return wording.called(self.journal, stack.release)

    def stretches(self, most: int) -> list[Stretch]:
        return stretches(self.rows, self.finding, self.bad.release, most)

    @cached_property
    def mixes(self) -> list[tuple[Stack, dict[str, int]]]:
        return [
            (stack, count_outcomes(runs, self.judge))
            for stack, runs in self.journal.runs.items()
            if not is_release(stack, runs) and not stack.commit
        ]

    def worse(self, release: str, other: str) -> bool:
        """Say whether `release` is the nearer of the two to the bad end."""
        return (self.journal.position(release) > self.journal.position(other)) != self.began.seeks_fix

    @property
    def confirmations(self) -> list[Confirmation]:
        blame = self.finding.blame
        swaps = [(blame.forward, True), (blame.reverse, False)] if blame else []
        return [
            Confirmation(
                wording.swapped_stack(swap, self.finding),
                has_culprits,
                wording.swap_result(swap, self.finding),
            )
            for swap, has_culprits in swaps
            if swap
        ]

    @property
    def changes(self) -> list[tuple[str, tuple[Change, ...]]]:
        finding = self.finding
        tables = [
            ("Outside ROCm", finding.also_changed),
            ("ROCm libraries from pip wheels or the reproducer's folder", finding.bundled),
            ("ROCm components that differ in content", finding.blame.changed if finding.blame else ()),
        ]
        return [table for table in tables if table[1]]

    @cached_property
    def sides(self) -> list[Witness]:
        """The good side's run, then the bad side's."""
        sides = (("Good side", self._telling(self.good, False)), ("Bad side", self._telling(self.bad, True)))
        return [self._witness(label, run) for label, run in sides if run]

    @cached_property
    def traces(self) -> list[Witness]:
        latest = {run.stack: run for run in self.journal.all(Run) if run.stage == "trace"}
        return [self._witness("Traced rerun", run) for run in list(latest.values())[:4]]

    @cached_property
    def witnesses(self) -> list[Witness]:
        """The sides, the traces, the two confirmations, and one run of each other kind of outcome."""
        shown = [*self.sides, *self.traces]
        for confirmation in self.confirmations:
            if run := self._telling(confirmation.stack, confirmation.has_culprits):
                shown.append(self._witness("Confirmation", run))
        seen = {(each.outcome, each.run.outcome.signature) for each in shown}
        for run in self.journal.all(Run):
            kind = (self.judge.outcome(run).name, run.outcome.signature)
            if kind not in seen and not run.stack.commit and len(shown) < _LOGS:
                seen.add(kind)
                shown.append(self._witness("Other outcome", run))
        return shown

    @cached_property
    def script(self) -> str:
        def expected(stack: Stack) -> str:
            counts = count_outcomes(self.journal.runs.get(stack, ()), self.judge)
            return f"the hunt saw {show_counts(counts)}" if counts else "not run"

        return plain_script(self.journal, [(stack, expected(stack)) for stack in (self.good, self.bad)])

    @property
    def script_note(self) -> str:
        sources = {self.journal.plan[stack.release].source for stack in (self.good, self.bad)}
        notes = ["Run it in the folder that holds reproducer/."]
        if self.began.runner == "host":
            notes.append("The hunt ran on the host, with no image, and so does this.")
        elif not runs_in_containers(self.journal, (self.good, self.bad)):
            notes.append("It starts no container, so run it where the hunt's base and mounts are at hand.")
        notes += filter(None, (source_class(name).script_note for name in SOURCES if name in sources))
        if self.began.options.registry and runs_in_containers(self.journal, (self.good, self.bad)):
            notes.append("The images came through a mirror; drop its name to pull them from Docker Hub.")
        return " ".join(notes)

    @property
    def machine(self) -> dict[str, str]:
        facts, runs = self.began.machine, list(self.journal.all(Run))
        gpus = [_gpu(gpu) for gpu in facts.get("gpus") or ()] or sorted({run.gpu for run in runs} - {""})
        none = "none used (--gpu none)" if self.began.options.gpu == "none" else listing(self.began.gfx)
        hottest = max(
            (run for run in runs if run.temperature), key=lambda r: r.temperature or 0, default=None
        )
        inherited = {k: v for each in self.journal.all(Prepared) for k, v in sorted(each.inherited.items())}
        driver, nodes = facts.get("driver") or "", {run.node for run in runs if run.node}
        return {
            "Operating System": facts.get("os") or "",
            "CPU": facts.get("cpu") or "",
            "GPU": listing(gpus) or none,
            "gfx target": listing(self.began.gfx),
            "HSA_OVERRIDE_GFX_VERSION": self.began.gfx_override or "",
            "Kernel": facts.get("kernel") or "",
            "amdgpu driver": "the kernel's own" if driver == IN_KERNEL else driver,
            "Firmware": ", ".join(f"{name} {version}" for name, version in facts.get("firmware", {}).items()),
            "Peak temperature": f"{hottest.temperature:.0f} °C, in run {hottest.number}" if hottest else "",
            "Variables from the shell": ", ".join(f"{name}={value}" for name, value in inherited.items()),
            "Runner": self.began.runner + (f", on {show_count(len(nodes), 'node')}" if nodes else ""),
        }

    @property
    def versions(self) -> str:
        bad = self.called(self.bad).removeprefix("ROCm ")
        if self.finding.status == "range":
            return f"{bad} (works in {self.good.release}; suspects: {span(self.finding.suspects)})"
        if self.finding.status == "found":
            other = "fixed in" if self.began.seeks_fix else "last good:"
            return f"{bad} ({other} {self.good.release})"
        return wording.called(self.journal, self.began.good, self.began.bad, joined="and").removeprefix(
            "ROCm "
        )

    @property
    def rocminfo(self) -> Prepared | None:
        """The record with the bad side's rocminfo, or another's if it could not run there."""
        records = [record for record in self.journal.all(Prepared) if record.rocminfo.strip()]
        return max(
            records, key=lambda record: (record.stack == self.bad, record.stack == self.good), default=None
        )

    @property
    def kernel_log(self) -> Run | None:
        runs = [run for run in self.journal.all(Run) if run.kernel_log and run.outcome.name != "pass"]
        return max(runs, key=lambda run: run.stack == self.bad, default=None)

    @property
    def limits(self) -> Iterator[str]:
        """What the hunt can't rule out."""
        finding = self.finding
        if self.began.options.gpu != "none":
            yield "Every run shared the kernel driver, firmware and hardware, so they may play a part."
        if finding.has_boundary and any(not row.runs for row in self.rows):
            yield "Releases that were not run could differ: the failure may have ended and come again."
        if self.began.options.deterministic:
            yield "With --deterministic each step had one run, so an intermittent failure would mislead it."
        if self.began.options.ask:
            yield "With --ask each answer was trusted, so a wrong one or a rare symptom would mislead it."
        if finding.partial:
            yield "The bad side had only the packages that its runs asked for, not a whole install."
        if finding.also_changed and not self.culprits:
            yield "More than ROCm changed at the boundary, and any of it may be the cause."
        if finding.comparison and finding.comparison.hunted:
            yield "The hunt knows only that the output changes. Either side may be the right one, or both."
        if finding.commits and finding.commits.suspects:
            yield "The commits were built with the user's own command, which may differ from AMD's."
        if self.culprits:
            yield "A component whose change brings the failure may only be exposing a bug elsewhere."

    def _telling(self, stack: Stack, failing: bool) -> Run | None:
        """Return the run that shows best what this stack does."""
        runs = self.journal.runs.get(stack) or next(
            (row.runs for row in self.rows if row.version == stack.release and stack.whole), []
        )

        def rank(run: Run) -> tuple[bool, bool]:
            outcome = self.judge.outcome(run)
            name, target = outcome.name, is_among(outcome, self.finding.target)
            return target == (failing or self.finding.status == "fails_on_good"), (name != "pass") == failing

        return max(runs, key=rank, default=None)

    def _witness(self, label: str, run: Run) -> Witness:
        log = read_ends(self.journal.folder, run.log, _LOG_SIZE) or ""
        return Witness(label, run, self.judge.outcome(run).name, self._redactor.text(log))


def _gpu(gpu: dict[str, Any]) -> str:
    details = ", ".join(filter(None, (gpu.get("gfx"), gpu.get("vram") and show_size(gpu["vram"]))))
    return f"{gpu.get('name', 'AMD GPU')} ({details})" if details else str(gpu.get("name", ""))
