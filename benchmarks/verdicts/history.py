"""One history of ROCm and of a program, and what is true of it.

A position counts releases from the good end, which is 0, to the bad end. In a search for a fix that is from
new to old. A stack is the position from which each of its components comes.
"""

from dataclasses import dataclass, field

from benchmarks.verdicts.wordings import NAN, SLOW, UNMARKED, Symptom

SUITES = ("pytest", "unittest", "gtest", "ctest")


@dataclass(frozen=True)
class Bug:
    """A fault that strikes in one step of the program, if all of its components are in their spans."""

    spans: dict[str, range]
    symptom: Symptom
    step: int = 0
    rate: float = 1.0
    factor: float = 1.0  # of a slowdown
    drift: int = 1  # the number of releases over which a slowdown builds up, in equal steps

    @property
    def span(self):
        return range(max(s.start for s in self.spans.values()), min(s.stop for s in self.spans.values()))

    def slows_by(self, stack):
        steps = min(stack[name] for name in self.spans) - self.span.start + 1
        return self.factor ** min(steps / self.drift, 1) if self.drift > 1 else self.factor

    def is_in(self, stack):
        return all(stack[name] in span for name, span in self.spans.items())


@dataclass(frozen=True)
class Outage:
    """A time in which every run fails. It begins some runs after both ends have been run."""

    symptom: Symptom
    after: int
    runs: int | None  # None lasts until the hunt stops


@dataclass(frozen=True, kw_only=True)
class Program:
    """The user's program. Each of its steps is a phase or a test."""

    kind: str  # python, native, benchmark or one of SUITES
    steps: tuple[str, ...]
    libraries: tuple[str, ...]  # the components that it loads
    seconds: float = 1.0
    launcher: str = ""
    quiet: bool = False  # it does not say which steps it has done
    unsound_tests: dict[int, float] = field(default_factory=dict)  # how often each fails, on any release
    noise: tuple[tuple[str, str, range, float], ...] = ()  # a line, a component, its span, and a rate
    # Of a benchmark:
    throughput: bool = False
    spread: float = 0.0
    rows: int = 1


@dataclass(frozen=True, kw_only=True)
class History:
    """Everything that a hunt is up against."""

    name: str
    versions: tuple[str, ...]  # by position
    program: Program
    bugs: tuple[Bug, ...]
    builds: dict[str, tuple[int, ...]] = field(default_factory=dict)  # the first position with the same file
    fix: bool = False
    obstacles: tuple[Bug, ...] = ()
    skipped: tuple[int, ...] = ()
    # From this position on, counted in time, the library needs a HIP runtime that is as new.
    new_symbol: tuple[str, int] | None = None
    stray: Bug | None = None
    outage: Outage | None = None
    # The bytes of each release that is not at hand, and whether its components can be had singly too.
    download: int = 0
    in_parts: bool = False

    @property
    def bad(self):
        return len(self.versions) - 1

    @property
    def pattern(self):
        return UNMARKED.mark if self.bugs and self.bugs[0].symptom is UNMARKED else ""

    def is_fatal(self, bug):
        """Say whether the bug ends the run. ctest gives each test a process of its own."""
        return bug.symptom.fatal and self.program.kind != "ctest"

    def moment(self, bug):
        """Give the step in which the bug shows in the output."""
        at_once = bug.symptom is NAN or self.program.kind in SUITES
        return (
            bug.step
            if self.is_fatal(bug) or (at_once and not self.program.quiet)
            else len(self.program.steps)
        )

    def look_alike(self, one, other):
        """Say whether nothing in the output tells two bugs apart."""
        if one.symptom != other.symptom:
            return False
        if one.symptom.raised or self.program.kind in SUITES:
            return one.step == other.step
        return self.program.quiet or self.moment(one) == self.moment(other)

    def is_hidden(self, bug, position):
        """Say whether another failure always ends the run there before the bug can show."""
        return any(self.moment(other) < self.moment(bug) for other in self._stoppers(bug, position))

    def can_tell(self, bug, position):
        """Say whether runs of that release can show if it has the bug."""
        if position in self.skipped or any(position in each.span for each in self.obstacles):
            return False
        # A NaN spreads to every later value.
        nans = (
            other
            for other in self.bugs
            if other.symptom is NAN and other.rate == 1 and position in other.span
        )
        if bug.symptom is NAN and any(self.moment(other) < self.moment(bug) for other in nans):
            return False
        if position in bug.span:
            return not self.is_hidden(bug, position)
        return not any(
            self.program.quiet or self.moment(other) <= self.moment(bug)
            for other in self._stoppers(bug, position)
        )

    def narrowest(self, bug):
        """Give the positions at which the bug may begin, as far as whole releases can tell."""
        first, last = bug.span.start, bug.span.start + bug.drift - 1
        while first > 1 and not self.can_tell(bug, first - 1):
            first -= 1
        while last < self.bad and not self.can_tell(bug, last):
            last += 1
        return range(first, last + 1)

    def answers(self):
        """List the bugs that a right report may name: those that the bad end shows and the good end lacks."""
        found = [bug for bug in self.bugs if self.bad in bug.span and not self.is_hidden(bug, self.bad)]
        if self.fix:
            # The manual promises the first release that passes, so the bug that was the last to go will do.
            broken = {p for bug in self.bugs for p in bug.span}
            passes = max((p for p in range(self.bad) if p not in broken), default=-1)
            found += [bug for bug in self.bugs if bug.span.start == passes + 1 and bug not in found]
        if self.pattern or self.program.kind == "benchmark":
            found = [bug for bug in found if bug.symptom in (UNMARKED, SLOW)]
        return [bug for bug in found if 0 not in bug.span]

    def _stoppers(self, bug, position):
        return [
            other
            for other in self.bugs
            if position in other.span
            and other.rate == 1
            and self.is_fatal(other)
            and not self.look_alike(bug, other)
        ]
