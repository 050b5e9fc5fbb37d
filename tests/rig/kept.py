"""Folders that are slow to make, so they are made once and kept in the user's cache folder."""

import hashlib
import shutil

from filelock import FileLock
from platformdirs import user_cache_path


def kept(name, recipe, fill):
    """The folder that `fill(folder)` fills. Another `recipe` gives another folder, and workers take turns."""
    key = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    folder = user_cache_path("bisect-rocm-tests", ensure_exists=True) / f"{name}-{key}"
    done = folder.with_name(f"{folder.name}.done")
    with FileLock(f"{folder}.lock"):
        if not (done.exists() and folder.exists()):
            done.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            done.touch()
    return folder
