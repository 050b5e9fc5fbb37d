"""Read all that one run left to compare: its log and its artifacts."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from bisect_rocm.comparison.arrays import MOST_ELEMENTS, array_lines, load_array
from bisect_rocm.comparison.printed_line import Line, parse_lines
from bisect_rocm.comparison.printed_lines import MOST_CHARACTERS, printed_lines
from bisect_rocm.errors import UsageError
from bisect_rocm.quantities import show_size

MOST_FILES = 200
# Bytes of one file that go into its checksum.
HASHED_BYTES = 256 << 20
_BLOCK = 1 << 20
# A time, a pid or a version in a file's name.
_STAMP = re.compile(r"\d+(?:\.\d+){2,}|\d[\d_:T-]{3,}\d{2}")


@dataclass(frozen=True, eq=False)
class Output:
    """The lines of one run's log, and those that stand for its files."""

    lines: tuple[Line, ...]
    # It was too large to be read whole.
    partial: bool = False

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(token for line in self.lines for token in line.tokens if isinstance(token, str))

    @cached_property
    def size(self) -> int:
        return sum(len(line.tokens) + 1 for line in self.lines)


def read_output(
    log: Path, artifacts: Path | None = None, reference: Path | None = None, named: str | None = None
) -> Output:
    """Read a run. Its arrays are measured against those in `reference`, the artifacts of a good run.

    `named` is a pattern that chooses lines by their text, and whole files by their names.
    """
    pattern = re.compile(named) if named else None
    try:
        texts, partial = printed_lines(log, pattern)
        lines = list(parse_lines(texts, "", pattern))
        room = MOST_CHARACTERS
        files, references = _files(artifacts), _files(reference)
        for name, path in islice(files.items(), MOST_FILES):
            chosen = None if not pattern or pattern.search(name) else pattern
            more, cut = _file_lines(name, path, references.get(name), chosen, room > 0)
            lines += more
            room -= sum(len(line.compared) for line in more)
            partial |= cut
    except OSError as error:
        raise UsageError(
            f"Can't read {error.filename} to compare it: {error.strerror}. Restore it, or start a new hunt."
        ) from error
    return Output(tuple(lines), partial or len(files) > MOST_FILES)


def _files(folder: Path | None) -> dict[str, Path]:
    """Name the plain files of a folder as every run does. A link could lead out of the hunt's folder."""
    files: dict[str, Path] = {}
    for path in islice(_walk(folder), MOST_FILES + 1) if folder else ():
        name = str(path.relative_to(folder or ""))
        files[name if (plain := _STAMP.sub("*", name)) in files else plain] = path
    return files


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders.sort()
        paths = (Path(parent, name) for name in sorted(names))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _file_lines(
    name: str, path: Path, reference: Path | None, chosen: re.Pattern[str] | None, has_room: bool
) -> tuple[list[Line], bool]:
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(8192)
        if b"\0" not in start and start.decode(errors="replace").count("\ufffd") <= 1:
            texts, cut = printed_lines(path, chosen) if has_room else ([], True)
            itself = Line(f"{show_size(size)} of text", ("file", "text"), file=name)
            return [*([] if chosen else [itself]), *parse_lines(texts, name, chosen)], cut
        if chosen:
            return [], False
        if (array := load_array(path)) is not None:
            against = load_array(reference) if reference else None
            return array_lines(array, against, name), array.size > MOST_ELEMENTS
        digest = hashlib.sha256(start)
        while file.tell() < HASHED_BYTES and (block := file.read(_BLOCK)):
            digest.update(block)
    checksum = digest.hexdigest()[:12]
    itself = Line(f"{show_size(size)} with checksum {checksum}", ("file", f"{size}:{checksum}"), file=name)
    return [itself], size > HASHED_BYTES
