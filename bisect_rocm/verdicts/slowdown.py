"""Learn the level and the noise of --metric at both ends."""

from __future__ import annotations

from dataclasses import replace
from statistics import median

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.finding import Metric
from bisect_rocm.journal.records import StageName
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.options.validate import MEASURED
from bisect_rocm.outcomes import Outcome
from bisect_rocm.search import compare

# A step worth locating makes at least this share of the whole change from end to end.
_STEP_SHARE = 0.2


def learn_levels(lab: Lab, good: str, bad: str, stage: StageName) -> Metric | None:
    """None if an end mostly fails to give a number. Its failure is then hunted like any other."""
    while True:
        stacks = [lab.stack_of(version) for version in (good, bad)]
        values: list[list[float]] = []
        for stack in stacks:
            runs = lab.runs(stack)
            values.append([run.value for run in runs if run.value is not None])
            if not values[-1] and (silent := [run for run in runs if run.outcome.name == "pass"]):
                raise UsageError(
                    f"--metric {lab.hunt.options.metric} finds no number in the output of {stack.release}. "
                    f"Compare it with {lab.journal.folder / silent[0].log}, and start a new hunt."
                )
            if not lab.can_run(stack) or len(runs) > 2 * len(values[-1]) + 1:
                return None
        levels = compare(values[0], values[1], lab.settings)
        if levels.status in ("differ", "same"):
            # Of a printed number, only the ends tell which way is worse.
            better = lab.hunt.options.metric in MEASURED and levels.bad < levels.good
            threshold = levels.threshold if levels.status == "differ" and not better else None
            return Metric(
                good=levels.good,
                bad=levels.bad,
                noise=levels.noise,
                threshold=threshold,
                repeats=levels.repeats,
            )
        lab.run(stacks[levels.status == "more_bad"], stage)


def level(lab: Lab, version: str) -> float | None:
    values = [run.value for run in lab.runs(lab.stack_of(version)) if run.value is not None]
    return median(values) if values else None


def is_step(lab: Lab, better: str, worse: str) -> bool:
    """By the runs so far, which may be too few to be sure."""
    began = lab.journal.began
    good, bad, low, high = (level(lab, version) for version in (began.good, began.bad, better, worse))
    if good is None or bad is None or low is None or high is None or good == bad:
        return False
    return (high - low) / (bad - good) >= _STEP_SHARE


def at_boundary(lab: Lab, metric: Metric, good: str, bad: str) -> Metric:
    """With the levels of these two releases in place of the ends'."""
    low, high = level(lab, good), level(lab, bad)
    if low is None or high is None or metric.is_slow(low) or not metric.is_slow(high):
        return metric
    return replace(metric, good=low, bad=high)


def slow_outcome(lab: Lab, metric: Metric) -> Outcome:
    name = {"time": "time in seconds", "memory": "peak memory in MiB"}.get(
        lab.hunt.options.metric or "", "the metric"
    )
    said = f"{name} goes from {metric.good:.4g} to {metric.bad:.4g}"
    return Outcome("slow", said, said, "metric", "The measured number is at the bad end's level.")
