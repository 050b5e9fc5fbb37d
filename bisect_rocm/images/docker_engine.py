"""Reach a Docker or Podman engine, and turn its failures into this tool's errors."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus

import docker
import docker.errors
import requests
import urllib3

from bisect_rocm.errors import MachineError, Transient

# Containers carry their hunt's id under this label.
LABEL = "bisect-rocm.hunt"
# Committing or removing a 30 GB image takes minutes.
_TIMEOUT = 1800


def connect() -> docker.DockerClient:
    """Reach the engine that DOCKER_HOST names, or the default one. Raises Transient if it is silent."""
    try:
        client = docker.from_env(timeout=20)
        client.ping()
    except (docker.errors.DockerException, requests.RequestException) as error:
        host = os.environ.get("DOCKER_HOST") or "the default socket"
        fix = (
            "Join the docker group (`sudo usermod -aG docker $USER`, then log in again)"
            if "Permission denied" in str(error)
            else "Start Docker, or point DOCKER_HOST at Docker's or Podman's socket"
        )
        raise Transient(f"No container engine answers at {host}. {fix}.") from error
    client.api.timeout = _TIMEOUT
    return client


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
