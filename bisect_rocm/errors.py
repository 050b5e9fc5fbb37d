"""The errors that end a command. Each message names the cause and the fix."""

import errno


class BisectError(Exception):
    """Any error that ends a command with a message, and no traceback."""

    exit_code = 3


class UsageError(BisectError):
    """Bad usage or input."""

    exit_code = 2


class MachineError(BisectError):
    """The machine or the network failed. This is never evidence about a release."""


class Transient(MachineError):
    """A fault that may pass by itself, such as a cut download or a restarting engine."""


class GpuLost(MachineError):
    """No further run on this card can be trusted, whichever reproducer it is of."""


class Unavailable(MachineError):
    """One release is gone for good. Inside the range it is untestable; at an end it stops the hunt."""


class ReleaseGone(Unavailable):
    """Says which release is unavailable, since a stack can draw on three."""

    def __init__(self, release: str, cause: Unavailable) -> None:
        super().__init__(str(cause))
        self.release = release


class BudgetSpent(Exception):
    """--max-runs or --max-time allows no further run. The hunt ends with its best answer so far."""


def explained(error: Exception) -> str:
    """Return the message of one of these errors, or one like theirs for a failed system call."""
    if not isinstance(error, OSError):
        return str(error)
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    fix = "Free some disk space." if full else "Check the path and its permissions."
    return f"{error.filename or 'A file'}: {error.strerror or error}. {fix}"
