"""HTTP that waits out passing faults and resumes downloads."""

from __future__ import annotations

import copy
import io
import os
import re
import socket
import ssl
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from http.cookiejar import DefaultCookiePolicy
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import urljoin, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from bisect_rocm.errors import BisectError, MachineError, Transient, Unavailable, UsageError
from bisect_rocm.limits import INDEX_LIMIT
from bisect_rocm.net.refusals import Doubt, doubtful_answer, refused
from bisect_rocm.net.retry import ATTEMPTS, Busy, Unreachable, retrying, stall_time
from bisect_rocm.parallel import pause
from bisect_rocm.progress import Progress

_PIECE = 1 << 16
_MAYBE_ABSENT = (401, 403, 404, 410)
# OpenSSL's codes for what only its strict mode refuses, which is the default from Python 3.13 on.
_STRICT_ONLY = range(78, 95)
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_SYSTEM_CAS = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)


class Reply(NamedTuple):
    """A server's whole answer."""

    status: int
    headers: Mapping[str, str]  # blind to case
    body: bytes
    url: str  # after redirects


def redact(url: str) -> str:
    """Return the URL without its login and query, either of which may be a secret."""
    return re.sub(r"^([^/@]*//)?(?:[^/]*@|[^/:\[]*:(?!\d*/).*@)", r"\1", url).partition("?")[0]


class Http:
    """Makes requests, from any thread. With `attempts`, it gives a request up after that many."""

    def __init__(self, progress: Progress | None = None, attempts: int = ATTEMPTS) -> None:
        self._progress, self._attempts = progress or Progress(), attempts
        self._served: dict[str, str] = {}  # for each host, a file that it has served
        self._verify: str | bool | None = None
        self._proxy = ""
        # Without cookies, a session's only shared state is its pool, which is thread-safe.
        self._session = requests.Session()
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        self._session.headers["User-Agent"] = "bisect-rocm"
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=32))

    def through(self, verify: str | bool | None, proxy: str) -> Http:
        """Make one like it with other authorities (False for none) or another proxy, where they are given."""
        other = copy.copy(self)
        other._verify, other._proxy = verify, proxy
        if verify is False:
            warnings.filterwarnings("ignore", category=urllib3.exceptions.InsecureRequestWarning)
        return other

    def get(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        auth: tuple[str, str] | None = None,
        limit: int = INDEX_LIMIT,
        accept: Collection[int] = (),
    ) -> Reply:
        """Fetch a body. Unless in `accept`, a missing file raises Unavailable, and the rest MachineError."""

        def attempt() -> Reply:
            with _faults(url), self._request("GET", url, headers or {}, auth, accept) as response:
                body = io.BytesIO()
                for piece in response.iter_content(_PIECE):
                    body.write(piece)
                    if max(body.tell(), _length(response.headers) or 0) > limit:
                        raise MachineError(
                            f"{redact(url)} is larger than the limit of {limit:,} bytes. Check the address."
                        )
                return Reply(response.status_code, response.headers, body.getvalue(), response.url)

        return retrying(self._attempts)(attempt)

    def find(self, url: str, doubts: list[Doubt], limit: int) -> bytes | None:
        """Fetch a file that may not exist. A None is sure once `require_absence` accepts `doubts`."""
        reply = self.get(url, limit=limit, accept=_MAYBE_ABSENT)
        if answer := doubtful_answer(reply.status, reply.body[:_PIECE]):
            doubts.append(Doubt(url, answer))
        elif reply.status == 200:
            self._served[urlsplit(url).netloc] = url
            return reply.body
        return None

    def require_absence(self, *doubts: Doubt) -> None:
        """Raise Refused, unless the host answers just so for a made-up name while it serves a real file."""
        for (host, answer), doubt in {(urlsplit(d.url).netloc, d.answer): d for d in doubts[::-1]}.items():
            real = self._served.get(host)
            if not real or self._try(urljoin(real, "bisect-rocm-no-such-file")) != answer or self._try(real):
                raise refused(redact(doubt.url), answer)

    def _try(self, url: str) -> str:
        """Word the answer to a request. Empty if it is the file."""

        def attempt() -> str:
            with _faults(url), self._request("GET", url, {}, None, _MAYBE_ABSENT) as response:
                status = response.status_code
                return doubtful_answer(status, _start_of(response)) or ("" if status == 200 else "missing")

        return retrying(self._attempts)(attempt)

    def head(
        self, url: str, *, headers: Mapping[str, str] | None = None, accept: Collection[int] = ()
    ) -> Reply:
        """Do as `get`, without the body."""

        def attempt() -> Reply:
            with _faults(url), self._request("HEAD", url, headers or {}, None, accept) as response:
                return Reply(response.status_code, response.headers, b"", response.url)

        return retrying(self._attempts)(attempt)

    def size(self, url: str) -> int | None:
        """The length that the server states, if any. Some refuse HEAD for a file that they do serve."""
        reply = self.head(url, headers={"Accept-Encoding": "identity"}, accept=(403, 405, 501))
        return _length(reply.headers) if reply.status < 300 else None

    @contextmanager
    def open(
        self,
        url: str,
        name: str,
        size: int | None = None,
        authorize: Callable[[str], Mapping[str, str]] | None = None,
    ) -> Iterator[BinaryIO]:
        """The file as a stream that outlives cuts and stalls. `size` stands in for a missing length.

        `authorize` gives the headers that answer a server's challenge, or for "" the last such headers.
        """

        def request(offset: int) -> requests.Response:
            headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
            accept = (416,) if offset else ()
            if authorize:
                response = self._request("GET", url, {**headers, **authorize("")}, None, (*accept, 401))
                if response.status_code != 401:
                    return response
                with response:  # a token lasts minutes, and a download may take hours
                    headers |= authorize(response.headers.get("WWW-Authenticate", "Basic"))
            return self._request("GET", url, headers, None, accept)

        with _Download(url, request, size) as download:
            retrying(self._attempts)(download.connect)
            with self._progress.download(name, download.size) as advance:
                download.report_to(advance)
                stream = io.BufferedReader(download, _PIECE)
                if answer := doubtful_answer(200, stream.peek()):
                    self.require_absence(Doubt(url, answer))
                    raise Unavailable(f"{redact(url)} answered {answer}, as it does for any missing file.")
                self._served.setdefault(urlsplit(url).netloc, url)
                yield stream

    def _request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        auth: tuple[str, str] | None,
        accept: Collection[int],
    ) -> requests.Response:
        login: Any = auth and (auth[0].encode(), auth[1].encode())
        if not login and "Authorization" in headers:
            login = _unchanged  # or ~/.netrc would replace the header
        response = self._session.request(
            method,
            url,
            headers=headers,
            auth=login,
            stream=True,
            timeout=stall_time(),
            verify=_authorities() if self._verify is None else self._verify,
            proxies=dict.fromkeys(("http", "https"), self._proxy) if self._proxy else None,
        )
        if response.status_code < 300 or response.status_code in accept:
            return response
        with response:
            if response.status_code == 403 and (answer := doubtful_answer(403, _start_of(response))):
                self.require_absence(Doubt(url, answer))
        raise _refusal(url, response)


