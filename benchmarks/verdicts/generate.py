"""Draw histories at random. The odds are a judgement of what users meet; no score may move them."""

import math
import random
from dataclasses import replace
from itertools import combinations

from benchmarks.verdicts import wordings as w
from benchmarks.verdicts.history import SUITES, Bug, History, Outage, Program

VERSIONS = """
5.0.0 5.0.1 5.0.2 5.1.0 5.1.1 5.1.3 5.2.0 5.2.1 5.2.3 5.3.0 5.3.1 5.3.2 5.3.3 5.4.0 5.4.1 5.4.2 5.4.3 5.4.4
5.5.0 5.5.1 5.5.2 5.6.0 5.6.1 5.7.0 5.7.1 6.0.0 6.0.2 6.1.0 6.1.1 6.1.2 6.1.3 6.1.5 6.2.0 6.2.1 6.2.2 6.2.3
6.2.4 6.3.0 6.3.1 6.3.2 6.3.3 6.3.4 6.4.0 6.4.1 6.4.2 6.4.3 6.4.4 7.0.0 7.0.1 7.0.2 7.1.0 7.1.1 7.2.0 7.2.1
"""
HIP = "hip-runtime-amd"
FILES = {
    "hsa-rocr": "lib/libhsa-runtime64.so.1",
    HIP: "lib/libamdhip64.so.5",
    "comgr": "lib/libamd_comgr.so.2",
    "rocblas": "lib/librocblas.so.0",
    "rocsparse": "lib/librocsparse.so.0",
    "rocfft": "lib/librocfft.so.0",
    "miopen-hip": "lib/libMIOpen.so.1",
    "rccl": "lib/librccl.so.1",
}
RUNTIMES, LIBRARIES = tuple(FILES)[:3], tuple(FILES)[3:]
PHASES = ("initialise", "load_data", "warm_up", "forward", "backward", "reduce", "evaluate")
TESTS = ("axpy", "batchnorm", "conv", "dropout", "gemm", "pooling", "scatter", "softmax", "spmv", "transpose")
KINDS = {"python": 27, "native": 27, "pytest": 13, "unittest": 6, "gtest": 9, "ctest": 6, "benchmark": 12}
LAUNCHERS = {
    "python": ("torchrun", "torchrun", "srun", "mpirun"),
    "native": ("mpirun", "mpirun", "srun", "make"),
}


def generate(seed, number):
    """Make one history, which depends on nothing but these two numbers."""
    rng = random.Random(f"{seed}/{number}")
    count, program = rng.randint(6, 30), _program(rng)
    first = rng.randrange(len(VERSIONS.split()) - count + 1)
    versions = tuple(VERSIONS.split()[first : first + count])
    fix = program.kind != "benchmark" and rng.random() < 0.12
    bare = History(
        name=f"{seed}/{number}", versions=versions[:: -1 if fix else 1], program=program, bugs=(), fix=fix
    )
    if program.kind in LAUNCHERS and rng.random() < 0.06:
        # The release is not the cause: the program fails on every one, or on none.
        everywhere = Bug({HIP: range(count)}, rng.choice(w.CRASHES), rng.randrange(len(program.steps)))
        history = replace(bare, bugs=rng.choice([(), (everywhere,)]))
    elif program.kind == "benchmark" and count > 8 and rng.random() < 0.15:
        history = replace(bare, bugs=(_gradual_slowdown(rng, program, count),))
    else:
        bugs, blocked = rng.choices((1, 2, 3), (40, 40, 20))[0], rng.random() < 0.3
        while not _is_fair(history := _with_obstacles(rng, _with_bugs(rng, bare, bugs), blocked)):
            pass
        history = _with_accidents(rng, history)
    return _with_downloads(rng, _with_builds(rng, _with_noise(rng, history)))


