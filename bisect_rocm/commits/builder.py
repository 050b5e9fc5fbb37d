"""Run the user's --build for one commit after another, in one stack, one checkout and one build folder."""

from __future__ import annotations

import os
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from bisect_rocm.commits.clone import Clone, GitFailed, git
from bisect_rocm.errors import MachineError
from bisect_rocm.journal.descent import Descended
from bisect_rocm.journal.records import StepName
from bisect_rocm.journal.stack import Stack, short_hash
from bisect_rocm.lab.scripts.command import open_folder
from bisect_rocm.lab.steps import StackSteps
from bisect_rocm.lab.workspace import Workspace
from bisect_rocm.outcomes import Outcome, classify
from bisect_rocm.store.files import remove_folder
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.verdicts.failures import VOID

# LLVM takes hours on a small machine.
_LONGEST_BUILD = 24 * 3600.0
_CHORE_TIME = 600.0
_NOT_FOUND = 'The command runs in the checkout. For a script of your own, give --build "$(cat SCRIPT)".'


class Builder(StackSteps):
    """A stack that is set up as for a run, and then only builds the component."""

    def __init__(self, descent: Descended, workspace: Workspace, clone: Clone) -> None:
        super().__init__(descent.stack, workspace, None)
        self._command, self._clone = descent.build, clone
        self._source = open_folder(workspace.folder / "source")
        open_folder(workspace.folder / "build")
        # Build scripts ask git for the commit, and a container can't see the clone.
        git("init", "--quiet", "--template=", self._source, umask=0)
        git("-C", self._source, "config", "--", "remote.origin.url", clone.name, umask=0)

    def build(self, commit: str, log: Path) -> Manifest | Outcome:
        """Give the files that the build of a commit leaves in the prefix, or say why there are none."""
        workspace = self.workspace
        if failure := self.make_ready(log):
            raise MachineError(f"{failure.outcome.signature}, so nothing can be built. See {failure.log}.")
        self._check_out(commit)
        prefix, inside = workspace.folder / "prefix", workspace.session.folder
        remove_folder(prefix)
        open_folder(prefix)
        env = {
            "BISECT_ROCM_COMMIT": commit,
            "BISECT_ROCM_PREFIX": f"{inside}/prefix",
            "BISECT_ROCM_BUILD": f"{inside}/build",
        }
        if workspace.base:
            # The checkout belongs to this user, and the container runs as the image's.
            env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"}
        workspace.resources.progress.working(f"Building commit {short_hash(commit)}; the log is {log}")
        body = f'cd "$BISECT_ROCM_STACK/source" && /bin/sh -c {shlex.quote(self._command)}'
        ended = workspace.execute(body, log, _LONGEST_BUILD, env).exit
        if prefix.is_symlink():
            prefix.unlink()
        if workspace.base:
            # `make install` sets modes of its own, which would keep this user from emptying the prefix.
            opening = 'chmod -R a+rwX "$BISECT_ROCM_STACK"/prefix/* "$BISECT_ROCM_STACK"/prefix/.[!.]*'
            workspace.execute(opening, workspace.root / "chmod.log", _CHORE_TIME)
        if ended.code != 0:
            seen = classify(log, exit_code=ended.code, timed_out=ended.timed_out, building=True)
            outcome = _unbuilt(f"does not build: {seen.line or f'exit status {ended.code}'}", seen.excerpt)
            return replace(outcome, hint=_NOT_FOUND) if ended.code == 127 else outcome
        return self._keep(prefix) or _unbuilt("the build left nothing in $BISECT_ROCM_PREFIX")

    def _plan_steps(self) -> list[tuple[Stack, StepName]]:
        return [(stack, step) for stack, step in super()._plan_steps() if step in ("prepare", "setup")]

    def _check_out(self, commit: str) -> None:
        """Write only the files that differ, so that the others keep their times."""
        index, own = self.workspace.root / "index", self._source / ".git"
        self.workspace.resources.progress.working(f"Checking out {short_hash(commit)}")
        where = ("--git-dir", self._clone.folder, "--work-tree", self._source)
        try:
            git(*where, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit, index=index, umask=0)
        except GitFailed as error:
            raise MachineError(
                f"Could not check {short_hash(commit)} out of {self._clone.name} ({error}). "
                "Check that the repository can still be reached."
            ) from None
        # Git is never run here on the checkout's own .git, whose settings a build could have changed.
        trees = self._clone.git("rev-list", "--objects", "--no-walk", "--filter=blob:none", commit)
        self._clone.git("pack-objects", "--quiet", own / "objects/pack/pack", stdin=trees)
        for name in ("HEAD", "shallow", "index"):
            (own / name).unlink(missing_ok=True)
        for name in ("HEAD", "shallow"):
            (own / name).write_text(f"{commit}\n")
        shutil.copyfile(index, own / "index")

    def _keep(self, prefix: Path) -> Manifest:
        """Put the prefix's files into the store, and remove them, so that no run can reach them by RPATH."""
        files, inside = {}, Path(self.workspace.session.folder, "prefix")
        for path in sorted(prefix.rglob("*")):
            name = str(path.relative_to(prefix))
            if path.is_symlink():
                target = path.readlink()
                if target.is_relative_to(inside):
                    target = Path(os.path.relpath(target, (inside / name).parent))
                files[name] = Entry(link=str(target))
            elif path.is_file():
                files[name] = self.workspace.resources.store.add_file(path)
        remove_folder(prefix)
        return files


def _unbuilt(said: str, excerpt: tuple[str, ...] = ()) -> Outcome:
    explanation = "The commit could not be built, so the reproducer never ran."
    return Outcome("build_error", said, said, VOID, explanation, excerpt=excerpt)
