"""What differs between the output of two sides, and what does not."""

import json
import random
from itertools import count

import numpy as np
import pytest

from bisect_rocm.comparison import contrast, printed_lines, read_output

RUNS = 8
NAMES = count()


def outputs(folder, program, is_bad, runs, named=None, reference=None, seed=0):
    """Run a function of (is_bad, rng). It gives a log, or {file: content} with "" for the log."""
    made = []
    for number in range(runs):
        left = program(is_bad, random.Random(f"{seed} {is_bad} {number}"))
        left = dict(left) if isinstance(left, dict) else {"": left}
        log = folder / f"{next(NAMES)}.log"
        log.write_bytes(left.pop("", "").encode())
        (files := log.with_suffix(".artifacts")).mkdir()
        for name, content in left.items():
            is_array = isinstance(content, np.ndarray)
            np.save(files / name, content) if is_array else (files / name).write_bytes(content)
        reference = reference or files
        made.append(read_output(log, files, reference, named))
    return made, reference


def compared(folder, program, named=None, tolerance=1e-4, runs=RUNS, seed=0):
    good, reference = outputs(folder, program, False, runs, named, seed=seed)
    bad, _ = outputs(folder, program, True, runs, named, reference, seed)
    return contrast(good, bad, tolerance)


def proven(found):
    """Quote each difference that a hunt would believe, the likeliest first."""
    sure = (each for each in found.symptoms if found.may_prove(each, 0.01, len(found.good)))
    return [each.lines(*found.sides) for each in sure]


def either(good, bad):
    return lambda is_bad, _: bad if is_bad else good


def letters(rng):
    return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=7))


def training(is_bad, rng, shift=0.0):
    return "".join(
        f"step {step} | loss {2 / step + shift * is_bad * (step > 20) + rng.gauss(0, 0.002):.4f}"
        f" | {rng.uniform(9, 10) * (1 + is_bad):.2f} it/s\n"
        for step in range(1, 41)
    )


def ranks(is_bad, rng, wrong=None):
    lines = [
        f"[rank {r}] step {s} sum {r * s + (is_bad and (r, s) == wrong)}\n" for r in range(4) for s in (1, 2)
    ]
    return "".join(rng.sample(lines, len(lines)))


def changed_at(array, index, value):
    copy = array.copy()
    copy[index] = value
    return copy


GRID = np.linspace(-1, 1, 600, dtype="float32").reshape(20, 30)

