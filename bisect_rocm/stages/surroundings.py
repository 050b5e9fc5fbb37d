"""What differs across a boundary, beyond which component is at fault."""

from __future__ import annotations

import posixpath
from collections.abc import Collection

from bisect_rocm.components.providers import component_name
from bisect_rocm.components.swap_groups import SwapGroups
from bisect_rocm.gpucode import LibraryCode, scan_files
from bisect_rocm.journal.finding import Change
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.loads import stem
from bisect_rocm.lab.real_lab import Lab
from bisect_rocm.stacks.resources import Hunt
from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.store import Store

_FIRST = ("OS", "Python")
_BUNDLED = "bundled:"


def gpu_code(store: Store, files: Manifest) -> dict[str, LibraryCode]:
    """The libraries among these files, by their names without a version."""
    stored = {path: store.path(entry) for path, entry in files.items() if not entry.link}
    return {stem(library.path): library for library in scan_files(stored)}


def lost_gpu_code(hunt: Hunt, units: SwapGroups, loaded: Collection[str]) -> dict[str, list[Change]]:
    """By component: the loaded libraries that lack code for this GPU on the bad side only."""
    lost: dict[str, list[Change]] = {}
    for name in units.components(units.members):
        files = units.bad.get(name, {})
        if any(stem(path) in loaded for path in files if ".so" in posixpath.basename(path)):
            old, new = gpu_code(hunt.store, units.good.get(name, {})), gpu_code(hunt.store, files)
            for library in sorted(old.keys() & new.keys()):
                if any(new[library].lacks(g) and not old[library].lacks(g) for g in hunt.journal.began.gfx):
                    targets = (", ".join(side[library].targets) for side in (old, new))
                    lost.setdefault(name, []).append(Change(library, *targets))
    return lost


def surroundings(
    lab: Lab, good: Stack, bad: Stack, rocm: Collection[str]
) -> tuple[list[Change], list[Change]]:
    """What else changed, and the libraries that ran from wheels. `rocm` names ROCm's own components."""
    bundled = [tuple(sorted({path for run in lab.runs(s) for path in run.bundled})) for s in (good, bad)]
    bases = lab.supply.bases
    if bases.reference(good) == bases.reference(bad) and not any(bundled) and not lab.hunt.options.setup:
        return [], []
    log = lab.hunt.scratch / "facts.log"
    old = lab.on_bench(good, lambda bench: bench.facts(bundled[0], log))
    new = lab.on_bench(bad, lambda bench: bench.facts(bundled[1], log))
    if not old or not new:
        return [], []
    framework = lab.journal.began.reproducer.framework or "\0"

    def rank(name: str) -> tuple[bool, bool, bool, str]:
        return not name.startswith(framework), name not in _FIRST, name.startswith("deb:"), name

    changes = [Change(name, old.get(name, ""), new.get(name, "")) for name in sorted({*old, *new}, key=rank)]
    others = [
        change
        for change in changes
        if change.good != change.bad
        and not change.name.startswith(_BUNDLED)
        and not (change.name.startswith("deb:") and component_name(change.name[4:]) in rocm)
    ]
    return others, [
        Change(c.name[len(_BUNDLED) :], c.good, c.bad) for c in changes if c.name.startswith(_BUNDLED)
    ]
