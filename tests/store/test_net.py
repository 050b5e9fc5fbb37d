import random
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler

import pytest
import urllib3

from bisect_rocm.errors import MachineError, Unavailable, UsageError
from bisect_rocm.net import http as net
from bisect_rocm.net import retry
from bisect_rocm.net.http import Http, redact
from bisect_rocm.net.refusals import Refused
from bisect_rocm.progress import Progress
from tests.rig.needs import need
from tests.rig.server import Fault, LoopbackServer

DATA = random.Random(0).randbytes(300_000)


@pytest.fixture
def waits(monkeypatch):
    """The default policy, with its sleeps recorded and not slept."""
    slept = []
    monkeypatch.delenv("BISECT_ROCM_BACKOFF")
    monkeypatch.setattr(retry, "pause", slept.append)
    return slept


@pytest.fixture
def server(serve, tmp_path):
    (tmp_path / "f").write_bytes(DATA)
    return serve(tmp_path)


@pytest.fixture
def script():
    """A server that gives these raw replies in turn, then repeats the last. A function gets the socket."""

    def start(*replies, tls=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.seen.append(self)
                reply = replies[min(len(server.seen), len(replies)) - 1]
                with suppress(OSError):
                    reply(self.connection) if callable(reply) else self.wfile.write(reply)

        server = LoopbackServer(Handler)
        server.seen = []
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        return stack.enter_context(server)

    with ExitStack() as stack:
        yield start


def reply(status, *headers, body=b""):
    return "\r\n".join([f"HTTP/1.1 {status} X", "Connection: close", *headers, "", ""]).encode() + body


def read(url, size=None, progress=None):
    with Http(progress).open(url, "f", size) as stream:
        return stream.read()


def test_cuts_are_resumed_with_no_byte_sent_or_counted_twice(server, waits):
    class Bar(Progress):
        @contextmanager
        def download(self, name, size):
            self.size, self.pieces = size, []
            yield self.pieces.append

    server.fault = lambda _: Fault(cut_after=10_000)  # far more cuts than there are attempts
    bar = Bar()
    assert read(f"{server.url}/f", progress=bar) == DATA
    assert server.bytes_sent() == sum(bar.pieces) == bar.size == len(DATA)


def test_any_mix_of_passing_faults_gives_the_same_bytes(server, waits):
    chance = random.Random(2)
    for _ in range(20):
        faults = [
            Fault(
                chance.choice([None, None, 503, 429]),
                chance.randrange(len(DATA)),
                False,
                chance.random() < 0.5,
            )
            for _ in range(3)
        ]
        server.fault = lambda _, faults=faults: (
            faults.pop() if faults else Fault(ignore_range=chance.random() < 0.5)
        )
        assert read(f"{server.url}/f") == DATA


def test_a_stall_is_resumed(script, waits, monkeypatch):
    def stall(connection):
        connection.sendall(reply(200, "Content-Length: 4", body=b"ab"))
        connection.recv(1)

    monkeypatch.setattr(net, "stall_time", lambda: 0.3)
    server = script(stall, reply(206, "Content-Range: bytes 2-3/4", body=b"cd"))
    assert (read(server.url), server.seen[-1].headers["Range"]) == (b"abcd", "bytes=2-")


CHUNKED = "Transfer-Encoding: chunked"


@pytest.mark.parametrize(
    ("replies", "size"),
    [
        ([reply(200, body=b"ab"), reply(200, body=b"abcd")], 4),
        ([reply(200, CHUNKED, body=b"4\r\nabcd\r\n0\r\n\r\n")], 9),
        (
            [reply(200, CHUNKED, body=b"4\r\nabcd\r\n"), reply(416, "Content-Range: bytes */4", body=b"no")],
            None,
        ),
        (
            [
                reply(200, "Content-Length: 4", body=b"ab"),
                reply(206, "Content-Range: bytes 1-3/4", body=b"bcd"),
            ],
            4,
        ),
        (
            [
                b"",
                b"not http\r\n\r\n",
                reply(200, "Content-Length: 4", "Content-Encoding: gzip", body=b"abcd"),
            ],
            4,
        ),
    ],
)
def test_odd_servers(script, waits, replies, size):
    assert read(script(*replies).url, size) == b"abcd"


@pytest.mark.parametrize("again", [reply(206, "Content-Range: bytes 2-4/5"), reply(206), reply(416)])
def test_two_different_files_are_never_joined(script, waits, again):
    with pytest.raises(MachineError, match="changed"):
        read(script(reply(200, "Content-Length: 4", body=b"ab"), again).url)


@pytest.mark.parametrize(
    ("answer", "error", "said", "slept"),
    [
        (reply(404), Unavailable, "404", 0),
        (reply(403), Refused, "403.*proxy", 0),
        (reply(403, body=b"<Error><Code>AccessDenied</Code></Error>"), Unavailable, "403", 0),
        (reply(410), Unavailable, "410", 0),
        (reply(401), MachineError, "login", 0),
        (reply(503), MachineError, "503.*8 times", 63.5),
        (reply(429, "Retry-After: 40"), MachineError, "429", 280),
        (reply(429, "Retry-After: 21600"), MachineError, "in 21600 s", 0),
        (reply(429, "Retry-After: Fri, 01 Jan 2100 00:00:00 GMT"), MachineError, "429", 0),
        (reply(429, "Retry-After: soon"), MachineError, "429", 63.5),
        (reply(200, "Content-Length: 9"), MachineError, "cut", 63.5),
        (reply(302, "Location: /again"), MachineError, "redirects", 0),
    ],
)
@pytest.mark.parametrize("fetch", [read, Http().get])
def test_lasting_faults_name_the_cause_and_no_secret(script, waits, fetch, answer, error, said, slept):
    with pytest.raises(MachineError, match=said) as caught:
        fetch(script(answer).url.replace("//", "//me:secret@") + "/f?token=secret")
    assert (caught.type, sum(waits), "secret" in str(caught.value)) == (error, slept, False)


def test_a_refused_connection_gives_up_sooner(waits):
    with socket.socket() as closed, pytest.raises(MachineError, match=r"Can't reach.*refused"):
        closed.bind(("127.0.0.1", 0))
        Http().get(f"http://127.0.0.1:{closed.getsockname()[1]}/")
    assert sum(waits) == 7.5


def test_get_and_size(server):
    http = Http()
    assert (http.get(f"{server.url}/f").body, http.size(f"{server.url}/f")) == (DATA, len(DATA))
    assert http.get(f"{server.url}/none", accept=(404,)).status == 404
    with pytest.raises(MachineError, match="limit of 1,000"):
        http.get(f"{server.url}/f", limit=1000)
    with pytest.raises(UsageError, match="http or https"):
        http.get("no-scheme")


def test_a_token_beats_netrc_and_does_not_follow_a_redirect_elsewhere(script, tmp_path, monkeypatch):
    elsewhere = script(reply(200))
    first = script(reply(307, f"Location: {elsewhere.url}/blob"))
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert Http().get(first.url, headers={"Authorization": "Bearer t"}).url.endswith("/blob")
    assert [s.seen[0].headers["Authorization"] == "Bearer t" for s in (first, elsewhere)] == [True, False]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://a:b@c@h:1/x@y?z", "http://h:1/x@y"),
        ("http://a:b/c@h/x", "http://h/x"),
        ("http://h:1/@", "http://h:1/@"),
    ],
)
def test_redact(url, shown):
    assert redact(url) == shown