class _Download(io.RawIOBase):
    """One file that is being downloaded.

    Invariant: the reader has had exactly the file's first `_offset` bytes.
    """

    def __init__(self, url: str, request: Callable[[int], requests.Response], size: int | None) -> None:
        self.size = size  # as the server states it, or else as the caller expects it
        self._stated: int | None = None
        self._advance: Callable[[int], None] = lambda _: None
        self._url = url
        self._request = request
        self._response: requests.Response | None = None
        self._offset = 0
        self._skip = 0  # what a server that ignores Range sends again

    def report_to(self, advance: Callable[[int], None]) -> None:
        self._advance = advance

    def connect(self) -> requests.Response:
        with _faults(self._url):
            response = self._request(self._offset)
        start, total = 0, _length(response.headers)
        if response.status_code in (206, 416):
            stated = re.fullmatch(
                r"bytes (?:(\d{1,18})-\d+|\*)/(?:(\d{1,18})|\*)", response.headers.get("Content-Range", "")
            )
            start = int(stated[1]) if stated and stated[1] else self._offset + (response.status_code == 206)
            total = int(stated[2]) if stated and stated[2] else None
        changed = self._offset and self._stated is not None and total not in (None, self._stated)
        if changed or start > self._offset or (response.status_code == 416 and total != self._offset):
            response.close()
            raise MachineError(f"{redact(self._url)} changed while it was being downloaded. Try again.")
        if total is not None:
            self.size = self._stated = total
        self._response, self._skip = response, self._offset - start
        return response

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        pause()
        # Each piece has a patience of its own, so a download that advances is never given up.
        piece = retrying()(self._piece, len(buffer))
        buffer[: len(piece)] = piece
        self._offset += len(piece)
        self._advance(len(piece))
        return len(piece)

    def _piece(self, length: int) -> bytes:
        if self._offset == self._stated:
            return b""
        try:
            raw = (self.connect() if self._response is None else self._response).raw
            if self._offset == self._stated:  # the cut came after the last byte
                return b""
            with _faults(self._url):
                while self._skip and (again := raw.read(min(self._skip, _PIECE), decode_content=False)):
                    self._skip -= len(again)
                # read1, where urllib3 has it, loses nothing that came before a stall.
                piece: bytes = getattr(raw, "read1", raw.read)(length, decode_content=False)
            # A chunked body marks its own end; any other may just have been closed.
            if not piece and (self._skip or (not raw.chunked and self._offset < (self.size or 0))):
                raise Transient(f"The download of {redact(self._url)} was cut short. Check the network.")
            return piece
        except Transient:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        if self._response is not None:
            self._response.close()
            self._response = None

    def close(self) -> None:
        self._disconnect()
        super().close()


