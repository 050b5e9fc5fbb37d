"""Run in Docker or Podman: one container a stack, which reads its commands from a pipe."""

from __future__ import annotations

import io
import os
import re
import shlex
import tarfile
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from docker import DockerClient
from docker.types import Mount as Bind
from docker.types import Ulimit

from bisect_rocm.errors import MachineError, Transient, UsageError
from bisect_rocm.images import docker_engine
from bisect_rocm.images.docker_engine import LABEL, connect, remove_container, talking
from bisect_rocm.images.docker_images import DockerImages
from bisect_rocm.images.images import Image
from bisect_rocm.machine.gpus import device_groups, devices
from bisect_rocm.net.http import Http
from bisect_rocm.net.retry import stall_time
from bisect_rocm.parallel import parallel
from bisect_rocm.processes.local import Exit, read_status, stopped
from bisect_rocm.processes.output import drain, pump
from bisect_rocm.progress import Progress
from bisect_rocm.runners import trial
from bisect_rocm.runners.runner import FOLDER, ROCM, SHARED, Access, Place, Runner, Session
from bisect_rocm.runners.terminal_relay import relay
from bisect_rocm.store.store import Store

# Process 1. It reaps orphans, survives `kill -9 -1`, and ends when this process lets go of its pipes,
# so even a killed hunt leaves no container. The reproducer is never process 1, where abort() exits 139.
# Pipes of our own spare the engine an `exec` for each command, and the copying of gigabytes of log.
# The command is in the foreground, where it keeps SIGINT. Opening with <> never waits for a reader.
# Whatever its umask, what the command leaves must be open to a user who is not the image's.
# Its arguments make `find` pass over the user's own mounts.
_OPEN_FOLDERS = f'find {FOLDER} {SHARED} "$@" -type d -exec chmod a+rwx {{}} +'
_KEEPER = f"""
[ $$ = 1 ] || exit  # an engine set to share the host's processes would let `kill -9 -1` reach them
trap : INT
exec 3<{FOLDER}/alive 4<{FOLDER}/commands
while read -r script <&4; do
    ( {{ read -r never <&3; while :; do kill -9 -1; sleep 1; done; }} & )
    {{
        (exec sh "$script" >{FOLDER}/output 2>&1 3<&- 4<&- 5<&-)
        code=$?
        kill -9 -1
        chmod -R a+rwX {FOLDER}/step {FOLDER}/kernels
        echo $code >{FOLDER}/status
    }} 5<>{FOLDER}/output
done
kill -9 -1
{_OPEN_FOLDERS}
"""
_KILLED = 137
_SEE_THE_CACHE = (
    "The engine must run on this machine, outside any VM, and see the cache and each --mount. It can't on "
    "NFS with root squash, nor as a snap outside your home. Set BISECT_ROCM_CACHE to a local folder that it "
    "sees, or use --runner host."
)
# The failures to start that no repeat can mend, in Docker's and Podman's words.
_LASTING = {
    r"bind source path does not exist|mounts denied|mount source path|statfs |"
    r"(invalid mount config|error mounting).*permission denied": _SEE_THE_CACHE,
    r"error gathering device information": "Check that the device exists. An engine in a VM, such as Docker "
    "Desktop's, has no GPU; use Docker Engine, or --runner host.",
    r"unknown capability|unable to find group|rlimit|ulimit": "Check --docker-flags and the engine's limits.",
}
_ROOTLESS_FIX = (
    "A rootless engine drops your groups. Give your own user the nodes, with a udev rule or `sudo setfacl -m "
    "u:$USER:rw /dev/kfd /dev/dri/renderD*`; or use --runner host. Podman can keep the groups, with the "
    'runtime crun and annotations = ["run.oci.keep_original_groups=1"] in containers.conf.'
)


