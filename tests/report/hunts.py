"""Journals of made-up hunts, written as a hunt writes them."""

import json
import random
from dataclasses import replace
from importlib.resources import files

from bisect_rocm.journal.finding import Blame, Change, Culprit, Finding, Metric, Swap, Transition
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began, Concluded, Froze, Gone, Prepared, Release, Reproducer, Run
from bisect_rocm.journal.stack import Stack
from bisect_rocm.options import Options
from bisect_rocm.outcomes import Outcome

SCHEMA = json.loads((files("bisect_rocm.report") / "report.schema.json").read_text())
PASS = Outcome("pass")
NAN = Outcome("nan", "loss nan", "step 3: loss nan")
ABORT = Outcome(
    "abort",
    "hipErrorNoBinaryForGpu",
    'guarantee(false && "hipErrorNoBinaryForGpu")',
    explanation="A library has no code for this GPU.",
    hint="See which with `bisect-rocm targets`.",
)
RELEASES = ("3.5.1", "3.7.0", "3.8.0", "3.9.0", "3.9.1", "3.10.0")
MACHINE = {
    "os": "Ubuntu 20.04.1 LTS",
    "cpu": "AMD Ryzen 5 3600",
    "kernel": "5.4.0-52-generic",
    "driver": "5.6.19",
    "firmware": {"mec": "0x000002da"},
    "gpus": [{"index": 1, "gfx": "gfx803", "name": "Radeon RX 580", "vram": 8 * 2**30}],
}
SCRIPT = Reproducer(name="repro.py", kind="python", command='"${BISECT_ROCM_PYTHON:-python3}" ./repro.py')
ROCSPARSE = Culprit(
    name="rocsparse",
    good_version="1.16.1.845-rocm-rel-3.8-30-a1b2c3d",
    bad_version="1.17.6.900-rocm-rel-3.9-17-e4f5a6b",
    loaded=True,
)
FORWARD = Stack("3.8.0", donor="3.9.0", swapped=("rocsparse",))
REVERSE = Stack("3.9.0", donor="3.8.0", swapped=("rocsparse",))
BLAME = Blame(
    culprits=(ROCSPARSE,),
    confidence=0.9949,
    forward=Swap(stack=FORWARD, failures=1, passes=0),
    reverse=Swap(stack=REVERSE, failures=0, passes=2),
    acts_at="run",
    changed=(Change("rocblas", "2.28", "2.30"), Change("rocsparse", "1.16.1", "1.17.6")),
    lost_gpu_code=(Change("librocsparse.so", "gfx803, gfx900", "gfx900"),),
)
FOUND = Finding(
    status="found",
    target=(ABORT,),
    last_good="3.8.0",
    first_bad="3.9.0",
    suspects=("3.9.0",),
    confidence=0.9957,
    rate=1.0,
    good_stack=Stack("3.8.0"),
    bad_stack=Stack("3.9.0"),
    blame=BLAME,
    also_changed=(Change("tensorflow", "2.3.0", "2.3.1"),),
    transitions=(
        Transition(release="3.7.0", suspects=("3.7.0",), before=PASS, after=NAN, components=("rocblas",)),
        Transition(release="3.9.0", suspects=("3.9.0",), before=NAN, after=ABORT),
    ),
)


class Hunt:
    def __init__(self, folder, releases=RELEASES, *, source="print('loss', 1)\n", options=None, **began):
        self.folder, self.records = folder, []
        (folder / "logs").mkdir(parents=True)
        (folder / "reproducer").mkdir()
        plan = [Release(version=v, source="image", location=f"rocm/tensorflow:rocm{v}") for v in releases]
        fields = {"id": "h1", "tool_version": "0.1.0", "time": "2026-01-02T03:04:05Z", "runner": "docker"}
        fields |= {"options": Options(**options or {}), "reproducer": SCRIPT, "plan": tuple(plan)}
        fields |= {"machine": MACHINE, "gfx": ("gfx803",), "good": releases[0], "bad": releases[-1]}
        self.began = Began(**fields | began)
        (folder / "reproducer" / self.began.reproducer.name).write_text(source)

    def add(self, *records):
        self.records += records
        return self

    def run(self, stack, outcome, times=1, output=None, **fields):
        stack = Stack(stack) if isinstance(stack, str) else stack
        fields.setdefault("stage", "release" if stack.whole else "component")
        for _ in range(times):
            number = len(self.records) + 1
            log = f"logs/{number}.log"
            text = f"starting on {stack}\n{outcome.line or 'loss 0.25'}\n" if output is None else output
            (self.folder / log).write_text(text, errors="surrogateescape")
            self.add(Run(number=number, stack=stack, outcome=outcome, log=log, **fields))
        return self

    def write(self, finding=None, stage="hunt"):
        with Journal.writing(self.folder, self.began) as journal:
            for record in self.records + ([Concluded(stage=stage, finding=finding)] if finding else []):
                journal.append(record)
        return Journal.read(self.folder)


