"""A file server on loopback that logs what it sends and can be made to misbehave."""

import email.utils
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

CHUNK = 16384


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    status: int = 0
    sent: int = 0  # bytes of a file's body
    raw: str = ""  # the path as it was sent


@dataclass(frozen=True)
class Fault:
    """What a server's `fault` hook may return in place of None."""

    status: int | None = None  # answer with this status, and with no body unless one is given
    cut_after: int | None = None  # close the connection after this many bytes of the body
    corrupt: bool = False  # flip the bits of the body's first byte
    ignore_range: bool = False
    body: str = ""  # HTML
    location: str = ""


class Bandwidth:
    """A link that all connections of one or more servers share."""

    def __init__(self, bytes_per_second):
        self._rate, self._free_at, self._lock = bytes_per_second, 0.0, threading.Lock()

    def take(self, size):
        with self._lock:
            # A sleeper wakes late; 50 ms of credit keeps that from lowering the rate.
            self._free_at = due = max(self._free_at, time.monotonic() - 0.05) + size / self._rate
        time.sleep(max(0.0, due - time.monotonic()))


class LoopbackServer(ThreadingHTTPServer):
    """Serves on a free port for the length of a `with` block."""

    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class FileServer(LoopbackServer):
    """`listing`, `bandwidth` and `fault` (Request -> Fault or None; it may block) can change at any time."""

    def __init__(self, folder, *, listing=True, bandwidth=None, fault=None):
        super().__init__(_Handler)
        self.folder, self.listing, self.bandwidth, self.fault = Path(folder), listing, bandwidth, fault
        self.requests = []

    def route(self, request):
        """A subclass may answer with a Fault, in place of the folder."""

    def paths(self, suffix=""):
        """The path of each GET so far that ends in `suffix`."""
        return [seen.path for seen in self.requests if seen.method == "GET" and seen.path.endswith(suffix)]

    def bytes_sent(self, suffix=""):
        return sum(seen.sent for seen in self.requests if seen.path.endswith(suffix))


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, connection, address, server):
        # A client that is killed in mid-download is no error here.
        with suppress(ConnectionError):
            super().__init__(connection, address, server, directory=server.folder)

    def log_message(self, *arguments):
        pass

    def log_request(self, code="-", size="-"):
        if hasattr(self, "seen"):
            self.seen.status = int(code)

    def list_directory(self, path):
        return super().list_directory(path) if self.server.listing else self.send_error(403)

    def do_GET(self):
        self.seen = Request(self.command, unquote(urlsplit(self.path).path), dict(self.headers))
        self.seen.raw = self.path
        self.server.requests.append(self.seen)
        fault = (self.server.fault and self.server.fault(self.seen)) or Fault()
        fault = fault if fault.status else self.server.route(self.seen) or fault
        path = Path(self.translate_path(self.path))
        if fault.status:
            headers = {"Content-Type": fault.body and "text/html", "Location": fault.location}
            self._head(fault.status, len(fault.body.encode()), {k: v for k, v in headers.items() if v})
            self.wfile.write(fault.body.encode() if self.command == "GET" else b"")
        elif path.is_file():
            self._send_file(path, fault)
        elif self.command == "HEAD":
            super().do_HEAD()
        else:
            super().do_GET()

    do_HEAD = do_GET

    def _head(self, status, length, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": length, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_file(self, path, fault):
        stat = path.stat()
        start, end, status = 0, stat.st_size, 200
        headers = {
            "Accept-Ranges": "bytes",
            "Content-Type": self.guess_type(path),
            "Last-Modified": email.utils.formatdate(stat.st_mtime, usegmt=True),
            "ETag": f'"{stat.st_mtime_ns:x}-{stat.st_size:x}"',
        }
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if self.headers.get("If-Match", headers["ETag"]) != headers["ETag"]:
            self._head(412, 0)
            return
        same = self.headers.get("If-Range", headers["ETag"]) in (headers["ETag"], headers["Last-Modified"])
        if wanted and any(wanted.groups()) and same and not fault.ignore_range:
            first, last = wanted.groups()
            start = int(first) if first else max(0, end - int(last))
            end = min(end, int(last) + 1) if first and last else end
            if start >= end:
                self._head(416, 0, {"Content-Range": f"bytes */{stat.st_size}"})
                return
            status, headers["Content-Range"] = 206, f"bytes {start}-{end - 1}/{stat.st_size}"
        self._head(status, end - start, headers)
        if fault.cut_after is not None:
            end, self.close_connection = min(end, start + fault.cut_after), True
        with path.open("rb") as file:
            file.seek(start)
            while self.command == "GET" and (chunk := file.read(min(CHUNK, end - file.tell()))):
                if fault.corrupt and not self.seen.sent:
                    chunk = bytes([chunk[0] ^ 0xFF]) + chunk[1:]
                if self.server.bandwidth:
                    self.server.bandwidth.take(len(chunk))
                self.seen.sent += len(chunk)
                self.wfile.write(chunk)
