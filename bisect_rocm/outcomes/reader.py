"""The one reader of logs: any encoding, line ending and size, in bounded memory."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.outcomes.deferred import deferred

BLOCK = 1 << 18  # characters read at a time; a longer line comes in pieces

_ESCAPE = deferred(r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()]?[0-~])")
_CONTROLS = [chr(code) for code in (*range(32), 0x7F, 0xFEFF, 0x200B) if chr(code) not in "\t\n"]
# Where to cut an endless line, best first: after a value, so that no label is parted from its own.
_CUTS = [deferred(rf"(?s).*{cut}") for cut in (r"[\d,;][ \t]", r"[,;]", r"\w (?=\w)", r"\s")]


def read_lines(log: Path) -> Iterator[str]:
    """Return the lines of a log, without their endings, colours and other control codes."""
    for block in read_blocks(log):
        yield from split_lines(block)


def split_lines(block: str) -> list[str]:
    return block.removesuffix("\n").split("\n")


def read_blocks(log: Path) -> Iterator[str]:
    """Return the cleaned text in blocks of whole lines."""
    try:
        with log.open("rb") as raw:
            text = io.TextIOWrapper(raw, encoding=_encoding(raw.peek(64)[:64]), errors="replace")
            rest = ""
            while chunk := text.read(BLOCK):
                rest += chunk
                end = rest.rfind("\n") + 1 or _cut(rest)
                if block := cleaned(rest[:end]):
                    yield block
                rest = rest[end:]
            if block := cleaned(rest):
                yield block
    except OSError as error:
        raise UsageError(f"Cannot read the log {log}: {error.strerror}. Give a readable file.") from error
    except ValueError as error:  # a NUL in the name
        raise UsageError(f"Cannot read the log {str(log)!r}: {error}. Give a readable file.") from error


def _encoding(start: bytes) -> str:
    if start.startswith(codecs.BOM_UTF32_LE):
        return "utf-32-le"
    if start.startswith(codecs.BOM_UTF16_LE) or (all(start[::2]) and set(start[1::2]) == {0}):
        return "utf-16-le"
    if start.startswith(codecs.BOM_UTF16_BE) or (all(start[1::2]) and set(start[::2]) == {0}):
        return "utf-16-be"
    return "utf-8"


def _cut(line: str) -> int:
    if len(line) < BLOCK:
        return 0
    for cut in _CUTS:
        if match := cut.match(line, len(line) - 1024):
            return match.end()
    return len(line)


def cleaned(text: str) -> str:
    """Take the colours and other control codes out of a text."""
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    for control in _CONTROLS:
        if control in text:
            text = text.replace(control, "")
    return text.replace("\xa0", " ")
