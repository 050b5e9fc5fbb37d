"""The geometry of report.html's two plots, in SVG units."""

from __future__ import annotations

import math
from itertools import groupby
from typing import NamedTuple

from bisect_rocm.report.view import ReportView

WIDTH = 940
_MOST_STEPS = 300
_MOST_VALUES = 100  # of one release


class Point(NamedTuple):
    """One mark in a plot."""

    x: float
    y: float
    outcome: str
    tip: str
    label: str = ""


class Chart(NamedTuple):
    """One plot, ready for the template."""

    width: float
    height: float
    left: float
    points: list[Point]
    levels: list[tuple[float, str]]  # horizontal lines, with their labels
    columns: list[tuple[float, str]]
    threshold: float | None = None


def search_path(view: ReportView) -> Chart | None:
    """Plot the search from left to right, with the newest release on top. Like runs in a row are one step."""
    runs = sorted((run for row in view.rows for run in row.runs), key=lambda run: run.number)
    groups = groupby(runs, lambda run: (run.stack.release, view.judge.outcome(run).name))
    steps = [(*key, list(same)) for key, same in groups][:_MOST_STEPS]
    if not steps:
        return None
    visited = {release for release, _, _ in steps}
    releases = [row.version for row in reversed(view.rows) if row.version in visited]
    heights = {release: 24 + 30 * index for index, release in enumerate(releases)}
    left = 16 + 8 * max(map(len, releases))
    pitch = max(26, min(150, (WIDTH - left - 70) / len(steps)))
    points = []
    for index, (release, outcome, same) in enumerate(steps):
        label = outcome + (f" \N{MULTIPLICATION SIGN}{len(same)}" if len(same) > 1 else "")
        tip = f"from run {same[0].number}: {release}, {label}"
        points.append(
            Point(left + 30 + pitch * index, heights[release], outcome, tip, label if pitch >= 60 else "")
        )
    width = max(WIDTH, points[-1].x + 30)
    return Chart(width, 30 * len(releases) + 10, left, points, [(y, r) for r, y in heights.items()], [])


def metric_plot(view: ReportView) -> Chart | None:
    """Plot each run's value over its release."""
    measured = {
        row.version: runs[:_MOST_VALUES]
        for row in view.rows
        if (
            runs := [
                (run, v) for run in row.runs if (v := view.judge.value(run)) is not None and abs(v) < 1e300
            ]
        )
    }
    values = [value for runs in measured.values() for _, value in runs]
    if not values:
        return None
    low, high = min(values), max(values)
    spread = max(high - low, abs(high) * 1e-6, 1e-12)
    power = 10.0 ** math.floor(math.log10(spread / 4))
    tick = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= spread / 5)
    first, last = math.floor(low / tick), math.floor(high / tick) + 1

    def height(value: float) -> float:
        return 230 - 215 * (value / tick - first) / (last - first)

    left = 80
    pitch = max(8 * max(map(len, measured)) + 8, (WIDTH - left) / len(measured))
    columns = [(left + pitch * (index + 0.5), version) for index, version in enumerate(measured)]
    points = [
        Point(
            x + (index - (len(runs) - 1) / 2) * min(9, pitch * 0.6 / len(runs)),
            height(value),
            view.judge.outcome(run).name,
            f"run {run.number}: {value:.6g}",
        )
        for (x, _), runs in zip(columns, measured.values(), strict=True)
        for index, (run, value) in enumerate(runs)
    ]
    levels = [(height(step * tick), f"{step * tick:.7g}") for step in range(first, last + 1)]
    threshold = view.finding.metric.threshold if view.finding.metric else None
    line = None if threshold is None else height(threshold)
    return Chart(left + pitch * len(measured), 260, left, points, levels, columns, line)
