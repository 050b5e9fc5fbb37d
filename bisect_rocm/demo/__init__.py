"""Stand-in ROCm releases, for the demo, the tests and the benchmarks."""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from bisect_rocm.demo.file_kinds import Library, Link, Program, Script
from bisect_rocm.demo.packages import Package, write_tree
from bisect_rocm.demo.publish import write_repository, write_single_repository, write_tarballs
from bisect_rocm.demo.standins import STORY, rocm_packages, story_packages
from bisect_rocm.journal.journal import Journal
from bisect_rocm.options import Options

__all__ = [
    "REPRODUCER",
    "STORY",
    "Library",
    "Link",
    "Package",
    "Program",
    "Script",
    "rocm_packages",
    "served_again",
    "stand_in_hunt",
    "story_packages",
    "write_repository",
    "write_single_repository",
    "write_tarballs",
    "write_tree",
]

REPRODUCER = Path(__file__).with_name("train.py")


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        """Say nothing, since the terminal belongs to the hunt's progress."""


@contextmanager
def _without_proxy(host: str) -> Iterator[None]:
    before = os.environ.get("no_proxy")
    os.environ["no_proxy"] = host
    try:
        yield
    finally:
        if before is None:
            del os.environ["no_proxy"]
        else:
            os.environ["no_proxy"] = before


@contextmanager
def stand_in_hunt(folder: Path) -> Iterator[Options]:
    """Build the story's releases in `folder`, serve them on loopback, and yield the hunt's options."""
    repository = write_repository(folder / "apt", {version: story_packages(version) for version in STORY})
    # In a folder of its own, because a hunt copies the reproducer's neighbours.
    (folder / "repro").mkdir(exist_ok=True)
    reproducer = shutil.copy(REPRODUCER, folder / "repro")
    handler = partial(_QuietHandler, directory=str(repository))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, _without_proxy("127.0.0.1"):
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Options(
                reproducer=os.path.abspath(reproducer),
                good=STORY[0],
                bad=STORY[-1],
                source="apt",
                apt_url=(f"http://127.0.0.1:{server.server_port}",),
                allow_unsigned=True,
                runner="host",
                gpu="none",
                gfx="gfx803",
            )
        finally:
            server.shutdown()


@contextmanager
def served_again(journal: Journal) -> Iterator[None]:
    """Serve the releases of a finished demo once more, since its own server ended with it."""
    with TemporaryDirectory(prefix="bisect-rocm-demo-") as folder, stand_in_hunt(Path(folder)) as options:
        old, new = journal.began.options.apt_url[0], options.apt_url[0]
        journal.relocate(replace(r, location=r.location.replace(old, new)) for r in journal.began.plan)
        yield
