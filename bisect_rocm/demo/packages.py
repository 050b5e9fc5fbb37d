"""A stand-in package, as a .deb file or as installed files. The same package always gives the same bytes."""

from __future__ import annotations

import gzip
import io
import posixpath
import random
import tarfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from bisect_rocm.demo.file_kinds import File, Link, Script, content


@dataclass(frozen=True)
class Package:
    """One stand-in package."""

    name: str
    version: str = "1.0"
    depends: str = ""  # as in a control file: "hip-base (= 3.5), comgr"
    files: Mapping[str, File] = field(default_factory=dict)  # by path under the prefix, or by absolute path
    padding: int = 0  # bytes of incompressible data, which differ from version to version
    prefix: str = ""  # a versioned repository fills in /opt/rocm-X.Y.Z
    postinst_links: Mapping[str, str] = field(default_factory=dict)  # path -> target; not in the archive
    fields: Mapping[str, str] = field(default_factory=dict)  # more control fields, such as Provides
    decoy: bool = False  # in the repository, but in no install

    def payload(self) -> dict[str, File]:
        files = dict(self.files)
        if self.padding:
            noise = random.Random(f"{self.name} {self.version}").randbytes(self.padding)
            files[f"share/{self.name}/padding.bin"] = noise
        return files


def archive(files: Mapping[str, File]) -> bytes:
    """Return a gzipped tar file with an entry for every folder, as dpkg requires."""
    paths = {PurePosixPath(path.lstrip("/")): file for path, file in files.items()}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for path in sorted({*paths, *(parent for leaf in paths for parent in leaf.parents)}):
            entry, file, data = tarfile.TarInfo(f"./{path}" if path.name else "."), paths.get(path), b""
            if file is None:
                entry.type = tarfile.DIRTYPE
            elif isinstance(file, Link):
                entry.type, entry.linkname = tarfile.SYMTYPE, file.target
            else:
                data = content(file)
            entry.size, entry.mode, entry.uname, entry.gname = len(data), _mode(file), "root", "root"
            tar.addfile(entry, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), compresslevel=1, mtime=0)


def _mode(file: File | None) -> int:
    return 0o644 if isinstance(file, bytes) else 0o755


def deb(package: Package) -> tuple[str, bytes]:
    """Return the package's control paragraph and its .deb file."""
    files = {posixpath.join(package.prefix, path): file for path, file in package.payload().items()}
    size = sum(len(content(file)) for file in files.values() if not isinstance(file, Link))
    fields = {
        "Package": package.name,
        "Version": package.version,
        "Architecture": "amd64",
        "Maintainer": "bisect-rocm",
        "Installed-Size": str(size // 1024 + 1),
        "Depends": package.depends,
        "Section": "devel",
        "Priority": "optional",
        "Description": f"Stand-in for {package.name}",
        **package.fields,
    }
    control = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    members = {
        "debian-binary": b"2.0\n",
        "control.tar.gz": archive({"control": control.encode(), **_postinst(package)}),
        "data.tar.gz": archive(files),
    }
    parts = [b"!<arch>\n"]
    for name, data in members.items():
        header = f"{name:<16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(data):<10}`\n"
        parts += [header.encode(), data, b"\n" * (len(data) % 2)]
    return control, b"".join(parts)


def _postinst(package: Package) -> dict[str, File]:
    lines = []
    for path, target in package.postinst_links.items():
        link = posixpath.join(package.prefix, path)
        lines += [f'mkdir -p "$DPKG_ROOT{posixpath.dirname(link)}"', f'ln -sfn {target} "$DPKG_ROOT{link}"']
    return {"postinst": Script("\n".join(["set -e", *lines, ""]))} if lines else {}


def installed_files(packages: Iterable[Package]) -> dict[str, File]:
    """Say what lies under the prefix once these packages are installed and configured."""
    files: dict[str, File] = {}
    for package in packages:
        if not package.decoy:
            files |= package.payload() | {path: Link(to) for path, to in package.postinst_links.items()}
    return {path: file for path, file in files.items() if not path.startswith("/")}


def write_files(folder: Path, files: Mapping[str, File]) -> Path:
    for name, file in files.items():
        path = folder / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if isinstance(file, Link):
            path.symlink_to(file.target)
        else:
            path.write_bytes(content(file))
            path.chmod(_mode(file))
    return folder


def write_tree(folder: Path, packages: Iterable[Package]) -> Path:
    """Return a side-by-side install with `folder` as its prefix, and no package records."""
    return write_files(folder, installed_files(packages))
