"""Writes a wheel or an sdist from a description of it."""

import base64
import csv
import gzip
import hashlib
import io
import random
import re
import tarfile
import zipfile
from dataclasses import dataclass, field
from unittest import mock

from bisect_rocm.demo.file_kinds import Library, Link, Program, Script, content

TAIL = 256  # the last bytes of a stand-in library or kernel file say which build it is
_KERNELS = (".kpack", ".dat", ".aks2", ".kdb")


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    files: dict = field(default_factory=dict)  # path: bytes, text, Library, Program or Script
    requires: tuple = ()
    tag: str = "py3-none-linux_x86_64"
    scripts: dict = field(default_factory=dict)  # name: module:function
    size: int = 0  # its libraries and kernels grow by equal shares of noise until it is about this large
    hex_digests: bool = False
    zip64: bool = False
    expired: bool = False  # its page lists it, and its file answers 403
    tampered: str = ""  # a member that differs from what RECORD says

    @property
    def project(self):
        return re.sub(r"[-_.]+", "-", self.name).lower()

    @property
    def stem(self):
        return f"{self.project.replace('-', '_')}-{self.version}"

    @property
    def filename(self):
        return f"{self.stem}-{self.tag}.whl"

    @property
    def metadata(self):
        extras = dict.fromkeys(re.findall(r'extra == "(.+?)"', "\n".join(self.requires)))
        lines = ["Metadata-Version: 2.1", f"Name: {self.name}", f"Version: {self.version}"]
        lines += [f"Provides-Extra: {extra}" for extra in extras]
        return "\n".join([*lines, *(f"Requires-Dist: {line}" for line in self.requires), ""])

    @property
    def entry_points(self):
        return "[console_scripts]\n" + "".join(f"{name} = {to}\n" for name, to in self.scripts.items())

    def write(self, path, mark=None):
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in self._members().items():
                entry = zipfile.ZipInfo(name)
                entry.external_attr = (0o100000 | _mode(self.files.get(name))) << 16
                archive.writestr(entry, data, zipfile.ZIP_DEFLATED, compresslevel=0 if self.size else 1)
            # The directory then gives each member's size and place as it does beyond 4 GB.
            with mock.patch.object(zipfile, "ZIP64_LIMIT", 1 if self.zip64 else zipfile.ZIP64_LIMIT):
                archive.close()

    def compile(self):
        """Do the slow part of `write` now, so that no client takes it for a stall."""
        for file in self.files.values():
            _bytes(file)

    def installed(self):
        """Its files in site-packages, in the kinds that `write_files` takes."""
        programs = {name: file for name, file in self.files.items() if isinstance(file, Program | Script)}
        return self._members() | programs

    def _members(self):
        info = f"{self.stem}.dist-info"
        pure = "true" if self.tag.endswith("-any") else "false"
        members = self._padded() | {
            f"{info}/METADATA": self.metadata.encode(),
            f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: {pure}\nTag: {self.tag}\n".encode(),
        }
        if self.scripts:
            members[f"{info}/entry_points.txt"] = self.entry_points.encode()
        record = io.StringIO()
        rows = [(name, self._digest(data), len(data)) for name, data in members.items()]
        csv.writer(record, lineterminator="\n").writerows([*rows, (f"{info}/RECORD", "", "")])
        members[f"{info}/RECORD"] = record.getvalue().encode()
        if self.tampered:
            members[self.tampered] = members[self.tampered][:-1] + b"#"
        return members

    def _digest(self, data):
        digest = hashlib.sha256(data)
        plain = base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=")
        return f"sha256={digest.hexdigest() if self.hex_digests else plain}"

    def _padded(self):
        members = {name: _bytes(file) for name, file in self.files.items()}
        bulky = [n for n, file in self.files.items() if isinstance(file, Library) or n.endswith(_KERNELS)]
        lacking = self.size - sum(map(len, members.values()))
        if lacking > 0 and not bulky:
            members[f"{self.stem}.dist-info/padding"] = random.Random(self.stem).randbytes(lacking)
        for name in bulky if lacking > 0 else ():
            # In whole pages, so that a file that two releases share stays the same in both.
            share = round(lacking / len(bulky) / 4096) * 4096
            members[name] += random.Random(members[name]).randbytes(share) + members[name][-TAIL:]
        return members


@dataclass(frozen=True)
class Sdist(Wheel):
    """`files` go below src/. Its setup.py is its own build backend, so pip needs no setuptools for it."""

    build: str = ""  # Python that runs in its folder when it is built

    @property
    def filename(self):
        return f"{self.stem}.tar.gz"

    def write(self, path, mark=None):
        egg = {"PKG-INFO": self.metadata, "entry_points.txt": self.entry_points}
        files = {f"src/{name}": file for name, file in self.files.items()}
        files |= {f"src/{self.name}.egg-info/{name}": text for name, text in egg.items()}
        files |= {
            "PKG-INFO": self.metadata,
            "setup.py": f"MARK, NAME, STEM = {(str(mark), self.name, self.stem)}\n{_SETUP}{self.build}",
            "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "setup"\n'
            'backend-path = ["."]\n',
        }
        archive = tar({f"{self.stem}/{name}": file for name, file in files.items()})
        path.write_bytes(gzip.compress(archive, 1, mtime=0))


_SETUP = """
import contextlib, pathlib, sys, zipfile

print("the setup.py of", STEM, "ran", file=sys.stderr)
with contextlib.suppress(OSError), open(MARK, "a") as mark:
    print(STEM, file=mark)


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    source, info, name = pathlib.Path("src"), STEM + ".dist-info/", STEM + "-py3-none-any.whl"
    files = {str(path.relative_to(source)): path.read_text() for path in source.rglob("*.py")}
    files[info + "METADATA"] = pathlib.Path("PKG-INFO").read_text()
    files[info + "entry_points.txt"] = (source / (NAME + ".egg-info") / "entry_points.txt").read_text()
    files[info + "WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[info + "RECORD"] = "".join(path + ",,\\n" for path in [*files, info + "RECORD"])
    with zipfile.ZipFile(pathlib.Path(wheel_directory, name), "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return name
"""


def tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, file in files.items():
            entry, data = tarfile.TarInfo(name), b""
            if isinstance(file, Link):
                entry.type, entry.linkname = tarfile.SYMTYPE, file.target
            else:
                data = _bytes(file)
            entry.size, entry.mode = len(data), _mode(file)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


class Executable(bytes):
    """A file that was built elsewhere and may be run."""


def _bytes(file):
    return file.encode() if isinstance(file, str) else content(file)


def _mode(file):
    return 0o755 if isinstance(file, Library | Program | Script | Executable) else 0o644
