"""report.md, under the headings of ROCm's issue template."""

from __future__ import annotations

import re
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template, pass_context

from bisect_rocm.journal.finding import NO_LINE
from bisect_rocm.report.text import clip, one_line, plain
from bisect_rocm.report.view import ReportView

# GitHub takes 65,536 characters. Counting bytes is safe however it counts, and 4,000 are left for the poster.
LIMIT = 61_500

# A word that GitHub shows as it is: no markup, mention, issue number, emoji or link.
_INERT = re.compile(
    r"(?!.*(?:://|www\.|GH-|:\w+:))(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|[-.,;:()%/'\"+?=°\u00d7→…])+"
)
_TICKS = re.compile("`{40}")  # some parsers stop counting at 80
_LANGUAGES = {".py": "python", ".sh": "sh", ".c": "c"} | dict.fromkeys(
    (".hip", ".cpp", ".cu", ".hpp", ".h"), "cpp"
)


class Room(NamedTuple):
    """How much of each thing the page may show."""

    rows: int  # of a table or list
    line: int  # characters of one sentence or cell
    block: int  # characters of one log or file
    script: int  # a longer script is left out, since half of one is of no use


_ROOMS = (
    Room(60, 1000, 8000, 30_000),
    Room(40, 400, 3000, 30_000),
    Room(30, 300, 1500, 8000),
    Room(10, 120, 400, 0),
)


def render_markdown(view: ReportView) -> str:
    for room in _ROOMS:
        page = _template().render(d=view, room=room)
        if len(page.encode()) < LIMIT:
            return page
    # At a line's end, so that no code span is left open.
    return page.encode()[:LIMIT].rpartition(b"\n")[0].decode() + "\n"


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "text": pass_context(lambda page, value: _text(one_line(str(value), page["room"].line))),
        "cell": pass_context(lambda page, value: table_cell(one_line(str(value), page["room"].line))),
        "code": pass_context(lambda page, value: _code(one_line(str(value), page["room"].line))),
        "quoted_cell": pass_context(lambda page, line: _quoted_cell(one_line(line, page["room"].line))),
        "shorten": pass_context(lambda page, text: _shorten(text, page["room"].block)),
        "language": lambda name: _LANGUAGES.get(PurePath(name).suffix, "text"),
        "fence": _fence,
    }
    return environment.get_template("report.md.j2")


def _code(line: str) -> str:
    line = _TICKS.sub(r"\g<0> ", line)
    ticks = _longer_ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"`{line}`"


def _text(line: str) -> str:
    """Make any sentence inert. A backslash does not stop a mention, but a code span does."""
    words = re.finditer(r"(`[^`]+`[.,;:)]?)(?!\S)|\S+", line)
    return " ".join(word[0] if word[1] or _INERT.fullmatch(word[0]) else _code(word[0]) for word in words)


def table_cell(line: str) -> str:
    return _text(line).replace("|", r"\|")


def _quoted_cell(line: str) -> str:
    return _code(line).replace("|", r"\|") if line else NO_LINE


def _fence(text: str, language: str = "text") -> str:
    text = _TICKS.sub(r"\g<0> ", plain(text)).strip("\n")
    ticks = _longer_ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _longer_ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    text = "\n".join(clip(line, 400) for line in text.splitlines())
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 3], text[-limit * 2 // 3 :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return f"{head}\n[... cut here; report.html has more ...]\n{tail}"
