"""The ways to reach a registry: directly, and as the engine's own settings have it."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bisect_rocm.images.references import HUB, is_loopback

HUB_ADDRESS = "registry-1.docker.io"
CERTIFICATE_FOLDERS = ("~/.config/docker/certs.d", "/etc/docker/certs.d", "/etc/containers/certs.d")


@dataclass(frozen=True)
class Route:
    """One way to ask for a registry's images."""

    host: str  # whose login it takes
    origin: str  # the URL before /v2/
    prefix: str = ""  # what a mirror puts before each repository
    # A file of authorities; False for a registry that the engine lists as insecure; None for the usual ones.
    verify: str | bool | None = None
    proxy: str = ""


def direct(host: str) -> Route:
    return Route(host, f"{'http' if is_loopback(host) else 'https'}://{HUB_ADDRESS if host == HUB else host}")


def routes_to(host: str, info: Mapping[str, Any]) -> list[Route]:
    """List the routes in the order to try them. `info` is the engine's description of itself, or empty."""
    config = info.get("RegistryConfig") or {}
    mirrors = [*((config.get("Mirrors") or ()) if host == HUB else ()), *_of(host, config).get("Mirrors", ())]
    routes = _with_settings(direct(host), info)
    for mirror in mirrors:
        url = urlsplit(mirror if "://" in mirror else f"//{mirror}")
        route = direct(url.netloc.rpartition("@")[2])
        origin = f"{url.scheme}://{route.host}" if url.scheme else route.origin
        prefix = f"{url.path.strip('/')}/".lstrip("/")
        routes += _with_settings(replace(route, origin=origin, prefix=prefix), info)
    return list(dict.fromkeys(routes))


def _with_settings(route: Route, info: Mapping[str, Any]) -> list[Route]:
    routes = [route]
    for folder in CERTIFICATE_FOLDERS:
        with suppress(OSError, RuntimeError):
            files = sorted((Path(folder).expanduser() / route.host).glob("*.crt"))
            routes += [replace(route, verify=str(file)) for file in files]
    if _is_insecure(route.host, info.get("RegistryConfig") or {}):
        routes += [replace(route, verify=False), replace(route, origin=f"http://{route.host}", verify=False)]
    # The engine shows a proxy's login as xxxxx, so only one without a login is of use.
    proxy = info.get("HttpsProxy") or ""
    if proxy and "@" not in proxy and not is_loopback(route.host):
        routes += [replace(each, proxy=proxy) for each in routes]
    return routes


def _of(host: str, config: Mapping[str, Any]) -> dict[str, Any]:
    stated = (config.get("IndexConfigs") or {}).get(host) or {}
    return {key: value for key, value in stated.items() if value is not None}


def _is_insecure(host: str, config: Mapping[str, Any]) -> bool:
    if is_loopback(host):  # every engine lists these, and the direct route speaks plain HTTP to them already
        return False
    with suppress(ValueError):
        address = ipaddress.ip_address(urlsplit(f"//{host}").hostname or "")
        if any(address in ipaddress.ip_network(net) for net in config.get("InsecureRegistryCIDRs") or ()):
            return True
    return _of(host, config).get("Secure") is False
