"""Install what a framework needs besides ROCm, and the user's requirements, once for all stacks."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bisect_rocm.components.wheel_layout import OTHER_PACKAGES, component_of_project, distributions_in
from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.net.http import redact
from bisect_rocm.reproducer.snapshot import text_of
from bisect_rocm.sources.source import SourceContext
from bisect_rocm.sources.wheel.stack_python import StackPython
from bisect_rocm.sources.wheel.wheel_indexes import WheelIndexes
from bisect_rocm.store.manifest import Manifest, digest_of

# The C library of Ubuntu 22.04, and all that are older.
_PLATFORMS = ("manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(5, 36)))
_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[ =]*(\S.*)")
# pip takes a word for a path if it has a slash, starts with a dot or ends as an archive does.
_LOCAL = re.compile(
    r"(?:(?:-e|--editable|--constraint)[ =]*|[^@]+@ *(?=file:))?"
    r"(?:file:(?://)?(?P<url>[^\s#\[;]+)|(?P<path>(?!-)(?:\.|[^\s:]*(?:/|\.whl|\.tar\.gz|\.zip))[^\s\[;]*)).*"
)


class OtherPackages:
    """Invariant: packages are only added, so each has one version in every stack of a hunt."""

    def __init__(self, context: SourceContext, python: StackPython, pages: WheelIndexes) -> None:
        self._pages = pages
        self._context, self._python, options = context, python, context.options
        self._file = Path(options.requirements) if options.requirements else None
        self._lines = list(_lines_of(self._file)) if self._file else []
        indexes = list(map(redact, options.wheel_index))
        named = [stamp for line in self._lines if self._file and (stamp := _stamp(line, self._file.parent))]
        facts = (options.good, options.bad, indexes, python.version, python.program, self._lines, *named)
        self.key = f"python-packages:{digest_of(*facts)}"
        self._warned: set[str] = set()

    def files(self, needs: Sequence[str], own: Mapping[str, str], public: Iterable[str]) -> Manifest:
        """List the files, after adding what `needs` lack.

        `own` has the versions of the wheels under test, and `public` their indexes without any login.
        """
        store = self._context.store
        given = {redact(index).rstrip("/"): index for index in self._context.options.wheel_index}
        indexes = sorted(given.get(index.rstrip("/"), index) for index in public)
        with store.lock(self.key):
            stored = store.manifest(self.key)
            files = stored or {}
            pinned = distributions_in(files, OTHER_PACKAGES)
            lacking = [line for line in needs if not self._is_met(Requirement(line), pinned)]
            if lacking or (self._lines and stored is None):
                users = [] if stored is not None else self._without(own)
                files = self._install([*lacking, *users], pinned, own, indexes, bool(users)) | files
                store.save(self.key, files, "The Python packages beside some wheels")
        return files

    def _is_met(self, need: Requirement, pinned: Mapping[str, str]) -> bool:
        name = canonicalize_name(need.name)
        if name in pinned:
            if not need.specifier.contains(pinned[name], prereleases=True):
                self._warn(f"{name} stays at {pinned[name]} in every stack, though one asks for {need}.")
            return True
        # What the user's own Python has is what their other packages were installed with.
        installed = {canonicalize_name(each): version for each, version in self._python.installed.items()}
        return name in installed and need.specifier.contains(installed[name], prereleases=True)

    def _without(self, own: Mapping[str, str]) -> list[str]:
        """Leave out the lines that would choose the framework or ROCm."""

        def is_ours(line: str) -> bool:
            name = canonicalize_name(re.split(r"[^\w.-]", line)[0])
            return component_of_project(name) in set(map(component_of_project, own)) - {None}

        if dropped := [line.split()[0] for line in self._lines if is_ours(line)]:
            self._warn(f"The hunt chooses the framework and ROCm, so it leaves out {', '.join(dropped)}.")
        return [line for line in self._lines if not is_ours(line)]

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._context.progress.warn(message)

    def _install(
        self,
        lines: Sequence[str],
        pinned: Mapping[str, str],
        own: Mapping[str, str],
        indexes: Sequence[str],
        is_users: bool,
    ) -> Manifest:
        store = self._context.store
        self._context.progress.working("Installing the other Python packages")
        flat = [url for url in indexes if self._pages.is_flat(url)]
        places = [f"{'--find-links' if url in flat else '--extra-index-url'} {url}" for url in indexes]
        simple = next((url for url in indexes if url not in flat), None)
        # The wheels' own indexes usually have copies of all that torch needs.
        alone = [] if is_users else [[f"--index-url {simple}" if simple else "--no-index"]]
        with store.scratch() as folder:
            stubs = [_stub(folder, name, version).as_uri() for name, version in own.items()]
            pins = [f"{name}=={version}" for name, version in pinned.items()]
            for first in (*alone, []):
                (folder / "wanted.txt").write_text(
                    "\n".join((*first, *lines, *places, *stubs, *pins)), "utf-8"
                )
                if not (error := self._pip(folder)):
                    break
            else:
                what = f"--requirements {self._file}" if is_users else "what the framework requires"
                raise (UsageError if is_users else MachineError)(
                    f"pip could not install {what}:\n{error}\nCheck pip's index and the versions. A package "
                    "that must be built from source goes in --setup."
                )
            target, skipped = folder / "target", {"bin", *(_info(name, own[name]) for name in own)}
            paths = (
                path for top in target.iterdir() if top.name not in skipped for path in (top, *top.rglob("*"))
            )
            return {
                f"{OTHER_PACKAGES}/{p.relative_to(target)}": store.add_file(p) for p in paths if p.is_file()
            }

    def _pip(self, folder: Path) -> str:
        """Install wanted.txt into target/. The result is pip's complaint, if it has one."""
        python = self._python
        command = [sys.executable, "-m", "pip", *(["--python", python.program] if python.program else [])]
        command += [
            "install",
            "--target",
            str(folder / "target"),
            "--requirement",
            str(folder / "wanted.txt"),
        ]
        command += ["--quiet", "--no-input", "--no-compile", "--no-user", "--disable-pip-version-check"]
        if not python.program:
            command += ["--only-binary=:all:", f"--python-version={python.version}"]
            command += [f"--platform={platform}" for platform in _PLATFORMS]
        env = os.environ | {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_ROOT_USER_ACTION": "ignore"}
        where = self._file.parent if self._file else folder
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=where, env=env)
        return "\n".join(done.stderr.strip().splitlines()[-8:] or ["It failed."]) if done.returncode else ""


