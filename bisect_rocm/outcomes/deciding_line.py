"""Picks, for one outcome, the line of a log that best shows it."""

import re
from bisect import bisect_right
from dataclasses import replace
from functools import cached_property
from itertools import islice

from bisect_rocm.outcomes.baseline import Baseline
from bisect_rocm.outcomes.child_status import KILLED, child_status
from bisect_rocm.outcomes.deferred import deferred
from bisect_rocm.outcomes.launchers import footer_lines, split_rank
from bisect_rocm.outcomes.message_rule import rule_of
from bisect_rocm.outcomes.outcome import Outcome, means_no_gpu_code
from bisect_rocm.outcomes.pattern import search
from bisect_rocm.outcomes.places import checked_at, closing_shapes, dumped_test, got_as_far_as, raised_at
from bisect_rocm.outcomes.rules import Rule, load_rules
from bisect_rocm.outcomes.scan import Hit, Scan, excerpt, shown
from bisect_rocm.outcomes.signature import crash_site, shape_of, signature_of

_LAST_WORDS = 5  # a fatal message may be followed by a few lines of detail
_PASS_EXCERPT = 5
_AT_STEP = deferred(
    r"\w (?:at|in|on|during|after) [a-z]+ \d"
)  # a message that says when, and no progress line
_USUAL_NAN = "where the good end prints one too"
_NEW_NAN = "where the good end prints none"


def giving_up(line: str) -> str:
    """Name the rule by which a program's last line says that it has not done its work, if it does."""
    if re.search(r"\bskip(?:ping|ped)?\b(?!\W*(?:0|none)\b)(?<!\d skipped)", line, re.IGNORECASE):
        return "skipped-work"
    rules = load_rules()
    return "gave-up" if search(rules.fatal, line) and not search(rules.recovery, line) else ""


