"""Find the Python modules that a reproducer imports. A comment or a message that names one does not count.

The code is read by patterns and not by `ast`, since it may be for Python 2, or for a newer Python than ours.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import NamedTuple

# A shell's string may hold a command, which has quotes and parentheses of its own.
_SUBSTITUTION = r"\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_DOUBLE_QUOTED = rf'"(?:\\.|{_SUBSTITUTION}|(?!{_SUBSTITUTION})[^"\\])*"'
_PYTHON_TEXT = re.compile(
    r"#[^\n]*|(?P<mark>'''|\"\"\")(?P<long>(?:\\.|[^\\])*?)(?P=mark)"
    r"|(?P<quote>['\"])(?P<short>(?:\\.|[^\\\n])*?)(?P=quote)",
    re.DOTALL,
)
_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import\b|import[ \t]+([\w., \t]+))", re.M)
# What stands before a string that is a module's name, Python code, or a shell's command.
_BEFORE_MODULE = re.compile(r"\b(?:import_module|__import__|importorskip)\(\s*$")
_BEFORE_CODE = re.compile(r"""(?:\bexec\(|["']-c["'],)\s*(?:[\w.]*dedent\(\s*)?[rf]?$""")
_BEFORE_COMMAND = re.compile(r"\b(?:system|run|call|check_call|check_output|Popen)\(\s*[rf]?$")

_SHELL_TOKEN = re.compile(
    r"(?P<comment>#[^\n]*)|(?P<end>\n|;|&&|\|\|)|\\\n|<<<|<<-?[ \t]*['\"\\]?(?P<until>[A-Za-z_]\w*)['\"]?"
    rf"|(?P<word>(?:'[^']*'|{_DOUBLE_QUOTED}|\\[^\n]|[^\s;&|<>'\"\\])+)|[|>]",
    re.DOTALL,
)
_SHELL_QUOTED = re.compile(rf"'[^']*'|{_DOUBLE_QUOTED}", re.DOTALL)
_PYTHON = re.compile(r"(?i)python|\$[({]?py")
_SHELL = re.compile(r"\b(?:ba|da|z)?sh\b")
_TAKES_CODE = re.compile(r"-[A-Za-z]*c|<<<")
_C_FAMILY = (".c", ".h", ".hpp", ".cuh", ".hip", ".cpp", ".cu", ".cc", ".cxx")


class _Use(NamedTuple):
    """What a piece of code imports, and the text in which it may name other files."""

    modules: set[str]
    text: list[str]


def imported_modules(commands: str, texts: Mapping[str, str], script: str | None) -> set[str]:
    """List what commands and a script import, with the files that they name. With no script, all count."""
    use, waiting = _Use(set(), []), dict(texts)
    _read_shell(commands, use)
    while waiting:
        code = "\n".join(use.text)
        if re.search(r"\bpytest\b", commands):
            code += " conftest"
        reached = [name for name in waiting if script in (None, name) or _is_named(PurePath(name), code)]
        if not reached:
            break
        for name in reached:
            text = waiting.pop(name)
            if name.endswith(".py") or re.match(r"#!.*python", text):
                _read_python(text, use)
            elif not name.endswith(_C_FAMILY) and "\0" not in text[:100]:
                _read_shell(text, use)
    return use.modules


def without_strings(source: str) -> str:
    """Give Python code without its comments, and with every string emptied."""
    return _PYTHON_TEXT.sub(lambda text: "" if text[0].startswith("#") else '""', source)


def _is_named(file: PurePath, code: str) -> bool:
    """Say whether code names a file, or the folder that it is in."""
    name = "make" if file.name == "Makefile" else file.parts[0].removesuffix(".py")
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code))


def _read_python(source: str, use: _Use) -> None:
    def without_text(match: re.Match[str]) -> str:
        string, before = (
            match["long"] or match["short"] or "",
            source[max(0, match.start() - 80) : match.start()],
        )
        if _BEFORE_MODULE.search(before):
            use.modules.add(string.partition(".")[0])
        if _BEFORE_CODE.search(before):
            _read_python(string.replace("\\n", "\n"), use)
        elif _BEFORE_COMMAND.search(before):
            _read_shell(string, use)
        elif match["short"]:  # it may be a file's name
            use.text.append(string)
        return " "

    code = _PYTHON_TEXT.sub(without_text, source).replace("\\\n", " ")
    use.text.append(code)
    for match in _IMPORT.finditer(code):
        names = (name.split()[0] for name in (match[1] or match[2]).split(",") if name.strip())
        use.modules.update(name.partition(".")[0] for name in names)


def _read_shell(source: str, use: _Use) -> None:
    variables: dict[str, str] = {}
    for words, documents in _commands(source):
        bare = _SHELL_QUOTED.sub(lambda quoted: "" if " " in quoted[0] else quoted[0], " ".join(words))
        printed = words[0].lstrip("@") in ("echo", "printf") and not {"|", ">"} & set(words)
        use.text.extend(() if printed else words)
        code = list(documents)
        for before, word in zip(["", *words], words, strict=False):
            if "$(" in word and word.count('"') > 1:  # a command inside double quotes
                _read_shell(_unquoted(word[word.index('"') :]).partition("$(")[2], use)
            if assigned := re.fullmatch(r"(\w+)=(.*)", word, re.DOTALL):
                variables[assigned[1]] = "\n".join((_unquoted(assigned[2]), *documents))
            elif _TAKES_CODE.fullmatch(before) or (before in ("echo", "printf") and not printed):
                code.append(variables.get(word.strip('"${}')) or _unquoted(word).replace("\\n", "\n"))
        for each in code:
            if _PYTHON.search(bare) or re.search(r"(?:>|\btee) \S+\.py\b", bare):
                _read_python(each, use)
            elif _SHELL.search(bare):
                _read_shell(each, use)


def _commands(source: str) -> Iterator[tuple[list[str], list[str]]]:
    """Split a script into pipelines, each as its words and its here-documents."""
    line: list[tuple[list[str], list[str]]] = [([], [])]
    awaited: list[tuple[str, list[str]]] = []
    source, place = source + "\n", 0
    while token := _SHELL_TOKEN.search(source, place):
        place = token.end()
        if token["until"]:
            awaited.append((token["until"], line[-1][1]))
        elif token["end"]:
            line.append(([], []))
        elif not token["comment"] and token[0] != "\\\n":
            line[-1][0].append(token[0])
        if token["end"] == "\n":
            for word, documents in awaited:
                if last := re.compile(rf"^\t*{word}$", re.M).search(source, place):
                    documents.append(source[place : last.start()])
                    place = last.end()
            yield from (command for command in line if command[0])
            line, awaited = [([], [])], []
    yield from (command for command in line if command[0])


def _unquoted(word: str) -> str:
    def inner(quoted: re.Match[str]) -> str:
        return quoted[0][1:-1] if quoted[0][0] == "'" else re.sub(r'\\(["$\\])', r"\1", quoted[0][1:-1])

    return _SHELL_QUOTED.sub(inner, word)