def _with_downloads(rng, history):
    """Make half of the hunts download their releases, which are between a few packages and a large image."""
    if rng.random() < 0.5:
        return history
    size = math.exp(rng.uniform(math.log(3e8), math.log(3e10)))
    return replace(history, download=round(size), in_parts=rng.random() < 0.5)


def _program(rng):
    kind = rng.choices(list(KINDS), list(KINDS.values()))[0]
    names = TESTS if kind in SUITES else PHASES
    steps = tuple(sorted(rng.sample(names, rng.randint(4, len(names))), key=names.index))
    program = Program(
        kind=kind,
        steps=steps,
        libraries=(*RUNTIMES, *rng.sample(LIBRARIES, rng.randint(1, 4))),
        seconds=math.exp(rng.uniform(0, math.log(1200))),
    )
    if kind == "benchmark":
        spread = rng.choice((0, 0.002, 0.005, 0.01, 0.02))
        return replace(program, throughput=rng.random() < 0.5, spread=spread, rows=rng.choice((1, 1, 2, 3)))
    if kind in SUITES:
        known, flaky = rng.sample(range(len(steps)), 2)
        unsound = {known: 1.0} if rng.random() < 0.35 else {}
        unsound |= {flaky: rng.uniform(0.03, 0.25)} if rng.random() < 0.25 else {}
        quiet = kind in ("pytest", "unittest") and rng.random() < 0.5
        return replace(
            program, unsound_tests=unsound, quiet=quiet, launcher="make" if rng.random() < 0.15 else ""
        )
    launcher = rng.choice(LAUNCHERS[kind]) if rng.random() < 0.4 else ""
    return replace(program, launcher=launcher, quiet=rng.random() < 0.2)


def _symptom(rng, kind, main):
    if kind == "benchmark":
        return w.SLOW if main or rng.random() < 0.5 else rng.choice(w.CRASHES + w.ERRORS)
    if kind in SUITES:
        checks = w.PYTHON_CHECKS if kind in ("pytest", "unittest") else w.NATIVE_CHECKS
        return rng.choice(checks if rng.random() < 0.75 else w.CRASHES)
    errors = w.EXCEPTIONS if kind == "python" else w.ERRORS
    families = (w.CRASHES, errors, (w.NAN,), w.VERDICTS, (w.UNMARKED,))
    return rng.choice(rng.choices(families, (40, 27, 16, 10, 7 if main else 0))[0])


def _with_bugs(rng, history, count):
    """Add a bug that lasts to the bad end, and others that may come and go."""
    program, end, bugs = history.program, len(history.versions), []
    steps = [step for step in range(len(program.steps)) if step not in program.unsound_tests]
    for _ in range(count):
        start = rng.randrange(1, end)
        stop = end if not bugs or rng.random() < 0.35 else rng.randint(start + 1, end)
        symptom, step = _symptom(rng, program.kind, not bugs), rng.choice(steps)
        if bugs and rng.random() < 0.35:
            symptom, step = bugs[0].symptom, rng.choice((bugs[0].step, step))
        component, partner = rng.sample(program.libraries, 2)
        spans = {component: range(start, stop)}
        if not history.fix and rng.random() < 0.12:
            spans[partner] = range(rng.choice((start, rng.randint(1, start))), end)
        steady = symptom is w.SLOW or rng.random() < 0.72
        factor = 1 + max(6 * program.spread, math.exp(rng.uniform(math.log(0.05), 0)))
        bugs.append(Bug(spans, symptom, step, 1.0 if steady else rng.uniform(0.2, 0.8), factor))
    return replace(history, bugs=tuple(bugs))


def _gradual_slowdown(rng, program, count):
    """Draw a slowdown of which no one release makes as much as a fifth."""
    drift = rng.randint(7, count - 1)
    span = range(rng.randint(1, count - drift), count)
    return Bug({rng.choice(program.libraries): span}, w.SLOW, factor=rng.uniform(1.15, 1.6), drift=drift)


