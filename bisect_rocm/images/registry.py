"""A client for the Registry v2 API."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from http import HTTPStatus
from typing import Any, BinaryIO, NamedTuple, TypeVar
from urllib.parse import urlencode, urljoin, urlsplit

import requests

from bisect_rocm.errors import MachineError, Unavailable
from bisect_rocm.images.logins import login_advice, name_and_password
from bisect_rocm.images.references import is_loopback, parse_reference
from bisect_rocm.images.routes import Route, routes_to
from bisect_rocm.net.http import Http, Reply
from bisect_rocm.net.refusals import is_page, refused
from bisect_rocm.net.retry import Busy

T = TypeVar("T")

_MANIFESTS = {
    "Accept": "application/vnd.docker.distribution.manifest.v2+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json"
}
# The largest rocm repository has a few thousand tags: 500 pages, even at ten a page.
_MOST_PAGES = 2000


class Denied(Unavailable):
    """The registry refused access. Docker Hub says the same of a repository that does not exist."""


class Layer(NamedTuple):
    """One layer of an image."""

    id: str  # the engine's name for it
    size: int  # of the download
    digest: str  # of the download
    media_type: str


class Described(NamedTuple):
    """An image for linux/amd64, as its registry describes it."""

    config: bytes
    layers: list[Layer]


class Registries:
    """Asks any registry, by the first route that works.

    `info` is the engine's description of itself. `login` takes the place of the stored ones.
    """

    def __init__(
        self, http: Http, info: Mapping[str, Any] = {}, login: tuple[str, str] | None = None
    ) -> None:
        self._http, self._info, self._login = http, info, login
        self._clients: dict[str, list[_Registry]] = {}
        self._described: dict[str, Described] = {}

    def tags(self, name: str) -> list[str]:
        """List a repository's tags. Raises Unavailable if there is no such repository."""
        return self._ask(name, lambda client, repository, _: client.tags(repository))

    def digest(self, reference: str) -> str:
        """Say what a tag points to now. It asks by HEAD, which Docker Hub does not count as a pull."""
        return self._ask(reference, _Registry.digest)

    def describe(self, reference: str) -> Described:
        """Read an image's manifest and configuration, once. Docker Hub counts this as one pull."""
        if reference not in self._described:
            self._described[reference] = self._ask(reference, _Registry.describe)
        return self._described[reference]

    def open(self, reference: str, layer: Layer, title: str) -> AbstractContextManager[BinaryIO]:
        """Download a layer of an image that has been described, as a stream that outlives cuts and stalls."""
        return self._ask(reference, lambda client, repository, _: client.open(repository, layer, title))

    def _ask(self, reference: str, question: Callable[[_Registry, str, str], T]) -> T:
        host, repository, target = parse_reference(reference)
        if host not in self._clients:
            self._clients[host] = [_Registry(self._http, r, self._login) for r in routes_to(host, self._info)]
        clients, errors = self._clients[host], []
        for number, client in enumerate(clients):
            try:
                answer = question(client, client.route.prefix + repository, target)
            except MachineError as error:
                # Only the registry itself knows that something does not exist.
                if isinstance(error, Unavailable) and client.route.host == host:
                    raise
                errors.append(error)
                continue
            self._clients[host] = [client, *clients[:number], *clients[number + 1 :]]
            return answer
        raise next(error for error in errors if not isinstance(error, Unavailable))


