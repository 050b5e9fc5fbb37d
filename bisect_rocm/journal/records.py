"""The records of a journal. A new field needs a default, so that older journals still open."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from bisect_rocm.components.contents import Release
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.stack import Stack
from bisect_rocm.options import Options
from bisect_rocm.outcomes import Outcome
from bisect_rocm.versions.version import Version

FORMAT = 1

StageName = Literal["release", "component", "transition", "trace", "latest"]


@dataclass(frozen=True, kw_only=True)
class Reproducer:
    """How to run the copy in the hunt's reproducer/ folder."""

    name: str
    kind: Literal["python", "shell", "executable", "source", "folder"]
    framework: str | None = None
    # Shell commands, run in the working folder. $BISECT_ROCM_PYTHON is the stack's interpreter.
    command: str
    build: str | None = None
    # The libraries, tools and headers that it names: the first packages to fetch.
    mentions: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Planned:
    """One release of the range."""

    version: str
    source: str = ""  # empty if no source provides it
    location: str = ""
    details: dict[str, str] = field(default_factory=dict)
    # For a release filled in from apt: the releases whose images to try, in order.
    bases: tuple[str, ...] = ()
    # Why it will not be run.
    untestable: str = ""

    def release(self) -> Release:
        return Release(Version.parse(self.version), self.source, self.location, self.details)


@dataclass(frozen=True, kw_only=True)
class Began:
    """The first record."""

    kind: Literal["began"] = "began"
    format: int = FORMAT
    id: str
    tool_version: str
    time: str  # ISO 8601, UTC
    options: Options
    reproducer: Reproducer
    runner: str
    # What machine.facts.describe gave.
    machine: dict[str, Any]
    gfx: tuple[str, ...]
    gfx_override: str | None = None  # HSA_OVERRIDE_GFX_VERSION
    good: str
    bad: str
    plan: tuple[Planned, ...]  # oldest first
    # Releases outside the range whose images serve as bases.
    outside: tuple[Planned, ...] = ()
    # The releases are not AMD's, so the report must not be filed.
    stand_ins: bool = False

    @property
    def seeks_fix(self) -> bool:
        return Version.parse(self.good) > Version.parse(self.bad)

    @property
    def good_to_bad(self) -> list[str]:
        return [planned.version for planned in self.plan][:: -1 if self.seeks_fix else 1]

    def suspects_between(self, one: str, other: str) -> tuple[str, ...]:
        """Where a change between these two releases may have come: after the older, up to the newer."""
        versions = [planned.version for planned in self.plan]
        older, newer = sorted(map(versions.index, (one, other)))
        return tuple(versions[older + 1 : newer + 1])


@dataclass(frozen=True, kw_only=True)
class Added:
    """A release outside the range, for --check-latest."""

    kind: Literal["added"] = "added"
    release: Planned


@dataclass(frozen=True, kw_only=True)
class PreparedPackage:
    component: str
    name: str
    version: str
    sha256: str
    url: str = ""


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """What a stack really consists of. A later record for the same stack replaces it."""

    kind: Literal["prepared"] = "prepared"
    stack: Stack
    # The image that was pulled, and its digest. Both are empty on the host.
    image: str = ""
    digest: str = ""
    # The distribution's packages that were installed on top of it.
    installed: tuple[str, ...] = ()
    # The packages in a composed tree; for a mix, those of the swapped components.
    packages: tuple[PreparedPackage, ...] = ()
    rocminfo: str = ""
    # The image's interpreter that has the framework.
    python: str = ""


@dataclass(frozen=True, kw_only=True)
class Widened:
    """More packages are wanted from here on."""

    kind: Literal["widened"] = "widened"
    asked: tuple[str, ...] = ()  # libraries, tools and headers
    full: tuple[str, ...] = ()  # releases that get the full set
    # The runs so far lacked something that could not be traced, so they are no evidence.
    voids_runs: bool = False


@dataclass(frozen=True, kw_only=True)
class Gone:
    """A release that turned out to be unavailable."""

    kind: Literal["gone"] = "gone"
    release: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Started:
    kind: Literal["started"] = "started"
    number: int
    stack: Stack
    stage: StageName
    boot_id: str


@dataclass(frozen=True, kw_only=True)
class Stopped:
    """This run ended without an outcome, and the machine was still up."""

    kind: Literal["stopped"] = "stopped"
    number: int


@dataclass(frozen=True, kw_only=True)
class Froze:
    """The machine went down while this run was in flight."""

    kind: Literal["froze"] = "froze"
    number: int
    stack: Stack


@dataclass(frozen=True, kw_only=True)
class Run:
    kind: Literal["run"] = "run"
    number: int
    stack: Stack
    stage: StageName
    outcome: Outcome
    # Where it ended. Only `run` means that the reproducer itself was started.
    step: Literal["prepare", "setup", "probe", "build", "run"] = "run"
    exit_code: int | None = None
    seconds: float = 0.0
    # The hunt's working time when the run ended, without the time between a stop and a resume.
    elapsed: float = 0.0
    value: float | None = None  # the metric
    # Relative to the hunt's folder.
    log: str = ""
    artifacts: str = ""
    # What was loaded or executed from the stack's tree, relative to it.
    loaded: tuple[str, ...] = ()
    # ROCm libraries that came from a pip wheel or the reproducer's folder.
    bundled: tuple[str, ...] = ()
    # The variables that --trace added.
    trace_env: tuple[str, ...] = ()
    temperature: float | None = None
    kernel_log: tuple[str, ...] = ()
    node: str = ""
    gpu: str = ""


@dataclass(frozen=True, kw_only=True)
class Concluded:
    kind: Literal["concluded"] = "concluded"
    # The stage that ended; `hunt` means that all have.
    stage: StageName | Literal["hunt"]
    finding: Finding


Record = Began | Added | Prepared | Widened | Gone | Started | Stopped | Froze | Run | Concluded
