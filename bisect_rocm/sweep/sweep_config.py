"""A sweep's config file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.options import Options, options_from_keywords
from bisect_rocm.options.config import options_from
from bisect_rocm.options.yaml_nodes import Node, read_config
from bisect_rocm.versions.spellings import resolve
from bisect_rocm.versions.version import Span, Version

_SWEEP_KEYS = ("reproducers", "releases", "on_regression")
_ENTRY_KEYS = ("name", "releases", "known", "better")
_NO_USE = {
    "good": "Give the range under `releases`, as `from` and `to`.",
    "bad": "Give the range under `releases`, as `from` and `to`.",
    "dry_run": "Leave it out.",
}
# A name is also that of a folder.
_NAME = re.compile(r"\w[\w .+-]{0,59}")


@dataclass(frozen=True)
class KnownFailure:
    """The failure that starts at this release is on record."""

    release: str
    issue: str


@dataclass(frozen=True, kw_only=True)
class SweepEntry:
    """One reproducer of the list."""

    name: str
    options: Options
    span: Span
    known: tuple[KnownFailure, ...] = ()
    # Which way the metric improves: "higher", "lower", or "" if the config does not say.
    better: str = ""


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """All that the config and the flags ask for."""

    entries: tuple[SweepEntry, ...]
    folder: Path
    on_regression: str
    # The config's folder, in which on_regression runs.
    home: Path


def load_sweep(path: Path, out: str | None, flags: Mapping[str, object]) -> Sweep:
    """Read a sweep's config. `flags` are options that win over the file's."""
    root = read_config(path)
    defaults, own = _split(root, _SWEEP_KEYS)
    if "reproducers" not in own or not isinstance(listed := own["reproducers"].value, list) or not listed:
        raise own.get("reproducers", root).error(
            "a sweep needs `reproducers`: a list, each item with a `name` and a `reproducer`. "
            "For one hunt, use `bisect-rocm run --config`."
        )
    folder = out or str(defaults.get("out") or f"results/{path.stem}")
    entries: dict[str, SweepEntry] = {}
    for node in listed:
        entry = _entry(node, defaults | {"out": None}, flags, own.get("releases"))
        if entries.setdefault(entry.name.lower(), entry) is not entry:
            raise node.error(f"two reproducers are named {entry.name!r}. Give each a `name` of its own.")
    return Sweep(
        entries=tuple(entries.values()),
        folder=Path(os.path.abspath(os.path.expanduser(folder))),
        on_regression=_text(own, "on_regression"),
        home=path.parent.resolve(),
    )


def _entry(
    node: Node, defaults: dict[str, object], flags: Mapping[str, object], releases: Node | None
) -> SweepEntry:
    values, own = _split(node, _ENTRY_KEYS)
    if "out" in values:
        raise node.error("`out` is the whole sweep's folder. Move it to the top of the file.")
    merged = defaults | values | dict(flags)
    if isinstance(shared := defaults.get("env"), tuple) and isinstance(env := values.get("env"), tuple):
        merged["env"] = (*shared, *env)  # a reproducer's own value wins for that variable only
    options = options_from_keywords(merged)
    if not options.reproducer:
        raise node.error("this item has no `reproducer`. Name a script, a source file or a folder.")
    if options.ask:
        raise node.error("`ask` needs a person at the terminal, and a sweep runs unattended. Remove it.")
    name = _text(own, "name") or Path(options.reproducer).stem
    if not _NAME.fullmatch(name):
        raise node.error(f"{name[:80]!r} can't be a name. Use up to 60 letters, digits, spaces and . _ + -")
    if not (releases := own.get("releases", releases)):
        raise node.error("a sweep needs `releases`, with `from` and, unless it is open-ended, `to`.")
    better = _text(own, "better")
    if better and (better not in ("higher", "lower") or not options.metric):
        raise own["better"].error("`better` is `higher` or `lower`, and goes with `metric`.")
    return SweepEntry(
        name=name,
        options=options,
        span=_span(releases),
        known=_known(own["known"]) if "known" in own else (),
        better=better,
    )


def _split(node: Node, keys: tuple[str, ...]) -> tuple[dict[str, object], dict[str, Node]]:
    """Return a mapping's options of a hunt, and those of `keys` that it has."""
    values = options_from(node, node.path.parent, keys)
    fields = node.fields([*keys, *vars(Options())])
    for key in _NO_USE.keys() & values.keys():
        raise fields[key].error(f"a sweep has no `{key}`. {_NO_USE[key]}")
    return values, {key: fields[key] for key in keys if key in fields and fields[key].value is not None}


def _text(fields: Mapping[str, Node], key: str) -> str:
    value = fields[key].value if key in fields else None
    if isinstance(value, list | dict):
        raise fields[key].error(f"{key} needs one value here. If that is meant as text, quote it.")
    return value or ""


def _version(fields: Mapping[str, Node], key: str) -> Version | None:
    text = _text(fields, key)
    try:
        return resolve(text, key) if text else None
    except UsageError as error:
        raise fields[key].error(str(error)) from None


def _span(node: Node) -> Span:
    fields = node.fields(("from", "to"))
    low, high = _version(fields, "from"), _version(fields, "to")
    if not low:
        raise node.error("`releases` needs `from`, the oldest release to run.")
    if high and high < low:
        raise node.error(f"`from`, {low}, is newer than `to`, {high}. Swap them.")
    return Span(low, high)


def _known(node: Node) -> tuple[KnownFailure, ...]:
    known = []
    for item in node.value if isinstance(node.value, list) else [node]:
        fields = item.fields(("release", "issue"))
        release, issue = _version(fields, "release"), _text(fields, "issue")
        if not release or not re.fullmatch(r"https?://[^\s<>\"`|()\\]+", issue):
            raise item.error(
                "a known failure needs `release`, where it starts, and `issue`, an http(s) link."
            )
        known.append(KnownFailure(str(release), issue))
    return tuple(known)
