"""The commands that run a hunt: run, resume and shell."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bisect_rocm.cli import flags
from bisect_rocm.cli.flags import flag, switch
from bisect_rocm.cli.report import where_reports_are
from bisect_rocm.options import MATCHES

if TYPE_CHECKING:
    from bisect_rocm.journal.journal import Journal
    from bisect_rocm.progress import Progress

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The hunt's folder.", show_default=False)]
Out = Annotated[str | None, flag("DIR", "The hunt's folder. Default: a new one under results/.")]
Trace = Annotated[bool, switch("--trace", "Rerun the boundary with ROCm's logging on.")]
CheckLatest = Annotated[bool, switch("--check-latest", "See if the newest release still fails.")]
Texts = list[str] | None


def run(
    reproducer: Annotated[
        str | None,
        typer.Argument(
            metavar="REPRO", help="A script, program, source file, folder, or pytest file or node id."
        ),
    ] = None,
    args: Annotated[Texts, typer.Argument(metavar="[-- ARGS]", help="Arguments for the reproducer.")] = None,
    good: flags.Good = None,
    bad: flags.Bad = None,
    config: flags.Config = None,
    out: Out = None,
    dry_run: Annotated[bool, switch("--dry-run", "Show the plan and its cost, and stop.")] = False,
    source: flags.SourceFlag = None,
    image: flags.ImageFlag = None,
    registry: flags.RegistryFlag = None,
    apt_url: flags.AptUrl = None,
    apt_key: flags.AptKey = None,
    allow_unsigned: flags.AllowUnsigned = False,
    base_image: Annotated[str | None, flag("REF", "The image to put packages or tarballs on.")] = None,
    ubuntu_mirror: Annotated[str | None, flag("URL", "Where the base gets Ubuntu's own packages.")] = None,
    package: Annotated[Texts, flag("NAME", "Fetch this package from the start. May repeat.")] = None,
    release: flags.ReleaseFlag = None,
    tarball_index: flags.TarballIndex = None,
    wheel_index: flags.WheelIndex = None,
    skip: Annotated[Texts, flag("VERSION", "Never run this release; it stays a suspect. May repeat.")] = None,
    disk_limit: Annotated[str | None, flag("SIZE", "Keep the cache and pulled images under this.")] = None,
    runner: flags.RunnerFlag = None,
    gpu: Annotated[
        str | None, flag("all|INDEX|none", "The GPUs, as 0 or 0,2. Default: the first discrete one.")
    ] = None,
    gfx: flags.Gfx = None,
    cmd: Annotated[str | None, flag("COMMAND", "What to run: alone, or in a folder given as REPRO.")] = None,
    setup: Annotated[str | None, flag("COMMAND", "Run once in each stack, to install things.")] = None,
    requirements: Annotated[
        str | None, flag("FILE", "A pip requirements file of the other packages that it needs.")
    ] = None,
    build: Annotated[str | None, flag("COMMAND", "Run once in each stack, to compile.")] = None,
    env: Annotated[Texts, flag("K=V", "Set a variable. May repeat.")] = None,
    mount: Annotated[Texts, flag("SRC:DST[:rw]", "Share a path, read-only unless :rw. May repeat.")] = None,
    slurm: flags.Slurm = False,
    slurm_partition: flags.SlurmPartition = None,
    slurm_account: flags.SlurmAccount = None,
    slurm_gpus: flags.SlurmGpus = None,
    slurm_time: flags.SlurmTime = None,
    network: Annotated[str | None, flag("NAME", "none, host or one of the engine's networks.")] = None,
    docker_flags: Annotated[
        str | None, flag("FLAGS", "More access for containers, such as '--ipc host --cap-add SYS_PTRACE'.")
    ] = None,
    timeout: Annotated[
        str | None, flag("90s|10m", "For one run. Default: 10m, or 5 times the good end's.")
    ] = None,
    until: Annotated[str | None, flag("REGEX", "End a run as a pass when a line matches.")] = None,
    match: Annotated[str | None, flag("", "Hunt the bad end's failure, or any.", *MATCHES)] = None,
    bad_pattern: Annotated[Texts, flag("REGEX", "Output that means failure. May repeat.")] = None,
    good_pattern: Annotated[Texts, flag("REGEX", "Output that a pass must have. May repeat.")] = None,
    metric: Annotated[str | None, flag("REGEX|time|memory", "Hunt a change in this number.")] = None,
    compare: Annotated[
        str | None, flag("REGEX|none", "Hunt a change in these lines of the output, or in none.")
    ] = None,
    tolerance: Annotated[float | None, flag("1e-4", "The relative change in a number that counts.")] = None,
    ask: Annotated[bool, switch("--ask", "Ask you after each run whether it was good.")] = False,
    deterministic: Annotated[bool, switch("--deterministic", "Trust each run, and repeat none.")] = False,
    confidence: Annotated[float | None, flag("0.99", "How sure the answer must be.")] = None,
    max_runs: Annotated[int | None, flag("N", "Stop with the best answer after this many runs.")] = None,
    max_time: Annotated[str | None, flag("2h", "Start no run after this long.")] = None,
    no_components: Annotated[bool, switch("--no-components", "Stop at the release.")] = False,
    only_target: Annotated[bool, switch("--only-target", "Don't locate other failures on the way.")] = False,
    trace: Trace = False,
    check_latest: CheckLatest = False,
) -> None:
    """Find the first bad release and the component at fault.

    \b
    Examples:
      bisect-rocm run repro.py --good 3.5.1 --bad 3.10
      bisect-rocm run kernel.hip --good 6.2 --bad 7.2 -- --size 768
      bisect-rocm run tests/test_ops.py::test_matmul --bad latest
      bisect-rocm run --cmd rocminfo --good 6.0 --bad /opt/rocm
      bisect-rocm run app/ --build make --cmd ./bench --metric time --bad 7.1
    """
    after_dashes = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    if (config or cmd) and reproducer is not None and after_dashes == [reproducer, *(args or ())]:
        # The parser gives the first of these to REPRO, although the config or --cmd says what to run.
        reproducer, args = None, after_dashes
    options = flags.options_of(config, locals())
    from bisect_rocm.hunt.run_hunt import start_hunt

    _conduct(lambda progress, answered: start_hunt(options, progress, answered))


def resume(
    folder: Folder,
    max_runs: Annotated[int | None, flag("N", "A new budget: this many more runs.")] = None,
    max_time: Annotated[str | None, flag("2h", "A new budget: this much more time.")] = None,
    components: Annotated[
        bool, switch("--components", "Find the component, despite --no-components.")
    ] = False,
    trace: Trace = False,
    check_latest: CheckLatest = False,
) -> None:
    """Go on with a hunt that has stopped, or take a finished one further.

    \b
    Examples:
      bisect-rocm resume results/2026-01-05-093000-repro
      bisect-rocm resume results/2026-01-05-093000-repro --trace --max-runs 20
    """
    from bisect_rocm.hunt.run_hunt import resume_hunt
    from bisect_rocm.journal.records import Resumed

    more = Resumed(
        max_runs=max_runs, max_time=max_time, components=components, trace=trace, check_latest=check_latest
    )
    _conduct(lambda progress, answered: resume_hunt(folder, progress, answered, more))


def shell(
    folder: Folder, side: Annotated[str, typer.Argument(metavar="good|bad", show_default=False)]
) -> None:
    """Open a shell in the stack on one side of a hunt's boundary.

    \b
    Example:
      bisect-rocm shell results/2026-01-05-093000-repro bad
    """
    from bisect_rocm.cli.display import display
    from bisect_rocm.hunt.shell import open_shell

    with display() as progress:
        raise typer.Exit(open_shell(folder, side, progress))


def conduct(hunt: Callable[[Progress, Callable[[Journal], None]], Journal | None]) -> Journal | None:
    """Run a hunt under the display, and print its answer. A dry run has no journal."""
    from bisect_rocm.cli.display import display
    from bisect_rocm.report import answer_line, summary

    with display() as progress:

        def answered(journal: Journal) -> None:
            progress.working("")
            print(answer_line(journal), flush=True)
            progress.say("That answer is saved. Looking further; Ctrl-C loses nothing.")

        journal = hunt(progress, answered)
    if journal:
        print(f"\n{summary(journal).rstrip()}")
        print(where_reports_are(journal.folder))
    return journal


def _conduct(hunt: Callable[[Progress, Callable[[Journal], None]], Journal | None]) -> None:
    if journal := conduct(hunt):
        assert journal.concluded
        raise typer.Exit(0 if journal.concluded.finding.has_boundary else 1)
