"""Real servers, each in a scratch folder of its own and stopped by its pid."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import docker
import requests

from bisect_rocm.demo.publish import Key


@contextmanager
def scratch():
    """A folder with a short path, since a socket's path is limited to about 100 bytes."""
    folder = Path(tempfile.mkdtemp(prefix="rig-", dir=_scratch_root()))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _scratch_root():
    """Memory, where there is plenty: engines and dpkg sync often, and leave thousands of files to delete."""
    memory = os.statvfs("/dev/shm")
    roomy = memory.f_bavail * memory.f_frsize > 8 * 2**30
    return "/dev/shm" if roomy and not memory.f_flag & os.ST_NOEXEC else "/tmp"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def daemon(command, log, ready, env=None):
    """Run `command` for the length of the block. It is up once `ready()` is true and raises no OSError."""
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env)
    try:
        deadline = time.monotonic() + 120
        while not _holds(ready):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text(errors='replace')[-4000:]}")
            time.sleep(0.05)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _holds(ready):
    with suppress(OSError):
        return ready()
    return False


@dataclass(frozen=True)
class Engine:
    host: str  # the value for DOCKER_HOST
    client: docker.DockerClient
    restart: Callable[[], None] | None = None


@contextmanager
def dockerd():
    """An engine that leaves the machine's network alone, so containers use the network `none` or `host`."""
    with scratch() as folder:
        host = f"unix://{folder}/docker.sock"
        # Its own settings, key and containerd namespace keep it apart from an engine that the machine runs.
        settings = {"deprecated-key-path": f"{folder}/key.json"} if _engine_major() < 23 else {}
        (folder / "daemon.json").write_text(json.dumps(settings))
        command = [
            "dockerd",
            f"--config-file={folder}/daemon.json",
            f"--data-root={folder}/data",
            f"--exec-root={folder}/exec",
            f"--pidfile={folder}/pid",
            f"--host={host}",
            f"--containerd-namespace={folder.name.replace('_', '0')}",
            "--bridge=none",
            *(f"--{name}=false" for name in ("iptables", "ip6tables", "ip-forward", "ip-masq")),
        ]
        client = docker.DockerClient(host, version="1.41", timeout=300)
        try:
            with ExitStack() as running:

                def start():
                    running.close()
                    running.enter_context(daemon(command, folder / "log", client.ping))

                start()
                yield Engine(host, client, start)
        finally:
            client.close()
            # dockerd leaves the host's network namespace mounted here.
            subprocess.run(["umount", f"{folder}/exec/netns/default"], capture_output=True)


def _engine_major():
    return int(subprocess.check_output(["dockerd", "--version"], text=True).split()[2].split(".")[0])


@contextmanager
def docker_registry():
    """Yields the registry's HOST:PORT and its log, which has a line for each request."""
    with scratch() as folder:
        host = f"127.0.0.1:{free_port()}"
        config = {
            "version": "0.1",
            "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": f"{folder}/data"}, "delete": {"enabled": True}},
            "http": {"addr": host},
        }
        (folder / "config.yml").write_text(json.dumps(config))
        command = ["docker-registry", "serve", f"{folder}/config.yml"]
        with daemon(command, folder / "log", lambda: requests.get(f"http://{host}/v2/", timeout=5).ok):
            yield host, folder / "log"


@contextmanager
def signing_key():
    """A new gpg key. The agent that gpg starts for it ends with the block."""
    with scratch() as home:
        gpg = ["gpg", "--homedir", str(home), "--batch", "--quiet"]
        try:
            create = [
                "--passphrase",
                "",
                "--quick-generate-key",
                "Stand-in releases",
                "ed25519",
                "sign",
                "never",
            ]
            subprocess.run([*gpg, *create], check=True, capture_output=True)
            (home / "rocm.gpg.key").write_bytes(subprocess.check_output([*gpg, "--armor", "--export"]))
            yield Key(home, home / "rocm.gpg.key")
        finally:
            subprocess.run(["gpgconf", "--homedir", str(home), "--kill", "gpg-agent"], check=True)
