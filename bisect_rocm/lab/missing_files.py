"""Work out which packages a command lacked, from its loads and from what its log complains of."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from bisect_rocm.components import providers
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.loads import LoadedFiles, in_tree
from bisect_rocm.outcomes import UNTESTABLE, Outcome
from bisect_rocm.stacks.release_files import ReleaseFiles
from bisect_rocm.stacks.stack_tree import Tree
from bisect_rocm.store.elf import stem

# A complaint about a missing file comes at the start of a log, or just before its end.
_EDGE = 1 << 20
_COMPLAINT = re.compile(
    r"no such file|not found|cannot (?:find|open|read|access)|can't (?:open|exec)|"
    r"(?:unable to|could not|failed to) (?:find|open|load|read)|does not exist|missing",
    re.IGNORECASE,
)
_NAMED = re.compile(
    r"([\w.+-]+): (?:command )?not found|No such file or directory: '([\w.+-]+)'|"
    r"([\w/.+-]+\.h(?:pp)?)(?:' file not found|: No such file)|"
    r"(?:cannot find|unable to find library) -l([\w+-]+)"
)
# comgr runs clang's driver in the process, which tries every place where a compiler or HIP has ever been.
_COMPILER_PROBE = re.compile(
    r"(lib/)?llvm(/.*)?|(share/)?hip(/include|/version)?|include|(lib/)?(amdgcn/)?bitcode"
)


def lacking(
    files: ReleaseFiles,
    journal: Journal,
    stack: Stack,
    tree: Tree,
    loaded: LoadedFiles,
    outcome: Outcome,
    complaints: Sequence[str],
    strict: bool,
) -> Widened | None:
    """Say what must be fetched before this command counts; None if it lacked nothing that can be.

    Only with `strict` does a library that can't be traced matter to a command that passed: compilers and
    installers look for many. Invariant: the result adds a component, so repeating comes to an end.
    """
    partial = [v for v in (stack.release, stack.donor) if v and files.is_partial(v)]
    if not partial or tree.files is None:
        return None
    failed = outcome.name != "pass"
    present = {stem(path) for path in tree.files if ".so" in path}
    libraries = [posixpath.basename(path) for path in (*loaded.missed, *loaded.outside)]
    libraries = [name for name in libraries if not providers.is_foreign(name) and stem(name) not in present]
    # A file that the tree has was not what the line complained of. MIOpen does without its kernel databases.
    named = [name for name in complaints if name not in tree.files and not name.endswith(".kdb")]
    asked, untraced = set(), False
    for name in (*libraries, *loaded.tools, *named):
        holders = [(providers.provider(name, files.contents(v).components), v) for v in partial]
        if any(holder and holder not in files.wanted(version) for holder, version in holders):
            asked.add(name)
        elif name in libraries:
            untraced |= (strict or failed) and not from_distribution(files, stack, name)
        else:
            untraced |= failed or ("/" in name and not any(holder for holder, _ in holders))
    if asked:
        return Widened(asked=tuple(sorted(asked)))
    # Mixes that don't load are expected, and their two releases have been seen to run as they are.
    if outcome.name in UNTESTABLE and not stack.donor and not _beyond_packages(files, journal, outcome):
        untraced |= not any(from_distribution(files, stack, name) for name in loaded.missed)
    return Widened(full=tuple(partial)) if untraced else None


def _beyond_packages(files: ReleaseFiles, journal: Journal, outcome: Outcome) -> bool:
    """Say whether more packages can't help: the probe saw no GPU, or a full set skipped too."""
    if outcome.name != "skip":
        return outcome.rule == "probe"
    runs = (
        run for stack, runs in journal.runs.items() if stack.release in files.with_full_set() for run in runs
    )
    return any(run.outcome.name == "skip" for run in runs)


def from_distribution(files: ReleaseFiles, stack: Stack, library: str) -> bool:
    """Say whether the release's packages expect the base to provide this library."""
    name = stem(library).lower().replace("_", "-")
    groups = files.system_needs(stack.release)
    return any(re.fullmatch(rf"{re.escape(name)}[-.\d]*(t64)?", p) for group in groups for p in group)


def complaints_in(log: Path, roots: Sequence[str]) -> list[str]:
    """List the tools, headers and files of the tree that a log says are missing."""
    under_root = re.compile(rf"(?:{'|'.join(map(re.escape, sorted(roots, reverse=True)))})/+([\w./+@-]*\w)")
    names = []
    for line in filter(_COMPLAINT.search, _edges(log)):
        names += [posixpath.normpath(path) for path in under_root.findall(line)]
        for tool, program, header, library in _NAMED.findall(line[:1000]):
            names.append(tool or program or header or f"lib{library}.so")
    return list(dict.fromkeys(names))[:100]


def absences_in(audit: Path, roots: Sequence[str]) -> list[str]:
    """List the files of the tree that an audited run looked for in vain, but for commands on PATH."""
    paths = {in_tree(posixpath.normpath(line), roots) for line in _edges(audit)} if audit.exists() else set()
    return sorted(path for path in paths if path and "bin" not in path.split("/")[:2])[:1000]


def worth_fetching(files: ReleaseFiles, tree: Tree, absent: Sequence[str]) -> list[str]:
    """Pick the absent files that another package may have.

    Libraries try many places for their own files. And what a full release lacks too, no package has.
    """
    releases = [files.contents(version).components for version in set(tree.origins.values())]
    elsewhere = (
        path
        for path in absent
        if not _COMPILER_PROBE.fullmatch(path)
        and not any(providers.home_of(path, components) in tree.origins for components in releases)
    )
    return [path for path in elsewhere if not files.with_full_set() or files.any_has(path)]


def _edges(log: Path) -> Iterator[str]:
    with log.open("rb") as file:
        yield from file.read(_EDGE).decode(errors="replace").splitlines()
        file.seek(max(file.tell(), log.stat().st_size - _EDGE))
        yield from file.read(_EDGE).decode(errors="replace").splitlines()
