"""A client for the Registry v2 API. It never downloads a layer."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urlencode, urljoin, urlsplit

import docker.auth
import requests
from docker.errors import DockerException

from bisect_rocm.errors import MachineError, Unavailable
from bisect_rocm.images.references import HUB, is_loopback, parse_reference
from bisect_rocm.net.http import Http, Reply
from bisect_rocm.net.refusals import is_page, refused

_MANIFESTS = {
    "Accept": "application/vnd.docker.distribution.manifest.v2+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json"
}
# The largest rocm repository has a few thousand tags: 500 pages, even at ten a page.
_MOST_PAGES = 2000


class Denied(Unavailable):
    """The registry refused access. Docker Hub says the same of a repository that does not exist."""


class Registry:
    """One registry, with the tokens that it has granted."""

    def __init__(self, http: Http, host: str) -> None:
        self._http = http
        self._host = host
        scheme = "http" if is_loopback(host) else "https"
        self._origin = f"{scheme}://{'registry-1.docker.io' if host == HUB else host}"
        self._authorization: dict[str, dict[str, str]] = {}  # by repository, since a token is for one

    def tags(self, repository: str) -> list[str]:
        """List a repository's tags. Raises Unavailable if there is no such repository."""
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

    def get(
        self, repository: str, path: str, headers: Mapping[str, str] | None = None, *, head: bool = False
    ) -> Reply:
        def send() -> Reply:
            sent = {**(headers or {}), **self._authorization.get(repository, {})}
            request = self._http.head if head else self._http.get
            return request(self._origin + path, headers=sent, accept=(400, 401, 403, 404))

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
                f"{name} does not exist, or needs a login. Check it, or run `docker login {self._host}`."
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
        login = _login(self._host)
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
            if realm.scheme != "https" and not (is_loopback(self._host) and is_loopback(realm.netloc)):
                login = None  # never send a password in the clear
            query = {"service": fields.get("service", ""), "scope": f"repository:{repository}:pull"}
            url = f"{realm.geturl()}{'&' if realm.query else '?'}{urlencode(query)}"
            reply = self._http.get(url, auth=login, accept=(401, 403, 404))
            if reply.status == 401 and login:
                raise MachineError(
                    f"{self._host} refused the stored login of {login[0]}. "
                    f"Run `docker login {self._host}`, or `docker logout {self._host}` to go without."
                )
            if reply.status == 403:
                self._require_own(reply)
            if reply.status != 200:
                return {}
            answer = json.loads(reply.body)
            return {"Authorization": "Bearer " + (answer.get("token") or answer["access_token"])}


def layers(http: Http, reference: str) -> list[tuple[str, int]]:
    """List each layer's id in the engine, and its download size. Docker Hub counts this as one pull."""
    host, repository, target = parse_reference(reference)
    registry, base = Registry(http, host), f"/v2/{repository}"
    with _reading(host, f"the manifest of {reference}"):
        manifest = json.loads(registry.get(repository, f"{base}/manifests/{target}", _MANIFESTS).body)
        if "manifests" in manifest:
            platforms = ((item.get("platform", {}), item["digest"]) for item in manifest["manifests"])
            amd64 = [d for p, d in platforms if (p.get("os"), p.get("architecture")) == ("linux", "amd64")]
            if not amd64:
                raise Unavailable(f"{reference} has no image for linux/amd64.")
            manifest = json.loads(registry.get(repository, f"{base}/manifests/{amd64[0]}", _MANIFESTS).body)
        if manifest.get("schemaVersion") == 1:
            raise Unavailable(f"{reference} has a manifest of schema 1, which Docker no longer pulls.")
        config = json.loads(registry.get(repository, f"{base}/blobs/{manifest['config']['digest']}").body)
        pairs = zip(config["rootfs"]["diff_ids"], manifest["layers"], strict=True)
        return [(str(name), int(layer["size"])) for name, layer in pairs]


def digest(http: Http, reference: str) -> str:
    """Say what a tag points to now. It asks by HEAD, which Docker Hub does not count as a pull."""
    host, repository, target = parse_reference(reference)
    registry, path = Registry(http, host), f"/v2/{repository}/manifests/{target}"
    stated = registry.get(repository, path, _MANIFESTS, head=True).headers.get("Docker-Content-Digest")
    return stated or "sha256:" + hashlib.sha256(registry.get(repository, path, _MANIFESTS).body).hexdigest()


def _login(host: str) -> tuple[str, str] | None:
    """Say what `docker login` stored. Public images need none, so a broken store is no reason to stop."""
    try:
        stored = docker.auth.load_config().resolve_authconfig(host) or {}
    except (DockerException, RuntimeError, OSError, ValueError, KeyError, AttributeError, TypeError):
        return None
    # The file's keys are in lower case, and a credential helper's are not.
    fields = {key.lower(): value for key, value in stored.items()}
    if token := fields.get("identitytoken"):
        # Azure's registries, the main users of these, take one as the password of this user.
        return "00000000-0000-0000-0000-000000000000", token
    return (fields["username"], fields["password"]) if fields.get("username") else None


@contextmanager
def _reading(host: str, what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise MachineError(
            f"{host} did not send {what} as an image registry would. Check the address, and any proxy."
        ) from error