def _lines_of(file: Path, above: Sequence[Path] = ()) -> Iterator[str]:
    """List the lines of a requirements file and of those that it includes, without comments or hashes."""
    try:
        text = text_of(file)
    except OSError as error:
        raise UsageError(
            f"Can't read the requirements in {file}: {error.strerror}. Check --requirements."
        ) from error
    for line in text.replace("\\\n", " ").splitlines():
        # pip takes hashes only if every line has one, and the wheels under test have none.
        line = re.sub(r"(^|\s)#.*|\s--hash[ =]\S+", "", line).strip()
        if (include := _INCLUDE.fullmatch(line)) and "://" not in include[2]:
            other = (file.parent / include[2]).resolve()
            if include[1] in ("-c", "--constraint"):
                yield f"--constraint {other.as_uri()}"
            elif other not in above:
                yield from _lines_of(other, (*above, other))
        elif line:
            yield line


def _stamp(line: str, folder: Path) -> str:
    """Tell one state of a local file that a line names from another, so that no earlier install serves."""
    if not (match := _LOCAL.fullmatch(line)):
        return ""
    path = folder / (unquote(match["url"]) if match["url"] else match["path"])
    if path.is_dir():
        raise UsageError(
            f"--requirements names the folder {path}, and takes only what stays the same between hunts. "
            "Remove that line, and install it with --setup 'pip install FOLDER'."
        )
    return f"{path.stat().st_size}:{path.stat().st_mtime_ns}" if path.exists() else ""


def _info(name: str, version: str) -> str:
    return f"{name.replace('-', '_')}-{version}.dist-info"


def _stub(folder: Path, name: str, version: str) -> Path:
    """Write an empty wheel in the place of one under test, so that pip fetches no other of that name."""
    info = _info(name, version)
    path = folder / f"{info.removesuffix('.dist-info')}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path
