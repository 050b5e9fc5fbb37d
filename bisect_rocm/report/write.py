"""Write the reports into a hunt's folder."""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from bisect_rocm.errors import MachineError
from bisect_rocm.journal.journal import Journal
from bisect_rocm.report.html import render_html
from bisect_rocm.report.json_report import report_data
from bisect_rocm.report.markdown import render_markdown
from bisect_rocm.report.redact import Redactor, remember_private
from bisect_rocm.report.view import ReportView


def write_reports(journal: Journal) -> dict[str, Any]:
    """Write report.json, report.md and report.html, and return what the first holds."""
    reports = render(ReportView(journal, Redactor(journal)))
    for name, text in reports.items():
        with replacing(journal.folder / name) as file:
            file.write(text.encode())
    remember_private(journal)
    return dict(json.loads(reports["report.json"]))


def render(view: ReportView) -> dict[str, str]:
    """Render each report, by file name. report.json is last, so whoever waits for it finds the others."""
    return {
        "report.md": render_markdown(view),
        "report.html": render_html(view),
        "report.json": json.dumps(report_data(view.journal), indent=2) + "\n",
    }


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file so that a reader sees the old one or the new, even if two processes write at once."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # the next run may freeze the machine
        partial.replace(path)
    except OSError as error:
        raise MachineError(
            f"Can't write {path}: {error.strerror}. Make room there or mend its permissions, "
            f"then run `bisect-rocm report {path.parent}`."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()
