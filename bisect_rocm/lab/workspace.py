"""One stack's folder, tree and session, and the execution of single commands in it."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bisect_rocm.components.wheel_layout import in_wheel, pinned_packages
from bisect_rocm.errors import MachineError
from bisect_rocm.images.images import Image
from bisect_rocm.journal.journal import REPRODUCER, Journal
from bisect_rocm.journal.records import Prepared, PreparedPackage
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.checkpoint import Checkpoint
from bisect_rocm.lab.inherited import steering
from bisect_rocm.lab.loads import LoadedFiles, read_loads, sort_loads
from bisect_rocm.lab.scripts import command
from bisect_rocm.processes.local import Exit
from bisect_rocm.runners.runner import FOLDER, Place, Session
from bisect_rocm.stacks.bases import Bases
from bisect_rocm.stacks.release_files import ReleaseFiles
from bisect_rocm.stacks.resources import Resources
from bisect_rocm.stacks.stack_tree import Tree, tree_of
from bisect_rocm.stacks.wheel_tree import has_wheels
from bisect_rocm.store.files import remove_folder, writing
from bisect_rocm.store.tree import compose, damaged

_LEAST_FREE = 1 << 20
_ROCMINFO_LIMIT = 40_000
_CHORE_TIME = 600.0


@dataclass(frozen=True)
class Executed:
    """How one command went."""

    exit: Exit
    seconds: float
    loaded: LoadedFiles


class Workspace:
    """Where a stack's commands run. The working folder outlasts a move, so that another stack can build."""

    def __init__(
        self, resources: Resources, journal: Journal, files: ReleaseFiles, bases: Bases, folder: Path
    ) -> None:
        self.resources, self.journal, self.files, self._bases = resources, journal, files, bases
        self.root, self.folder = folder, folder / "stack"
        self.step = self.folder / "step"
        self.tree = Tree()
        self.base: Image | None = None
        self._stack: Stack | None = None
        self._session: Session | None = None
        self._outdated = True
        self._inherited: dict[str, str] = {}
        self._saved: bool | None = None  # whether the checkpoint was saved; None before the first run
        self._lay_out()
        self._unwatch = files.watch(self._outdate)

    @property
    def session(self) -> Session:
        assert self._session, "enter a stack first"
        return self._session

    @property
    def has_images_rocm(self) -> bool:
        """Whether the stack's ROCm is the one that came with its image."""
        return self.tree.files is None and self.tree.folder is None

    def enter(self, stack: Stack) -> None:
        """Open the stack, or bring its tree up to date with what is wanted now."""
        if stack != self._stack:
            self._leave()
            self.base = self._bases.get(stack)
        if not self._session or self._outdated:
            self.tree = tree_of(stack, self.base, self.files, self.resources, self.journal)
            self._outdated = False
            if self.tree.files is not None:
                compose(self.resources.store, self.tree.files, self.root / "rocm", private=self.files.private)
        if not self._session:
            place = Place(
                base=self.base,
                tree=self.root / "rocm" if self.tree.files is not None else self.tree.folder,
                prefixes=self.tree.prefixes,
                folder=self.folder,
                shared=command.open_folder(self.resources.scratch / "shared"),
            )
            self._stack, self._session = stack, self.resources.runner.open(place)
            self.empty_kernel_caches()

    def execute(
        self, body: str, log: Path, timeout: float, extra_env: Mapping[str, str] = {}, until: str = ""
    ) -> Executed:
        session = self.session
        remove_folder(self.step)
        command.open_folder(self.step)
        command.open_folder(self.step / "artifacts")
        log.write_bytes(b"")
        began = time.monotonic()
        ended = session.execute(self._script(body, extra_env), log, timeout, until)
        seconds = time.monotonic() - began if ended.seconds is None else ended.seconds
        self._mend_the_store()
        self._check_room(log)
        asked = self.step / "asked"
        tools = asked.read_text(errors="replace").split() if asked.is_file() else []
        loads = read_loads(self.step.glob("loader.*"))
        work, wheels = f"{session.folder}/work", has_wheels(self.tree.files)
        loaded = sort_loads(loads, tools, session.roots, work, self._is_foreign, of_wheels=wheels)
        return Executed(ended, seconds, loaded)

    def rewind(self) -> bool:
        """Give the coming run the folders as the first run found them, and say whether that worked."""
        with writing(self.root):
            if self._saved is not None:
                return self._saved and self.checkpoint.restore(self._change_files)
            if "HOME" not in self.session.env:
                self.execute(command.LINK_HOME, self.root / "home.log", _CHORE_TIME)
            self._saved = self.checkpoint.save(self._change_files, remote=bool(self.resources.options.slurm))
            return True

    def start_over(self) -> None:
        """Forget all that was done in the stack."""
        self._leave()
        remove_folder(self.root)
        self._lay_out()

    def interact(self, body: str) -> int:
        code = self.session.interact(self._script(body, {}))
        self._mend_the_store()
        return code

    def keep_artifacts(self, destination: Path) -> bool:
        """Copy what the last command left for keeping, if it left anything."""
        if not any((left := self.step / "artifacts").glob("*")):
            return False
        shutil.copytree(left, destination, symlinks=True, dirs_exist_ok=True, copy_function=_copy_if_plain)
        return True

    def prepared(self, stack: Stack) -> Prepared:
        """Record what the stack really consists of."""
        packages = []
        for name, release in sorted(self.tree.origins.items()):
            contents = self.files.contents(release)
            if (component := contents.components.get(name)) and (not stack.donor or name in stack.swapped):
                urls = contents.urls(name)
                packages += [
                    PreparedPackage(
                        component=name,
                        name=each,
                        version=component.version,
                        sha256=sha,
                        url=urls.get(each, ""),
                    )
                    for each, sha in component.packages.items()
                ]
        base, rocminfo, chosen = self.base, self.folder / "rocminfo", self.folder / "python"
        python = chosen.read_text(errors="replace").strip() if base and chosen.exists() else ""
        described = rocminfo.read_text(errors="replace") if stack.whole and rocminfo.exists() else ""
        return Prepared(
            stack=stack,
            image=base.reference if base else "",
            digest=base.digest if base else "",
            installed=base.installed if base else (),
            packages=tuple(packages),
            python="" if python.startswith(FOLDER) else python,  # a stack's own venv is no part of the image
            rocminfo=described[:_ROCMINFO_LIMIT],
            inherited=self._inherited,
            needs=tuple(self.files.contents(stack.release).needs if self.tree.origins else ()),
            pinned=tuple(pinned_packages(self.tree.files or {})),
        )

    def empty_kernel_caches(self) -> None:
        remove_folder(self.folder / "kernels")
        command.open_folder(self.folder / "kernels")
        self.checkpoint.empty_caches(self._change_files)

    def close(self) -> None:
        self._unwatch()
        self._leave()
        remove_folder(self.root)

    def _lay_out(self) -> None:
        if self.root.exists():
            raise MachineError(f"{self.root} holds files that this user can't remove. Remove it as root.")
        self.root.mkdir()
        command.lay_out(self.folder)
        mounts = (os.path.join(FOLDER, "work", mount.destination) for mount in self.resources.values.mounts)
        # On the host a mount is a link, which is restored like any other.
        points = [os.path.relpath(path, FOLDER) for path in mounts] if self.resources.runner.images else []
        self.checkpoint = Checkpoint(self.folder, self.journal.folder / REPRODUCER, points)
        self._saved = None

    def _change_files(self, script: str) -> bool:
        """Run a script in the stack's folder, with the rights of whoever owns its files."""
        (self.folder / "files.sh").write_text(script, errors="surrogateescape")
        code = self.session.run_as_owner("files.sh")
        if code is None:
            code = subprocess.run(["/bin/sh", "files.sh"], cwd=self.folder, capture_output=True).returncode
        return code == 0

    def _outdate(self) -> None:
        self._outdated = True

    def _leave(self) -> None:
        session, self._session, self._stack = self._session, None, None
        if session:
            session.close()

    def _script(self, body: str, extra_env: Mapping[str, str]) -> str:
        assert self._stack
        began, session = self.journal.began, self.session
        framework = began.reproducer.framework
        env = command.environment(session, images_own=self.has_images_rocm, framework=framework)
        # Built once for each base, against its own C library.
        built_for = zlib.crc32(self.base.id.encode()) if self.base else 0
        env["BISECT_ROCM_AUDITOR"] = f"{session.shared}/audit-{built_for:x}.so"
        env["BISECT_ROCM_RELEASE"] = self._stack.release
        if environment := self._bases.environment(self._stack):
            env["BISECT_ROCM_BASE_PYTHON"] = f"{environment}/bin/python3"
        if self.base and has_wheels(self.tree.files):  # the tree is read-only, and torch is slow to compile
            env["PYTHONPYCACHEPREFIX"] = f"{session.shared}/bytecode"
        if began.gfx_override:
            env["HSA_OVERRIDE_GFX_VERSION"] = began.gfx_override
        compiler = self.journal.planned(self._release_of("bin/hipcc", "hip/bin/hipcc"))
        env |= command.compiler_variables(compiler.rocm, began.gfx)
        given = self.resources.values.env
        self._inherited = steering(session.users_env, overridden={*env, *given})
        command.write_script(self.folder / "command.sh", session, env, {**given, **extra_env}, body)
        return f"{session.folder}/command.sh"

    def _is_foreign(self, library: str) -> bool:
        """Say whether a library is from the install behind a mix, or replaces one that the tree lacks."""
        if library.startswith(tuple(f"{prefix}/" for prefix in self.tree.prefixes)):
            return True
        if library.startswith(("/usr/lib", "/lib")) or in_wheel(library) or self.tree.files is None:
            return False
        name = f"lib/{os.path.basename(library)}"
        return name not in self.tree.files and self.files.any_has(name)

    def _release_of(self, *paths: str) -> str:
        """Name the release that gives the stack a file, which has one of these paths."""
        assert self._stack
        stack = self._stack
        donated = self.files.fetch(stack.donor) if stack.swapped else {}
        swapped = any(path in donated.get(name, ()) for name in stack.swapped for path in paths)
        return stack.donor if swapped else stack.release

    def _check_room(self, log: Path) -> None:
        """Stop if a disk is full, since the command may have failed for that alone."""
        images = self.resources.runner.images.folder() if self.resources.runner.images else None
        for folder in (self.folder, log.parent, images or self.folder):
            if shutil.disk_usage(folder).free < _LEAST_FREE:
                raise MachineError(f"The disk that holds {folder} is full. Free some space on it.")

    def _mend_the_store(self) -> None:
        """Undo any write to the tree. On the host it is not read-only, and its files are the store's own."""
        if self.base or self.tree.files is None:
            return
        if self.files.private:
            self._outdate()  # composing again undoes whatever the command wrote
        elif damaged(self.resources.store, self.tree.files):
            self.resources.progress.warn("The reproducer writes to its ROCm tree, so each stack gets a copy.")
            self.files.use_copies()


def _copy_if_plain(source: str, destination: str) -> None:
    """Copy a regular file. A pipe would block for ever, and another user's private file can't be read."""
    if Path(source).is_file():
        try:
            shutil.copyfile(source, destination)
        except PermissionError:
            Path(destination).write_text("This artifact was not readable outside the stack.\n")