# Each pair is steady on its own side, so only its wording can say that it does not count.
INCIDENTAL = [
    ("took 120 ms", "took 2.5 s"),
    ("Elapsed: 59.1s", "Elapsed: 1m 3.2s"),
    ("real\t0m1.204s", "real\t0m2.011s"),
    ("step_time=0.31 loss=2.5", "step_time=0.93 loss=2.5"),
    (
        '{"latency_ms": 4.1, "tokens_per_second": 90, "n": 3}',
        '{"latency_ms": 9.9, "tokens_per_second": 41, "n": 3}',
    ),
    (
        "eval time = 912.1 ms / 64 runs (14.25 ms per token, 70.2 tokens per second)",
        "eval time = 1912.1 ms / 64 runs (29.87 ms per token, 33.4 tokens per second)",
    ),
    ("perf: 812.4 GFLOPS, 210 GB/s", "perf: 1.2 TFLOPS, 305 GB/s"),
    ("Peak memory: 1834 MiB", "Peak memory: 2.1 GiB"),
    ("max_memory_allocated: 19922944", "max_memory_allocated: 20971520"),
    ("free memory 17163091968 bytes", "free memory 17146314752 bytes"),
    ("M,N,rocblas-Gflops,us\n64,64,410.2,12.1", "M,N,rocblas-Gflops,us\n64,64,220.9,25.3"),
    (
        "| test | t/s |\n| --- | --- |\n| pp512 | 912.3 ± 2.1 |",
        "| test | t/s |\n| --- | --- |\n| pp512 | 301.7 ± 0.4 |",
    ),
    ("#  size  time  algbw\n  1024  15.2  0.07", "#  size  time  algbw\n  1024  45.9  0.02"),
    ("Sat Dec 26 10:17:45 UTC 2026", "Sun Jan  3 09:00:01 UTC 2027"),
    ("2026-12-26 10:17:45,120 INFO ready", "2026-12-27 00:00:01,999 INFO ready"),
    ("I1226 10:17:45.120394 4711 main.cc:88] ready", "I1227 11:00:00.000001 5000 main.cc:92] ready"),
    ("loaded /opt/rocm-5.4.0/lib/librocblas.so.0", "loaded /opt/rocm/core/lib/librocblas.so.4.1"),
    ("wrote out/run_a/model.pt", "wrote out/run_b/model.pt"),
    ("buffer at 0x1c2d000, stream 0x7f3a12345000", "buffer at 0x2aa0000, stream 0x7e0012345abc"),
    ("worker pid=4711 started", "worker pid=90210 started"),
    ("HIP runtime version: 50422801", "HIP runtime version: 60140093"),
    ("torch 2.1.0+rocm5.6 on ROCm 5.6", "torch 2.5.0a0+git1a2b3c on ROCm 6.2"),
    ("clang version 15.0.0 (roc-5.4 22465 d6f0fe8)", "AMD clang version 18.0.0git (roc-6.2 24292 26466ce)"),
    ("build: 3101 (a1b2c3d) with cc", "build: 4202 (ffe0d12) with clang"),
    ("version 5.4 sum=42", "version 6.1 sum=42"),
    ("Running on AMD Radeon Graphics (gfx90a)", "Running on AMD Instinct MI210 (gfx90a:sramecc+:xnack-)"),
    (
        "\r 50%|##  | 1/2 [00:01<00:01, 1it/s]\r100%|####| 2/2 [00:02<00:00, 1it/s]",
        "\r100%|####| 2/2 [00:00<00:00, 9it/s]",
    ),
    ("\x1b[32mok\x1b[0m", "ok"),
    (
        "hipRuntimeGetVersion: 50013601\nDriver: 3406.0 (HSA1.1,LC)",
        "hipRuntimeGetVersion: 60013601\nDriver: 3602.0 (HSA1.1,LC)",
    ),
    ("MIOpen 2017000", "MIOpen 3001000"),
    ("Speedup over CPU: 35.2x", "Speedup over CPU: 41.0x"),
    ("Time to first token: 0.3", "Time to first token: 0.9"),
    (
        "Function MBytes/sec Min (sec) Max\nCopy 450.1 0.12 0.13",
        "Function MBytes/sec Min (sec) Max\nCopy 495.2 0.11 0.12",
    ),
    ("#  size  time #wrong\n#  (B)  (us)\n  8  20.1  0", "#  size  time #wrong\n#  (B)  (us)\n  8  18.2  0"),
    ("a = 1\nb = 2", "b = 2\na = 1"),
    ("rank 0: 5\nrank 1: 7", "rank 1: 7\nrank 0: 5"),
    ("norm = 3.14159261", "norm = 3.14159268"),
    ("x = 1000000", "x = 1e+06"),
    ("tensor([0.5, 1.5, 2.5])", "tensor([0.50000001, 1.5,\n        2.5])"),
]

CHANGED = [
    ("out[0] = 1", "out[0] = 16777214"),
    ("x = 0", "x = 0.5"),
    ("x = 2.5", "x = -2.5"),
    ("norm = 3.1415", "norm = 3.1425"),
    ("checksum: 77c1", "checksum: 9f3a"),
    ("crc 0x9f3a77c1", "crc 0x9f3a77c2"),
    ("hash 0x8f14e45fceea167a", "hash 0xc9f0f895fb98ab91"),
    ('{"round": 20, "guard_ok": true}', '{"round": 20, "guard_ok": false}'),
    ("Verification: ✓", "Verification: ✗"),
    ("Paris is the capital", "GGGGGGGG"),
    ("Running on AMD Radeon RX 7900 XTX", "Running on cpu"),
    ("ROCm 5.4.0: sum = 42 in 3 ms", "ROCm 6.1.0: sum = 43 in 5 ms"),
    ("timestep 10: memory errors 0", "timestep 10: memory errors 7"),
    ("correct 10/10", "correct 7/10"),
    ("wrote 4096 bytes", "wrote 0 bytes"),
    ("decoded 12 frames", "decoded 11 frames"),
    ("release 5.4.0: 17", "release 6.1.0: 19"),
    ("eval/top1/all=0.71", "eval/top1/all=0.01"),
    ("result: 0x5be1770c12aa", "result: 0x7f3a9c21d4e0"),
    ("Name: gfx1031", "Name: gfx1030"),
    ("nonzero count: 16777216", "nonzero count: 16777152"),
    ("conversion: 3", "conversion: 4"),
    ("min 0 max 255", "min 0 max 0"),
    ("time 1.5 energy -3.25", "time 1.5 energy -3.75"),
    ("", "ValueError: invalid frame"),
    ("saved the picture", ""),
]

