"""Call Apptainer or SingularityCE, untouched by the user's and the site's settings for other work."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from bisect_rocm.errors import MachineError
from bisect_rocm.processes.local import run_local
from bisect_rocm.store.store import Store

# No home, /tmp, variables or processes of the host. A site's `always use rocm` would bind the host's ROCm.
EXEC = ("exec", "--containall", "--no-rocm", "--no-mount", "hostfs,cwd")
# Changes nothing for an ordinary user. Root is refused without it wherever it lacks a capability.
AS_USER = ("--no-privs",)

# SingularityCE takes the same commands. Each program reads the variables that begin with its name.
PREFIXES = ("APPTAINER", "SINGULARITY")
# Converting the largest image, 80 GB unpacked, takes an hour or two on a network filesystem.
_LONGEST = 24 * 3600.0


def installed() -> str | None:
    """Find the program."""
    return shutil.which("apptainer") or shutil.which("singularity")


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
        if not (path := installed()):
            raise MachineError(
                "apptainer is not on PATH, nor is singularity. Install one or load its module, or choose "
                "another --runner."
            )
        self.hunt, self.store = hunt, store
        self.command = (os.path.abspath(path), "--silent", "--nocolor")
        # Apptainer installs a link named singularity to itself.
        self.is_singularity = os.path.basename(os.path.realpath(path)) == "singularity"
        self._prefix = PREFIXES[self.is_singularity]
        # The program's other variables add mounts, overlays and variables to every container.
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(PREFIXES) or name.endswith("_CONFIGDIR")
        }
        name, password = self.setting("DOCKER_USERNAME"), self.setting("DOCKER_PASSWORD")
        self.login = (name, password) if name and password else None

    def setting(self, name: str) -> str:
        """Read one of the user's variables for the program, by its name without the prefix."""
        return next(filter(None, (os.environ.get(f"{prefix}_{name}") for prefix in PREFIXES)), "")

    def env_with(self, **settings: str | Path) -> dict[str, str]:
        return self.env | {f"{self._prefix}_{name}": str(value) for name, value in settings.items()}

    def as_root(self, *, fake_owners: bool = False) -> tuple[str, ...]:
        """Give the flags for root in a user namespace with one id, so that every file stays this user's.

        With `fake_owners` the host's fakeroot library is preloaded, which lets chown succeed.
        SingularityCE has neither, and needs the user's ids in /etc/subuid.
        """
        if os.geteuid() == 0:
            return ("--userns",)
        if self.is_singularity:
            return ("--fakeroot",)
        return ("--fakeroot", "--ignore-subuid", *(() if fake_owners else ("--ignore-fakeroot-command",)))

    def output(self, image: Path, script: str, flags: Sequence[str] = ()) -> str:
        """Run a sh script in an image, and return what it printed."""
        code, output = self.call([*EXEC, *AS_USER, *flags, image, "/bin/sh", "-c", script])
        if code:
            raise MachineError(
                f"Apptainer can't start a container: {last_words(output)}. It needs user namespaces or its "
                "setuid installation; ask the administrator, or use --runner host."
            )
        return output

    def call(self, arguments: Sequence[str | Path], temporary: str = "") -> tuple[int, str]:
        """Run the program, and return its exit code and output. Nothing that it starts outlives it."""
        # Root unpacks as any user does, in a user namespace, and so needs no capability on the host.
        as_any_user = ["unshare", "--map-root-user"] if "--sandbox" in arguments and not os.geteuid() else []
        with self.store.scratch() as folder:
            ended = run_local(
                [*as_any_user, *self.command, *map(str, arguments)],
                hunt=self.hunt,
                folder=folder,
                log=folder / "log",
                timeout=_LONGEST,
                env=self.env_with(TMPDIR=temporary or folder, CACHEDIR=folder / "layers", DISABLE_CACHE="1"),
            )
            return 1 if ended.code is None else ended.code, (folder / "log").read_text(errors="replace")
