"""The records of a journal. A new field needs a default, so that older journals still open."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from bisect_rocm.journal.descent import Descended
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.stack import Stack
from bisect_rocm.options import Options
from bisect_rocm.outcomes import Outcome, Quantity
from bisect_rocm.versions.version import Version

FORMAT = 1

StageName = Literal["release", "component", "transition", "trace", "latest", "commit"]
# What is done on a stack, in this order.
StepName = Literal["prepare", "setup", "probe", "build", "run"]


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

    @property
    def uses_pytest(self) -> bool:
        return bool(re.search(r"(?:^|[\s/;&|(])pytest(?:\s|$)", self.command))


@dataclass(frozen=True, kw_only=True)
class Release:
    """One build that a hunt can run, as one source provides it. Its place in the plan gives its order."""

    # Its id, by which stacks and findings name it. Only `rocm` may read a meaning into it.
    version: str
    source: str = ""  # a key of SOURCES; empty if no source provides it
    location: str = ""  # an image reference, a repository's URL, a folder, or a tarball's URL or path
    # Whatever else the source knows: os, python, framework, suite, and `rocm` if the id does not tell it.
    details: dict[str, str] = field(default_factory=dict)
    # For a release without an image among others with one: the releases whose images to try, in order.
    bases: tuple[str, ...] = ()
    # Why it will not be run.
    untestable: str = ""

    @property
    def rocm(self) -> Version | None:
        """Its ROCm version, if it has one."""
        return Version.try_parse(self.details.get("rocm", self.version))

    @property
    def own_framework(self) -> str | None:
        """None unless it runs another release's framework. Then it is its own, or empty if it has none."""
        return self.details.get("own_framework")

    def with_own_framework(self) -> Release:
        details = {name: text for name, text in self.details.items() if name != "own_framework"}
        if not self.own_framework:
            return replace(self, details=details, untestable="it has no framework of its own")
        return replace(self, details=details | {"framework": self.own_framework})


@dataclass(frozen=True, kw_only=True)
class Began:
    """The first record: the options, the machine and the plan."""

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
    plan: tuple[Release, ...]  # oldest first
    # Releases outside the range whose images serve as bases, or that the hunt may step back to.
    outside: tuple[Release, ...] = ()
    # The releases are not AMD's, so the report must not be filed.
    stand_ins: bool = False
    # False in the journals of a release that never compared output, whose hunts go on as they began.
    compares: bool = False
    # No good release was given. `good` is then the one that the hunt has stepped back to.
    steps_back: bool = False

    @property
    def order(self) -> list[str]:
        """The ids of the plan's releases, oldest first."""
        return [release.version for release in self.plan]

    @property
    def seeks_fix(self) -> bool:
        """Whether the good end is the newer one, so that the hunt is for the first fixed release."""
        return self.good != self.bad and self.order[:1] == [self.bad]

    @property
    def given_good_to_bad(self) -> list[str]:
        """The releases from the good end that the user gave, even while another stands in for it."""
        return self.order[:: -1 if self.seeks_fix else 1]

    @property
    def good_to_bad(self) -> list[str]:
        line = self.given_good_to_bad
        return line[line.index(self.good) :]

    @property
    def up_to_bad(self) -> list[Release]:
        """The plan of a hunt that steps back, after all the older releases."""
        # Only the lender of a base can lie beyond the newer end, and it has a ROCm version.
        lent, last = {base for each in (*self.plan, *self.outside) for base in each.bases}, self.plan[-1].rocm
        newer = {base for base in lent if last and Version.parse(base) > last}
        return [*(each for each in self.outside if each.version not in newer), *self.plan]

    def with_good(self, good: str) -> Began:
        """Move the good end of a hunt that steps back, and the start of its plan with it."""
        line = self.up_to_bad
        start = [release.version for release in line].index(good)
        newer = (release for release in self.outside if release not in line)
        return replace(self, good=good, plan=tuple(line[start:]), outside=(*line[:start], *newer))

    def suspects_between(self, one: str, other: str) -> tuple[str, ...]:
        """List where a change between two releases may have come: after the older, up to the newer."""
        older, newer = sorted(map(self.order.index, (one, other)))
        return tuple(self.order[older + 1 : newer + 1])


@dataclass(frozen=True, kw_only=True)
class Added:
    """A release outside the range, for --check-latest."""

    kind: Literal["added"] = "added"
    release: Release