NOISE = {
    "a training log": training,
    "interleaved ranks": ranks,
    "ids and temporary names": lambda _, rng: (
        f"job {letters(rng)} in tmp{rng.getrandbits(32):x}: {rng.getrandbits(16):x}"
    ),
    "a figure without a label": lambda _, rng: f"{rng.randrange(90, 99)}",
    "coins": lambda _, rng: "".join(f"coin {n}: {rng.randrange(2)}\n" for n in range(300)),
    "a rare line": lambda _, rng: "retrying\n" * (rng.random() < 0.2) + "done",
    "a heartbeat": lambda is_bad, _: "waiting for 1 s\n" * (2 + 3 * is_bad),
    "a random array": lambda _, rng: {
        "a.npy": GRID + np.random.default_rng(rng.getrandbits(32)).normal(size=GRID.shape)
    },
    "an array's last digits": either({"a.npy": GRID}, {"a.npy": GRID + np.float32(1e-6)}),
    "an array's layout": either({"a.npy": GRID}, {"a.npy": np.asfortranarray(GRID)}),
    "NaN in both arrays": lambda *_: {"a.npy": changed_at(GRID, (0, 0), np.nan)},
    "a file that holds the time": lambda _, rng: {"a.bin": b"\0" + rng.randbytes(8)},
    "a file named by the time": lambda _, rng: {f"out-{rng.randrange(10**8, 10**9)}.bin": b"\0same"},
}

# What the likeliest symptom's bad side holds.
SYMPTOMS = {
    "a loss that goes its own way": (lambda *run: training(*run, shift=0.3), "loss 0.3"),
    "one step of one rank": (lambda *run: ranks(*run, wrong=(2, 1)), "[rank 2] step 1 sum 3"),
    "two elements that swap": (either("out[0] = 5\nout[1] = 7", "out[0] = 7\nout[1] = 5"), "out["),
    "a result beside a random id": (lambda bad, rng: f"job {letters(rng)}: got {7 + bad}", "got 8"),
    "garbage that never repeats": (lambda bad, rng: f"x = {rng.uniform(-1e9, 1e9) if bad else 1}", "x = "),
    "words that never repeat": (lambda bad, rng: f"answer: {letters(rng) if bad else 'Paris'}", "answer: "),
    "one round of many": (
        lambda bad, _: "".join(
            f'{{"round": {n}, "ok": {str(not bad or n != 7).lower()}}}\n' for n in range(20)
        ),
        '{"round": 7, "ok": false}',
    ),
    "a long tensor": (
        lambda bad, _: "w = " + np.array2string(changed_at(np.arange(400.0), 333, 333 - 9999 * bad)),
        "-9.666e+03",
    ),
    "a result before a notice": (
        either("sum 1\nalgorithm: a", "sum 2\nalgorithm: b\nWarning: failed to x"),
        "sum 2",
    ),
    "an error before a number": (either("sum 1", "RuntimeError: bad frame\nsum 2"), "RuntimeError"),
    "a jump before a drift": (either("loss 1.0\nnorm 5.000", "loss 9.0\nnorm 5.002"), "loss 9.0"),
    "a jump before a residual": (either("y 1\nerror 1e-7", "y 2\nerror 3e-7"), "y 2"),
    "a number before a warning's line of source": (
        either(
            "y 1",
            "y 2\nUserWarning: old\n  out = check(x, error)\nFailed to tune, using defaults\ntotal: new",
        ),
        "y 2",
    ),
    "one step of a log in JSON": (
        lambda bad, _: "".join(f'{{"step": {n}, "loss": {n + 5 * (bad and n == 2)}}}\n' for n in range(9)),
        '{"step": 2, "loss": 7}',
    ),
    "a collapse before a checksum": (
        either("accuracy 0.76\nsha256: 1a", "accuracy 0.41\nsha256: 2b"),
        "accuracy",
    ),
    "garbage before a file and a count": (
        either({"": "The sky is blue.\nnodes 9", "a": b"\0a"}, {"": "!!!!!!!!!\nnodes 12", "a": b"\0b"}),
        "!!!",
    ),
    "a column of numbers out of order": (either("1\n2\n3\n4", "1\n3\n2\n4"), "3"),
    "two fields of indented JSON that swap": (
        lambda bad, _: json.dumps({"a": {"acc": 0.25 + bad / 2}, "b": {"acc": 0.75 - bad / 2}}, indent=2),
        '"b" "acc": 0.25',
    ),
    "a shift that each step's noise hides": (
        lambda bad, rng: "".join(
            f"step {n} loss {(1 + bad / 5) * rng.uniform(0.8, 1.2):.4f}\n" for n in range(99)
        ),
        "mean 1.",
    ),
    "a probability before a denormal": (
        either({"a.npy": np.array([1e-22] * 9 + [1])}, {"a.npy": np.array([0] * 9 + [0.7])}),
        "[9] = 0.7",
    ),
    "garbage in place of sampled text": (
        lambda bad, rng: "!" * rng.randrange(8, 40) + "\nnodes 9" if bad else f"{letters(rng)}\nnodes 5",
        "!!!",
    ),
    "a result before a setting": (either("y 1\nusing 4 threads", "y 2\nusing 8 threads"), "y 2"),
    "more of one line": (
        either("found a cat\n", "found a cat\n" * 3),
        "3 \N{MULTIPLICATION SIGN} found a cat",
    ),
    "one element of an array": (
        either({"a.npy": GRID}, {"a.npy": changed_at(GRID, (3, 17), 0)}),
        "[3, 17] = 0.0",
    ),
    "NaN in an array": (either({"a.npy": GRID}, {"a.npy": changed_at(GRID, (1, 2), np.nan)}), "[1, 2] = nan"),
    "an array's shape": (either({"a.npy": GRID}, {"a.npy": GRID.T}), "(30, 20)"),
    "a file's bytes": (either({"a.png": b"\0one"}, {"a.png": b"\0two"}), "checksum"),
    "a line of a text file": (either({"r.csv": b"a,b\n1,2\n"}, {"r.csv": b"a,b\n1,3\n"}), "1,3"),
    "a pickle, which is never loaded": (
        either({"a.npy": np.array([{}], object)}, {"a.npy": np.array([[], 1], object)}),
        "checksum",
    ),
}


