"""Say what a hunt is about to do."""

from __future__ import annotations

from bisect_rocm.journal.records import Began, Planned
from bisect_rocm.net.http import redact
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import show_count, show_size
from bisect_rocm.stacks.download_costs import Estimate

# A longer plan is shown as its two edges and the releases that can't be run.
_ROWS = 60


def origin(planned: Planned) -> str:
    if planned.untestable:
        return f"{'untestable' if planned.source else 'missing'}: {planned.untestable}"
    suite = f" {planned.details['suite']}" if "suite" in planned.details else ""
    over = f", over the image of {planned.bases[0]}" if planned.bases else ""
    location = redact(planned.location) if "://" in planned.location else planned.location
    return f"{planned.source} {location}{suite}{over}"


def announce_plan(began: Began, progress: Progress) -> None:
    plan = began.plan
    gpus = ", ".join(f"{gpu['name']} ({gpu['gfx']})" for gpu in began.machine.get("gpus", ())) or "no GPU"
    goal = "the fix" if began.seeks_fix else "the first bad release"
    progress.say(f"Plan: {goal} among {show_count(len(plan), 'release')}; {began.runner} runner, {gpus}")
    width, marks = max(len(p.version) for p in plan), {began.good: "good", began.bad: "bad"}
    for index, planned in enumerate(plan):
        if len(plan) <= _ROWS or planned.untestable or index < 5 or index >= len(plan) - 5:
            progress.say(
                f"  {planned.version:{width}}  {marks.get(planned.version, ''):4}  {origin(planned)}"
            )
        elif index == 5:
            progress.say("  ...")


def announce_estimate(estimate: Estimate, progress: Progress) -> None:
    expected, most = estimate.expected, estimate.at_most
    progress.say(
        f"Expected download: {show_size(expected.download)} for about {estimate.releases} releases; "
        f"disk use: {show_size(expected.disk)}"
    )
    if most:
        progress.say(
            f"  More packages come as the reproducer asks for them: at most {show_size(most.download)}, "
            f"and {show_size(most.disk)} of disk"
        )
