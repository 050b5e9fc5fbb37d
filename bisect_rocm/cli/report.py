"""bisect-rocm report"""

from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of a hunt.")],
    bundle: Annotated[
        bool, typer.Option("--bundle", help="Also make report.zip, to attach to an issue on GitHub.")
    ] = False,
) -> None:
    """Rebuild report.md, report.html and report.json from a hunt's journal, and print the finding.

    It runs nothing, works while the hunt is running, and exits 0 whatever the finding.

    Example: bisect-rocm report results/my-hunt --bundle
    """
    from bisect_rocm.journal.journal import Journal
    from bisect_rocm.report import summary, write_bundle, write_reports

    journal = Journal.read(folder)
    write_reports(journal)
    typer.echo(summary(journal))
    typer.echo(where_reports_are(folder))
    if bundle:
        typer.echo(f"Bundle:  {write_bundle(journal)}")


def where_reports_are(folder: Path) -> str:
    return f"Reports: {folder / 'report.md'}, report.html and report.json"
