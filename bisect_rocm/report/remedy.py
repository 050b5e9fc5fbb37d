"""Tell the user of the workaround, but only if the hunt has seen its stack pass."""

from __future__ import annotations

from bisect_rocm.journal.journal import Journal
from bisect_rocm.report.rows import finding_of
from bisect_rocm.stages.whole_cure import passing_cure


def workaround_advice(journal: Journal, folder: str = "DIR") -> str:
    """Say how to get the workaround, or nothing. `folder` is the shell's word for the hunt's folder."""
    mix = passing_cure(journal, finding_of(journal))
    return f"`bisect-rocm workaround {folder} --out rocm-workaround` writes {mix}" if mix else ""
