"""The releases that a hunt with these options could run."""

from __future__ import annotations

import os
from contextlib import closing, suppress
from dataclasses import replace

from bisect_rocm.errors import BisectError
from bisect_rocm.gpucode import check_gfx
from bisect_rocm.journal.records import Planned
from bisect_rocm.machine.gpus import choose_gpus, effective_gfx
from bisect_rocm.net.http import Http, redact
from bisect_rocm.options import Options
from bisect_rocm.options.validate import check, pinned
from bisect_rocm.progress import Progress
from bisect_rocm.reproducer import describe as reproducer
from bisect_rocm.reproducer import snapshot
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.store.store import Store
from bisect_rocm.versions.spellings import resolve
from bisect_rocm.versions.version import Span


def sources_for(options: Options, store: Store, progress: Progress) -> Catalog:
    """For commands that run nothing, and so need no GPU."""
    check(options)
    options = pinned(options)
    framework = options.reproducer and reproducer.describe(options, snapshot.gather(options)).framework
    return Catalog(options, store, Http(progress), progress, framework=framework, gfx=gfx_of(options))


def gfx_of(options: Options) -> list[str]:
    """The targets that a hunt would use. Empty if there is no GPU, or none that can be told."""
    if options.gfx:
        return [check_gfx(options.gfx)]
    with suppress(BisectError):
        return effective_gfx(choose_gpus(options.gpu), os.environ.get("HSA_OVERRIDE_GFX_VERSION"))
    return []


def available(options: Options, progress: Progress) -> list[Planned]:
    good = resolve(options.good, "--good") if options.good else None
    bad = resolve(options.bad, "--bad") if options.bad else None
    with closing(Store()) as store:
        sources = sources_for(options, store, progress)
        progress.working("Listing releases")
        plan = sources.between(good, bad) if good and bad else sources.plan(Span(good, bad))
    usable = [planned for planned in plan.releases if not planned.untestable]
    if not usable:
        progress.say("The source has no release in this range.")
    return [replace(p, location=redact(p.location)) if "://" in p.location else p for p in usable]
