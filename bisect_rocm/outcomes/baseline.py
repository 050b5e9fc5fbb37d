"""What the good end prints, against which another run's lines are news or not."""

from functools import cached_property
from itertools import islice
from pathlib import Path

from bisect_rocm.outcomes.reader import read_lines
from bisect_rocm.outcomes.scan import TAIL, Scan, scan
from bisect_rocm.outcomes.signature import shape_of
from bisect_rocm.outcomes.suite import Suite, read_suite


class Baseline:
    """The good end's log, which is read only as far as a question needs."""

    def __init__(self, good_log: Path | None, log: Path) -> None:
        self.is_own = good_log == log  # the run is one of the good end itself
        self.exists = good_log is not None
        self._log = good_log

    @cached_property
    def scan(self) -> Scan:
        return scan(self._log) if self._log else Scan()

    @cached_property
    def suite(self) -> Suite:
        return read_suite(read_lines(self._log) if self._log else ())

    @cached_property
    def lines(self) -> dict[str, str]:
        """The first line of each shape, from the log's start, its end and what the rules found."""
        start = islice(read_lines(self._log), TAIL) if self._log else ()
        found = (hit.line for hits in self.scan.hits.values() for hit in hits.values())
        return {shape_of(line): line for line in reversed([*start, *self.scan.tail, *found])}

    def prints(self, line: str) -> bool:
        """Say whether another run's line is one that the good end prints too."""
        return self.exists and not self.is_own and shape_of(line) in self.lines
