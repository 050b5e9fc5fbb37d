"""Begin a hunt, or go on with one."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from bisect_rocm.errors import MachineError, UsageError, explained
from bisect_rocm.hunt.announce import announce_estimate, announce_plan
from bisect_rocm.hunt.hunt_lab import hunt_lab
from bisect_rocm.hunt.pipeline import run_stages
from bisect_rocm.journal.journal import REPRODUCER, Journal, refuse_to_overwrite
from bisect_rocm.journal.records import Began, Run
from bisect_rocm.lab.freezes import account_for_freezes
from bisect_rocm.lab.open_resources import drafted, open_resources, reopen_resources
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.report import remember_private, write_reports
from bisect_rocm.reproducer import snapshot
from bisect_rocm.sources.choice import checked_options
from bisect_rocm.stacks.resources import Resources
from bisect_rocm.store.files import remove_folder
from bisect_rocm.versions.spellings import resolve
from bisect_rocm.versions.version import Version

Answered = Callable[[Journal], None]

# The copy gets its real name only once the journal has begun, so a killed start leaves nothing in the way.
_PARTIAL = ".reproducer.partial"
_WRITTEN = (REPRODUCER, "logs", "report.json", "report.md", "report.html")


def start_hunt(
    options: Options,
    progress: Progress,
    answered: Answered = lambda _: None,
    *,
    planned: Began | None = None,
    stand_ins: bool = False,
) -> Journal | None:
    """Run a new hunt, and return its journal, or None after a dry run. `planned` may bring the plan."""
    options = checked_options(options)
    files = snapshot.gather(options)
    folder = _choose_folder(options)
    with open_resources(planned or drafted(options, files, *_ends(options)), progress) as (resources, began):
        if not planned:
            progress.working("Listing releases")
            plan = resources.catalog.between(Version.parse(began.good), Version.parse(began.bad))
            began = replace(began, plan=plan.releases, outside=plan.outside, stand_ins=stand_ins)
        announce_plan(began, progress)
        for source, releases in resources.catalog.by_source(began.plan).items():
            source.check_plan(releases)
        draft = hunt_lab(resources, Journal.draft(folder, began))
        estimate = draft.costs.estimate()
        announce_estimate(estimate, progress)
        draft.disk.refuse_early(estimate)
        if options.dry_run:
            return None
        folder.mkdir(parents=True, exist_ok=True)
        remove_folder(folder / _PARTIAL)
        snapshot.keep_copy(files, folder / _PARTIAL)
        with Journal.writing(folder, began) as journal:
            _pursue(resources, journal, answered)
    return journal


def resume_hunt(folder: Path, progress: Progress, answered: Answered = lambda _: None) -> Journal:
    """Go on with a hunt from its journal, and return that."""
    with Journal.writing(folder) as journal:
        last = journal.concluded
        if last and last.stage == "hunt" and not last.finding.budget_spent:
            progress.say("This hunt has ended; there is nothing left to run.")
            write_reports(journal)
            return journal
        with reopen_resources(journal, progress) as resources:
            resources.runner.clear()
            if not resources.options.slurm:  # this machine ran nothing, so its reboot is no freeze
                account_for_freezes(journal, progress)
            progress.say(f"Resuming after {sum(1 for _ in journal.all(Run))} runs")
            _pursue(resources, journal, answered, resumed=True)
    return journal


def _ends(options: Options) -> tuple[Version, Version]:
    if not options.good or not options.bad:
        raise UsageError("Name both ends: --good, a release that works, and --bad, one that does not.")
    good, bad = resolve(options.good, "--good"), resolve(options.bad, "--bad")
    if good == bad:
        raise UsageError(f"--good and --bad are both {good}. Name two different releases.")
    return good, bad


def _choose_folder(options: Options) -> Path:
    if options.out:
        folder = Path(os.path.expanduser(options.out))
    else:
        name = re.sub(r"[^\w.-]+", "-", Path(options.reproducer or "").stem)
        first = f"results/{datetime.now():%Y-%m-%d-%H%M%S}-{name}"
        folder = Path(f"{first}-{os.getpid()}" if os.path.exists(first) else first)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--out {folder} is a file. Name a folder.")
    if not options.dry_run:
        refuse_to_overwrite(folder)
        for name in _WRITTEN:
            if os.path.lexists(folder / name):
                raise UsageError(f"A hunt in {folder} would overwrite its {name}. Give --out another folder.")
    return folder


def _pursue(resources: Resources, journal: Journal, answered: Answered, *, resumed: bool = False) -> None:
    """Run the stages that are left, and write the reports however that ends."""
    lab = hunt_lab(resources, journal)
    how_to_resume = f"Nothing is lost. Go on with: bisect-rocm resume {shlex.quote(str(journal.folder))}"
    try:
        remember_private(journal)
        if (journal.folder / _PARTIAL).is_dir():
            (journal.folder / _PARTIAL).rename(journal.folder / REPRODUCER)
        if not (journal.folder / REPRODUCER).is_dir():
            raise UsageError(f"{journal.folder / REPRODUCER} is gone. Restore it, or start a new hunt.")
        (journal.folder / "logs").mkdir(exist_ok=True)
        if resumed:
            lab.pick_up()
            lab.check_gpu()
        run_stages(lab, answered)
        write_reports(journal)
        lab.close()
        lab.disk.settle()
    except (MachineError, OSError) as error:
        _save_what_is_known(journal)
        raise MachineError(f"{explained(error)}\n{how_to_resume}") from error
    except KeyboardInterrupt:
        _save_what_is_known(journal)
        raise KeyboardInterrupt(how_to_resume) from None
    finally:
        lab.close()


def _save_what_is_known(journal: Journal) -> None:
    with suppress(OSError, MachineError):  # the disk may be full
        write_reports(journal)
