"""Fill the user's --out folder so that it appears whole or not at all, and replaces nothing."""

from __future__ import annotations

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.quantities import show_size
from bisect_rocm.store.files import remove_folder
from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.store import Store
from bisect_rocm.store.tree import compose


def checked_destination(out: Path) -> Path:
    """Give the real path of a folder that may be written."""
    folder = Path(os.path.realpath(os.path.expanduser(out)))
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{out} exists, and nothing is overwritten. Give --out a new or empty folder.")
    if os.path.ismount(folder) or folder == Path.cwd():
        raise UsageError(f"{out} is in use, so it can't be replaced. Give --out a new folder inside it.")
    # The loader splits its path at the first two, and reads $ORIGIN and the like in it.
    if odd := re.search(r"[:;$\n]", str(folder)):
        raise UsageError(f"LD_LIBRARY_PATH can't hold the {odd[0]!r} in {folder}. Give --out another folder.")
    return folder


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield a new folder beside the destination, which takes its name if the block ends well."""
    made = [parent for parent in destination.parents if not os.path.exists(parent)]
    if not (nearest := destination.parents[len(made)]).is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"{nearest} is not a folder that you can write to. Give --out another place.")
    folder = destination.with_name(f"{destination.name}.partial-{uuid.uuid4().hex[:8]}")
    try:
        folder.mkdir(parents=True)
        yield folder
        folder.rename(destination)  # which fails if files have come there in the meantime
    except BaseException:
        remove_folder(folder)
        for parent in made:
            with suppress(OSError):
                parent.rmdir()
        raise


def copy_files(store: Store, files: Manifest, folder: Path) -> None:
    """Make a folder hold copies of these files, which share nothing with the cache."""
    size = sum(entry.size for path, entry in files.items() if not os.path.lexists(folder / path))
    if size > (free := shutil.disk_usage(folder.parent).free):
        raise MachineError(
            f"The workaround takes {show_size(size)}, and the disk has {show_size(free)} free. "
            "Free some space, or give --out a folder on a larger disk."
        )
    compose(store, files, folder, private=True)