class _Registry:
    """One registry by one route, with the tokens that it has granted."""

    def __init__(self, http: Http, route: Route, login: tuple[str, str] | None) -> None:
        self.route, self._http, self._login = route, http.through(route.verify, route.proxy), login
        self._host, self._origin = route.host, route.origin
        self._authorization: dict[str, dict[str, str]] = {}  # by repository, since a token is for one

    def tags(self, repository: str) -> list[str]:
        tags: list[str] = []
        path, seen = f"/v2/{repository}/tags/list", set[str]()
        while path not in seen and len(seen) < _MOST_PAGES:
            seen.add(path)
            reply = self.get(repository, path)
            with _reading(self._host, "a list of tags"):
                tags += [tag for tag in json.loads(reply.body)["tags"] or () if re.fullmatch(r"[\w.-]+", tag)]
                links = requests.utils.parse_header_links(reply.headers.get("Link", ""))
                following = next((link["url"] for link in links if link.get("rel") == "next"), None)
                if following is None:
                    return tags
                # A registry behind a proxy may name its inner address, and the token is for this host alone.
                path = urlsplit(urljoin(reply.url, following))._replace(scheme="", netloc="").geturl()
        raise MachineError(
            f"{self._host} lists the tags of {repository} without end. Try another --registry."
        )

    def digest(self, repository: str, target: str) -> str:
        path = f"/v2/{repository}/manifests/{target}"
        stated = self.get(repository, path, _MANIFESTS, head=True).headers.get("Docker-Content-Digest")
        return stated or _digest_of(self.get(repository, path, _MANIFESTS).body)

    def describe(self, repository: str, target: str) -> Described:
        reference = f"{self._host}/{repository}{'@' if ':' in target else ':'}{target}"

        def document(kind: str, name: str) -> bytes:
            body = self.get(repository, f"/v2/{repository}/{kind}/{name}", _MANIFESTS).body
            if name.startswith("sha256:") and _digest_of(body) != name:
                raise MachineError(f"{self._host} sent a part of {reference} that does not match its digest.")
            return body

        with _reading(self._host, f"the manifest of {reference}"):
            manifest = json.loads(document("manifests", target))
            if "manifests" in manifest:
                offered = ((item.get("platform", {}), item["digest"]) for item in manifest["manifests"])
                amd64 = [d for p, d in offered if (p.get("os"), p.get("architecture")) == ("linux", "amd64")]
                if not amd64:
                    raise Unavailable(f"{reference} has no image for linux/amd64.")
                manifest = json.loads(document("manifests", amd64[0]))
            if manifest.get("schemaVersion") == 1:
                raise Unavailable(f"{reference} has a manifest of schema 1, which Docker no longer pulls.")
            config = document("blobs", manifest["config"]["digest"])
            pairs = zip(json.loads(config)["rootfs"]["diff_ids"], manifest["layers"], strict=True)
            layers = [
                Layer(str(n), int(it["size"]), str(it["digest"]), str(it["mediaType"])) for n, it in pairs
            ]
            return Described(config, layers)

    def open(self, repository: str, layer: Layer, title: str) -> AbstractContextManager[BinaryIO]:
        def authorize(challenge: str) -> dict[str, str]:
            if challenge:
                self._authorization[repository] = self._answer(challenge, repository)
            return self._authorization.get(repository, {})

        url = f"{self._origin}/v2/{repository}/blobs/{layer.digest}"
        return self._http.open(url, title, layer.size, authorize)

    def get(
        self, repository: str, path: str, headers: Mapping[str, str] | None = None, *, head: bool = False
    ) -> Reply:
        def send() -> Reply:
            sent = {**(headers or {}), **self._authorization.get(repository, {})}
            request = self._http.head if head else self._http.get
            try:
                return request(self._origin + path, headers=sent, accept=(400, 401, 403, 404))
            except MachineError as error:
                if (
                    isinstance(error.__cause__, Busy)
                    and error.__cause__.status == HTTPStatus.TOO_MANY_REQUESTS
                ):
                    raise MachineError(
                        f"{error} Or raise the limit with {login_advice(self._host)}."
                    ) from error
                raise

        reply = send()
        if reply.status == 400 and self._origin.startswith("http:"):  # how a TLS server answers plain HTTP
            self._origin = self._origin.replace("http:", "https:")
            reply = send()
        if reply.status == 401:  # the first request, or the token has expired
            self._authorization[repository] = self._answer(
                reply.headers.get("WWW-Authenticate", ""), repository
            )
            reply = send()
        name = f"{self._host}/{repository}"
        self._require_own(reply)
        if reply.status in (401, 403):
            raise Denied(
                f"{name} does not exist, or needs a login. Check it, or run {login_advice(self._host)}."
            )
        if reply.status == 404:
            kind, _, target = path.removeprefix(f"/v2/{repository}/").partition("/")
            raise Unavailable(f"{name} does not exist." if kind == "tags" else f"{name} has no {target}.")
        if reply.status == 400:
            raise MachineError(f"{self._host} answered 400 for {path}. Check that it is an image registry.")
        return reply

    def _require_own(self, reply: Reply) -> None:
        """Raise if a proxy or a portal answered. A registry speaks JSON, and names a way to log in."""
        page = is_page(reply.body) or (not reply.body and "html" in reply.headers.get("Content-Type", ""))
        own = reply.body.lstrip().startswith(b"{") or "WWW-Authenticate" in reply.headers
        if reply.status in (401, 403) and (page or not own):
            raise refused(self._host, str(reply.status))
        if reply.status == 200 and page:
            raise refused(self._host, "with a web page")

    def _answer(self, challenge: str, repository: str) -> dict[str, str]:
        login = self._login or name_and_password(self._host)
        if not re.search(r"(?i)\bbearer\s", challenge):
            return (
                {"Authorization": f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"}
                if login
                else {}
            )
        fields = {
            name.lower(): quoted or bare
            for name, quoted, bare in re.findall(r'(\w+)=(?:"([^"]*)"|([^\s,]*))', challenge)
        }
        with _reading(self._host, "a token"):
            realm = urlsplit(fields["realm"])
            # A password goes in the clear only where the engine itself would send it so.
            as_plain = self._origin == f"http://{realm.netloc}"
            near = as_plain or (is_loopback(self._host) and is_loopback(realm.netloc))
            if realm.scheme != "https" and not near:
                login = None
            query = {"service": fields.get("service", ""), "scope": f"repository:{repository}:pull"}
            url = f"{realm.geturl()}{'&' if realm.query else '?'}{urlencode(query)}"
            reply = self._http.get(url, auth=login, accept=(401, 403, 404))
            if reply.status == 401 and login:
                raise MachineError(
                    f"{self._host} refused the stored login of {login[0]}. "
                    f"Run {login_advice(self._host)} again, or log out to go without."
                )
            if reply.status == 403:
                self._require_own(reply)
            if reply.status != 200:
                return {}
            answer = json.loads(reply.body)
            return {"Authorization": "Bearer " + (answer.get("token") or answer["access_token"])}


def _digest_of(body: bytes) -> str:
    return "sha256:" + hashlib.sha256(body).hexdigest()


@contextmanager
def _reading(host: str, what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise MachineError(
            f"{host} did not send {what} as an image registry would. Check the address, and any proxy."
        ) from error
