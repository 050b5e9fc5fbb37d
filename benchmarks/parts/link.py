"""A slow link in front of servers on loopback, which counts all that they send."""

import socket
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial
from socketserver import BaseRequestHandler

from tests.rig.server import Bandwidth, LoopbackServer

_PIECE = 65536


class Link:
    """Every connection to every server behind it shares the one rate."""

    def __init__(self):
        self._lock = threading.Lock()
        self.restart(None)

    def restart(self, bits_per_second):
        """Counts from nothing again, at this rate. None is as fast as the machine."""
        self.bytes = Counter()  # by the server's name
        self._bandwidth = bits_per_second and Bandwidth(bits_per_second / 8)

    @contextmanager
    def to(self, port, name):
        """Yields the HOST:PORT at which the server on this port is reached through the link."""
        carry = partial(self._carry, name)

        class Relay(BaseRequestHandler):
            def handle(self):
                with socket.create_connection(("127.0.0.1", port)) as server:
                    self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=_copy, args=(self.request, server, len), daemon=True).start()
                    _copy(server, self.request, carry)

        with LoopbackServer(Relay) as relay:
            yield relay.url.removeprefix("http://")

    def _carry(self, name, piece):
        if bandwidth := self._bandwidth:
            bandwidth.take(len(piece))
        with self._lock:
            self.bytes[name] += len(piece)


def _copy(source, destination, carry):
    with suppress(OSError):
        while piece := source.recv(_PIECE):
            carry(piece)
            destination.sendall(piece)
    with suppress(OSError):
        destination.shutdown(socket.SHUT_WR)
