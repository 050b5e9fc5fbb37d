"""Make a hunt safe to post.

Invariant: text is redacted before it is cut, quoted or escaped, so no report sees half of a secret.
Placeholders mean nothing to a shell, and those for folders are absolute, so commands keep their shape.
"""

from __future__ import annotations

import dataclasses
import os
import pwd
import re
import shlex
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import platformdirs

from bisect_rocm.journal.descent import Descended
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Prepared, Run, Started
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome
from bisect_rocm.outcomes.signature import signature_of
from bisect_rocm.report.hunt_files import read_ends, reproducer_texts
from bisect_rocm.report.private_marks import SHORTEST_SECRET, PrivateMarks
from bisect_rocm.report.secret import HIDDEN, is_secret, secrets_in
from bisect_rocm.report.secret_spellings import spellings_of
from bisect_rocm.report.text import plain

HOME = "/HOME"

# Names that tell nobody apart, and that logs use as words.
_ORDINARY = re.compile(
    r"(?i)root|admin|user|guest|nobody|default|ubuntu|debian|fedora|centos|linux|arch|docker|podman|slurm"
    r"|runner|localhost|local|host|node|server|desktop|laptop|workstation|machine|computer?|cluster|login"
    r"|master|main|worker|head|home|work|test(?:er|ing)?|demo|build(?:er)?|dev(?:el|ice)?|app|lab|box|data"
    r"|model|train|bench|[cg]pu|amd(?:gpu)?|roc[mkr]?|hip|hsa|radeon|instinct|vega|navi|cuda|gfx\w+|python3?"
    r"|(?:py)?torch|tensorflow|jax|vllm|llama|reproducer|logs?|tmp|opt|usr|lib|bin|run|good|bad|release|first"
    r"|last|video|render|kernel|system|core|memory|error|pass|password|secret|token|max|min|mark|will"
)
# Our own vocabulary and checksums. A secret that happens to equal one must not damage the journal.
_FIXED_FIELDS = frozenset(
    {"kind", "stage", "step", "status", "acts_at", "source", "runner", "sha256", "digest", "log", "artifacts"}
    | {"hash", "parents", "date", "series"}
)
_VERSION = re.compile(r"\d+(?:\.\d+){2,3}(?:(?:a|rc)\d+)?")
_HOMES = re.compile(r"/(?:home\d?|Users)/([\w.@-]*\w)")
_SERIALS = re.compile(
    r"\b(GPU-)[0-9a-fA-F]{8}[0-9a-fA-F-]{8,28}\b"
    r"|(?i:\b((?:uuid|unique[ _]id|serial[ _](?:number|no)"
    r"|(?:asic|product|board)_serial)\"?[ \t]*[:=][ \t]*\"?))"
    r"(?!GPU-|CPU-)[\w-]{6,}"
)
_CUT = re.compile(r" \.\.\. |\Z|\A")
_PART = 6  # fewer characters of a secret than this give nothing away, and match by chance
_SEARCHED = 4_000_000  # bytes of a log in which the whole of a cut secret is looked for


def remember_private(journal: Journal) -> None:
    """Note this shell's secrets and names in the hunt's folder, for reports that are made in another."""
    PrivateMarks(journal).add(_names_here(journal), _spelt(_secrets_among(os.environ.items())))


