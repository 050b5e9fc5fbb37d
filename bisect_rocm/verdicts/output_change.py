"""The judge that compares a run's output with the good end's, where the bad end does not fail."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import ClassVar, NamedTuple

from bisect_rocm.comparison import Contrast, Symptom
from bisect_rocm.comparison.weights import Weight
from bisect_rocm.errors import UsageError
from bisect_rocm.journal.finding import NO_LINE, Comparison, DifferingLine, Finding
from bisect_rocm.journal.records import Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome
from bisect_rocm.search import Settings
from bisect_rocm.verdicts.compared_runs import ComparedRuns
from bisect_rocm.verdicts.failures import is_failure
from bisect_rocm.verdicts.judge import STEP_SHARE, Calibration, Evidence, Judge, Shift

DIFFERS = "differs"
# Runs of each end after which a difference is shown in the progress, if no value has varied and if some have.
_RUNS_TO_SHOW = (2, 3)
# The most runs of one end that are spent on telling a difference from chance.
_MOST_RUNS = 44
_OTHERS_LISTED = 8
_RIVALS = 3
# Each further run is another look, and so another chance to take noise for a difference.
_RISK_SHARE = 0.1


class _Lesson(NamedTuple):
    """A comparison of the first few runs of two sides. Later runs change nothing, so that verdicts hold."""

    reader: ComparedRuns
    good: Sequence[Run]
    bad: Sequence[Run]
    contrast: Contrast
    # The likeliest symptom, if any is left, and whether it is known to be no chance.
    symptom: Symptom | None
    is_sure: bool

    def difference(
        self, symptom: Symptom, good: Sequence[Run] = (), bad: Sequence[Run] = ()
    ) -> DifferingLine:
        """Quote a symptom from a run of each side that is typical of it."""
        lacking = next(run for run in (*good, *self.good) if self.shows(symptom, run) is False)
        showing = next(run for run in (*bad, *self.bad) if self.shows(symptom, run))
        reader = replace(self.reader, reference=lacking) if symptom.line.reference else self.reader
        lines = symptom.lines(reader.output(lacking), reader.output(showing))
        return DifferingLine(good=lines[0], bad=lines[1], file=symptom.line.file)

    @property
    def rivals(self) -> list[Symptom]:
        """The few other differences that could as well be the user's symptom."""
        steady = (
            each for each in self.contrast.symptoms if each is not self.symptom and each.departure.is_steady
        )
        return [each for each in steady if each.is_weighty][:_RIVALS]

    def interest(self, other: Symptom) -> int:
        """Rank a symptom of two other releases: 2 if it is about the hunted line, 1 a rival's, and else 0."""
        if not self.symptom or self.symptom.is_related(other):
            return 2
        return any(rival.is_related(other) for rival in self.rivals)

    def shows(self, symptom: Symptom, run: Run) -> bool | None:
        value = self.reader.measure(symptom, run)[0]
        return None if value is None else symptom.departure.includes(value)


