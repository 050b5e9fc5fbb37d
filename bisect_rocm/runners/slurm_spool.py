"""The folders in the shared cache through which a hunt and its job steps talk, one for each command."""

from __future__ import annotations

import json
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from bisect_rocm.processes.local import Exit
from bisect_rocm.runners.slurm_step import LOG, REQUEST, RESULT, TRACES
from bisect_rocm.store.files import remove_folder, writing
from bisect_rocm.store.store import Store

# What srun and the step's own program printed.
SAID = "said"

# Said by the cgroup plugin (oom-kill before 23.02), by srun, and by memory accounting without cgroups.
_OUT_OF_MEMORY = re.compile(r"oom[-_]kill event|Out Of Memory|[Ee]xceeded (job |step )?memory limit")
_ABANDONED = 30 * 86400
_KILLED = 137


class Spool:
    """One hunt's folders. They outlive a killed hunt, whose last result may still arrive."""

    def __init__(self, store: Store, hunt: str) -> None:
        self.folder = store.records.with_name("slurm") / hunt
        self.pulse = self.folder / "pulse"
        for other in self.folder.parent.glob("*"):
            with suppress(OSError):
                if other != self.folder and other.stat().st_mtime < time.time() - _ABANDONED:
                    remove_folder(other)

    def step(self, name: str) -> JobStep:
        return JobStep(self.folder / f"{name}.step")

    def tidy(self, *, keep: JobStep | None = None, keep_ended: bool = False) -> None:
        for step in map(JobStep, self.folder.glob("*.step")):
            if not (keep and step.folder == keep.folder) and not (keep_ended and step.result()):
                step.remove()
        with suppress(OSError):
            if keep_ended:
                self.pulse.unlink(missing_ok=True)
            self.folder.rmdir()


class JobStep:
    """The folder of one command."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def begin(self, request: dict[str, Any]) -> None:
        self.remove()
        with writing(self.folder):
            self.folder.parent.parent.mkdir(exist_ok=True)
            self.folder.parent.mkdir(0o700, exist_ok=True)
            self.folder.mkdir()
            (self.folder / REQUEST).write_text(json.dumps(request))

    def result(self) -> dict[str, Any]:
        """Read what the step left, which is nothing unless it came to its end."""
        with suppress(OSError, ValueError):
            os.listdir(self.folder)  # makes NFS look again
            return dict(json.loads((self.folder / RESULT).read_text()))
        return {}

    def said(self) -> str:
        with suppress(OSError):
            return (self.folder / SAID).read_text(errors="replace")
        return ""

    def out_of_memory(self) -> bool:
        return bool(_OUT_OF_MEMORY.search(self.said()))

    def deliver(self, log: Path, traces: Path) -> Exit:
        """Put the output and the traces where a local command would have left them."""
        request = json.loads((self.folder / REQUEST).read_text())
        # A run that is picked up worked in the killed hunt's folders, which have other names now.
        old, new = (os.fsencode(Path(path).parents[1]) for path in (request["traces"], traces))
        if (self.folder / TRACES).is_dir():
            remove_folder(traces)
            (self.folder / TRACES).rename(traces)
        for file in traces.glob("loader.*") if old != new else ():
            file.write_bytes(file.read_bytes().replace(old + b"/", new + b"/"))
        with suppress(FileNotFoundError), (self.folder / LOG).open("rb") as output, log.open("ab") as kept:
            shutil.copyfileobj(output, kept)
        # Only a step that Slurm killed whole for its memory is delivered without a result.
        fields = self.result().get("exit") or {"code": _KILLED, "kernel_log": ()}
        oom = fields["code"] != 0 and self.out_of_memory()
        ended = {"kernel_log": tuple(fields["kernel_log"]), "oom_killed": oom or None}
        return Exit(**fields | ended)

    def remove(self) -> None:
        remove_folder(self.folder)
