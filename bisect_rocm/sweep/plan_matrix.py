"""Lay out the matrix: each reproducer's releases, their keys, and what earlier sweeps left of them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bisect_rocm.errors import BisectError, MachineError, Unavailable, UsageError, explained
from bisect_rocm.journal import journal
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Began, Planned
from bisect_rocm.lab.freezes import account_for_freezes
from bisect_rocm.lab.open_resources import drafted, opened
from bisect_rocm.machine.gpus import choose_gpus, list_gpus
from bisect_rocm.options.validate import check, pinned
from bisect_rocm.parallel import parallel
from bisect_rocm.progress import Progress
from bisect_rocm.reproducer import snapshot
from bisect_rocm.sources.catalog import Catalog, Plan
from bisect_rocm.sweep.cell_keys import digest_of, files_key, release_key, row_key, sources_key
from bisect_rocm.sweep.matrix import VOUCHED, Cell, Row
from bisect_rocm.sweep.sweep_config import Sweep, SweepEntry

# A plan, and for each of its releases the key or why there is none.
Listing = tuple[Plan, dict[str, str | Unavailable]]


def lay_out(sweep: Sweep, jobs: int, progress: Progress) -> list[Row]:
    rows, listings, machines = [], dict[object, Listing](), dict[object, Began]()
    for entry in _on_their_gpus(sweep.entries, jobs, progress):
        row = Row(entry=entry, folder=sweep.folder / "hunts" / entry.name)
        rows.append(row)
        progress.working(f"{entry.name}: listing releases")
        try:
            _fill(row, sweep.folder, listings, machines, progress)
        except (BisectError, OSError) as error:
            row.error = as_problem(error)
            progress.warn(f"{entry.name}: {row.error}")
    return rows


def as_problem(error: BisectError | OSError) -> BisectError:
    """A plain copy, which can pass between processes."""
    return (UsageError if isinstance(error, UsageError) else MachineError)(explained(error))


def has_begun(folder: Path) -> bool:
    """Whether it has a journal with a whole first record."""
    if not (folder / journal.NAME).is_file():
        return False
    with (folder / journal.NAME).open("rb") as file:
        return file.readline().endswith(b"\n")


def _on_their_gpus(entries: Sequence[SweepEntry], jobs: int, progress: Progress) -> list[SweepEntry]:
    """A reproducer that names no GPU keeps one card for the whole sweep. All are of the default's model."""
    free = [entry for entry in entries if entry.options.gpu is None and not entry.options.slurm]
    if jobs == 1 or not free:
        return list(entries)
    try:
        first = choose_gpus(None)[0]
    except MachineError:
        return list(entries)  # each of them reports it
    cards = [str(gpu.index) for gpu in list_gpus() if (gpu.name, gpu.gfx) == (first.name, first.gfx)][:jobs]
    if len(cards) < min(jobs, len(free)):
        progress.warn(f"--jobs {jobs}: this machine has {len(cards)} of {first.name}, and each runs one job.")
    chosen = {entry.name: cards[number % len(cards)] for number, entry in enumerate(free)}
    return [replace(e, options=replace(e.options, gpu=chosen.get(e.name, e.options.gpu))) for e in entries]


def _fill(
    row: Row, out: Path, listings: dict[object, Listing], machines: dict[object, Began], progress: Progress
) -> None:
    span = row.entry.span
    assert span.low
    check(row.entry.options)
    options = pinned(row.entry.options)
    # The sweep's own folder may lie inside the reproducer's, and changes every time.
    own = Path(os.path.realpath(out))
    gathered = snapshot.gather(options).items()
    row.files = {name: path for name, path in gathered if not path.parent.resolve().is_relative_to(own)}
    row.files_key = files_key(row.files)
    # The same id in every sweep, so that each clears what a killed one left running.
    began = replace(
        drafted(options, row.files, span.low, span.high or span.low), id=digest_of(str(row.folder))
    )
    # To learn a compute node's GPU and driver costs a wait in the queue, so rows that ask alike share it.
    asked = (
        *(v for name, v in vars(options).items() if name.startswith(("slurm", "gpu", "gfx"))),
        began.gfx_override,
    )
    if asked in machines:
        began = replace(began, machine=machines[asked].machine, gfx=machines[asked].gfx)
    with opened(began, out, progress) as hunt:
        began = machines[asked] = hunt.journal.began
        began = replace(began, runner=hunt.runner.name, options=replace(options, runner=hunt.runner.name))
        if (shared := (sources_key(began), span)) not in listings:
            listings[shared] = _listing(hunt.sources, row.entry)
    row.began, (plan, keys) = began, listings[shared]
    everything = {planned.version: planned for planned in (*plan.outside, *plan.releases)}
    common = row_key(began, row.files_key)
    for planned in plan.releases:
        parts = [keys.get(version, "") for version in (planned.version, *planned.bases)]
        key = digest_of(common, [part if isinstance(part, str) else "" for part in parts])
        cell = Cell(
            planned=planned,
            folder=out / "cells" / row.entry.name / f"{planned.version}-{key}",
            bases=tuple(everything[version] for version in planned.bases),
            unavailable=planned.untestable or ("" if isinstance(parts[0], str) else str(parts[0])),
        )
        if not cell.unavailable and has_begun(cell.folder):
            cell.vouched = (cell.folder / VOUCHED).exists()
            with Journal.writing(cell.folder) as cell.journal:
                if not options.slurm:  # this machine runs nothing then, so its reboot is no freeze
                    account_for_freezes(cell.journal, progress)
        row.cells.append(cell)
    for folder in filter(has_begun, row.folder.glob("*")):
        hunted = Journal.read(folder)
        if hunted.concluded and hunted.concluded.stage == "hunt":
            row.hunts[folder] = hunted


def _listing(sources: Catalog, entry: SweepEntry) -> Listing:
    plan = sources.plan(entry.span)
    # A release that no source has is a suspect between two others, and of no interest beyond them.
    offered = [index for index, planned in enumerate(plan.releases) if planned.source]
    if not offered:
        raise UsageError(
            f"No source has a release from {entry.span.low} to {entry.span.high or 'the newest'}. "
            "`bisect-rocm releases` lists those that there are."
        )
    plan = replace(plan, releases=plan.releases[offered[0] : offered[-1] + 1])

    def key(planned: Planned) -> str | Unavailable:
        try:
            return release_key(sources, planned)
        except Unavailable as error:
            return error

    usable = [planned for planned in (*plan.releases, *plan.outside) if not planned.untestable]
    return plan, dict(zip((planned.version for planned in usable), parallel(key, usable), strict=True))
