"""Get the image that a stack runs on: a release's own, or a distribution with what ROCm needs."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from bisect_rocm.errors import MachineError, Unavailable
from bisect_rocm.images.images import Image, Images
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Prepared, Release
from bisect_rocm.journal.stack import Stack
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.source import USUAL_UBUNTU, Delivery, Needs, base_reference
from bisect_rocm.stacks.release_files import about
from bisect_rocm.stacks.resources import Resources

# For releases that don't say what they need: what ROCm's runtimes link against.
_USUAL: Needs = (
    ("libnuma1",),
    ("libelf1", "libelf1t64"),
    ("libdrm-amdgpu1",),
    ("libatomic1",),
    ("perl",),
    ("ocl-icd-libopencl1",),  # from 6.3 to 7.2, ROCm has no OpenCL loader of its own
)
_PACKAGE_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]+")


class Bases:
    """The bases of one hunt. With a runner that has no images, the base is always the host."""

    def __init__(self, resources: Resources, journal: Journal) -> None:
        self._resources, self._journal, self._images = resources, journal, resources.runner.images
        self._built: dict[str, Image] = {}

    def reference(self, stack: Stack) -> str:
        """Name what would be pulled, or on the host any environment. Equal references are one base."""
        if not self._images:
            return self.environment(stack)
        release, options = self._journal.planned(stack.base or stack.release), self._resources.options
        if self._resources.catalog.of(release).delivery is Delivery.OWN_IMAGE:
            return release.location
        return base_reference(options, self._images, release.details.get("ubuntu", USUAL_UBUNTU))

    def environment(self, stack: Stack) -> str:
        """Give the user's own Python environment that a stack runs in, if its release is one."""
        release = self._journal.planned(stack.base or stack.release)
        return self._resources.catalog.of(release).environment(release)

    def get(self, stack: Stack) -> Image | None:
        if not self._images:
            return None
        release = self._journal.planned(stack.base or stack.release)
        with about(release.version):
            if own := self._resources.catalog.of(release).image(release):
                return own
        if (reference := self.reference(stack)) not in self._built:
            self._built[reference] = self._build(self._images, release, reference)
        return self._built[reference]

    def _build(self, images: Images, release: Release, reference: str) -> Image:
        resources, options = self._resources, self._resources.options
        resources.progress.working(f"Preparing the base, {reference}")
        try:
            image = images.pull(reference, digests_in([self._journal]).get(reference, ""))
        except Unavailable as error:
            raise MachineError(f"{error} Name another base with --base-image.") from error
        # One base serves every release of its era, so that it is never a difference between them.
        era = [
            other
            for other in (*self._journal.began.plan, *self._journal.began.outside)
            if not other.untestable
            and resources.catalog.of(other).delivery is not Delivery.OWN_IMAGE
            and (options.base_image or other.details.get("ubuntu") == release.details.get("ubuntu"))
        ] or [release]
        wanted = sorted("|".join(filter(_PACKAGE_NAME.fullmatch, group)) for group in self._needs(era))
        if not wanted:
            return image
        debs = [
            deb
            for source, own in resources.catalog.by_source(era).items()
            for deb in source.base_packages(own)
        ]
        script = f"wanted={shlex.quote(' '.join(wanted))}\nstrict={'' if options.base_image else 'yes'}\n"
        script += f"mirror={shlex.quote(options.ubuntu_mirror or '')}\n"
        return images.derive(image, script + Path(__file__).with_name("base.sh").read_text(), debs)

    def _needs(self, era: Sequence[Release]) -> set[tuple[str, ...]]:
        """List the packages to install. A base that the user named gets only what is sure to be needed."""
        resources, reproducer = self._resources, self._journal.began.reproducer
        ours = not resources.options.base_image
        stated = parallel(lambda release: resources.catalog.of(release).system_needs(release), era)
        needs = {group for groups in stated for group in groups or ()}
        if ours and None in stated:
            needs.update(_USUAL)
        if ours or reproducer.kind == "python":
            needs.add(("python3",))
        if ours and reproducer.uses_pytest:
            needs.add(("python3-pytest",))
        if ours or reproducer.build:
            needs.add(("g++",))
        if ours and resources.gpus:
            needs.add(("kmod",))  # from 4.1 to 5.4, rocminfo stops unless lsmod shows the driver
        return needs


def digests_in(journals: Iterable[Journal]) -> dict[str, str]:
    """Find the digest that each image and package had when it first ran, for a resumed hunt to hold to."""
    records = [record for journal in journals for record in journal.all(Prepared)]
    packages = {p.name: p.sha256 for record in reversed(records) for p in record.packages if p.sha256}
    return packages | {record.image: record.digest for record in reversed(records)}
