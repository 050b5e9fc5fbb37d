"""Gather what a hunt works with: its GPUs, store, sources and runner."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from bisect_rocm import __version__
from bisect_rocm.errors import MachineError
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began
from bisect_rocm.machine.facts import describe
from bisect_rocm.machine.gpus import Gpu, choose_gpus, effective_gfx
from bisect_rocm.net.http import Http
from bisect_rocm.options import Options
from bisect_rocm.options.validate import check
from bisect_rocm.progress import Progress
from bisect_rocm.reproducer import describe as reproducer
from bisect_rocm.runners.choose_runner import make_runner
from bisect_rocm.runners.runner import Access
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.stacks.resources import Hunt
from bisect_rocm.store.store import Store
from bisect_rocm.versions.spellings import resolve
from bisect_rocm.versions.version import Span, Version

_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


@contextmanager
def reopened(journal: Journal, progress: Progress, *, hunt_id: str = "") -> Iterator[Hunt]:
    """The context of a hunt that has begun. With `hunt_id`, what it starts is marked as another's."""
    began = journal.began
    draft = replace(began, id=hunt_id or began.id, options=replace(began.options, runner=began.runner))
    with opened(draft, journal.folder, progress) as hunt:
        before = [gpu.get("name") for gpu in began.machine.get("gpus", ())]
        now = [gpu.name for gpu in hunt.gpus]
        if before != now:
            raise MachineError(
                f"The hunt ran on {', '.join(map(str, before))}, and this machine offers {', '.join(now)}. "
                "Results from different GPUs can't be pooled: go back to that machine, or start a new hunt."
            )
        yield replace(hunt, journal=journal)


def drafted(options: Options, files: dict[str, Path], good: Version, bad: Version) -> Began:
    """All that is known of a hunt before any source is contacted."""
    for text in options.skip:
        resolve(text, "--skip")
    described = reproducer.describe(options, files)
    override = check(options).env.get(_OVERRIDE, os.environ.get(_OVERRIDE)) or None
    return Began(
        id=uuid.uuid4().hex[:16],
        tool_version=__version__,
        time=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        options=options,
        reproducer=described,
        runner=options.runner,
        machine={},  # opened fills in these two, since only the runner knows where runs go
        gfx=(),
        gfx_override=override,
        good=str(good),
        bad=str(bad),
        plan=(),
    )


@contextmanager
def opened(began: Began, folder: Path, progress: Progress) -> Iterator[Hunt]:
    options, checked, http = began.options, check(began.options), Http(progress)
    gpus: Sequence[Gpu] = () if options.slurm else choose_gpus(options.gpu)
    with closing(Store()) as store, store.scratch() as scratch:
        sources = Catalog(options, store, http, progress, framework=began.reproducer.framework, gfx=began.gfx)
        needs_images = bool(options.base_image) or "image" in sources.in_use(_span(began))
        access = Access(hunt=began.id, gpus=gpus, mounts=checked.mounts, network=options.network)
        runner = make_runner(options, access, store, http, progress, needs_images=needs_images)
        if not runner.has_images and any(not mount.writable for mount in checked.mounts):
            progress.warn(
                "The host runner can't make a --mount read-only, so the reproducer may write to it."
            )
        sources.options = replace(options, runner=runner.name)  # the host calls for its own suite
        try:
            gpus, machine = runner.survey(began.machine) or (gpus, describe(gpus))
            if not began.machine:
                gfx = (options.gfx,) if options.gfx else tuple(effective_gfx(gpus, began.gfx_override))
                began, sources.gfx = replace(began, machine=machine, gfx=gfx), gfx
            yield Hunt(
                journal=Journal.draft(folder, began),
                options=options,
                checked=checked,
                gpus=gpus,
                store=store,
                sources=sources,
                runner=runner,
                progress=progress,
                scratch=scratch,
            )
        finally:
            runner.clear()


def _span(began: Began) -> Span:
    return Span(*sorted(map(resolve, (began.good, began.bad))))
