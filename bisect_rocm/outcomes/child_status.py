"""Reads the signal that ended a child process from what its parent printed."""

import re

from bisect_rocm.outcomes.deferred import deferred

KILLED = 137
# Linux's numbers, whichever machine reads the log.
_SIGNALS = {
    4: "SIGILL|Illegal instruction",
    6: "SIGABRT|Aborted",
    7: "SIGBUS|Bus error",
    8: "SIGFPE|Floating[ -]point exception",
    9: "SIGKILL|Killed",
    11: "SIGSEGV|Segmentation|Segfault",
}
_MAY_TELL = deferred(r"signal|task|exit|return|rc\b|\*\*\*| by sig", re.IGNORECASE)
_NAMED = deferred(
    r"(?:\bsignals?\W{1,3}|\btasks? [\d,-]+: |\b(?:killed|terminated) (?:by|with) |make\S*: \*\*\* .*\] "
    rf"|exit string: )(?P<name>{'|'.join(_SIGNALS.values())})\b",
    re.IGNORECASE,
)
# Hydra's box gives a signal's bare number as the exit code.
_NUMBERED = deferred(
    r"(?:\bsignal\W{1,3}|^= +EXIT CODE: |code=(?:killed|dumped), status=)(\d\d?)\b", re.IGNORECASE
)
_STATUS = deferred(
    r"(?:\b(?:exit|return)(?:ed)?(?: with)?[ _-]?(?:code|status)|\bexited with|\brc|make\S*: \*\*\* .*Error)"
    r"[\s:=(]{1,6}(-\d\d?|1[23]\d)\b",
    re.IGNORECASE,
)
_NO_DEATH = deferred(r"handler|\b(?:clang\S*|hipcc|lld|llc|cc1plus): ")  # a compiler's is a build error


def child_status(line: str) -> int | None:
    """Return 128+N if the line says that signal N ended a process."""
    if not _MAY_TELL.search(line) or _NO_DEATH.search(line):
        return None
    if named := _NAMED.search(line):
        return next(128 + n for n, names in _SIGNALS.items() if re.match(names, named["name"], re.IGNORECASE))
    found = _NUMBERED.search(line) or _STATUS.search(line)
    number = abs(int(found[1])) % 128 if found else 0
    return 128 + number if number in _SIGNALS else None
