"""apt repositories and tarball indexes, laid out as AMD's are."""

from __future__ import annotations

import gzip
import hashlib
import json
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_rocm.demo.file_kinds import Link
from bisect_rocm.demo.packages import Package, archive, deb, installed_files, write_files
from bisect_rocm.versions.version import Version


@dataclass(frozen=True)
class Key:
    """A gpg home that holds one secret key, and the file with its public half."""

    home: Path
    public: Path

    def sign(self, data: bytes, how: str) -> bytes:
        command = ["gpg", "--homedir", str(self.home), "--batch", "--armor", how]
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def prefix_of(version: str) -> str:
    return f"/opt/rocm-{Version.parse(version)}"


def directory_of(version: str) -> str:
    """Name a release's directory. AMD spells X.Y.0 as X.Y."""
    return str(Version.parse(version)).removesuffix(".0")


def write_repository(
    folder: Path, releases: Mapping[str, Sequence[Package]], *, suite: str = "xenial", key: Key | None = None
) -> Path:
    """Write one directory for each release. Call it again to add releases, or another suite."""
    for version, packages in releases.items():
        placed = [replace(package, prefix=package.prefix or prefix_of(version)) for package in packages]
        write_single_repository(folder / directory_of(version), placed, suite=suite, key=key)
    newest = max((path.name for path in folder.glob("[0-9]*") if "_" not in path.name), key=Version.parse)
    # No hunt may take these: two moving aliases and a hidden staging folder.
    write_files(folder, dict.fromkeys(("debian", "latest", ".apt_3.6"), Link(newest)))
    return folder


def write_single_repository(
    folder: Path, packages: Iterable[Package], *, suite: str = "stable", key: Key | None = None
) -> Path:
    """Write one repository, as from 7.14 on. Call it again to add or replace packages."""
    dists, index_path = folder / "dists" / suite, "main/binary-amd64/Packages"
    old = (dists / index_path).read_text().split("\n\n")[:-1] if (dists / index_path).exists() else []
    # A paragraph starts with Package and Version.
    paragraphs = {tuple(text.splitlines()[:2]): text + "\n" for text in old}
    for package in packages:
        control, data = deb(package)
        name = f"{package.name}_{package.version.split(':')[-1]}_amd64.deb"
        filename = f"pool/main/{package.name[0]}/{package.name}/{name}"
        write_files(folder, {filename: data})
        paragraphs[tuple(control.splitlines()[:2])] = (
            f"{control}Filename: {filename}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"
        )
    index = "".join(f"{text}\n" for text in paragraphs.values()).encode()
    files = {index_path: index, f"{index_path}.gz": gzip.compress(index, mtime=0)}
    release = (
        f"Origin: bisect-rocm stand-ins\nSuite: {suite}\nCodename: {suite}\n"
        "Date: Thu, 01 Jan 2015 00:00:00 UTC\nArchitectures: amd64\nComponents: main\nSHA256:\n"
    ) + "".join(f" {hashlib.sha256(data).hexdigest()} {len(data)} {path}\n" for path, data in files.items())
    files["Release"] = release.encode()
    if key:
        files["InRelease"] = key.sign(files["Release"], "--clearsign")
        files["Release.gpg"] = key.sign(files["Release"], "--detach-sign")
    write_files(dists, files)
    return folder


def write_tarballs(
    folder: Path, releases: Mapping[str, Sequence[Package]], *, family: str = "gfx110X-all"
) -> Path:
    """TheRock's tarballs, each with its manifest, and an index.html of all that are in the folder."""
    for version, packages in releases.items():
        files = installed_files(packages) | {"share/therock/therock_manifest.json": _manifest(version)}
        write_files(folder, {f"therock-dist-linux-{family}-{version}.tar.gz": archive(files)})
    links = "".join(f'<a href="{path.name}">{path.name}</a>\n' for path in sorted(folder.glob("*.tar.gz")))
    return write_files(folder, {"index.html": f"<html><body><pre>\n{links}</pre></body></html>\n".encode()})


def commit_of(repository: str, version: str) -> str:
    """Return the made-up commit that a stand-in tarball's manifest names."""
    return hashlib.sha256(f"{repository} {version}".encode()).hexdigest()[:40]


def _manifest(version: str) -> bytes:
    paths = {
        "llvm-project": "compiler/amd-llvm",
        "rocm-libraries": "rocm-libraries",
        "rocm-systems": "rocm-systems",
    }
    submodules = [
        {
            "submodule_name": name,
            "submodule_path": path,
            "submodule_url": f"https://github.com/ROCm/{name}.git",
            "pin_sha": commit_of(name, version),
            "patches": [],
        }
        for name, path in paths.items()
    ]
    return json.dumps({"the_rock_commit": commit_of("TheRock", version), "submodules": submodules}).encode()
