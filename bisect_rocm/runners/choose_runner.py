"""Make the runner that the options call for."""

from __future__ import annotations

from bisect_rocm.errors import Transient, UsageError
from bisect_rocm.images import apptainer_program
from bisect_rocm.machine.gpus import check_access
from bisect_rocm.net.http import Http
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.runners.apptainer import ApptainerRunner
from bisect_rocm.runners.docker import DockerRunner
from bisect_rocm.runners.host import HostRunner
from bisect_rocm.runners.runner import Access, Runner
from bisect_rocm.runners.slurm import SlurmRunner
from bisect_rocm.runners.slurm_job import Queue
from bisect_rocm.runners.slurm_spool import Spool
from bisect_rocm.store.store import Store


def make_runner(
    options: Options,
    access: Access,
    store: Store,
    http: Http,
    progress: Progress,
    *,
    needs_images: bool,
    prefers_host: bool = False,
) -> Runner:
    """Make the runner that --runner names, or else the one that best suits the sources."""

    def as_this_user(*, in_apptainer: bool) -> Runner:
        check_access(access.gpus)
        if not in_apptainer:
            return HostRunner(access)
        gpus, installs = options.gpu != "none", bool(options.setup)
        return ApptainerRunner(access, store, http, progress, gpus=gpus, installs=installs)

    _check_slurm_options(options)
    auto, has_apptainer = options.runner == "auto", bool(apptainer_program.installed())
    wants_base = needs_images or not prefers_host
    if options.slurm:
        queue = Queue(options, access.hunt, progress)
        suits = needs_images or (wants_base and has_apptainer)
        inner = as_this_user(in_apptainer=options.runner == "apptainer" or (auto and suits))
        return SlurmRunner(inner, access.hunt, queue, Spool(store, access.hunt), progress)
    if options.runner == "docker" or options.docker_flags or (auto and needs_images and not has_apptainer):
        return DockerRunner(access, store, http, progress)
    if auto and wants_base:
        try:
            return DockerRunner(access, store, http, progress)
        except Transient as error:
            progress.say(f"{error} Running {'in Apptainer' if needs_images else 'on the host'} instead.")
    return as_this_user(in_apptainer=options.runner == "apptainer" or (auto and needs_images))


def _check_slurm_options(options: Options) -> None:
    if options.slurm and options.runner == "docker":
        raise UsageError("A container engine runs outside Slurm's jobs. Use --runner apptainer or host.")
    for name in ("partition", "account", "gpus", "time"):
        if getattr(options, f"slurm_{name}") and not options.slurm:
            raise UsageError(f"--slurm-{name} does nothing without --slurm. Add --slurm, or leave it out.")
