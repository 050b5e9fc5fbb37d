"""A front for the real registry, which can cut a layer short or fall silent in it."""

import threading
from contextlib import suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler

from tests.rig.server import LoopbackServer

LARGE = 3_000_000


class Front(LoopbackServer):
    """The first `faults` answers for a layer of about LARGE bytes end after 1 MB."""

    def __init__(self, registry, faults=0, *, silently=False):
        super().__init__(Handler)
        self.registry, self.faults, self.silently = registry, faults, silently
        self.host = self.url.removeprefix("http://")
        self.sent = 0  # of that layer
        self.over = threading.Event()

    def __exit__(self, *error):
        self.over.set()
        super().__exit__(*error)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        front, connection = self.server, HTTPConnection(self.server.registry)
        headers = {name: ", ".join(self.headers.get_all(name)) for name in self.headers}
        connection.request(self.command, self.path, headers=headers)
        reply = connection.getresponse()
        body = reply.read()
        connection.close()
        total = int(reply.getheader("Content-Range", f"/{len(body)}").partition("/")[2])
        watched = LARGE <= total < LARGE * 1.1
        faulty = watched and front.faults > 0 and len(body) > 1_000_000
        front.faults -= faulty
        body = body[:1_000_000] if faulty else body
        front.sent += len(body) * watched
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in reply.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
        if faulty and front.silently:
            front.over.wait(120)

    do_HEAD = do_GET
