"""Image references, read as Docker reads them."""

from __future__ import annotations

import ipaddress
import re
from typing import NamedTuple

from bisect_rocm.errors import UsageError

HUB = "docker.io"
_HOST = r"(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9a-fA-F:]+\])(?::\d{1,5})?"
_PATH = r"[a-z0-9][a-z0-9._/-]*"


class Reference(NamedTuple):
    """The parts of an image's name."""

    host: str
    repository: str
    target: str  # a tag or a digest


def parse_reference(text: str) -> Reference:
    host, rest = _split_host(text)
    match = re.fullmatch(rf"({_PATH})(?::(\w[\w.-]*))?(?:@(\w+:[0-9a-f]+))?", rest, re.ASCII)
    if not match or not re.fullmatch(_HOST, host or HUB):
        raise UsageError(f"{text!r} is not an image's name. Write it in lower case, like rocm/pytorch.")
    host = HUB if host in ("", "index.docker.io", "registry-1.docker.io") else host
    library = "library/" if host == HUB and "/" not in match[1] else ""
    return Reference(host, library + match[1], match[3] or match[2] or "latest")


def in_full(text: str) -> str:
    """Spell a reference in one way. Docker leaves out docker.io, and Podman does not."""
    host, repository, target = parse_reference(text)
    return f"{host}/{repository}{'@' if ':' in target else ':'}{target}"


def mirrored(reference: str, registry: str | None) -> str:
    """Say where to pull `reference` from, if `registry` is a mirror of Docker Hub."""
    if registry is None or _split_host(reference)[0]:
        return reference
    return f"{_mirror(registry)}/{'' if '/' in reference else 'library/'}{reference}"


def is_loopback(host: str) -> bool:
    name = re.sub(r":\d+$", "", host).strip("[]")
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _mirror(registry: str) -> str:
    match = re.fullmatch(rf"(https?://)?({_HOST})(/{_PATH})?", registry.strip().rstrip("/"))
    if not match:
        raise UsageError("--registry takes HOST or HOST:PORT. Give a login with `docker login`.")
    if not _split_host(f"{match[2]}/")[0]:
        raise UsageError(
            f"Docker would take {match[2]!r} for a user of Docker Hub. Add the port to --registry."
        )
    if match[1] == "http://" and not is_loopback(match[2]):
        raise UsageError(
            f"--registry {registry}: leave out http://. A registry on another machine may speak plain HTTP "
            "only if the engine lists it as insecure."
        )
    return match[2] + (match[3] or "")


def _split_host(text: str) -> tuple[str, str]:
    first, slash, rest = text.partition("/")
    return (first, rest) if slash and ("." in first or ":" in first or first == "localhost") else ("", text)
