"""What one run executes on."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from hashlib import sha256

# A mix with more components than this is named by their number and a checksum.
_MOST_NAMED = 5


def short_hash(commit: str) -> str:
    return commit[:12]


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
    # The commit whose build is laid over the tree.
    commit: str = ""
    # The same mix as seen from the donor, if that has the shorter name. It is no part of the identity.
    same_as: Stack | None = field(default=None, compare=False)

    @property
    def whole(self) -> bool:
        return not self.donor and not self.built_on and not self.commit

    @property
    def releases(self) -> tuple[str, ...]:
        """Every release that it draws on."""
        return tuple(filter(None, (self.base, self.donor, self.release)))

    def named_among(self, differing: Iterable[str], *, same_base: bool) -> Stack:
        """Name a mix after its donor, if it takes most of the components that differ from there."""
        kept = tuple(sorted(set(differing) - set(self.swapped)))
        if len(kept) >= len(self.swapped):
            return self
        base = "" if same_base or self.base == self.donor else self.base or self.release
        return replace(self, same_as=Stack(self.donor, base=base, donor=self.release, swapped=kept))

    def __str__(self) -> str:
        """Give the one name that the progress and the reports use, which tells it from other stacks."""
        if self.commit:
            return f"commit {short_hash(self.commit)}"
        text = str(self.same_as or self._own_name())
        return f"{text}, built on {self.built_on}" if self.built_on else text

    def _own_name(self) -> str:
        text, names = self.release, ", ".join(self.swapped)
        if len(self.swapped) > _MOST_NAMED:
            mark = sha256(names.encode(errors="replace")).hexdigest()[:6]
            text += f" with {len(self.swapped)} components from {self.donor} (mix {mark})"
        elif self.donor:
            text += f" with {names} from {self.donor}" if names else " with nothing swapped"
        return f"{text} on the base of {self.base}" if self.base else text