class DockerRunner(Runner):
    """Runs stacks in Docker or Podman."""

    name = "docker"
    images: DockerImages

    def __init__(self, access: Access, store: Store, http: Http, progress: Progress) -> None:
        self.access, self.store, self.progress = access, store, progress
        self.client = connect()
        with talking("describing itself"):
            networks = {network["Name"] for network in self.client.api.networks()}
            info = self.client.info()
        self.selinux = "selinux" in str(info.get("SecurityOptions"))
        self.remaps = docker_engine.remaps_users(info)
        self.rootless = docker_engine.is_rootless(info)
        if access.network not in (None, "host", "none", *networks):
            known = ", ".join(sorted({"host", "none", *networks}))
            raise UsageError(f"The engine has no network {access.network!r}. Give --network one of {known}.")
        # An engine without a bridge would leave its default network silently unconnected.
        self.network = access.network or (None if networks & {"bridge", "podman"} else "host")
        self.images = DockerImages(self.client, info, access.hunt, store, http, progress)

    def open(self, place: Place) -> Session:
        if self.rootless and self.access.gpus:  # or every release would seem not to know the GPU
            self.try_once(self.progress)
        return self._start(place)

    def try_out(self) -> None:
        name = f"localhost/bisect-rocm-trial-{uuid.uuid4().hex[:12]}"  # Podman 4 imports with no tag
        with self.store.scratch() as folder, ExitStack() as cleanup:
            trial.write_root(folder / "root")
            with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
                tar.add(folder / "root", ".", filter=_as_roots)
            with talking("making a trial image"):
                self.client.api.import_image_from_data(archive.getvalue(), name)
            cleanup.callback(self.images.remove, name)
            for part in ("stack", "stack/work", "shared"):
                (folder / part).mkdir()
            (folder / "stack/trial.sh").write_text(trial.opening_script(self.access.gpus))
            image, log = Image(id=name, reference="a trial container"), folder / "log"
            session = self._start(
                Place(base=image, tree=None, folder=folder / "stack", shared=folder / "shared")
            )
            cleanup.callback(session.close)
            session.execute(f"{FOLDER}/trial.sh", log, 3 * stall_time())
            output = log.read_text(errors="replace")
        if "reached" not in output:
            raise MachineError(
                f"A container got no command through its pipe in {self.store.root}. {_SEE_THE_CACHE}"
            )
        trial.require_opened(
            output, _ROOTLESS_FIX if self.rootless else "Look at `sudo dmesg`, or use --runner host."
        )

    def _start(self, place: Place) -> DockerSession:
        assert place.base, "a container needs an image"
        binds = [_bind(place.folder, FOLDER, True), _bind(place.shared, SHARED, True)]
        if place.tree:
            binds += [_bind(place.tree, path, False) for path in place.tree_mounts()]
        for mount in (*self.access.mounts, *self.access.desktop.mounts):
            destination = os.path.normpath(os.path.join(FOLDER, "work", mount.destination))
            binds.append(_bind(mount.source, destination, mount.writable))
        if all(bind["Target"] != "/tmp" for bind in binds):
            (place.folder / "tmp").mkdir(exist_ok=True)
            binds.append(_bind(place.folder / "tmp", "/tmp", True))
        gpus, ipc = self.access.gpus, dict(self.access.docker_flags).get("--ipc")

        def given(flag: str) -> list[str]:
            return [value for name, value in self.access.docker_flags if name == flag]

        config = self.client.api.create_host_config(
            mounts=binds,
            devices=[f"{host}:{inside}:rw" for host, inside in devices(gpus).items()]
            + [*map(_device, given("--device"))],
            # The host's groups mean nothing in a rootless engine.
            group_add=[*map(str, () if self.rootless else device_groups(gpus)), *given("--group-add")],
            # Data loaders and RCCL outgrow Docker's 64 MB. This is the host's own default, and only a cap.
            shm_size=None if ipc == "host" else os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2,
            ipc_mode=ipc,
            network_mode=self.network,
            security_opt=["label=disable"] * self.selinux + given("--security-opt"),
            ulimits=list(map(_ulimit, given("--ulimit"))),
            # Without it the default seccomp profile refuses mbind, and ROCm silently drops NUMA placement.
            cap_add=["SYS_NICE"] * bool(gpus) + given("--cap-add"),
            # Remapped ids could neither open the GPU nor enter the cache.
            userns_mode="host" if self.remaps else None,
            auto_remove=True,
            init=False,
        )
        if self.rootless:
            # What `podman run --group-add keep-groups` stands for; the socket does not know that word.
            config["Annotations"] = {"run.oci.keep_original_groups": "1"}
        session = DockerSession(
            self.client, place, self.access.hunt, config, docker_engine.proxies(self.network)
        )
        session.env = self.access.desktop.container_env
        return session

    def clear(self) -> None:
        with suppress(MachineError), talking("listing containers"):
            ours = self.client.api.containers(all=True, filters={"label": f"{LABEL}={self.access.hunt}"})
            parallel(lambda container: remove_container(self.client.api, container["Id"]), ours)


