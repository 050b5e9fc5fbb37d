"""--ask takes each verdict from the terminal."""

import os
import re
import socket
import struct
import subprocess
import sys

from bisect_rocm import load_report
from bisect_rocm.runners.desktop import Desktop, users_desktop


def converse(cli, words, answer):
    """Run the command with a terminal for its input. Gives its exit code, and the releases asked about."""
    ours, theirs = os.openpty()
    command, asked, said = [sys.executable, "-m", "bisect_rocm", *map(str, words)], [], b""
    with subprocess.Popen(
        command, cwd=cli.cwd, env=os.environ | cli.env, stdin=theirs, stderr=subprocess.PIPE
    ) as process:
        while piece := process.stderr.read1():
            if question := re.search(rb"Was 5\.(\d)\.0 good.*\] $", said := said + piece):
                asked.append(int(question[1]))
                os.write(ours, answer(asked).encode())
                said = b""
    os.close(ours)
    os.close(theirs)
    return process.returncode, asked


def test_answers_are_trusted_and_outlast_an_interruption(cli, installs):
    # It exits with an error everywhere, as a program may when its window is closed.
    start = ["run", installs.script("exit 1"), "--good", "5.0", "--bad", "5.7", "--ask", "--no-components"]
    typed = ["what\n", "repeat\n", "G\n", "bad\n", "\x04"]
    code, asked = converse(cli, [*start, *installs.flags], lambda asked: typed[len(asked) - 1])
    assert (code, asked[:4]) == (130, [0, 0, 0, 7])
    refused = cli("resume", "hunt", input="")
    assert refused.code == 2 and "terminal" in refused.stderr
    code, asked = converse(cli, ["resume", "hunt"], lambda asked: "gggggsbb"[asked[-1]] + "\n")
    assert code == 0 and len(asked) == len(set(asked) - {0, 7}) <= 4
    assert load_report(cli.cwd / "hunt")["suspects"] == ["5.5.0", "5.6.0"]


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
