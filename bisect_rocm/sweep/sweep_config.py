"""A sweep's config file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.options import Options, options_from_keywords
from bisect_rocm.options.config import options_from
from bisect_rocm.options.yaml_nodes import Node, read_config
from bisect_rocm.sources.choice import goes_by_name, release_id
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
    # Where the releases go by name, `good` and `bad` are the range's `from` and `to`, and `span` is open.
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
    options, span = _range(releases, options)
    return SweepEntry(
        name=name,
        options=options,
        span=span,
        known=_known(own["known"], options) if "known" in own else (),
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


def _release(fields: Mapping[str, Node], key: str, options: Options) -> str:
    text = _text(fields, key)
    try:
        return text and release_id(options, text, key)
    except UsageError as error:
        raise fields[key].error(str(error)) from None


def _range(node: Node, options: Options) -> tuple[Options, Span]:
    fields = node.fields(("from", "to"))
    if not (first := _text(fields, "from")):
        raise node.error("`releases` needs `from`, the oldest release to run.")
    named = replace(options, good=first, bad=_text(fields, "to") or None)
    ids = [_release(fields, key, named) for key in ("from", "to")]
    if any(goes_by_name(named, end) for end in (named.good, named.bad) if end):
        return named, Span()
    low, high = map(Version.try_parse, ids)
    if low and high and high < low:
        raise node.error(f"`from`, {low}, is newer than `to`, {high}. Swap them.")
    return options, Span(low, high)


def _known(node: Node, options: Options) -> tuple[KnownFailure, ...]:
    known = []
    for item in node.value if isinstance(node.value, list) else [node]:
        fields = item.fields(("release", "issue"))
        release, issue = _release(fields, "release", options), _text(fields, "issue")
        if not release or not re.fullmatch(r"https?://[^\s<>\"`|()\\]+", issue):
            raise item.error(
                "a known failure needs `release`, where it starts, and `issue`, an http(s) link."
            )
        known.append(KnownFailure(release, issue))
    return tuple(known)