@pytest.mark.parametrize(("good", "bad"), INCIDENTAL)
def test_circumstances_do_not_count(tmp_path, good, bad):
    assert [each.line.text for each in compared(tmp_path, either(good, bad), runs=1).symptoms] == []


@pytest.mark.parametrize(("good", "bad"), CHANGED)
def test_a_changed_line_is_quoted_from_both_sides(tmp_path, good, bad):
    program = either(f"starting\n{good}\nthe end\n", f"starting\n{bad}\nthe end\n")
    assert proven(compared(tmp_path, program, runs=5)) == [(good, bad)]


@pytest.mark.parametrize("name", NOISE)
def test_what_varies_by_itself_does_not_count(tmp_path, name):
    assert proven(compared(tmp_path, NOISE[name])) == []


@pytest.mark.parametrize("name", SYMPTOMS)
def test_the_likeliest_symptom_comes_first(tmp_path, name):
    program, expected = SYMPTOMS[name]
    found = compared(tmp_path, program, runs=10)
    good, bad = proven(found)[0]
    assert expected in bad
    assert good != bad


@pytest.mark.parametrize(("tolerance", "counts"), [(1e-9, True), (1e-3, True), (0.01, False)])
def test_the_tolerance_is_relative(tmp_path, tolerance, counts):
    assert (
        bool(compared(tmp_path, either("x 2000", "x 2010"), tolerance=tolerance, runs=1).symptoms) == counts
    )


def test_a_pattern_names_lines_and_files(tmp_path):
    def program(is_bad, _):
        mark = b"\0%d" % is_bad
        return {"": f"sum {is_bad:d}\nother {is_bad:d}", "sum.bin": mark, "other.bin": mark}

    found = compared(tmp_path, program, named="sum", runs=1)
    assert {each.line.file or each.line.text for each in found.symptoms} == {"sum 0", "sum.bin"}


@pytest.mark.parametrize(
    ("good", "bad", "middle", "shows"),
    [
        ("x 1.0", "x 2.0", "x 1.01", False),
        ("x 1.0", "x 2.0", "x 1.9", True),
        ("x 1", "x 16777214", "x 0", True),
        ("error 1e-7", "error 0.5", "error 3e-7", False),
        ("t([0.0002, 0.78])", "t([0.0001, 0.91])", "t([0.0001, 0.78])", False),
        (
            "Answer: air scatters blue light more",
            "Answer: !!!!!!!!",
            "Answer: air scatters blue light most",
            False,
        ),
        ("Answer: air scatters blue light more", "Answer: !!!!!!!!", "Answer: GGGGGGGG", True),
        ("mean = 3.25", "mean = np.float32(9.25)", "mean = np.float32(3.25)", False),
        ("x 1", "x 2", "nothing of the kind", None),
        ("sum 77c1", "sum 9f3a", "sum 00ff", True),
        ("start\nParis", "start\nGGGG", "start\nthe the the", True),
        ("start\nsum 77c1", "start\nsum 9f3a", "start", None),
        ("start\nsum 77c1\ndone", "start\nsum 9f3a\ndone", "start\ngiving up", None),
        ("start\ndone", "start\nValueError\ndone", "start", None),
        ("start\nsaved\ndone", "start\ndone", "start\ndone", True),
        ("status ok", "status FAILED", "status ok now", False),
        ("direct: sum 42", "winograd: sum 99", "winograd: sum 42", False),
        ('{"ok": true}', '{"ok": false}', '{"ok": false, "new": 1}', True),
    ],
)
def test_a_release_that_matches_neither_end(tmp_path, good, bad, middle, shows):
    symptom = compared(tmp_path, either(good, bad), runs=1).symptoms[0]
    value, _ = symptom.measure(outputs(tmp_path, lambda *_: middle, False, 1)[0][0])
    assert (None if value is None else symptom.departure.includes(value)) is shows


