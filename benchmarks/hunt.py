"""Hunts on the local rig, beside the ways that they are done by hand. docs/performance.md has the method.

    python -m benchmarks.hunt [ROW ...]

It needs root, as the tests with an engine do. It prints Markdown tables, and exits 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from functools import cache
from itertools import product
from pathlib import Path
from shutil import which
from statistics import fmean

from benchmarks.parts import releases
from benchmarks.parts.desk import World, desk
from benchmarks.parts.overheads import Overheads
from benchmarks.parts.rows import HEAD, Row
from benchmarks.parts.tool import machine, on_loopback, print_table
from benchmarks.parts.ways import COMPARISONS

RATE = 20e6
CANDIDATES = len(releases.VERSIONS) - 1
OVERHEADS = ("second", "mix", "overhead", "help", "memory")
ROWS = (*COMPARISONS, *OVERHEADS)
_PROGRAMS = ("docker", "dockerd", "docker-registry", "mmdebstrap", "apt-ftparchive", "gpg", "git", "cc")


def spread(count):
    """Positions for the first bad release that cut the releases into equal parts."""
    return [round(cut * (CANDIDATES + 1) / (count + 1)) for cut in range(1, count + 1)]


def measure_ways(ways, positions, open_desk, jobs):
    """The cost of each way at each position. Most of it is waiting for a link, so several go at once."""

    def measure(way, position):
        with open_desk(way.name, way.releases, position) as own:
            cost = way.measure(own)
        parts = ", ".join(f"{size / 1e6:.1f} MB of {name}" for name, size in sorted(cost.bytes.items()))
        print(f"{way.name} at {position}: {parts}, {cost.runs} runs, {cost.seconds:.0f} s", file=sys.stderr)
        return cost

    pool = ThreadPoolExecutor(jobs)
    try:
        # By position first, so that the two sides of a comparison meet the same load.
        started = {(way, at): pool.submit(measure, way, at) for at, way in product(positions, ways)}
        for future in as_completed(started.values()):
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)
    return {way: [started[way, at].result() for at in positions] for way in ways}


def comparison_rows(comparison, costs, timed):
    def means(read):
        return [fmean(map(read, costs[way])) for way in (comparison.ours, comparison.baseline)]

    yield Row(f"{comparison.title}: bytes", "MB", *means(lambda c: c.bytes.total()), comparison.most_bytes)
    if timed:
        yield Row("  wall time", "s", *means(lambda c: c.seconds), comparison.most_time)
    yield Row("  runs", "runs", *means(lambda c: c.runs), most=comparison.most_runs)


def print_positions(comparisons, costs, positions, timed):
    def cell(ours, theirs):
        seconds = [f"{ours.seconds / theirs.seconds:.2f}"] * timed
        return " / ".join([f"{ours.bytes.total() / theirs.bytes.total():.2f}", *seconds, str(ours.runs)])

    what = "Ratio of bytes / " + "ratio of time / " * timed + "runs"
    print()
    print_table(
        [what, *(f"Bug from release {position + 1}" for position in positions)],
        [[c.title, *map(cell, costs[c.ours], costs[c.baseline])] for c in comparisons],
    )


def parse():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}. Default: all but silent.")
    add("--positions", type=int, default=3, metavar="N", help=f"of the bug; {CANDIDATES} is all. Default: 3.")
    add("--fast", action="store_true", help="bytes and runs alone, over links that are not slowed")
    add("--jobs", type=int, default=6, metavar="N", help="hunts at once. Default: 6.")
    add("--keep", type=Path, metavar="DIR", help="a new folder, in which the hunts are left")
    args = parser.parse_args()
    known = (*COMPARISONS, "second") if args.fast else ROWS
    if unknown := set(args.rows) - set(known):
        parser.error(f"there is no row {min(unknown)}{' with --fast' * args.fast}; use {', '.join(known)}")
    args.rows = args.rows or [name for name in known if name != "silent"]
    if not 1 <= args.positions <= CANDIDATES or args.jobs < 1:
        parser.error(f"--positions must be from 1 to {CANDIDATES}, and --jobs at least 1")
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists; name a new folder")
    absent = ["root"] * bool(os.geteuid()) + [name for name in _PROGRAMS if not which(name)]
    if absent and set(args.rows) != {"help"}:
        parser.error(f"this needs {', '.join(absent)}")
    return args


def main():
    args, began = parse(), time.monotonic()
    positions, timed = spread(args.positions), not args.fast
    comparisons = [comparison for name, comparison in COMPARISONS.items() if name in args.rows]
    ways = list(dict.fromkeys(way for c in comparisons for way in (c.baseline, c.ours)))
    ways.sort(key=lambda way: -way.minutes)
    with tempfile.TemporaryDirectory() as scratch, on_loopback(scratch), ExitStack() as stack:
        folder = (args.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)

        @cache
        def world(module):
            published = module.published()
            tags = {version: module.image_tag(version) for version in module.VERSIONS}
            return World(published, stack.enter_context(releases.registry(published)), tags, module.GPU)

        def open_desk(name, module, position):
            return desk(folder / f"{name}-{position}", world(module), position, RATE if timed else None)

        for way in ways:
            world(way.releases)  # before any is timed
        costs = measure_ways(ways, positions, open_desk, args.jobs)
        rows = [row for comparison in comparisons for row in comparison_rows(comparison, costs, timed)]
        alone = Overheads(lambda: stack.enter_context(open_desk("overheads", releases, *spread(1))))
        rows += [row for name in OVERHEADS if name in args.rows for row in getattr(alone, name)()]
    print_table(HEAD, [row.cells() for row in rows])
    if comparisons:
        print_positions(comparisons, costs, positions, timed)
    link = f"{RATE / 1e6:.0f} Mbit/s" if timed else "links not slowed"
    at_once = f"; {args.jobs} hunts at once" * bool(comparisons)
    print(f"\n{link}{at_once}; {machine()}; {(time.monotonic() - began) / 60:.1f} minutes.")
    return int(any(row.missed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
