"""Progress on standard error: live on a terminal, plain lines anywhere else."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from rich import progress as bars
from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from bisect_rocm.progress import Progress
from bisect_rocm.quantities import show_size

_COLOURS = {"pass": "green", "": "dim"}


def printable(text: str) -> str:
    """Replace control characters, so that a program's output can't steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


@contextmanager
def display() -> Iterator[Progress]:
    shown = _Live() if sys.stderr.isatty() else _Plain()
    try:
        yield shown
    except KeyboardInterrupt as interrupt:
        shown.say(f"Interrupted. {interrupt}")
        raise
    finally:
        shown.working("")


class _Plain(Progress):
    def say(self, message: str) -> None:
        # A closed terminal must not stop a hunt from saving its state.
        with suppress(OSError):
            sys.stderr.write(printable(message) + "\n")
            sys.stderr.flush()

    def warn(self, message: str) -> None:
        self.say(f"Warning: {message}")

    @contextmanager
    def download(self, name: str, size: int | None) -> Iterator[Callable[[int], None]]:
        self.say(f"downloading {name}" + (f", {show_size(size)}" if size else ""))
        yield lambda _: None


class _Live(Progress):
    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.DownloadColumn(),
            bars.TransferSpeedColumn(),
            bars.TimeRemainingColumn(),
            console=self._console,
        )
        self._rows: Sequence[Sequence[str]] = ()
        self._outlook = ""
        self._spinner = Spinner("dots")
        self._lock = threading.Lock()
        self._live = Live(
            console=self._console, get_renderable=self._render, transient=True, redirect_stdout=False
        )

    def say(self, message: str) -> None:
        with suppress(OSError):
            self._console.print(Text(printable(message)), soft_wrap=True)

    def warn(self, message: str) -> None:
        with suppress(OSError):
            self._console.print(Text(f"Warning: {printable(message)}", "yellow"), soft_wrap=True)

    def working(self, message: str) -> None:
        with self._lock, suppress(OSError):
            self._spinner.update(text=Text(printable(message)))
            self._live.start() if message else self._live.stop()

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        self._rows = rows

    def outlook(self, describe: Callable[[], str]) -> None:
        self._outlook = describe()

    @contextmanager
    def download(self, name: str, size: int | None) -> Iterator[Callable[[int], None]]:
        task = self._bars.add_task(printable(name), total=size)
        try:
            yield lambda length: self._bars.advance(task, length)
        finally:
            self._bars.remove_task(task)

    def _render(self) -> Group:
        room = max(self._console.height // 2, 4)
        rows = self._rows if len(self._rows) <= room else [row for row in self._rows if row[2]][:room]
        table = Table("Release", "Source", "Outcomes", box=None)
        for version, source, outcomes in rows:
            colour = _COLOURS.get(outcomes.partition(" ")[0] if "," not in outcomes else outcomes, "red")
            table.add_row(version, source, Text(printable(outcomes), colour, no_wrap=True))
        outlook = ("", Text(printable(self._outlook), "bold")) if self._outlook else ()
        return Group(*(("", table) if rows else ()), *outlook, self._bars, self._spinner)
