"""The answer for standard output."""

from __future__ import annotations

import re
import shlex
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator

from bisect_rocm.journal.finding import NO_LINE
from bisect_rocm.journal.journal import Journal
from bisect_rocm.report.commit_wording import (
    bump_facts,
    commit_headline,
    compare_links,
    scope_of,
    suspect_rows,
)
from bisect_rocm.report.fact import Fact
from bisect_rocm.report.redact import Redactor
from bisect_rocm.report.text import one_line
from bisect_rocm.report.wording import facts, headline

# A command stays on one line, so that it can be copied.
_COMMAND = re.compile(r"`[^`]+`|^bisect-rocm .*")
_NARROWEST = 20
_INDENT = 4


def answer_line(journal: Journal) -> str:
    """Word the answer alone."""
    return _wrapped("", Redactor(journal).secrets(headline(journal)))


def summary(journal: Journal) -> str:
    """Word the finding as plain text, with the answer first and no last newline."""
    folder = shlex.quote(str(journal.folder))
    found = facts(journal, folder)
    found += (Fact("Commits", link) for link in compare_links(journal))
    if not journal.concluded:
        found.append(Fact("Go on with", f"bisect-rocm resume {folder}"))
    hide = Redactor(journal).secrets  # a CI job's output is as public as a report
    return "\n".join([_wrapped("", hide(headline(journal))), *_lines_of(found, hide)])


def suspect_list(journal: Journal) -> str:
    """List the commits that may be at fault, oldest first, one to a line."""
    assert journal.descent
    hide, rows = Redactor(journal).secrets, suspect_rows(journal)
    found = [*bump_facts(journal, shlex.quote(str(journal.folder)))]
    found += (Fact("Commits", link) for link in compare_links(journal))
    if guilty := commit_headline(journal):
        found.insert(0, Fact("Searched", guilty))
    lines = [f"  {hide(str(row))}" for row in rows]
    return "\n".join([_wrapped("", hide(f"{scope_of(journal.descent)}:")), *lines, *_lines_of(found, hide)])


def _lines_of(found: list[Fact], hide: Callable[[str], str]) -> list[str]:
    width, lines = max((len(fact.label) for fact in found), default=0) + 2, []
    for fact in found:
        text = ": ".join(filter(None, (one_line(hide(fact.text), 1000), one_line(hide(fact.quote), 240))))
        lines += [_wrapped(f"  {fact.label + ':':{width}}", text), *_side_by_side(fact, hide)]
    return lines


def _side_by_side(fact: Fact, hide: Callable[[str], str]) -> Iterator[str]:
    """Put each line of the good side over that of the bad side, so that their columns line up."""
    width = max(map(len, fact.sides))
    remark = ""
    for each in fact.lines:
        if remark != (remark := each.remark):
            yield _wrapped("    ", f"{hide(remark) or 'in the log'}:")
        for side, line in zip(fact.sides, (each.good, each.bad), strict=True):
            yield _wrapped(f"      {side:{width}} | ", one_line(hide(line), 240) or NO_LINE, is_quote=True)


def _wrapped(start: str, text: str, *, is_quote: bool = False) -> str:
    """Break a line between words to fit a terminal. In a pipe it stays whole, for programs to search."""
    text = one_line(text, 1300)
    if not sys.stdout.isatty():
        return start + text
    room = max(shutil.get_terminal_size().columns - len(start), _NARROWEST)
    unbroken = text if is_quote else _COMMAND.sub(lambda match: match[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(unbroken, room, break_long_words=is_quote, break_on_hyphens=False)
    if lines and len(lines[0]) > room:
        lines.insert(0, "")
    # What can't be broken and is too long for its column gets the width of the terminal.
    rest = (" " * (len(start) if len(line) <= room else _INDENT) + line for line in lines[1:])
    return "\n".join(((start + "".join(lines[:1])).rstrip(), *rest)).replace("\0", " ")
