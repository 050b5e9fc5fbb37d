"""Read the commits between two ends, and what each of them touches."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress

from bisect_rocm.commits.clone import Clone, GitFailed
from bisect_rocm.errors import UsageError
from bisect_rocm.journal.descent import Bump, Commit
from bisect_rocm.journal.stack import short_hash

_SUBMODULE = "160000"
# What `diff-tree -z` prints: a commit's hash, or the modes, the objects and the path of one change.
_ITEM = re.compile(r"([0-9a-f]{40})\0|:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]*)\0")
_LONGEST_SUBJECT = 300


def merge_base(clone: Clone, one: str, other: str) -> str:
    try:
        return clone.git("merge-base", one, other).strip()
    except GitFailed:
        raise UsageError(
            f"{short_hash(one)} and {short_hash(other)} have no common ancestor in {clone.name}. "
            "If that is a shallow clone, deepen it; otherwise name other ends with --good and --bad."
        ) from None


def folders_in(clone: Clone, commit: str, candidates: Sequence[str]) -> tuple[str, ...]:
    """Pick the folders and submodules that a commit has."""
    listed = clone.git("ls-tree", "-z", "-d", "--name-only", commit, "--", *candidates) if candidates else ""
    return tuple(each for each in candidates if each in listed.split("\0"))


def read_history(clone: Clone, older: str, newer: str, folders: Sequence[str]) -> tuple[Commit, ...]:
    """List what `newer` has and `older` lacks, parents first. Without `folders`, every commit is likely."""
    form = "--format=%x00%H%x00%P%x00%cd%x00%s%x00"
    fields = clone.git("rev-list", "--topo-order", "--reverse", "--date=short", form, f"{older}..{newer}")
    rows = list(zip(*(fields.split("\0")[start::5] for start in range(1, 5)), strict=True))
    pairs = "".join(f"{name} {parents[:40]}".strip() + "\n" for name, parents, _, _ in rows)
    changes: dict[str, list[tuple[str, ...]]] = {}
    for item in _ITEM.finditer(clone.git("diff-tree", "--stdin", "-r", "-z", "--root", stdin=pairs)):
        if item[1]:
            own = changes[item[1]] = []
        else:
            own.append(item.groups()[1:])
    moves = {name: _moves(changed) for name, changed in changes.items()}
    urls = _submodule_urls(clone, newer) if any(moves.values()) else {}
    within = tuple(f"{folder}/" for folder in folders)
    return tuple(
        Commit(
            hash=name,
            parents=tuple(parents.split()),
            date=date,
            subject=subject[:_LONGEST_SUBJECT],
            likely=not within or any(f"{each[-1]}/".startswith(within) for each in changes.get(name, ())),
            bumps=tuple(
                Bump(path=path, url=urls.get(path, ""), old=old, new=new)
                for old, new, path in moves.get(name, ())
            ),
        )
        for name, parents, date, subject in rows
    )


def _moves(changes: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """List the old commit, the new one and the path of each submodule, if nothing else changes."""
    changes = [each for each in changes if each[-1] != ".gitmodules"]
    return [each[2:] for each in changes] if all(each[:2] == (_SUBMODULE,) * 2 for each in changes) else []


def _submodule_urls(clone: Clone, commit: str) -> dict[str, str]:
    values: dict[str, str] = {}
    with suppress(GitFailed):  # a gitlink needs no .gitmodules
        listed = clone.git("config", "-z", "--list", "--blob", f"{commit}:.gitmodules")
        values = dict(each.partition("\n")[::2] for each in listed.split("\0"))
    names = (key.removesuffix(".path") for key in values if key.endswith(".path"))
    return {values[f"{name}.path"]: _absolute(values.get(f"{name}.url", ""), clone.name) for name in names}


def _absolute(url: str, repository: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    scheme, separator, rest = repository.rpartition("://")
    return scheme + separator + posixpath.normpath(f"{rest}/{url}")
