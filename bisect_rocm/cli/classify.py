"""bisect-rocm classify"""

import json
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer


def classify(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A saved log, or - for standard input.")],
    exit_code: Annotated[
        int | None, typer.Option(metavar="N", help="The run's exit status; 128+N or -N for signal N.")
    ] = None,
    timed_out: Annotated[
        bool, typer.Option("--timed-out", help="The run was stopped at its time limit.")
    ] = False,
    bad_pattern: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="A line that matches is a failure. May repeat.")
    ] = None,
    good_pattern: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="A pass needs a line that matches. May repeat.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say what a saved log shows: a pass, an abort, a NaN, a GPU fault or another outcome.

    Exits 0 whatever the outcome.

    Example: bisect-rocm classify train.log --exit-code 134
    """
    from bisect_rocm import outcomes

    with tempfile.NamedTemporaryFile(prefix="bisect-rocm-") as piped:
        if str(log) == "-":
            shutil.copyfileobj(sys.stdin.buffer, piped)
            piped.flush()
            log = Path(piped.name)
        outcome = outcomes.classify(
            log,
            exit_code=exit_code,
            timed_out=timed_out,
            bad_patterns=bad_pattern or (),
            good_patterns=good_pattern or (),
        )

    fields = asdict(outcome)
    del fields["lacking_code"]  # only a hunt sees the binaries
    fields = {"outcome": fields.pop("name"), **fields}
    if as_json:
        typer.echo(json.dumps(fields, indent=2))
        return
    for key in ("outcome", "signature", "line", "explanation", "hint"):
        if fields[key]:
            typer.echo(f"{key + ':':13}{fields[key]}")
