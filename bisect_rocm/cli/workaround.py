"""bisect-rocm workaround"""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bisect_rocm.cli.flags import flag

if TYPE_CHECKING:
    from bisect_rocm.workaround.write_workaround import Workaround


def workaround(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The hunt's folder.", show_default=False)],
    out: Annotated[Path, flag("FOLDER", "The new folder to write.")],
) -> None:
    """Write the bad release with the culprit's good version, and check that it works.

    It needs no root, and changes no installed ROCm. For a hunt on images it writes a Dockerfile.
    It exits 1, and writes nothing, if the reproducer does not pass there.

    \b
    Example:
      bisect-rocm workaround results/my-hunt --out rocm-workaround
      . rocm-workaround/activate
    """
    from bisect_rocm.cli.display import display
    from bisect_rocm.journal.journal import Journal
    from bisect_rocm.workaround.write_workaround import write_workaround

    journal = Journal.read(folder)
    with display() as progress, ExitStack() as servers:
        if journal.began.stand_ins:
            from bisect_rocm.demo import served_again

            progress.working("Building the stand-in releases")
            servers.enter_context(served_again(journal))
        written = write_workaround(journal, out, progress)
    print(f"\n{describe_workaround(written)}")


def describe_workaround(written: Workaround) -> str:
    from bisect_rocm.cli.display import printable

    width = max(map(len, written.facts)) + 2
    facts = (f"  {label + ':':{width}}{text}" for label, text in written.facts.items())
    return printable("\n".join((f"The workaround works: {written.stack}", *facts)))
