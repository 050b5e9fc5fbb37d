"""The releases that --release names."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from urllib.parse import unquote, urlsplit

from bisect_rocm.errors import UsageError
from bisect_rocm.images.references import parse_reference
from bisect_rocm.journal.records import Release
from bisect_rocm.journal.release_names import LONGEST_NAME, can_be_name
from bisect_rocm.net.http import redact
from bisect_rocm.options import is_image, release_names
from bisect_rocm.versions.spellings import resolve
from bisect_rocm.versions.version import Version


def is_url(place: str) -> bool:
    return place.lower().startswith(("http://", "https://"))


def is_path(text: str) -> bool:
    return text.startswith(("/", ".", "~")) or os.path.exists(text)


def in_given_order(values: Sequence[str]) -> bool:
    """Say whether some name is no ROCm version of its own, so that only --release tells the order."""
    names = set(map(name_id, release_names(values)))
    try:
        return len({resolve(name) for name in names}) < len(names)
    except UsageError:
        return True


def name_id(name: str) -> str:
    """Give the id of a release in a given order. `6.2` is 6.2.0 there too, but no other spelling is read."""
    return str(Version.try_parse(name.strip()) or name.strip())


def named_releases(values: Iterable[str]) -> list[Release]:
    """Read --release, oldest first. A location is a URL, an image, or the real path of a folder or file."""
    values = tuple(values)
    as_given, named, ids = in_given_order(values), dict[str, Release](), dict[str, str]()
    for value in values:
        text, _, written = (part.strip() for part in value.partition("="))
        if not text or not written or "://" in text:
            raise UsageError(
                f"--release {redact(value)}: write NAME=PATH-OR-URL, such as 6.2.4=/opt/rocm-6.2.4."
            )
        if as_given and not can_be_name(text):
            raise UsageError(
                f"--release {text[:100]!r} can't be a name. Use up to {LONGEST_NAME} printable characters."
            )
        name, (source, place) = name_id(text) if as_given else str(resolve(text)), _place(text, written)
        if (
            first := named.setdefault(name, Release(version=name, source=source, location=place))
        ).location != place:
            raise UsageError(
                f"--release names {name} twice: {redact(first.location)} and {redact(place)}. Keep one."
            )
        if ids.setdefault(place, name) != name:
            raise UsageError(f"--release gives {redact(place)} as both {ids[place]} and {name}. Keep one.")
    return [named[name] for name in (named if as_given else sorted(named, key=Version.parse))]


def _place(name: str, written: str) -> tuple[str, str]:
    """Give the source that reads a place, and the place as that source wants it."""
    if is_url(written):
        return "tarball", written
    if written.startswith("file:///"):
        written = unquote(urlsplit(written).path)
    elif "://" in written:
        raise UsageError(f"--release {name}={redact(written)}: a URL must start with https:// or http://.")
    if is_image(written):
        parse_reference(written)
        return "image", written
    # The shell leaves a ~ after "=" as it is.
    path = os.path.expanduser(written)
    if not (os.path.isdir(path) or os.path.isfile(path)):
        raise UsageError(
            f"--release {name}={written}: there is no such folder or tarball. "
            "Check the path. If it is an image, add its tag."
        )
    return "dir" if os.path.isdir(path) else "tarball", os.path.realpath(path)
