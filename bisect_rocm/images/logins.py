"""Find the login for a registry, whichever of Docker, Podman and Apptainer stored it."""

from __future__ import annotations

import os
import warnings
from contextlib import suppress
from pathlib import Path

import docker.auth
from docker.errors import DockerException


def stored_login(host: str) -> dict[str, str]:
    """Give the login as an engine takes it. Public images need none, so a broken file counts as empty."""
    for file in _files():
        broken = (DockerException, RuntimeError, OSError, ValueError, KeyError, AttributeError, TypeError)
        with suppress(*broken), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*not installed")  # said of a missing credential helper
            stored = docker.auth.load_config(file).resolve_authconfig(host) or {}
            # The file's keys are in lower case, and a credential helper's are not.
            fields = {key.lower(): value for key, value in stored.items() if value}
            if "identitytoken" in fields or {"username", "password"} <= fields.keys():
                return fields
    return {}


def name_and_password(host: str) -> tuple[str, str] | None:
    fields = stored_login(host)
    if token := fields.get("identitytoken"):
        # Azure's registries, the main users of these, take one as the password of this user.
        return "00000000-0000-0000-0000-000000000000", token
    return (fields["username"], fields["password"]) if fields else None


def login_advice(host: str) -> str:
    return f"`docker login {host}` (or `podman login`, or `apptainer registry login`)"


def _files() -> list[str | None]:
    """List the files, which share one format. None is Docker's own."""
    env, home = os.environ, Path(os.path.expanduser("~"))
    runtime = env.get("XDG_RUNTIME_DIR")
    files = [
        env.get("REGISTRY_AUTH_FILE"),
        f"{runtime}/containers/auth.json" if runtime else f"/run/containers/{os.getuid()}/auth.json",
        Path(env.get("XDG_CONFIG_HOME") or home / ".config", "containers/auth.json"),
    ]
    for program in ("APPTAINER", "SINGULARITY"):
        folder = env.get(f"{program}_CONFIGDIR") or home / f".{program.lower()}"
        files += [env.get(f"{program}_AUTH_FILE"), Path(folder, "docker-config.json")]
    return [None, *(str(file) for file in files if file and os.path.isfile(file))]
