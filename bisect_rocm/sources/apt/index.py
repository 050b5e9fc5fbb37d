"""Debian's formats: control paragraphs, the Packages index, and the order of versions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

Alternatives = tuple[str, ...]
_Runs = tuple[tuple[tuple[int, ...], int], ...]

_NAME = re.compile(r"[a-z0-9][a-z0-9+._-]{0,200}")
_END = ((0,), 0)  # no letters and no digits, which is how the end of a version compares


@dataclass(frozen=True)
class AptPackage:
    """One package, as an index lists it."""

    name: str
    version: str
    filename: str
    size: int
    sha256: str  # "" if the index states none, and then it is never used
    installed_size: int
    depends: tuple[Alternatives, ...]
    provides: tuple[str, ...]


def paragraphs(text: str) -> Iterator[dict[str, str]]:
    """Read control paragraphs, with field names in lower case and continuation lines joined."""
    fields: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in (*text.split("\n"), ""):
        if not line.strip():
            if fields:
                yield {name: "\n".join(value) for name, value in fields.items()}
            fields, lines = {}, []
        elif line[0] in " \t":
            lines.append(line.strip())
        else:
            name, _, value = line.partition(":")
            lines = fields[name.lower()] = [value.strip()]


def read_packages(text: str) -> list[AptPackage]:
    packages = []
    for fields in paragraphs(text):
        name, size = fields.get("package", "").lower(), number(fields.get("size", ""))
        if _NAME.fullmatch(name) and fields.get("architecture", "all") in ("amd64", "all"):
            sha256 = fields.get("sha256", "").lower()
            depends = f"{fields.get('pre-depends', '')},{fields.get('depends', '')}"
            packages.append(
                AptPackage(
                    name=name,
                    version=fields.get("version", "")[:200],
                    filename=fields.get("filename", "").removeprefix("./"),
                    size=size,
                    sha256=sha256 if re.fullmatch(r"[0-9a-f]{64}", sha256) else "",
                    # Libraries full of GPU code compress some four times.
                    installed_size=1024 * number(fields.get("installed-size", "")) or 4 * size,
                    depends=_relations(depends),
                    provides=tuple(names[0] for names in _relations(fields.get("provides", ""))),
                )
            )
    return packages


def number(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else 0


def _relations(text: str) -> tuple[Alternatives, ...]:
    groups = ((_NAME.match(part.strip().lower()) for part in group.split("|")) for group in text.split(","))
    return tuple(filter(None, (tuple(match[0] for match in group if match) for group in groups)))


def version_key(version: str) -> tuple[int, _Runs, _Runs]:
    """Give a key that sorts versions as dpkg does (Debian Policy, 5.6.12)."""
    epoch, rest = version.split(":", 1) if ":" in version else ("", version)
    upstream, revision = rest.rsplit("-", 1) if "-" in rest else (rest, "")
    return number(epoch), _runs(upstream), _runs(revision)


def _runs(text: str) -> _Runs:
    """Split a version into letters and digits by turns. Only the first run can equal `_END`."""
    runs = [
        (
            (*(-1 if c == "~" else ord(c) if c.isalpha() else ord(c) + 256 for c in letters), 0),
            int(digits or 0),
        )
        for letters, digits in re.findall(r"([^0-9]*)([0-9]*)", text)
        if letters or digits
    ]
    return (*(runs or [_END]), _END)


def newest(packages: Iterable[AptPackage]) -> dict[str, AptPackage]:
    """Return the highest version of each name."""
    return {package.name: package for package in sorted(packages, key=lambda p: version_key(p.version))}
