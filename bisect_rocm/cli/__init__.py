"""The command line. Each command parses, calls one function and prints."""

from __future__ import annotations

import os
import signal
import sys
from typing import Annotated

import typer

from bisect_rocm.cli.cache import cache
from bisect_rocm.cli.classify import classify
from bisect_rocm.cli.commits import commits
from bisect_rocm.cli.demo import demo
from bisect_rocm.cli.diff import diff
from bisect_rocm.cli.doctor import doctor
from bisect_rocm.cli.help_groups import GroupedHelp
from bisect_rocm.cli.hunts import resume, run, shell
from bisect_rocm.cli.releases import releases
from bisect_rocm.cli.report import report
from bisect_rocm.cli.sweep import sweep
from bisect_rocm.cli.targets import targets
from bisect_rocm.cli.workaround import workaround
from bisect_rocm.errors import BisectError, MachineError, explained
from bisect_rocm.tool_version import __version__

_HELP = """Find the ROCm release, and the component, that broke a program.

\b
Examples:
  bisect-rocm run repro.py --good 3.5.1 --bad 3.10
  bisect-rocm demo

Exit codes: 0 found, 1 not found, 2 bad usage or input, 3 the machine or network failed, 130 interrupted.
"""

# Plain help spares the import of rich, which would double the time to start.
app = typer.Typer(help=_HELP, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
_OF_A_HUNT = (run, resume, workaround, commits, report, shell)
for _command in (*_OF_A_HUNT, sweep, releases, classify, targets, diff, doctor, cache, demo):
    app.command(cls=GroupedHelp if _command is run else None)(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"bisect-rocm {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Python fixes the encoding of arguments and paths as it starts, so only a new start can mend ASCII.
    if sys.getfilesystemencoding() == "ascii":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # nohup's wish to outlive the terminal stands.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="bisect-rocm")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(MachineError.exit_code)
    except (BisectError, OSError) as error:
        from bisect_rocm.cli.display import printable

        print(f"Error: {printable(explained(error))}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, BisectError) else MachineError.exit_code)
