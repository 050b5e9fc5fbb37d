"""Lay out the matrix: each reproducer's releases, their keys, and what earlier sweeps left of them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bisect_rocm.errors import BisectError, MachineError, Unavailable, UsageError, explained
from bisect_rocm.journal.journal import Journal, has_begun
from bisect_rocm.journal.records import Began, Release
from bisect_rocm.journal.release_names import file_name
from bisect_rocm.lab.freezes import account_for_freezes
from bisect_rocm.lab.open_resources import drafted, open_resources
from bisect_rocm.machine.gpus import choose_gpus
from bisect_rocm.parallel import parallel
from bisect_rocm.progress import Progress
from bisect_rocm.reproducer import snapshot
from bisect_rocm.sources.catalog import Catalog, Plan
from bisect_rocm.sources.choice import checked_options, release_id
from bisect_rocm.sources.ends import Ends
from bisect_rocm.store.manifest import digest_of
from bisect_rocm.sweep.cell_keys import files_key, row_key, sources_key
from bisect_rocm.sweep.matrix import Cell, Row, RowHunt
from bisect_rocm.sweep.name_order import remembered_places
from bisect_rocm.sweep.rereading import is_unreadable, reread
from bisect_rocm.sweep.sweep_config import Sweep, SweepEntry
from bisect_rocm.versions.spellings import resolve
from bisect_rocm.versions.version import Span

# A plan, and for each of its releases the key or why there is none.
Listing = tuple[Plan, dict[str, str | Unavailable]]


def lay_out(sweep: Sweep, jobs: int, progress: Progress) -> list[Row]:
    rows, listings, machines = [], dict[object, Listing](), dict[object, Began]()
    for entry in _on_their_gpus(sweep.entries, jobs, progress):
        row = Row(entry=entry, folder=sweep.folder / "hunts" / entry.name)
        progress.working(f"{entry.name}: listing releases")
        try:
            row = _with_cells(row, sweep.folder, listings, machines, progress)
            _recall(row, sweep.folder / "cells" / entry.name, progress)
        except (BisectError, OSError) as error:
            row.stop(as_problem(error))
            progress.warn(f"{entry.name}: {row.error}")
        rows.append(row)
    return rows


def as_problem(error: BisectError | OSError) -> BisectError:
    """Make a plain copy of an error, which can pass between processes."""
    return (UsageError if isinstance(error, UsageError) else MachineError)(explained(error))


def _on_their_gpus(entries: Sequence[SweepEntry], jobs: int, progress: Progress) -> list[SweepEntry]:
    """Give each reproducer that names no GPU one card of the default's model, for the whole sweep."""
    free = [entry for entry in entries if entry.options.gpu is None and not entry.options.slurm]
    if jobs == 1 or not free:
        return list(entries)
    try:
        first = choose_gpus(None)[0]
    except MachineError:
        return list(entries)  # each of them reports it
    cards = [str(gpu.index) for gpu in choose_gpus("all") if (gpu.name, gpu.gfx) == (first.name, first.gfx)][
        :jobs
    ]
    if len(cards) < min(jobs, len(free)):
        progress.warn(f"--jobs {jobs}: this machine has {len(cards)} of {first.name}, and each runs one job.")
    chosen = {entry.name: cards[number % len(cards)] for number, entry in enumerate(free)}
    return [replace(e, options=replace(e.options, gpu=chosen.get(e.name, e.options.gpu))) for e in entries]


def _with_cells(
    row: Row, out: Path, listings: dict[object, Listing], machines: dict[object, Began], progress: Progress
) -> Row:
    span, options = row.entry.span, checked_options(row.entry.options)
    ends = (span.low, span.high or span.low) if span.low else Ends(options).guessed
    # The sweep's own folder may lie inside the reproducer's, and changes every time.
    own = Path(os.path.realpath(out))
    gathered = snapshot.gather(options).items()
    files = {name: path for name, path in gathered if not path.parent.resolve().is_relative_to(own)}
    # The same id in every sweep, so that each clears what a killed one left running.
    began = replace(drafted(options, files, *ends), id=digest_of(str(row.folder)))
    # To learn a compute node's GPU and driver costs a wait in the queue, so rows that ask alike share it.
    asked = (
        *(v for name, v in vars(options).items() if name.startswith(("slurm", "gpu", "gfx"))),
        began.gfx_override,
    )
    if asked in machines:
        began = replace(began, machine=machines[asked].machine, gfx=machines[asked].gfx)
    with open_resources(began, progress) as (resources, began):
        machines[asked] = began = replace(began, options=replace(options, runner=began.runner))
        if (shared := (sources_key(began), span)) not in listings:
            listings[shared] = _listing(resources.catalog, row.entry)
        # With those beyond `to`, so that whatever else an earlier sweep ran is older.
        onward = None if span.low else resources.catalog.by_name(options.good, None)
    (plan, keys), content, cells = listings[shared], files_key(files), []
    places = remembered_places(out / "cells" / row.entry.name, onward.releases) if onward else {}
    everything = {release.version: release for release in (*plan.outside, *plan.releases)}
    for planned in plan.releases:
        parts = [keys.get(release, "") for release in (planned.version, *planned.bases)]
        key = digest_of(row_key(began, content), [part if isinstance(part, str) else "" for part in parts])
        cell = Cell(
            planned=planned,
            places=places,
            folder=out / "cells" / row.entry.name / f"{file_name(planned.version)}-{key}",
            bases=tuple(everything[release] for release in planned.bases),
            unavailable=planned.untestable or ("" if isinstance(parts[0], str) else str(parts[0])),
        )
        cells.append(cell)
    return replace(row, began=began, files=files, files_key=content, cells=cells, places=places)


