"""Serves a folder under one fixed address, since journals and cache keys hold the address that they used."""

from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

URL = "http://releases.invalid"


class Proxy(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        self.server.paths.append(path.removeprefix(URL))
        return super().translate_path(self.server.paths[-1])

    def log_message(self, *arguments):
        pass


@contextmanager
def mirror(folder):
    """Yields the variables that send URL to the folder, and the list of the paths that are asked for."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Proxy, directory=str(folder))) as server:
        server.paths = []
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield {"http_proxy": f"http://127.0.0.1:{server.server_port}", "HTTP_PROXY": ""}, server.paths
        finally:
            server.shutdown()
