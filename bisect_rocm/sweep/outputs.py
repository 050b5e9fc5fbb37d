"""Write sweep.json, junit.xml, sweep.md and sweep.html, and word the summary for a terminal."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template, select_autoescape

from bisect_rocm.journal.records import Release
from bisect_rocm.journal.release_names import short_name
from bisect_rocm.report.markdown import LIMIT, table_cell
from bisect_rocm.report.text import clip, listing, noun, plain, span
from bisect_rocm.report.upstream import not_rocm
from bisect_rocm.report.write import replacing
from bisect_rocm.sweep.results import CellResult, Fix, Regression, Results

# The Markdown matrix shows the newest releases only, since a wider table can't be read on GitHub.
_COLUMNS = 12


def write_outputs(results: Results, logs: Mapping[str, str], folder: Path) -> None:
    """Write the sweep's files. sweep.json is last, so whoever waits for it finds the others too."""
    for name, text in logs.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != text.encode():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
    markdown = _render("sweep.md.j2", results).encode()
    outputs = {
        "junit.xml": _junit(results),
        "sweep.md": markdown[:LIMIT].rpartition(b"\n")[0] + b"\n",
        "sweep.html": _render("sweep.html.j2", results).encode(),
        "sweep.json": json.dumps(asdict(results), indent=2).encode() + b"\n",
    }
    for name, data in outputs.items():
        with replacing(folder / name) as file:
            file.write(data)


def summary(results: Results, folder: Path) -> str:
    lines = [_headline(results)]
    for found in _newest_first(results):
        lines.append(f"  {_standing(found)}: {found.reproducer}: {_sentence(found)}")
        lines += [f"    {folder / found.report}"] if found.new and found.report else []
    lines += [f"  {kind}: {name}: {text}" for kind, name, text in _notes(results)]
    return plain("\n".join([*lines, f"{_count(results.runs, 'run')}. The matrix: {folder / 'sweep.html'}"]))


def _count(number: int, thing: str) -> str:
    return f"{number or 'No'} {thing}{'' if number == 1 else 's'}"


def _headline(results: Results) -> str:
    new = sum(found.new for found in results.regressions)
    known, problems = len(results.regressions) - new, len(results.problems)
    parts = [
        _count(new, "new regression"),
        known and f"{known} known",
        results.unconfirmed and f"{len(results.unconfirmed)} unconfirmed",
        problems and _count(problems, "problem"),
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


def _newest_first(results: Results) -> list[Regression]:
    return sorted(results.regressions, key=lambda found: not found.new)


def _standing(found: Regression) -> str:
    return "new" if found.new else "known"


def _where(change: Regression | Fix) -> str:
    names = span([short_name(Release(version=each)) for each in change.suspects])
    return names if len(change.suspects) == 1 else f"one of {names}"


def _sentence(found: Regression) -> str:
    blamed = f", in {listing(found.components)}" if found.components else ""
    return f"{found.failure} starts in {_where(found)}{blamed}{not_rocm(found.components)}"


def _counts(cell: CellResult) -> str:
    return ", ".join(f"{name} \u00d7{count}" for name, count in cell.outcomes.items())


def _notes(results: Results) -> list[tuple[str, str, str]]:
    """List the remarks below the regressions, each with a kind, a reproducer and a text."""
    return [
        *(("problem", note.reproducer, note.message) for note in results.problems),
        *(("unconfirmed", note.reproducer, note.message) for note in results.unconfirmed),
        *(("fixed", fix.reproducer, f"{noun(fix.before)} ends in {_where(fix)}") for fix in results.fixes),
        *(
            ("intermittent", c.reproducer, f"{c.release}: {_counts(c)}")
            for c in results.cells
            if c.intermittent
        ),
    ]


@cache
def _template(name: str) -> Template:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("bisect_rocm.sweep"), PackageLoader("bisect_rocm.report")]),
        autoescape=select_autoescape(("html.j2",)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"standing": _standing, "sentence": _sentence, "counts": _counts}
    environment.filters["cell"] = lambda text: table_cell(clip(text, 300))
    return environment.get_template(name)


def _render(name: str, results: Results) -> str:
    page = _template(name).render(
        r=results,
        headline=_headline(results),
        regressions=_newest_first(results),
        notes=_notes(results),
        cells={(cell.reproducer, cell.release): cell for cell in results.cells},
        newest=results.releases[-_COLUMNS:],
    )
    return plain(page)


def _junit(results: Results) -> bytes:
    """Write a suite for each reproducer and a case for each release. A declared failure is skipped."""
    root, totals = ElementTree.Element("testsuites", name="bisect-rocm"), Counter[str]()
    for name in results.reproducers:
        suite = ElementTree.SubElement(root, "testsuite", name=name, timestamp=results.time[:19])
        for cell in (cell for cell in results.cells if cell.reproducer == name):
            case = ElementTree.SubElement(
                suite, "testcase", classname=name, name=cell.release, time=f"{cell.seconds:.3f}"
            )
            said = ": ".join(filter(None, (cell.outcome, cell.signature)))
            if cell.status == "fail" and not cell.issue:
                failure = ElementTree.SubElement(case, "failure", type=cell.outcome, message=said)
                failure.text = f"{_counts(cell)}\n{cell.report or cell.log}"
            elif cell.status != "pass":
                ElementTree.SubElement(case, "skipped", message=f"{said or 'not run'} {cell.issue}".strip())
        for problem in (note for note in results.problems if note.reproducer == name):
            case = ElementTree.SubElement(suite, "testcase", classname=name, name="sweep")
            ElementTree.SubElement(case, "error", message=problem.message)
        tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        counts = {key: len(list(suite.iter(tag))) for key, tag in tags.items()}
        suite.attrib |= {key: str(count) for key, count in counts.items()}
        totals.update(counts)
    root.attrib |= {key: str(count) for key, count in totals.items()}
    ElementTree.indent(root)
    # XML has no way to write these two.
    text = re.sub("[\ufffe\uffff]", "", plain(ElementTree.tostring(root, "unicode")))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()