def _recall(row: Row, cells: Path, progress: Progress) -> None:
    """Read what earlier sweeps left of the row's cells and hunts, with today's rules."""
    for folder in filter(has_begun, row.folder.glob("*")):
        row.hunts[folder] = hunt = RowHunt.of(Journal.read(folder), row)
        good = hunt.journal.began.good
        runs = (run for run in hunt.journal.in_order() if run.stack.whole and run.stack.release == good)
        finished = (folder / run.log for run in runs if run.went_to_the_end)
        hunt.good.reread = hunt.bad.reread = reread(hunt.journal, next(finished, None), good)
    for cell in row.cells:
        if not cell.unavailable and has_begun(cell.folder):
            with cell.writing() as journal:
                if not row.entry.options.slurm:  # this machine runs nothing then, so its reboot is no freeze
                    account_for_freezes(journal, progress)
            if is_unreadable(journal):
                cell.discard(0, "The rules have changed, and the logs are gone.")
    row.departed = _departed(row, cells)
    baseline = None
    for cell in row.all_cells:
        if cell.journal:
            cell.reread = reread(cell.journal, baseline)
            baseline = next((cell.folder / run.log for run in cell.passes), baseline)


def _departed(row: Row, cells: Path) -> list[Cell]:
    """Read the last cell that was begun for each release that can't be had now."""
    present = {file_name(cell.version) for cell in row.cells if not cell.unavailable}
    folders = (folder for folder in cells.glob("*") if folder.name.rpartition("-")[0] not in present)
    journals = sorted(map(Journal.read, filter(has_begun, folders)), key=lambda each: each.began.time)
    last = {journal.began.good: journal for journal in journals}
    return [
        Cell(planned=each.began.plan[0], folder=each.folder, journal=each, places=row.places)
        for each in last.values()
    ]


def _named_plan(catalog: Catalog) -> Plan:
    """Plan a range that goes by name. As with versions, its ends are bounds, which need not exist."""
    options = catalog.context.options
    if not (plan := catalog.by_name(options.good, options.bad)):
        low, high = (resolve(end, "releases") if end else None for end in (options.good, options.bad))
        return Catalog(replace(catalog.context, holds_framework=False)).plan(Span(low, high))
    first = release_id(options, options.good or "", "from")
    if options.bad and first in [release.version for release in plan.releases[1:]]:
        raise UsageError(f"`from`, {options.good}, is newer than `to`, {options.bad}. Swap them.")
    return plan


def _listing(catalog: Catalog, entry: SweepEntry) -> Listing:
    plan = catalog.plan(entry.span) if entry.span.low else _named_plan(catalog)
    first, last = entry.span.low or entry.options.good, entry.span.high or entry.options.bad
    # A release that no source has is a suspect between two others, and of no interest beyond them.
    offered = [index for index, planned in enumerate(plan.releases) if planned.source]
    if not offered:
        raise UsageError(
            f"No source has a release from {first} to {last or 'the newest'}. "
            "`bisect-rocm releases` lists those that there are."
        )
    plan = replace(plan, releases=plan.releases[offered[0] : offered[-1] + 1])

    def key(planned: Release) -> str | Unavailable:
        try:
            return catalog.of(planned).fingerprint(planned)
        except Unavailable as error:
            return error

    usable = [planned for planned in (*plan.releases, *plan.outside) if not planned.untestable]
    return plan, dict(zip((planned.version for planned in usable), parallel(key, usable), strict=True))