def test_what_was_set_aside_is_listed_with_the_reason(tmp_path):
    def program(is_bad, rng):
        return f"HIP version {5 + is_bad}\nnorm 3.141592{is_bad:d}\ndraw {rng.random()}\nsame"

    assert [(each.bad[:14], each.why) for each in compared(tmp_path, program).set_aside] == [
        ("norm 3.1415921", "within the tolerance"),
        ("HIP version 6", "a time, a size, a path or a version"),
        (f"draw {random.Random('0 True 0').random()}"[:14], "varies from run to run"),
    ]


@pytest.mark.parametrize(("named", "counts"), [("memory", True), ("sum", False), (".*", False)])
def test_a_measurement_counts_only_if_the_pattern_spells_it_out(tmp_path, named, counts):
    program = either("sum 1, peak memory 100 MiB\ntook 1 s", "sum 1, peak memory 900 MiB\ntook 5 s")
    assert bool(compared(tmp_path, program, named=named, runs=1).symptoms) == counts


def test_a_steady_change_of_order_is_shown_and_not_hunted(tmp_path):
    found = compared(tmp_path, either("top\ntabby\nlynx", "top\nlynx\ntabby"), runs=2)
    assert (found.symptoms, found.set_aside) == (
        (),
        [("tabby", "lynx", "", "the same lines in another order")],
    )


def test_a_rare_line_outlasts_the_limit_on_a_long_log(tmp_path, monkeypatch):
    monkeypatch.setattr(printed_lines, "MOST_LINES", 100)
    steps = "".join(f"step {n}\n" for n in range(1000))
    found = compared(tmp_path, lambda is_bad, _: f"{steps}sum {is_bad:d}\n{steps}", runs=1)
    assert [each.lines(*found.sides) for each in found.symptoms] == [("sum 0", "sum 1")]
    assert [(len(each.lines), each.partial) for each in found.sides] == [(100, True)] * 2


def test_only_the_two_ends_of_a_huge_log_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(printed_lines, "SCANNED_BYTES", 100)
    (log := tmp_path / "log").write_text("first\n" + "pad\n" * 99 + "middle\n" + "pad\n" * 99 + "last\n")
    output = read_output(log)
    assert (output.words, output.partial) == ({"first", "pad", "last"}, True)


def random_program(seed, planted):
    """Make a program of noisy lines of many kinds. If `planted`, one number moves on the bad side."""
    design = random.Random(seed)
    noises = [
        lambda rng: 0,
        lambda rng: rng.gauss(0, 0.01),
        lambda rng: rng.randrange(2) / 100,
        lambda rng: (rng.random() < 0.1) / 50,
        lambda rng: rng.expovariate(200),
    ]
    rows = [
        (letters(design), design.uniform(1, 9), design.choice(noises)) for _ in range(design.randint(1, 12))
    ]
    moved = design.choice(rows)[0]

    def program(is_bad, rng):
        lines = [
            f"{label} {level * (1.5 if planted and is_bad and label == moved else 1) + noise(rng):.4f}"
            f" by {letters(rng)} in {rng.random() + is_bad:.2f} s\n"
            for label, level, noise in rows
        ]
        lines += ["retrying\n"] * (rng.random() < 0.3)
        return "".join(rng.sample(lines, len(lines)))

    return program, moved


def test_noise_alone_never_differs_and_a_planted_change_is_always_found(tmp_path):
    for seed in range(40):
        assert proven(compared(tmp_path, random_program(seed, False)[0], seed=seed)) == [], seed
        program, moved = random_program(seed, True)
        assert [bad.split()[0] for _, bad in proven(compared(tmp_path, program, seed=seed))] == [moved], seed
