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
from bisect_rocm.hunt.stand_in import StandIn
from bisect_rocm.hunt.step_back import SteppingBack
from bisect_rocm.journal.journal import REPRODUCER, Journal, refuse_to_overwrite
from bisect_rocm.journal.records import Began, Resumed, Run
from bisect_rocm.lab.ask import require_terminal
from bisect_rocm.lab.freezes import account_for_freezes
from bisect_rocm.lab.open_resources import drafted, open_resources, reopen_resources
from bisect_rocm.options import Options
from bisect_rocm.options.validate import validate
from bisect_rocm.progress import Progress
from bisect_rocm.report import remember_private, write_reports
from bisect_rocm.reproducer import snapshot
from bisect_rocm.reproducer.describe import program_of
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.sources.choice import checked_options
from bisect_rocm.sources.ends import Ends
from bisect_rocm.stacks.resources import Resources
from bisect_rocm.stages.held_framework import search_with_held_framework
from bisect_rocm.stages.table import STAGES
from bisect_rocm.store.files import remove_folder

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
    if options.ask and not options.dry_run:
        require_terminal()
    files = snapshot.gather(options)
    folder = _choose_folder(options)
    if not planned and not options.bad:
        raise UsageError(
            "Name a release that fails with --bad, such as --bad 6.4 or --bad latest, "
            "and one that works with --good if you know of one."
        )
    with open_resources(planned or drafted(options, files, *Ends(options).guessed), progress) as (
        resources,
        began,
    ):
        if not planned:
            progress.working("Listing releases")
            began = replace(_with_plan(began, resources.catalog), stand_ins=stand_ins)
        announce_plan(began, progress)
        for source, releases in resources.catalog.by_source(began.plan).items():
            source.check_plan(releases)
        draft = hunt_lab(resources, Journal.draft(folder, began))
        estimate = draft.costs.estimate()
        may_spare = not began.steps_back and StandIn(draft).is_worth_a_try()
        announce_estimate(began, estimate, progress, may_spare=may_spare)
        draft.disk.refuse_early(estimate)
        if options.dry_run:
            return None
        folder.mkdir(parents=True, exist_ok=True)
        remove_folder(folder / _PARTIAL)
        snapshot.keep_copy(files, folder / _PARTIAL)
        with Journal.writing(folder, began) as journal:
            _pursue(resources, journal, answered)
    return journal


def resume_hunt(
    folder: Path, progress: Progress, answered: Answered = lambda _: None, more: Resumed | None = None
) -> Journal:
    """Go on with a hunt from its journal, and return that. `more` is what is now wanted of it besides."""
    with Journal.writing(folder) as journal:
        options, more = journal.began.options, more or Resumed()
        if more.has_budget:
            validate(more.amend(options))
        # The newest release may be another one by now, so only that check is worth repeating.
        more = replace(
            more, components=more.components and options.no_components, trace=more.trace and not options.trace
        )
        last, adds_work = journal.concluded, more.components or more.trace or more.check_latest
        ended = last and last.stage == "hunt" and not last.finding.budget_spent
        if last and ended and not (adds_work and last.finding.has_boundary):
            because = " It found no boundary, which those flags need." if adds_work else ""
            progress.say(f"This hunt has ended; there is nothing left to run.{because}")
            write_reports(journal)
            return journal
        if options.ask:
            require_terminal()
        if more != Resumed():
            journal.append(more)
        with reopen_resources(journal, progress) as resources:
            resources.runner.clear()
            if not resources.options.slurm:  # this machine ran nothing, so its reboot is no freeze
                account_for_freezes(journal, progress)
            progress.say(f"Resuming after {sum(1 for _ in journal.all(Run))} runs")
            _pursue(resources, journal, answered, resumed=True)
    return journal


def _with_plan(began: Began, catalog: Catalog) -> Began:
    """Make the plan, which pins the ends: a resumed hunt never asks again what `latest` is."""
    good, bad, plan = Ends(began.options).plan(catalog)
    began = replace(began, good=str(good), bad=str(bad), plan=plan.releases, outside=plan.outside)
    if good:
        return began
    older = [release.version for release in plan.releases[:-1] if not release.untestable]
    if not older:
        raise UsageError(
            f"The sources in use have no release before {bad} to step back to. Choose others with --source "
            "or --release. To find a fix, give --good a newer release that works."
        )
    return replace(began, steps_back=True).with_good(older[-1])


def _choose_folder(options: Options) -> Path:
    if options.out:
        folder = Path(os.path.expanduser(options.out))
    else:
        name = re.sub(r"[^\w.-]+", "-", snapshot.path_of(options).stem or program_of(options))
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
        first, *later = STAGES
        search = SteppingBack(lab) if journal.began.steps_back else StandIn(lab)
        run_stages(
            lab,
            answered,
            (replace(first, run=lambda *_: search_with_held_framework(lab, search.run)), *later),
        )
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
