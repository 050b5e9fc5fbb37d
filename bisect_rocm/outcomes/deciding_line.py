"""Picks, for one outcome, the line of a log that best shows it."""

import re
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from bisect_rocm.outcomes.outcome import Outcome
from bisect_rocm.outcomes.pattern import search
from bisect_rocm.outcomes.reader import read_lines
from bisect_rocm.outcomes.rules import Rule, load_rules
from bisect_rocm.outcomes.scan import TAIL, Hit, Scan, excerpt, scan, shown
from bisect_rocm.outcomes.signature import crash_site, shape_of, signature_of

_LAST_WORDS = 5  # a fatal message may be followed by a few lines of detail
_PASS_EXCERPT = 5


class DecidingLines:
    """The lines of one scanned log, from which each outcome's deciding line is picked."""

    def __init__(self, found: Scan, exit_code: int | None, baseline: Path | None, own_baseline: bool) -> None:
        """Take a scan. `own_baseline` marks a run of the good end itself, which excuses its warnings."""
        self.scan = found
        self.exit_code = exit_code
        self._baseline = None if own_baseline else baseline
        self._own_baseline = own_baseline
        self._rules = load_rules()

    def find(self, name: str) -> Outcome | None:
        """Return the first rule of this outcome that the log, or else the exit status, bears out."""
        for rule in self._rules.by_id.values():
            if rule.outcome == name and (hit := self._anywhere(rule) or self._at_end(rule)):
                return self.outcome(rule.id, hit)
        return self.by_status(name)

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
        return self.stated(rule_id, self._rules.by_id[rule_id].signature or f"exit code {self.exit_code}")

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
        recent = (index for index in reversed(self._said) if not search(rules.aftermath, tail[index]))
        for index in islice(recent, within):
            line = tail[index]
            if search(rules.fatal, line) and not search(rules.not_fatal, line) and self._is_news(line):
                return Hit(line, excerpt(tail, index))
            # The run outlived what came before. Not so at a plain exit, which prints buffered lines last.
            if crashed and search(rules.progress, line):
                break
        return None

    def stated(self, rule_id: str, signature: str = "") -> Outcome:
        """Return an outcome that no line decides."""
        return self.outcome(rule_id, Hit("", tuple(map(shown, self.scan.tail[-_PASS_EXCERPT:]))), signature)

    def outcome(self, rule_id: str, hit: Hit, signature: str = "") -> Outcome:
        rule = self._rules.by_id[rule_id]
        part = hit.match.groupdict().get("sig") if hit.match else None
        signature = signature or rule.signature or signature_of(part or hit.line)
        return Outcome(
            rule.outcome, signature, shown(hit.line), rule.id, rule.explanation, rule.hint, hit.excerpt
        )

    def _anywhere(self, rule: Rule) -> Hit | None:
        if rule.warning and self._own_baseline:
            return None
        hits = self.scan.hits.get(rule.id, {})
        return next(
            (hit for shape, hit in hits.items() if not rule.warning or shape not in self._usual), None
        )

    def _at_end(self, rule: Rule) -> Hit | None:
        if rule.anywhere or self.exit_code == 0 or not rule.patterns:
            return None
        tail = self.scan.tail
        for index in self._said if rule.first else reversed(self._said):
            if (match := rule.match(tail[index])) and self._is_news(tail[index]):
                if rule.outcome == "environment" and self._outlived(index):
                    return None
                return Hit(tail[index], excerpt(tail, index), self._detail(rule, match, index))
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
        errors = [r for r in self._rules.by_id.values() if r.outcome == "error"]
        later = [self.scan.tail[i] for i in self._said if i > index]
        for line in later:
            if "was the direct cause of" in line or "During handling of the above" in line:
                return False
            if search(self._rules.progress, line) or (
                not search(self._rules.aftermath, line) and any(r.match(line) for r in errors)
            ):
                return True
        return False

    def _is_news(self, line: str) -> bool:
        return not self._usual or shape_of(line) not in self._usual

    @cached_property
    def _said(self) -> list[int]:
        """The lines at the end that could name the cause of a failure."""
        return [i for i, line in enumerate(self.scan.tail) if not search(self._rules.harmless, line)]

    @cached_property
    def _usual(self) -> frozenset[str]:
        """What the good end prints too: its start, its end and its warnings."""
        if self._baseline is None:
            return frozenset()
        good = scan(self._baseline)
        start = map(shape_of, islice(read_lines(self._baseline), TAIL))
        return frozenset(start).union(map(shape_of, good.tail), *good.hits.values())
