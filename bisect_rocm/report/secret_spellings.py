"""The ways in which shells, Python and the web write one secret."""

from __future__ import annotations

import html
import json
import re
from base64 import b64encode
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote

from bisect_rocm.outcomes.signature import signature_of

_APOSTROPHES = ("'\"'\"'", "'\\''")  # inside a shell's single quotes, by Python and by bash


def spellings_of(secret: str) -> set[str]:
    """List a secret as it may be printed: escaped up to twice, as a command is inside a traceback."""
    bare = re.sub(r"\\(.)", r"\1", secret.replace(_APOSTROPHES[0], "'").replace(_APOSTROPHES[1], "'"))
    once = {spelling for each in {secret, unquote(secret), bare} for spelling in _escaped(each)}
    spellings = {spelling for each in once for spelling in _escaped(each)}
    parts = (*secret.splitlines(), signature_of(secret), b64encode(_bytes(secret)).decode().rstrip("="))
    return spellings | {part for part in parts if len(part) >= 8}


def _escaped(text: str) -> Iterator[str]:
    yield text
    yield from (text.replace("'", apostrophe) for apostrophe in _APOSTROPHES)
    yield re.sub(r'["$`\\]', r"\\\g<0>", text)  # inside a shell's double quotes
    yield re.sub(r"""[ !"$&'()*,;<>?\[\\\]^`{|}]|^[#~]""", r"\\\g<0>", text)  # printf %q
    # Python escapes an apostrophe only if the whole string also holds a double quote.
    for whole, end in ((text, -1), (text + '"', -2)):
        yield from (repr(whole)[1:end], ascii(whole)[1:end], repr(_bytes(whole))[2:end])
    # A shell's $'...' is like Python's bytes, in octal.
    as_bytes = repr(_bytes(text + '"'))[2:-2]
    yield re.sub(r"\\x([0-9a-f]{2})", lambda byte: f"\\{int(byte[1], 16):03o}", as_bytes)
    for in_json in (json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]):
        yield from (in_json, in_json.replace("/", "\\/"))
    for in_url in (quote(_bytes(text)), quote(_bytes(text), safe=""), quote_plus(_bytes(text))):
        yield from (in_url, re.sub("%..", lambda code: code[0].lower(), in_url))
    yield from (html.escape(text), html.escape(text, quote=False))


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
