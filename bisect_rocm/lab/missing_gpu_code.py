"""Which of the binaries that a run loaded have no code for the GPU."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from bisect_rocm.gpucode import scan
from bisect_rocm.lab.loads import read_loads
from bisect_rocm.lab.workspace import Workspace
from bisect_rocm.store.elf import stem

# The loader names a program as it was started, which is often by a relative path.
_PROGRAM = re.compile(r"\s*\d+:\s+initialize program: (.*)")


class MissingGpuCode:
    """Finds the loaded binaries that lack this GPU's code. It reads each, maybe gigabytes, once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lacks: dict[Path, bool] = {}

    def in_last_command(self) -> tuple[str, ...]:
        """Name those of the last command, without a version, so that names hold in every release."""
        gpus = self._workspace.journal.began.gfx
        files = set(self._files()) if any(gpus) else set()
        for file in files - self._lacks.keys():
            self._lacks[file] = any(library.lacks(gfx) for library in scan(file) for gfx in gpus)
        return tuple(sorted({stem(file.name) for file in files if self._lacks[file]}))

    def _files(self) -> Iterator[Path]:
        """List the loaded files that can be read from outside the stack, which an image's own can't."""
        workspace, session = self._workspace, self._workspace.session
        places = {session.folder: workspace.folder}
        if tree := workspace.root / "rocm" if workspace.tree.files is not None else workspace.tree.folder:
            places |= dict.fromkeys(session.roots, tree)
        if not workspace.base:
            places[""] = Path("/")
        for path in self._loaded():
            inside = (place for place in places if path.startswith(f"{place}/"))
            if (place := max(inside, key=len, default=None)) is not None:
                file = places[place] / path[len(place) + 1 :]
                if file.is_file():
                    yield file

    def _loaded(self) -> set[str]:
        logs = list(self._workspace.step.glob("loader.*"))
        paths = read_loads(logs).loaded
        for log in logs:
            with log.open(errors="surrogateescape") as lines:
                for match in filter(None, map(_PROGRAM.match, lines)):
                    paths.add(posixpath.join(self._workspace.session.folder, "work", match[1]))
        return set(map(posixpath.normpath, paths))
