"""The doctor command."""

from __future__ import annotations

from typing import Annotated

import typer

from bisect_rocm.cli import flags
from bisect_rocm.errors import MachineError


def doctor(
    good: flags.Good = None,
    bad: flags.Bad = None,
    gpu: Annotated[
        str | None, flags.flag("all|INDEX|none", "The GPUs to check. Default: the first discrete one.")
    ] = None,
    source: flags.SourceFlag = None,
    image: flags.ImageFlag = None,
    registry: flags.RegistryFlag = None,
    apt_url: flags.AptUrl = None,
    apt_key: flags.AptKey = None,
    allow_unsigned: flags.AllowUnsigned = False,
    release: flags.ReleaseFlag = None,
    tarball_index: flags.TarballIndex = None,
    wheel_index: flags.WheelIndex = None,
    runner: flags.RunnerFlag = None,
    gfx: flags.Gfx = None,
    config: flags.Config = None,
    as_json: flags.Json = False,
) -> None:
    """Check the driver, the GPUs, the engine, disk space and the sources, and say how to fix what fails.

    It exits 3 if a check fails, and 0 if there are only warnings.

    \b
    Example:
      bisect-rocm doctor --good 6.0 --bad 6.4
    """
    options = flags.options_of(config, locals())
    import json
    from dataclasses import asdict

    from bisect_rocm.cli.display import display, printable
    from bisect_rocm.doctor.machine_checks import examine

    with display() as progress:
        checks = examine(options, progress)
    if as_json:
        print(json.dumps([asdict(check) for check in checks], indent=2))
    else:
        for check in checks:
            status = check.status.upper() if check.status in ("failed", "warning") else check.status
            print(printable(f"{status:7}  {check.name:11}  {check.message}"))
    if any(check.status == "failed" for check in checks):
        raise typer.Exit(MachineError.exit_code)
