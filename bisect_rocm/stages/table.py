"""The stages of a hunt, in their order."""

from __future__ import annotations

from bisect_rocm.stages.commit import find_commit
from bisect_rocm.stages.component import find_component
from bisect_rocm.stages.latest import check_latest
from bisect_rocm.stages.other_changes import has_other_changes, locate_other_changes
from bisect_rocm.stages.release import find_release
from bisect_rocm.stages.stage import Stage
from bisect_rocm.stages.trace import rerun_with_tracing

STAGES = (
    Stage(name="release", run=find_release),
    Stage(
        name="component",
        run=find_component,
        to_come=lambda options: "" if options.no_components else "finding the component",
    ),
    Stage(
        name="transition",
        run=locate_other_changes,
        wanted=lambda lab, finding: not lab.options.only_target and has_other_changes(lab, finding),
        to_come=lambda options: "" if options.only_target else "locating other failures",
        after_answer=True,
    ),
    Stage(
        name="trace",
        run=rerun_with_tracing,
        wanted=lambda lab, finding: lab.options.trace,
        to_come=lambda options: "the traced reruns" if options.trace else "",
        after_answer=True,
    ),
    Stage(
        name="latest",
        run=check_latest,
        wanted=lambda lab, finding: lab.options.check_latest,
        to_come=lambda options: "checking the newest release" if options.check_latest else "",
        after_answer=True,
    ),
    Stage(
        name="commit",
        run=find_commit,
        wanted=lambda lab, finding: bool(lab.journal.descent and lab.journal.descent.build),
    ),
)
