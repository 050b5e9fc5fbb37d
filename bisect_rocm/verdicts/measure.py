"""Take the number that --metric names from a run."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.options.validate import MEASURED
from bisect_rocm.outcomes import Quantity, last_number, numbers_by_row

_MEASURED_NAMES = {"time": "time in seconds", "memory": "peak memory in MiB"}
# A regular expression's groups, classes, escapes and repeats.
_SYNTAX = re.compile(r"\\.|\[[^\]]*\]|\((?:\\.|[^()])*\)|\{[\d,]*\}|[.*+?^$|()]")


@dataclass(frozen=True)
class Measure:
    """The number that a judge wants of each passing run."""

    text: str  # time, memory, or a pattern that finds it in the output

    @property
    def is_printed(self) -> bool:
        return self.text not in MEASURED

    @property
    def name(self) -> str:
        """What to call the number: for a pattern, the words that it spells out."""
        words = " ".join(_SYNTAX.sub(" ", self.text).split()).strip(" :=,")
        return _MEASURED_NAMES.get(self.text) or (words if re.search("[A-Za-z]", words) else "the metric")

    def read(self, log: Path, measured: Path, seconds: float) -> float | None:
        """Read it from the log, or from the file that the measuring wrapper left, which needs Python."""
        if self.is_printed:
            return last_number(log, self.text)
        if not measured.exists() and self.text == "memory":
            raise UsageError("--metric memory needs Python in the stack. Choose an image that has it.")
        seconds, memory = map(float, measured.read_text().split()) if measured.exists() else (seconds, 0)
        return seconds if self.text == "time" else memory

    def rows(self, log: Path) -> dict[str, Quantity]:
        """Read a printed number with its unit, and that of each row if the pattern matches several."""
        return numbers_by_row(log, self.text) if self.is_printed else {}