@dataclass(frozen=True, kw_only=True)
class PreparedPackage:
    """One package in a stack's tree."""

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
    # The variables that steer ROCm and that a run on the host took over from the user's shell.
    inherited: dict[str, str] = field(default_factory=dict)
    # For wheels: what they require of ordinary Python packages, and NAME==VERSION of those in the tree.
    needs: tuple[str, ...] = ()
    pinned: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Widened:
    """Other packages are wanted from here on."""

    kind: Literal["widened"] = "widened"
    asked: tuple[str, ...] = ()  # libraries, tools and headers
    full: tuple[str, ...] = ()  # releases that get the full set
    # The runs so far lacked something that could not be traced, so they are no evidence.
    voids_runs: bool = False
    # Libraries that were wanted on a guess, and that no run of the ends has loaded.
    unused: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Gone:
    """A release that turned out to be unavailable."""

    kind: Literal["gone"] = "gone"
    release: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Started:
    """A run is about to begin. It is on disk first, in case the run takes the machine down."""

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
    """One execution of the reproducer, or an attempt that ended at a step before it."""

    kind: Literal["run"] = "run"
    number: int
    stack: Stack
    stage: StageName
    outcome: Outcome
    # Where it ended. Only `run` means that the reproducer itself was started.
    step: StepName = "run"
    exit_code: int | None = None
    seconds: float = 0.0
    # The hunt's working time when the run ended, without the time between a stop and a resume.
    elapsed: float = 0.0
    value: float | None = None  # the metric
    # A printed metric with its unit, under "", and that of each row if the pattern matches several.
    rows: dict[str, Quantity] = field(default_factory=dict)
    # Relative to the hunt's folder.
    log: str = ""
    artifacts: str = ""
    # What was loaded or executed from the stack's tree, relative to it.
    loaded: tuple[str, ...] = ()
    # ROCm libraries that came from a pip wheel or the reproducer's folder.
    bundled: tuple[str, ...] = ()
    # If the run was seen to ignore the stack's ROCm, so that every release would run alike: sentences that
    # say how, and what to do.
    bypassed: str = ""
    # The variables that --trace added.
    trace_env: tuple[str, ...] = ()
    temperature: float | None = None
    kernel_log: tuple[str, ...] = ()
    node: str = ""
    gpu: str = ""

    @property
    def went_to_the_end(self) -> bool:
        """Whether the reproducer did all its work, even if it reported failures on the way."""
        return self.step == "run" and (self.exit_code == 0 or self.outcome.finished)


@dataclass(frozen=True, kw_only=True)
class Discarded:
    """Something other than ROCm changed during the hunt, so some runs in a row are no evidence."""

    kind: Literal["discarded"] = "discarded"
    # The numbers of the first and the last of them.
    first: int
    last: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class Concluded:
    """The finding after one stage."""

    kind: Literal["concluded"] = "concluded"
    # The stage that ended; `hunt` means that all have.
    stage: StageName | Literal["hunt"]
    finding: Finding


# Why a release can't be the good end: it has the failure too, it tells nothing, or both ends pass alike.
Unfit = Literal["fails", "untestable", "alike"]


@dataclass(frozen=True, kw_only=True)
class Stepped:
    """A hunt that was given no good release takes another one as its good end."""

    kind: Literal["stepped"] = "stepped"
    good: str
    # What the good end turned out to be until then.
    left: Unfit


@dataclass(frozen=True, kw_only=True)
class Referred:
    """A release that passed takes the place of a good end that is dear to download, or gives it back."""

    kind: Literal["referred"] = "referred"
    good: str


@dataclass(frozen=True, kw_only=True)
class Lent:
    """Some components of a release are fetched singly, to serve in mixes under the donor's `name`."""

    kind: Literal["lent"] = "lent"
    name: str
    release: Release
    components: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Replanned:
    """A release runs its own framework from here on, so its runs so far are no evidence."""

    kind: Literal["replanned"] = "replanned"
    release: Release


@dataclass(frozen=True, kw_only=True)
class Reread:
    """A run has another outcome against the log of a new good end."""

    kind: Literal["reread"] = "reread"
    number: int
    outcome: Outcome


@dataclass(frozen=True, kw_only=True)
class Resumed:
    """What `resume` was asked for beyond the hunt's own options."""

    kind: Literal["resumed"] = "resumed"
    # Either of these replaces the whole budget, which then counts from here.
    max_runs: int | None = None
    max_time: str | None = None
    components: bool = False
    trace: bool = False
    check_latest: bool = False

    @property
    def has_budget(self) -> bool:
        return self.max_runs is not None or self.max_time is not None

    @property
    def reopens(self) -> set[str]:
        """The stages whose findings no longer stand. Each finding holds those of the stages before it."""
        if self.components:
            return {"component", "transition", "trace", "latest", "commit", "hunt"}
        return {"latest", "commit", "hunt"} if self.check_latest else {"hunt"}

    def amend(self, options: Options) -> Options:
        if self.has_budget:
            options = replace(options, max_runs=self.max_runs, max_time=self.max_time)
        return replace(
            options,
            no_components=options.no_components and not self.components,
            trace=options.trace or self.trace,
            check_latest=options.check_latest or self.check_latest,
        )


Record = (
    Began
    | Resumed
    | Stepped
    | Referred
    | Lent
    | Replanned
    | Reread
    | Added
    | Prepared
    | Widened
    | Gone
    | Started
    | Stopped
    | Froze
    | Run
    | Discarded
    | Descended
    | Concluded
)
