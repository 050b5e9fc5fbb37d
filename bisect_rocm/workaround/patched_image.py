"""A workaround as the swapped files, with a Dockerfile that puts them into the bad release's image."""

from __future__ import annotations

import json
import posixpath
from dataclasses import replace
from pathlib import Path
from shlex import quote

from docker.errors import BuildError

from bisect_rocm.components.wheel_layout import SITE
from bisect_rocm.errors import MachineError
from bisect_rocm.images.docker_engine import connect, remove_image, talking
from bisect_rocm.images.images import Image
from bisect_rocm.journal.stack import Stack
from bisect_rocm.report.text import one_line
from bisect_rocm.runners.runner import ROCM, Place, Session
from bisect_rocm.stacks.stack_tree import Tree
from bisect_rocm.stacks.wheel_tree import USE_WHEELS
from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.merge import merge
from bisect_rocm.workaround.out_folder import copy_files
from bisect_rocm.workaround.written import Written

_DOCKERFILE = """\
# The stack: {stack}.
FROM {image}
USER 0
{steps}USER {user}
"""
_REPLACE = """\
# The files that go, since they are replaced or the good version lacks them.
COPY {listing} /tmp/replaced.txt
RUN cd {quoted} && while IFS= read -r file; do rm -rf "./$file" || exit; done </tmp/replaced.txt \\
    && rm /tmp/replaced.txt
COPY {copy}
"""
_LINK = """\
# A swapped file may name the folder of its own release.
RUN for folder in {prefixes}; do [ -e "$folder" ] || ln -s {quoted} "$folder"; done \\
    && if [ -x /sbin/ldconfig ]; then /sbin/ldconfig; fi
"""


class PatchedImage(Written):
    """Holds a Dockerfile and the files that it needs. The image that is built lasts only for the check."""

    _image: Image | None = None
    _site = ""  # the image's site-packages, if its ROCm is wheels

    def write(self, stack: Stack, base: Image | None, tree: Tree) -> None:
        self.close()
        lab, wanted = self.lab, tree.files or {}
        assert base, "a hunt on images has a runner with images"
        release = stack.base or stack.release
        own, prefix = merge(lab.packages.fetch(release).values()), base.prefix
        self._site, steps = lab.packages.as_run(release).details.get("site", ""), ""
        if self._site:
            steps += self._replace(_in_site(own), _in_site(wanted), SITE, "replaced-wheels.txt", self._site)
            own, wanted = _beside_wheels(own), _beside_wheels(wanted)
        if prefix or not self._site:
            prefix = prefix or ROCM
            steps += self._replace(own, wanted, "rocm", "replaced.txt", prefix)
            steps += _LINK.format(quoted=quote(prefix), prefixes=" ".join(map(quote, tree.prefixes)))
        client = connect()
        with talking(f"looking at {base.reference}"):
            user = client.images.get(base.id).attrs["Config"].get("User")
        pinned = base.digest and "@" not in base.reference
        text = _DOCKERFILE.format(
            stack=one_line(str(stack)),
            image=f"{base.reference}@{base.digest}" if pinned else base.reference,
            steps=steps,
            user=user or 0,
        )
        (self.folder / "Dockerfile").write_text(text, encoding="utf-8")
        lab.resources.progress.working("Building the Dockerfile")
        with talking("building the Dockerfile"):
            try:
                # Without the cache the result is never an image of the user's, and so can be removed.
                built, _ = client.images.build(
                    path=str(self.folder), nocache=True, rm=True, forcerm=True, network_mode="none"
                )
            except BuildError as error:
                raise MachineError(
                    f"The Dockerfile did not build: {error.msg}. Check the engine and its disk."
                ) from error
        self._image = replace(base, id=str(built.id), prefix=prefix)

    def open(self, place: Place) -> Session:
        session = self.lab.resources.runner.open(replace(place, base=self._image, tree=None))
        session.roots = (*session.roots, *place.prefixes, *filter(None, [posixpath.dirname(self._site)]))
        return session

    def finish(self, destination: Path) -> dict[str, str]:
        return {"Build it": f"docker build -t rocm-workaround {quote(str(destination))}"}

    def close(self) -> None:
        if self._image:
            remove_image(self._image.id)
            self._image = None

    def _replace(self, own: Manifest, wanted: Manifest, name: str, listing: str, place: str) -> str:
        """Write what differs in one folder of the image, and give the steps that put it there."""
        changed = {path: entry for path, entry in wanted.items() if own.get(path) != entry}
        copy_files(self.lab.resources.store, changed, self.folder / name)
        # Sorted, so that a link goes before any path that would lead through it.
        gone = "".join(f"{path}\n" for path in sorted({*changed, *(own.keys() - wanted.keys())}))
        (self.folder / listing).write_text(gone, encoding="utf-8", errors="surrogateescape")
        copy = json.dumps([f"{name}/", posixpath.join(place, "")])
        return _REPLACE.format(listing=listing, quoted=quote(place), copy=copy)


def _in_site(files: Manifest) -> Manifest:
    return {path.removeprefix(f"{SITE}/"): e for path, e in files.items() if path.startswith(f"{SITE}/")}


def _beside_wheels(files: Manifest) -> Manifest:
    return {path: e for path, e in files.items() if path.partition("/")[0] not in (SITE, USE_WHEELS)}
