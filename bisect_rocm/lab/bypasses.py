"""Find evidence that a run ignored its stack's ROCm, so that every release would run alike."""

from __future__ import annotations

import os
import posixpath
import re
from pathlib import Path

from bisect_rocm.components import providers
from bisect_rocm.components.wheel_layout import in_wheel
from bisect_rocm.lab.loads import (
    MANAGEMENT,
    RUNTIMES,
    LoadedFiles,
    components_of,
    in_tree,
    read_loads,
)
from bisect_rocm.lab.steps import StackSteps, StepResult
from bisect_rocm.lab.workspace import Workspace

# Python starts these with an environment of its own, to look for a library.
_HARMLESS = ("ldconfig", "ldconfig.real")
_LISTS_GPUS = re.compile(rb"initialize program: (.*/)?(rocminfo|amdgpu-arch|offload-arch)\n")
_UP_TO_DATE = re.compile(
    rb"^(?:g?make: (?:.* is up to date|Nothing to be done).*|ninja: no work to do.*)", re.M
)
_INCLUDES = re.compile(rb"(?<!\S)(?:-I|-isystem) ?(/\S+?)/include\b")
_LOG_HEAD = 1 << 16


class Bypasses:
    """Says how runs got round their stacks. It remembers each release's own libraries, to compare them."""

    def __init__(self) -> None:
        self._checksums: dict[str, dict[str, str]] = {}  # by release, and then by the library's name

    def explain(self, steps: StackSteps, result: StepResult) -> str:
        """Say how the run just made ignored its stack, and what to do; empty if nothing shows that it did.

        This may execute a command, which removes the run's traces.
        """
        if result.step != "run":
            return ""
        loaded = result.executed.loaded
        cleared = _cleared_environment(steps.workspace, loaded)
        return (
            cleared
            or self._own_libraries(steps, loaded)
            or _idle_build(steps, result.log)
            or _other_headers(steps.workspace, result.log)
        )

    def _own_libraries(self, steps: StackSteps, loaded: LoadedFiles) -> str:
        roots = steps.workspace.session.roots
        own = [path for path in loaded.bundled if in_tree(path, roots) is None]
        runtimes = [path for path in own if components_of([path]) & RUNTIMES]
        if not own or (not runtimes and _used_the_tree(steps.workspace, loaded)):
            return ""
        if not self._are_always_the_same(steps, own):
            return ""
        library = (runtimes or own)[0]
        if in_wheel(library):
            return (
                f"The run loaded {library}, from a Python package that carries its own ROCm and is the same "
                "for every release. Hunt among such packages with --source wheel, or among framework "
                "images with --source image."
            )
        name = library.removeprefix(f"{steps.workspace.session.folder}/work/")
        return (
            f"The run loaded {name} from the reproducer's folder, in place of the release's own library. "
            "Take ROCm's libraries out of that folder, and let the loader path find them."
        )

    def _are_always_the_same(self, steps: StackSteps, libraries: list[str]) -> bool:
        workspace, stack = steps.workspace, steps.stack
        folder, options = workspace.session.folder, workspace.resources.options
        places = (
            os.path.join(folder, "work", each.destination) for each in workspace.resources.values.mounts
        )
        mounts = tuple(f"{posixpath.normpath(place)}/" for place in places)

        def is_the_users(path: str) -> bool:
            if f"{path}/".startswith(mounts):
                return True
            if path.startswith(f"{folder}/"):
                return workspace.checkpoint.is_untouched(path.removeprefix(f"{folder}/"))
            return not workspace.base

        if all(map(is_the_users, libraries)):
            return True
        in_releases_image = workspace.base and (stack.base or workspace.has_images_rocm)
        if stack.donor or (in_releases_image and not options.setup):
            return False
        # A set-up, a build or a base image gave them, and may give each release others.
        if stack.release not in self._checksums:
            self._checksums[stack.release] = steps.checksums(libraries)
        first, *others = self._checksums.values()
        return bool(first and others) and all(other == first for other in others)


def _used_the_tree(workspace: Workspace, loaded: LoadedFiles) -> bool:
    """Say whether the run worked with the tree's libraries. Listing the GPUs with them is not that."""
    if not any(map(providers.is_rocm_library, loaded.inside)):
        return False
    logs = [log for log in workspace.step.glob("loader.*") if not _LISTS_GPUS.search(log.read_bytes())]
    inside = (path for path in read_loads(logs).loaded if in_tree(path, workspace.session.roots))
    return bool(components_of(filter(providers.is_rocm_library, inside)) - MANAGEMENT)


def _cleared_environment(workspace: Workspace, loaded: LoadedFiles) -> str:
    log = workspace.step / "launches"
    if not log.is_file() or _used_the_tree(workspace, loaded):
        return ""
    for line in log.read_text(errors="replace").splitlines():
        kind, _, name = line.partition(" ")
        if name not in _HARMLESS:
            how = (
                f"went through {name}, which does not pass the environment on"
                if kind == "launcher"
                else f"started {name} with a cleared environment"
            )
            return (
                f"The run {how}, and was not seen to load the release's ROCm. Start the program directly, "
                "or pass LD_LIBRARY_PATH, ROCM_PATH and PATH on to it."
            )
    return ""


def _idle_build(steps: StackSteps, log: Path) -> str:
    if steps.build_was_idle:
        return (
            "The build made nothing, even when it was repeated, so the run used what came with the "
            "reproducer's folder. Remove the old output from that folder, or let --build clean it first."
        )
    if steps.reproducer.build:
        return ""
    if said := _UP_TO_DATE.search(_head_of(log)):
        words = said[0].decode(errors="replace").strip()
        return (
            f'The run\'s own build made nothing ("{words}"), so it used the '
            "output that came with the reproducer's folder. Build with --build, which is redone from clean."
        )
    return ""


def _other_headers(workspace: Workspace, log: Path) -> str:
    """Look in the commands that a build printed for the headers of a ROCm that is installed on the host."""
    if workspace.base:
        return ""
    printed = b"\n".join(_head_of(each) for each in (log.with_suffix(".build.log"), log) if each.is_file())
    prefixes = {os.path.realpath(os.fsdecode(prefix)) for prefix in _INCLUDES.findall(printed)}
    others = sorted(prefix for prefix in prefixes if os.path.isfile(f"{prefix}/.info/version"))
    if not others or prefixes & set(map(os.path.realpath, workspace.session.roots)):
        return ""
    return (
        f"The build took its headers from {others[0]}, whatever the release. Let it take that path from "
        "$ROCM_PATH, as in `ROCM_PATH ?= /opt/rocm`."
    )


def _head_of(log: Path) -> bytes:
    with log.open("rb") as file:
        return file.read(_LOG_HEAD)
