"""Lay manifests over each other, as installing their packages in turn would."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from bisect_rocm.store.links import APART, LINKS
from bisect_rocm.store.manifest import Entry, Manifest

_MOST_LINKS = 40  # as in Linux
_VERSIONED = re.compile(r"((?:[^/]+/)?lib/[^/]+\.so\.\d+)(?:\.\d+)+")


def merge(manifests: Iterable[Manifest]) -> Manifest:
    """Return the tree of these manifests, with the links that maintainer scripts and ldconfig would add."""
    tree = _Tree(manifests)
    for path in list(tree.files):
        if match := _VERSIONED.fullmatch(path):
            tree.offer(match[1], path)
    for place, patterns, only_with in LINKS:
        if not only_with or tree.matching(only_with):
            for target in [path for pattern in patterns for path in tree.matching(pattern)]:
                tree.offer(place + posixpath.basename(target) if place.endswith("/") else place, target)
    return tree.files


def overlay(manifests: Iterable[Manifest]) -> Manifest:
    """Merge manifests, the later winning. No path ends up below another, so writing them out is safe."""
    return _Tree(manifests).files


class _Tree:
    """A tree that is being laid out.

    Invariant: every parent of a file is in `_folders`, and no folder is in `files`.
    """

    def __init__(self, manifests: Iterable[Manifest]) -> None:
        self.files: Manifest = {}
        self._folders: dict[str, set[str]] = {"": set()}  # each with the paths right below it
        for manifest in manifests:
            for path, entry in manifest.items():
                self._add(path, entry)

    def matching(self, pattern: str) -> list[str]:
        """Return the paths that sh would expand this pattern to, but for those that `APART` keeps out."""
        paths = [""]
        for part in pattern.split("/"):
            paths = [
                posixpath.join(path, name)
                for path in paths
                for name in self._names_in(path)
                if fnmatchcase(name, part) and name.startswith(".") == part.startswith(".")
            ]
        apart = APART if pattern.startswith("*/") else ()
        return [path for path in paths if not any(fnmatchcase(path, f"{folder}/*") for folder in apart)]

    def offer(self, path: str, target: str) -> None:
        """Add a link if it would lead somewhere, and its place is free or holds a broken link."""
        folder, _, name = path.rpartition("/")
        real = resolve_links(self.files, folder)
        if real is None or not self._exists(target):
            return
        path = posixpath.join(real, name)
        # An absolute link may well work where the tree runs.
        broken = path in self.files and not self._exists(path) and not self.files[path].link.startswith("/")
        if broken or self._is_free(path):
            self._add(path, Entry(link=posixpath.relpath("/" + target, "/" + real)))

    def _exists(self, path: str) -> bool:
        real = resolve_links(self.files, path)
        return real in self.files or real in self._folders

    def _names_in(self, folder: str) -> list[str]:
        real = resolve_links(self.files, folder)
        return [] if real is None else sorted(map(posixpath.basename, self._folders.get(real, ())))

    def _add(self, path: str, entry: Entry) -> None:
        folder, _, name = path.rpartition("/")
        if folder not in self._folders:
            real = resolve_links(self.files, folder)
            if real is not None and real != folder:
                # As with dpkg, a path below a link to a folder goes where the link leads.
                path = posixpath.join(real, name)
                target = posixpath.normpath(posixpath.join(folder, entry.link))
                if entry.link and not target.startswith(("/", "..")):
                    if target == path:
                        return
                    entry = Entry(link=posixpath.relpath("/" + target, "/" + real))
                folder = real
            self._make_folder(folder)
        displaced = self._remove_folder(path) if path in self._folders else {}
        self.files[path] = entry
        self._folders[folder].add(path)
        if entry.link:
            # A link took a folder's place. What was in the folder stays reachable, but wins over nothing.
            for old_path, old in displaced.items():
                place = resolve_links(self.files, old_path)
                if place and self._is_free(place):
                    self._add(old_path, old)

    def _is_free(self, path: str) -> bool:
        if path in self._folders:
            return False
        while path not in self._folders:
            if path in self.files:
                return False
            path = path.rpartition("/")[0]
        return True

    def _make_folder(self, folder: str) -> None:
        parent = ""
        for name in folder.split("/") if folder else ():
            path = posixpath.join(parent, name)
            if path not in self._folders:
                self.files.pop(path, None)
                self._folders[path] = set()
                self._folders[parent].add(path)
            parent = path

    def _remove_folder(self, folder: str) -> Manifest:
        removed, waiting = {}, [folder]
        while waiting:
            path = waiting.pop()
            if path in self._folders:
                waiting += sorted(self._folders.pop(path))
            else:
                removed[path] = self.files.pop(path)
        return removed


def resolve_links(files: Manifest, path: str) -> str | None:
    """Follow every link of a path in a tree. None if it leaves the tree or goes in circles."""
    done: list[str] = []
    waiting = path.split("/")[::-1]
    links = 0
    while waiting:
        name = waiting.pop()
        if name == "..":
            if not done:
                return None
            done.pop()
        elif name not in ("", "."):
            entry = files.get("/".join((*done, name)))
            if entry and entry.link:
                links += 1
                if links > _MOST_LINKS or entry.link.startswith("/"):
                    return None
                waiting += entry.link.split("/")[::-1]
            else:
                done.append(name)
    return "/".join(done)
