"""The trace stage: run both sides again with ROCm's logging on, as maintainers ask."""

from __future__ import annotations

from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.records import Run
from bisect_rocm.stages.bisect import tally
from bisect_rocm.stages.stage import Lab
from bisect_rocm.versions.version import Version

_ALWAYS = {"MIOPEN_ENABLE_LOGGING_CMD": "1", "ROCBLAS_LAYER": "1"}
# Each era's variables, from its first release on. Serialising puts a fault beside the kernel that caused it.
_ERAS = (
    ("3.7", {"AMD_LOG_LEVEL": "3", "AMD_SERIALIZE_KERNEL": "3", "AMD_SERIALIZE_COPY": "3"}),
    ("3.5", {"LOG_LEVEL": "3", "AMD_SERIALIZE_KERNEL": "3", "AMD_SERIALIZE_COPY": "3"}),
    ("0.0", {"HIP_TRACE_API": "1", "HCC_SERIALIZE_KERNEL": "3", "HCC_SERIALIZE_COPY": "3"}),
)


def rerun_with_tracing(lab: Lab, finding: Finding) -> Finding:
    done = {run.stack for run in lab.journal.all(Run) if run.stage == "trace"}
    judge = lab.judge.for_finding(lab, finding)
    for stack in finding.sides:
        if stack not in done and not tally(lab, judge, stack).untestable:
            rocm = lab.journal.planned(stack.release).rocm
            era = next(variables for first, variables in _ERAS if not rocm or rocm >= Version.parse(first))
            lab.run(stack, "trace", era | _ALWAYS)
    return finding
