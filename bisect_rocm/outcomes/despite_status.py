"""Finds the signs that a run failed, although it exited 0."""

from collections.abc import Sequence
from dataclasses import replace

from bisect_rocm.outcomes.baseline import Baseline
from bisect_rocm.outcomes.deferred import deferred
from bisect_rocm.outcomes.launchers import footer_lines, split_rank
from bisect_rocm.outcomes.measured_error import WORSE, measure
from bisect_rocm.outcomes.pattern import search
from bisect_rocm.outcomes.rules import Rule, load_rules
from bisect_rocm.outcomes.scan import TABLES, Hit, Scan
from bisect_rocm.outcomes.signature import shape_of
from bisect_rocm.outcomes.tables import statements

_RECOVERY = 2  # lines before and after an error in which a program may say that it goes on
_EXCEPTION = deferred(r"(?:\w+\.)*\w*(?:Error|Exception)\b")


def signs_of_failure(found: Scan, baseline: Baseline) -> dict[str, list[Hit]]:
    """Return, for each rule, the lines that the good end does not print and the program did not overcome."""
    signs: dict[str, list[Hit]] = {}
    for rule in load_rules().by_id.values():
        if rule.despite_status and not baseline.is_own:
            # By the good end's own signs, and not its lines: "0 failed" has the shape of "3 failed".
            for kind, hit in found.hits.get(rule.id, {}).items():
                if kind not in baseline.scan.hits.get(rule.id, ()) and not _was_overcome(
                    rule, hit, found.tail
                ):
                    signs.setdefault(rule.id, []).append(hit)
    # Numbers speak only for a program that gives no other sign.
    measured = [hit for hit in signs.pop("measured-error", ()) if _is_far_worse(hit, baseline)]
    return signs or ({"measured-error": measured} if measured else {})


def _is_far_worse(hit: Hit, baseline: Baseline) -> bool:
    """Say whether an error dwarfs those that the good end prints in its place, and has not just crept up."""
    shape, patterns = shape_of(hit.line), load_rules().by_id["measured-error"].patterns
    end = baseline.scan.tail[-TABLES:]
    alike = {line for line in (*end, baseline.lines.get(shape, "")) if shape_of(line) == shape}
    # A row of a table means something only under its heading.
    alike |= {text for _, index, text in statements(end) if end[index] in alike}
    usual = [measure(each) for line in alike for pattern in patterns for each in pattern.matches(line)]
    return hit.match is not None and measure(hit.match) > WORSE * max(usual, default=0)


def until_death(found: Scan, baseline: Baseline, signs: dict[str, list[Hit]]) -> Scan | None:
    """Return the log up to where its program died, if a pipe, a script or a launcher lost the status."""
    tail = found.tail
    if reports := signs.get("failed-child"):
        last = max((index for index, line in enumerate(tail) if reports[-1].line in line), default=-1)
        return replace(found, tail=tail[: max({last, *footer_lines(tail)}) + 1])
    raised = _last_exception(tail)
    return found if raised and not baseline.is_own and not baseline.prints(raised) else None


def _was_overcome(rule: Rule, hit: Hit, tail: Sequence[str]) -> bool:
    """Say whether the program expected this failure, went round it, or declared success after it."""
    rules = load_rules()
    index = next((index for index in reversed(range(len(tail))) if hit.line in tail[index]), None)
    later = tail if index is None else tail[index + 1 :]
    if any(search(rules.all_passed, line) for line in later[-20:]):
        return True
    if rule.id != "failed-child" and index in footer_lines(tail):
        return True  # the launcher's words, which stand for the program's
    if rule.id == "verdict":
        return False
    around = hit.excerpt if index is None else [*_introduction(tail, index), *later[:_RECOVERY]]
    return any(search(rules.recovery, line) for line in around)


def _last_exception(tail: Sequence[str]) -> str:
    """Return the exception whose traceback ends the log, unless the program said that it goes on."""
    for index in range(max(1, len(tail) - _RECOVERY), len(tail)):
        named = "Error" in tail[index] or "Exception" in tail[index]
        if (
            named
            and _EXCEPTION.match(split_rank(tail[index])[1])
            and split_rank(tail[index - 1])[1].startswith("  ")
        ):
            around = [*_introduction(tail, index), *tail[index:]]
            return "" if any(search(load_rules().recovery, line) for line in around) else tail[index]
    return ""


def _introduction(tail: Sequence[str], index: int) -> Sequence[str]:
    """Return the line before an error, or before the traceback that leads to it."""
    top = index
    while top > 0 and split_rank(tail[top - 1])[1].startswith(("  ", "Traceback ")):
        top -= 1
    return tail[max(0, top - 1) : top]
