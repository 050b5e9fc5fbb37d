"""The image that each release runs on."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable
from importlib.resources import files

from bisect_rocm.errors import MachineError, Unavailable
from bisect_rocm.images import registry
from bisect_rocm.journal.records import Planned, Prepared
from bisect_rocm.journal.stack import Stack
from bisect_rocm.parallel import parallel
from bisect_rocm.runners.runner import Image
from bisect_rocm.sources.apt.companion import wanted_libdrm
from bisect_rocm.sources.image.image_source import mirrored
from bisect_rocm.stacks.resources import Hunt, ReleaseGone

Needs = tuple[tuple[str, ...], ...]

# Tarballs and folders list no Depends. These are what their runtimes link against.
_USUAL: Needs = (
    ("libnuma1",),
    ("libelf1", "libelf1t64"),
    ("libdrm-amdgpu1",),
    ("libatomic1",),
    ("perl",),
    ("ocl-icd-libopencl1",),  # from 6.3 to 7.2, ROCm has no OpenCL loader of its own
)
_USUAL_UBUNTU = "24.04"


class Bases:
    def __init__(self, hunt: Hunt, system_depends: Callable[[str], Needs]) -> None:
        self.hunt, self.system_depends = hunt, system_depends
        self._ready: dict[str, Image] = {}

    def reference(self, stack: Stack) -> str:
        """What would be pulled, or "" for the host. Stacks with equal references share a base."""
        if not self.hunt.runner.has_images:
            return ""
        planned = self.hunt.journal.planned(stack.base or stack.release)
        if planned.source == "image":
            return planned.location
        options = self.hunt.options
        ubuntu = f"ubuntu:{planned.details.get('ubuntu', _USUAL_UBUNTU)}"
        if options.base_image and self.hunt.runner.has(options.base_image):
            return options.base_image
        return mirrored(options.base_image or ubuntu, options.registry)

    def get(self, stack: Stack) -> Image | None:
        reference = self.reference(stack)
        if reference and reference not in self._ready:
            planned = self.hunt.journal.planned(stack.base or stack.release)
            make = self._pull if planned.source == "image" else self._build
            self._ready[reference] = make(planned, reference)
        return self._ready.get(reference)

    def let_go(self, version: str) -> list[str]:
        """Forget a release's own image, and return the store's keys that hold it."""
        base = self._ready.pop(self.hunt.journal.planned(version).location, None)
        return [f"image:{base.id}"] if base else []

    def _pinned(self, reference: str) -> str:
        """A resumed hunt must not follow a tag that has moved."""
        return next((r.digest for r in self.hunt.journal.all(Prepared) if r.image == reference), "")

    def _pull(self, planned: Planned, reference: str) -> Image:
        self.hunt.progress.working(f"Getting {reference}")
        try:
            digest = self._pinned(reference) or registry.digest(self.hunt.sources.http, reference)
            return self.hunt.runner.pull(reference, digest)
        except Unavailable as error:
            raise ReleaseGone(planned.version, error) from error

    def _build(self, planned: Planned, reference: str) -> Image:
        hunt = self.hunt
        hunt.progress.working(f"Preparing the base, {reference}")
        try:
            image = hunt.runner.pull(reference, self._pinned(reference))
        except Unavailable as error:
            raise MachineError(f"{error} Name another base with --base-image.") from error
        # One base serves every release of its era, so that it is never a difference between them.
        era = [
            other
            for other in hunt.journal.began.plan
            if other.source in ("apt", "dir", "tarball")
            and not other.untestable
            and (hunt.options.base_image or other.details.get("ubuntu") == planned.details.get("ubuntu"))
        ] or [planned]
        from_apt = [other.version for other in era if other.source == "apt"]
        needs = {group for groups in parallel(self.system_depends, from_apt) for group in groups}
        if len(from_apt) < len(era) and not hunt.options.base_image:
            needs.update(_USUAL)
        reproducer = hunt.journal.began.reproducer
        if not hunt.options.base_image or reproducer.kind == "python":
            needs.add(("python3",))
        if not hunt.options.base_image or reproducer.build:
            needs.add(("g++",))
        if hunt.gpus and not hunt.options.base_image:
            needs.add(("kmod",))  # from 4.1 to 5.4, rocminfo stops unless lsmod shows the driver
        companions = []
        if asking := [version for version in from_apt if wanted_libdrm(self.system_depends(version))]:
            companions = hunt.sources.apt.companion_debs(hunt.journal.planned(asking[-1]).release())
            needs.add(("libdrm-amdgpu1",))  # serves where the companion repository is missing
        wanted = sorted("|".join(filter(re.compile(r"[a-z0-9][a-z0-9+.-]+").fullmatch, g)) for g in needs)
        if not wanted:
            return image
        script = (
            f"wanted={shlex.quote(' '.join(wanted))}\nstrict={'' if hunt.options.base_image else 'yes'}\n"
            + (files("bisect_rocm.lab.scripts") / "base.sh").read_text()
        )
        return hunt.runner.derive(image, script, companions)
