"""What a secret looks like: by the name that it goes under, or by its own shape."""

from __future__ import annotations

import re
from collections.abc import Iterator

HIDDEN = "REDACTED"

_SECRET_WORD = re.compile(
    r".*(?:token|secret|passw(?:or)?d|passphrase|apikey|credentials?)"
    r"|secrets|pass|pwd|auth|pat|cookie|dsn|webhook"
)
# These make it a tokenizer's token, a count, or the place where a secret is kept.
_HARMLESS_WORDS = frozenset(
    {"pad", "eos", "bos", "unk", "sep", "cls", "mask", "max", "num", "per", "next", "use", "public"}
)
_HARMLESS_ENDS = frozenset({"file", "path", "dir", "sock", "type", "mode", "limit", "length"})
_KINDS_OF_KEY = frozenset({"api", "access", "private", "license", "licence", "account", "signing"})
_SETTING = re.compile(r"(?i)true|false|yes|no|on|off|none|null|[-+]?[\d.]{0,5}")

# Every pattern starts at a word's start or a fixed text, and repeats are bounded, so time is linear.
_SHAPES = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:hf|gh[pousr]|npm|api_org)_[A-Za-z0-9]{16,}"
    r"|(?:github_pat_|dckr_pat_|glpat-|xox[abprs]-|pypi-AgE|AIza|wandb_v1_)[\w-]{16,}"
    r"|sk-(?=[\w-]{0,40}\d)[\w-]{20,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,2048}\.[\w-]{8,8192}\.[\w-]*)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w\s+/=:,\\]|-(?!----))*(?:-----END [A-Z ]{0,40}-----)?"
)
# A password may hold a slash or an @. The second form is not a port followed by a path.
_URL_LOGIN = re.compile(r"(?<=://)(?:[^\s/'\"]{1,2048}|[^\s/:'\"]{1,256}:(?!\d*/)[^\s@'\"]{1,256})(?=@)")
_AFTER_LABEL = re.compile(
    r"(?i)([?&](?:[\w-]{0,30}(?:token|signature|credential|secret|password)|sig|(?:api_?)?key|auth)="
    r"|authorization[\"']?[:=] ?[\"']?(?:basic|bearer|token) |bearer (?=[\w.~+/-]{16}))"
    r"([^\s&\"'{$][^\s&\"']{3,})"
)
_CURL_LOGIN = re.compile(r"(\b(?:curl|wget) [^\n]{0,300}?(?:-u|--user)[ =]?[\"']?)([^\s:\"'$]+:[^\s\"']+)")
_ASSIGNED = re.compile(
    r"(?<![\w-])(?=[\w-]{0,60}?(?i:token|secret|pass|pwd|key|cred|auth|pat|cookie|dsn|webhook))"
    r"(?P<name>--[\w-]{1,60}(?= [^-])|[\w-]{1,80}(?=[\"']?\]? ?[=:]))(?P<sign>[\"']?\]? ?[=:] ?| )"
)
_VALUE = re.compile(r"\"(?P<quoted>[^\"\n]+)\"|'(?P<single>[^'\n]+)'|(?P<bare>[^\s\"'=][^\s\"']{0,8192})")
# Code that fetches or passes a secret is not one: key=os.environ["KEY"], login(password=given).
_CODE = re.compile(r"[\w.]{0,80}[(\[]|args\.|self\.|[A-Za-z_.]{1,80}[,)]|%s")


def is_secret_name(name: str) -> bool:
    """Say whether a name is a secret's: HF_TOKEN and dbPassword are, pad_token and SSH_AUTH_SOCK not."""
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z][a-z])", "_", name).lower())
    if (
        not words
        or words[-1] in _HARMLESS_ENDS
        or _HARMLESS_WORDS & set(words)
        or words in (["pwd"], ["pass"])
    ):
        return False
    if "key" in words and (_KINDS_OF_KEY & set(words) or (name.isupper() and len(words) > 1)):
        return True
    return any(_SECRET_WORD.fullmatch(word) for word in words)


def is_secret(name: str, value: str) -> bool:
    """Say whether a variable or a flag holds a secret."""
    pin = "PASSW" in name.upper() and value.isdigit() and len(value) >= 4
    return is_secret_name(name) and (pin or not _SETTING.fullmatch(value))


def secrets_in(text: str) -> Iterator[tuple[int, int]]:
    """Find where each secret starts and ends. They come in no order, and may overlap."""
    for pattern, group in ((_SHAPES, 0), (_URL_LOGIN, 0), (_AFTER_LABEL, 2), (_CURL_LOGIN, 2)):
        yield from (match.span(group) for match in pattern.finditer(text))
    done = 0
    for match in _ASSIGNED.finditer(text):
        name, sign = match["name"], match["sign"]
        found = match.start() >= done and is_secret_name(name) and _VALUE.match(text, match.end())
        if not found:
            continue
        quoting = str(found.lastgroup)
        value, start = found[quoting], found.start(quoting)
        if quoting == "bare":
            if sign.endswith(" = ") or _CODE.match(value):
                continue
            value = value.rstrip(",;)}")
        if value.startswith(("$", "{")) or not is_secret(name, value):
            continue
        # "Unexpected token: foo" and a model's "token='Hello'" are ordinary output.
        random = re.fullmatch(r"\S{40,}|(?=.*\d)(?=.*[A-Za-z])\S{12,}", value)
        variable = name.isupper() and ("=" in sign or "_" in name)
        password = re.search("(?i)passw|secret|api.?key", name) and (quoting != "bare" or "=" in sign)
        if random or variable or password or name.startswith("--"):
            done = start + len(value)
            yield start, done