class Redactor:
    """Knows the secrets and names of one hunt, of the shells that it ran in, and of this process."""

    def __init__(self, journal: Journal) -> None:
        marks = PrivateMarks(journal)
        self._secrets = _spelt(_known_secrets(journal))
        self._hashed = marks.secrets_beyond(self._secrets)
        # A hash can't recognise half of a secret, but the log that a line was cut from has it whole.
        for log in {run.outcome: run.log for run in journal.all(Run) if self._hashed}.values():
            self._secrets |= self._hashed.found_in(plain(read_ends(journal.folder, log, _SEARCHED) or ""))
        names = {kind: here | marks.of_kind(kind) for kind, here in _names_here(journal).items()}
        # The hunt may have been someone else's.
        users = names["user"] | {name for text in _strings(journal) for name in _HOMES.findall(text)}
        self._releases = {*journal.plan, *(release.version for release in journal.began.outside)}
        self._nodes = list(dict.fromkeys(run.node for run in journal.all(Run) if run.node))
        vocabulary = _vocabulary(journal)
        hosts = {name for host in (*names["host"], *self._nodes) for name in (host, host.split(".")[0])}
        self._rules = [
            *_folder_rules(names),
            (_HOMES, HOME),
            (_SERIALS, rf"\1\2{HIDDEN}"),
            *_host_rules(hosts, vocabulary),
            *_user_rules(users, vocabulary),
        ]
        self._field = cache(self.text)  # a journal repeats its strings in every run

    def secrets(self, text: str) -> str:
        """Remove secrets and control codes, for the user's own terminal."""
        text = plain(text)
        self._secrets |= self._hashed.found_in(text)
        spans = list(secrets_in(text))
        for secret in self._secrets:
            if secret in text:
                word = r"(?<![^\W_]){}(?![^\W_])" if len(secret) < 8 else "{}"
                spans += (match.span() for match in re.finditer(word.format(re.escape(secret)), text))
        for cut in _CUT.finditer(text):
            spans += self._halves(text, *cut.span())
        pieces, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                pieces += [text[done:start], HIDDEN]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def text(self, text: str) -> str:
        text = self.secrets(text)
        for pattern, replacement in self._rules:
            text = pattern.sub(replacement, text)
        return text

    def finds_any(self, text: str) -> bool:
        return self.text(text) != plain(text)

    def journal(self, journal: Journal) -> Journal:
        """Make a redacted copy in memory, with the same folder."""
        copy = Journal(journal.folder)
        for record in journal.records:
            copy.append(self._value(record))
        return copy

    def _halves(self, text: str, before: int, after: int) -> Iterator[tuple[int, int]]:
        """Find the halves of a secret that the classifier cut in two when it shortened a line."""
        for secret in self._secrets:
            start = text.rfind(secret[:_PART], max(0, before - len(secret)), before)
            if start >= 0 and secret.startswith(text[start:before]):
                yield start, before
            end = text.find(secret[-_PART:], after, after + len(secret)) + _PART
            if after and end >= _PART and secret.endswith(text[after:end]):
                yield after, end

    def _key(self, key: Any) -> Any:
        """Redact a key that a program printed, such as a metric's row. Our own keys are single words."""
        return self.secrets(key) if isinstance(key, str) and key.isidentifier() else self._value(key)

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return (
                value
                if not value or value in self._releases or _VERSION.fullmatch(value)
                else self._field(value)
            )
        if isinstance(value, tuple | list | set | frozenset):
            return type(value)(map(self._value, value))
        if isinstance(value, dict):
            return {self._key(key): self._value(item) for key, item in value.items()}
        if not dataclasses.is_dataclass(value) or isinstance(value, Stack | type):
            return value
        fields = {name: self._value(item) for name, item in vars(value).items() if name not in _FIXED_FIELDS}
        if isinstance(value, Outcome):
            fields |= {"name": value.name, "rule": value.rule}
            # A signature blanks numbers and paths, so it may hold a secret in a form that nothing matches.
            if self.secrets(value.line) != plain(value.line) and value.signature == signature_of(value.line):
                fields["signature"] = signature_of(fields["line"])
        elif isinstance(value, Run) and value.node:
            fields["node"] = f"{HIDDEN}_HOST_{self._nodes.index(value.node) + 1}"
        elif isinstance(value, Started):
            fields["boot_id"] = ""
        return dataclasses.replace(value, **fields)


def _known_secrets(journal: Journal) -> Iterator[str]:
    """List the values to remove wherever they appear."""
    options = journal.began.options
    given = [(name, value) for name, _, value in (pair.partition("=") for pair in options.env)]
    flags = [(a, b) for a, b in zip(options.args, options.args[1:], strict=False) if a.startswith("--")]
    inherited = {pair for prepared in journal.all(Prepared) for pair in prepared.inherited.items()}
    texts = [("", text) for text in (*_strings(journal), *reproducer_texts(journal).values())]
    return _secrets_among([*given, *flags, *inherited, *os.environ.items(), *texts])


def _secrets_among(variables: Iterable[tuple[str, str]]) -> Iterator[str]:
    """List the values that are named like secrets, and the secrets inside any value."""
    for name, value in variables:
        if is_secret(name, value) and not value.startswith("--"):
            yield value
        for start, end in secrets_in(value):
            # Of user:password, the password alone may be printed too.
            yield from (
                part for part in (value[start:end], value[start:end].partition(":")[2]) if len(part) >= 6
            )


def _spelt(secrets: Iterable[str]) -> set[str]:
    """List each spelling of the secrets that tell anything."""

    def telling(text: str) -> bool:
        return len(text.strip()) >= SHORTEST_SECRET and not _ORDINARY.fullmatch(text) and HIDDEN not in text

    spellings = (plain(each) for secret in filter(telling, set(secrets)) for each in spellings_of(secret))
    return set(filter(telling, spellings))


