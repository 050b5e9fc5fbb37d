"""Pull, read and extend Apptainer's images. Each is one SIF file in the store, and is pruned like any."""

from __future__ import annotations

import hashlib
import io
import json
import os
import posixpath
import re
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any, BinaryIO

from bisect_rocm.errors import MachineError, Transient
from bisect_rocm.images.apptainer_program import AS_USER, EXEC, Apptainer, bind, last_words
from bisect_rocm.images.images import FIND_PREFIX, Image, Images, LocalImage, installed_by
from bisect_rocm.images.oci_layout import oci_layout
from bisect_rocm.images.references import in_full
from bisect_rocm.images.registry import Registries
from bisect_rocm.net.http import Http
from bisect_rocm.net.retry import retrying
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import Size
from bisect_rocm.store.files import remove_folder
from bisect_rocm.store.store import Store

# apt hands its downloads to a user that a namespace with one id does not have.
APT_AS_ROOT = """d=/etc/apt/apt.conf.d; mkdir -p $d && echo 'APT::Sandbox::User "root";' >$d/99bisect-rocm"""

_FILE = "image.sif"
# A SIF is compressed as layers are, but at the quickest level.
_SIF_OVER_LAYERS = 1.2
_ABSENT = 9
_PADDING = 10240  # the most that tar writes after an archive's end mark


