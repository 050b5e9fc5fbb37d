"""report.html: one page with no script and nothing to fetch."""

from __future__ import annotations

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from bisect_rocm.report.charts import metric_plot, search_path
from bisect_rocm.report.text import clip, plain
from bisect_rocm.report.view import ReportView

_MOST_COLUMNS = 40


def render_html(view: ReportView) -> str:
    components = sorted({name for stack, _ in view.mixes for name in stack.swapped})
    page = _template().render(
        d=view,
        path=search_path(view),
        plot=metric_plot(view),
        columns=components if len(components) <= _MOST_COLUMNS else [],
    )
    return plain(page)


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
    # Text and `code` by turns.
    environment.filters["spans"] = re.compile(r"(?<!\S)`(bisect-rocm [^`]+|--[^`]+)`").split
    return environment.get_template("report.html.j2")
