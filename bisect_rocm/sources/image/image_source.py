"""Releases as container images."""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property

from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.components.therock_manifest import add_commits
from bisect_rocm.errors import MachineError, Unavailable, UsageError
from bisect_rocm.images.images import Image, Images, LocalImage
from bisect_rocm.images.logins import login_advice
from bisect_rocm.images.references import in_full, mirrored, parse_reference
from bisect_rocm.images.registry import Denied, Registries
from bisect_rocm.journal.records import Release
from bisect_rocm.net.refusals import Refused
from bisect_rocm.parallel import parallel
from bisect_rocm.quantities import Size
from bisect_rocm.sources.gpu_families import covers
from bisect_rocm.sources.image.image_contents import ImageFiles
from bisect_rocm.sources.image.tag_choice import choose_tags
from bisect_rocm.sources.image.tags import Tag, parse_tag
from bisect_rocm.sources.image.unneeded_files import Unneeded
from bisect_rocm.sources.named_releases import is_path
from bisect_rocm.sources.source import Delivery, Source, SourceContext
from bisect_rocm.versions.known_releases import KNOWN
from bisect_rocm.versions.version import Span, Version

_REPOSITORIES = {
    "torch": "rocm/pytorch",
    "tensorflow": "rocm/tensorflow",
    "jax": "rocm/jax",
    "vllm": "rocm/vllm",
}
_DEV = [f"rocm/dev-ubuntu-{year}.04" for year in range(16, 28, 2)]