def story(folder, **options):
    hunt = Hunt(folder, **options)
    for version, digit in (("3.8.0", "8"), ("3.9.0", "9")):
        image, digest = f"rocm/tensorflow:rocm{version}", "sha256:" + digit * 64
        hunt.add(Prepared(stack=Stack(version), image=image, digest=digest, rocminfo=f"HSA of {version}"))
    hunt.run("3.5.1", PASS, 3).run("3.10.0", ABORT).run("3.8.0", NAN, 2, temperature=81.4)
    hunt.run("3.9.0", ABORT, exit_code=134, kernel_log=("amdgpu: ring gfx timeout",))
    hunt.run(Stack("3.8.0", donor="3.9.0", swapped=("comgr", "rocblas")), NAN)
    return hunt.run(FORWARD, ABORT).run(REVERSE, NAN, 2).run("3.7.0", NAN, stage="transition")


def found(folder):
    return story(folder).write(FOUND)


def a_range(folder):
    hunt = Hunt(folder).run("3.5.1", PASS).run("3.10.0", ABORT).run("3.7.0", PASS, 2)
    hunt.run("3.9.0", Outcome("environment", "libnuma.so is missing")).run("3.9.1", ABORT).run("3.9.1", PASS)
    hunt.add(Gone(release="3.8.0", reason="the server answered 404"), Froze(number=9, stack=Stack("3.9.0")))
    return hunt.write(
        replace(
            FOUND,
            status="range",
            reason="Untestable releases border the boundary.",
            last_good="3.7.0",
            first_bad=None,
            suspects=("3.8.0", "3.9.0", "3.9.1"),
            rate=0.5,
            good_stack=Stack("3.7.0"),
            bad_stack=Stack("3.9.1"),
            blame=Blame(reason="The failure follows the framework."),
            bundled=(Change("librocblas.so", "aa", "bb"), Change("libMIOpen.so", "cc", "cc")),
            transitions=(),
            warnings=("3.9.1 came out after 3.10.0.",),
        )
    )


def fix(folder):
    hunt = Hunt(folder, ("6.0.2", "6.1.0", "6.3.3"), good="6.3.3", bad="6.0.2")
    hunt.run("6.3.3", PASS).run("6.0.2", ABORT).run("6.1.0", ABORT)
    comgr = Culprit(name="comgr", good_version="2.8", bad_version="2.8", loaded=True)
    return hunt.write(
        Finding(
            status="found",
            target=(ABORT,),
            first_fixed="6.3.3",
            suspects=("6.3.3",),
            good_stack=Stack("6.3.3"),
            bad_stack=Stack("6.1.0"),
            blame=Blame(culprits=(comgr, replace(comgr, name="rocm-llvm")), group=True, needs=("hsa-rocr",)),
            latest="6.3.3",
            latest_fails=False,
        )
    )


def slowdown(folder):
    hunt, noise = Hunt(folder, options={"metric": r"(\S+) ms"}), random.Random(1)
    for version, level in (("3.5.1", 100), ("3.10.0", 106), ("3.8.0", 100), ("3.9.0", 106)):
        for _ in range(5):
            hunt.run(version, PASS, value=noise.gauss(level, 0.8))
    metric = Metric(good=100, bad=106, noise=0.8, threshold=103, repeats=1)
    return hunt.write(replace(FOUND, target=(Outcome("slow"),), metric=metric, blame=None, transitions=()))


def thousand(folder):
    releases = [f"7.14.0a{20260000 + day}" for day in range(1000)]
    hunt = Hunt(folder, releases)
    for day in (0, 999, 500, 750, 625, 562, 593, 609, 601, 597, 599, 600):
        hunt.run(releases[day], ABORT if day >= 600 else PASS, 3 if day == 599 else 1)
    hunt.add(*(Gone(release=releases[day], reason="the server answered 404") for day in range(3, 400, 7)))
    good, bad = releases[599:601]
    sides = {"good_stack": Stack(good), "bad_stack": Stack(bad), "blame": None, "transitions": ()}
    return hunt.write(replace(FOUND, last_good=good, first_bad=bad, suspects=(bad,), **sides))


def not_reproduced(folder):
    hunt = Hunt(folder).run("3.5.1", PASS).run("3.10.0", PASS, 30)
    return hunt.write(Finding(status="not_reproduced", reason="3.10.0 passed 30 runs.", ruled_out=0.1423))


def fails_on_good(folder):
    hunt = Hunt(folder).run("3.5.1", NAN).run("3.10.0", NAN)
    return hunt.write(Finding(status="fails_on_good", reason="Both ends fail alike.", target=(NAN,)))


def unfinished(folder):
    return Hunt(folder).write()


def after_first_stage(folder):
    return story(folder, options={"trace": True}).write(replace(FOUND, blame=None), "release")


ALL = (found, a_range, fix, slowdown, thousand, not_reproduced, fails_on_good, unfinished, after_first_stage)
