"""A container's process 1, which runs the commands."""

import os
import time

import pytest

from bisect_rocm.demo import Link
from bisect_rocm.net.http import Http
from bisect_rocm.progress import Progress
from bisect_rocm.runners.docker import DockerRunner
from bisect_rocm.runners.runner import Access, Place
from bisect_rocm.store.store import Store

# script, exit code (None for a timeout), output
COMMANDS = [
    ("echo out; echo err >&2; cat; exit 3", 3, "out\nerr\n"),
    ("python3 -c 'import signal; print(signal.getsignal(2).__name__)'", 0, "default_int_handler\n"),
    ("ls /proc/self/fd", 0, "0\n1\n2\n3\n"),
    ("setsid sleep 900 &", 0, ""),
    ("kill -ABRT $$", 134, ""),
    ("kill 0", 143, ""),
    ("kill -INT 0", 130, ""),
    ("kill -9 -1; kill -9 $$", 137, ""),
    ("echo stuck; sleep 900", None, "stuck\n"),
    ("! grep -qs '90[0]' /proc/[0-9]*/cmdline", 0, ""),
]


@pytest.mark.parametrize(("shell", "user"), [("dash", ""), ("bash", "1234")])
def test_commands_end_as_they_would_alone_and_the_container_ends_with_the_hunt(
    engine, push_image, tmp_path, shell, user
):
    image = push_image("team/keeper", shell, files={"/usr/bin/sh": Link(shell)}, user=user)
    runner = DockerRunner(Access(hunt="keeper"), Store(tmp_path / "cache"), Http(), Progress())
    tmp_path.chmod(0o777)
    session = runner.open(Place(base=runner.images.pull(image), tree=None, folder=tmp_path, shared=tmp_path))
    for number, (script, code, output) in enumerate(COMMANDS):
        (tmp_path / "command.sh").write_text(script)
        log = tmp_path / f"{number}.log"
        ended = session.execute(f"{session.folder}/command.sh", log, 2 if code is None else 60)
        assert (ended.code, log.read_text()) == (code, output), script

    # What the kernel does when a hunt is killed just after it gave a command.
    (tmp_path / "command.sh").write_text("sleep 900")
    until = int(time.time()) + 60
    removed = engine.client.events(until=until, filters={"container": session.id, "event": "destroy"})
    os.write(session.commands, f"{session.folder}/command.sh\n".encode())
    os.close(session.commands)
    os.close(session.alive)
    assert next(removed)
