"""Counts the builds and the right answers of `bisect-rocm commits` and of `git bisect run` on one repository.

    python -m benchmarks.commits [--seed N]

docs/commits.md has the method. Exits 1 if a target is missed.
"""

import argparse
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import bisect_rocm
from bisect_rocm.commits.choose_range import CommitsRequest
from bisect_rocm.demo import rocm_packages, write_tree
from bisect_rocm.hunt.descend import descend
from bisect_rocm.progress import Progress
from bisect_rocm.store.store import Store
from tests.commits.monorepo import FAULT, SPARSE, git, random_history
from tests.commits.played import PlayedLab, descent_of
from tests.report.hunts import ABORT, PASS

COMMITS = 200
REAL, STEADY, FLAKY, FLAKY_GIT = 6, 60, 400, 50
# The two ends and the parent.
ALLOWED = 3
LEAST_RIGHT = 0.98
# Seven passes clear a commit of a failure that shows in half of the runs, with 99% confidence.
TRIES = 7
OURS, WHOLE, LIMITED = "bisect-rocm commits", "git bisect run", "git bisect run -- FOLDER"
MAIN = "double rocsparse_run(void);\nint main(void) { return rocsparse_run() != 1.0; }\n"


class Trial(NamedTuple):
    right: bool
    builds: int
    runs: int


class Bench:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.chance = folder, random.Random(seed)
        self.repository = random_history(self.chance, COMMITS).write(folder / "monorepo", bare=False)
        with closing(Store()) as store:
            self.descent = descent_of(store, self.repository, "good", "develop")
        own = [each for each in self.descent.history if len(each.parents) == 1]
        self.inside, self.outside = ([c.hash for c in own if c.likely == likely] for likely in (True, False))
        self.log = folder / "count"

    def having(self, guilty: str) -> set[str]:
        return {
            guilty,
            *git(self.repository.folder, "rev-list", "--ancestry-path", f"{guilty}..develop").split(),
        }

    def counted(self, right: bool) -> Trial:
        lines = self.log.read_text().split()
        self.log.unlink()
        return Trial(right, lines.count("build"), lines.count("run"))

    def git_bisect(self, guilty: str, script: str, limited: bool, *flags: str) -> Trial:
        where = self.repository.folder
        git(where, "bisect", "start", *flags, "develop", "good", "--", *[SPARSE] * limited)
        ran = subprocess.run(
            ["git", "bisect", "run", "sh", "-c", script], cwd=where, capture_output=True, text=True
        )
        git(where, "bisect", "reset")
        return self.counted(re.findall(r"(\w{40}) is the first bad commit", ran.stdout) == [guilty])

    def played_git(self, guilty: str, limited: bool, rate: float = 1, tries: int = 1) -> Trial:
        """Run the real git bisect, with a script that looks each commit's runs up in a table."""
        bad, table = self.having(guilty), self.folder / "table"
        rows = (
            (name, [name in bad and self.chance.random() < rate for _ in range(tries)])
            for name in self.repository.hashes.values()
        )
        table.write_text("".join(f"{name} {' '.join(str(int(f)) for f in fails)}\n" for name, fails in rows))
        script = (
            f'echo build >>{self.log}; set -- $(grep "$(git rev-parse BISECT_HEAD)" {table}); shift; '
            f"for fails; do echo run >>{self.log}; [ $fails = 0 ] || exit 1; done"
        )
        return self.git_bisect(guilty, script, limited, "--no-checkout")

    def played(self, guilty: str, rate: float = 1) -> Trial:
        bad = self.having(guilty)
        lab = PlayedLab(self.descent, lambda c: ABORT if c in bad and self.chance.random() < rate else PASS)
        found = lab.search()
        return Trial(found.suspects == (guilty,), len(lab.built), lab.count)

    def real(self, culprits: list[str]) -> dict[str, list[Trial]]:
        """Compile and run for real. A commit has the fault if it has the file that the culprit added."""
        for version, fault in (("7.1.1", ""), ("7.2.0", "abort();")):
            write_tree(self.folder / version, rocm_packages(version, code={"rocsparse": fault}))
        (self.folder / "repro").mkdir()
        main, lib = self.folder / "repro/main", self.folder / "7.1.1/lib"
        link = [f"{lib}/librocsparse.so.0", "-Wl,--allow-shlib-undefined"]
        subprocess.run(["cc", "-o", main, "-xc", "-", "-xnone", *link], input=MAIN, text=True, check=True)
        bisect_rocm.run_hunt(
            main.parent,
            cmd=f"echo run >>{self.log}; ./main",
            good="7.1.1",
            bad="7.2.0",
            release=[f"{version}={self.folder / version}" for version in ("7.1.1", "7.2.0")],
            source="dir",
            gpu="none",
            runner="host",
            out=self.folder / "hunt",
        )
        self.log.unlink()
        trials: dict[str, list[Trial]] = {}
        for guilty in culprits:
            added = git(self.repository.folder, "diff-tree", "-r", "--name-only", f"{guilty}^", guilty)
            prefix = '"$BISECT_ROCM_PREFIX"'
            build = (
                f"echo build >>{self.log}; [ ! -e {added} ] || echo 'abort();' >{FAULT}; "
                f"mkdir -p {prefix}/lib; "
                f"cc -shared -fPIC -o {prefix}/lib/librocsparse.so.0 {SPARSE}/sparse.c && : >{FAULT}"
            )
            hunt = shutil.copytree(self.folder / "hunt", self.folder / guilty)
            request = CommitsRequest(
                repo=str(self.repository.folder), good="good", bad="develop", build=build
            )
            descend(hunt, request, Progress())
            ours = self.counted(bisect_rocm.load_report(hunt)["commits"]["first_bad"] == guilty)
            script = (
                f"BISECT_ROCM_PREFIX={self.folder}/prefix; {build}; echo run >>{self.log}; "
                f"LD_LIBRARY_PATH={prefix}/lib {shlex.quote(str(main))} || exit 1"
            )
            for name, trial in (
                (OURS, ours),
                (WHOLE, self.git_bisect(guilty, script, False)),
                (LIMITED, self.git_bisect(guilty, script, True)),
            ):
                trials.setdefault(name, []).append(trial)
        return trials

    def steady(self, culprits: list[str]) -> dict[str, list[Trial]]:
        return {
            OURS: [self.played(each) for each in culprits],
            WHOLE: [self.played_git(each, False) for each in culprits],
            LIMITED: [self.played_git(each, True) for each in culprits],
        }

    def flaky(self) -> dict[str, list[Trial]]:
        culprits = [self.chance.choice(self.outside if i % 5 == 4 else self.inside) for i in range(FLAKY)]
        return {
            OURS: [self.played(each, 0.5) for each in culprits],
            WHOLE: [self.played_git(each, False, 0.5) for each in culprits[:FLAKY_GIT]],
            f"{WHOLE}, {TRIES} tries": [
                self.played_git(each, False, 0.5, TRIES) for each in culprits[:FLAKY_GIT]
            ],
        }


