"""bisect-rocm demo"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from bisect_rocm.cli.hunts import Out, conduct
from bisect_rocm.cli.workaround import give_workaround

if TYPE_CHECKING:
    from bisect_rocm.journal.journal import Journal
    from bisect_rocm.progress import Progress


def demo(out: Out = None) -> None:
    """Run a hunt on stand-in releases, and write its workaround.

    It needs a C compiler, and no GPU, engine or network.

    \b
    Example:
      bisect-rocm demo --out demo-hunt
    """
    from bisect_rocm.demo import stand_in_hunt
    from bisect_rocm.hunt.run_hunt import start_hunt
    from bisect_rocm.report import summary

    def hunt(progress: Progress, answered: Callable[[Journal], None]) -> Journal | None:
        progress.say(
            "These releases are stand-ins, not AMD's: small libraries that replay two real gfx803 bugs."
        )
        progress.working("Building the stand-in releases")
        options = server.enter_context(stand_in_hunt(Path(folder)))
        return start_hunt(replace(options, out=out), progress, answered, stand_ins=True)

    with TemporaryDirectory(prefix="bisect-rocm-demo-") as folder, ExitStack() as server:
        journal = conduct(hunt)
        assert journal
        print(flush=True)  # before the progress, which is on another stream
        give_workaround(journal, journal.folder / "workaround")
    print(f"\nThe releases were stand-ins. {summary(journal).splitlines()[0]}")
