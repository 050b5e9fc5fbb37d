"""The sweep command."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from bisect_rocm.cli import flags
from bisect_rocm.cli.flags import flag


def sweep(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file.", show_default=False)],
    out: Annotated[
        str | None,
        flag("DIR", "The sweep's folder, and its memory. Default: results/ and the config's name."),
    ] = None,
    jobs: Annotated[int | None, flag("N", "Run this many reproducers at once, one on each GPU.")] = None,
    slurm: flags.Slurm = False,
    slurm_partition: flags.SlurmPartition = None,
    slurm_account: flags.SlurmAccount = None,
    slurm_gpus: flags.SlurmGpus = None,
    slurm_time: flags.SlurmTime = None,
) -> None:
    """Run reproducers on a range of releases, and bisect each regression.

    Only what is new since the last sweep is run. Exits 1 if there is a new regression.

    \b
    Example:
      bisect-rocm sweep configs/nightly.yaml --out results/nightly
    """
    given = {name: value for name, value in locals().items() if name.startswith("slurm") and value}
    from bisect_rocm.cli.display import display
    from bisect_rocm.sweep.outputs import summary
    from bisect_rocm.sweep.run_sweep import run_sweep
    from bisect_rocm.sweep.sweep_config import load_sweep

    with display() as progress:
        settings = load_sweep(config, out, given)
        with run_sweep(settings, jobs, progress) as results:
            progress.working("")
            print(summary(results, settings.folder), flush=True)
    raise typer.Exit(results.exit_code)
