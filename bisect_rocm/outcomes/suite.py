"""Reads what pytest, unittest, gtest and ctest say of their tests."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from bisect_rocm.outcomes.deferred import deferred
from bisect_rocm.outcomes.launchers import split_rank
from bisect_rocm.outcomes.message_rule import weightier
from bisect_rocm.outcomes.pattern import search
from bisect_rocm.outcomes.rules import load_rules

_LONGEST = 2000  # characters read of a line, which bounds the cost of every regex

_NODE = r"(?P<name>[^\s:]+::[^\s\[]+(?:\[.*?\](?=\s|$))?)"
_PYTEST_START = deferred(r"=+ test session starts =+$")
_PYTEST_SECTION = deferred(r"=+ (.+?) =+$")
_PYTEST_HEADING = deferred(r"_+ (?!_ )(?:ERROR at \w+ of )?(.+?) _+$")
_PYTEST_LISTED = deferred(
    r"(?:\[gw\d+\] (?:\[[ \d%/]+\] )?)?(?:FAILED|ERROR|SUBFAIL\S*(?: ?[(\[].*?[)\]])*) "
    rf"(?:\[[\d.]+s\] )?{_NODE}(?: - (?P<message>.*)|\s*$)"
)
_PYTEST_BEGUN = deferred(rf"{_NODE}(?: <- \S+)?(?: (?P<rest>.*)|$)")
_PYTEST_RESULT = deferred(
    r"(?:^|\s)(?:(FAILED|ERROR)|PASSED|SKIPPED|XFAIL|XPASS|RERUN)(?: \(.*\))?(?: +\[[ \d.%/s]+\])*\s*$"
)
_PYTEST_END = deferred(r"(?:=+ )?((?:\d+ [a-z ]+, )*\d+ [a-z ]+?) in [\d.]+ ?s(?:econds)?\b[ \d:()=]*$")
_PYTEST_STOPPED = deferred(r"!+ .*(?:stopping after|Interrupt|Exit).* !+$|INTERNALERROR>|xdist: max")
_UNCOLLECTED = deferred(r"_+ ERROR collecting |ERROR \S+\.py(?: - |$)|ERROR: .*\(unittest\.loader\.")
_CASE = r"(?P<method>\w+) \((?P<owner>[\w.<>]+)\)"
_UNITTEST_HEADING = deferred(rf"(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_CASE}(?P<subtest> [(\[].*)?$")
_UNITTEST_BEGUN = deferred(rf"{_CASE}(?: \.\.\. ?(?P<rest>.*)|$)")
_UNITTEST_RESULT = deferred(r"(?:^|\.\.\. )(?:(FAIL|ERROR)|ok|skipped .*|expected failure)$")
_UNITTEST_END = deferred(r"Ran (\d+) tests? in [\d.]+s$")
_EXCEPTION = deferred(r"(?:\w+\.)*\w*(?:Error|Exception|Failed)\b(?::|$)")
_GTEST = deferred(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]*[^\s,\d][^\s,]*)(.*)")
_GTEST_FAILURE = deferred(r"(?:\S+|unknown file): Failure$")
_GTEST_START = deferred(r"\[=+\] Running \d+ test")
_GTEST_END = deferred(r"\[=+\] \d+ tests? from \d+ test \w+ ran")
_CTEST_BEGUN = deferred(r" *Start +(\d+): (.+)")
_CTEST_RESULT = deferred(
    r" *(?:(?P<done>\d+)/(?P<all>\d+) )?Test +#(?P<number>\d+): (?P<name>.+?) \.*"
    r"(?: +Passed|\*\*\*(?P<how>.+?)|(?P<died>(?:Subprocess|Child) \w+)\*\*\*.*?) +[\d.]+ sec"
)
_CTEST_LISTED = deferred(r"\s+\d+ - (.+?) \(([A-Z][\w -]+)\)(?: +[\w -]+)?$")
_CTEST_END = deferred(r"\d+% tests passed(?:, (\d+) tests? failed)? out of (\d+)")


@dataclass
class FailedTest:
    """One test that failed or met an error."""

    name: str
    message: str = ""
    at: int = 0  # the number of a line that names it


@dataclass
class Suite:
    """What the test runners of one log reported."""

    failed: dict[str, FailedTest] = field(default_factory=dict)
    running: str = ""  # the test that had begun and not ended when the log did
    some_passed: bool = False
    ended: int = 0  # how many runners came to their summary
    cases: int = 0  # how many tests unittest ran
    cut_short: bool = False
    # The first and last lines of each stretch that speaks of failing tests, and not of the run.
    reports: list[tuple[int, int]] = field(default_factory=list)

    def fail(self, name: str, message: str, at: int) -> FailedTest:
        name = re.sub(r"\b0x[0-9a-f]{9,}", "0x", name)  # a parameter that is named by its address
        test = self.failed.setdefault(name, FailedTest(name, at=at))
        test.message = test.message or message
        return test


def read_suite(lines: Iterable[str]) -> Suite:
    """Find the failing tests of a log. Each rank, and each test of `ctest -V`, is read apart."""
    suite = Suite()
    ctest = _Ctest(suite)
    ranks: dict[str, tuple[_Gtest, _Pytest, _Unittest]] = {}
    at = 0
    for at, whole in _eventful(lines):
        rank, line = split_rank(whole[:_LONGEST].rstrip())
        if not line or ctest.read(rank, line, at):
            continue
        if rank not in ranks:
            ranks[rank] = (
                _Gtest(suite, ctest, rank),
                _Pytest(suite, ctest, rank),
                _Unittest(suite, ctest, rank),
            )
        for runner in ranks[rank]:
            if runner.read(line, at):
                break
    ctest.close(at)
    for runners in ranks.values():
        for runner in runners:
            runner.close()
    return suite


def _eventful(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Number the lines, but skip each silent gtest that passes after another. A suite may hold a million."""
    passed, held = False, None
    for at, line in enumerate(lines):
        if passed and held is None and line.startswith("[ RUN      ]"):
            held = at, line
            continue
        passed = line.startswith("[       OK ]")
        if not (held and passed):
            yield from [held, (at, line)] if held else [(at, line)]
        held = None
    if held:
        yield held


