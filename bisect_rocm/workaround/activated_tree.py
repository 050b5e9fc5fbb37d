"""A workaround as a whole ROCm tree, with the script that makes a shell use it."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from pathlib import Path
from shlex import quote

from bisect_rocm.images.images import Image
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.scripts.command import TREE_VARIABLES, USE_TREE, VENDOR, VENDOR_FILE
from bisect_rocm.lab.setup_pins import copy_pins
from bisect_rocm.report.text import one_line
from bisect_rocm.runners.rocm_locations import ROCM_LOCATIONS
from bisect_rocm.runners.runner import Place, Session
from bisect_rocm.stacks.stack_tree import Tree
from bisect_rocm.workaround.out_folder import copy_files
from bisect_rocm.workaround.written import Written


class ActivatedTree(Written):
    """Holds rocm/, opencl/ and activate."""

    _stack: Stack
    _tree: Tree
    _base: Image | None

    def write(self, stack: Stack, base: Image | None, tree: Tree) -> None:
        self._stack, self._base, self._tree = stack, base, tree
        self._write_for(self.folder)

    def open(self, place: Place) -> Session:
        tree = self.folder / "rocm"
        # A container gets the folder as a --mount, and nothing at /opt/rocm.
        session = self.lab.resources.runner.open(replace(place, tree=None if place.base else tree))
        session.rocm, session.roots = "", (str(tree),)  # so that only activate leads there
        return session

    def prelude(self) -> str:
        script, tree = (quote(str(self.folder / name)) for name in ("activate", "rocm"))
        return f". {script} || exit\nexport BISECT_ROCM_TREE={tree}\n"

    def finish(self, destination: Path) -> dict[str, str]:
        self._write_for(destination)  # which also undoes whatever a run wrote to the tree
        copy_pins(self.lab.journal.folder, self.folder)
        return {"Use it": f". {quote(str(destination / 'activate'))}", "Go back": "deactivate_rocm"}

    def caveat(self) -> str:
        if not self._base:
            return ""
        added = f", with {', '.join(self._base.installed)}" if self._base.installed else ""
        return (
            f"Like the hunt, the check ran in a container ({self._base.reference}{added}), not on this host."
        )

    def _write_for(self, destination: Path) -> None:
        copy_files(self.lab.resources.store, self._tree.files or {}, self.folder / "rocm")
        (self.folder / "opencl").mkdir(exist_ok=True)
        (self.folder / "opencl" / VENDOR_FILE).write_text(f"{VENDOR}\n")
        script = activate_script(self._stack, destination)
        (self.folder / "activate").write_text(script, encoding="utf-8", errors="surrogateescape")


def activate_script(stack: Stack, folder: Path) -> str:
    text = Path(__file__).with_name("activate.sh").read_text()
    names = " \\\n    ".join(textwrap.wrap(" ".join((*TREE_VARIABLES, *ROCM_LOCATIONS)), 90))
    text = text.replace("@VARIABLES@", names).replace("@USE_TREE@", textwrap.indent(USE_TREE, "  "))
    head, rest = text.replace("@PATH@", quote(str(folder / "activate"))).split("@STACK@", 1)
    return head + one_line(str(stack)) + rest
