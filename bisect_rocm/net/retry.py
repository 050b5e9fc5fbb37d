"""How long a passing fault is waited out."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import NoReturn

import tenacity

from bisect_rocm.errors import MachineError, Transient, UsageError
from bisect_rocm.parallel import pause

ATTEMPTS = 8  # the waits between them, 0.5 + 1 + ... + 32, come to 63.5 s
UNREACHABLE_ATTEMPTS = 5  # 0.5 + 1 + 2 + 4 = 7.5 s
LONGEST_RETRY_AFTER = 120


class Unreachable(Transient):
    """Nothing answers at all, which is more often a wrong address than a passing fault."""


class Busy(Transient):
    """The server said when to come back."""

    def __init__(self, message: str, seconds: float, status: int) -> None:
        super().__init__(message)
        self.seconds, self.status = seconds, status


def first_wait() -> float:
    text = os.environ.get("BISECT_ROCM_BACKOFF") or "0.5"
    try:
        if 0 <= float(text) <= 3600:
            return float(text)
    except ValueError:
        pass
    raise UsageError(
        f"BISECT_ROCM_BACKOFF is {text!r}. Set it to the seconds of the first wait, such as 0.5."
    )


def stall_time() -> float:
    """Return the silence after which a connection counts as stalled: 20 s by default."""
    return max(2.0, 40 * first_wait())


def _error(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _wait(state: tenacity.RetryCallState) -> float:
    error = _error(state)
    return max(
        first_wait() * 2.0 ** (state.attempt_number - 1), error.seconds if isinstance(error, Busy) else 0
    )


def _stop(state: tenacity.RetryCallState) -> bool:
    error = _error(state)
    if isinstance(error, Busy) and error.seconds > LONGEST_RETRY_AFTER:
        return True
    if isinstance(error, Unreachable) and state.attempt_number >= UNREACHABLE_ATTEMPTS:
        return True
    # Slow failures use up the minute in fewer attempts.
    return state.attempt_number >= 3 and (state.seconds_since_start or 0) >= 3 * stall_time()


def _give_up(state: tenacity.RetryCallState) -> NoReturn:
    error = _error(state)
    tries = f" (tried {state.attempt_number} times)" if state.attempt_number > 1 else ""
    raise MachineError(f"{str(error).rstrip('.')}{tries}.") from error


def retrying(attempts: int = ATTEMPTS) -> tenacity.Retrying:
    """Make a policy that repeats on Transient. It ends in MachineError, so nested ones don't multiply."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Transient),
        wait=_wait,
        stop=lambda state: state.attempt_number >= attempts or _stop(state),
        sleep=pause,
        retry_error_callback=_give_up,
    )


def while_advancing(work: Callable[[], None], furthest: Callable[[], int]) -> None:
    """Repeat on Transient as `retrying` does, but count afresh after an attempt that got further than any."""

    def attempt() -> bool:
        before = furthest()
        try:
            work()
        except Transient:
            if furthest() > before:
                return False
            raise
        return True

    while not retrying()(attempt):
        pause(first_wait())
