"""Make a folder equal to a manifest."""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import stat
from pathlib import Path

from bisect_rocm.errors import MachineError, Transient
from bisect_rocm.store.files import is_stamped, stamp, writing
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.merge import overlay
from bisect_rocm.store.store import Store, read_record

_FICLONE = 0x40049409
# Another filesystem, too many links to one file, another user's file, or no hard links at all.
_CANT_LINK = (errno.EXDEV, errno.EMLINK, errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)


def compose(store: Store, manifest: Manifest, folder: Path, *, private: bool = False) -> None:
    """Make a folder hold a manifest's files. The folder itself stays, since it may be mounted.

    The files are hard links into the store. With `private` they are copies, so no write can reach it.
    Raises Transient if a file is no longer in the store; fetching its component again mends that.
    """
    folders = _parents(manifest)
    if not folders.isdisjoint(manifest):
        manifest = overlay([manifest])
        folders = _parents(manifest)
    # From here on no path lies below another, and every parent is a real folder, so no link is followed.
    missing = dict(manifest)
    with writing(folder):
        if folder.is_symlink():
            folder.unlink()
        folder.mkdir(parents=True, exist_ok=True)
        found = _clear(str(folder), folders, missing, private)
        for path in sorted(folders - found):
            os.mkdir(f"{folder}/{path}")
            os.chmod(f"{folder}/{path}", 0o755)
        for path, entry in missing.items():
            _place(store, entry, f"{folder}/{path}", private)


def damaged(store: Store, manifest: Manifest) -> bool:
    """Say whether something wrote to one of these files through a hard link.

    Such objects are evicted with the manifests that use them, so that they are fetched again.
    """
    lost = {entry for entry in set(manifest.values()) if not store.sound(entry)}
    for path in store.record_files() if lost else ():
        if (record := read_record(path)) and not lost.isdisjoint(record.manifest.values()):
            path.unlink(missing_ok=True)
    return bool(lost)


def _parents(manifest: Manifest) -> set[str]:
    folders = {""}
    for path in manifest:
        rest = path
        while True:
            parent, slash, name = rest.rpartition("/")
            if name in ("", ".", "..") or (slash and not parent):
                raise MachineError(
                    f"The path {path!r} leads outside its ROCm tree. Check the release's files."
                )
            if parent in folders:
                break
            folders.add(rest := parent)
    return folders


def _clear(root: str, folders: set[str], missing: Manifest, private: bool) -> set[str]:
    """Remove what is wrong, and take what is right out of `missing`. Returns the folders that stay."""
    found, waiting, unwanted = {""}, [""], []
    while waiting:
        parent = waiting.pop()
        here = f"{root}/{parent}"
        if stat.S_IMODE(os.stat(here).st_mode) != 0o755:
            os.chmod(here, 0o755)
        with os.scandir(here) as listing:
            items = list(listing)
        for item in items:
            path = parent + item.name
            if item.is_dir(follow_symlinks=False):
                waiting.append(path + "/")
                if path in folders:
                    found.add(path)
                else:
                    unwanted.append(item.path)
            elif path in missing and _is_right(item, missing[path], private):
                del missing[path]
            else:
                os.unlink(item.path)
    for path in reversed(unwanted):
        os.rmdir(path)
    return found


def _is_right(item: os.DirEntry[str], entry: Entry, private: bool) -> bool:
    if entry.link:
        return item.is_symlink() and os.readlink(item.path) == entry.link
    status = item.stat(follow_symlinks=False)
    return is_stamped(status, entry) and not (private and status.st_nlink > 1)


def _place(store: Store, entry: Entry, path: str, private: bool) -> None:
    if entry.link:
        os.symlink(entry.link, path)
        return
    if not store.sound(entry):
        raise Transient(
            f"The cache's copy of {os.path.basename(path)} was changed, and must be fetched again."
        )
    source = store.location(entry)
    if not private:
        try:
            os.link(source, path)
            return
        except OSError as error:
            if error.errno not in _CANT_LINK:
                raise
    with open(source, "rb") as original, open(path, "xb") as copy:
        try:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
        except OSError:
            shutil.copyfile(source, path)
    stamp(path, entry)
