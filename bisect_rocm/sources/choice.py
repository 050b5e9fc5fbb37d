"""Which sources the options call for, and what that means for the choice of a runner."""

from __future__ import annotations

import os
from collections.abc import Iterable

from bisect_rocm.errors import UsageError
from bisect_rocm.options import Options
from bisect_rocm.options.validate import check_choice, pinned, validate
from bisect_rocm.sources import SOURCES, source_class
from bisect_rocm.sources.named_releases import named_releases
from bisect_rocm.sources.source import Delivery
from bisect_rocm.versions.version import Span

# Images, with packages laid over them for the releases that have none.
FILLED_IMAGES = ("image", "apt")


def checked_options(options: Options) -> Options:
    """Refuse options that can't work, before any host is asked. The result means the same in every shell."""
    check_choice("source", options.source, ("auto", *SOURCES))
    if options.source != "auto":
        _refuse_ignored_options(options)
    only_images = options.source != "auto" and source_class(options.source).delivery is Delivery.OWN_IMAGE
    if options.runner == "host" and (only_images or options.image or options.base_image):
        raise UsageError("The host runner can't run images. Use --runner docker, or --source apt alone.")
    validate(options)
    return pinned(options)


def sources_in_use(options: Options, framework: str | None, span: Span) -> tuple[str, ...]:
    """Name the sources of a hunt. Earlier ones win where several have a release."""
    if options.source != "auto":
        return (options.source,)
    if options.release or options.tarball_index:
        folders = [os.path.isdir(place) for place in named_releases(options.release).values()]
        wanted = {
            "dir": any(folders),
            "tarball": options.tarball_index or not all(folders),
            "apt": options.apt_url,
        }
        return tuple(name for name, used in wanted.items() if used)
    if options.image:
        return FILLED_IMAGES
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
