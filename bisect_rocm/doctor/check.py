"""The result of one of the doctor's checks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bisect_rocm.errors import BisectError, explained

CheckStatus = Literal["ok", "warning", "failed", "skipped"]
Answer = tuple[CheckStatus, str]


@dataclass(frozen=True)
class Check:
    """One line of the doctor's report."""

    name: str
    status: CheckStatus
    message: str  # for a warning or a failure, the cause and the fix


def checked(name: str, test: Callable[[], Answer]) -> Check:
    try:
        return Check(name, *test())
    except (BisectError, OSError) as error:
        return Check(name, "failed", explained(error))