@dataclass(frozen=True, kw_only=True)
class OutputChange(Judge):
    """Learns from repeats of both ends what differs steadily, and hunts the likeliest symptom."""

    # Judges until a difference is certain, and for good if the bad end fails.
    failures: Judge
    # The pattern of --compare, if one was given.
    named: str | None
    tolerance: float
    lesson: _Lesson | None = None
    # For a report, which reads no log: the numbers of the runs that have the difference.
    showing: frozenset[int] = frozenset()
    faults_passes: ClassVar[bool] = True

    def calibrate(self, evidence: Evidence, good: Stack, bad: Stack) -> Calibration:
        if self.lesson:
            return Calibration(self)
        learnt = self.failures.calibrate(evidence, good, bad)
        fails = not self.named and any(map(learnt.judge.verdict, _first_runs(evidence)))
        if learnt.rerun or fails or not self._can_compare(evidence, good, bad):
            return learnt
        lesson, wanted = self._study(evidence, good, bad)
        if lesson and lesson.symptom and lesson.is_sure:
            return Calibration(replace(self._with(lesson), seen=self._seen(lesson)))
        is_shown = lesson and len(lesson.good) >= _RUNS_TO_SHOW[lesson.contrast.noisy > 0]
        seen = self._seen(lesson) if lesson and is_shown and not wanted else ""
        if seen and len(evidence.runs(bad)) < evidence.settings.passes_to_clear:
            seen += (
                f"\nFirst a rare crash is ruled out, with {evidence.settings.passes_to_clear} runs of "
                f"{bad}. `--compare REGEX` would start on the lines that match at once."
            )
        return Calibration(replace(learnt.judge, seen=seen), wanted)

    def verdict(self, run: Run) -> bool | None:
        if not self.lesson or not self.lesson.symptom:
            return run.number in self.showing or None
        return self.lesson.shows(self.lesson.symptom, run) if self._whole([run]) else None

    def outcome(self, run: Run) -> Outcome:
        """Name the outcome. A run is classified by itself, and so never as `differs`."""
        return self.target[0] if run.outcome.name == "pass" and self.verdict(run) else run.outcome

    def for_finding(self, evidence: Evidence, finding: Finding) -> Judge:
        if not (stored := finding.comparison) or not stored.hunted:
            return self.failures.for_finding(evidence, finding)
        runs = {run.number: run for run in evidence.journal.all(Run)}
        good, bad = ([runs[number] for number in side] for side in (stored.good_runs, stored.bad_runs))
        reader = self._reader(evidence.journal.folder, good[0])
        found = reader.contrast(good, bad)
        if stored.rank >= len(found.symptoms):
            raise UsageError("The logs no longer show the difference that was hunted. Start a new hunt.")
        lesson = _Lesson(reader, good, bad, found, found.symptoms[stored.rank], True)
        return replace(self, lesson=lesson, target=finding.target)

    def for_failure(self, failure: Outcome) -> Judge:
        return self.failures.for_failure(failure)

    def for_report(self, finding: Finding) -> Judge:
        showing = frozenset(finding.comparison.showing if finding.comparison else ())
        own = replace(self, target=finding.target, showing=showing)
        return own if finding.faults_passes else self.failures.for_report(finding)

    def so_far(self, evidence: Evidence) -> Judge | None:
        concluded, ends = evidence.journal.concluded, _ends(evidence)
        if concluded and concluded.finding.faults_passes:
            return self.for_finding(evidence, concluded.finding)
        lesson = self._study(evidence, *ends)[0] if self._can_compare(evidence, *ends) else None
        return self._with(lesson) if lesson and lesson.is_sure else None

    def is_target(self, outcome: Outcome) -> bool:
        return super().is_target(outcome) if self.target else self.failures.is_target(outcome)

    def at_boundary(self, evidence: Evidence, good: Stack, bad: Stack) -> Judge:
        sides = self._whole(evidence.runs(good)), self._whole(evidence.runs(bad))
        return self._with(self.lesson, *sides) if self.lesson else self

    def restate(self, evidence: Evidence, finding: Finding) -> Finding:
        if not (lesson := self.lesson) or not (symptom := lesson.symptom):
            if finding.comparison and finding.comparison.hunted:
                return self.for_finding(evidence, finding).restate(evidence, finding)
            if finding.target or not self._can_compare(evidence, *finding.sides):
                return finding
            last = self._study(evidence, *finding.sides)[0]
            return replace(finding, comparison=last and _unhunted(last))
        good, bad = (self._whole(evidence.runs(side)) for side in finding.sides)
        hunted, at_ends = lesson.difference(symptom, good, bad), lesson.difference(symptom)
        others = [each for each in lesson.contrast.symptoms if each is not symptom]
        sure = [each for each in others if each.departure.is_steady]
        comparison = Comparison(
            hunted=hunted,
            at_ends=at_ends if at_ends != hunted and self._moves_elsewhere(evidence, finding) else None,
            is_notice=symptom.weight == Weight.NOTICE,
            is_slight=symptom.departure.is_slight,
            others=tuple(
                replace(lesson.difference(each), note=_where(lesson, each, good, bad) * finding.has_boundary)
                for each in sure[:_OTHERS_LISTED]
            ),
            unlisted=max(0, len(sure) - _OTHERS_LISTED),
            partial=_is_partial(lesson),
            good_runs=tuple(run.number for run in lesson.good),
            bad_runs=tuple(run.number for run in lesson.bad),
            rank=lesson.contrast.symptoms.index(symptom),
            showing=tuple(run.number for run in evidence.journal.in_order() if self.verdict(run)),
        )
        return replace(finding, comparison=comparison)

    def value(self, run: Run) -> float | None:
        """Give the number that changes, where releases can be part of the way to the bad end's."""
        if not self.lesson or not (symptom := self.lesson.symptom) or not symptom.is_graded:
            return None
        value, share = self.lesson.reader.measure(symptom, run) if self._whole([run]) else (None, None)
        return None if share is None else value

    def steps(self, evidence: Evidence, releases: Sequence[str]) -> list[tuple[str, str]]:
        shares = ((each, self._share(evidence.runs(evidence.stack_of(each)))) for each in releases)
        known = [(release, share) for release, share in shares if share is not None]
        return [(a, b) for (a, low), (b, high) in pairwise(known) if abs(high - low) >= STEP_SHARE]

    def side_steps(self, evidence: Evidence, releases: Sequence[str]) -> list[tuple[str, str]]:
        found = self.steps(evidence, releases)
        if lesson := self.lesson:
            tested = [
                (each, runs[0])
                for each in releases
                if (runs := self._whole(evidence.runs(evidence.stack_of(each))))
            ]
            for rival in lesson.rivals:
                known = [
                    (each, shows) for each, run in tested if (shows := lesson.shows(rival, run)) is not None
                ]
                found += [(a, b) for (a, before), (b, after) in pairwise(known) if after and not before][:1]
        return found

    def shift(self, older: Sequence[Run], newer: Sequence[Run], settings: Settings) -> Shift | None:
        # A sweep names its logs by absolute paths, and its user may have deleted old ones.
        good, bad = ([run for run in self._whole(side) if Path(run.log).is_file()] for side in (older, newer))
        if not good or not bad:
            return None
        *_, lesson = _lessons(self._reader(Path(), good[0]), good, bad, settings, lambda _: 1)
        if lesson.is_sure:
            return Shift(self._with(lesson).target[0])
        return Shift(rerun_older=len(good) <= len(bad)) if lesson.symptom else None

    def _study(self, evidence: Evidence, good: Stack, bad: Stack) -> tuple[_Lesson | None, Stack | None]:
        """Give the last comparison that the runs so far allow, and the side to run for the next one."""
        settings, ends = evidence.settings, _ends(evidence)
        ours, theirs = self._whole(evidence.runs(good)), self._whole(evidence.runs(bad))
        reader = self._reader(evidence.journal.folder, ours[0])
        self._require_lines(reader, ours[0], theirs[0])
        # Between other releases, only what changes from end to end is of interest.
        main = (
            None
            if (good, bad) == ends or not self._can_compare(evidence, *ends)
            else self._study(evidence, *ends)[0]
        )
        wanted = main.interest if main else lambda _: 1
        at_once = self.named or settings.deterministic or bad != ends[1]
        for lesson in _lessons(reader, ours, theirs, settings, wanted):
            if not at_once and len(lesson.good) >= _RUNS_TO_SHOW[lesson.contrast.noisy > 0]:
                lesson = lesson._replace(is_sure=False)
                break
        else:
            if lesson.is_sure:
                return lesson, None
            if lesson.symptom:
                return lesson, good if len(ours) < len(theirs) else bad
        if settings.deterministic or len(theirs) < settings.passes_to_clear:
            return lesson, None
        # All the runs that ruled out a crash count now, which also shows a difference in only some of them.
        *_, lesson = _lessons(reader, ours, theirs, settings, wanted, settings.passes_to_clear)
        return lesson, good if lesson.symptom and not lesson.is_sure else None

    def _can_compare(self, evidence: Evidence, good: Stack, bad: Stack) -> bool:
        """Say whether both sides mostly run to their end, and no failure comes first."""
        fails = not self.named and any(is_failure(run.outcome) for run in _first_runs(evidence))
        return (
            evidence.journal.began.compares
            and good != bad
            and not fails
            and all(
                evidence.can_run(side) and 0 < len(runs := evidence.runs(side)) <= 2 * len(self._whole(runs))
                for side in (good, bad)
            )
        )

    def _whole(self, runs: Sequence[Run]) -> list[Run]:
        """List the runs whose output is complete. Unless lines were named, a failure is not compared."""
        return [r for r in runs if r.outcome.name == "pass" or (self.named and r.went_to_the_end)]

    def _reader(self, folder: Path, reference: Run) -> ComparedRuns:
        return ComparedRuns(folder, reference, self.named, self.tolerance)

    def _require_lines(self, reader: ComparedRuns, good: Run, bad: Run) -> None:
        if self.named and not any(output.lines for output in reader.contrast([good], [bad]).sides):
            raise UsageError(
                f"--compare {self.named} matches no line and no artifact of {good.stack} or {bad.stack}. "
                f"Compare it with {reader.folder / good.log}, and start a new hunt."
            )

    def _with(self, lesson: _Lesson, good: Sequence[Run] = (), bad: Sequence[Run] = ()) -> OutputChange:
        assert lesson.symptom
        said = str(lesson.difference(lesson.symptom, good, bad))
        return replace(self, lesson=lesson, target=(Outcome(DIFFERS, said, said, "comparison"),))

    def _seen(self, lesson: _Lesson) -> str:
        if not lesson.symptom:
            return ""
        found, sides = lesson.difference(lesson.symptom), (lesson.good[0].stack, lesson.bad[0].stack)
        width = max(len(str(side)) for side in sides)
        lines = zip(sides, (found.good, found.bad), strict=True)
        quoted = "".join(f"\n  {side!s:{width}}  {line or NO_LINE}" for side, line in lines)
        return f"{found.file or 'The output'} differs between {sides[0]} and {sides[1]}:{quoted}"

    def _share(self, runs: Sequence[Run]) -> float | None:
        """Say how far these runs are on the way from the good end's output to the bad end's."""
        if not self.lesson or not self.lesson.symptom:
            return None
        shares = [self.lesson.reader.measure(self.lesson.symptom, run)[1] for run in self._whole(runs)]
        known = [share for share in shares if share is not None]
        return median(known) if known else None

    def _moves_elsewhere(self, evidence: Evidence, finding: Finding) -> bool:
        """Say whether a side of the boundary prints something else than the end beyond it."""
        if not self.lesson or not (symptom := self.lesson.symptom):
            return False
        good, bad = (self._share(evidence.runs(side)) for side in finding.sides)
        return abs(good or 0) > symptom.slack or (bad is not None and abs(bad - 1) > symptom.slack)