class _Runner:
    """One test runner's output on one rank."""

    def __init__(self, suite: Suite, ctest: "_Ctest", rank: str) -> None:
        self.suite, self._ctest, self._rank = suite, ctest, rank
        self.running = ""
        self.begun = False
        self.since = 0
        self.failures = 0
        self._in_ctest = False

    def read(self, line: str, at: int) -> bool:
        """Take a line, and say whether it was this runner's."""
        raise NotImplementedError

    def begin(self, name: str) -> None:
        self.running, self.begun = name, True
        outer = self._ctest.of(self._rank)
        outer.running, self._in_ctest = name, bool(outer.name)

    def leave(self) -> None:
        self.running = self._ctest.of(self._rank).running = ""

    def fail(self, name: str, message: str, at: int) -> FailedTest:
        self.failures += 1
        self.begun = True
        outer = self._ctest.of(self._rank)
        outer.explained = True
        return self.suite.fail(outer.qualified(name), message, at)

    def end(self, at: int) -> None:
        if self.failures:
            self.suite.reports.append((self.since, at))
        self.leave()
        self.suite.ended += 1
        self.begun, self.since, self.failures = False, at + 1, 0

    def close(self) -> None:
        self.suite.cut_short |= self.begun
        if self.running and not self._in_ctest:
            self.suite.running = self.suite.running or self.running


class _Gtest(_Runner):
    _said: list[str] | None = None  # the lines after the test's first "Failure"
    _worst = ""
    _summary = False
    _after_failure: frozenset[str] = frozenset()  # the marks since the first failure

    def read(self, line: str, at: int) -> bool:
        # A test's output without a newline runs on into the mark.
        if "[ " in line and (mark := _GTEST.search(line)):
            self._mark(mark[1], mark[2], at)
        elif line[0] == "[" and _GTEST_START.match(line):
            self.suite.cut_short |= self.begun
            self.begun, self._summary, self.failures = True, False, 0
        elif line[0] == "[" and _GTEST_END.match(line):
            self.suite.cut_short |= self._after_failure == {"SKIPPED"}  # --gtest_fail_fast
            self.since, self._summary, self._after_failure = at, True, frozenset()
            self.end(at)
        elif line.startswith("[  PASSED  ]"):
            self.suite.some_passed |= " 0 tests" not in line
        elif line.startswith("[  FAILED  ]") or line.endswith(("FAILED TEST", "FAILED TESTS")):
            self.suite.reports.append((at, at))
            self.suite.cut_short |= "SetUpTestSuite" in line
        elif self._said is None and line.endswith("Failure") and _GTEST_FAILURE.match(line):
            self._said, self.since = [], self.since if self.running else at
        elif self._said is not None and len(self._said) < 4:
            self._said.append(line.strip())
        else:
            self._worst = weightier(self._worst, line) if self.running else ""
            return False
        return True

    def _mark(self, word: str, name: str, at: int) -> None:
        if word == "RUN":
            self.suite.cut_short |= bool(self.running) and self.running != name
            self.since, self._summary = at, False
            self.begin(name)
        else:
            if self.failures and self.running:
                self._after_failure |= {word}
            if word == "FAILED" and "." in name:
                self.fail(name, weightier(" ".join(self._said or ()), self._worst), at)
                self.suite.reports.append((self.since if self.running or self._said is not None else at, at))
                self.begun = not self._summary
            self.suite.cut_short |= name.startswith("SetUpTest")
            self.suite.some_passed |= word == "OK"
            self.leave()
        self._said, self._worst = None, ""


