"""The interface that every source implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar

from bisect_rocm.components.contents import Contents
from bisect_rocm.errors import UsageError
from bisect_rocm.images.images import Image, Images
from bisect_rocm.images.references import mirrored
from bisect_rocm.journal.records import Prepared, Release
from bisect_rocm.net.http import Http
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import Size
from bisect_rocm.sources.named_releases import named_releases
from bisect_rocm.store.store import Store
from bisect_rocm.versions.version import Span, Version

# Packages of the distribution, each given as its alternatives.
Needs = tuple[tuple[str, ...], ...]

# The base of a release that names none.
USUAL_UBUNTU = "24.04"


class Delivery(Enum):
    """How a release's ROCm gets into a stack."""

    OWN_IMAGE = auto()  # its location is an image that has it
    FOLDER = auto()  # its location is a folder, which is used where it lies
    COMPOSED = auto()  # its files are fetched into the store, and linked into a tree


def no_images() -> Images:
    raise UsageError("The host runner can't run images. Use --runner docker or apptainer.")


def base_reference(options: Options, images: Images, ubuntu: str = USUAL_UBUNTU) -> str:
    """Name the image on which a release runs that has none of its own."""
    if options.base_image and images.has(options.base_image):
        return options.base_image
    return mirrored(options.base_image or f"ubuntu:{ubuntu}", options.registry)


@dataclass(frozen=True, kw_only=True)
class SourceContext:
    """What a source works with."""

    options: Options
    store: Store
    http: Http
    progress: Progress
    framework: str | None = None  # the one that the reproducer uses
    compiles: bool = False  # whether it needs ROCm's headers and compiler
    gfx: Sequence[str] = ()
    # Called only when an image is needed, so that a command which needs none needs no engine.
    images: Callable[[], Images] = no_images
    # The digest of each image and package that has run already. A resumed hunt must not take another.
    digests: Mapping[str, str] = field(default_factory=dict)
    # Whether a tree must have even the files that no run of this hunt can read, since the user keeps it.
    whole_trees: bool = False
    # Whether the releases between two ends may all run one end's framework. Only a hunt wants that.
    holds_framework: bool = True


@dataclass(frozen=True)
class ScriptSteps:
    """How a report's script makes a release's ROCm tree without this tool."""

    tree: str  # the shell word for the tree's path
    commands: Sequence[str] = ()
    functions: Sequence[str] = ()  # the definitions that the commands need
    variables: Sequence[str] = ()  # shell words NAME=VALUE for the run, if the source's script installs


class Source(ABC):
    """One kind of place that has releases. It needs `releases`, `contents` and `fingerprint`.

    Every method works on a release that was read back from a journal, with no call of `releases` before it.
    """

    name: ClassVar[str]  # its key in SOURCES
    delivery: ClassVar[Delivery] = Delivery.COMPOSED
    # Whether components are downloaded one by one, so that it pays to fetch only some.
    on_demand: ClassVar[bool] = False
    # The options that mean nothing to a source which does not list them.
    own_options: ClassVar[tuple[str, ...]] = ()
    # The flag that says where it looks.
    flag: ClassVar[str] = "--source"
    # Whether it checks signatures, for which it needs gpgv.
    signed: ClassVar[bool] = False
    # What the reader of a report should know of `script`.
    script_note: ClassVar[str] = ""
    # Whether `script` makes a finished install, which is run where the script runs and not in a container.
    script_installs: ClassVar[bool] = False

    def __init__(self, context: SourceContext) -> None:
        self.context = context

    @abstractmethod
    def releases(self, span: Span) -> list[Release]:
        """List its releases in `span`, oldest first and one for each version, with the untestable ones."""

    @abstractmethod
    def contents(self, release: Release) -> Contents:
        """Find what a release holds. Unless the source is `on_demand`, that fetches all of it."""

    @abstractmethod
    def fingerprint(self, release: Release) -> str:
        """Give a text that changes when the release's files do, without downloading them.

        Sweeps store their results under it. Raises Unavailable if the release is gone.
        """

    def given(self) -> list[Release]:
        """List those of the releases in --release that are its own, and refuse any that can't be one."""
        return [each for each in named_releases(self.context.options.release) if each.source == self.name]

    @classmethod
    def names_release(cls, text: str) -> bool:
        """Say, without any request, whether an end is a name that only this source gives to releases."""
        return False

    @classmethod
    def release_id(cls, text: str) -> str:
        """Give the id of the release that a text stands for, if `names_release` accepts it."""
        return text.strip()

    def named_range(self, good: str | None, bad: str | None) -> list[Release] | None:
        """List the releases between two ends as typed, oldest first and with both; None for other names.

        An end that it lacks is listed with no source, and with what to tell the user in `untestable`.
        Two ends come in either order. (X, None) asks for X and what is newer, and (None, X) for all up to X.
        """
        return None

    def in_parts(self, releases: Sequence[Release]) -> list[Release]:
        """Give those of its releases whose components can be fetched singly, in the form that allows it."""
        return list(releases) if self.on_demand else []

    def versions_near(self, span: Span) -> list[Version]:
        """List versions to suggest for an end that is missing, asking no host that `span` does not need."""
        return usable_versions(self.releases(Span()))

    def check_plan(self, releases: Sequence[Release]) -> None:
        """Refuse options that make no sense for these releases, before anything large is downloaded."""
        return

    def missing(self, releases: Sequence[Release]) -> Size:
        """Measure what `contents` would add for all of these releases."""
        return Size()

    def estimate(self, release: Release, plan: Sequence[Release]) -> Size:
        """Guess `missing` for one release of a plan, which may have hundreds, with few requests."""
        return self.missing([release])

    def image(self, release: Release) -> Image | None:
        """Pull the release's own image, if it has one."""
        return None

    def environment(self, release: Release) -> str:
        """Give the folder of the Python environment that the release is, if it is one."""
        return ""

    def image_keys(self, release: Release) -> list[str]:
        """List the store's keys for the release's own image, if that has been pulled."""
        return []

    def copy_size(self, release: Release) -> int:
        """Measure what `contents` has yet to copy out of an image that is here. It downloads nothing."""
        return 0

    def forget(self, release: Release) -> list[str]:
        """Let go of the release's own image, and return the store's keys that hold it."""
        return []

    def system_needs(self, release: Release) -> Needs | None:
        """List what the release needs of its base; None if it does not say."""
        return None

    def base_packages(self, releases: Sequence[Release]) -> list[Path]:
        """Fetch the .deb files that a base for these releases needs besides its distribution's own."""
        return []

    @classmethod
    def script(
        cls, release: Release, prepared: Prepared, folder: str, path: Callable[[str], str]
    ) -> ScriptSteps | None:
        """Say how a script gets the tree into `folder`, if it can. `path` gives the shell word for a path."""
        return None

    def locate(self, text: str) -> Release | None:
        """Read an operand of `diff` that names one of its places, and not a version."""
        return None

    def inspect(self, release: Release) -> Contents:
        """Get the contents for a comparison, after which nothing runs on them."""
        return self.contents(release)

    def caveat(self, release: Release) -> str:
        """Say what `inspect` left out of this release, if anything."""
        return ""


def usable_versions(releases: Iterable[Release]) -> list[Version]:
    return [release.rocm for release in releases if release.rocm and not release.untestable]
