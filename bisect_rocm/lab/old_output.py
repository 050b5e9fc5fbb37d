"""Keep a build from resting on output that came with the user's folder. Only a stack's copy is changed."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from bisect_rocm.reproducer.snapshot import SOURCE_SUFFIXES, is_code, text_of
from bisect_rocm.store.files import remove_folder

# These hold the paths of the user's own folder, so a build that read them would even write there.
_CMAKE_STATE = ("CMakeCache.txt", "CMakeFiles", "Makefile", "build.ninja")
_COMPILED = (b"\x7fELF", b"!<arch>\n", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB", b"BC\xc0\xde")
_SOURCES = (*SOURCE_SUFFIXES, ".c", ".cl", ".f", ".f90", ".s")
_OBJECTS = (".o", ".obj")
_BOOKKEEPING = re.compile(r"\.log$|/\.ninja_\w+$|/__pycache__/")
_COMPILER = re.compile(r"(^|/)(hipcc|(amd)?(clang|flang)[^/]*)$")
_TEST_FOR_FILE = re.compile(
    r"""(?:(?:\[|\btest)\s+(?:!\s+)?-[defrsx]\s+|\b(?:exists|isfile|isdir|Path)\(\s*)["']?([\w./+-]+)"""
)
_COMPLAINT = re.compile(r"(?i)no such file|not found|no rule|cannot (find|open|stat)|unable to find|missing")
_UP_TO_DATE = re.compile(r"make(?:\[\d+\])?: [`'](.+)' is up to date")
_EDGE = 1 << 20


def drop_build_records(work: Path) -> list[str]:
    """Remove what CMake and Ninja remember of builds elsewhere, and list the caches of CMake among it."""
    caches = []
    for folder, _, names in os.walk(work):
        if ".ninja_log" in names:
            os.unlink(f"{folder}/.ninja_log")  # Ninja makes again whatever its log lacks
        if "CMakeCache.txt" in names:
            caches.append(os.path.relpath(f"{folder}/CMakeCache.txt", work))
            for path in (Path(folder, name) for name in _CMAKE_STATE):
                if path.is_dir():
                    remove_folder(path)
                elif path.name == "CMakeCache.txt" or (path.is_file() and "CMAKE" in text_of(path)[:100]):
                    path.unlink()
    return sorted(caches)


def did_nothing(written: Collection[str], loaded: Collection[str]) -> bool:
    """Say whether a build that wrote these files, and used these of the tree, made nothing."""
    return all(map(_BOOKKEEPING.search, written)) and not any(map(_COMPILER.search, loaded))


class OldOutput:
    """The files of the reproducer that a build left alone, though they look like its output.

    They are set aside for another build. Those that it misses, or does not make, were input after all.
    """

    def __init__(
        self, folder: Path, untouched: Collection[str], build: str, log: Path, *, idle: bool
    ) -> None:
        """Find them in a stack's folder, after a build with this log. `idle` means that it made nothing."""
        self._folder, self._aside = folder, folder / "aside"
        tested = set(self._tested_for(untouched, build))
        sources = {_stem(path) for path in untouched if path.lower().endswith(_SOURCES)}
        self.compiled = set(filter(self._is_compiled, untouched))
        self.paths = {
            path
            for path in self.compiled
            if idle or path in tested or _stem(path) in sources or path.endswith(_OBJECTS)
        }
        up_to_date = tuple(f"/{posixpath.normpath(name)}" for name in _UP_TO_DATE.findall(_end_of(log)))
        self.paths |= {path for path in untouched if path.endswith(up_to_date)}
        # A folder of nothing but code holds no output, so its build must work somewhere else.
        self.may_exist = bool(self.paths or tested & set(untouched)) or not all(
            is_code(folder / path) for path in untouched
        )
        if idle:
            # A folder goes whole, since the test is for the folder. One with sources is no output.
            code = [path for path in untouched if is_code(folder / path)] if tested else []
            self.paths |= {
                path
                for path in tested
                if any(_holds(path, file) for file in untouched) and not any(_holds(path, c) for c in code)
            }
        below = tuple(f"{path}/" for path in tested & self.paths)
        self.paths = {path for path in self.paths if not path.startswith(below)}

    def set_aside(self) -> None:
        for path in self.paths:
            (self._aside / path).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / path).rename(self._aside / path)

    def missed_in(self, log: Path) -> set[str]:
        """Pick those that a failed build's log says are missing."""
        lines = _end_of(log).splitlines()
        words = {word for line in filter(_COMPLAINT.search, lines) for word in re.findall(r"[\w.+-]+", line)}
        return {path for path in self.paths if {posixpath.basename(path), f"-l{_stem(path)}"} & words}

    def put_back(self, paths: Collection[str]) -> None:
        """Return these to their places, unless the build has made them anew."""
        for path in paths:
            with suppress(PermissionError):  # below a folder that a container's user made in its place
                _merge(self._aside / path, self._folder / path)
        self.paths = self.paths - set(paths)

    def _is_compiled(self, path: str) -> bool:
        file = self._folder / path
        if file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as opened:
            return opened.read(32).startswith(_COMPILED)

    def _tested_for(self, untouched: Collection[str], build: str) -> Iterator[str]:
        """List the paths whose existence the build command tests, or a script that it names."""
        named = {posixpath.normpath(f"work/{word}") for word in re.findall(r"[\w./+-]+", build)}
        scripts = [text_of(self._folder / p) for p in named if p in untouched and is_code(self._folder / p)]
        for name in _TEST_FOR_FILE.findall("\n".join((build, *scripts))):
            if (path := posixpath.normpath(f"work/{name}")).startswith("work/"):
                yield path


def _end_of(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _EDGE))
        return file.read().decode(errors="replace")


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0].removeprefix("lib")


def _holds(top: str, path: str) -> bool:
    return path == top or path.startswith(f"{top}/")


def _merge(source: Path, destination: Path) -> None:
    if not os.path.lexists(destination):
        destination.parent.mkdir(parents=True, exist_ok=True)
        source.rename(destination)
    elif all(path.is_dir() and not path.is_symlink() for path in (source, destination)):
        for name in os.listdir(source):
            _merge(source / name, destination / name)
