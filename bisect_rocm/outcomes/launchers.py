"""Tells what a launcher adds to a log, such as mpirun's or torchrun's, from what the program said."""

from collections.abc import Sequence

from bisect_rocm.outcomes.deferred import deferred
from bisect_rocm.outcomes.pattern import search
from bisect_rocm.outcomes.rules import load_rules

_RANK = deferred(
    r"(?:\d{4}-\d\d-\d\dT[\d:.]+Z )?"
    r"(?:\[(?P<mpi>[\w@.-]+,\d+)\] ?<std(?:out|err)>: ?|\[(?P<named>(?:rank|default)\d+)\]: ?"
    r"|\[(?P<hydra>\d+)\] | *(?P<label>\d+):(?: |$))?"
)
_RULER = deferred(r"\s*(?:-{8,}|={8,})\s*$")
_BOXED = deferred(
    r"\b(?:mpirun|mpiexec|prterun|orterun|MPI_ABORT|Primary job|BAD TERMINATION|Open MPI)\b"
    r"|^\s*(?:Failures:$|Root Cause \(|\S+ FAILED$)"
)
_CHILD_DIED = deferred(r"(?:ChildFailed|CalledProcess|ProcessExited)(?:Error|Exception)\b")
_LONGEST_BOX = 400  # lines; torchrun gives seven to each rank


def split_rank(line: str) -> tuple[str, str]:
    """Part a line into the rank that a launcher put before it, if any, and the rest."""
    prefix = _RANK.match(line)
    if prefix is None or not prefix.end():
        return "", line
    return prefix[prefix.lastgroup] if prefix.lastgroup else "", line[prefix.end() :]


def footer_lines(tail: Sequence[str]) -> set[int]:
    """Find the lines in which a launcher reports that its program failed."""
    footer = {index for index, line in enumerate(tail) if search(load_rules().launcher, line)}
    rulers = [index for index, line in enumerate(tail) if _RULER.match(line)]
    for top, bottom in zip(rulers, [*rulers[1:], len(tail)], strict=False):
        if top + 1 < bottom < top + _LONGEST_BOX and _BOXED.search(tail[top + 1]):
            footer.update(range(top, bottom + 1))
    for index, line in enumerate(tail):
        if line[0] != " " and _CHILD_DIED.search(line):
            top = index - 1
            while top > 0 and tail[top][0] == " ":
                top -= 1
            footer.update(range(top if tail[top].startswith("Traceback") else index, index + 1))
    return footer
