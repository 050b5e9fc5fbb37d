"""Which sources the options call for, and what that means for the choice of a runner."""

from __future__ import annotations

from collections.abc import Iterable

from bisect_rocm.errors import UsageError
from bisect_rocm.options import Options
from bisect_rocm.options.validate import check_choice, pinned, validate
from bisect_rocm.sources import SOURCES, source_class
from bisect_rocm.sources.named_releases import in_given_order, name_id, named_releases
from bisect_rocm.sources.source import Delivery
from bisect_rocm.versions.spellings import resolve
from bisect_rocm.versions.version import Span, Version

# Images, with packages laid over them for the releases that have none.
FILLED_IMAGES = ("image", "apt")
# From here on, the frameworks' own images hold ROCm as wheels.
_FIRST_AS_WHEELS = Version((7, 14, 0))


def checked_options(options: Options) -> Options:
    """Refuse options that can't work, before any host is asked. The result means the same in every shell."""
    check_choice("source", options.source, ("auto", *SOURCES))
    if options.source != "auto":
        _refuse_ignored_options(options)
    others = options.image or ((options.release or options.tarball_index) and not options.wheel_index)
    if options.requirements and others:
        raise UsageError(
            "--requirements is for releases that come from an index of wheels. For these releases, use "
            "--setup 'pip install -r FILE'."
        )
    if options.wheel_index and options.image:
        raise UsageError("--image and --wheel-index each say where the releases are. Give one of them.")
    only_images = options.source != "auto" and source_class(options.source).delivery is Delivery.OWN_IMAGE
    if options.runner == "host" and (only_images or options.image or options.base_image):
        raise UsageError("The host runner can't run images. Use --runner docker, or --source apt alone.")
    validate(options)
    _check_named_releases(options)
    for text in options.skip:
        release_id(options, text, "--skip")
    return pinned(options)


def naming_source(options: Options) -> str | None:
    """Find the source whose own kind of name an end is, unless another source was asked for."""
    if options.release or (options.source == "auto" and _asks_for_a_source(options)):
        return None
    ends = [end for end in (options.good, options.bad) if end]
    names = [name for name in SOURCES if options.source in ("auto", name)]
    return next((name for name in names if any(map(source_class(name).names_release, ends))), None)


def goes_by_name(options: Options, text: str) -> bool:
    """Say whether a text stands for a release by its name, and is not to be read as a ROCm version."""
    source = naming_source(options)
    return source_class(source).names_release(text) if source else in_given_order(options.release)


def release_id(options: Options, text: str, flag: str) -> str:
    """Give the id of the release that a text stands for. Whether a source has it is not asked."""
    if not goes_by_name(options, text):
        return str(resolve(text, flag))
    if source := naming_source(options):
        return source_class(source).release_id(text)
    names = [release.version for release in named_releases(options.release)]
    if name_id(text) not in names:
        raise UsageError(
            f"{flag} {text[:100]!r} is none of the names that --release gives: {', '.join(names)}. "
            "Since they are not all ROCm versions, there are no other releases. Add it with --release."
        )
    return name_id(text)


def sources_in_use(options: Options, framework: str | None, span: Span) -> tuple[str, ...]:
    """Name the sources of a hunt. Earlier ones win where several have a release."""
    if options.source != "auto":
        return (options.source,)
    if options.release or options.tarball_index:
        named = {release.source for release in named_releases(options.release)}
        wanted = {
            "dir": "dir" in named,
            "image": "image" in named,
            "tarball": "tarball" in named or options.tarball_index,
            "apt": options.apt_url,
            "wheel": options.wheel_index,
        }
        return tuple(name for name, used in wanted.items() if used)
    if source := naming_source(options):
        return (source,)
    if options.image:
        return FILLED_IMAGES
    if _wants_wheels(options, framework, span):
        return ("wheel",)
    if span.ends_in_nightly:
        return ("tarball",)
    return FILLED_IMAGES if framework and options.runner != "host" else ("apt",)


def essential_sources(options: Options, framework: str | None, span: Span) -> tuple[str, ...]:
    """Name those that a hunt can't do without. Beside images, apt only fills gaps unless it was named."""
    names = sources_in_use(options, framework, span)
    return ("image",) if names == FILLED_IMAGES and not options.apt_url else names


def needs_images(options: Options, names: Iterable[str]) -> bool:
    return bool(options.base_image) or any(source_class(n).delivery is Delivery.OWN_IMAGE for n in names)


def prefers_host(options: Options) -> bool:
    """Say whether only side-by-side installs were asked for, which were made for this host's libraries."""
    return options.source != "auto" and source_class(options.source).delivery is Delivery.FOLDER


def _wants_wheels(options: Options, framework: str | None, span: Span) -> bool:
    if options.wheel_index or options.requirements:
        return True
    # AMD's indexes have torch, but not vLLM itself.
    is_there = framework in ("torch", "jax") or (framework == "vllm" and bool(options.setup))
    oldest = span.low or span.high
    is_recent = span.ends_in_nightly or bool(oldest and oldest >= _FIRST_AS_WHEELS)
    return is_there and is_recent and not _asks_for_a_source(options)


def _asks_for_a_source(options: Options) -> bool:
    places = (options.image, options.registry, options.tarball_index, options.apt_url, options.package)
    return any(places) and not (options.wheel_index or options.requirements)


def _check_named_releases(options: Options) -> None:
    releases = named_releases(options.release)
    if options.runner == "host" and (image := next((r for r in releases if r.source == "image"), None)):
        raise UsageError(
            f"--release {image.version} is an image, which the host runner can't run. Use --runner docker."
        )
    if options.image and options.release and options.source == "image":
        raise UsageError("--image and --release each say which images to run. Give one of them.")
    if not in_given_order(options.release):
        return
    for option in ("image", "apt_url", "tarball_index", "wheel_index"):
        if getattr(options, option):
            raise UsageError(
                f"The releases of --{option.replace('_', '-')} have no place among names that are no ROCm "
                "versions. Leave it out and name each release with --release, or use versions as names."
            )
    for release in releases:
        if options.source not in ("auto", release.source):
            raise UsageError(
                f"--source {options.source} can't read --release {release.version}. Leave --source out."
            )


def _refuse_ignored_options(options: Options) -> None:
    # An option that its source would ignore is a mistake about what is being tested.
    readers: dict[str, list[str]] = {}
    for name in SOURCES:
        for option in source_class(name).own_options:
            readers.setdefault(option, []).append(name)
    for option, names in readers.items():
        if getattr(options, option) and options.source not in names:
            raise UsageError(
                f"--{option.replace('_', '-')} does nothing with --source {options.source}. "
                f"Leave it out, or use --source {' or '.join(names)}."
            )
