"""What one run executes on."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Stack:
    """A whole release, or a mix if `donor` is set. Releases are named by their ids."""

    release: str
    # The release whose image or base the tree runs on, when that is not its own.
    base: str = ""
    # A mix is `release` with the `swapped` components taken from `donor`.
    donor: str = ""
    swapped: tuple[str, ...] = ()
    # Where the reproducer is built, when that is not where it runs.
    built_on: Stack | None = None

    @property
    def whole(self) -> bool:
        return not self.donor and not self.built_on

    @property
    def releases(self) -> tuple[str, ...]:
        """Every release that it draws on."""
        return tuple(filter(None, (self.base, self.donor, self.release)))

    def __str__(self) -> str:
        text = self.release
        if self.swapped:
            names = ", ".join(self.swapped) if len(self.swapped) <= 3 else f"{len(self.swapped)} components"
            text += f" with {names} from {self.donor}"
        elif self.donor:
            text += " with nothing swapped"
        if self.base:
            text += f" on the base of {self.base}"
        return f"{text}, built on {self.built_on}" if self.built_on else text
