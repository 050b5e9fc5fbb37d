"""The latest stage: see whether the newest release still fails."""

from __future__ import annotations

from dataclasses import replace

from bisect_rocm.journal.finding import Finding
from bisect_rocm.stages.bisect import shows
from bisect_rocm.stages.stage import Lab


def check_latest(lab: Lab, finding: Finding) -> Finding:
    newest, judge = lab.newest_release(), lab.judge.for_finding(lab, finding)
    fails = shows(lab, judge, lab.stack_of(newest), finding.sides[1], "latest")
    return replace(finding, latest=newest, latest_fails=fails)
