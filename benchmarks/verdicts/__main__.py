"""Hunt generated histories with a known truth, and count the answers that are exact, wider and wrong.

    python -m benchmarks.verdicts --seed 1
    python -m benchmarks.verdicts --seed 1 --only 17

Exits 1 unless at most 1% are wrong and at least 85% exact. docs/performance.md has the rules.
"""

import argparse
import os
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.verdicts import describe
from benchmarks.verdicts.generate import generate
from benchmarks.verdicts.score import LEAST_EXACT, MOST_WRONG, Grade, meets_target, score
from benchmarks.verdicts.simulate import hunt

# A hunt waits for the disk at every run, which is not what this measures.
MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


class Result(NamedTuple):
    grade: Grade
    part: str
    runs: int
    line: str


def measure(seed, number, keep=None):
    history = generate(seed, number)
    with tempfile.TemporaryDirectory(prefix="bench-verdicts-", dir=MEMORY) as folder:
        report, world = hunt(history, keep or Path(folder))
    if keep and isinstance(report, Exception):
        traceback.print_exception(report)
    grade, part = score(history, report)
    said = f"{grade.name.lower()} {part}".strip()
    line = f"#{number} {said}: {describe.answer(report)}, {world.runs} runs | {describe.truth(history)}"
    return Result(grade, part, world.runs, line)


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300, help="how many histories to hunt")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="how many at once")
    parser.add_argument("--wider", action="store_true", help="list the wider answers too")
    parser.add_argument("--only", type=int, metavar="NUMBER", help="hunt this history, and keep its folder")
    args = parser.parse_args(argv)
    if min(args.count, args.jobs) < 1:
        parser.error("--count and --jobs must be at least 1")
    if args.only is not None:
        folder = Path(tempfile.mkdtemp(prefix=f"verdicts-{args.seed}-{args.only}-"))
        result = measure(args.seed, args.only, folder)
        print(result.line.replace(" | ", "\n  ").replace("; ", "\n  "))
        print(f"The hunt is kept in {folder / 'hunt'}")
        return int(result.grade is Grade.WRONG)
    results = []
    with ProcessPoolExecutor(args.jobs) as pool:
        for result in pool.map(partial(measure, args.seed), range(args.count)):
            results.append(result)
            if result.grade <= (Grade.WIDER if args.wider else Grade.WRONG):
                print(result.line, flush=True)
    print(f"\nSeed {args.seed}: {len(results)} histories, {fmean(r.runs for r in results):.1f} runs a hunt")
    for grade, title in ((Grade.EXACT, "exact"), (Grade.WIDER, "honest but wider"), (Grade.WRONG, "wrong")):
        parts = Counter(result.part for result in results if result.grade is grade)
        detail = ", ".join(f"{part} {count}" for part, count in parts.most_common() if part)
        print(f"  {title:17}{parts.total() / len(results):7.1%} {parts.total():4}  {detail}".rstrip())
    met = meets_target([result.grade for result in results])
    print(f"At most {MOST_WRONG}% wrong and at least {LEAST_EXACT}% exact: {'met' if met else 'MISSED'}")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
