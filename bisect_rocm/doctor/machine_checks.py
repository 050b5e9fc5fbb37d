"""Whether this machine is ready for a hunt. Each check stands alone, and each failure names its fix."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from bisect_rocm.doctor.check import Answer, Check, checked
from bisect_rocm.doctor.source_checks import SourceChecks
from bisect_rocm.doctor.unsupported_gpus import runtime_warning
from bisect_rocm.errors import BisectError, MachineError
from bisect_rocm.images import apptainer_program
from bisect_rocm.images.docker_engine import connect, image_folder, talking
from bisect_rocm.machine import gpus
from bisect_rocm.machine.driver import driver_warning
from bisect_rocm.machine.facts import IN_KERNEL, describe
from bisect_rocm.net.http import Http
from bisect_rocm.options import Options
from bisect_rocm.processes.gpgv import INSTALL_GPGV, gpgv_command
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import show_size
from bisect_rocm.runners.apptainer import ApptainerRunner
from bisect_rocm.runners.docker import DockerRunner
from bisect_rocm.runners.runner import Access, Runner
from bisect_rocm.sources import source_class
from bisect_rocm.sources.choice import needs_images, prefers_host
from bisect_rocm.sources.listing import gfx_of
from bisect_rocm.store.store import Store
from bisect_rocm.versions.version import Version

# A release takes 3 to 30 GB, and the component stage needs two at once.
_LEAST_DISK = 3e9
_AMPLE_DISK = 2 * 30e9


def examine(options: Options, progress: Progress) -> list[Check]:
    with closing(SourceChecks(options)) as sources:
        progress.working("Checking the machine")
        machine = _Machine(options, sources.names)
        engine = checked("engine", machine.engine)
        on_host = engine.status != "ok" or options.runner == "apptainer"

        def of_gpu(name: str, test: Callable[[], Answer]) -> Check:
            return Check(name, "skipped", "--gpu none") if options.gpu == "none" else checked(name, test)

        checks = [
            of_gpu("driver", _driver),
            of_gpu("gpu", machine.gpu),
            of_gpu("permissions", lambda: machine.permissions(on_host)),
            engine,
            checked("container", machine.container),
            checked("gpgv", machine.gpgv),
            checked("cache", _cache),
        ]
        if folder := machine.image_folder:
            checks.append(checked("images", lambda: _room(folder, "Run `docker system prune`")))
        progress.working("Checking the sources")
        checks += sources.checks()
        releases = sources.ends or sorted(sources.found)[-1:]
        return [
            *checks,
            of_gpu("support", lambda: _support(releases)),
            of_gpu("runtime", lambda: _runtime(releases, gfx_of(options))),
        ]


class _Machine:
    """The checks of this machine that depend on the options."""

    def __init__(self, options: Options, sources: Sequence[str]) -> None:
        self._options, self._sources = options, sources
        self.image_folder: Path | None = None
        self._runner = ""  # the one that would run containers, once `engine` has found it

    def gpu(self) -> Answer:
        chosen = gpus.choose_gpus(self._options.gpu)
        listed = "; ".join(
            f"{gpu.index}: {gpu.name} ({gpu.gfx or 'unknown target'}){'' if gpu in chosen else ', not used'}"
            for gpu in gpus.list_gpus()
        )
        if override := os.environ.get("HSA_OVERRIDE_GFX_VERSION"):
            posing = ", ".join(gpus.effective_gfx(chosen, override))
            return (
                "warning",
                f"{listed}. HSA_OVERRIDE_GFX_VERSION makes it pass for {posing}; unset it if unmeant.",
            )
        if not self._options.gfx and not all(gpu.gfx for gpu in chosen):
            return "warning", f"{listed}. The kernel does not name the target. Give it with --gfx."
        return "ok", listed

    def permissions(self, on_host: bool) -> Answer:
        try:
            chosen = gpus.choose_gpus(self._options.gpu)
        except BisectError:
            return "skipped", "there is no GPU to open"
        try:
            gpus.check_access(chosen)
        except MachineError as error:
            if on_host:
                raise
            return "warning", f"{error} Unless the engine is rootless, containers work without that."
        return "ok", f"{', '.join(gpus.devices(chosen).values())} can be opened"

    def engine(self) -> Answer:
        options = self._options
        if options.runner == "host" or (options.runner == "auto" and prefers_host(options)):
            return "skipped", "runs are on the host"
        if options.runner == "apptainer":
            if path := apptainer_program.installed():
                self._runner = "apptainer"
                return "ok", "SingularityCE" if os.path.realpath(path).endswith(
                    "singularity"
                ) else "Apptainer"
            return "failed", "apptainer is not on PATH, nor is singularity. Install one, or load its module."
        try:
            with closing(connect()) as client, talking("describing itself"):
                about, info = client.version(), client.info()
        except MachineError as error:
            if options.runner == "docker" or (
                needs_images(options, self._sources) and not apptainer_program.installed()
            ):
                raise
            if apptainer_program.installed():
                self._runner = "apptainer" if needs_images(options, self._sources) else ""
                return "warning", f"{error} Until then images run in Apptainer, and the rest on the host."
            return "warning", f"{error} Until then runs are on the host, and images can't be used."
        self._runner, self.image_folder = "docker", image_folder(info)
        return "ok", f"{'Podman' if 'podman' in str(about).lower() else 'Docker'} {about.get('Version', '')}"

    def container(self) -> Answer:
        if not self._runner:
            return "skipped", "no engine is in use"
        chosen: list[gpus.Gpu] = []
        with suppress(BisectError):  # which has a line of its own
            chosen = gpus.choose_gpus(self._options.gpu)
        access, quiet = Access(hunt=uuid.uuid4().hex[:16], gpus=chosen), Progress()
        with closing(Store()) as store:
            runner: Runner = (
                DockerRunner(access, store, Http(), quiet)
                if self._runner == "docker"
                else ApptainerRunner(access, store, Http(), quiet, gpus=bool(chosen), installs=False)
            )
            runner.try_out()
        return "ok", f"a trial container sees the cache{' and opens the GPU' if chosen else ''}"

    def gpgv(self) -> Answer:
        if command := gpgv_command():
            return "ok", command[0]
        if not any(source_class(name).signed for name in self._sources):
            return "skipped", "no apt repository is in use"
        lenient = self._options.allow_unsigned and not self._options.apt_key
        return "warning" if lenient else "failed", f"Signatures can't be checked. {INSTALL_GPGV}"


def _driver() -> Answer:
    facts = describe(())
    if not facts["driver"]:
        gpus.choose_gpus(None)  # raises, with the reason and the fix
        return "warning", "A GPU is there, but /sys/module/amdgpu is not, so the driver's version is unknown."
    which = "the kernel's own" if facts["driver"] == IN_KERNEL else facts["driver"]
    return "ok", f"amdgpu, {which}, on Linux {facts['kernel']}"


def _support(releases: Sequence[Version]) -> Answer:
    driver = describe(())["driver"]
    if not releases:
        return "skipped", "no release was found"
    if not driver_warning(driver, Version((0, 0, 0))):  # every known window starts later than that
        return "skipped", "AMD's window for this driver is not known"
    if warnings := [text for release in releases if (text := driver_warning(driver, release))]:
        return "warning", f"{' '.join(warnings)} Install a driver of that time, or hunt inside the window."
    return "ok", f"AMD supports {' and '.join(map(str, releases))} on this driver"


def _runtime(releases: Sequence[Version], gfx: Sequence[str]) -> Answer:
    targets = [target for target in dict.fromkeys(gfx) if target]
    if not releases or not targets:
        return "skipped", "the GPU's target is not known" if releases else "no release was found"
    if warnings := [text for each in releases for gpu in targets if (text := runtime_warning(each, gpu))]:
        return "warning", f"{' '.join(warnings)} Move that end, unless the GPU's support is what you hunt."
    return "ok", f"nothing is known against {', '.join(targets)} in {' and '.join(map(str, releases))}"


def _cache() -> Answer:
    with closing(Store()) as store:
        return _room(store.root, "Run `bisect-rocm cache --prune`, or move it with BISECT_ROCM_CACHE")


def _room(folder: Path, fix: str) -> Answer:
    free = shutil.disk_usage(folder).free
    said = f"{folder} has {show_size(free)} free"
    if free >= _AMPLE_DISK:
        return "ok", said
    return "failed" if free < _LEAST_DISK else "warning", f"{said}, and one release takes 3 to 30 GB. {fix}."
