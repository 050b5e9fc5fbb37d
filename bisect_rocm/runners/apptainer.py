"""Run images and composed trees in Apptainer, without root: one container a command."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bisect_rocm.errors import Transient, UsageError
from bisect_rocm.images.apptainer_images import APT_AS_ROOT, ApptainerImages
from bisect_rocm.images.apptainer_program import AS_USER, EXEC, Apptainer, bind, last_words
from bisect_rocm.net.http import Http
from bisect_rocm.processes.local import Exit, kill_marked, run_local
from bisect_rocm.progress import Progress
from bisect_rocm.runners import trial
from bisect_rocm.runners.runner import FOLDER, ROCM, SHARED, Access, Place, Runner, Session
from bisect_rocm.store.files import remove_folder
from bisect_rocm.store.store import Store

# Apptainer's own failures have exit codes that a reproducer may have too, so a container signs in.
_ENTERED = "step/entered"
_COMMAND = f': >{FOLDER}/{_ENTERED} && exec /bin/sh "$0"'


class ApptainerRunner(Runner):
    """Runs stacks in Apptainer."""

    name = "apptainer"
    images: ApptainerImages

    def __init__(
        self, access: Access, store: Store, http: Http, progress: Progress, *, gpus: bool, installs: bool
    ) -> None:
        """Set Apptainer up. `gpus` gives runs the devices; `installs` lets a command change the image."""
        if access.network not in (None, "host", "none"):
            raise UsageError(f"The apptainer runner has no network {access.network!r}. Use host or none.")
        self.access, self.progress, self.installs = access, progress, installs
        self.program = Apptainer(access.hunt, store)
        self.images = ApptainerImages(self.program, store, http, progress)
        # All of /dev, as on the host: ROCR_VISIBLE_DEVICES and a job's cgroup count and limit the same nodes.
        self.flags = ["--bind", "/dev"] if gpus else []
        if access.network == "none":
            self.flags += ["--net", "--network", "none"]

    def open(self, place: Place) -> ApptainerSession:
        assert place.base, "a container needs an image"
        session = ApptainerSession(self, place, self.images.path(place.base))
        if self.installs and (cause := session.make_writable()):
            self.installs = False
            self.progress.warn(
                f"--setup can install only with pip or into the working folder, since Apptainer can't lay "
                f"a writable folder over the image here: {cause}."
            )
        return session

    def try_out(self) -> None:
        with self.program.store.scratch() as folder:
            trial.write_root(folder / "root")
            (folder / "trial.sh").write_text(trial.opening_script(self.access.gpus))
            flags = [*self.flags, "--no-mount", "home", "--pwd", "/", *bind(folder, FOLDER)]
            output = self.program.output(folder / "root", f". {FOLDER}/trial.sh", flags)
        trial.require_opened(output, "Check `mount dev` in apptainer.conf, or use --runner host.")

    def clear(self) -> None:
        kill_marked(self.access.hunt)
        self.images.close()


class ApptainerSession(Session):
    """One stack in Apptainer, which starts a container for each command."""

    def __init__(self, runner: ApptainerRunner, place: Place, image: Path) -> None:
        assert place.base
        access, self.program, self.place, self.image = runner.access, runner.program, place, image
        self.folder, self.shared = FOLDER, SHARED
        self.rocm = place.rocm_folder()
        self.roots = (*place.tree_mounts(), self.rocm or ROCM, ROCM)
        self.env = {"HOME": f"{FOLDER}/home", **access.desktop.container_env}
        if access.gpus:
            self.env["ROCR_VISIBLE_DEVICES"] = ",".join(str(gpu.index) for gpu in access.gpus)
        # Holds the container's changes to the image, which last as long as the session.
        self.own = Path(tempfile.mkdtemp(prefix="apptainer-", dir=place.folder.parent))
        self.inherited = self.program.env_with(TMPDIR=self.own)
        self.rights: Sequence[str] = AS_USER
        self.flags = [*runner.flags, "--no-mount", "home", "--pwd", "/", "--workdir", str(place.folder)]
        self.flags += bind(place.folder, FOLDER, writable=True) + bind(place.shared, SHARED, writable=True)
        for path in place.tree_mounts():
            self.flags += bind(str(place.tree), path)
        for mount in (*access.mounts, *access.desktop.mounts):
            if mount.destination.startswith("/tmp/"):
                _make_mount_point(place.folder / mount.destination[1:], like=mount.source)
            if not os.path.isabs(mount.destination):
                _make_mount_point(place.folder / "work" / mount.destination, like=mount.source)
            destination = os.path.normpath(os.path.join(FOLDER, "work", mount.destination))
            self.flags += bind(mount.source, destination, writable=mount.writable)

    def make_writable(self) -> str:
        """Lay a writable folder over the image, or say why not. It takes user namespaces, and no NFS."""
        (self.own / "changes").mkdir()
        rights = [*self.program.as_root(), "--overlay", str(self.own / "changes")]
        code, output = self.program.call([*EXEC, *rights, self.image, "/bin/sh", "-c", APT_AS_ROOT])
        if code:
            return last_words(output) or f"exit {code}"
        self.rights, self.disposable = rights, True
        return ""

    def argv(self, script: str) -> list[str]:
        start = [*self.program.command, *EXEC, *self.rights, *self.flags]
        return [*start, str(self.image), "/bin/sh", "-c", _COMMAND, script]

    def execute(self, script: str, log: Path, timeout: float, until: str = "") -> Exit:
        (self.place.folder / "step").mkdir(exist_ok=True)
        (self.place.folder / _ENTERED).unlink(missing_ok=True)
        hunt, folder = self.program.hunt, self.place.folder
        ended = run_local(
            self.argv(script),
            hunt=hunt,
            folder=folder,
            log=log,
            timeout=timeout,
            env=self.inherited,
            until=until,
        )
        self.check_entered(log)
        return ended

    def check_entered(self, log: Path) -> None:
        if not (self.place.folder / _ENTERED).exists():
            cause = last_words(log.read_text(errors="replace")) or "it took longer than the timeout"
            raise Transient(f"Apptainer did not start the container: {cause}.")

    def interact(self, script: str) -> int:
        (self.place.folder / "step").mkdir(exist_ok=True)
        return subprocess.call(self.argv(script), env=self.inherited)

    def close(self) -> None:
        remove_folder(self.own)


def _make_mount_point(path: Path, like: Path) -> None:
    """Make a mount point inside another mount, which Apptainer does not do itself."""
    if not os.path.lexists(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.mkdir() if like.is_dir() else path.touch()
