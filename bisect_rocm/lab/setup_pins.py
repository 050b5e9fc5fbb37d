"""Keep pip, in --setup, off the wheels under test, and to the versions that it chose in the first stack."""

from __future__ import annotations

import shutil
from pathlib import Path
from urllib.parse import quote

from bisect_rocm.components.wheel_layout import distribution_of, distributions_in
from bisect_rocm.lab.workspace import Workspace

_NAME = "setup-pins.txt"
CONFLICT_HINT = (
    "pip may not replace the framework or ROCm under test. Give a requirements file that names them to "
    "--requirements, which leaves those lines out."
)


def constrain(workspace: Workspace) -> str:
    """Write the constraints, and give the sh line that makes pip heed them."""
    own = [f"{name}=={version}\n" for name, version in distributions_in(workspace.tree.files or ()).items()]
    chosen = next((file.read_text() for file in _places(workspace) if file.is_file()), "")
    (workspace.folder / "constraints.txt").write_text("".join(own) + chosen)
    (workspace.folder / "constraints.txt").chmod(0o644)
    url = f"file://{quote(workspace.session.folder)}/constraints.txt"  # since pip splits at spaces
    return f'export PIP_CONSTRAINT="{url}${{PIP_CONSTRAINT:+ $PIP_CONSTRAINT}}"\n'


def remember(workspace: Workspace) -> None:
    """Note what a set-up has installed, unless an earlier one is known."""
    infos = workspace.folder.glob("venv/lib/python*/site-packages/*.dist-info")
    # What came from a folder or a URL is pinned by the command itself.
    found = (distribution_of(info.name) for info in infos if not (info / "direct_url.json").exists())
    text = "".join(f"{name}=={version}\n" for name, version in sorted(filter(None, found)))
    if not any(file.is_file() for file in _places(workspace)):
        for file in _places(workspace):
            file.write_text(text)


def pins_in(folder: Path) -> list[str]:
    """List, as NAME==VERSION, what --setup installed in the hunt that has this folder."""
    file = folder / _NAME
    return file.read_text().split() if file.is_file() else []


def copy_pins(hunt: Path, folder: Path) -> None:
    if (hunt / _NAME).is_file():
        shutil.copyfile(hunt / _NAME, folder / _NAME)


def _places(workspace: Workspace) -> tuple[Path, Path]:
    # The hunt's folder outlasts a resume, and the cells of a sweep share only the scratch folder.
    return workspace.journal.folder / _NAME, workspace.resources.scratch / _NAME
