"""A config file as keyword arguments for `Options`."""

from __future__ import annotations

import dataclasses
import os
import re
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import cast

from bisect_rocm.options import Options, is_image, may_be_install, with_file
from bisect_rocm.options.yaml_nodes import Node, read_config

_TYPES = {field.name: str(field.type).removesuffix(" | None") for field in dataclasses.fields(Options)}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def load_options(path: Path) -> dict[str, object]:
    return options_from(read_config(path), path.parent)


def options_from(node: Node, folder: Path, extra_keys: Collection[str] = ()) -> dict[str, object]:
    """The options in a mapping. `extra_keys` are allowed, and left for the caller to read with `fields`."""
    values = {
        key: _value(key, child, folder)
        for key, child in node.fields([*_TYPES, *extra_keys]).items()
        if key not in extra_keys and child.value is not None
    }
    releases = cast(tuple[str, ...], values.get("release", ()))
    for key in values.keys() & {"good", "bad"}:
        if may_be_install(end := str(values[key]), releases) and os.path.isdir(_absolute(end, folder)):
            values[key] = _absolute(end, folder)
    return values


def _value(key: str, node: Node, folder: Path) -> object:
    if _TYPES[key] == "tuple[str, ...]":
        return tuple(_anchored(key, item, folder) for item in _items(key, node))
    text = _text(key, node)
    if _TYPES[key] == "bool":
        if text.lower() not in _BOOLEANS:
            raise node.error(f"{key} must be true or false, not {text!r}.")
        return _BOOLEANS[text.lower()]
    if _TYPES[key] == "int":
        if not re.fullmatch(r"[0-9]{1,9}", text):
            raise node.error(f"{key} must be a whole number such as 50, not {text!r}.")
        return int(text)
    if _TYPES[key] == "float":
        if not re.fullmatch(r"[0-9]{0,9}\.?[0-9]{1,20}([eE][-+]?[0-9]{1,2})?", text):
            raise node.error(f"{key} must be a number such as 0.99, not {text!r}.")
        return float(text)
    return _anchored(key, text, folder)


def _text(key: str, node: Node) -> str:
    if not isinstance(node.value, str):
        found = "nothing" if node.value is None else "a list" if isinstance(node.value, list) else "a mapping"
        raise node.error(f"{key} needs one value here, but has {found}. If that is meant as text, quote it.")
    if re.fullmatch("[\u2018\u201c\u201e].*[\u2019\u201c\u201d]", node.value, re.DOTALL):
        raise node.error(f"{key} is in curly quotes, which YAML keeps as text. Use straight ones.")
    return node.value


def _items(key: str, node: Node) -> list[str]:
    if isinstance(node.value, list):
        return [_text(key, item) for item in node.value]
    if isinstance(node.value, dict) and key in ("env", "release"):
        return [f"{name}={_text(name, item)}" for name, item in node.value.items()]
    if key != "args":
        return [_text(key, node)]
    try:
        return shlex.split(_text(key, node))
    except ValueError as error:
        raise node.error(f"args can't be split into words ({str(error).lower()}). Write a list.") from None


def _anchored(key: str, text: str, folder: Path) -> str:
    """Make any path in a value absolute, so that it means the same from every folder."""
    if key == "reproducer":
        return with_file(text, lambda file: _absolute(file, folder))
    if key in ("apt_key", "requirements", "out"):
        return _absolute(text, folder)
    if key == "mount":
        source, colon, rest = text.partition(":")
        return _absolute(source, folder) + colon + rest
    if key == "release":
        name, equals, place = (part.strip() for part in text.partition("="))
        return name + equals + (place if is_image(place, folder) else _absolute(place, folder))
    return text


def _absolute(text: str, folder: Path) -> str:
    if not text or "://" in text:
        return text
    return os.path.normpath(folder.resolve() / os.path.expanduser(text))