class DockerSession(Session):
    """One stack's container, which stays up between commands."""

    disposable = True

    def __init__(
        self, client: DockerClient, place: Place, hunt: str, config: Any, env: dict[str, str]
    ) -> None:
        assert place.base
        self.api, self.place = client.api, place
        self.folder, self.shared, self.env = FOLDER, SHARED, {}
        self.rocm = place.rocm_folder()
        self.roots = (*place.tree_mounts(), self.rocm or ROCM, ROCM)
        mounts = [m["Target"] for m in config["Mounts"] if m["Target"] not in (FOLDER, SHARED)]
        self.spared = [
            word
            for path in mounts
            for word in ("-path", re.sub(r"[][*?\\]", r"\\\g<0>", path), "-prune", "-o")
        ]
        self.id = ""
        self.alive = os.open(_fresh_pipe(place.folder / "alive"), os.O_RDWR)
        self.commands = os.open(_fresh_pipe(place.folder / "commands"), os.O_RDWR)
        try:
            with talking(f"starting {place.base.reference}"):
                self.id = self.api.create_container(
                    place.base.id,
                    entrypoint=["/bin/sh", "-c"],
                    command=[_KEEPER, "sh", *self.spared],
                    environment=env,
                    use_config_proxy=False,
                    labels={LABEL: hunt},
                    host_config=config,
                    healthcheck={"test": ["NONE"]},
                )["Id"]
                self.api.start(self.id)
        except BaseException as error:
            self.close()
            for pattern, fix in _LASTING.items() if isinstance(error, Transient) else ():
                if re.search(pattern, str(error), re.IGNORECASE):
                    raise MachineError(f"{str(error).rstrip('.')}. {fix}") from error
            raise

    def execute(self, script: str, log: Path, timeout: float, until: str = "") -> Exit:
        status = self.place.folder / "status"
        status.unlink(missing_ok=True)
        began = time.time()
        pipe = os.open(_fresh_pipe(self.place.folder / "output"), os.O_RDONLY | os.O_NONBLOCK)
        try:
            with talking("running a command"):
                os.write(self.commands, f"{script}\n".encode())
                ending = pump(pipe, log, timeout, lambda: not status.exists() and self._is_running(), until)
                if ending != "finished":
                    self._shell("kill -9 -1")
                    drain(pipe, log, ending)
                    return stopped(ending)
                code = read_status(status)
                if code not in (None, _KILLED):
                    return Exit(code, oom_killed=False)
                return self._after_a_kill(code, began)
        finally:
            os.close(pipe)

    def _is_running(self) -> bool:
        return bool(self.api.inspect_container(self.id)["State"]["Running"])

    def _after_a_kill(self, code: int | None, began: float) -> Exit:
        """Find out who killed the command. A container that died under it is no evidence."""
        if code is None or self._shell("kill -9 -1; exit 0") != 0:
            raise Transient(f"A container stopped by itself. {_SEE_THE_CACHE}")
        # Before version 23 the engine sets OOMKilled only when the container ends, but it sends an event.
        period: dict[str, Any] = {"since": f"{began:.6f}", "until": f"{time.time():.6f}"}
        events = self.api.events(filters={"container": self.id, "event": "oom"}, **period)
        return Exit(code, oom_killed=any(True for _ in events))

    def _shell(self, text: str) -> int | None:
        command = self.api.exec_create(self.id, ["/bin/sh", "-c", text], user="0")["Id"]
        self.api.exec_start(command)
        code: int | None = self.api.exec_inspect(command)["ExitCode"]
        return code

    def interact(self, script: str) -> int:
        tty = os.isatty(0) and os.isatty(1)
        with talking("opening a shell"):
            command = self.api.exec_create(self.id, ["/bin/sh", script], stdin=True, tty=tty)["Id"]
            stream = self.api.exec_start(command, tty=tty, socket=True)
            relay(stream, tty, lambda size: self.api.exec_resize(command, size.lines, size.columns))
            return int(self.api.exec_inspect(command)["ExitCode"] or 0)

    def run_as_owner(self, script: str) -> int | None:
        if os.geteuid() == 0:
            return None
        with talking("restoring the working folder"):
            return 0 if self._shell(f"cd {FOLDER} && exec sh {shlex.quote(script)}") == 0 else 1

    def close(self) -> None:
        if self.id and os.geteuid() != 0:
            # What the container's user wrote must be this user's to delete.
            with suppress(MachineError), talking("tidying up"):
                self._shell(f"set -- {shlex.join(self.spared)}; {_OPEN_FOLDERS}")
        if self.id:
            remove_container(self.api, self.id)
        os.close(self.alive)
        os.close(self.commands)


def _device(text: str) -> str:
    """Spell out HOST:RIGHTS, which docker-py would take for two paths."""
    host, _, rest = text.partition(":")
    return text if not rest or rest.startswith("/") else f"{host}:{host}:{rest}"


def _ulimit(text: str) -> Ulimit:
    name, *limits = re.split("[=:]", text)
    return Ulimit(name=name, soft=int(limits[0]), hard=int(limits[-1]))


def _as_roots(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.mode = 0, 0, 0o755
    return member


def _bind(source: Path, destination: str, writable: bool) -> Bind:
    return Bind(destination, str(source), type="bind", read_only=not writable)


def _fresh_pipe(path: Path) -> Path:
    path.unlink(missing_ok=True)
    os.mkfifo(path)
    # The image's user may be anyone; the folder above the place keeps other users out.
    path.chmod(0o666)
    return path
