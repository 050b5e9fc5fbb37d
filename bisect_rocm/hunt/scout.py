"""Guess the boundary from single packages, where whole releases are dear to download.

The bad end is run with older components until one cures it, and then with that component of other releases.
The guess decides only which whole releases run first, so a wrong one costs time and never the answer.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from bisect_rocm.components import providers
from bisect_rocm.errors import BisectError, GpuLost
from bisect_rocm.journal.records import Release, Run
from bisect_rocm.lab.real_lab import RealLab
from bisect_rocm.outcomes import is_among
from bisect_rocm.search import Cost, Settings, Tally, conclude, select
from bisect_rocm.stacks.download_costs import DEAR
from bisect_rocm.stages.bad_end import FAILURES_AT_THE_END
from bisect_rocm.stages.bisect import sides_of
from bisect_rocm.stages.hints import named_by_failure

# The two sides of the boundary are downloaded whole in any case.
_SIDES = 2


class _TimedOut(Exception):
    """A mix ran out of time, which may be for want of a good run that says how long one takes."""


def likely_sides(lab: RealLab, line: Sequence[str], crash: Run) -> Sequence[str]:
    """Guess the bad and then the good side of the boundary in a line, or give nothing.

    The line goes from the good end to the bad end, whose first run was `crash`.
    """
    try:
        return _guess(lab, line, crash)
    except GpuLost:
        raise
    except (BisectError, _TimedOut) as error:  # the hunt itself can do without those packages
        lab.say(f"Going on with whole releases, since single packages did not serve: {error}")
        return ()


def _guess(lab: RealLab, line: Sequence[str], crash: Run) -> Sequence[str]:
    inner = [release for release in line[1:-1] if lab.can_run(lab.stack_of(release))]
    steps = math.ceil(math.log2(len(inner) + 1))
    spared = (steps - _SIDES) * median(map(lab.download, inner))
    if spared < DEAR:
        return ()
    if len(lenders := _lenders(lab, line)) <= _SIDES:
        return ()
    contents = lab.resources.catalog.contents(lenders[0])
    loaded = {providers.provider(path, contents.components) for path in crash.loaded if ".so" in path}
    sizes = {name: contents.missing([name]).download for name in sorted(filter(None, loaded))}
    if not sizes:
        return ()
    scout, named = _Scout(lab, crash), named_by_failure([crash], contents.components)
    # Each suspect is fetched once at worst, and the largest for each step.
    suspects = [size for name, size in sizes.items() if name in named] or list(sizes.values())
    spared -= sum(suspects) + steps * max(suspects)
    if (spared <= 0 and not lab.journal.lenders) or not scout.is_steady():
        return ()
    # Its other runs take the place of those of whole releases. A stack's first run is slower than the rest.
    further_runs = _SIDES + 1 + math.log2(len(suspects))
    seconds = further_runs * min(run.seconds for run in lab.runs(crash.stack))
    if lab.costs.seconds_for(spared) <= seconds and not lab.journal.lenders:
        return ()
    lab.say(f"Trying single packages of other releases in {line[-1]}, to spare whole downloads")
    culprit = scout.culprit(lenders[0], sorted(sizes, key=sizes.__getitem__), named)
    return scout.sides(lenders, culprit)[::-1] if culprit else ()


def _lenders(lab: RealLab, line: Sequence[str]) -> list[Release]:
    """List the releases, from good to bad, whose components come singly and may load in the bad end."""
    end = lab.journal.planned(line[-1])
    offered = {each.version: each for each in lab.resources.catalog.in_parts(lab.journal.began.plan, end)}
    usable = (offered[each] for each in line[:-1] if each in offered and lab.can_run(lab.stack_of(each)))
    # The names of the libraries change with the major version.
    return [each for each in usable if each.rocm and end.rocm and each.rocm.parts[0] == end.rocm.parts[0]]


class _Scout:
    """Runs the bad end with components of other releases, once each."""

    def __init__(self, lab: RealLab, crash: Run) -> None:
        self.lab, self.crash = lab, crash

    def is_steady(self) -> bool:
        """Say whether one run is worth trusting. The check of the answer needs these runs anyway."""
        lab, end = self.lab, self.crash.stack
        while all(map(self._fails, lab.runs(end))):
            if lab.settings.deterministic or len(lab.runs(end)) >= FAILURES_AT_THE_END:
                return True
            lab.run(end, "release")
        return False

    def culprit(self, lender: Release, suspects: Sequence[str], named: set[str]) -> str | None:
        """Find a component of `lender` that cures the bad end. The smallest `suspects` come first."""
        if first := [name for name in suspects if name in named]:
            cured = self._try(lender, first).passes
            suspects = first if cured else [name for name in suspects if name not in named]
        while len(suspects) > 1:
            head, tail = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
            suspects = head if self._try(lender, head).passes else tail
        return suspects[0] if suspects and self._try(lender, suspects).passes else None

    def sides(self, lenders: Sequence[Release], culprit: str) -> Sequence[str]:
        """Find the last release whose version of the culprit cures the bad end, and the first after it."""
        tallies = [Tally(passes=1), *(Tally() for _ in lenders[1:]), Tally(failures=1)]
        halving = Settings(deterministic=True)
        while (position := select(tallies, [Cost()] * len(tallies), halving)) is not None:
            tallies[position] = self._try(lenders[position], [culprit])
        line = [*(each.version for each in lenders), self.crash.stack.release]
        return sides_of(conclude(tallies, halving), line) or ()

    def _try(self, lender: Release, components: Sequence[str]) -> Tally:
        lab, swapped = self.lab, tuple(sorted(components))
        mix = replace(self.crash.stack, donor=lab.packages.lend(lender, swapped), swapped=swapped)
        lab.costs.forget(mix.donor)
        run = next(iter(lab.runs(mix)), None) or (lab.run(mix, "release") if lab.can_run(mix) else None)
        lab.close([mix])
        if run and run.outcome.rule == "timeout":
            raise _TimedOut(f"{mix} ran out of time.")
        if run and self._fails(run):
            return Tally(failures=1)
        return Tally(passes=1) if run and run.went_to_the_end else Tally(untestable=True)

    def _fails(self, run: Run) -> bool:
        return is_among(run.outcome, (self.crash.outcome,))
