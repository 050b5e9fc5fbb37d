"""Find what differs across a boundary outside ROCm's tree: the system, Python and its packages."""

from __future__ import annotations

from dataclasses import replace

from bisect_rocm.components.package_names import component_name
from bisect_rocm.components.wheel_layout import FRAMEWORK_COMPONENTS, SDK, component_of_project
from bisect_rocm.errors import ReleaseGone
from bisect_rocm.journal.finding import Change, Finding
from bisect_rocm.stages.stage import Lab

_FIRST = ("OS", "Python")
_BUNDLED = "bundled:"


def with_surroundings(lab: Lab, finding: Finding) -> Finding:
    """Add to a finding what else changed, and the ROCm libraries that ran from wheels."""
    good, bad = finding.sides
    bundled = [tuple(sorted({path for run in lab.runs(s) for path in run.bundled})) for s in (good, bad)]
    if lab.same_base(good, bad) and not any(bundled) and not lab.options.setup:
        return finding
    try:
        old, new = lab.versions_in(good, bundled[0]), lab.versions_in(bad, bundled[1])
    except ReleaseGone:
        return finding
    if not old or not new:
        return finding
    rocm = {change.name for change in finding.blame.changed} if finding.blame else set()
    framework = lab.journal.began.reproducer.framework or "\0"

    def rank(name: str) -> tuple[bool, bool, bool, str]:
        return not name.startswith(framework), name not in _FIRST, name.startswith("deb:"), name

    changes = [Change(name, old.get(name, ""), new.get(name, "")) for name in sorted({*old, *new}, key=rank)]
    others = [
        change
        for change in changes
        if change.good != change.bad
        and not change.name.startswith(_BUNDLED)
        and component_of_project(change.name) not in rocm
        and not (change.name.startswith("deb:") and component_name(change.name[4:]) in rocm)
    ]
    if rocm & {SDK, *FRAMEWORK_COMPONENTS}:  # the wheels were compared as components
        return replace(finding, also_changed=tuple(others))
    libraries = [
        replace(c, name=c.name.removeprefix(_BUNDLED)) for c in changes if c.name.startswith(_BUNDLED)
    ]
    return replace(finding, also_changed=tuple(others), bundled=tuple(libraries))
