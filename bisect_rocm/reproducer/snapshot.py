"""Which files make up a reproducer, and the copy of them that later edits can't change."""

from __future__ import annotations

import codecs
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.journal import NAME as JOURNAL
from bisect_rocm.options import Options, file_and_tests
from bisect_rocm.quantities import show_size
from bisect_rocm.reproducer.pytest_files import (
    config_in,
    folders_down_to,
    holds_idle_tests,
    read_along,
    root_of,
)

# Every stack gets a copy, so data sets and models belong behind --mount.
SIZE_LIMIT = 2 * 10**9
# A neighbour that a script merely names, and that is larger than this, is left out.
_NEIGHBOUR_LIMIT = 100 * 10**6
_READ_LIMIT = 4 * 10**6

SOURCE_SUFFIXES = (".hip", ".cpp", ".cu", ".cc", ".cxx")
# vLLM imports torch, so it comes first.
FRAMEWORKS = ("vllm", "torch", "tensorflow", "jax")
_CODE = (".py", ".sh", ".bash", ".c", ".h", ".hpp", ".cuh", ".cmake", *SOURCE_SUFFIXES)
_CLUTTER = (".git", "__pycache__")


def gather(options: Options) -> dict[str, Path]:
    """Return the files of the reproducer, by their paths in the working folder."""
    if not options.reproducer and not (options.cmd or "").strip():
        raise UsageError(
            "Name a reproducer, as in `bisect-rocm run repro.py --good 3.5.1 --bad 3.10`, "
            "or give a command with --cmd."
        )
    path, commands = path_of(options), " ".join(filter(None, commands_of(options)))
    if not options.reproducer:
        files = _named_in([commands], Path.cwd(), Path.cwd().iterdir())
    elif root := pytest_root(options):
        files = _for_pytest(path.resolve(), root, commands)
    elif path.is_dir():
        if not options.cmd:
            raise UsageError(
                f"{path} is a folder. Say what to run in it with --cmd, such as --cmd ./test.sh."
            )
        files = dict(_walk(path, path))
    elif path.is_file():
        folder = path.resolve().parent
        files = _named_in([text_of(path), commands], folder, folder.iterdir()) | {path.name: path.resolve()}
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


def path_of(options: Options) -> Path:
    return Path(file_and_tests(options.reproducer or "")[0])


def pytest_root(options: Options) -> Path | None:
    """Give the folder that pytest starts in, or None if the reproducer is run in another way."""
    path, tests = path_of(options), file_and_tests(options.reproducer or "")[1]
    if tests and options.cmd:
        raise UsageError("--cmd says what to run, so the node id would be ignored. Leave one of them out.")
    if options.cmd or path.suffix != ".py" or not path.is_file():
        return None
    return root_of(path.resolve()) if tests or holds_idle_tests(path.name, text_of(path)) else None


def _for_pytest(file: Path, root: Path, commands: str) -> dict[str, Path]:
    code, config = [*read_along(file, root), file], config_in(root)
    # `testpaths` would bring in every other test, and their imports would decide the framework.
    settings = re.sub(r"(?m)^testpaths.*", "", config[1]) if config else ""
    near = [path for folder in folders_down_to(file, root) for path in folder.iterdir()]
    # In a framework's own checkout, its unbuilt source would hide the stack's build of it.
    near = [path for path in near if path.parent != root or path.name not in FRAMEWORKS]
    files = _named_in([*map(text_of, code), commands, settings], root, near)
    own = [*code, root / config[0]] if config else code
    return files | {str(each.relative_to(root)): each.resolve() for each in own}


def _named_in(texts: list[str], root: Path, near: Iterable[Path]) -> dict[str, Path]:
    """Pick the paths that these texts name, and those that they name in turn. The rest may be a home."""
    files: dict[str, Path] = {}
    waiting = list(filter(os.path.exists, near))
    while texts:
        text = texts.pop()
        words = set(re.findall(r"\w+", text))
        for path in list(waiting):
            name = path.name
            module = name.partition(".")[0] in words and path.suffix in (".py", ".so")
            named = name in text and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", text)
            if module or named or (name == "Makefile" and "make" in words):
                waiting.remove(path)
                found = _neighbour(str(path.relative_to(root)), path.resolve())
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