class _Pytest(_Runner):
    def __init__(self, suite: Suite, ctest: "_Ctest", rank: str) -> None:
        super().__init__(suite, ctest, rank)
        self._in_reports = False
        self._report: FailedTest | None = None
        self._chained = True
        self._captured = False  # the report has come to what the test printed
        self._from_start = False  # the log was not cut to its last lines
        self._all_ran = False
        self._last = 0  # the last line of a report
        self._reports: list[FailedTest] = []  # under their headings, which lack the file's name
        self._listed: dict[str, FailedTest] = {}

    def read(self, line: str, at: int) -> bool:
        self._from_start |= line.endswith("%]") or line.startswith("collected ")
        self._all_ran |= line.endswith("[100%]") or "= short test summary info =" in line
        if " in " in line and (end := _PYTEST_END.match(line)) and re.search("passed|failed|error", end[1]):
            self._end(end[1], at)
        elif line[0] == "=" and (section := _PYTEST_SECTION.match(line)):
            self._in_reports, self._report = section[1] in ("FAILURES", "ERRORS"), None
            if _PYTEST_START.match(line):
                self.close()
                self.begun, self.since, self._all_ran = True, at, False
        elif line[0] in "!Ix_E" and (_PYTEST_STOPPED.match(line) or _UNCOLLECTED.match(line)):
            self.suite.cut_short, self._report = True, None
        elif self._in_reports and line[0] == "_" and (heading := _PYTEST_HEADING.match(line)):
            self._report, self._chained, self._captured = FailedTest(heading[1], at=at), True, False
            if not heading[1].endswith(".py"):  # xdist's heading for a worker that crashed
                self._reports.append(self._report)
        elif "::" in line and (listed := _PYTEST_LISTED.match(line)):
            self._list(listed["name"], listed["message"] or "", at)
        elif self._report:
            self._note(self._report, line)
        else:
            return self._progress(line, at)
        self._last = at
        return True

    def _progress(self, line: str, at: int) -> bool:
        begun = _PYTEST_BEGUN.match(line) if ".py::" in line else None
        if begun and (self.begun or _PYTEST_RESULT.search(line)):
            self.begin(begun["name"])
        if self.running and (result := _PYTEST_RESULT.search(line)):
            if result[1]:
                self._list(self.running, "", at)
                self._last = at
            self.leave()
        return bool(begun)

    def _list(self, name: str, message: str, at: int) -> None:
        test = self._listed.setdefault(name, FailedTest(name, at=at))
        test.message = test.message or message

    def _note(self, report: FailedTest, line: str) -> None:
        """Keep the first line of the last exception, since the summary cuts it to the terminal's width."""
        if not self._captured and line.startswith(
            ("During handling of the above", "The above exception was")
        ):
            self._chained = True
        elif line.startswith("---") and " Captured " in line:
            self._chained, self._captured = False, True
        elif self._captured:
            report.message = weightier(report.message, line)
        elif self._chained and (line.startswith("E  ") or _EXCEPTION.match(line)):
            report.message, self._chained = line.removeprefix("E ").strip(), False

    def _name_reports(self) -> int:
        headed = defaultdict(list)
        for report in self._reports:
            headed[report.name].append(report)
        for test in self._listed.values():
            path, bracket, parameters = test.name.partition("::")[2].partition("[")
            heading = path.replace("::", ".") + bracket + parameters
            reports = headed.get(heading)
            self.fail(test.name, (reports.pop(0).message if reports else "") or test.message, test.at)
        listed = {name.partition("::")[2].replace("::", ".").partition(" ")[0] for name in self._listed}
        for heading, reports in headed.items():
            if reports and heading.partition(" ")[0] not in listed:
                self.fail(heading, reports[0].message, reports[0].at)
        named = max(len(self._reports), len(self._listed))
        self._reports, self._listed, self._in_reports, self._report = [], {}, False, None
        return named

    def _end(self, counts: str, at: int) -> None:
        failed = sum(map(int, re.findall(r"(\d+) failed", counts)))
        errors = sum(map(int, re.findall(r"(\d+) error", counts)))
        self.suite.some_passed |= "passed" in counts
        # One test can both fail and meet an error in its teardown.
        missed = self._name_reports() < max(failed, errors)
        self.suite.cut_short |= missed and not (self._from_start and self.failures)
        self.end(at)

    def close(self) -> None:
        if self._name_reports():
            if self._all_ran:  # -qq prints no counts
                self.end(self._last)
            else:
                self.suite.reports.append((self.since, self._last))
        super().close()


