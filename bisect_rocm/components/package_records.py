"""What dpkg, conda and rpm recorded of the packages that they installed."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.store import Store

_RPM_FORMAT = (
    r"P %{NAME}\nV %{VERSION}-%{RELEASE}\n[R %{REQUIRENAME}\n][G %{PROVIDENAME}\n][F %{FILENAMES}\n]"
)
_FIELD = re.compile(
    r"(?m)^(Package|Status|Architecture|Version|Pre-Depends|Depends|Provides): *(.*(?:\n .*)*)"
)


class Installed(NamedTuple):
    """One package, as the records of an install have it."""

    name: str
    version: str
    depends: list[str]
    provides: list[str]
    paths: list[str]  # relative to the ROCm prefix
    sha256: str = ""


def dpkg_packages(status: str, listing: Callable[[str], str], prefixes: Collection[str]) -> list[Installed]:
    """The packages with files below `prefixes`. `listing` gives a file of dpkg's info folder, or ""."""
    packages = []
    for stanza in status.split("\n\n"):
        fields = dict(_FIELD.findall(stanza))
        name = fields.get("Package", "")
        if not name or fields.get("Status", "").endswith(("config-files", "not-installed")):
            continue
        text = listing(f"{name}.list") or listing(f"{name}:{fields.get('Architecture')}.list")
        # A machine has a million paths, and most packages have none that matters.
        if any(prefix in text for prefix in prefixes) and (paths := _below(text.split("\n"), prefixes)):
            depends = _names(f"{fields.get('Pre-Depends', '')},{fields.get('Depends', '')}")
            packages.append(
                Installed(name, fields.get("Version", ""), depends, _names(fields.get("Provides", "")), paths)
            )
    return packages


def conda_packages(store: Store, manifest: Manifest) -> Iterator[Installed]:
    """Read conda's records. A damaged one is passed over, and its files are told apart by name."""
    for path, entry in manifest.items():
        if re.fullmatch(r"conda-meta/[^/]+\.json", path) and not entry.link:
            with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
                record = json.loads(store.path(entry).read_bytes())
                depends = [re.split(r"[ =<>!]", text)[0] for text in record.get("depends", ())]
                paths = list(map(str, record["files"]))
                yield Installed(
                    str(record["name"]),
                    str(record["version"]),
                    depends,
                    [],
                    paths,
                    str(record.get("sha256") or ""),
                )


def rpm_packages(prefixes: Collection[str]) -> list[Installed]:
    """This machine's packages with files below `prefixes`, if it has rpm."""
    if not shutil.which("rpm"):
        return []
    try:
        # Some 3,000 packages are listed in under 10 s; a locked database would block for ever.
        done = subprocess.run(["rpm", "-qa", "--qf", _RPM_FORMAT], capture_output=True, timeout=120)
    except (OSError, subprocess.TimeoutExpired):
        return []
    packages = []
    for block in ("\n" + done.stdout.decode(errors="surrogateescape")).split("\nP ")[1:]:
        name, *lines = block.split("\n")
        version, depends, provides, files = (
            [line[2:] for line in lines if line[:1] == key] for key in "VRGF"
        )
        if paths := _below(files, prefixes):
            packages.append(Installed(name, "".join(version), depends, provides, paths))
    return packages


def _below(paths: Iterable[str], prefixes: Collection[str]) -> list[str]:
    # Longest first, because /opt/rocm/core-10.0 is below /opt/rocm.
    starts = sorted((prefix.rstrip("/") + "/" for prefix in prefixes), key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, starts)))
    return [path[match.end() :] for path in paths if (match := pattern.match(path))]


def _names(relations: str) -> list[str]:
    return re.findall(r"(?:^|[,|])\s*([a-z0-9][\w.+-]*)", relations)