def _ends(evidence: Evidence) -> tuple[Stack, Stack]:
    return evidence.stack_of(evidence.journal.began.good), evidence.stack_of(evidence.journal.began.bad)


def _first_runs(evidence: Evidence) -> Sequence[Run]:
    """List the bad end's runs that rule out a crash. One that fails later is a stray."""
    return evidence.runs(_ends(evidence)[1])[: evidence.settings.passes_to_clear]


def _lessons(
    reader: ComparedRuns,
    good: Sequence[Run],
    bad: Sequence[Run],
    settings: Settings,
    wanted: Callable[[Symptom], int],
    bad_runs: int = 0,
) -> Iterator[_Lesson]:
    """Compare ever more runs, until the likeliest symptom is certain or none is left.

    Unless `bad_runs` is given, both sides grow by turns, so that a drift over time shows in each.
    """
    risk, most = _RISK_SHARE * (1 - settings.confidence), min(_MOST_RUNS, reader.most_runs(good[0]))
    for count in range(1, len(good if bad_runs else good[: len(bad)]) + 1):
        ours, theirs = good[:count], bad[: min(bad_runs or count, most)]
        found = reader.contrast(ours, theirs)
        # With more runs of both sides, the odds of a symptom may yet improve.
        limit = most if bad_runs or count == most else None
        open_ones = (each for each in found.symptoms if wanted(each) and found.may_prove(each, risk, limit))
        symptom = max(open_ones, key=wanted, default=None)
        is_sure = bool(symptom and found.may_prove(symptom, risk, count))
        yield _Lesson(reader, ours, theirs, found, symptom, is_sure)
        if is_sure or not symptom:
            return


