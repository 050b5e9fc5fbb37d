"""Call the apptainer program, untouched by the user's and the site's settings for other work."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from bisect_rocm.errors import MachineError
from bisect_rocm.processes.local import run_local
from bisect_rocm.store.store import Store

# No home, /tmp, variables or processes of the host. A site's `always use rocm` would bind the host's ROCm.
EXEC = ("exec", "--containall", "--no-rocm", "--no-mount", "hostfs,cwd")
# Changes nothing for an ordinary user. Root is refused without it wherever it lacks a capability.
AS_USER = ("--no-privs",)

# The other variables add mounts, overlays and variables to every container.
_KEPT = ("_DOCKER_USERNAME", "_DOCKER_PASSWORD", "_CONFIGDIR", "_AUTH_FILE")
# Converting the largest image, 80 GB unpacked, takes an hour or two on a network filesystem.
_LONGEST = 24 * 3600.0


def installed() -> bool:
    return shutil.which("apptainer") is not None


def as_root(*, fake_owners: bool = False) -> tuple[str, ...]:
    """Give the flags for root in a user namespace with one id, so that every file stays this user's.

    With `fake_owners` the host's fakeroot library is preloaded, which lets chown succeed.
    """
    if os.geteuid() == 0:
        return ("--userns",)
    return ("--fakeroot", "--ignore-subuid", *(() if fake_owners else ("--ignore-fakeroot-command",)))


def bind(source: Path | str, destination: str, *, writable: bool = False) -> list[str]:
    """Give the flags for one mount. Unlike --bind, --mount takes paths with commas and colons."""
    fields = [text.replace('"', '""') for text in (f"source={source}", f"destination={destination}")]
    return ["--mount", f'type=bind,"{fields[0]}","{fields[1]}"{"" if writable else ",ro"}']


def last_words(output: str) -> str:
    lines = re.sub(r"\x1b\[\d*m|FATAL: +", "", output).strip().splitlines()
    return " ".join(lines[-3:])[-600:].rstrip(".")


class Apptainer:
    """The apptainer program, as one hunt calls it."""

    def __init__(self, hunt: str, store: Store) -> None:
        if not (path := shutil.which("apptainer")):
            raise MachineError(
                "apptainer is not on PATH. Install it or load its module, or choose another --runner."
            )
        self.hunt, self.store = hunt, store
        self.command = (os.path.abspath(path), "--silent", "--nocolor")
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("APPTAINER", "SINGULARITY")) or name.endswith(_KEPT)
        }

    def call(self, arguments: Sequence[str | Path], env: Mapping[str, str] | None = None) -> tuple[int, str]:
        """Run the program, and return its exit code and output. Nothing that it starts outlives it."""
        # Root unpacks as any user does, in a user namespace, and so needs no capability on the host.
        as_any_user = ["unshare", "--map-root-user"] if "--sandbox" in arguments and not os.geteuid() else []
        with self.store.scratch() as folder:
            aside = {"APPTAINER_TMPDIR": str(folder), "APPTAINER_CACHEDIR": str(folder / "layers")}
            ended = run_local(
                [*as_any_user, *self.command, *map(str, arguments)],
                hunt=self.hunt,
                folder=folder,
                log=folder / "log",
                timeout=_LONGEST,
                env={**self.env, **aside, **(env or {})},
            )
            return 1 if ended.code is None else ended.code, (folder / "log").read_text(errors="replace")
