"""A journal as JSON, Markdown, HTML and plain text."""

from bisect_rocm.report.bundle import write_bundle
from bisect_rocm.report.json_report import load_report
from bisect_rocm.report.redact import remember_private
from bisect_rocm.report.rows import release_table
from bisect_rocm.report.terminal import answer_line, summary
from bisect_rocm.report.write import write_reports

__all__ = [
    "answer_line",
    "load_report",
    "release_table",
    "remember_private",
    "summary",
    "write_bundle",
    "write_reports",
]