def show(title: str, trials: dict[str, list[Trial]]) -> None:
    print(f"\n{title:48}{'right':>12}{'builds':>8}{'runs':>8}")
    for name, own in trials.items():
        right = f"{sum(each.right for each in own)} of {len(own)}"
        builds, runs = fmean(each.builds for each in own), fmean(each.runs for each in own)
        print(f"  {name:46}{right:>12}{builds:8.2f}{runs:8.1f}", flush=True)


def builds_are_few(title: str, trials: dict[str, list[Trial]]) -> bool:
    """Compare with the cheaper of the baselines that were always right."""
    show(title, trials)
    sound = [own for name, own in trials.items() if name != OURS and all(each.right for each in own)]
    best = min(sound, key=lambda own: sum(each.builds for each in own))
    extra = [ours.builds - theirs.builds for ours, theirs in zip(trials[OURS], best, strict=True)]
    met = fmean(extra) <= ALLOWED and all(each.right for each in trials[OURS])
    print(
        f"  Builds beyond the best baseline: {fmean(extra):+.2f} on average, where {ALLOWED} are allowed "
        f"({'met' if met else 'MISSED'}); more than that in {sum(n > ALLOWED for n in extra)} of {len(extra)}"
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BISECT_ROCM_CACHE"] = f"{folder}/cache"
        bench = Bench(Path(folder), seed)
        history, sample = bench.descent.history, bench.chance.sample
        merges, likely = sum(len(each.parents) > 1 for each in history), sum(each.likely for each in history)
        print(
            f"{len(history)} commits, of which {merges} are merges and {likely} touch {SPARSE}; seed {seed}"
        )
        met = [
            builds_are_few("Steady, in the folder, really built", bench.real(sample(bench.inside, REAL))),
            builds_are_few("Steady, in the folder, played", bench.steady(bench.inside[:STEADY])),
            builds_are_few("Steady, elsewhere, played", bench.steady(sample(bench.outside, STEADY // 3))),
        ]
        show("In half of the runs, played", flaky := bench.flaky())
    met.append((share := fmean(each.right for each in flaky[OURS])) >= LEAST_RIGHT)
    print(f"  Right: {share:.1%}, where {LEAST_RIGHT:.0%} are needed ({'met' if met[-1] else 'MISSED'})")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
