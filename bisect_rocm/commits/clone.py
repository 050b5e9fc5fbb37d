"""A blobless clone in the cache. The repository that it comes from is only ever read."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.net.http import redact
from bisect_rocm.progress import Progress
from bisect_rocm.store.store import Store

# Set in a hook or under `git rebase --exec`, these would lead git into the user's own repository.
_LOCATIONS = re.compile(r"GIT_(\w*DIR|WORK_TREE|INDEX_FILE|\w*OBJECT_DIRECTOR\w+|NAMESPACE|SHALLOW_FILE)")
_HASH = re.compile("[0-9a-f]{7,40}")
_SETTINGS = {
    "core.repositoryformatversion": "1",
    "extensions.partialclone": "origin",
    "remote.origin.promisor": "true",
    "remote.origin.partialclonefilter": "blob:none",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "600",
    # Nothing may go on in the background, since the cache can be pruned.
    "gc.auto": "0",
    "maintenance.auto": "false",
    "core.autocrlf": "false",
}
# A repository on this machine serves no blobless clone unless it is asked to.
_LOCAL_SERVER = "git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true upload-pack"
# With no depth, git asks a shallow repository for its oldest commit, in a fetch that asks again, without end.
_WHOLE_DEPTH = "--depth=2147483647"


class GitFailed(MachineError):
    """A git command failed. The message is what it said."""


def git(*words: str | Path, stdin: str = "", index: Path | None = None, umask: int = -1) -> str:
    if not shutil.which("git"):
        raise MachineError("Going on to the commit needs git, which is not on PATH. Install it.")
    env = {name: value for name, value in os.environ.items() if not _LOCATIONS.fullmatch(name)}
    env |= {"GIT_TERMINAL_PROMPT": "0"} | ({"GIT_INDEX_FILE": str(index)} if index else {})
    done = subprocess.run(["git", *words], input=stdin.encode(), capture_output=True, env=env, umask=umask)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()
        raise GitFailed(next((each for each in said if each.startswith("fatal:")), "".join(said[-1:])))
    return done.stdout.decode(errors="replace")


def is_local(repository: str) -> bool:
    return os.path.isabs(repository)


class Clone:
    """The commits and trees of one repository. The content of files is fetched when a checkout needs it."""

    def __init__(self, store: Store, repository: str, progress: Progress) -> None:
        self._store, self._progress, self.repository = store, progress, repository
        self.name = redact(repository) if "://" in repository else repository
        self._key = f"clone:{self.name}"
        self.folder = store.folder_of(self._key, f"git history of {self.name}")
        with store.lock(self._key):
            git("init", "--quiet", "--bare", "--template=", self.folder)
            server = {"remote.origin.uploadpack": _LOCAL_SERVER} if is_local(repository) else {}
            for setting in {"remote.origin.url": repository, **_SETTINGS, **server}.items():
                self.git("config", "--", *setting)

    def git(self, *words: str | Path, stdin: str = "") -> str:
        return git("--git-dir", self.folder, *words, stdin=stdin)

    def resolve(self, names: Sequence[str]) -> list[str]:
        """Fetch the history of these branches, tags or hashes, and give their full hashes."""
        with self._store.lock(self._key):
            # A hash never moves, so one that was an end before needs no fetch.
            ends = self.git("for-each-ref", "--format=%(objectname)", "refs/ends").split()
            if not all(_HASH.fullmatch(name) and any(end.startswith(name) for end in ends) for name in names):
                if is_local(self.repository):
                    names = [self._hash_of(name, "-C", self.repository) for name in names]
                    self._fetch(*names)
                else:
                    self._fetch("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            # Here git fetches a full hash that is on no branch, such as a pull request's.
            found = [self._hash_of(name, "--git-dir", self.folder) for name in names]
            for each in found:
                self.git("update-ref", f"refs/ends/{each}", each)
            return found

    def _fetch(self, *wanted: str) -> None:
        self._progress.working(f"Fetching the history of {self.name}")
        try:
            self.git("fetch", "--quiet", "--filter=blob:none", _WHOLE_DEPTH, "origin", *wanted)
        except GitFailed as error:
            raise MachineError(
                f"Could not fetch {self.name} ({str(error).replace(self.repository, self.name)}). "
                "Check the address and the network, or give --repo a clone or a mirror."
            ) from None

    def _hash_of(self, name: str, *where: str | Path) -> str:
        try:
            return git(*where, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
        except GitFailed:
            fetch = ", or fetch it there first" * is_local(self.repository)
            raise UsageError(
                f"{self.name} has no single commit named {name!r}. Name the ends by --good and --bad{fetch}."
            ) from None
