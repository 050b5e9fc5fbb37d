"""Under a test runner, a failure is the set of failing tests. pytest and unittest are the real ones."""

import os
import subprocess
import sys

import pytest

from bisect_rocm.outcomes import Outcome, classify, is_among, same_failure
from bisect_rocm.outcomes.failing_tests import MOST_TESTS

PYTEST = """
import os, pytest
@pytest.fixture
def broken(): raise ImportError("no foo")
def test_fine(): print("fine")
def test_nan():
    print("loss: nan")
    assert float("nan") < 1
@pytest.mark.parametrize("n", ["a - b", "1.5"])
def test_big(n): raise RuntimeError("HIP out of memory")
def test_setup(broken): pass
class TestGemm:
    def test_close(self):
        if False: pytest.skip("No HIP GPUs are available")
        raise AssertionError("Tensor-likes are not close!\\n\\nMismatched: 3")
@pytest.mark.xfail
def test_known(): assert 0
def test_last():
    if "CRASH" in os.environ: os.kill(os.getpid(), 11)
"""
FAILING = {
    "test_nan": "nan",
    "test_big[a - b]": "oom",
    "test_big[1.5]": "oom",
    "test_setup": "error",
    "TestGemm::test_close": "error",
}
UNITTEST = """
import os, unittest
class T(unittest.TestCase):
    def test_a(self): pass
    def test_b(self):
        "A docstring."
        print("loss: nan", flush=True)
        self.assertEqual(1, 2)
    def test_c(self): import nofoo
    def test_d(self):
        for i in (1, 2):
            with self.subTest(i=i): self.assertEqual(i, 1)
    def test_e(self):
        if "CRASH" in os.environ: os.kill(os.getpid(), 11)
unittest.main()
"""
GTEST = """[==========] Running 3 tests from 2 test suites.
[ RUN      ] A.fine
[       OK ] A.fine (0 ms)
[ RUN      ] A.throws
unknown file: Failure
C++ exception with description "out of memory" thrown in the test body.
[  FAILED  ] A.throws (5 ms)
[ RUN      ] _/P.gemm/f16_1
"""
GTEST_END = """g.cc:7: Failure
The difference between x and 1 is nan, which exceeds 0.1, where
[  FAILED  ] _/P.gemm/f16_1, where GetParam() = 2 (0 ms)
[==========] 3 tests from 2 test suites ran. (5 ms total)
[  PASSED  ] 1 test.
[  FAILED  ] 2 tests, listed below:
[  FAILED  ] A.throws
[  FAILED  ] _/P.gemm/f16_1, where GetParam() = 2

 2 FAILED TESTS
"""
CTEST = """Test project /b
    Start 1: blas
{before}1/3 Test #1: blas .............................***{how}    0.02 sec
{after}    Start 2: fine
2/3 Test #2: fine .............................   Passed    0.01 sec
    Start 3: slow
3/3 Test #3: slow .............................***Timeout   1.03 sec

33% tests passed, 2 tests failed out of 3

The following tests FAILED:
\t  1 - blas (Failed)
\t  3 - slow (Timeout)
Errors while running CTest
"""


@pytest.fixture
def read(tmp_path):
    def read(text, exit_code=1, good=None, **options):
        (tmp_path / "run.log").write_text(text)
        (tmp_path / "good.log").write_text(good or "")
        baseline = good and tmp_path / "good.log"
        return classify(tmp_path / "run.log", exit_code=exit_code, baseline=baseline, **options)

    return read


@pytest.fixture
def python(tmp_path):
    def python(source, *arguments, **env):
        (tmp_path / "test_x.py").write_text(source)
        env = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **env}
        ran = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return ran.stdout, ran.returncode

    return python


def classes(outcome):
    return {failure.test: failure.name for failure in outcome.failures}


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


@pytest.mark.parametrize(
    "flags",
    ["", "-qq -s", "-v -s --color=yes --tb=short", "-v -rN --tb=native", "-p xdist.plugin -n1 -v -rA"],
)
def test_pytest_gives_each_failing_test_and_nothing_else(python, read, flags):
    text, code = python(PYTEST, "-m", "pytest", *flags.split())
    for log in (text, prefixed("[1,0]<stdout>:", text), text + "a line after\n" * 3000):
        outcome = read(log, code)
        assert classes(outcome) == {f"test_x.py::{name}": kind for name, kind in FAILING.items()}
        assert outcome.finished
        assert "AssertionError: Tensor-likes are not close!" in [each.line for each in outcome.failures]
        assert outcome.excerpt and not any(each.excerpt or each.hint for each in outcome.also)


@pytest.mark.parametrize(
    ("flags", "tests", "finished"),
    [
        ("-q -rN", {name.replace("::", ".") for name in FAILING}, True),
        ("-x", {"test_x.py::test_nan"}, False),
        ("-rN --tb=no", {""}, False),
    ],
)
def test_pytest_that_says_less(python, read, flags, tests, finished):
    outcome = read(*python(PYTEST, "-m", "pytest", *flags.split()))
    assert (set(classes(outcome)), outcome.finished) == (tests, finished)


@pytest.mark.parametrize("source", ["import nofoo", "def test_a(): import nofoo"])
def test_a_suite_that_could_import_nothing_tested_nothing(python, read, source):
    assert read(*python(source, "-m", "pytest")).name == "environment"


