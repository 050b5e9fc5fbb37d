"""Tell what a proxy or a login page answers from what a server says of a file that it lacks."""

from __future__ import annotations

import re
from typing import NamedTuple

from bisect_rocm.errors import MachineError

_PAGE = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<[!?a-z]")
_LOGIN = re.compile(rb"""(?i)type=["']?password|\b(?:log|sign)[ -]?(?:in|on)\b|http-equiv=["']?refresh""")
# S3 says this of a missing key, unless anyone may list the bucket. An expired link gets other words.
_NO_SUCH_KEY = re.compile(rb"<Code>AccessDenied</Code>\s*(?:<Message>Access [Dd]enied\.?<|</Error>)")


class Refused(MachineError):
    """Something kept a file back. That says nothing of whether the file exists."""


class Doubt(NamedTuple):
    """An answer that is a refusal, unless it is how this server says that a file is missing."""

    url: str
    answer: str


def is_page(start: bytes) -> bool:
    """Say whether a body is markup. No file of a repository, a registry or a release is."""
    return bool(_PAGE.match(start))


def mentions_login(page: bytes) -> bool:
    return bool(_LOGIN.search(page))


def doubtful_answer(status: int, start: bytes) -> str:
    """Word an answer that neither is the file nor says that there is none. Empty for any other."""
    if status == 401 or (status == 403 and not _NO_SUCH_KEY.search(start)):
        return str(status)
    if status == 200 and is_page(start):
        return "with a login page" if mentions_login(start) else "with a web page"
    return ""


def refused(address: str, answer: str) -> Refused:
    return Refused(
        f"{address} answered {answer}, so it is unknown what it holds. "
        "Check your login, and any proxy or captive portal, and try again."
    )
