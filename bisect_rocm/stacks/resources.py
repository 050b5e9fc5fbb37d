"""What every part of one hunt works with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_rocm.errors import Unavailable
from bisect_rocm.journal.journal import Journal
from bisect_rocm.machine.gpus import Gpu
from bisect_rocm.options import Options
from bisect_rocm.options.validate import OptionValues
from bisect_rocm.progress import Progress
from bisect_rocm.runners.runner import Runner
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.store.store import Store


@dataclass(frozen=True, kw_only=True)
class Hunt:
    journal: Journal
    options: Options
    checked: OptionValues
    gpus: Sequence[Gpu]
    store: Store
    sources: Catalog
    runner: Runner
    progress: Progress
    # On the cache's filesystem, and gone when the hunt stops.
    scratch: Path


class ReleaseGone(Unavailable):
    """Says which release is unavailable, since a stack can draw on three."""

    def __init__(self, release: str, cause: Unavailable) -> None:
        super().__init__(str(cause))
        self.release = release
