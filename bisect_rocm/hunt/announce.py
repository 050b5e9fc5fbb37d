"""Say what a hunt is about to do."""

from __future__ import annotations

from bisect_rocm.journal.records import Began
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import show_count, show_size
from bisect_rocm.sources.listing import origin
from bisect_rocm.sources.named_releases import in_given_order
from bisect_rocm.stacks.download_costs import Estimate

# A longer plan is shown as its two edges and the releases that can't be run.
_ROWS = 60


def announce_plan(began: Began, progress: Progress) -> None:
    plan = [each for each in began.up_to_bad if each.source] if began.steps_back else began.plan
    gpus = ", ".join(f"{gpu['name']} ({gpu['gfx']})" for gpu in began.machine.get("gpus", ())) or "no GPU"
    goal = "the fix" if began.seeks_fix else "the first bad release"
    progress.say(f"Plan: {goal} among {show_count(len(plan), 'release')}; {began.runner} runner, {gpus}")
    if in_given_order(began.options.release):
        progress.say("The names are not all ROCm versions, so the order is that of --release.")
        if began.seeks_fix:
            progress.warn(
                f"{began.bad} comes first, so this is a search for a fix. If it is the newer build, "
                "give --release in the order from old to new."
            )
    width, marks = max(len(p.version) for p in plan), {began.bad: "bad"}
    if began.steps_back:
        progress.say(f"No good release was given, so the hunt steps back from {began.bad} until one passes.")
    else:
        marks[began.good] = "good"
    for index, planned in enumerate(plan):
        if len(plan) <= _ROWS or planned.untestable or index < 5 or index >= len(plan) - 5:
            progress.say(
                f"  {planned.version:{width}}  {marks.get(planned.version, ''):4}  {origin(planned)}"
            )
        elif index == 5:
            progress.say("  ...")


def announce_estimate(began: Began, estimate: Estimate, progress: Progress, *, may_spare: bool) -> None:
    expected, most = estimate.expected, estimate.at_most
    progress.say(
        f"Expected download: {show_size(expected.download)} for about {estimate.releases} releases; "
        f"disk use: {show_size(expected.disk)}"
    )
    if began.steps_back:
        progress.say("  That is for the first step back. Each further step needs one more release.")
    if may_spare:
        progress.say("  That is without shortcuts. If the bad end crashes, fewer releases are often enough.")
    if most:
        progress.say(
            f"  More packages come as the reproducer asks for them: at most {show_size(most.download)}, "
            f"and {show_size(most.disk)} of disk"
        )