def _where(lesson: _Lesson, symptom: Symptom, good: Sequence[Run], bad: Sequence[Run]) -> str:
    before, after = (any(lesson.shows(symptom, run) for run in side[:3]) for side in (good, bad))
    return "changes at the same release" if after and not before else "changes at another release"


def _is_partial(lesson: _Lesson) -> bool:
    return any(output.partial for output in lesson.contrast.sides)


def _unhunted(lesson: _Lesson) -> Comparison:
    """List whatever differs between two sides, each with the reason why it was not hunted."""
    symptoms, aside = lesson.contrast.symptoms, lesson.contrast.set_aside
    listed = []
    for symptom in symptoms[:_OTHERS_LISTED]:
        seen = f"in {len(symptom.departure.outside)} of {symptom.departure.tried} bad runs compared"
        why = "too few runs to tell it from chance" if symptom.departure.is_frequent else "not steadily"
        listed.append(replace(lesson.difference(symptom), note=f"{seen}: {why}"))
    listed += (DifferingLine(good=each.good, bad=each.bad, file=each.file, note=each.why) for each in aside)
    return Comparison(
        others=tuple(listed[:_OTHERS_LISTED]),
        unlisted=max(0, len(symptoms) + len(aside) - _OTHERS_LISTED),
        partial=_is_partial(lesson),
    )