class ImageSource(Source):
    """Offers the images that --image names, or else AMD's for the reproducer's framework."""

    name = "image"
    delivery = Delivery.OWN_IMAGE
    own_options = ("image", "release")
    flag = "--image"

    def __init__(self, context: SourceContext) -> None:
        super().__init__(context)
        options, framework = context.options, context.framework
        self._framework = framework
        self._digests = dict(context.digests)
        self._pulled: dict[str, Image] = {}
        self._files: dict[str, ImageFiles] = {}
        self._sizes: dict[tuple[str, ...], dict[str, Size]] = {}
        self._measuring = threading.Lock()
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
        self._names = names
        self._repositories = [mirrored(name, options.registry) for name in names]
        self._offline = False  # whether the registry has failed to answer

    def releases(self, span: Span) -> list[Release]:
        if self.context.options.release:
            return [release for release in self.given() if release.rocm and release.rocm in span]
        tags = [t for t in self._tags if t.version in span and (span.ends_in_nightly or not t.version.pre)]
        releases = [
            Release(
                version=str(t.version),
                source=self.name,
                location=f"{t.repository}:{t.name}",
                details=_details(t),
            )
            for t in choose_tags(tags)
        ]
        if self._offline and self.context.options.source == self.name and tags:
            # The registry may have these, so they stay suspects. With --source auto the catalog adds them.
            have = {tag.version for tag in tags}
            gaps = [version for version in KNOWN if min(have) < version < max(have) and version not in have]
            reason = "its image is not in the engine, and the registry does not answer"
            releases += [Release(version=str(version), untestable=reason) for version in gaps]
        return sorted(releases, key=lambda release: Version.parse(release.version))

    def given(self) -> list[Release]:
        return [replace(release, location=self._location(release.location)) for release in super().given()]

    def contents(self, release: Release) -> TreeContents:
        add_commits(contents := self.files(release).rocm(release.details.get("site", "")))
        return contents

    def files(self, release: Release) -> ImageFiles:
        """Give the reader of a release's image, which leaves out what this hunt's runs can't need."""
        context, image = self.context, self.image(release)
        if image.id not in self._files:
            builds = not context.framework or bool(context.options.build or context.options.setup)
            unneeded = Unneeded() if context.whole_trees else Unneeded.on(context.gfx, builds=builds)
            self._files[image.id] = ImageFiles(context.store, context.images(), image, unneeded)
        return self._files[image.id]

    def copy_size(self, release: Release) -> int:
        reference, local = release.location, self._here.get(in_full(release.location))
        if reference not in self._pulled and not (local and (local.users_own or reference in self._digests)):
            return 0
        return self.files(release).copy_size(release.details.get("site", ""))

    def fingerprint(self, release: Release) -> str:
        """Give the digest of the user's own image of that name, or else ask the registry."""
        local = self._here.get(in_full(release.location))
        if local and (local.users_own or self._offline):
            return local.digest
        try:
            return self._registries.digest(release.location)
        except MachineError as error:
            if local:
                self._do_without(error)
                return local.digest
            if isinstance(error, Denied):  # the tag was listed, so it is the login that is missing
                advice = login_advice(parse_reference(release.location).host)
                raise Refused(f"The registry refused {release.location}. Run {advice}.") from error
            raise

    def missing(self, releases: Sequence[Release]) -> Size:
        images = self.context.images()
        absent = [release.location for release in releases if not images.has(release.location)]
        try:
            return images.missing(absent) if absent else Size()
        except Unavailable as error:
            raise UsageError(f"{error} Check the image's name and tag.") from error

    def estimate(self, release: Release, plan: Sequence[Release]) -> Size:
        """Charge the first missing image its layers, and each other one what the last adds to those.

        A manifest counts against Docker Hub's pull limit, so only those two are looked up.
        """
        images, planned = self.context.images(), tuple(r.location for r in plan if r.source == self.name)
        if images.has(release.location):
            return Size()
        with self._measuring:
            if planned not in self._sizes:
                absent = [each for each in planned if not images.has(each)] or [release.location]
                first, both = images.missing(absent[:1]), images.missing([absent[0], absent[-1]])
                further = Size(both.download - first.download, both.disk - first.disk)
                self._sizes[planned] = {absent[0]: first, "": further if len(absent) > 1 else first}
        return self._sizes[planned].get(release.location, self._sizes[planned][""])

    def image(self, release: Release) -> Image:
        reference = release.location
        if reference not in self._pulled:
            self.context.progress.working(f"Getting {reference}")
            local, digest = self._here.get(in_full(reference)), self._digests.get(reference, "")
            # An image that the user named may exist only here.
            if not (digest or self._is_users(release) or (local and local.users_own)):
                digest = self._digests[reference] = self.fingerprint(release)
            self._pulled[reference] = self.context.images().pull(reference, digest)
        return self._pulled[reference]

    def image_keys(self, release: Release) -> list[str]:
        return [f"image:{image.id}"] if (image := self._pulled.get(release.location)) else []

    def forget(self, release: Release) -> list[str]:
        keys = self.image_keys(release)
        self._pulled.pop(release.location, None)
        vars(self).pop("_here", None)  # the image may go now
        return keys

    def locate(self, text: str) -> Release | None:
        if is_path(text) or ":" not in text:
            return None
        parse_reference(text)
        return Release(version=text, source=self.name, location=self._location(text))

    def inspect(self, release: Release) -> TreeContents:
        files = replace(self.files(release), unneeded=Unneeded())
        site = "" if files.image.prefix else files.site_with_rocm()
        if not files.image.prefix and not site:
            raise UsageError(
                f"The image {release.version} has no ROCm under /opt or as wheels. Name one that has."
            )
        return files.rocm(site)

    def _is_users(self, release: Release) -> bool:
        """Say whether the user named this very image, which was then not chosen from a registry's tags."""
        return not release.rocm or bool(self.context.options.release)

    def _location(self, reference: str) -> str:
        """Say where a named image is: here if the engine has it, and else on any mirror."""
        if self._engine and self._engine.has(reference):
            return reference
        return mirrored(reference, self.context.options.registry)

    @cached_property
    def _engine(self) -> Images | None:
        with suppress(UsageError, MachineError):  # releases can be listed without one
            return self.context.images()
        return None

    @cached_property
    def _here(self) -> dict[str, LocalImage]:
        return self._engine.here() if self._engine else {}

    @cached_property
    def _registries(self) -> Registries:
        return self._engine.registries if self._engine else Registries(self.context.http)

    def _do_without(self, error: MachineError) -> None:
        """Go on with the images that are here, although the registry gave no answer."""
        if not self._offline:
            self._offline = not isinstance(error, Unavailable)
            self.context.progress.warn(f"{error} Going on with the images that are here already.")

    @cached_property
    def _tags(self) -> list[Tag]:
        tags = [
            replace(tag, here=f"{_start(repository)}{name}" in self._here)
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
        return [tag for tag in tags if not tag.gpu or covers(tag.gpu, self.context.gfx)]

    def _listings(self) -> dict[str, list[str]]:
        """List the tags in the registry and in the engine, where a name may lack the mirror's."""
        starts = {name: _start(name) for name in (*self._repositories, *self._names)}
        listings = {
            name: [tag.removeprefix(start) for tag in self._here if tag.startswith(start)]
            for name, start in starts.items()
        }
        any_here, registries = any(listings.values()), self._registries
        refusals: list[Unavailable] = []

        def listing(name: str) -> list[str]:
            try:
                return registries.tags(name)
            except MachineError as error:
                if not isinstance(error, Unavailable) and not any_here:
                    raise
                if isinstance(error, Unavailable) and not any_here:
                    refusals.append(error)
                # It is no news that one of the many dev repositories is missing.
                elif len(self._names) == 1 or listings[name] or not isinstance(error, Unavailable):
                    self._do_without(error)
                return []

        for name, tags in zip(self._repositories, parallel(listing, self._repositories), strict=True):
            listings[name] = list(dict.fromkeys((*listings[name], *tags)))
        if refusals and self._given:
            raise UsageError(f"--image {self._given}: {refusals[0]}")
        if refusals and self._framework:
            raise Unavailable(f"{refusals[0]} Name other images of {self._framework} with --image.")
        # Any of the dev repositories may be missing, but a refusal of them all means that a login is.
        if sum(isinstance(error, Denied) for error in refusals) == len(self._repositories):
            raise min(refusals, key=str)
        return listings


def _start(repository: str) -> str:
    """Give what the full name of each of its tags starts with."""
    return in_full(f"{repository}:x").removesuffix("x")


def _details(tag: Tag) -> dict[str, str]:
    details = {
        "os": tag.os,
        "ubuntu": tag.os.removeprefix("ubuntu") if tag.os.startswith("ubuntu") else "",
        "python": tag.python,
        "framework": f"{tag.framework} {tag.framework_version}".strip(),
    }
    return {key: value for key, value in details.items() if value}
