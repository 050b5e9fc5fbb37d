"""Compare the repeated runs of two sides, and rank what differs between them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from bisect_rocm.comparison.departure import Departure, departure
from bisect_rocm.comparison.probes import (
    LastValue,
    MeanValue,
    Presence,
    Probe,
    RankedValue,
    Repeats,
    in_order,
    mean_of,
    value_in,
)
from bisect_rocm.comparison.run_output import Output
from bisect_rocm.comparison.set_aside import Ignored, ignored_lines
from bisect_rocm.comparison.shapes import SLOT, Shape, counterpart, gained, labels, sheet_of, steady_words
from bisect_rocm.comparison.symptom import Symptom
from bisect_rocm.comparison.weights import EXACT, GARBLED, NOTICE, RESULT, Weight, weight_of

# Lines that one side lacks, of which the likeliest this many are matched with the other side's.
_MOST_PAIRED = 50
# Only the first few numbers of a line may count its steps, ranks or elements.
_COUNTERS = 4


@dataclass(frozen=True, eq=False)
class Contrast:
    """What the runs so far say about two sides."""

    good: Sequence[Output]
    bad: Sequence[Output]
    # The likeliest symptom first. Any of them may yet be chance.
    symptoms: tuple[Symptom, ...]
    # How many values were seen to vary by themselves. Each is a chance of a false alarm.
    noisy: int

    @property
    def sides(self) -> tuple[Output, Output]:
        return self.good[0], self.bad[0]

    def may_prove(self, symptom: Symptom, risk: float, good_runs: int | None) -> bool:
        """Say whether the symptom is no chance if it lasts for so many good runs, or for any number."""
        found = symptom.departure
        # A result that is wrong now and then is a bug, but a notice that comes and goes is noise.
        counts = found.is_steady if symptom.weight == Weight.NOTICE else found.is_frequent
        return counts and (good_runs is None or found.chance(good_runs) * (self.noisy + 1) <= risk)

    @cached_property
    def set_aside(self) -> list[Ignored]:
        taken = {shape for each in self.symptoms for shape in (each.shape, each.other_shape) if shape}
        return ignored_lines(self.good, self.bad, taken)


def contrast(good: Sequence[Output], bad: Sequence[Output], tolerance: float) -> Contrast:
    """Compare two sides, each with at least one run."""
    survey = _Survey(good, bad, tolerance)
    symptoms = sorted(survey.symptoms(), key=_rank, reverse=True)
    # One line is one difference, however many of its numbers move.
    firsts: dict[tuple[str, str], Symptom] = {}
    for symptom in symptoms:
        firsts.setdefault((symptom.line.file, symptom.line.text), symptom)
    return Contrast(good, bad, tuple(firsts.values()), survey.noisy)


def _rank(symptom: Symptom) -> tuple[bool, Weight, bool, bool, tuple[int, bool]]:
    """Of two alike, the later line is the likelier, since programs print their results last."""
    found, place = symptom.departure, (symptom.entry.place, not isinstance(symptom.probe, Presence))
    return found.is_frequent, symptom.weight, found.is_steady, not found.is_slight, place


class _Survey:
    """Tries every probe on the runs of two sides."""

    def __init__(self, good: Sequence[Output], bad: Sequence[Output], tolerance: float) -> None:
        self.words, self.tolerance, self.split = steady_words(good, bad), tolerance, len(good)
        self.sheets = [sheet_of(output, self.words) for output in (*good, *bad)]
        self.usual = frozenset(self.sheets[0])
        self.noisy = 0
        # For each run, where it first prints each shape that all runs have.
        self._common: dict[int, list[tuple[int, Shape]]] = {}

    def symptoms(self) -> Iterator[Symptom]:
        lines: list[Symptom] = []
        for shape in dict.fromkeys(shape for sheet in self.sheets for shape in sheet):
            if all(shape in sheet for sheet in self.sheets):
                yield from self._numbers(shape)
            elif found := self._departure([float(shape in sheet) for sheet in self.sheets], 0):
                lines.append(self._symptom(Presence(shape), found, shape))
        yield from self._paired(sorted(lines, key=_rank, reverse=True))

    def _departure(self, values: Sequence[float], tolerance: float) -> Departure | None:
        good, bad = values[: self.split], values[self.split :]
        if min(values) == max(values):
            return None
        self.noisy += any(max(side) - min(side) > tolerance * abs(min(side)) for side in (good, bad))
        return departure(good, bad, tolerance)

    def _symptom(self, probe: Probe, found: Departure, shape: Shape, label: str = "") -> Symptom:
        samples = (probe.read(sheet) for sheet in self.sheets)
        entry = next(sample.entry for sample in samples if sample and sample.entry)
        line, is_line = entry.line, isinstance(probe, Presence)
        weight = weight_of(line.compared, is_number=not is_line, is_new=is_line and not found.high)
        if line.file and not line.compared:
            weight = Weight.RESULT if line.reference else Weight.CHECKSUM
        elif is_line and line.text[0].isspace() and NOTICE.search(" ".join(entry.after)):
            weight = Weight.NOTICE  # a warning goes on, as Python's do with their line of source
        if isinstance(probe, Repeats):
            weight = Weight.TEXT if weight == Weight.RESULT else Weight.NOTICE
        elif weight == Weight.RESULT and (found.is_slight or (label and not self._is_result(shape, label))):
            weight = Weight.NUMBER
        elif weight == Weight.NUMBER and found.is_slight:
            weight = Weight.TEXT
        landmark = self._landmark(shape) if is_line else None
        return Symptom(probe, found, self.words, self.usual, weight, entry, shape, landmark=landmark)

    def _landmark(self, shape: Shape) -> Shape | None:
        """Find the next line of the same file that all runs print, and that is not also printed before."""
        index = next(index for index, sheet in enumerate(self.sheets) if shape in sheet)
        if index not in self._common:
            firsts = ((lines[0].place, each) for each, lines in self.sheets[index].items())
            self._common[index] = [
                first for first in firsts if all(first[1] in sheet for sheet in self.sheets)
            ]
        common = self._common[index]
        at = bisect_left(common, (self.sheets[index][shape][-1].place, ()))
        return next((each for _, each in common[at : at + 1] if each[0] == shape[0]), None)

    def _is_result(self, shape: Shape, label: str) -> bool:
        """Say whether no other number of the line is more plainly a result, as a loss is beside a step."""
        return bool(RESULT.search(label)) or not any(RESULT.search(word) for word, _ in labels(shape))

    def _numbers(self, shape: Shape) -> Iterator[Symptom]:
        """Compare the numbers in the lines of a shape that every run prints."""
        runs = [sheet[shape] for sheet in self.sheets]
        if all([each.values for each in run] == [each.values for each in runs[0]] for run in runs[1:]):
            return
        counts = [len(run) for run in runs]
        found: list[tuple[Probe, Departure, str]] = []
        if not runs[0][0].line.measured and (repeats := self._departure(counts, self.tolerance)):
            found.append((Repeats(shape), repeats, ""))
        is_exact = EXACT.search(" ".join(shape[1:]))
        counters: tuple[int, ...] = ()
        for slot, (label, _) in enumerate(labels(shape)):
            is_whole = not any(value_in(entry, slot) % 1 for run in runs for entry in run)
            tolerance = 0 if is_exact and is_whole else self.tolerance
            if min(counts) != max(counts) or counts[0] == 1:
                if last := self._departure([value_in(run[-1], slot) for run in runs], tolerance):
                    found.append((LastValue(((shape, slot),)), last, label))
                continue
            noisy, moved = self.noisy, self._ranked(shape, slot, counters, tolerance)
            if self.noisy > noisy:
                means = [mean_of([value_in(entry, slot) for entry in run]) for run in runs]
                mean = self._departure(means, tolerance)
                moved += [(MeanValue(shape, slot, counts[0]), mean)] if mean else []
            elif not moved and set(shape[1:]) == {SLOT}:
                # Lines without a word are one list of numbers, whose order is part of the result.
                moved = self._ranked(shape, slot, None, tolerance)
            elif not moved and is_whole and slot < _COUNTERS:
                counters += (slot,)
            found += ((probe, each, label) for probe, each in moved)
        strongest = {
            label: (probe, each) for probe, each, label in sorted(found, key=lambda f: _strength(f[1]))
        }
        symptoms = [self._symptom(probe, each, shape, label) for label, (probe, each) in strongest.items()]
        yield from sorted(symptoms, key=lambda each: (_rank(each)[:-1], each.departure.size))[-1:]

    def _ranked(
        self, shape: Shape, slot: int, counters: tuple[int, ...] | None, tolerance: float
    ) -> list[tuple[Probe, Departure]]:
        """Find the line of a shape in which this number departs most plainly, if there is one."""
        runs = (in_order(sheet[shape], counters, slot) for sheet in self.sheets)
        cells = list(zip(*([value_in(entry, slot) for entry in run] for run in runs), strict=True))
        found = (self._departure(values, tolerance) for values in cells)
        ranked = sorted((_strength(each), rank, each) for rank, each in enumerate(found) if each)
        return [(RankedValue(shape, slot, counters, rank, len(cells)), each) for _, rank, each in ranked[-1:]]

    def _paired(self, lines: list[Symptom]) -> Iterator[Symptom]:
        """Make one symptom of a line that the bad side lacks and the one that it prints instead."""
        new = {each.shape: each for each in lines if not each.departure.high}
        lost = iter([each for each in lines if each.departure.high])
        for symptom in islice(lost, _MOST_PAIRED):
            good = next(sheet for sheet in self.sheets if symptom.shape in sheet)
            bad = next(sheet for sheet in self.sheets[self.split :] if symptom.shape not in sheet)
            among = (shape for shape in gained(bad, good) if shape in new)
            if not (found := counterpart(symptom.shape, good[symptom.shape][-1], among, bad)):
                yield symptom
                continue
            other = new.pop(found[0])
            yield from self._across(symptom.shape, other.shape)
            if other.weight > symptom.weight:
                yield replace(other, entry=symptom.entry, other_shape=symptom.shape)
            else:
                is_garbled = GARBLED.search(other.line.text) and not GARBLED.search(symptom.line.text)
                weight = Weight.ERROR if is_garbled else symptom.weight
                yield replace(
                    symptom, weight=weight, other_shape=other.shape, is_replaced=other.departure.is_steady
                )
        yield from lost
        for each in new.values():
            is_garbled = each.weight > Weight.NOTICE and bool(GARBLED.search(each.line.text))
            yield replace(each, weight=Weight.ERROR) if is_garbled else each

    def _across(self, old: Shape, new: Shape) -> Iterator[Symptom]:
        """Compare the numbers that keep their labels in a line whose words change."""
        # As many numbers keep their places, whatever is printed around them.
        named = labels(old if old.count(SLOT) == new.count(SLOT) else new)
        slots = {label: slot for slot, label in enumerate(named)}
        for slot, label in enumerate(labels(old)[:_MOST_PAIRED]):
            if label in slots:
                probe = LastValue(((old, slot), (new, slots[label])))
                values = [sample.value for sheet in self.sheets if (sample := probe.read(sheet))]
                if len(values) == len(self.sheets) and (found := self._departure(values, self.tolerance)):
                    symptom = self._symptom(probe, found, old, label[0])
                    yield replace(symptom, other_shape=new)


def _strength(found: Departure) -> tuple[int, bool, float, float]:
    return len(found.outside), not found.is_slight, min(found.gap / (found.margin or 1e-300), 100), found.size
