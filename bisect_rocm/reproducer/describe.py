"""Work out how to run a reproducer, and what it will ask for."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import Literal

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.records import Reproducer
from bisect_rocm.options import Options
from bisect_rocm.reproducer.imports import imported_modules
from bisect_rocm.reproducer.snapshot import SOURCE_SUFFIXES, commands_of, is_code, text_of

# vLLM imports torch, so it comes first.
_FRAMEWORKS = ("vllm", "torch", "tensorflow", "jax")
_LINKED = {
    **{name: name for name in ("rocblas", "hipblas", "hipblaslt", "rocsparse", "hipsparse", "rocsolver")},
    **{name: name for name in ("hipsolver", "rocfft", "hipfft", "rocrand", "hiprand", "rccl")},
    "miopen": "MIOpen",
    "hsa": "hsa-runtime64",
}

Kind = Literal["python", "shell", "executable", "source", "folder"]


def describe_reproducer(options: Options, files: dict[str, Path]) -> Reproducer:
    path = Path(options.reproducer or "")
    texts = {name: text_of(file) for name, file in files.items() if is_code(file) or file.name == path.name}
    commands = " ".join(filter(None, commands_of(options)))
    kind, command, build = _recipe(path, texts.get(path.name, ""), options)
    everything = "\n".join((*texts.values(), commands, build or ""))
    # A project's folder often has Python bindings for a framework that its test never touches.
    in_use = texts if kind != "folder" or re.search(r"python|pytest|torchrun|\.(py|sh)\b", command) else {}
    command = " ".join((command, *map(shlex.quote, options.args)))
    started = "\n".join((options.setup or "", build or "", command))
    imported = imported_modules(started, in_use, None if kind == "folder" else path.name)
    return Reproducer(
        name=path.name,
        kind=kind,
        framework=next((name for name in _FRAMEWORKS if name in imported), None),
        command=command,
        build=build,
        mentions=_mentions(everything),
    )


def _recipe(path: Path, text: str, options: Options) -> tuple[Kind, str, str | None]:
    if path.is_dir():
        return "folder", options.cmd or "", options.build
    file, build = shlex.quote(f"./{path.name}"), options.build
    shebang = shlex.split(re.sub(r"['\"\\]", "", text.partition("\n")[0][2:])) if text[:2] == "#!" else []
    kind: Kind
    if path.suffix in SOURCE_SUFFIXES:
        kind, command = "source", shlex.quote(f"./{path.stem}")
        build = build or _compile(path, text)
    elif path.suffix == ".py" or any(re.search(r"(^|/)python[\d.]*$", word) for word in shebang):
        kind, command = "python", f'"${{BISECT_ROCM_PYTHON:-python3}}" {file}'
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
    return tuple(sorted(names))