class ApptainerImages(Images):
    """Keeps images as SIF files in the store."""

    def __init__(self, program: Apptainer, store: Store, http: Http, progress: Progress) -> None:
        self.program, self.store, self.progress = program, store, progress
        self.registries = Registries(http, login=program.login)
        self._mounts: bool | None = None  # whether this user can mount a SIF
        self._unpacked: dict[Path, Path] = {}
        self._scratch = ExitStack()

    def pull(self, reference: str, digest: str = "") -> Image:
        digest = digest or self._pulled(reference) or self.registries.digest(reference)
        base = Image(id=f"sif:{digest}", reference=reference, digest=digest)
        with self.store.lock(_key(base)):
            if self.store.manifest(_key(base)) is None:
                with self.store.scratch() as folder:
                    self._download(base, folder / _FILE)
                    self._keep(base, folder / _FILE, reference)
        self.store.save(f"pulled-sif:{reference}", {}, reference, {"digest": digest})
        return replace(base, prefix=self.output(base, FIND_PREFIX).strip())

    def has(self, reference: str) -> bool:
        return bool(self._pulled(reference))

    def here(self) -> dict[str, LocalImage]:
        tags = (key.partition(":")[2] for key in self.store.metas("pulled-sif:"))
        return {
            in_full(tag): LocalImage(digest, users_own=False) for tag in tags if (digest := self._pulled(tag))
        }

    def missing(self, references: Sequence[str]) -> Size:
        """Measure the absent images in full, since they share no layers here."""
        absent = [reference for reference in dict.fromkeys(references) if not self.has(reference)]
        download = sum(layer.size for each in absent for layer in self.registries.describe(each).layers)
        return Size(download, int(download * _SIF_OVER_LAYERS))

    def path(self, base: Image) -> Path:
        """Say what to run: the SIF, or where the user may not mount one, its files."""
        file = self._file(base)
        if self._mounts is None:
            code, output = self.program.call([*EXEC, *AS_USER, file, "/bin/true"])
            self._mounts = code == 0 or "fuse" not in output.lower()
            if not self._mounts:
                self.progress.warn(
                    "Apptainer can't mount images without /dev/fuse and squashfuse, so they are unpacked "
                    "while the hunt runs. That takes disk beyond --disk-limit."
                )
        if self._mounts:
            return file
        for pruned in [other for other in self._unpacked if not other.exists()]:
            remove_folder(self._unpacked.pop(pruned))
        if file not in self._unpacked:
            folder = self._scratch.enter_context(self.store.scratch()) / "root"
            self._convert(base, ["--sandbox", folder, file])
            self._unpacked[file] = folder
        return self._unpacked[file]

    def read(self, base: Image, path: str) -> BinaryIO | None:
        script = f'[ -e "$1/$2" ] || exit {_ABSENT}; exec tar -C "$1" -cf - "$2"'
        command = [*self.program.command, *EXEC, *AS_USER, str(self.path(base)), "/bin/sh", "-c", script]
        stream = io.BufferedReader(_Output([*command, "sh", *posixpath.split(path)], self.program.env, base))
        if stream.peek(1):
            return stream
        stream.close()
        return None

    def output(self, base: Image, script: str) -> str:
        return self.program.output(self.path(base), script)

    def derive(self, base: Image, script: str, files: Sequence[Path]) -> Image:
        recipe = json.dumps([base.id, script, [file.name for file in files]])
        derived = replace(base, id=f"sif:base-{hashlib.sha256(recipe.encode()).hexdigest()[:24]}")
        with self.store.lock(_key(derived)):
            if self.store.manifest(_key(derived)) is None:
                # A script that is content with the read-only image needs neither root nor a copy.
                if self.program.call([*EXEC, *AS_USER, self.path(base), "/bin/sh", "-c", script]) == (0, ""):
                    return base
                if not retrying()(self._build, base, derived, script, files):
                    return base
        return replace(derived, installed=tuple((self.store.meta(_key(derived)) or {})["installed"]))

    def close(self) -> None:
        self._unpacked.clear()
        self._scratch.close()

    def _pulled(self, reference: str) -> str:
        digest = str((self.store.meta(f"pulled-sif:{reference}") or {}).get("digest", ""))
        return digest if self.store.meta(f"image:sif:{digest}") is not None else ""

    def _file(self, base: Image) -> Path:
        if (manifest := self.store.manifest(_key(base))) is None:
            raise MachineError(f"The image of {base.reference} was removed from the cache while in use.")
        return self.store.path(manifest[_FILE])

    def _keep(self, base: Image, file: Path, label: str, installed: Sequence[str] = ()) -> None:
        self.store.save(_key(base), {_FILE: self.store.add_file(file)}, label, {"installed": installed})

    @cached_property
    def _quickly(self) -> list[str]:
        """The flags for compression level 1: a ninth of the CPU time, for a file that is a ninth larger."""
        # Root's images must be like everyone else's, with one owner and no device nodes.
        plain = "" if os.geteuid() else " -all-root -action exclude@type(c)||type(b)"
        known = "--mksquashfs-args" in self.program.call(["build", "--help"])[1]
        return ["--mksquashfs-args", f"-Xcompression-level 1{plain}"] if known else []

    def _convert(self, base: Image, arguments: Sequence[str | Path]) -> None:
        """Run `apptainer build`."""
        with ExitStack() as stack:
            temporary = ""
            # Sites point this at a local disk, where unpacking is far quicker than in a shared cache.
            if os.path.isdir(local := self.program.setting("TMPDIR")):
                temporary = tempfile.mkdtemp(prefix="bisect-rocm-", dir=local)
                stack.callback(remove_folder, temporary)
            code, output = self.program.call(["build", "--force", *arguments], temporary)
        if code and re.search(r"(?i)no space left|quota exceeded", output):
            raise MachineError(
                f"The disk filled up with {base.reference}. Free some, or point BISECT_ROCM_CACHE or "
                "APPTAINER_TMPDIR at a larger one."
            )
        if code:
            cause = last_words(output) or f"exit {code}"
            raise MachineError(f"Apptainer can't convert {base.reference}: {cause}. Check its installation.")

    def _download(self, base: Image, file: Path) -> None:
        """Fetch the layers ourselves, since Apptainer starts one that was cut from nothing."""
        with oci_layout(base, self.registries, self.store) as layout:
            self.progress.working(f"Converting {base.reference}")
            self._convert(base, [*self._quickly, file, f"oci:{layout}"])

    def _build(self, base: Image, derived: Image, script: str, files: Sequence[Path]) -> bool:
        with self.store.scratch() as folder:
            root = folder / "root"
            self._convert(base, ["--sandbox", root, self._file(base)])
            # A writable container gets no mount points made for it, so only /tmp can take the files.
            (folder / "tmp").mkdir()
            names = [f"/tmp/{number}.deb" for number in range(len(files))]
            start = [*EXEC, "--writable", "--no-mount", "home", "--pwd", "/", "--workdir", str(folder)]
            for file, name in zip(files, names, strict=True):
                (folder / name.lstrip("/")).touch()
                start += bind(file, name)
            # The host's fakeroot library does not load in an image with an older C library.
            for rights in (self.program.as_root(fake_owners=True), self.program.as_root()):
                shell = [*start, *rights, str(root), "/bin/sh", "-c"]
                code, output = self.program.call([*shell, APT_AS_ROOT])
                if code == 0:
                    break
            else:
                raise MachineError(
                    f"{base.reference} lacks packages that ROCm needs, and installing them takes user "
                    f"namespaces, which Apptainer can't use here: {last_words(output)}. "
                    "Name an image that has them with --base-image."
                )
            installed = installed_by(base, *self.program.call([*shell, script, "sh", *names]), self.progress)
            if installed:
                self._convert(base, [*self._quickly, folder / _FILE, root])
                self._keep(derived, folder / _FILE, f"base on {base.reference}", installed)
        return bool(installed)


def _key(base: Image) -> str:
    return f"image:{base.id}"


class _Output(io.RawIOBase):
    """A command's output. If the command fails, reading does, so that no cut archive passes for whole."""

    def __init__(self, command: Sequence[str], env: dict[str, str], base: Image) -> None:
        self._base = base
        self._errors: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115 - closed with this stream
        self._process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=self._errors, env=env
        )

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        assert self._process.stdout
        length = os.readv(self._process.stdout.fileno(), [buffer])
        if not length:
            self._check()
        return length

    def _check(self) -> None:
        if self._process.returncode is None and self._process.wait() not in (0, _ABSENT):
            self._errors.seek(0)
            cause = last_words(self._errors.read().decode(errors="replace"))
            raise Transient(f"Reading {self._base.reference} failed: {cause}.")

    def close(self) -> None:
        if self.closed:
            return
        assert self._process.stdout
        super().close()
        with self._errors, self._process:
            # A reader stops at the archive's end mark, and tar says only after it that a file was unreadable.
            if len(self._process.stdout.read(_PADDING + 1)) <= _PADDING:
                self._check()
