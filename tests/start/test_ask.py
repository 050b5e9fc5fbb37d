"""--ask takes each verdict from the terminal."""

import os
import re
import socket
import struct
from types import SimpleNamespace

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.hunt.run_hunt import resume_hunt
from bisect_rocm.progress import Progress
from bisect_rocm.runners.desktop import Desktop, users_desktop


def test_answers_are_trusted_and_outlast_an_interruption(installs, monkeypatch, capsys):
    typed, asked = [b"what\n", b"repeat\n", b"G\n", b"bad\n", b""], []

    def person():
        asked.append(int(re.search(r"Was 5\.(\d)\.0 good.*\] $", capsys.readouterr().err)[1]))
        return typed.pop(0) if typed else "gggggsbb"[asked[-1]].encode()

    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=SimpleNamespace(readline=person)))
    monkeypatch.setattr(os, "isatty", lambda descriptor: descriptor == 0)
    with pytest.raises(KeyboardInterrupt):
        # It exits with an error everywhere, as a program may when its window is closed.
        installs("exit 1", ask=True, deterministic=False)
    assert asked[:4] == [0, 0, 0, 7]
    with monkeypatch.context() as without_terminal, pytest.raises(UsageError, match="terminal"):
        without_terminal.setattr(os, "isatty", lambda _: False)
        resume_hunt(installs.hunt.out, Progress())
    asked.clear()
    finding = resume_hunt(installs.hunt.out, Progress()).concluded.finding
    assert finding.suspects == ("5.5.0", "5.6.0")
    assert len(asked) == len(set(asked) - {0, 7}) <= 4


def entry(family, *fields):
    return struct.pack(">H", family) + b"".join(struct.pack(">H", len(each)) + each for each in fields)


def test_what_a_run_gets_of_the_desktop(tmp_path, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    assert users_desktop(tmp_path) == Desktop()
    own, other = (
        (b"pc", b"987", b"MIT-MAGIC-COOKIE-1", b"own"),
        (b"pc", b"5", b"MIT-MAGIC-COOKIE-1", b"other"),
    )
    (tmp_path / ".Xauthority").write_bytes(entry(256, *other) + entry(256, *own) + b"\1\0\0")
    for name, value in {
        "HOME": tmp_path,
        "XDG_RUNTIME_DIR": tmp_path,
        "DISPLAY": ":987.0",
        "WAYLAND_DISPLAY": "w",
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as compositor:
        compositor.bind("w")
    desktop = users_desktop(tmp_path)
    mounted, env = {mount.destination: mount.source for mount in desktop.mounts}, desktop.container_env
    assert desktop.host_env == {"XAUTHORITY": str(tmp_path / ".Xauthority")}
    assert mounted[env["XAUTHORITY"]].read_bytes() == entry(0xFFFF, *own)
    assert (env["DISPLAY"], mounted[env["WAYLAND_DISPLAY"]]) == (":987.0", tmp_path / "w")
