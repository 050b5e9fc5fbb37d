"""Which files make up a reproducer, and the copy of them that later edits can't change."""

from __future__ import annotations

import codecs
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.journal import NAME as JOURNAL
from bisect_rocm.options import Options
from bisect_rocm.quantities import show_size

# Every stack gets a copy, so data sets and models belong behind --mount.
SIZE_LIMIT = 2 * 10**9
# A neighbour that a script merely names, and that is larger than this, is left out.
_NEIGHBOUR_LIMIT = 100 * 10**6
_READ_LIMIT = 4 * 10**6

SOURCE_SUFFIXES = (".hip", ".cpp", ".cu", ".cc", ".cxx")
_CODE = (".py", ".sh", ".bash", ".c", ".h", ".hpp", ".cuh", ".cmake", *SOURCE_SUFFIXES)
_CLUTTER = (".git", "__pycache__")


def gather(options: Options) -> dict[str, Path]:
    """Return the files of the reproducer, by their paths in the working folder."""
    if not options.reproducer:
        raise UsageError("Name a reproducer: `bisect-rocm run repro.py --good 3.5.1 --bad 3.10`.")
    path = Path(options.reproducer)
    if path.is_dir():
        if not options.cmd:
            raise UsageError(
                f"{path} is a folder. Say what to run in it with --cmd, such as --cmd ./test.sh."
            )
        files = dict(_walk(path, path))
    elif path.is_file():
        files = _with_neighbours(path, " ".join(filter(None, commands_of(options))))
    else:
        raise UsageError(f"The reproducer {path} does not exist. Name a script, a source file or a folder.")
    if _size(files) > SIZE_LIMIT:
        raise UsageError(
            f"The reproducer holds {show_size(_size(files))}, over the limit of {show_size(SIZE_LIMIT)}. "
            "Keep data and models outside it, and pass them with --mount."
        )
    for file in files.values():
        if not file.is_symlink() and not os.access(file, os.R_OK):
            raise UsageError(f"{file} can't be read. Mend its permissions, or move it away.")
    return files


def keep_copy(files: dict[str, Path], folder: Path) -> None:
    """Copy the files, mending what Windows editors do to scripts and a download to the run bit."""
    folder.mkdir(parents=True)
    for name, source in files.items():
        copy = folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            copy.symlink_to(os.readlink(source))
            continue
        if source.is_dir():
            copy.mkdir(exist_ok=True)
            continue
        if is_code(source) and source.stat().st_size < _READ_LIMIT:
            copy.write_bytes(_as_unix(source.read_bytes()))
        else:
            shutil.copyfile(source, copy)
        runnable = os.access(source, os.X_OK) or _head(copy).startswith((b"#!", b"\x7fELF"))
        copy.chmod(0o755 if runnable or copy.suffix == ".sh" else 0o644)
        # make compares times, so those of the copies must keep their order.
        os.utime(copy, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
        with copy.open("rb") as file:
            os.fsync(file.fileno())


def commands_of(options: Options) -> tuple[str | None, ...]:
    return (options.cmd, options.build, options.setup, *options.args)


def _with_neighbours(script: Path, commands: str) -> dict[str, Path]:
    """The script and whatever beside it is named by it, or by what it names. Its folder may be a home."""
    folder = script.resolve().parent
    files = {script.name: script.resolve()}
    waiting = {p.name: p for p in folder.iterdir() if p.name != script.name and os.path.exists(p)}
    texts = [text_of(script) + "\n" + commands]
    while texts:
        text = texts.pop()
        words = set(re.findall(r"\w+", text))
        for name, path in list(waiting.items()):
            module = name.partition(".")[0] in words and path.suffix in (".py", ".so")
            named = name in text and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", text)
            if module or named or (name == "Makefile" and "make" in words):
                del waiting[name]
                found = _neighbour(name, path.resolve())
                files.update(found)
                texts += [text_of(file) for file in found.values() if is_code(file)]
    return files


def _neighbour(name: str, path: Path) -> dict[str, Path]:
    if not path.is_dir():
        return {name: path} if path.is_file() and path.stat().st_size <= _NEIGHBOUR_LIMIT else {}
    found, size = {}, 0
    for relative, file in _walk(path, path) if _belongs(path) else ():
        found[f"{name}/{relative}"] = file
        size += file.lstat().st_size
        if size > _NEIGHBOUR_LIMIT:
            return {}
    return found


def _walk(folder: Path, root: Path) -> Iterator[tuple[str, Path]]:
    """List files, empty folders and the links that stay inside; a link that leaves stands for its file."""
    for path in sorted(folder.iterdir()):
        name = str(path.relative_to(root))
        if path.is_symlink():
            inside = Path(os.path.realpath(path)).is_relative_to(root.resolve())
            relative = inside and not os.path.isabs(os.readlink(path))
            yield name, path.resolve() if not relative and path.is_file() else path
        elif path.is_file() or (path.is_dir() and not any(path.iterdir())):
            yield name, path
        elif path.is_dir() and _belongs(path):
            yield from _walk(path, root)


def _belongs(folder: Path) -> bool:
    """Say whether a folder is part of a reproducer. Hunts, caches and virtual environments are not."""
    marks = (JOURNAL, "pyvenv.cfg", "bisect-rocm.store")
    return folder.name not in _CLUTTER and not any(os.path.exists(folder / mark) for mark in marks)


def _size(files: dict[str, Path]) -> int:
    return sum(file.lstat().st_size for file in files.values())


def _head(path: Path, length: int = 16) -> bytes:
    with path.open("rb") as file:
        return file.read(length)


def is_code(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    named = path.suffix in _CODE or path.name in ("Makefile", "CMakeLists.txt")
    return named or _as_unix(_head(path)).startswith(b"#!")


def _as_unix(data: bytes) -> bytes:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    # A self-extracting script holds binary data, whose line ends are not ours to change.
    return data if b"\0" in data else data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def text_of(path: Path) -> str:
    return _as_unix(_head(path, _READ_LIMIT)).decode(errors="replace")
