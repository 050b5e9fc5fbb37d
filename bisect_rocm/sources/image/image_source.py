"""Releases as container images: one tag for each, chosen so that little but ROCm changes between them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import groupby

from bisect_rocm.components.contents import Release
from bisect_rocm.errors import Unavailable, UsageError
from bisect_rocm.images.references import mirrored, parse_reference
from bisect_rocm.images.registry import Denied, Registry
from bisect_rocm.net.http import Http
from bisect_rocm.options import Options
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.gpu_families import covers
from bisect_rocm.sources.image.tags import Tag, parse_tag
from bisect_rocm.versions.version import Span

__all__ = ["ImageSource", "mirrored"]

_REPOSITORIES = {
    "torch": "rocm/pytorch",
    "tensorflow": "rocm/tensorflow",
    "jax": "rocm/jax",
    "vllm": "rocm/vllm",
}
_DEV = [f"rocm/dev-ubuntu-{year}.04" for year in range(16, 28, 2)]
_WHOLE = {"complete", "full"}  # the other dev images have no rocBLAS or MIOpen
_UNSTABLE = {"staging", "nightly", "internal", "base", "test"}


class ImageSource:
    """It has no `contents`: those are read out of the pulled image, by `records.image_contents`."""

    def __init__(self, options: Options, http: Http, framework: str | None, gfx: Sequence[str]) -> None:
        self._http = http
        self._framework = framework
        self._gfx = gfx
        self._given = options.image
        self._glob = ""
        if options.image:
            # The last colon starts the glob, unless a slash follows: then it is a port's.
            name, self._glob = [*re.split(r":(?=[^/]*$)", options.image, maxsplit=1), ""][:2]
            if "@" in name:
                raise UsageError("--image takes a repository with many releases, not one digest.")
            names = [name]
        else:
            names = [_REPOSITORIES[framework]] if framework else _DEV
        self._repositories = [mirrored(name, options.registry) for name in names]

    def releases(self, span: Span) -> list[Release]:
        nightlies = any(end and end.pre for end in (span.low, span.high))
        tags = [tag for tag in self._tags if tag.version in span and (nightlies or not tag.version.pre)]
        tags.sort(key=lambda tag: tag.version)
        choices = [_best(list(same)) for _, same in groupby(tags, lambda tag: tag.version)]
        return [
            Release(tag.version, "image", f"{tag.repository}:{tag.name}", _details(tag))
            for tag in _steadiest(choices)
        ]

    @cached_property
    def _tags(self) -> list[Tag]:
        tags = [
            tag
            for repository, names in self._listings().items()
            for name in names
            if fnmatchcase(name, self._glob or "*") and (tag := parse_tag(repository, name))
        ]
        if self._given and not tags:
            raise UsageError(
                f"--image {self._given} has no tag that names a ROCm release, as 6.2.4 or rocm6.2_py3.10 do. "
                "Check the name, and the pattern after its colon."
            )
        # Where tags name frameworks, one that names none or another lacks the one that is needed.
        wanted = {self._framework, "vllm"} if self._framework == "torch" else {self._framework}
        if self._framework or not self._glob:
            named = [tag for tag in tags if tag.framework]
            tags = [tag for tag in named if tag.framework in wanted] or named or tags
        return [tag for tag in tags if not tag.gpu or covers(tag.gpu, self._gfx)]

    def _listings(self) -> dict[str, list[str]]:
        refusals: list[Unavailable] = []

        def listing(name: str) -> list[str]:
            host, repository, _ = parse_reference(name)
            try:
                return Registry(self._http, host).tags(repository)
            except Unavailable as error:
                refusals.append(error)
                return []

        listings = dict(zip(self._repositories, parallel(listing, self._repositories), strict=True))
        if refusals and self._given:
            raise UsageError(f"--image {self._given}: {refusals[0]}")
        if refusals and self._framework:
            raise Unavailable(f"{refusals[0]} Name other images of {self._framework} with --image.")
        # Any of the dev repositories may be missing, but a refusal of them all means that a login is.
        if sum(isinstance(error, Denied) for error in refusals) == len(listings):
            raise min(refusals, key=str)
        return listings


def _best(tags: list[Tag]) -> list[Tag]:
    """The tags of one release that are most fit to run on, the favourite first."""

    def flaws(tag: Tag) -> tuple[bool, ...]:
        words = set(tag.variant)
        return bool(words & _UNSTABLE), tag.python.startswith("2"), not words & _WHOLE

    def appeal(tag: Tag) -> tuple[object, ...]:
        plain = not tag.gpu, tag.os.startswith("ubuntu"), -len(tag.variant), "dev" in tag.variant
        return *plain, *map(_numbers, (tag.framework_version, tag.os, tag.python, tag.name)), tag.name

    fewest = min(map(flaws, tags))
    return sorted((tag for tag in tags if flaws(tag) == fewest), key=appeal, reverse=True)


def _numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"[0-9]{1,18}", text)]


def _steadiest(choices: list[list[Tag]]) -> list[Tag]:
    """One tag of each list, with the least change in all (Viterbi). A tie goes to the favourites."""
    # For each tag of the latest release, the best path to it: its change, its sum of ranks, and its tags.
    paths: list[tuple[int, int, tuple[Tag, ...]]] = [(0, 0, ())]
    for tags in choices:
        paths = [
            min(
                (
                    (cost + (_change(path[-1], tag) if path else 0), ranks + rank, (*path, tag))
                    for cost, ranks, path in paths
                ),
                key=lambda path: path[:2],
            )
            for rank, tag in enumerate(tags)
        ]
    return list(min(paths, key=lambda path: path[:2])[2])


def _change(old: Tag, new: Tag) -> int:
    """The likelier a change is to break a program by itself, the more it weighs."""
    return (
        40 * (old.framework_version.split(".")[:2] != new.framework_version.split(".")[:2])
        + 30 * (old.os != new.os)
        + 20 * (old.python.split(".")[:2] != new.python.split(".")[:2])
        + 10 * (old.gpu != new.gpu)
        + 2 * (old.framework_version != new.framework_version)
        + (old.variant != new.variant)
    )


def _details(tag: Tag) -> dict[str, str]:
    details = {
        "os": tag.os,
        "ubuntu": tag.os.removeprefix("ubuntu") if tag.os.startswith("ubuntu") else "",
        "python": tag.python,
        "framework": f"{tag.framework} {tag.framework_version}".strip(),
    }
    return {key: value for key, value in details.items() if value}
