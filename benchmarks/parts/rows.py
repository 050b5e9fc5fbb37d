"""A row of the hunt benchmark's table."""

from typing import NamedTuple

HEAD = ["Measure", "bisect-rocm", "Baseline", "Ratio", "At most", "Target"]


class Row(NamedTuple):
    measure: str
    unit: str  # MB, s or runs
    ours: float
    baseline: float | None = None
    most_ratio: float | None = None
    most: float | None = None  # for `ours` itself

    @property
    def missed(self):
        if self.most_ratio is not None:
            return self.ours > self.most_ratio * self.baseline
        return self.most is not None and self.ours > self.most

    def cells(self):
        both = [self._show(self.baseline), f"{self.ours / self.baseline:.2f}"] if self.baseline else ["", ""]
        limit = (
            f"{self.most_ratio:g}" if self.most_ratio else "" if self.most is None else self._show(self.most)
        )
        verdict = "MISSED" if self.missed else "met" if limit else ""
        return [self.measure, self._show(self.ours), *both, limit, verdict]

    def _show(self, value):
        if self.unit == "MB":
            return f"{value / 1e6:.1f} MB"
        return f"{round(value, 1):g} runs" if self.unit == "runs" else f"{value:.{1 if value > 10 else 3}f} s"
