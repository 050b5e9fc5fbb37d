"""Two releases' components, under names that mean the same in both."""

from __future__ import annotations

import posixpath
from collections import defaultdict

from bisect_rocm.components.contents import Contents
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.lab.loads import stem
from bisect_rocm.store.manifest import Manifest

Side = dict[str, Manifest]


def aligned(one: Side, other: Side, contents: tuple[Contents, Contents]) -> tuple[Side, Side]:
    """`contents` are where the two came from. A side without package records takes the other's names."""
    recorded = [not isinstance(each, TreeContents) or each.recorded for each in contents]
    if recorded == [True, False]:
        return one, _regrouped(other, one)
    if recorded == [False, True]:
        return _regrouped(one, other), other
    return one, other


def _regrouped(guessed: Side, recorded: Side) -> Side:
    """A file goes to the package that holds it in the other release, whatever its name suggests."""

    def place(path: str) -> str:
        return posixpath.join(posixpath.dirname(path), stem(path))

    owners = {place(path): name for name, files in recorded.items() for path in files}
    regrouped: Side = defaultdict(dict)
    for name, files in guessed.items():
        # Files that the other release lacks follow the library that they came with.
        usual = next((owners[place(p)] for p in files if ".so" in p and place(p) in owners), name)
        for path, entry in files.items():
            regrouped[owners.get(place(path), usual)][path] = entry
    return dict(regrouped)