def _strings(journal: Journal) -> Iterator[str]:
    """List whatever the user wrote in the options, or gave to `commits`."""
    for value in vars(journal.began.options).values():
        if isinstance(value, str | tuple):
            yield value if isinstance(value, str) else shlex.join(value)
    for descent in journal.all(Descended):
        yield from (descent.repository, descent.build)


def _vocabulary(journal: Journal) -> set[str]:
    """List the words that the report needs. A host may well be named after its GPU."""
    names = {package.component for prepared in journal.all(Prepared) for package in prepared.packages}
    names |= {name for stack in journal.runs for name in stack.swapped}
    names |= {run.outcome.name for run in journal.all(Run)}
    return names | set(re.findall(r"\w+", str(journal.began.machine.get("gpus")).lower()))


def _names_here(journal: Journal) -> dict[str, set[str]]:
    """List this process's users and host, and its private folders by their placeholders."""
    users = {os.environ.get(name, "") for name in ("USER", "LOGNAME", "SUDO_USER")}
    with suppress(KeyError):  # a container's user may have no name
        users.add(pwd.getpwuid(os.getuid()).pw_name)
    out = journal.began.options.out or ""
    named = {
        HOME: ["~"],
        "/CACHE": [os.environ.get("BISECT_ROCM_CACHE") or platformdirs.user_cache_dir("bisect-rocm")],
        "/HUNT": [str(journal.folder), *([out] if os.path.isabs(out) else [])],
    }
    folders = {
        placeholder: {
            resolve(os.path.expanduser(path))
            for path in paths
            for resolve in (os.path.abspath, os.path.realpath)
        }
        for placeholder, paths in named.items()
    }
    return {"user": users, "host": {socket.gethostname()}, **folders}


def _folder_rules(names: dict[str, set[str]]) -> Iterator[tuple[re.Pattern[str], str]]:
    folders = {path: kind for kind, paths in names.items() if kind.startswith("/") for path in paths}
    for folder in sorted(folders.keys() - {"", "/", "/tmp"}, key=len, reverse=True):
        # /root may be the end of another path, but -I/home/me is no other path.
        start = rf"(?<![\w.]{re.escape(folder)})" if folder.count("/") == 1 else ""
        yield re.compile(rf"{re.escape(folder)}{start}(?![\w-]|\.\w)"), folders[folder]


def _any_of(names: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(filter(None, names), key=len, reverse=True))) or '(?!)'})"


def _telling(names: set[str], vocabulary: set[str], shortest: int) -> str:
    """Pick the names that can be removed wherever they stand."""
    return _any_of(
        name
        for name in names
        if len(name) >= shortest
        and not (_ORDINARY.fullmatch(name) or name.isdigit() or name.lower() in vocabulary)
    )


def _host_rules(names: set[str], vocabulary: set[str]) -> Iterator[tuple[re.Pattern[str], str]]:
    hidden, host, domain = f"{HIDDEN}_HOST", _any_of(names - {"localhost"}), r"(?:(?:\.[a-z][\w-]*){2,})?"
    yield re.compile(rf"(?i)(?<![^\W_]){_telling(names, vocabulary, 4)}{domain}(?![^\W_])"), hidden
    # A host named "gpu" goes only where a host's name stands: prompts, uname, MPI, RCCL and syslog.
    before = (
        r"\w@|\b(?i:host(?:_?name)?|node(?:name|list)?)[\"']? ?[=:] ?[\"']?|\bLinux |\bon (?:host|node) |://"
    )
    yield re.compile(rf"({before}){host}(?![\w-]|\.\w)"), rf"\1{hidden}"
    yield re.compile(rf"(?<![\w-]){host}(?=:\d{{3,}}\]|:\d+:\d+ \[| kernel:)"), hidden


def _user_rules(names: set[str], vocabulary: set[str]) -> Iterator[tuple[re.Pattern[str], str]]:
    hidden, user = f"{HIDDEN}_USER", _any_of(names)
    yield re.compile(rf"(?<![^\W_]){_telling(names, vocabulary, 3)}(?![^\W_])"), hidden
    before = r"\b(?i:user(?:name)?|logname)[\"']? ?[=:] ?[\"']?|\b[ug]id=\d+\("
    yield re.compile(rf"({before}){user}(?![\w-])"), rf"\1{hidden}"
    yield re.compile(rf"(?<![\w/-]){user}(?=@(?!sha256:)\w)"), hidden
