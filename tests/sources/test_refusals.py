"""A proxy's refusal or a login page stops the planning. Only a real absence becomes a gap."""

import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler

import pytest

from bisect_rocm.demo import REPRODUCER, story_packages, write_tarballs
from bisect_rocm.errors import MachineError, Unavailable
from bisect_rocm.journal.records import Release
from bisect_rocm.sources import source_class
from bisect_rocm.sources.tarball import tarball_index
from bisect_rocm.store.store import Store
from bisect_rocm.versions.version import Span, Version
from tests.rig.server import LoopbackServer
from tests.rig.sources import context

LOGIN = b"<!DOCTYPE html><html><body><form>Sign in <input type=password></form></body></html>"
HTML = {"Content-Type": "text/html"}
REFUSALS = {
    "403": (403, {}, b""),
    "403 page": (403, HTML, b"<html>Blocked by policy</html>"),
    "login page": (200, HTML, LOGIN),
    "redirect": (302, {"Location": "/portal"}, b""),
    "401": (401, {}, b""),
    "407": (407, {}, b""),
}
NOT_FOUND = (404, {}, b"")
ABSENCES = {
    "404": NOT_FOUND,
    "S3": (403, {}, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"),
    "403": (403, {}, b""),
    "page": (200, HTML, b"<html>Nothing here</html>"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = (
            (200, HTML, LOGIN) if self.path == "/portal" else self.server.answer(self.path)
        )
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def answering():
    """answering(function) gives the URL of a server that asks the function about each path."""
    with ExitStack() as stack:

        def start(answer):
            server = LoopbackServer(Handler)
            server.answer = answer
            return stack.enter_context(server).url

        yield start


def files(folder, refusal=None, refused=lambda path: False, *, listing=True, absence=NOT_FOUND):
    def answer(path):
        file = folder / path.lstrip("/")
        if refused(path):
            return refusal
        if file.is_dir() and listing:
            return 200, HTML, "".join(f'<a href="{each.name}">' for each in file.iterdir()).encode()
        return (200, {}, file.read_bytes()) if file.is_file() else absence

    return answer


@pytest.fixture
def source(tmp_path):
    store = Store(tmp_path / "store")
    yield lambda name, **options: source_class(name)(context(store, **options))
    store.close()


@pytest.fixture
def apt(source, answering, gpg_key):
    return lambda answer, **more: source(
        "apt", apt_url=(answering(answer),), apt_key=(str(gpg_key.public),), **more
    )


SPAN = Span(Version.parse("3.7"), Version.parse("3.9"))


def stops(action, *arguments):
    with pytest.raises(MachineError, match=r"(?i)proxy|login") as caught:
        action(*arguments)
    assert not isinstance(caught.value, Unavailable)


@pytest.mark.parametrize("refusal", REFUSALS)
@pytest.mark.parametrize(
    ("part", "listing"), [("/", True), ("/3.8/", True), ("/3.8/", False), ("/3.8/dists/xenial/", True)]
)
def test_a_refused_repository(apt, story_folder, refusal, part, listing):
    answer = files(story_folder, REFUSALS[refusal], lambda path: path.startswith(part), listing=listing)
    stops(apt(answer).releases, SPAN)


@pytest.mark.parametrize("refusal", ["403", "login page"])
def test_a_login_that_runs_out_while_planning(apt, story_folder, refusal):
    expired = threading.Event()

    def refused(path):
        if path.startswith("/3.9"):
            expired.set()
        return expired.is_set()

    stops(apt(files(story_folder, REFUSALS[refusal], refused, listing=False)).releases, SPAN)


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refused_index_is_fetched_when_the_refusal_ends(apt, story_folder, refusal):
    refusing = ["Packages"]
    packages = apt(files(story_folder, REFUSALS[refusal], lambda path: any(x in path for x in refusing)))
    release = packages.releases(SPAN)[-1]
    stops(packages.fingerprint, release)
    refusing.clear()
    assert packages.fingerprint(release)


@pytest.mark.parametrize("absence", ABSENCES)
def test_a_server_has_its_own_way_to_say_that_a_file_is_missing(apt, story_folder, absence):
    found = apt(files(story_folder, listing=False, absence=ABSENCES[absence])).releases(
        Span(Version.parse("3.3"), Version.parse("3.7"))
    )
    assert found[0].version == "3.5.1" and found[-1].version == "3.7.0"
    assert not any(release.untestable for release in found)


def test_the_command_stops_and_skip_goes_on(cli, answering, story_folder, gpg_key):
    url = answering(files(story_folder, REFUSALS["403"], lambda path: path.startswith("/3.8/")))
    hunt = ["run", REPRODUCER, "--good", "3.7", "--bad", "3.9", "--gpu", "none", "--runner", "host"]
    hunt += ["--deterministic", "--apt-url", url, "--apt-key", gpg_key.public, "--out", "hunt"]
    result = cli(*hunt)
    assert result.code == 3 and "403" in result.stderr and "--skip 3.8" in result.stderr, result
    assert not result.out.exists()
    result = cli(*hunt, "--skip", "3.8", "--dry-run")
    assert result.code == 0 and "left out with --skip" in result.stdout + result.stderr, result


@pytest.mark.parametrize("refusal", REFUSALS)
def test_refused_tarballs(source, answering, tmp_path, monkeypatch, refusal):
    write_tarballs(tmp_path / "served", {"7.9.0": story_packages("3.8")})
    served = answering(files(tmp_path / "served", REFUSALS[refusal], lambda path: ".tar" in path))
    refusing = answering(lambda path: REFUSALS[refusal])
    tarballs = source("tarball", tarball_index=served)
    stops(tarballs.contents, tarballs.releases(Span())[0])
    stops(source("tarball", tarball_index=refusing).releases, Span())
    monkeypatch.setattr(
        tarball_index, "_DEFAULTS", [(url, (7, 9), (8, 0), False) for url in (served, refusing)]
    )
    stops(source("tarball").releases, Span())


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refusal_in_front_of_a_registry(source, answering, refusal):
    tags = (200, {}, b'{"tags": ["6.2.4"]}')
    url = answering(lambda path: tags if "22.04/tags" in path else REFUSALS[refusal])
    host = url.removeprefix("http://")
    images = source("image", registry=host)
    stops(images.releases, Span())
    stops(images.fingerprint, Release(version="6.2.4", location=f"{host}/rocm/dev-ubuntu-22.04:6.2.4"))


def test_a_registry_that_lists_a_tag_and_denies_it(source, answering):
    host = answering(lambda path: (403, {}, b'{"errors": [{"code": "DENIED"}]}')).removeprefix("http://")
    stops(source("image").fingerprint, Release(version="6.2.4", location=f"{host}/rocm/pytorch:6.2.4"))
