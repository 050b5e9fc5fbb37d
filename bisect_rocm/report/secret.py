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
_IN_ENCODED_URL = re.compile(r"(?i)(?:token|secret|password|api_?key)%3D((?:(?!%26)[\w.~%+-]){4,})")
_WANDB_LOGIN = re.compile(r"\bwandb login (?:--\w+ )?([0-9a-f]{40})\b")
# A name with = or :, a flag with a space, or either as a string in a list: ['--token', 'x'].
_ASSIGNED = re.compile(
    r"(?<![\w-])(?=[\w-]{0,60}?(?i:token|secret|pass|pwd|key|cred|auth|pat|cookie|dsn|webhook))"
    r"(?P<name>--[\w-]{1,60}(?= [^-])|[\w-]{1,80}(?=(?:\\{0,3}[\"'])?\]? ?[=:])"
    r"|(?:--[\w-]{1,60}|(?<=\([\"'])[A-Z\d_]{1,80})(?=[\"'], ?[\"'][^-]))"
    r"(?P<sign>(?:\\{0,3}[\"'])?\]? ?[=:] ?|[\"'], ?| )"
)
_APOSTROPHE = r"'\"'\"'|'\\''"  # inside a shell's single quotes
_VALUE = re.compile(
    rf"(?P<mark>{_APOSTROPHE}|\\{{1,3}}[\"'])(?P<nested>.{{1,8192}}?)(?P=mark)"
    r"|[bru]?\"(?P<quoted>(?:\\.|[^\"\\\n]){1,8192}\\?)\""
    rf"|[bru$]?'(?P<single>(?:{_APOSTROPHE}|\\.|[^'\\\n]){{1,8192}}\\?)'"
    r"|(?P<bare>(?!=)(?:\\[ \"'](?=\w)|[^\s\"']){1,8192})"
)
# A plain `key` is a secret only if its value looks like one, and nothing says that it is a hash.
_PLAIN_KEY = re.compile(r"(?i)(?:.*[_-])?key")
_KEY_VALUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z\d]{32,}")
_OF_A_HASH = re.compile(
    r"(?i)(?:cache|hash|sha\d*|md5|commit|checksum|digest|public|gpg|kernel|object)[ _-]key$"
)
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
    for pattern in (_SHAPES, _URL_LOGIN, _AFTER_LABEL, _CURL_LOGIN, _IN_ENCODED_URL, _WANDB_LOGIN):
        yield from (match.span(pattern.groups) for match in pattern.finditer(text))
    done = 0
    for match in _ASSIGNED.finditer(text):
        name, sign = match["name"], match["sign"]
        label = text[max(0, match.start() - 10) : match.end("name")]
        key = _PLAIN_KEY.fullmatch(name) and not _OF_A_HASH.search(label)
        found = match.start() >= done and (key or is_secret_name(name)) and _VALUE.match(text, match.end())
        if not found:
            continue
        quoting = str(found.lastgroup)
        value, start = found[quoting], found.start(quoting)
        if quoting == "bare":
            if sign.endswith(" = ") or _CODE.match(value):
                continue
            value = value.rstrip(",;)}")
        if value.startswith(("$", "{")) or not (
            is_secret(name, value) or (key and _KEY_VALUE.fullmatch(value))
        ):
            continue
        # "Unexpected token: foo" and a model's "token='Hello'" are ordinary output.
        random = re.fullmatch(r"\S{40,}|(?=.*\d)(?=.*[A-Za-z])\S{12,}", value)
        variable = name.isupper() and ("=" in sign or "_" in name)
        password = re.search("(?i)passw|secret|api.?key", name) and (quoting != "bare" or "=" in sign)
        if random or variable or password or name.startswith("--"):
            done = start + len(value)
            yield start, done