@pytest.mark.parametrize(
    ("source", "arguments", "place"),
    [
        (PYTEST, "-m pytest -v", "in test_x.py::test_last"),
        (PYTEST, "-m pytest -q", "in test_last"),
        (UNITTEST, "test_x.py -v", "in T.test_e"),
    ],
    ids=["pytest -v", "pytest -q", "unittest"],
)
def test_a_crash_is_placed_in_its_test(python, read, source, arguments, place):
    outcome = read(*python(source, *arguments.split(), CRASH="1"))
    assert (outcome.name, outcome.place, outcome.finished) == ("segfault", place, False)


@pytest.mark.parametrize("flags", ["", "-v"])
def test_unittest(python, read, flags):
    text, code = python(UNITTEST, "test_x.py", *flags.split())
    for log in (text, text.replace(".test_b)", ")"), prefixed("0: ", text)):
        outcome = read(log, code)
        assert classes(outcome) == {"T.test_b": "error", "T.test_c": "error", "T.test_d (i=2)": "error"}
        assert outcome.finished


def test_the_good_end_shows_which_tests_never_ran(python, read):
    assert not read(*python(UNITTEST, "test_x.py", "-f"), good="Ran 5 tests in 0.1s\n\nOK\n").finished
    passed = "[==========] 3 tests from 2 test suites ran. (5 ms total)\n"
    assert read(GTEST + GTEST_END, good=passed).finished
    assert not read(GTEST + GTEST_END, good=passed * 2).finished


@pytest.mark.parametrize("prefix", ["", "[1,3]<stdout>:", " 3: ", "[3] "])
@pytest.mark.parametrize("exit_code", [0, 1])
def test_gtest(read, prefix, exit_code):
    outcome = read(prefixed(prefix, GTEST + GTEST_END), exit_code)
    assert (classes(outcome), outcome.finished) == ({"A.throws": "oom", "_/P.gemm/f16_1": "nan"}, True)


def test_gtest_that_skips_all_after_a_failure_stopped_at_it(read):
    skipped = "[  SKIPPED ] _/P.gemm/f16_1 (0 ms)\n[==========] 3 tests from 2 test suites ran.\n"
    assert not read(GTEST + skipped).finished


def test_gtest_that_crashes_or_hangs(read):
    for outcome in (read(GTEST, 139), read(GTEST, 137, timed_out=True), read(GTEST, 3)):
        assert not outcome.finished
        assert {(each.test, each.place) for each in outcome.failures} == {
            ("A.throws", ""),
            ("", "in _/P.gemm/f16_1"),
        }


INSIDE = {"blas: A.throws": "oom", "blas: _/P.gemm/f16_1": "nan"}


@pytest.mark.parametrize(
    ("before", "how", "after", "tests", "finished"),
    [
        ("", "Failed", "", {"blas": "error"}, True),
        ("", "Failed", "ImportError: no foo\n", {"blas": "error"}, True),
        ("", "Exception: Child aborted", "HW Exception, reason :GPU Hang\nfatal\n", {"blas": "hang"}, True),
        ("", "Failed", "loss: nan\nwrong sum\n", {"blas": "nan"}, True),
        ("", "Exception: SegFault", "", {"blas": "segfault"}, True),
        ("", "Failed", GTEST + GTEST_END, INSIDE, True),
        (prefixed("1: ", GTEST + GTEST_END), "Failed", "", INSIDE, True),
        ("", "Exception: SegFault", GTEST, {**INSIDE, "blas: _/P.gemm/f16_1": "segfault"}, False),
    ],
)
def test_ctest(read, before, how, after, tests, finished):
    outcome = read(CTEST.format(before=before, how=how, after=after), 8)
    assert (classes(outcome), outcome.finished) == ({**tests, "slow": "hang"}, finished)


def test_a_gtest_that_ctest_runs_alone_keeps_its_name(read):
    log = CTEST.format(before=prefixed("1: ", GTEST + GTEST_END), how="Failed", after="")
    assert "A.throws" in classes(read(log.replace("blas", "A.throws"), 8))


def test_a_list_that_is_cut_is_not_finished(read):
    def log(count):
        listed = "".join(f"FAILED t.py::test_a[{n}] - assert 0\n" for n in range(count))
        return f"{listed}{count} failed in 9.1s\n"

    assert read(log(MOST_TESTS)).finished
    assert not read(log(MOST_TESTS + 1)).finished
    assert not read(log(20).split("\n", 10)[-1]).finished


def test_a_test_is_not_taken_for_the_runs_own_failure(read):
    failing = read("FAILED t.py::test_a - assert nan < 1\n1 failed in 1s\n")
    assert failing.name == "nan"
    assert not is_among(failing, [read("grad_norm: nan", 0)])


def test_a_journal_that_names_no_tests_still_matches(read):
    stored = Outcome("error", "ValueError: off by N", rule="exception")
    assert same_failure(stored, read("FAILED t.py::test_a - ValueError: off by 3\n1 failed in 1s\n"))
    assert not same_failure(stored, read("FAILED t.py::test_a - KeyError: 3\n1 failed in 1s\n"))
    ctest = read(CTEST.format(before="", how="Failed", after=""), 8)
    assert same_failure(Outcome("error", "- blas (Failed)", rule="exit-status"), ctest)
    assert not same_failure(Outcome("error", "- fft (Failed)", rule="exit-status"), ctest)