def _with_obstacles(rng, history, blocked):
    obstacles, skipped = [], set()
    for _ in range(rng.randint(1, 2) if blocked else 0):
        # A release that brings one bug often brings another.
        near = history.bugs[0].span.start - rng.randint(0, 2)
        start = min(max(near if rng.random() < 0.4 else rng.randrange(history.bad), 1), history.bad - 1)
        span = range(start, min(start + rng.randint(1, 3), history.bad))
        if rng.random() < 0.15:
            skipped.update(span)
        else:
            obstacles.append(Bug({rng.choice(RUNTIMES): span}, rng.choice(w.OBSTACLES)))
    return replace(history, obstacles=tuple(obstacles), skipped=tuple(sorted(skipped)))


def _is_fair(history):
    """Say whether the user sees the first bug, and whether some runs could tell the bugs apart."""
    if history.bugs[0] not in history.answers():
        return False
    if history.program.kind == "benchmark" and any(
        history.bad in b.span for b in history.bugs if b.symptom.fatal
    ):
        return False
    for pair in combinations(history.bugs, 2):
        one, other = sorted(pair, key=lambda bug: bug.span.start)
        between = range(one.span.stop, other.span.start)
        if not history.look_alike(one, other):
            if one.step == other.step and one.span.stop > other.span.start:
                return False
        elif one.spans.keys() & other.spans.keys():
            # With no healthy release between them, they would be one bug to any observer.
            healthy = (p for p in between if not any(p in bug.span for bug in history.bugs))
            if not any(history.can_tell(other, p) for p in healthy):
                return False
    return True


def _with_accidents(rng, history):
    if rng.random() < 0.15:
        main = history.bugs[0]
        alike = main.symptom is not w.SLOW and rng.random() < 0.3
        symptom, step = (main.symptom, main.step) if alike else (rng.choice(w.ACCIDENTS), 0)
        history = replace(history, stray=Bug({}, symptom, step, rng.uniform(0.005, 0.03)))
    if rng.random() < 0.12:
        runs = rng.randint(2, 12) if rng.random() < 0.6 else None
        history = replace(history, outage=Outage(rng.choice(w.ACCIDENTS), rng.randint(0, 20), runs))
    if rng.random() < 0.2:
        library = rng.choice(history.program.libraries[len(RUNTIMES) :])
        position = rng.choice((history.bugs[0].span.start, rng.randint(1, history.bad)))
        history = replace(history, new_symbol=(library, position))
    return history


def _with_noise(rng, history):
    program, end = history.program, len(history.versions)
    noise = [
        (
            line,
            rng.choice(program.libraries),
            range(rng.choice((0, rng.randrange(end))), end),
            rng.choice((1, 1, 0.3)),
        )
        for line in rng.sample(w.NOISE, rng.randint(0, 3))
    ]
    if program.kind == "python" and history.answers() and rng.random() < 0.15:
        noise.append((w.HARMLESS_NAN, HIP, range(end), 1))
    return replace(history, program=replace(program, noise=tuple(noise)))


def _with_builds(rng, history):
    """Rebuild each component where its behaviour changes, and in many releases where it does not."""
    spans = [pair for bug in history.bugs + history.obstacles for pair in bug.spans.items()]
    spans += [(name, span) for _, name, span, _ in history.program.noise]
    for bug in history.bugs:
        spans += [(name, span[step:]) for name, span in bug.spans.items() for step in range(bug.drift)]
    if history.new_symbol:
        library, position = history.new_symbol
        spans += [(name, range(position)) for name in (library, HIP)]
    builds = {}
    for name in FILES:
        changes = {edge for owner, span in spans if owner == name for edge in (span.start, span.stop)}
        row = [0]
        for position in range(1, len(history.versions)):
            is_patch = not history.versions[position - history.fix].endswith(".0")
            row.append(
                position if rng.random() < (0.4 if is_patch else 0.9) or position in changes else row[-1]
            )
        builds[name] = tuple(row)
    return replace(history, builds=builds)
