"""Reach a Docker or Podman engine, and turn its failures into this tool's errors."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import docker
import docker.errors
import requests
import urllib3
from docker.constants import DEFAULT_UNIX_SOCKET
from docker.utils.config import load_general_config
from docker.utils.proxy import ProxyConfig

from bisect_rocm.errors import MachineError, Transient

# Containers carry their hunt's id under this label.
LABEL = "bisect-rocm.hunt"
# Committing or removing a 30 GB image takes minutes.
_TIMEOUT = 1800
_PROXIES = ("http_proxy", "https_proxy", "no_proxy")


def connect() -> docker.DockerClient:
    """Reach the engine of DOCKER_HOST, or else of `docker context`. Raises Transient if it is silent."""
    try:
        client = docker.from_env(timeout=20)
        client.ping()
    except (docker.errors.DockerException, requests.RequestException) as error:
        fix = (
            "Join the docker group (`sudo usermod -aG docker $USER`, then log in again)"
            if "Permission denied" in str(error)
            else "Start Docker, or point DOCKER_HOST at Docker's or Podman's socket"
        )
        raise Transient(f"No container engine answers at {_address()}. {fix}.") from error
    client.api.timeout = _TIMEOUT
    return client


def _address() -> str:
    if host := os.environ.get("DOCKER_HOST"):
        return host
    with suppress(docker.errors.DockerException, OSError, ValueError):
        context = docker.ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
        if context and context.Host and context.Name != "default":
            return f"{context.Host.removeprefix('http+')} (the context {context.Name})"
    return DEFAULT_UNIX_SOCKET.removeprefix("http+")


def is_podman(info: Mapping[str, Any]) -> bool:
    return "BuildahVersion" in info


def is_rootless(info: Mapping[str, Any]) -> bool:
    return bool(info.get("Rootless")) or "name=rootless" in str(info.get("SecurityOptions"))


def remaps_users(info: Mapping[str, Any]) -> bool:
    return "name=userns" in str(info.get("SecurityOptions"))


def image_folder(info: Mapping[str, Any]) -> Path | None:
    """Say where the engine keeps its images, if that is on this machine."""
    # A containerd that dockerd has started itself listens, and keeps its data, in dockerd's folders.
    private = is_rootless(info) or "docker/containerd/" in str(info.get("Containerd"))
    folder = "/var/lib/containerd" if in_containerd(info) and not private else ""
    return next((Path(f) for f in (folder, info.get("DockerRootDir") or "") if os.path.isdir(f)), None)


def in_containerd(info: Mapping[str, Any]) -> bool:
    """Say whether the engine has the containerd image store, which keeps the compressed layers too."""
    return "io.containerd.snapshotter" in str(info.get("DriverStatus"))


def proxies(network: str | None) -> dict[str, str]:
    """Give the proxy variables for a container: those of Docker's config.json, or else of this shell."""
    configured = (load_general_config().get("proxies") or {}).get("default")
    if configured:
        return {n: str(value) for n, value in ProxyConfig.from_dict(configured).get_environment().items()}
    values = {name: os.environ.get(name) or os.environ.get(name.upper()) for name in _PROXIES}
    # Only the host's network reaches a proxy on this machine's loopback.
    is_near = any(
        re.search(r"(^|//|@)(localhost|127\.[\d.]+|\[::1\]):", value or "") for value in values.values()
    )
    if network == "none" or (is_near and network != "host"):
        return {}
    return {each: value for name, value in values.items() if value for each in (name, name.upper())}


@contextmanager
def talking(doing: str) -> Iterator[None]:
    """Turn the engine's failures into ours. `doing` completes "The container engine failed while"."""
    try:
        yield
    except docker.errors.APIError as error:
        cause = str(error.explanation or error).strip()
        message = f"The container engine failed while {doing}: {cause}"
        if "no space left" in cause:
            raise MachineError(f"{message}. Free space on the engine's disk, or set --disk-limit.") from error
        raise Transient(message) from error
    except (docker.errors.DockerException, requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise Transient(
            f"The container engine stopped answering while {doing}. Check that it is running."
        ) from error


def remove_container(api: docker.APIClient, container: str) -> None:
    """Remove a container, and never raise. One that stays ends with this process, or on a resume."""
    with suppress(MachineError), talking("removing a container"):
        try:
            api.remove_container(container, v=True, force=True)
        except docker.errors.APIError as error:
            if error.status_code == HTTPStatus.CONFLICT:  # the engine is at it already
                api.wait(container, timeout=30, condition="removed")


def remove_image(reference: str) -> bool:
    """Say whether the image is gone now. One that a container uses stays."""
    try:
        connect().api.remove_image(reference)
    except docker.errors.NotFound:
        return True
    except (Transient, docker.errors.DockerException, requests.RequestException):
        return False
    return True
