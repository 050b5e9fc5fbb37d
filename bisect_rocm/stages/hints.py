"""Guess which components are guilty. A guess decides only what is tried first."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bisect_rocm.components import providers
from bisect_rocm.journal.records import Run
from bisect_rocm.stages.stage import Lab
from bisect_rocm.store.elf import stem
from bisect_rocm.verdicts.judge import Judge


def named_by_failure(failing: Sequence[Run], components: providers.Components) -> set[str]:
    """Name the components of the loaded libraries that the failure speaks of, as `rocBLAS error` does."""
    words = {word for run in failing for word in re.findall(r"[a-z0-9]+", run.outcome.line.lower())}
    loaded = {path for run in failing for path in run.loaded if ".so" in path}
    named = (path for path in loaded if words & {stem(path).lower(), stem(path).lower().removeprefix("lib")})
    return {found for path in named if (found := providers.provider(path, components))}


def cured_by(lab: Lab, judge: Judge) -> tuple[str, ...]:
    """Name the fewest components whose older packages were seen to cure the bad end."""
    lent = (run for run in lab.journal.in_order() if run.stack.donor in lab.journal.lenders)
    return min((run.stack.swapped for run in lent if judge.verdict(run) is False), key=len, default=())
