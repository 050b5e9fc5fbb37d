"""What one command holds open in order to make runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_rocm.machine.gpus import Gpu
from bisect_rocm.options import Options
from bisect_rocm.options.validate import OptionValues
from bisect_rocm.progress import Progress
from bisect_rocm.runners.runner import Runner
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.store.store import Store


@dataclass(frozen=True, kw_only=True)
class Resources:
    """The GPUs, cache, sources and runner of a hunt, or of one row of a sweep."""

    options: Options
    values: OptionValues
    gpus: Sequence[Gpu]
    store: Store
    catalog: Catalog
    runner: Runner
    progress: Progress
    # On the cache's filesystem, and gone when the command ends.
    scratch: Path
