"""Let runs open windows on the user's desktop, under X11 or Wayland."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from bisect_rocm.options.validate import Mount

X11_SOCKETS = "/tmp/.X11-unix"
_COOKIES, _WAYLAND = "/bisect-rocm/xauthority", "/bisect-rocm/wayland"
# The address family of a cookie that holds for every host name. A container's is not the machine's.
_ANY_HOST = b"\xff\xff"


@dataclass(frozen=True)
class Desktop:
    """What a run needs in order to reach the display. The default reaches none."""

    host_env: Mapping[str, str] = field(default_factory=dict)
    container_env: Mapping[str, str] = field(default_factory=dict)
    mounts: tuple[Mount, ...] = ()


def users_desktop(scratch: Path) -> Desktop:
    """Find the display of this shell. It is never stored, so a hunt may be resumed in another session."""
    host_env, env, mounts = {}, {}, []
    if display := re.fullmatch(r".*:(\d+)(?:\.\d+)?", os.environ.get("DISPLAY", "")):
        env["DISPLAY"] = display[0]
        if os.path.exists(socket := f"{X11_SOCKETS}/X{display[1]}"):
            mounts.append(Mount(Path(socket), socket, writable=True))
        authority = os.path.abspath(os.environ.get("XAUTHORITY") or os.path.expanduser("~/.Xauthority"))
        if os.access(authority, os.R_OK):
            copy = scratch / "xauthority"
            copy.write_bytes(b"".join(_cookies(Path(authority).read_bytes(), display[1].encode())))
            copy.chmod(0o644)  # the image's user may be anyone; the scratch folder keeps other users out
            mounts.append(Mount(copy, _COOKIES))
            host_env["XAUTHORITY"], env["XAUTHORITY"] = authority, _COOKIES  # a run has a home of its own
    wayland = Path(os.environ.get("XDG_RUNTIME_DIR", "/"), os.environ.get("WAYLAND_DISPLAY", ""))
    if wayland.is_socket():
        mounts.append(Mount(wayland, _WAYLAND, writable=True))
        env |= {"WAYLAND_DISPLAY": _WAYLAND, "XDG_RUNTIME_DIR": "/tmp"}
    return Desktop(host_env, env, tuple(mounts))


def _cookies(authority: bytes, display: bytes) -> Iterator[bytes]:
    """Give the entries for one display. Each is a family, then an address, a number, a name and data."""
    file = BytesIO(authority)
    with suppress(struct.error):  # the file is cut short
        while file.read(2):
            fields = [file.read(*struct.unpack(">H", file.read(2))) for _ in range(4)]
            if fields[1] in (display, b""):
                yield _ANY_HOST + b"".join(struct.pack(">H", len(each)) + each for each in fields)