class _Unittest(_Runner):
    _report: FailedTest | None = None
    _raising = False
    _ended = False

    def read(self, line: str, at: int) -> bool:
        if line[0] in "FEU" and "unittest.loader" not in line and (heading := _UNITTEST_HEADING.match(line)):
            self._report = self.fail(_case_name(heading) + (heading["subtest"] or ""), "", at)
            self.suite.cut_short |= heading["method"] in ("setUpClass", "setUpModule")
        elif line[0] == "R" and (end := _UNITTEST_END.match(line)):
            self.suite.cases += int(end[1])
            self.suite.some_passed |= int(end[1]) > self.failures
            self._report, self._ended = None, bool(self.failures)
            self.end(at)
        elif self._ended and line.startswith("FAILED ("):
            self.suite.reports.append((at, at))
        elif self._report:
            if line.startswith("Traceback "):
                self._raising = True
            elif line[0] != " " and (self._raising or not self._report.message) and _EXCEPTION.match(line):
                self._report.message, self._raising = line, False
        else:
            if line.startswith("test") and (begun := _UNITTEST_BEGUN.match(line)):
                self.begin(_case_name(begun))
            if self.running and _UNITTEST_RESULT.search(line):
                self.leave()
            return False
        return True


def _case_name(case: re.Match[str]) -> str:
    """Name a case alike under every Python: since 3.11 the brackets hold the method too."""
    owner = case["owner"].removeprefix("__main__.").removesuffix(f".{case['method']}")
    return f"{owner}.{case['method']}"


@dataclass
class _Program:
    """One test of ctest, which may run many tests of its own."""

    name: str = ""
    since: int = 0
    how: str = ""  # ctest's word for its failure
    said: str = ""  # its last complaint
    worst: str = ""
    running: str = ""
    explained: bool = False  # some test inside it failed

    def qualified(self, inner: str) -> str:
        return f"{self.name}: {inner}" if self.name and self.name != inner else inner


class _Ctest:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._programs: dict[str, _Program] = {}  # by number, which -V puts before each line
        self._shown = _Program()  # the one whose output follows its result, under --output-on-failure
        self._judged: set[str] = set()
        self._left = 0
        self._listing = False

    def of(self, rank: str) -> _Program:
        return self._programs.get(rank, self._shown)

    def read(self, rank: str, line: str, at: int) -> bool:
        if "Start " in line and (begun := _CTEST_BEGUN.match(line)):
            self._judge(at - 1)
            self._programs[begun[1]] = _Program(begun[2], at)
        elif " Test " in line and (result := _CTEST_RESULT.match(line)):
            self._result(result, at)
        elif "% tests" in line and (end := _CTEST_END.match(line)):
            self._judge(at - 1)
            self._suite.reports.append((at, at))
            self._suite.ended += 1
            self._suite.some_passed |= int(end[1] or 0) < int(end[2])
            self._suite.cut_short |= self._left > 0
            self._programs, self._left = {}, 0
        elif line.startswith("The following tests "):
            self._listing = "FAILED" in line
            self._suite.reports.append((at, at))
        elif self._listing and (listed := _CTEST_LISTED.match(line)):
            self._suite.reports.append((at, at))
            if listed[1] not in self._judged:
                self._suite.fail(listed[1], line.strip(), at)
        else:
            program = self.of(rank)
            if program.name:
                program.worst = weightier(program.worst, line)
                program.said = line.strip() if search(load_rules().fatal, line) else program.said
            return False
        return True

    def _result(self, result: re.Match[str], at: int) -> None:
        self._judge(at - 1)
        program = self._programs.pop(result["number"], None) or _Program(result["name"], at)
        program.how = result["how"] or result["died"] or ""
        if result["all"]:
            self._left = int(result["all"]) - int(result["done"])
        if not program.how:
            self._suite.failed.pop(program.name, None)  # under --repeat, the last try counts
        elif not program.how.startswith(("Skipped", "Not Run (Disabled)")):
            self._shown = program

    def _judge(self, at: int) -> None:
        """Name the program whose output has now ended, unless the tests inside it say why it failed."""
        program, self._shown = self._shown, _Program()
        if not program.name:
            return
        self._judged.add(program.name)
        self._suite.reports.append((program.since, at))
        plain = program.how.startswith("Failed")
        if program.running or not (program.explained and plain):
            name = program.qualified(program.running) if program.running else program.name
            said = "" if program.explained else program.worst or program.said
            message = said if plain and said else f"{said} ***{program.how}".lstrip()
            self._suite.fail(name, message, at)

    def close(self, at: int) -> None:
        self._judge(at)
        self._suite.cut_short |= bool(self._left or self._programs)
        for program in self._programs.values():
            self._suite.running = program.qualified(program.running) if program.running else program.name
