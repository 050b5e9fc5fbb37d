"""Find the wheels of the SDK and of a framework that suit one GPU and one Python."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bisect_rocm.parallel import parallel
from bisect_rocm.sources.gpu_families import covers
from bisect_rocm.sources.wheel.wheel_indexes import WheelIndexes
from bisect_rocm.sources.wheel.wheel_names import WheelFile
from bisect_rocm.versions.version import Version

CORE, LIBRARIES = "rocm-sdk-core", "rocm-sdk-libraries"


@dataclass(frozen=True)
class Sdk:
    """The files of one release of AMD's SDK."""

    files: list[WheelFile]  # the core first
    lacks: str  # why it can't be run, if it can't


@dataclass(frozen=True)
class WheelListing:
    """What some indexes hold for one machine."""

    pages: WheelIndexes
    indexes: Sequence[str]
    gfx: Sequence[str]
    python: str

    def files(self, *projects: str) -> list[WheelFile]:
        """List the wheels that suit, and of sdists only AMD's selector."""
        listed = (file for project in projects for file in self.pages.files(self.indexes, project))
        return [file for file in listed if file.suits(self.python) or file.project == "rocm"]

    def other_pythons(self, files: Iterable[WheelFile]) -> list[str]:
        """Name the versions of CPython that these wheels are for, such as 3.12."""
        minors = {name[3:] for file in files for name, _ in file.pythons if name.startswith("cp3")}
        return [f"3.{minor}" for minor in sorted(map(int, filter(str.isdigit, minors)))]

    def sdks(self, *, devel: bool) -> dict[Version, Sdk]:
        devices = [f"rocm-sdk-device-{gfx}" for gfx in self.gfx]
        whole = [CORE, "rocm", *["rocm-sdk-devel"] * devel]
        listed: dict[Version, dict[str, WheelFile]] = defaultdict(dict)

        def add(projects: Iterable[str]) -> None:
            for file in (file for files in parallel(self.files, projects) for file in files):
                if version := Version.try_parse(str(file.version)):
                    listed[version].setdefault(file.project, file)

        add([*whole, LIBRARIES, *devices])
        families = self._families() if any(LIBRARIES not in files for files in listed.values()) else []
        add(families)
        sdks = {}
        for version, files in listed.items():
            if CORE in files:
                family = [] if LIBRARIES in files else [name for name in families if name in files][:1]
                wanted = [*whole, *(family or (LIBRARIES, *devices))]
                absent = " or ".join(name for name in wanted if name not in files)
                lacks = absent and f"the index has no {absent} of this release"
                sdks[version] = Sdk([files[name] for name in wanted if name in files], lacks)
        return sdks

    def _families(self) -> list[str]:
        """List the projects from the time when each family of GPUs had libraries of its own."""
        names = {name.removeprefix(f"{LIBRARIES}-") for name in self.pages.projects(self.indexes)}
        suitable = (name for name in names if name.startswith("gfx") and covers(name, self.gfx))
        return [f"{LIBRARIES}-{name}" for name in sorted(suitable)]