def _unchanged(request: requests.PreparedRequest) -> requests.PreparedRequest:
    return request


def _start_of(response: requests.Response) -> bytes:
    start: bytes = response.raw.read(_PIECE, decode_content=True)
    return start


def _length(headers: Mapping[str, str]) -> int | None:
    text = headers.get("Content-Length", "")
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None


def _authorities() -> str | bool:
    for variable in _CA_VARIABLES:
        if path := os.environ.get(variable):
            if not os.path.exists(path):
                raise UsageError(f"{variable} names {path}, which does not exist. Correct or unset it.")
            return path
    return next((path for path in _SYSTEM_CAS if os.path.isfile(path)), True)


def _retry_after(text: str) -> float:
    try:
        return int(text) if text.isdigit() else parsedate_to_datetime(text).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0


def _refusal(url: str, response: requests.Response) -> BisectError:
    status = response.status_code
    said = f"{redact(url)} answered {status} {response.reason or ''}".rstrip()
    if status in (403, 404, 410):
        return Unavailable(f"{said}.")
    if status in (408, 429) or status >= 500:
        seconds = min(_retry_after(response.headers.get("Retry-After", "").strip()), 1e9)
        when = f"in {seconds:.0f} s" if seconds > 0 else "later"
        return Busy(f"{said}. Try again {when}.", seconds, status)
    if status in (401, 407):
        return MachineError(f"{said}. Check the login for the {'proxy' if status == 407 else 'server'}.")
    return MachineError(f"{said}. Check the address.")


@contextmanager
def _faults(url: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        raise _fault(redact(url), error) from error


def _trust(error: ssl.SSLCertVerificationError) -> str:
    """Say how to get a refused certificate accepted."""
    if error.verify_code in _STRICT_ONLY:
        return (
            "Python 3.13 and later refuse such a certificate, although curl and browsers take it. "
            "Have it issued again, or install bisect-rocm under Python 3.12."
        )
    if variable := next((name for name in _CA_VARIABLES if os.environ.get(name)), None):
        return f"Check the server's name and the clock, and that the file in {variable} has its authority."
    return "For a private authority, set REQUESTS_CA_BUNDLE to its certificate."


def _fault(url: str, error: BaseException) -> BisectError:
    """Word a failed request. Only the innermost error is quoted, since the outer ones repeat logins."""
    root = error
    while inner := root.__cause__ or (None if root.__suppress_context__ else root.__context__):
        if isinstance(root, (ssl.SSLError, socket.gaierror, ConnectionError, TimeoutError)):
            break  # what lies behind these is whatever the caller was handling
        root = inner
    cause = re.sub(r"\S*@|\?\S*", "", getattr(root, "strerror", None) or str(root))[:200]
    if isinstance(root, ssl.SSLCertVerificationError):
        return MachineError(f"The certificate of {url} is not trusted: {root.verify_message}. {_trust(root)}")
    if isinstance(root, ssl.SSLError) and not isinstance(root, (ssl.SSLEOFError, ssl.SSLZeroReturnError)):
        if "RECORD_MAC" not in cause:
            return MachineError(f"TLS with {url} failed: {cause}. Check that the server speaks https.")
    elif isinstance(error, requests.TooManyRedirects):
        return MachineError(f"{url} redirects without end. Check the address.")
    elif isinstance(error, ValueError):
        return UsageError(f"{url} can't be requested. Check that it, and any proxy, is an http or https URL.")
    if isinstance(error, requests.exceptions.ProxyError):
        return Unreachable(
            f"The proxy for {url} failed: {cause}. Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY."
        )
    if isinstance(root, TimeoutError):
        return Transient(f"{url} stalled for {stall_time():.0f} s. Check the network.")
    if (
        isinstance(root, OSError)
        and root.errno
        and not isinstance(root, (ssl.SSLError, ConnectionResetError))
    ):
        return Unreachable(f"Can't reach {url}: {cause}. Check the address and the network.")
    return Transient(f"The connection to {url} was cut: {cause}. Check the network.")
