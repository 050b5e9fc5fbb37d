"""bisect-rocm workaround"""

from __future__ import annotations

import shutil
import textwrap
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bisect_rocm.cli.flags import flag

if TYPE_CHECKING:
    from bisect_rocm.journal.journal import Journal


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
    from bisect_rocm.demo import served_again
    from bisect_rocm.journal.journal import Journal

    journal = Journal.read(folder)
    with served_again(journal) if journal.began.stand_ins else nullcontext():
        give_workaround(journal, out)


def give_workaround(journal: Journal, out: Path) -> None:
    """Write a hunt's workaround under the display, and print how to use it."""
    from bisect_rocm.cli.display import display, printable
    from bisect_rocm.workaround.write_workaround import write_workaround

    with display() as progress:
        written = write_workaround(journal, out, progress)
    width = max(map(len, written.commands)) + 2
    commands = [f"  {label + ':':{width}}{command}" for label, command in written.commands.items()]
    wrapper = textwrap.TextWrapper(
        shutil.get_terminal_size().columns, "  ", "  ", break_long_words=False, break_on_hyphens=False
    )
    notes = map(wrapper.fill, written.notes)
    print(printable("\n".join((f"\nThe workaround works: {written.stack}", *notes, *commands))))
