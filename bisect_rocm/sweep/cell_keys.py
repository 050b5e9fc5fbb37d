"""The key of a cell: a digest of all that could change its result. Making one downloads no package."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bisect_rocm.images import registry
from bisect_rocm.journal.records import Began, Planned
from bisect_rocm.machine.facts import IN_KERNEL
from bisect_rocm.options import Options
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.sources.folder.folder_source import fingerprint
from bisect_rocm.sources.named_releases import is_url

# The options that can't change a run, or whose effect is in the key in another form: where the files and
# the releases come from, which card of a model is used, and how a search goes. Any other option counts.
_NO_EFFECT = frozenset(
    {
        "reproducer",
        "good",
        "bad",
        "out",
        "dry_run",
        "skip",
        "gpu",
        "disk_limit",
        "slurm_account",
        "slurm_time",
    }
    | {"source", "image", "registry", "apt_url", "apt_key", "allow_unsigned", "release", "tarball_index"}
    | {"match", "deterministic", "confidence", "max_runs", "max_time"}
    | {"no_components", "only_target", "trace", "check_latest"}
)


def digest_of(*facts: object) -> str:
    """64 bits: among a million cells of one reproducer and release, two collide once in 4e7 folders."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def files_key(files: Mapping[str, Path]) -> str:
    """By content, since every checkout gives the files new times."""
    return digest_of({name: _content(path) for name, path in files.items()})


def row_key(began: Began, files: str) -> str:
    """What the cells of one reproducer share. Defaults are left out, so that a new option changes no key."""
    plain, machine = vars(Options()), began.machine
    options = {n: v for n, v in vars(began.options).items() if n not in _NO_EFFECT and v != plain[n]}
    models = [(gpu["name"], gpu["gfx"]) for gpu in machine["gpus"]]
    driver = machine["kernel"] if machine["driver"] == IN_KERNEL else machine["driver"]
    hardware = (models, driver if models else "", began.gfx, began.gfx_override)
    return digest_of(files, began.reproducer.command, options, hardware)


def release_key(sources: Catalog, planned: Planned) -> str:
    """Raises Unavailable if the release is gone."""
    if planned.source == "image":
        return registry.digest(sources.http, planned.location)
    if planned.source == "apt":
        components = sources.apt.contents(planned.release()).components
        packages = {name: dict(component.packages) for name, component in components.items()}
        return digest_of(packages, planned.details.get("ubuntu"))
    if planned.source == "dir":
        return fingerprint(planned.location)
    if is_url(planned.location):
        return planned.location.partition("?")[0]  # a published tarball keeps its content
    status = os.stat(planned.location)
    return digest_of(planned.location, status.st_size, status.st_mtime_ns)


def sources_key(began: Began) -> object:
    """Reproducers that agree in this see the same releases."""
    running = dict.fromkeys(("reproducer", "cmd", "setup", "build", "timeout", "metric", "gpu"))
    lists = dict.fromkeys(("args", "env", "mount", "bad_pattern", "good_pattern"), ())
    return replace(began.options, **running, **lists), began.reproducer.framework, began.gfx  # type: ignore[arg-type]


def _content(path: Path) -> str:
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    if path.is_dir():
        return "folder"
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.hexdigest() + ("x" if os.access(path, os.X_OK) else "")
