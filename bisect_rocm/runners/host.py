"""Run on the host itself, with the tree on the loader path. Needs no engine and no root."""

from __future__ import annotations

import os
import site
import subprocess
import sys
from pathlib import Path

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.processes.local import Exit, kill_marked, run_local
from bisect_rocm.runners.rocm_locations import ROCM_LOCATIONS
from bisect_rocm.runners.runner import Access, Place, Runner, Session
from bisect_rocm.store.files import remove_folder

_DROPPED = frozenset(
    [
        # These lead to the host's own ROCm, or to kernel caches that every stack would share.
        *ROCM_LOCATIONS,
        *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
        # These count the host's GPUs, of which a run sees only those of --gpu.
        *("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"),
        # A make that started the hunt would pass its flags and its depth to the reproducer's own.
        *("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES"),
        "HSA_OVERRIDE_GFX_VERSION",  # the hunt sets the value that it began with
    ]
)


class HostRunner(Runner):
    """Runs stacks on this machine itself."""

    name = "host"

    def __init__(self, access: Access) -> None:
        self.access = access
        for mount in access.mounts:
            if os.path.isabs(mount.destination) and Path(mount.destination).resolve() != mount.source:
                raise UsageError(
                    f"The host runner can't mount {mount.source} at {mount.destination}. Give --mount a "
                    "destination relative to the working folder, or use --runner docker or apptainer."
                )
        if access.network not in (None, "host", "none"):
            raise UsageError(f"The host runner has no network {access.network!r}. Use host or none.")
        self.prefix = _without_network() if access.network == "none" else []

    def open(self, place: Place) -> Session:
        return HostSession(self.access, place, self.prefix)

    def clear(self) -> None:
        kill_marked(self.access.hunt)


class HostSession(Session):
    """One stack on the host: a folder and some variables."""

    def __init__(self, access: Access, place: Place, prefix: list[str]) -> None:
        assert place.tree, "the host has no ROCm of its own to offer"
        self.hunt, self.prefix = access.hunt, prefix
        self.folder, self.shared, self.rocm = str(place.folder), str(place.shared), str(place.tree)
        self.roots = (self.rocm,)
        self.env = {
            "HOME": f"{self.folder}/home",
            "TMPDIR": f"{self.folder}/tmp",
            # A framework installed with `pip --user` must still be found from the fresh home.
            "PYTHONUSERBASE": site.getuserbase(),
            "BISECT_ROCM_SPARE_PYTHON": sys.executable,
            **access.desktop.host_env,
        }
        if access.gpus:
            self.env["ROCR_VISIBLE_DEVICES"] = ",".join(str(gpu.index) for gpu in access.gpus)
        for mount in access.mounts:
            link = place.folder / "work" / mount.destination
            if not os.path.isabs(mount.destination):
                if not link.parent.resolve().is_relative_to(place.folder):
                    raise UsageError(
                        f"--mount destination {mount.destination} lies behind a link. Choose another."
                    )
                # As in a container, the mount hides a file or folder of that name.
                remove_folder(link) if link.is_dir() and not link.is_symlink() else link.unlink(
                    missing_ok=True
                )
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(mount.source)
        self.inherited = {name: value for name, value in access.shell.items() if name not in _DROPPED}
        self.users_env = self.inherited

    def argv(self, script: str) -> list[str]:
        return [*self.prefix, "/bin/sh", script]

    def execute(self, script: str, log: Path, timeout: float, until: str = "") -> Exit:
        folder = Path(self.folder)
        return run_local(
            self.argv(script),
            hunt=self.hunt,
            folder=folder,
            log=log,
            timeout=timeout,
            env=self.inherited,
            until=until,
        )

    def interact(self, script: str) -> int:
        return subprocess.call(self.argv(script), env=self.inherited)

    def close(self) -> None:
        """Do nothing, since nothing stays running between commands."""


def _without_network() -> list[str]:
    prefix = ["unshare", "--net", *(["--map-current-user"] if os.geteuid() else [])]
    try:
        subprocess.run([*prefix, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        raise MachineError(
            "--network none needs `unshare --net`, which this machine does not allow. "
            "Use --runner docker, or leave the network on."
        ) from None
    return prefix
