"""Compare the output of runs, and remember the results, since a search asks again at every step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from bisect_rocm.comparison import Contrast, Output, Symptom, contrast, read_output
from bisect_rocm.journal.records import Run

# The words and numbers of one side that are held at a time. Large logs are compared in fewer runs.
_MOST_TOKENS = 600_000
_FEWEST_RUNS = 12


class _Files(NamedTuple):
    log: Path
    artifacts: Path | None
    reference: Path | None
    named: str | None
    # When the log was written, since a later hunt may use the same folder.
    written: int


@dataclass(frozen=True)
class ComparedRuns:
    """Reads the runs of one folder. Their arrays are measured against those of `reference`, a good run."""

    folder: Path
    reference: Run
    named: str | None
    tolerance: float

    def output(self, run: Run) -> Output:
        return _output(self._files(run))

    def most_runs(self, run: Run) -> int:
        """Say how many runs like this one can be compared at once."""
        return max(_FEWEST_RUNS, _MOST_TOKENS // (self.output(run).size + 1))

    def contrast(self, good: Sequence[Run], bad: Sequence[Run]) -> Contrast:
        return _contrast(tuple(map(self._files, good)), tuple(map(self._files, bad)), self.tolerance)

    def measure(self, symptom: Symptom, run: Run) -> tuple[float | None, float | None]:
        return _measure(symptom, self._files(run))

    def _files(self, run: Run) -> _Files:
        log = self.folder / run.log
        own, reference = (self.folder / r.artifacts if r.artifacts else None for r in (run, self.reference))
        return _Files(log, own, reference, self.named, log.stat().st_mtime_ns if log.exists() else 0)


# But for the last few, an output stays in memory only as long as a comparison holds it.
_outputs: WeakValueDictionary[_Files, Output] = WeakValueDictionary()


@lru_cache(maxsize=8)
def _output(files: _Files) -> Output:
    return _outputs.get(files) or _outputs.setdefault(files, read_output(*files[:4]))


@lru_cache(maxsize=128)
def _contrast(good: tuple[_Files, ...], bad: tuple[_Files, ...], tolerance: float) -> Contrast:
    return contrast(list(map(_output, good)), list(map(_output, bad)), tolerance)


@lru_cache(maxsize=1 << 13)
def _measure(symptom: Symptom, files: _Files) -> tuple[float | None, float | None]:
    return symptom.measure(_output(files))
