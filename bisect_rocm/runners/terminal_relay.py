"""Connect this terminal to a command in a container."""

from __future__ import annotations

import os
import select
import socket
import termios
import tty
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from docker.errors import APIError
from docker.utils.socket import next_frame_header, read_exactly


def relay(stream: Any, is_terminal: bool, resize: Callable[[os.terminal_size], object]) -> None:
    """Copy both ways until the command ends. `stream` is what docker-py gives for an attached exec."""
    connection: socket.socket = getattr(stream, "_sock", stream)
    saved = termios.tcgetattr(0) if is_terminal else None
    watched = [0, connection.fileno()]
    size = None
    try:
        if saved:
            tty.setraw(0)
        while True:
            if is_terminal and size != os.get_terminal_size():
                size = os.get_terminal_size()
                with suppress(APIError):
                    resize(size)
            ready = select.select(watched, [], [], 0.25)[0]
            if 0 in ready:
                if typed := os.read(0, 65536):
                    connection.sendall(typed)
                else:
                    watched.remove(0)
                    connection.shutdown(socket.SHUT_WR)
            if connection.fileno() in ready and not _show(connection, is_terminal):
                return
    finally:
        if saved:
            termios.tcsetattr(0, termios.TCSADRAIN, saved)


def _show(connection: socket.socket, is_terminal: bool) -> bool:
    """Print the container's output. Without a terminal, the engine frames each piece with its stream."""
    if is_terminal:
        destination, piece = 1, connection.recv(65536)
    else:
        destination, length = next_frame_header(connection)
        piece = read_exactly(connection, length) if length > 0 else b""
    if piece:
        with open(destination, "wb", closefd=False) as out:
            out.write(piece)
    return bool(piece)