class DecidingLines:
    """The lines of one scanned log, from which each outcome's deciding line is picked."""

    def __init__(
        self, found: Scan, exit_code: int | None, baseline: Baseline, running_test: str = ""
    ) -> None:
        self.scan = found
        self.exit_code = exit_code
        self._baseline = baseline
        self._rules = load_rules()
        self.was_stopped = exit_code == 124 or 128 < (exit_code or 0) < 160  # by a signal or a time limit
        self._running_test = running_test

    def find(self, name: str, *, at_end: bool = False) -> Outcome | None:
        """Return the first rule of this outcome that the log, or else the exit status, bears out."""
        for rule in self._rules.by_id.values():
            if rule.outcome != name or rule.despite_status or (at_end and rule.anywhere):
                continue
            if hit := self._anywhere(rule) or self._at_end(rule):
                return self.outcome(rule.id, hit)
        return self.by_status(name) or self._by_child(name)

    def _by_child(self, name: str) -> Outcome | None:
        for rule in self._rules.by_id.values():
            if rule.outcome == name and name in ("segfault", "abort"):
                for status in filter(self._children.__contains__, rule.exit_codes):
                    return self.outcome(rule.id, self._hit_at(self._children[status]))
        return None

    def killed_child(self) -> Outcome | None:
        """Find a child that got SIGKILL, unless its launcher sent that because another had failed."""
        if KILLED not in self._children or self.find("error") or self.find("build_error"):
            return None
        if self.find("environment") or any(search(self._rules.gave_status, line) for line in self.scan.tail):
            return None
        return self.outcome("sigkill", self._hit_at(self._children[KILLED]))

    def by_status(self, name: str) -> Outcome | None:
        for rule in self._rules.by_id.values():
            if rule.outcome == name and self.exit_code in rule.exit_codes:
                hit = self._anywhere(rule)
                return (
                    self.outcome(rule.id, hit)
                    if hit
                    else self.stated(rule.id, rule.signature or f"exit code {self.exit_code}")
                )
        return None

    def last_words(self, rule_id: str) -> Outcome:
        """Name a failure that no rule explains by its last fatal-looking message, if there is one."""
        if hit := self._last_message(_LAST_WORDS, crashed=rule_id == "sigabrt"):
            return self.outcome(rule_id, hit, signature_of(hit.line))
        if rule_id == "exit-status" and (hit := self._parting_line()):
            return self.outcome("last-message", hit, signature_of(split_rank(hit.line)[1]))
        return self.stated(rule_id, self._rules.by_id[rule_id].signature or f"exit code {self.exit_code}")

    def gave_up(self) -> Outcome | None:
        """Find a complaint in unknown words, after which the run did not get to where the good end does."""
        rules = self._rules
        ends = (
            line
            for line in reversed(self._baseline.scan.tail)
            if not search(rules.incidental + rules.fatal, line)
        )
        said = self._parting_line() if self._baseline.exists else None
        if not said or not (rule := giving_up(said.line)):
            return None
        end = shape_of(next(ends, ""))
        return self.outcome(rule, said) if end and end not in map(shape_of, self.scan.tail) else None

    def nans(self) -> tuple[list[Outcome], list[Outcome]]:
        """Return the first NaN that the good end does not print, and the first that it does, if any."""
        good = self._baseline
        new: list[Outcome] = []
        usual: list[Outcome] = []
        for rule in self._rules.by_id.values():
            if rule.outcome == "nan":
                for kind, hit in self._hits(rule).items():
                    known = good.is_own or kind in good.scan.hits.get(rule.id, ())
                    (usual if known else new).append(self.outcome(rule.id, hit))
                if last := self._at_end(rule):
                    new.append(self.outcome(rule.id, last))
        if new and any(good.scan.hits.get(rule) for rule in ("nan-value", "nan-report")):
            new[0] = replace(new[0], place=_NEW_NAN)
        return new[:1], [replace(nan, place=_USUAL_NAN) for nan in usual[:1]]

    def verdicts(self) -> tuple[list[Outcome], list[Outcome]]:
        """Return the failed checks that the good end does not print, and those that it does."""
        new: list[Outcome] = []
        usual: list[Outcome] = []
        for kind, hit in self.scan.hits.get("wrong-result", {}).items():
            known = kind in self._baseline.scan.hits.get("wrong-result", ())
            (usual if known else new).append(self.outcome("wrong-result", hit))
        return new, usual

    def printed(self, rule_id: str, hit: Hit) -> Outcome:
        """Return a printed error as the outcome that it would be if the run had ended with it."""
        rule = rule_of(hit.line)
        if rule is None or (rule_id != "printed-error" and rule.outcome != "nan"):
            return self.outcome(rule_id, hit)
        return self.outcome(rule.id, replace(hit, match=rule.match(hit.line)))

    def _place(self, failure: Outcome, hit: Hit) -> str:
        """Say where a failure struck, if its words could be those of many bugs."""
        tail, crashed = self.scan.tail, failure.name in ("segfault", "abort")
        if failure.name in ("error", "abort"):
            ours = failure.rule in ("bad-pattern", "good-pattern")
            if ours or means_no_gpu_code(failure):
                return ""
            dies_in_a_test = crashed and self._running_test
            if not dies_in_a_test and not search(self._rules.generic, failure.signature):
                # Any exception may come from a helper that several checks share.
                return raised_at(hit.before, hit.line) if failure.rule == "exception" else ""
        elif failure.name not in ("gpu_fault", "hang", "segfault"):
            return ""
        if test := self._running_test or dumped_test(tail):
            return f"in {test}"
        if crashed and crash_site(tail):
            return ""  # its signature says where
        if failure.signature == "Aborted" and self._baseline.exists and (said := self._parting_line()):
            return f"after {signature_of(said.line)}"
        at_the_end = not hit.line or (crashed and self.was_stopped)
        lines = [line for line in (tail if at_the_end else hit.before) if line.strip()]
        footer = footer_lines(lines)
        before = [line for index, line in enumerate(lines) if index not in footer]
        return checked_at(hit.line) or raised_at(before, hit.line) or got_as_far_as(before, self._baseline)

    def _hit_at(self, index: int, match: re.Match[str] | None = None) -> Hit:
        tail = self.scan.tail
        return Hit(tail[index], excerpt(tail, index), match, tuple(tail[:index]))

    def _parting_line(self) -> Hit | None:
        """Return the program's last line, if only a failed run prints it or a launcher stopped at it."""
        rules, tail = self._rules, self.scan.tail
        closing = closing_shapes(tail, self._baseline)
        for index in reversed(self._own):
            line = tail[index]
            if shape_of(line) in closing:
                continue
            if search(rules.aftermath, line) or not re.search(r"[^\W\d_]{2}", line):
                continue
            told = self._baseline.exists or any(later > index for later in self._footer)
            routine = search(rules.incidental + rules.not_fatal, line) or (
                search(rules.progress, line) and not _AT_STEP.search(line)
            )
            return self._hit_at(index) if told and self._is_news(line) and not routine else None
        return None

    def placed(self, crash: Outcome) -> Outcome:
        """Tell a crash that has no message of its own from others, by its stack dump or the line before."""
        if site := crash_site(self.scan.tail):
            return replace(crash, signature=f"{crash.signature} in {site}")
        if crash.name == "segfault" and (hit := self._last_message(1, crashed=True)):
            return replace(crash, signature=f"{crash.signature} after {signature_of(hit.line)}")
        return crash

    def raised(self, error: Outcome) -> Outcome:
        """Tell an exception that has no message from others, by the statement that raised it."""
        if not re.fullmatch(r"\w*(?:Error|Exception):?", error.signature):
            return error
        # Newer Pythons underline the statement.
        lines = [line.strip() for line in self.scan.tail if line.strip(" ^~")]
        for frame, statement, raised in reversed(list(zip(lines, lines[1:], lines[2:], strict=False))):
            if (
                raised == error.line.strip()
                and frame.startswith('File "')
                and not statement.startswith('File "')
            ):
                return replace(error, signature=f"{error.signature} at {signature_of(statement)}")
        return error

    def _last_message(self, within: int, crashed: bool) -> Hit | None:
        rules, tail = self._rules, self.scan.tail
        recent = (index for index in reversed(self._own) if not search(rules.aftermath, tail[index]))
        for index in islice(recent, within):
            line = tail[index]
            if self._complains(index) and not self._went_round(index) and not self._ran_past(index):
                return self._hit_at(index)
            # The run outlived what came before. Not so at a plain exit, which prints buffered lines last.
            if crashed and search(rules.progress, line):
                break
        return None

    def _complains(self, index: int) -> bool:
        rules, line = self._rules, self.scan.tail[index]
        return bool(search(rules.fatal, line)) and not search(rules.not_fatal, line) and self._is_news(line)

    def _went_round(self, index: int) -> bool:
        """Say whether the program said, on this line or the next, that it goes on, and then did so."""
        if not any(search(self._rules.goes_on, line) for line in self.scan.tail[index : index + 2]):
            return False
        closing = closing_shapes(self.scan.tail, self._baseline)
        later = (line for line in self.scan.tail[index + 1 :] if shape_of(line) not in closing)
        return bool(self._steps_after(index)) or any(map(self._baseline.prints, later))

    def _ran_past(self, index: int) -> bool:
        """Say whether steps stand on both sides of this line, and the run then got to the good end's end.

        Steps after it alone show nothing, since buffered output comes out after a last message.
        """
        steps, tail, good = self._steps_after(-1), self.scan.tail, self._baseline.scan.tail
        if not (steps and good and steps[0] < index < steps[-1]) or search(self._rules.progress, good[-1]):
            return False
        end = shape_of(good[-1])
        return end in map(shape_of, tail[steps[-1] :]) and end not in closing_shapes(tail, self._baseline)

    def _gave_way(self, index: int) -> bool:
        """Say whether the run took further steps after this error, and then complained of something else."""
        steps = self._steps_after(index)
        if not steps[1:] or self._steps_after(-1)[0] > index:
            return False
        return any(self._complains(later) for later in self._own[-_LAST_WORDS:] if later > steps[-1])

    def _steps_after(self, index: int) -> list[int]:
        # Under a launcher, the other ranks go on after one has died.
        return [] if self._footer else self._steps[bisect_right(self._steps, index) :]

    @cached_property
    def _steps(self) -> list[int]:
        rules, lines = self._rules, enumerate(self.scan.tail)
        return [i for i, line in lines if search(rules.progress, line) and not self._complains(i)]

    def stated(self, rule_id: str, signature: str = "") -> Outcome:
        """Return an outcome that no line decides."""
        return self.outcome(rule_id, Hit("", tuple(map(shown, self.scan.tail[-_PASS_EXCERPT:]))), signature)

    def outcome(self, rule_id: str, hit: Hit, signature: str = "") -> Outcome:
        rule = self._rules.by_id[rule_id]
        part = hit.match.groupdict().get("sig") if hit.match else None
        signature = signature or rule.signature or (hit.line and signature_of(part or hit.line))
        found = Outcome(
            rule.outcome, signature, shown(hit.line), rule.id, rule.explanation, rule.hint, hit.excerpt
        )
        return replace(found, place=self._place(found, hit))

    def _anywhere(self, rule: Rule) -> Hit | None:
        """Return the rule's first line, or rather the first that the good end does not print too."""
        hits = list(self._hits(rule).values())
        return min(hits, key=lambda hit: len(hits) > 1 and not self._is_news(hit.line), default=None)

    def _hits(self, rule: Rule) -> dict[str, Hit]:
        hits = self.scan.hits.get(rule.id, {})
        if not rule.warning:
            return hits
        return {
            kind: hit for kind, hit in hits.items() if not self._baseline.is_own and self._is_news(hit.line)
        }

    def _at_end(self, rule: Rule) -> Hit | None:
        if rule.anywhere or self.exit_code == 0 or not rule.patterns:
            return None
        tail = self.scan.tail
        # A launcher may say how its child died, but the words of an error must be the program's.
        lines = self._own if rule.outcome in ("error", "environment", "nan") else self._said
        for index in lines if rule.first else reversed(lines):
            if (match := rule.match(tail[index])) and self._is_news(tail[index]):
                if rule.outcome == "environment" and self._outlived(index):
                    return None
                if rule.outcome in ("error", "oom") and self._went_round(index):
                    continue
                if rule.id in ("exception", "api-error") and self._gave_way(index):
                    continue
                return self._hit_at(index, self._detail(rule, match, index))
        return None

    def _detail(self, rule: Rule, match: re.Match[str], index: int) -> re.Match[str]:
        """Give a bare exception type its message from the next line, where numpy and others put it."""
        line, following = self.scan.tail[index], self.scan.tail[index + 1 : index + 2]
        if line.rstrip().endswith(":") and following and not search(self._rules.aftermath, following[0]):
            return rule.match(f"{line.rstrip()} {following[0]}") or match
        return match

    def _outlived(self, index: int) -> bool:
        """Say whether the run went on after this line and failed in some other way."""
        if self.exit_code in (126, 127):
            return False
        errors = [r for r in self._rules.by_id.values() if r.outcome == "error" and not r.despite_status]
        later = [self.scan.tail[i] for i in self._own if i > index]
        for line in later:
            if "was the direct cause of" in line or "During handling of the above" in line:
                return False
            if search(self._rules.progress, line) or (
                not search(self._rules.aftermath, line) and any(r.match(line) for r in errors)
            ):
                return True
        return False

    def _is_news(self, line: str) -> bool:
        return not self._baseline.prints(line)

    @cached_property
    def _said(self) -> list[int]:
        """The lines at the end that could name the cause of a failure."""
        return [i for i, line in enumerate(self.scan.tail) if not search(self._rules.harmless, line)]

    @cached_property
    def _children(self) -> dict[int, int]:
        """The statuses of the children that a signal ended in a failed run, each with its last line."""
        tail = self.scan.tail
        said = self._said if self.exit_code != 0 else ()
        return {status: i for i in said if (status := child_status(tail[i])) and self._is_news(tail[i])}

    @cached_property
    def _footer(self) -> set[int]:
        return footer_lines(self.scan.tail)

    @cached_property
    def _own(self) -> list[int]:
        """Those of them that the program itself printed."""
        return [index for index in self._said if index not in self._footer]
