"""The key of a cell: a digest of all that could change its result. Making one downloads no package."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bisect_rocm.journal.records import Began
from bisect_rocm.machine.facts import IN_KERNEL
from bisect_rocm.options import Options
from bisect_rocm.store.files import file_digest
from bisect_rocm.store.manifest import digest_of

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
    | {"ubuntu_mirror", "wheel_index", "requirements"}
    | {"match", "compare", "tolerance", "deterministic", "confidence", "max_runs", "max_time"}
    | {"no_components", "only_target", "trace", "check_latest"}
)


def files_key(files: Mapping[str, Path]) -> str:
    """Digest a reproducer's files by content, since every checkout gives them new times."""
    return digest_of({name: _content(path) for name, path in files.items()})


def row_key(began: Began, files: str) -> str:
    """Digest what a row's cells share. Defaults are left out, so that a new option changes no key."""
    plain, machine = vars(Options()), began.machine
    options = {n: v for n, v in vars(began.options).items() if n not in _NO_EFFECT and v != plain[n]}
    if began.options.requirements:
        options["requirements"] = file_digest(Path(began.options.requirements))
    models = [(gpu["name"], gpu["gfx"]) for gpu in machine["gpus"]]
    driver = machine["kernel"] if machine["driver"] == IN_KERNEL else machine["driver"]
    hardware = (models, driver if models else "", began.gfx, began.gfx_override)
    return digest_of(files, began.reproducer.command, options, hardware)


def sources_key(began: Began) -> object:
    """Give a key in which reproducers agree if they see the same releases."""
    running = dict.fromkeys(("reproducer", "cmd", "setup", "build", "timeout", "metric", "compare", "gpu"))
    running["requirements"] = None
    lists = dict.fromkeys(("args", "env", "mount", "bad_pattern", "good_pattern"), ())
    return replace(began.options, **running, **lists), began.reproducer.framework, began.gfx  # type: ignore[arg-type]


def _content(path: Path) -> str:
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    if path.is_dir():
        return "folder"
    return file_digest(path) + ("x" if os.access(path, os.X_OK) else "")
