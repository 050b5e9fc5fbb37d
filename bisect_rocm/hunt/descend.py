"""Take a hunt on from its component to the commits."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bisect_rocm.commits.choose_range import CommitsRequest, choose_range
from bisect_rocm.hunt.run_hunt import resume_hunt
from bisect_rocm.journal.journal import Journal
from bisect_rocm.progress import Progress
from bisect_rocm.report import write_reports
from bisect_rocm.store.store import Store


def descend(folder: Path, request: CommitsRequest, progress: Progress) -> Journal:
    """Record the commits in question. With a build, the hunt then has one more stage, and is resumed."""
    with Journal.writing(folder) as journal, closing(Store()) as store:
        descent, last = choose_range(journal, request, store, progress), journal.descent
        # A second look at the same commits must not cost the answer of a search.
        if descent.build or not last or descent != replace(last, build="", series=descent.series):
            journal.append(descent)
        if not descent.build:
            write_reports(journal)
            return journal
    return resume_hunt(folder, progress)
