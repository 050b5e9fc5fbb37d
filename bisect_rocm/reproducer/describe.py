"""Work out how to run a reproducer, and what it will ask for."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import Literal

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.records import Reproducer
from bisect_rocm.options import Options, file_and_tests
from bisect_rocm.reproducer.imports import imported_modules
from bisect_rocm.reproducer.pytest_files import config_in
from bisect_rocm.reproducer.snapshot import (
    FRAMEWORKS,
    SOURCE_SUFFIXES,
    commands_of,
    is_code,
    path_of,
    pytest_root,
    text_of,
)

_LINKED = {
    **{name: name for name in ("rocblas", "hipblas", "hipblaslt", "rocsparse", "hipsparse", "rocsolver")},
    **{name: name for name in ("hipsolver", "rocfft", "hipfft", "rocrand", "hiprand", "rccl")},
    "miopen": "MIOpen",
    "hsa": "hsa-runtime64",
}
_PYTHON = '"${BISECT_ROCM_PYTHON:-python3}"'

Kind = Literal["python", "shell", "executable", "source", "folder"]


def describe_reproducer(options: Options, files: dict[str, Path]) -> Reproducer:
    path, root = path_of(options), pytest_root(options)
    main = str(path.resolve().relative_to(root)) if root else path.name
    name = main + file_and_tests(options.reproducer or "")[1] if options.reproducer else program_of(options)
    texts = {each: text_of(file) for each, file in files.items() if is_code(file) or each == main}
    commands = " ".join(filter(None, commands_of(options)))
    kind: Kind
    if root:
        kind, command, build = "python", _pytest_command(root, name), options.build
    else:
        kind, command, build = _recipe(path, texts.get(main, ""), options)
    everything = "\n".join((*texts.values(), commands, build or ""))
    # A project's folder often has Python bindings for a framework that its test never touches.
    in_use = texts if kind != "folder" or re.search(r"python|pytest|torchrun|\.(py|sh)\b", command) else {}
    command = " ".join((command, *map(shlex.quote, options.args)))
    started = "\n".join((options.setup or "", build or "", command))
    imported = imported_modules(started, in_use, None if kind == "folder" else main)
    return Reproducer(
        name=name,
        kind=kind,
        framework=next((each for each in FRAMEWORKS if each in imported), None),
        command=command,
        build=build,
        mentions=_mentions(everything),
    )


def compiles(reproducer: Reproducer) -> bool:
    """Say whether a reproducer may need ROCm's compiler and headers."""
    named = (
        name for name in reproducer.mentions if re.search(r"^hip(cc|config|ify)|(hip|roc).*\.h(pp)?$", name)
    )
    return bool(reproducer.build or any(named) or re.search(r"\b(c?make|ninja)\b", reproducer.command))


def program_of(options: Options) -> str:
    """Name a bare command after its program. Its variables and arguments may hold secrets."""
    program = re.match(r"""(?:\s*\w+=(?:"[^"]*"|'[^']*'|[^\s"'])*)*\s*([\w./+-]*)""", options.cmd or "")
    return (Path(program[1]).name if program else "") or "the command"


def _pytest_command(root: Path, node: str) -> str:
    # pytest must not look above the working folder. What it captures is lost in a crash, hence -s.
    config = (config_in(root) or ("/dev/null",))[0]
    return f"{_PYTHON} -m pytest -c {config} --rootdir=. --confcutdir=. -v -s {shlex.quote(f'./{node}')}"


def _recipe(path: Path, text: str, options: Options) -> tuple[Kind, str, str | None]:
    if not options.reproducer or path.is_dir():
        return "folder", options.cmd or "", options.build
    file, build = shlex.quote(f"./{path.name}"), options.build
    shebang = shlex.split(re.sub(r"['\"\\]", "", text.partition("\n")[0][2:])) if text[:2] == "#!" else []
    kind: Kind
    if path.suffix in SOURCE_SUFFIXES:
        kind, command = "source", shlex.quote(f"./{path.stem}")
        build = build or _compile(path, text)
    elif path.suffix == ".py" or any(re.search(r"(^|/)python[\d.]*$", word) for word in shebang):
        kind, command = "python", f"{_PYTHON} {file}"
    elif text.startswith("\x7fELF"):
        kind, command = "executable", file
    elif shebang:
        # Not through the kernel, which knows no interpreter line that ends in CRLF.
        kind, command = "shell", f"{shlex.join(shebang)} {file}"
    elif path.suffix in (".sh", ".bash") or (os.access(path, os.X_OK) and "\0" not in text):
        kind, command = "shell", f'"$(command -v bash || echo sh)" {file}'
    elif options.cmd:
        kind, command = "executable", options.cmd
    else:
        raise UsageError(
            f"Can't tell how to run {path.name}. Give it a #! line, end its name in .py, .sh, .hip, .cpp or "
            ".cu, or say how with --cmd."
        )
    return kind, options.cmd or command, build


def _compile(path: Path, text: str) -> str:
    source, prepare = shlex.quote(f"./{path.name}"), ""
    if path.suffix == ".cu" and re.search(r"\bcuda[A-Z_]", text):
        prepare, source = f"hipify-perl {source} >hipified.cpp && ", "hipified.cpp"
    headers = re.findall(r'^\s*#\s*include\s*[<"](?:[\w/]*/)?(\w+)\.h(?:pp)?[>"]', text, re.M)
    libraries = [f"-l{name}" for name in dict.fromkeys(_LINKED[h] for h in headers if h in _LINKED)]
    if "hiprtc" in headers:  # for years it was part of the HIP runtime; only recent images lack ROCM_PATH
        libraries.append('$([ -d "$ROCM_PATH" ] && [ ! -e "$ROCM_PATH/lib/libhiprtc.so" ] || echo -lhiprtc)')
    paths = ['-I"$ROCM_PATH/include"', '-L"$ROCM_PATH/lib"'] if libraries else []
    output = shlex.quote(f"./{path.stem}")
    return prepare + " ".join(("hipcc $BISECT_ROCM_ARCH_FLAGS", source, "-o", output, *paths, *libraries))


def _mentions(text: str) -> tuple[str, ...]:
    names = set(re.findall(r"""(?<=["'/\0])lib[\w+-]+\.so\b""", text))  # in strings, not in prose
    names.update(f"lib{name}.so" for name in re.findall(r"(?<!\S)-l([A-Za-z][\w+-]+)", text))
    names.update(re.findall(r"#\s*include\s*<([\w/.-]+\.h(?:pp)?)>", text))
    names.update(re.findall(r"\b(?:hipcc|hipconfig|hipify-perl|rocminfo|clinfo)\b", text))
    if re.search(r"\b(cpp_extension|CUDAExtension)\b", text):  # torch compiles these with hipcc
        names.add("hipcc")
    return tuple(sorted(names))
