"""Reads a YAML file into nodes that know their line. Scalars stay text, so 3.10 is never 3.1."""

from __future__ import annotations

import difflib
import io
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from bisect_rocm.errors import UsageError

# A sweep of 1,000 reproducers with 10 keys each has about 300 kB, 5 levels and 21,000 nodes.
MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_NODES = 100_000  # counted with aliases written out


@dataclass(frozen=True)
class Node:
    """One value of a config file, which knows its line for the sake of messages."""

    value: str | list[Node] | dict[str, Node] | None
    path: Path
    line: int  # in a mapping, the line of its key

    def error(self, message: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.line}: {message}")

    def fields(self, valid: Collection[str]) -> dict[str, Node]:
        """Give this mapping's entries, with dashes in keys read as underscores. Other keys are refused."""
        if not isinstance(self.value, dict):
            raise self.error("expected lines of `key: value`, with a space after each colon.")
        found: dict[str, Node] = {}
        for written, node in self.value.items():
            key = written.replace("-", "_")
            if key not in valid:
                near = difflib.get_close_matches(key.lower().strip("_")[:100], valid, 1, 0.5)
                advice = f"Did you mean {near[0]!r}?" if near else f"The keys are {', '.join(sorted(valid))}."
                raise node.error(f"unknown key {written[:100]!r}. {advice}")
            if key in found:
                raise _repeated(written, node, found[key])
            found[key] = node
        return found


def read_config(path: Path) -> Node:
    """Return the file's one document. An empty file is an empty mapping."""
    text = _text(path)
    # Text pasted from a web page has these, and neither YAML nor a shell takes them for spaces.
    if space := re.search("(?m)^[^#\n\u00a0\u202f]*[\u00a0\u202f]", text):
        where = Node(None, path, text.count("\n", 0, space.start()) + 1)
        raise where.error(f"column {len(space[0])} has a no-break space. Type an ordinary one in its place.")
    try:
        return _Builder(path, yaml.parse(text, yaml.BaseLoader)).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except yaml.reader.ReaderError as error:
        where = Node(None, path, text.count("\n", 0, error.position) + 1)
        raise where.error(f"remove the control character U+{ord(text[error.position]):04X}.") from None
    except (ValueError, OverflowError):
        raise UsageError(
            f"{path}: a backslash in double quotes is no valid escape. Use single quotes."
        ) from None


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Can't read the config {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(
            f"{path} is over {MAX_BYTES >> 20} MiB, the limit for a config. Is it the right file?"
        )
    try:
        # YAML allows the encodings that JSON does. Ctrl-Z is how old Windows tools end a file.
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read().rstrip("\x1a")
    except UnicodeDecodeError as error:
        where = Node(None, path, data.count(b"\n", 0, error.start) + 1)
        raise where.error(f"this is not {error.encoding.upper()} text. Save the file as UTF-8.") from None


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> UsageError:
    # An unclosed quote or a missing colon is noticed only later, but the mistake is where it began.
    began = error.context_mark if "scanning" in (error.context or "") else None
    mark = began or error.problem_mark
    where = Node(None, path, mark.line + 1 if mark else 1)
    if error.problem_mark and text.startswith("\t", error.problem_mark.index):
        return where.error("YAML does not allow a tab here. Use spaces.")
    return where.error(
        f"not valid YAML ({', '.join(filter(None, [error.context, error.problem]))}). "
        "Check the indentation, and put a value with special characters in single quotes."
    )


def _repeated(key: str, node: Node, first: Node) -> UsageError:
    return node.error(f"{key!r} is already set on line {first.line}. Keep one, or make one list of both.")


class _Builder:
    """Builds nodes from the parser's events, so that a limit stops it before the rest is read."""

    def __init__(self, path: Path, events: Iterator[yaml.Event]) -> None:
        self._path = path
        self._events = events
        self._anchors: dict[str | None, tuple[Node, int]] = {}  # with the count of its nodes
        self._count = 0

    def document(self) -> Node:
        nodes = (self._node(event, 1) for event in self._events if isinstance(event, yaml.NodeEvent))
        documents = (node for node in nodes if node.value is not None)
        first, second = next(documents, None), next(documents, None)
        if second:
            raise second.error("a config is one document. Remove the `---` above this line.")
        return first or Node({}, self._path, 1)

    def _node(self, event: yaml.Event, depth: int) -> Node:
        assert isinstance(event, yaml.NodeEvent)
        here = Node(None, self._path, event.start_mark.line + 1 if event.start_mark else 1)
        before = self._count
        if depth > MAX_DEPTH:
            raise here.error(f"nested more than {MAX_DEPTH} levels deep, the limit for a config.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise here.error(f"no &{event.anchor} ends above. If the * is text, put the value in quotes.")
            node, size = self._anchors[event.anchor]
            self._count += size
        else:
            node = replace(here, value=self._value(event, here, depth))
            self._count += 1
            if event.anchor:
                self._anchors[event.anchor] = (node, self._count - before)
        if self._count > MAX_NODES:
            raise here.error(
                f"more than {MAX_NODES:,} values with aliases written out, the limit for a config."
            )
        return node

    def _value(self, event: yaml.Event, here: Node, depth: int) -> str | list[Node] | dict[str, Node] | None:
        # A tag would swallow text without a word: `cmd: ! ./test` would lose its "!".
        if (tag := getattr(event, "tag", None)) not in (None, "tag:yaml.org,2002:str"):
            raise here.error(f"YAML reads {tag!r} as a tag. Put a value that starts with ! in quotes.")
        if isinstance(event, yaml.ScalarEvent):
            if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in event.value):
                raise here.error("a backslash in double quotes made an invalid character. Use single quotes.")
            return (
                None if not event.style and event.value in ("", "~", "null", "Null", "NULL") else event.value
            )
        children = []
        while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(child, depth + 1))
        return children if isinstance(event, yaml.SequenceStartEvent) else _mapping(children)


def _mapping(children: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise key.error("a key must be a word. Put a value that starts with { or [ in quotes.")
        if key.value in own:
            raise _repeated(key.value, key, own[key.value])
        own[key.value] = replace(value, line=key.line)
    if merged := own.pop("<<", None):
        for other in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(other.value, dict):
                raise merged.error("`<<` takes a mapping, or a list of mappings.")
            own = other.value | own
    return own
