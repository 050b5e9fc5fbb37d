"""Read the files of a hunt's folder: never much of one, and never one outside it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bisect_rocm.journal.journal import REPRODUCER, Journal
from bisect_rocm.quantities import show_size

_SHOWN_FILES = 12
_SHOWN_SIZE = 40_000
_SOURCES = (
    ".py",
    ".sh",
    ".hip",
    ".cpp",
    ".cu",
    ".c",
    ".cc",
    ".h",
    ".hpp",
    ".cl",
    "Makefile",
    "CMakeLists.txt",
)


def inside(folder: Path, name: str) -> Path | None:
    """The regular file of this name. A run may leave a link or a pipe, and a journal may come from anyone."""
    try:
        path = (folder / name).resolve()
        return path if path.is_relative_to(folder.resolve()) and path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def names_under(folder: Path, name: str) -> Iterator[str]:
    """The files below `name`, relative to `folder`, the shallowest first. Hidden ones often hold logins."""
    if not name or os.path.isabs(name) or ".." in name.split("/") or "\0" in name:
        return
    for parent, folders, files in os.walk(folder / name):
        folders[:] = sorted(each for each in folders if not each.startswith((".", "__pycache__")))
        for file in sorted(files):
            if not file.startswith("."):
                yield os.path.relpath(os.path.join(parent, file), folder)


def read_ends(folder: Path, name: str, limit: int) -> str | None:
    """Read about `limit` bytes, a quarter from the start and the rest from the end; None if unreadable."""
    path = inside(folder, name)
    if not path:
        return None
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= limit:
                return file.read(limit).decode(errors="replace")
            head = file.read(limit // 4)
            file.seek(size - limit * 3 // 4)
            tail = file.read(limit * 3 // 4)
    except OSError:
        return None
    # Whole lines only, or else whole words, since half of a secret can't be recognised.
    head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1 or head.rfind(b" ") + 1]
    cuts = [at for mark in (b"\n", b"\r", b" ") if (at := tail.find(mark, 0, -1)) >= 0]
    tail = tail[cuts[0] + 1 :] if cuts else b""
    gap = f"[... {show_size(size - len(head) - len(tail))} left out ...]\n"
    return head.decode(errors="replace") + gap + tail.decode(errors="replace")


def reproducer_texts(journal: Journal) -> dict[str, str]:
    """Return the files to show, by name: the reproducer itself, then the source files beside it."""
    folder, reproducer = journal.folder, journal.began.reproducer
    main = f"{REPRODUCER}/{reproducer.name.partition('::')[0]}"  # a pytest node id begins with its file
    names = [name for name in islice(names_under(folder, REPRODUCER), 1000) if name.endswith(_SOURCES)]
    texts: dict[str, str] = {}
    for name in dict.fromkeys((main, *names)):
        # A script's folder may hold much that it does not use.
        used = (
            name == main or reproducer.kind == "folder" or any(Path(name).stem in t for t in texts.values())
        )
        text = read_ends(folder, name, _SHOWN_SIZE) if used and len(texts) < _SHOWN_FILES else None
        if text and "\0" not in text:
            texts[name] = text
    return texts
