"""A zip of a hunt that is safe to post and that GitHub accepts."""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.journal import NAME, REPRODUCER, Journal
from bisect_rocm.journal.records import Run
from bisect_rocm.quantities import show_size
from bisect_rocm.report.hunt_files import inside, names_under, read_ends
from bisect_rocm.report.redact import Redactor
from bisect_rocm.report.view import ReportView
from bisect_rocm.report.write import render, replacing

# GitHub takes 25 MB. The last 1 MB is for LEFT-OUT.txt, at most 1,000 lines of 500 bytes.
LIMIT = 24_000_000
# Bytes kept of one file. Redaction takes up to a second a megabyte, so all the other runs share _OTHER_RUNS.
_REPRODUCER_FILE = 5_000_000
_SHOWN_RUN = 1_000_000
_OTHER_RUNS = 16_000_000
_MOST_FILES = 2000  # of the reproducer, and of one run's artifacts


def write_bundle(journal: Journal) -> Path:
    """Write report.zip, what matters most first. LEFT-OUT.txt names what did not fit or was not safe."""
    redactor = Redactor(journal)
    view = ReportView(journal, redactor)
    records = "".join(json.dumps(asdict(record)) + "\n" for record in view.journal.records)
    path = journal.folder / "report.zip"
    with replacing(path) as file, ZipFile(file, "w") as archive:
        bundle = _Bundle(archive, journal.folder, redactor)
        for name, text in {**render(view), NAME: records}.items():
            if not bundle.add(name, text.encode()):
                raise UsageError(
                    f"{name} is too large for a zip that GitHub accepts. Attach report.md instead."
                )
        shown = {each.run.number: each.run for each in view.witnesses}
        others = [run for run in journal.all(Run) if run.number not in shown]
        for run in shown.values():
            bundle.add_text(run.log, _SHOWN_RUN)
        bundle.add_reproducer()
        for run in shown.values():
            bundle.add_artifacts(run, _SHOWN_RUN)
        share = max(4000, min(_SHOWN_RUN, _OTHER_RUNS // (2 * len(others) + 1)))
        for run in others:
            bundle.add_text(run.log, share)
        for run in others:
            bundle.add_artifacts(run, share)
        if bundle.left_out:
            archive.writestr("LEFT-OUT.txt", "".join(bundle.notes()), ZIP_DEFLATED)
    return path


class _Bundle:
    def __init__(self, archive: ZipFile, folder: Path, redactor: Redactor) -> None:
        self.archive, self.folder, self.redactor = archive, folder, redactor
        self.room = LIMIT
        self.left_out: dict[str, str] = {}

    def add(self, name: str, content: bytes, executable: bool = False) -> bool:
        if name in self.archive.NameToInfo:
            return True
        # A member has two headers, of 30 and 46 bytes, each with its name.
        size = len(zlib.compress(content)) + 2 * len(name.encode()) + 76 if self.room > 0 else 1
        if size > self.room:
            self.left_out[name] = "no room"
            return False
        self.room -= size
        member = ZipInfo(name, time.gmtime()[:6])
        member.external_attr = (0o100755 if executable else 0o100644) << 16
        self.archive.writestr(member, content, ZIP_DEFLATED)
        return True

    def add_text(self, name: str, limit: int, *, strict: bool = False) -> int:
        """Add a file's ends, and return how much was read. With `strict`, a NUL means that it is not text."""
        if not name or os.path.isabs(name) or ".." in name.split("/"):
            return 0
        text = read_ends(self.folder, name, limit)
        if text is None:
            self.left_out[name] = "missing, or a link that leads out of the hunt's folder"
        elif strict and ("\0" in text or text.count("\ufffd") * 20 > len(text)):
            self.left_out[name] = "not text"
        else:
            self.add(self.redactor.text(name) if strict else name, self.redactor.text(text).encode())
        return len(text or "")

    def add_artifacts(self, run: Run, limit: int) -> None:
        for name in islice(names_under(self.folder, run.artifacts), _MOST_FILES):
            if limit < 1000:
                self.left_out[name] = "no room"
            else:
                limit -= min(self.add_text(name, limit, strict=True), limit // 2)

    def add_reproducer(self) -> None:
        """Add the reproducer's files, each whole or not at all, since half of a program is of no use."""
        unread = 4 * _REPRODUCER_FILE
        for number, name in enumerate(names_under(self.folder, REPRODUCER)):
            if number == _MOST_FILES:
                self.left_out[name] = "no room for this file or those after it"
                return
            self.left_out[name] = "unreadable, or a link that leads out of the hunt's folder"
            with suppress(OSError):
                if path := inside(self.folder, name):
                    status = path.stat()
                    if status.st_size > min(unread, _REPRODUCER_FILE):
                        self.left_out[name] = f"too large ({show_size(status.st_size)})"
                        continue
                    unread -= status.st_size
                    content = self._safe(path.read_bytes())
                    if content is None:
                        self.left_out[name] = "not text, and it holds a secret, a name or a private path"
                        continue
                    del self.left_out[name]
                    self.add(self.redactor.text(name), content, bool(status.st_mode & 0o100))

    def notes(self) -> Iterator[str]:
        for name, reason in islice(self.left_out.items(), 1000):
            yield f"{self.redactor.text(name)[-100:]}: {reason}\n"
        if len(self.left_out) > 1000:
            yield f"and {len(self.left_out) - 1000} more\n"

    def _safe(self, content: bytes) -> bytes | None:
        """The very bytes if nothing in them is private. A binary can't be edited, so it is all or nothing."""
        text = content.decode(errors="replace")
        if not self.redactor.finds_any(text.replace("\0", "\n")):
            return content
        return None if "\0" in text else self.redactor.text(text).encode()
