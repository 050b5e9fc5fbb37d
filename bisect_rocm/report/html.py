"""report.html: one page with no script and nothing to fetch."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from bisect_rocm.journal.finding import NO_LINE
from bisect_rocm.report.charts import metric_plot, search_path
from bisect_rocm.report.text import clip, plain
from bisect_rocm.report.view import ReportView

_MOST_COLUMNS = 40
_PIECE = re.compile(r"[-\w.]+|.")


def render_html(view: ReportView) -> str:
    components = sorted({name for stack, _ in view.mixes for name in stack.swapped})
    page = _template().render(
        d=view,
        no_line=NO_LINE,
        path=search_path(view),
        plot=metric_plot(view),
        columns=components if len(components) <= _MOST_COLUMNS else [],
    )
    return plain(page)


def _changed(line: str, other: str) -> list[str]:
    """Split a line into what the other side has too and what it has not, by turns."""
    words, parts = _PIECE.findall(line), [""]
    for kind, start, end, _, _ in SequenceMatcher(
        None, words, _PIECE.findall(other[:600]), False
    ).get_opcodes():
        text = "".join(words[start:end])
        parts[-1:] = [parts[-1] + text] if kind == "equal" or not text else [parts[-1], text, ""]
    return parts


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["clip"] = clip
    environment.filters["changed"] = _changed
    # Text and `code` by turns.
    environment.filters["spans"] = re.compile(r"(?<!\S)`(bisect-rocm [^`]+|--[^`]+)`").split
    return environment.get_template("report.html.j2")
