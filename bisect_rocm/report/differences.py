"""How the two sides' output differs, in sentences."""

from __future__ import annotations

from collections.abc import Iterator

from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.journal import Journal
from bisect_rocm.report.fact import Fact


def output_changes(finding: Finding) -> bool:
    """Say whether the hunt was for a difference in the output."""
    return bool(finding.comparison and finding.comparison.hunted)


def hunted_difference(journal: Journal, finding: Finding) -> Iterator[Fact]:
    if not (comparison := finding.comparison) or not comparison.hunted:
        return
    good, bad = map(str, finding.sides)
    said = "the output changes; whether that is wrong is for you to judge"
    yield Fact("Difference", said, lines=(comparison.hunted,), sides=(good, bad))
    if comparison.at_ends:
        said = "this line changes in other releases too"
        yield Fact("End to end", said, lines=(comparison.at_ends,), sides=_ends(journal))
    if comparison.is_notice:
        said = "this looks like a notice and not like a result, so it may not be your bug"
        yield Fact("Hint", f"{said}. If your bug did not show, have the reproducer print or save its result.")
    elif comparison.is_slight:
        yield Fact(
            "Hint", "the change is small, and may be rounding; a hunt with a higher `--tolerance` ignores it"
        )


def other_differences(journal: Journal, finding: Finding) -> Iterator[Fact]:
    if not (comparison := finding.comparison):
        return
    if comparison.others:
        more = f"; {comparison.unlisted} more are not listed" if comparison.unlisted else ""
        label, said = "Did differ", f"these lines, which were not hunted{more}"
        if comparison.hunted:
            label, said = "Also differs", f"a new hunt with `--compare REGEX` can follow one of these{more}"
        yield Fact(label, said, lines=comparison.others, sides=_ends(journal))
    if comparison.others and not comparison.hunted:
        said = "a new hunt can follow one of these with `--bad-pattern`, `--metric` or a lower `--tolerance`"
        if finding.status != "not_reproduced":
            said = "a new hunt with `--compare REGEX` starts on those lines without ruling out a rare crash"
        yield Fact("Hint", said)
    if comparison.partial:
        said = (
            "the output is too large to be compared whole; name the lines that matter with `--compare REGEX`"
        )
        yield Fact("Warning", said)


def _ends(journal: Journal) -> tuple[str, str]:
    return journal.began.good, journal.began.bad
