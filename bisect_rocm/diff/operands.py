"""Find and fetch the two trees that the user asked `diff` to compare."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache

from bisect_rocm.components.compare import Fetched
from bisect_rocm.components.contents import Contents
from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.images.images import Images
from bisect_rocm.journal.records import Release
from bisect_rocm.net.http import Http
from bisect_rocm.options import Options, release_names
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import show_size
from bisect_rocm.runners.choose_runner import make_runner
from bisect_rocm.runners.runner import Access
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.sources.choice import goes_by_name, release_id
from bisect_rocm.sources.listing import context_for
from bisect_rocm.sources.source import no_images
from bisect_rocm.store.store import Store
from bisect_rocm.versions.spellings import no_such_release, resolve
from bisect_rocm.versions.version import Span, Version


@dataclass(frozen=True)
class Operand:
    """One side of the comparison."""

    name: str  # as the user wrote it
    release: Release
    fetched: Fetched
    caveat: str


@contextmanager
def fetched_operands(names: Sequence[str], options: Options, progress: Progress) -> Iterator[list[Operand]]:
    """Fetch what the names stand for, after saying how much that is. The files last until the block ends."""
    with closing(Store()) as store, ExitStack() as cleanup:
        context = context_for(options, store, Http(progress), progress)

        @cache
        def images() -> Images:
            access = Access(hunt=uuid.uuid4().hex[:16])
            runner = make_runner(options, access, store, context.http, progress, needs_images=True)
            cleanup.callback(runner.clear)
            return runner.images or no_images()

        ends = replace(context.options, good=names[0], bad=names[1])  # which may call for a source
        catalog = Catalog(replace(context, options=ends, images=images, holds_framework=False))
        releases = _releases(catalog, names)
        # An index tells the size of a release that comes in packages, and which of them need no comparing.
        listed = {n: catalog.contents(each) for n, each in enumerate(releases) if catalog.of(each).on_demand}
        if len(listed) == len(releases):
            equal = set.intersection(*map(_checksums, listed.values()))
            listed = {n: contents.without(equal) for n, contents in listed.items()}
        sizes = [contents.missing(contents.components) for contents in listed.values()]
        sizes += [source.missing(own) for source, own in catalog.by_source(releases).items()]
        download, disk = sum(size.download for size in sizes), sum(size.disk for size in sizes)
        progress.say(f"Download: {show_size(download)}; disk use: {show_size(disk)}")
        operands = []
        for number, (name, release) in enumerate(zip(names, releases, strict=True)):
            contents = listed.get(number) or catalog.contents(release, to_compare=True)
            progress.working("Getting the packages")
            fetched = Fetched(contents, contents.fetch(contents.components))
            operands.append(Operand(name, release, fetched, catalog.of(release).caveat(release)))
        yield operands


def _releases(catalog: Catalog, names: Sequence[str]) -> list[Release]:
    options = catalog.context.options
    given = release_names(options.release)
    placed = {name: catalog.locate(name) for name in names if name not in given}
    if listed := [name for name in names if not placed.get(name)]:
        placed |= _by_name(catalog, listed)
    read = [placed.get(name) or resolve(name, "The release") for name in names]
    versions = [item for item in read if isinstance(item, Version)]
    # One plan for both releases, so that they are builds for the same system.
    plan = catalog.plan(Span(min(versions), max(versions))).releases if versions else ()
    offered = {release.rocm: release for release in plan if release.source and release.rocm}

    def planned(name: str, version: Version) -> Release:
        if version not in offered:
            raise no_such_release(name, version, list(offered), "The release")
        return _usable(offered[version])

    return [
        planned(n, item) if isinstance(item, Version) else item for n, item in zip(names, read, strict=True)
    ]


def _by_name(catalog: Catalog, names: Sequence[str]) -> dict[str, Release]:
    """Find the releases that go by name. Two are looked up together, so that they suit one system."""
    options = catalog.context.options
    ids = {name: release_id(options, name, "The release") for name in names if goes_by_name(options, name)}
    if not ids or not (plan := catalog.by_name(names[0], names[-1])):
        return {}
    offered = {release.version: release for release in plan.releases}
    if missing := [name for name in ids if ids[name] not in offered]:
        raise UsageError(f"The sources in use have no {missing[0]}. `bisect-rocm releases` lists theirs.")
    return {name: _usable(offered[ids[name]]) for name in ids}


def _usable(release: Release) -> Release:
    if not release.source:
        raise UsageError(release.untestable)
    if release.untestable:
        raise MachineError(f"{release.version} can't be used: {release.untestable}")
    return release


def _checksums(contents: Contents) -> set[str]:
    return {
        checksum for each in contents.components.values() for checksum in each.packages.values() if checksum
    }
