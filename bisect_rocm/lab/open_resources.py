"""Open what a hunt needs in order to make runs: its GPUs, store, sources and runner."""

from __future__ import annotations

import os
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began
from bisect_rocm.lab.inherited import first_shell
from bisect_rocm.machine.facts import describe
from bisect_rocm.machine.gpus import Gpu, allotted_gpus, choose_gpus, effective_gfx
from bisect_rocm.net.http import Http
from bisect_rocm.options import Options
from bisect_rocm.options.validate import validate
from bisect_rocm.progress import Progress
from bisect_rocm.reproducer.describe import compiles, describe_reproducer
from bisect_rocm.runners.choose_runner import make_runner
from bisect_rocm.runners.desktop import Desktop, users_desktop
from bisect_rocm.runners.runner import Access
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.sources.choice import needs_images, prefers_host, sources_in_use
from bisect_rocm.sources.source import SourceContext, no_images
from bisect_rocm.stacks.bases import digests_in
from bisect_rocm.stacks.resources import Resources
from bisect_rocm.store.store import Store
from bisect_rocm.tool_version import __version__
from bisect_rocm.versions.version import Span, Version

_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


def drafted(options: Options, files: dict[str, Path], good: Version, bad: Version) -> Began:
    """Write down all that is known of a hunt before any source is contacted."""
    described = describe_reproducer(options, files)
    override = validate(options).env.get(_OVERRIDE, os.environ.get(_OVERRIDE)) or None
    return Began(
        id=uuid.uuid4().hex[:16],
        tool_version=__version__,
        time=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        options=options,
        reproducer=described,
        runner=options.runner,
        machine={},  # open_resources fills in these two, since only the runner knows where runs go
        gfx=(),
        gfx_override=override,
        good=str(good),
        bad=str(bad),
        plan=(),
        compares=True,
    )


@contextmanager
def open_resources(
    began: Began,
    progress: Progress,
    earlier: Iterable[Journal] = (),
    shell: Mapping[str, str] = os.environ,
    *,
    whole_trees: bool = False,
) -> Iterator[tuple[Resources, Began]]:
    """Open the resources, and complete `began` with the runner and the machine.

    Images keep the digests that they had in the `earlier` journals.
    """
    options, values, http = began.options, validate(began.options), Http(progress)
    gpus: Sequence[Gpu] = () if options.slurm else _gpus(options.gpu, progress)
    with closing(Store()) as store, store.scratch() as scratch:
        desktop = (
            users_desktop(scratch) if (options.ask or options.until) and not options.slurm else Desktop()
        )
        access = Access(
            hunt=began.id,
            gpus=gpus,
            mounts=values.mounts,
            network=options.network,
            docker_flags=values.docker_flags,
            desktop=desktop,
            shell=shell,
        )
        images = needs_images(options, _sources(began))
        runner = make_runner(
            options, access, store, http, progress, needs_images=images, prefers_host=prefers_host(options)
        )
        if not runner.images and any(not mount.writable for mount in values.mounts):
            progress.warn(
                "The host runner can't make a --mount read-only, so the reproducer may write to it."
            )
        try:
            gpus, machine = runner.survey(began.machine) or (gpus, describe(gpus))
            if not began.machine:
                gfx = (options.gfx,) if options.gfx else tuple(effective_gfx(gpus, began.gfx_override))
                began = replace(began, machine=machine, gfx=gfx)
            context = SourceContext(
                options=replace(options, runner=runner.name),  # the host calls for its own suite
                store=store,
                http=http,
                progress=progress,
                framework=began.reproducer.framework,
                compiles=compiles(began.reproducer),
                gfx=began.gfx,
                images=lambda: runner.images or no_images(),
                digests=digests_in(earlier),
                whole_trees=whole_trees,
            )
            resources = Resources(
                options=options,
                values=values,
                gpus=gpus,
                store=store,
                catalog=Catalog(context),
                runner=runner,
                progress=progress,
                scratch=scratch,
            )
            yield resources, replace(began, runner=runner.name)
        finally:
            runner.clear()


@contextmanager
def reopen_resources(
    journal: Journal, progress: Progress, *, hunt_id: str = "", whole_trees: bool = False
) -> Iterator[Resources]:
    """Open the resources of a hunt that has begun. With `hunt_id`, what they start is marked as another's."""
    began = journal.began
    draft = replace(began, id=hunt_id or began.id, options=replace(began.options, runner=began.runner))
    with open_resources(draft, progress, [journal], first_shell(journal), whole_trees=whole_trees) as (
        resources,
        _,
    ):
        before = [gpu.get("name") for gpu in began.machine.get("gpus", ())]
        now = [gpu.name for gpu in resources.gpus]
        if before != now:
            raise MachineError(
                f"The hunt ran on {', '.join(map(str, before))}, and this machine offers {', '.join(now)}. "
                "Results from different GPUs can't be pooled: go back to that machine, or start a new hunt."
            )
        yield resources


def _gpus(spec: str | None, progress: Progress) -> list[Gpu]:
    chosen, allotted = choose_gpus(spec), None
    with suppress(UsageError):  # --gpu is the way past a variable that makes no sense
        allotted = allotted_gpus() if chosen else None
    if allotted:
        numbers = ",".join(str(gpu.index) for gpu in allotted)
        if not set(chosen) <= set(allotted):
            progress.warn(
                f"--gpu {spec} goes beyond GPU {numbers}, which this shell's variables choose. "
                "On a shared machine that may be someone else's."
            )
        elif spec in (None, "all"):
            progress.say(f"Using GPU {numbers}, which this shell's variables choose")
    return chosen


def _sources(began: Began) -> Collection[str]:
    if began.plan:
        return {release.source for release in (*began.plan, *began.outside) if release.source}
    span = Span(*sorted(map(Version.parse, (began.good, began.bad))))
    return sources_in_use(began.options, began.reproducer.framework, span)
