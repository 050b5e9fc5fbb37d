"""The releases that --release names."""

from __future__ import annotations

import os
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from bisect_rocm.errors import UsageError
from bisect_rocm.net.http import redact
from bisect_rocm.versions.spellings import resolve
from bisect_rocm.versions.version import Version


def is_url(place: str) -> bool:
    return place.lower().startswith(("http://", "https://"))


def is_path(text: str) -> bool:
    return text.startswith(("/", ".", "~")) or os.path.exists(text)


def named_releases(values: Iterable[str]) -> dict[Version, str]:
    """Read --release: each version's URL, or the real path of its folder or tarball, oldest first."""
    named: dict[Version, str] = {}
    versions: dict[str, Version] = {}
    for value in values:
        text, _, written = (part.strip() for part in value.partition("="))
        if not written or "://" in text:
            raise UsageError(
                f"--release {redact(value)}: write VERSION=PATH-OR-URL, such as 6.2.4=/opt/rocm-6.2.4."
            )
        version, place = resolve(text, "--release"), _place(text, written)
        if named.setdefault(version, place) != place:
            raise UsageError(
                f"--release names {version} twice: {redact(named[version])} and {redact(place)}. Keep one."
            )
        if versions.setdefault(place, version) != version:
            raise UsageError(
                f"--release gives {redact(place)} as both {versions[place]} and {version}. Keep one."
            )
    return dict(sorted(named.items()))


def _place(version: str, written: str) -> str:
    if is_url(written):
        return written
    if written.startswith("file:///"):
        written = unquote(urlsplit(written).path)
    elif "://" in written:
        raise UsageError(f"--release {version}={redact(written)}: a URL must start with https:// or http://.")
    # The shell leaves a ~ after "=" as it is.
    path = os.path.expanduser(written)
    if not (os.path.isdir(path) or os.path.isfile(path)):
        raise UsageError(
            f"--release {version}={written}: there is no such folder or tarball. Check the path."
        )
    return os.path.realpath(path)
