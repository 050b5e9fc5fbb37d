"""The sources and releases of a command that runs nothing, and so needs no GPU."""

from __future__ import annotations

import os
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache

from bisect_rocm.errors import BisectError
from bisect_rocm.gpucode import check_gfx
from bisect_rocm.images.docker_engine import connect, talking
from bisect_rocm.images.docker_images import DockerImages
from bisect_rocm.images.images import Images
from bisect_rocm.journal.records import Release
from bisect_rocm.machine.gpus import choose_gpus, effective_gfx
from bisect_rocm.net.http import Http, redact
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.reproducer import snapshot
from bisect_rocm.reproducer.describe import compiles, describe_reproducer
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.sources.choice import checked_options
from bisect_rocm.sources.ends import Ends
from bisect_rocm.sources.named_releases import is_url
from bisect_rocm.sources.source import SourceContext, no_images
from bisect_rocm.store.store import Store
from bisect_rocm.versions.version import Span


def context_for(options: Options, store: Store, http: Http, progress: Progress) -> SourceContext:
    """Give the sources what a hunt with these options would."""
    options = replace(checked_options(options), dry_run=True)  # so that no base is pulled
    has_reproducer = options.reproducer or options.cmd
    reproducer = describe_reproducer(options, snapshot.gather(options)) if has_reproducer else None

    @cache
    def images() -> Images:
        """Reach the engine, whose images and mirrors count in a listing."""
        if options.slurm or options.runner not in ("auto", "docker"):
            return no_images()
        client = connect()
        with talking("describing itself"):
            return DockerImages(client, client.info(), "", store, http, progress)

    return SourceContext(
        options=options,
        store=store,
        http=http,
        progress=progress,
        framework=reproducer.framework if reproducer else None,
        compiles=bool(reproducer and compiles(reproducer)),
        gfx=gfx_of(options),
        images=images,
    )


def gfx_of(options: Options) -> list[str]:
    """List the targets that a hunt would use. Empty if there is no GPU, or none that can be told."""
    if options.gfx:
        return [check_gfx(options.gfx)]
    with suppress(BisectError):
        return effective_gfx(choose_gpus(options.gpu), os.environ.get("HSA_OVERRIDE_GFX_VERSION"))
    return []


def available(options: Options, progress: Progress) -> list[Release]:
    """List the releases that a hunt with these options could run, without any login in their addresses."""
    with closing(Store()) as store:
        catalog = Catalog(context_for(options, store, Http(progress), progress))
        progress.working("Listing releases")
        ends = Ends(catalog.context.options)
        bounds = {flag: version for flag, (_, version) in ends.listed.items()}
        # A version by itself is only a bound of the list, and need not exist.
        is_bound = len(bounds) == 1 and not (options.good and options.bad)
        plan = (
            catalog.plan(Span(bounds.get("--good"), bounds.get("--bad")))
            if is_bound
            else ends.plan(catalog)[2]
        )
    usable = [release for release in plan.releases if not release.untestable]
    if not usable:
        progress.say("The source has no release in this range.")
    return [replace(release, location=public_location(release)) for release in usable]


def public_location(release: Release) -> str:
    return redact(release.location) if "://" in release.location else release.location


def origin(release: Release) -> str:
    """Say in a few words where a release comes from, or why it can't be run."""
    if release.untestable:
        return f"{'untestable' if release.source else 'missing'}: {release.untestable}"
    suite = f" {release.details['suite']}" if "suite" in release.details else ""
    over = f", over the image of {release.bases[0]}" if release.bases else ""
    # An image's tag tells its framework, and so does the name of a build of torch.
    framework = release.details.get("framework", "") if is_url(release.location) and release.rocm else ""
    return f"{release.source} {public_location(release)}{suite}{over}{framework and f', with {framework}'}"
