"""What maintainers ask for next: a traced rerun, and whether the newest release still fails."""

from __future__ import annotations

from dataclasses import replace

from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.records import Added, Run
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.stages.bisect import shows
from bisect_rocm.stages.release import judge_of
from bisect_rocm.versions.version import Span, Version

_ALWAYS = {"MIOPEN_ENABLE_LOGGING_CMD": "1", "ROCBLAS_LAYER": "1"}
# Each era's variables, from its first release on. Serialising puts a fault beside the kernel that caused it.
_ERAS = (
    ("3.7", {"AMD_LOG_LEVEL": "3", "AMD_SERIALIZE_KERNEL": "3", "AMD_SERIALIZE_COPY": "3"}),
    ("3.5", {"LOG_LEVEL": "3", "AMD_SERIALIZE_KERNEL": "3", "AMD_SERIALIZE_COPY": "3"}),
    ("0.0", {"HIP_TRACE_API": "1", "HCC_SERIALIZE_KERNEL": "3", "HCC_SERIALIZE_COPY": "3"}),
)


def trace(lab: Lab, finding: Finding) -> Finding:
    done = {run.stack for run in lab.journal.all(Run) if run.stage == "trace"}
    for stack in (finding.good_stack, finding.bad_stack):
        if (
            stack
            and stack not in done
            and lab.can_run(stack)
            and not judge_of(lab, finding).tally(stack).untestable
        ):
            version = Version.parse(stack.release)
            era = next(variables for first, variables in _ERAS if version >= Version.parse(first))
            lab.run(stack, "trace", era | _ALWAYS)
    return finding


def check_latest(lab: Lab, finding: Finding) -> Finding:
    assert finding.bad_stack
    journal, newest = lab.journal, lab.journal.began.plan[-1]
    if added := next(journal.all(Added), None):
        newest = added.release
    else:
        sources = lab.hunt.sources
        # Filled in, the newest release would run under a framework that was built for an older one.
        if newest.bases or newest.source == "image":
            sources = sources.only("image")
        offered = sources.plan(Span(Version.parse(newest.version), None)).releases
        latest = next((p for p in reversed(offered) if p.source and not p.untestable), newest)
        if latest.version != newest.version:
            journal.append(Added(release=(newest := latest)))
    fails = shows(lab, judge_of(lab, finding), lab.stack_of(newest.version), finding.bad_stack, "latest")
    return replace(finding, latest=newest.version, latest_fails=fails)
