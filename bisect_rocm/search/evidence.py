"""What every search is told: results so far, costs and settings."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from bisect_rocm.errors import UsageError

# The rarest failure that is looked for before the answer is "not reproduced".
RAREST_RATE = 0.1


@dataclass(frozen=True)
class Tally:
    """The runs of one stack. An untestable stack is never run again, but its counts hold."""

    failures: int = 0
    passes: int = 0
    untestable: bool = False

    @property
    def runs(self) -> int:
        return self.failures + self.passes


@dataclass(frozen=True)
class Cost:
    """Seconds still to pay before a stack's first run, and seconds per run."""

    fetch: float = 0
    run: float = 1


@dataclass(frozen=True)
class Settings:
    """How sure a search must be, and whether it may trust each run."""

    confidence: float = 0.99
    deterministic: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.confidence < 1:
            raise UsageError(f"The confidence is {self.confidence}. Give one between 0 and 1, such as 0.99.")

    def stricter(self, factor: float) -> Settings:
        """Allow a risk that is smaller by this factor."""
        return replace(self, confidence=1 - (1 - self.confidence) / factor)

    @property
    def passes_to_clear(self) -> int:
        """Straight passes that rule out the rarest rate: 0.9^44 < 1 - 0.99, so 44 by default."""
        if self.deterministic:
            return 1
        return math.ceil(math.log(1 - self.confidence) / math.log(1 - RAREST_RATE))

    @property
    def patience(self) -> int:
        """Runs of one stack after which a search gives up, so every search ends whatever it is told."""
        return max(10 * self.passes_to_clear, 100)
