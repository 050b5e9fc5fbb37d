"""How the layers below the command line say what they are doing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager


class Progress:
    """Takes messages from any thread, and drops them. The command line overrides it to show them."""

    def say(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass

    def working(self, message: str) -> None:
        """Show what is in hand now. The next call replaces it, and "" clears the display."""

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """Show the releases so far: version, source and outcomes. The next call replaces it."""

    def outlook(self, describe: Callable[[], str]) -> None:
        """Show what remains of a search. Working that out takes time, so only a live display asks for it."""

    @contextmanager
    def download(self, name: str, size: int | None) -> Iterator[Callable[[int], None]]:
        """Show one download. The function that it yields takes the length of each piece that arrives."""
        yield lambda _: None