def test_a_proxy_is_used(script, server, monkeypatch):
    proxy = script(reply(200, body=b"by proxy"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//me:secret@"))
    assert (read(f"{server.url}/f"), server.requests) == (b"by proxy", [])
    assert (proxy.seen[0].path, "Proxy-Authorization" in proxy.seen[0].headers) == (f"{server.url}/f", True)


def behind_an_authority(script, tmp_path, extensions):
    """The URL of a server whose certificate is signed by ca.pem."""
    need("openssl")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    for rest in (
        f"-subj /CN=ca -keyout ca.key -out ca.pem {extensions}",
        "-subj /CN=h -keyout key -out pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1",
    ):
        subprocess.run(f"{make} {rest}".split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "pem", tmp_path / "key")
    return script(reply(200, "Content-Length: 2", body=b"ok"), tls=tls).url.replace("http:", "https:")


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_a_private_authority(script, tmp_path, monkeypatch, waits, variable):
    url = behind_an_authority(script, tmp_path, "-addext keyUsage=keyCertSign")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(MachineError, match=r"not trusted.*REQUESTS_CA_BUNDLE"):
        read(url)
    monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    assert (read(url), waits) == (b"ok", [])


def test_an_authority_that_only_a_strict_python_refuses(script, tmp_path, monkeypatch):
    url = behind_an_authority(script, tmp_path, "")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    strict = partial(urllib3.connection.create_urllib3_context, verify_flags=ssl.VERIFY_X509_STRICT)
    monkeypatch.setattr(urllib3.connection, "create_urllib3_context", strict)
    with pytest.raises(MachineError, match=r"key usage.*Python 3\.13 and later"):
        read(url)


def test_ctrl_c_does_not_wait_for_other_threads(server):
    release = threading.Event()
    server.fault = lambda _: release.wait(60) and None
    program = (
        "import signal, sys; from bisect_rocm import parallel; from bisect_rocm.net import http as net;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "parallel.parallel(net.Http().get, sys.argv[1:])"
    )
    command = ["env", "BISECT_ROCM_BACKOFF=9", sys.executable, "-c", program, *[f"{server.url}/f"] * 2]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
        try:
            while len(server.requests) < 2 and child.poll() is None:
                time.sleep(0.01)
            child.send_signal(signal.SIGINT)
            assert child.wait(30) == -signal.SIGINT
        finally:
            release.set()
