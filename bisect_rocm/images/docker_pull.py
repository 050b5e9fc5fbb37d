"""Have an engine pull one image, and see it through stalls and cuts."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import docker.auth
import requests
import urllib3
from docker.utils import parse_repository_tag
from docker.utils.json_stream import json_stream

from bisect_rocm.errors import MachineError, Transient, Unavailable
from bisect_rocm.images.docker_engine import talking
from bisect_rocm.images.logins import login_advice, stored_login
from bisect_rocm.images.references import parse_reference
from bisect_rocm.net.retry import stall_time, while_advancing
from bisect_rocm.progress import Progress

# The classic image store's wordings, then containerd's.
_GONE = re.compile(
    r"manifest unknown|manifest for .* not found|unknown blob|blob unknown|no matching manifest|"
    r"(?:fetch content descriptor|resolve reference) .*: not found|no match for platform"
)
_CORRUPT = re.compile(r"verification failed|[Dd]igest did not match|unexpected commit digest")
_DOWNLOADING = re.compile(r"Pulling fs layer|Waiting|Downloading|Retrying")
# Bytes a second. Podman unpacks a layer in silence before it calls its download complete.
_SLOWEST_UNPACKING = 5e6


class Pull:
    """One image on its way into the engine. docker-py's own pull has no timeout, and can't be cancelled."""

    def __init__(self, api: Any, name: str, reference: str, progress: Progress, *, podman: bool) -> None:
        self._api, self._name, self._reference, self._progress = api, name, reference, progress
        self._podman, self._host = podman, parse_reference(reference).host
        self._furthest: dict[str, int] = {}  # of each layer, in any attempt
        self._latest: dict[str, dict[str, Any]] = {}  # each layer's last event in this attempt
        self._corrupt = 0

    def finish(self) -> None:
        while_advancing(self._attempt, lambda: sum(self._furthest.values()))

    def _attempt(self) -> None:
        self._latest.clear()
        with talking(f"pulling {self._reference}"):
            try:
                cause = self._follow()
            except (TimeoutError, requests.ReadTimeout, urllib3.exceptions.ReadTimeoutError):
                cause = f"it stalled for {self._patience():.0f} s"
                self._progress.say(f"The pull of {self._reference} has stalled")
        if not cause:
            return
        refusal = f"{self._reference} can't be pulled: {cause.rstrip('.')}."
        self._corrupt += bool(_CORRUPT.search(cause))
        if _GONE.search(cause) or self._corrupt > 1:
            raise Unavailable(refusal)
        if "toomanyrequests" in cause:
            raise MachineError(f"{refusal} Wait, or raise the limit with {login_advice(self._host)}.")
        if re.search("denied|unauthorized|no basic auth", cause):
            raise MachineError(f"{refusal} Check the name, or run {login_advice(self._host)}.")
        if "no space left" in cause:
            raise MachineError(f"The engine's disk filled up with {self._reference}. Free space on it.")
        if "HTTP response to HTTPS client" in cause:
            raise MachineError(
                f"{refusal} Mark that registry as insecure, in Podman's registries.conf or Docker's "
                "daemon.json."
            )
        raise Transient(f"Pulling {self._reference} failed: {cause}.")

    def _follow(self) -> str:
        """Pull with one progress bar a layer. Returns the engine's complaint, if any."""
        repository, target = parse_repository_tag(self._name)
        login = stored_login(self._host)
        with ExitStack() as stack:
            # Closing the response is what cancels the pull.
            response = stack.enter_context(
                self._api.post(
                    f"{self._api.base_url}/v{self._api.api_version}/images/create",
                    params={"fromImage": repository, "tag": target or "latest"},
                    headers={"X-Registry-Auth": docker.auth.encode_header(login)} if login else {},
                    stream=True,
                    timeout=self._patience(),
                )
            )
            if not response.ok:
                return str(response.json().get("message") or response.reason)
            bars: dict[str, tuple[Callable[[int], None], int]] = {}
            for event in self._events(response):
                if "error" in event:
                    return str(event["error"])
                layer, detail = event.get("id", ""), event.get("progressDetail") or {}
                if event.get("status") == "Downloading" and (current := detail.get("current")):
                    if layer not in bars:
                        title = f"{self._reference.rpartition('/')[2]} {layer[:6]}"
                        bar = self._progress.download(title, detail.get("total"))
                        bars[layer] = stack.enter_context(bar), 0
                    advance, before = bars[layer]
                    advance(current - before)
                    bars[layer] = advance, current
                    self._furthest[layer] = max(self._furthest.get(layer, 0), current)
        return ""

    def _events(self, response: Any) -> Iterator[dict[str, Any]]:
        """Yield the events that bring news. containerd repeats itself, where the others fall silent."""
        connection, changed = response.raw.connection, time.monotonic()
        events: Iterator[Any] = json_stream(response.raw.stream(None))
        for event in events:
            if self._latest.get(event.get("id", "")) != event:
                self._latest[event.get("id", "")], changed = event, time.monotonic()
                yield event
            elif time.monotonic() - changed > self._patience():
                raise TimeoutError
            if connection and connection.sock:
                connection.sock.settimeout(self._patience())

    def _patience(self) -> float:
        """Say how long the pull may now go without news."""
        layers = [event for event in self._latest.values() if "progressDetail" in event]
        if layers and not any(_DOWNLOADING.match(event.get("status", "")) for event in layers):
            return float(self._api.timeout)  # it is unpacking
        return 3 * stall_time() + self._podman * sum(self._furthest.values()) / _SLOWEST_UNPACKING
