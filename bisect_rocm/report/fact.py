"""One labelled statement of a report."""

from __future__ import annotations

from typing import NamedTuple

from bisect_rocm.journal.finding import DifferingLine


class Fact(NamedTuple):
    """One labelled line below the headline."""

    label: str
    text: str
    # A program's own words, which follow the text.
    quote: str = ""
    # Lines to show side by side, and the names of the good side and the bad side.
    lines: tuple[DifferingLine, ...] = ()
    sides: tuple[str, str] = ("", "")
