"""Weighs the exit status against what the log shows. docs/outcomes.md gives the order."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.outcomes.baseline import Baseline
from bisect_rocm.outcomes.deciding_line import DecidingLines
from bisect_rocm.outcomes.despite_status import signs_of_failure, until_death
from bisect_rocm.outcomes.failing_tests import failing_tests, outside_reports, ran_every_test
from bisect_rocm.outcomes.outcome import Outcome, means_no_gpu_code
from bisect_rocm.outcomes.pattern import search
from bisect_rocm.outcomes.reader import read_lines
from bisect_rocm.outcomes.rules import load_rules
from bisect_rocm.outcomes.scan import Hit, scan, scan_blocks
from bisect_rocm.outcomes.suite import Suite, read_suite


def check_patterns(patterns: Sequence[str]) -> None:
    """Raise UsageError unless each pattern is a regular expression."""
    for pattern in patterns:
        if not pattern:
            raise UsageError("A pattern is empty, so it would match every line. Give the text to look for.")
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(
                f"The pattern '{pattern}' is not a regular expression: {error}. "
                "Put a backslash before any of ( ) [ ] { } * + ? that is meant literally."
            ) from error


def classify(
    log: Path,
    *,
    exit_code: int | None,
    timed_out: bool = False,
    oom_killed: bool | None = None,
    bad_patterns: Sequence[str] = (),
    good_patterns: Sequence[str] = (),
    baseline: Path | None = None,
    building: bool = False,
) -> Outcome:
    """Work out the outcome of one run.

    `exit_code` is 128+N or -N for signal N, and None if unknown. `oom_killed` is None when there is no engine
    to ask. `baseline` is a log of the good end that passed, or `log` itself for a run of the good end.
    `building` marks the log of a build step.
    """
    patterns = [*bad_patterns, *good_patterns]
    check_patterns(patterns)
    if exit_code is not None and exit_code < 0:
        exit_code = 128 - exit_code
    found = scan(log, [re.compile(pattern) for pattern in patterns])
    if building or (exit_code == 125 and not timed_out):
        seen = DecidingLines(found, exit_code, Baseline(None, log))
        return (
            seen.stated("skip")
            if exit_code == 125 and not timed_out
            else _build_step(seen, timed_out, oom_killed)
        )

    # A run can stand as its own baseline only if it went to the end.
    good = Baseline(None if baseline == log and (exit_code or timed_out) else baseline, log)
    has_tests = found.test_failed or (found.test_begun and (exit_code != 0 or timed_out))
    suite = read_suite(read_lines(log)) if has_tests else Suite()
    tests = failing_tests(suite, log)
    seen = whole = DecidingLines(found, exit_code, good, suite.running)
    signs = {}
    if tests:
        # The tests account for the exit status, unless something stopped their runner.
        status = exit_code if whole.was_stopped or suite.running else 0
        whole = DecidingLines(found, status, good, suite.running)
        seen = DecidingLines(
            scan_blocks(lambda: outside_reports(read_lines(log), suite)), status, good, suite.running
        )
    else:
        signs = signs_of_failure(found, good)
        if not exit_code and (died := until_death(found, good, signs)):
            seen = whole = DecidingLines(died, 1, good)

    ending = (
        (None if any(test.name == "gpu_fault" for test in tests) else whole.find("gpu_fault"))
        or _stopped(seen, timed_out, oom_killed)
        or whole.find("no_gpu")
        or seen.find("oom")
        or _crash(seen)
        or _killed(seen, oom_killed)
        or seen.find("build_error")
        or seen.find("environment")
    )
    new_nans, usual_nans = seen.nans()
    others = [*tests, *new_nans, *_matched(whole, bad_patterns)]
    errors: list[Outcome] = []
    # A child that crashes on the good end too is not what ended this run.
    outlived = ending is None or (good.prints(ending.line) and not seen.was_stopped and not timed_out)
    if outlived and (suite.running or not tests):
        errors = _errors(seen, signs, exit_code)
        if not errors or all(good.prints(error.line) for error in errors):
            errors += _unmet(whole, good_patterns)
    errors = [error for error in errors if not any(error.line == each.line != "" for each in others)]
    failures = [*filter(None, [ending]), *others, *errors, *usual_nans]
    if not failures:
        return seen.stated("pass")
    return replace(failures[0], also=tuple(failures[1:]), finished=ran_every_test(suite, good))


def _matched(seen: DecidingLines, bad_patterns: Sequence[str]) -> list[Outcome]:
    hits = seen.scan.user
    return [seen.outcome("bad-pattern", hits[p], f"output matches {p}") for p in bad_patterns if p in hits]


def _build_step(seen: DecidingLines, timed_out: bool, oom_killed: bool | None) -> Outcome:
    if seen.exit_code == 0 and not timed_out:
        return seen.stated("pass")
    if stopped := _stopped(seen, timed_out, oom_killed) or seen.find("oom") or _killed(seen, oom_killed):
        return stopped
    cause = seen.find("build_error") or seen.find("environment")
    if cause is None and seen.exit_code is None:
        return seen.stated("pass")
    return replace(cause or seen.last_words("build-failed"), name="build_error")


def _stopped(seen: DecidingLines, timed_out: bool, oom_killed: bool | None) -> Outcome | None:
    # The engine also reports a child's death, which a run that exits 0 has survived.
    if oom_killed and seen.exit_code != 0:
        return seen.stated("oom-killed")
    return seen.find("hang") or (seen.stated("timeout") if timed_out else None)


def _killed(seen: DecidingLines, oom_killed: bool | None) -> Outcome | None:
    if seen.exit_code == 137 and oom_killed is None:
        return seen.stated("sigkill")
    return seen.killed_child() if oom_killed is None else None


def _crash(seen: DecidingLines) -> Outcome | None:
    """Find a crash. The signal names the outcome, and the message before it names the bug."""
    crash = (
        seen.by_status("segfault") or seen.by_status("abort") or seen.find("segfault") or seen.find("abort")
    )
    if crash is None or (seen.find("build_error") and not seen.was_stopped):
        return None  # a compiler that crashes is a build error
    error = seen.find("error")
    if error and means_no_gpu_code(error):
        return replace(error, name=crash.name)
    if crash.name == "segfault":
        return seen.placed(crash)
    message = seen.find("abort")
    if message is None or message.signature == "Aborted":
        message = seen.last_words("sigabrt")
    return seen.placed(message) if message.signature == "Aborted" else message


def _errors(seen: DecidingLines, signs: dict[str, list[Hit]], exit_code: int | None) -> list[Outcome]:
    """List the error that ended a run, or else each failed check, and last those that the good end fails."""
    new, usual = seen.verdicts()
    error = seen.find("error", at_end=not new)
    if error and error.rule != "wrong-result":
        return [seen.raised(error), *usual]
    printed = [
        seen.printed(rule, hit) for rule, hits in signs.items() for hit in hits if rule != "failed-child"
    ]
    checks = [*new, *(each for each in printed if each.rule == "verdict")]
    named = [each for each in checks if not _is_tally(each)]
    if new:
        return [*(named if named and any(map(_is_tally, new)) else new), *usual]
    if named:
        printed = [each for each in printed if not _is_tally(each)]
    if not seen.exit_code:
        return [*(printed or filter(None, [seen.gave_up()])), *usual]
    last = seen.last_words("exit-status")
    if named and (_is_tally(last) or (named[1:] and any(each.line == last.line for each in named))):
        return [*named, *usual]
    if last.line:
        return [last, *usual]
    if exit_code:
        return [*([each for each in printed if each.rule == "verdict"] or [last]), *usual]
    return [
        *(printed or [seen.outcome("failed-child", hit) for hit in signs.get("failed-child", ())][:1]),
        *usual,
    ]


def _is_tally(failure: Outcome) -> bool:
    return bool(search(load_rules().tally, failure.line))


def _unmet(seen: DecidingLines, good_patterns: Sequence[str]) -> list[Outcome]:
    unmet = [pattern for pattern in good_patterns if pattern not in seen.scan.user]
    return [seen.stated("good-pattern", f"output lacks {pattern}") for pattern in unmet[:1]]
