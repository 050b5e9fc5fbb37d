"""Pull, read and extend images in a Docker or Podman engine."""

from __future__ import annotations

import hashlib
import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

from docker import DockerClient
from docker.errors import APIError, NotFound
from docker.types import LogConfig
from docker.types import Mount as Bind
from docker.utils import parse_repository_tag

from bisect_rocm.errors import MachineError, Transient, Unavailable
from bisect_rocm.images import registry
from bisect_rocm.images.docker_engine import LABEL, remove_container, remove_image, talking
from bisect_rocm.images.images import FIND_PREFIX, UNPACKED, Image, Images, installed_by
from bisect_rocm.net.http import Http
from bisect_rocm.net.retry import retrying
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import Size
from bisect_rocm.store.store import Store

_DERIVED = "localhost/bisect-rocm-base"
_INSTALLED = "bisect-rocm.installed"
_PROXIES = ("http_proxy", "https_proxy", "no_proxy")
# The classic image store's wordings, then containerd's.
_GONE = re.compile(
    r"manifest unknown|manifest for .* not found|unknown blob|blob unknown|no matching manifest|"
    r"(?:fetch content descriptor|resolve reference) .*: not found|no match for platform"
)
_CORRUPT = re.compile(r"verification failed|[Dd]igest did not match|unexpected commit digest")


class DockerImages(Images):
    """Keeps images in a Docker or Podman engine."""

    def __init__(
        self,
        client: DockerClient,
        info: Mapping[str, Any],
        hunt: str,
        store: Store,
        http: Http,
        progress: Progress,
    ) -> None:
        self.api: Any = client.api  # its stubs lack types for the image calls
        self.hunt, self.store, self.progress = hunt, store, progress
        self._layers = cache(partial(registry.layers, http))
        in_containerd = "io.containerd.snapshotter" in str(info.get("DriverStatus"))
        self._root = "/var/lib/containerd" if in_containerd else info.get("DockerRootDir") or ""

    def pull(self, reference: str, digest: str = "") -> Image:
        # By digest, so that neither a moved tag nor a local image of the same name can stand in for it.
        name = f"{parse_repository_tag(reference)[0]}@{digest}" if digest else reference
        image = retrying()(self._inspect, name)
        if image is None:
            self._download(name, reference)
            image = retrying()(self._inspect, name)
            if image is None:
                raise MachineError(f"{reference} was removed from the engine just after it was pulled.")
            self._remember(image, name, reference, pulled=reference)
        else:
            self.store.manifest(f"image:{image['Id']}")  # marks it as in use, if this tool fetched it
        # A digest from another repository, as after `docker tag`, could not be pulled under this name.
        known = dict(each.split("@") for each in image.get("RepoDigests") or ())
        digest = digest or known.get(parse_repository_tag(reference)[0], "")
        _, prefix = retrying()(self._run, image["Id"], FIND_PREFIX)
        return Image(id=image["Id"], reference=reference, digest=digest, prefix=prefix.strip())

    def has(self, reference: str) -> bool:
        pulled = self.store.meta(f"pulled:{reference}") or {}
        return any(retrying()(self._inspect, name) for name in (reference, pulled.get("id")) if name)

    def missing(self, references: Sequence[str]) -> Size:
        with talking("listing images"):
            images = self.api.images(quiet=True)
        here = [image["RootFS"].get("Layers") or () for image in filter(None, map(self._inspect, images))]
        download = 0
        for layers in map(self._layers, references):
            names = [name for name, _ in layers]
            # A layer is shared only together with every layer below it.
            shared = max((_common_start(names, other) for other in here), default=0)
            download += sum(size for _, size in layers[shared:])
            here.append(names)
        return Size(download, int(download * UNPACKED))

    def read(self, base: Image, path: str) -> BinaryIO | None:
        with ExitStack() as stack, talking(f"reading {base.reference}"):
            container = stack.enter_context(self._container(base.id, ":"))
            try:
                pieces, _ = self.api.get_archive(container, path, chunk_size=1 << 20)
            except NotFound:
                return None
            return io.BufferedReader(_Pieces(pieces, stack.pop_all()))

    def derive(self, base: Image, script: str, files: Sequence[Path]) -> Image:
        recipe = json.dumps([base.id, script, [file.name for file in files]])
        tag = hashlib.sha256(recipe.encode()).hexdigest()[:24]
        name = f"{_DERIVED}:{tag}"
        with self.store.lock(name):
            image = retrying()(self._inspect, name) or retrying()(self._build, base, script, files, tag)
        if image is None:
            return base
        self.store.manifest(f"image:{image['Id']}")
        return replace(base, id=image["Id"], installed=tuple(image["Config"]["Labels"][_INSTALLED].split()))

    def remove(self, image: str) -> bool:
        return remove_image(image)

    def folder(self) -> Path | None:
        return Path(self._root) if os.path.isdir(self._root) else None

    def _build(self, base: Image, script: str, files: Sequence[Path], tag: str) -> dict[str, Any] | None:
        binds = [
            Bind(f"/tmp/{n}.deb", str(file), type="bind", read_only=True) for n, file in enumerate(files)
        ]
        # Passed as arguments, because the container's variables would be committed, logins and all.
        proxies = [f"{n}={v}" for n in _PROXIES if (v := os.environ.get(n) or os.environ.get(n.upper()))]
        arguments = [*proxies, "/bin/sh", "-c", script, "sh", *(bind["Target"] for bind in binds)]
        with (
            talking("building the base"),
            self._container(base.id, 'exec env "$@"', arguments, binds, "host") as container,
        ):
            code, output = self._finish(container)
            installed = installed_by(base, code, output)
            if not installed:
                return None
            # The image's own user and command, in place of those that built it.
            config = dict(self.api.inspect_image(base.id)["Config"])
            changes = [f"USER {config.get('User') or 0}", 'CMD ["/bin/sh"]', "ENTRYPOINT []"]
            changes += [f'LABEL {_INSTALLED}="{" ".join(installed)}"', f'LABEL {LABEL}=""']
            self.api.commit(container, _DERIVED, tag, changes="\n".join(changes))
            image: dict[str, Any] = self.api.inspect_image(f"{_DERIVED}:{tag}")
        self._remember(image, f"{_DERIVED}:{tag}", f"base on {base.reference}")
        return image

    def _remember(self, image: dict[str, Any], name: str, label: str, pulled: str = "") -> None:
        """Record that this tool fetched an image. No other may ever be pruned."""
        self.store.save(f"image:{image['Id']}", {}, label, {"image": name, "size": image["Size"]})
        if pulled:
            self.store.save(f"pulled:{pulled}", {}, label, {"id": image["Id"]})

    def _inspect(self, name: str) -> dict[str, Any] | None:
        with talking(f"looking for {name}"), suppress(NotFound):
            image: dict[str, Any] = self.api.inspect_image(name)
            return image
        return None

    def _download(self, name: str, reference: str) -> None:
        corrupt = 0

        def attempt() -> None:
            nonlocal corrupt
            with talking(f"pulling {reference}"):
                try:
                    cause = self._follow(name, reference)
                except APIError as error:
                    cause = str(error.explanation)
            corrupt += bool(_CORRUPT.search(cause))
            if _GONE.search(cause) or corrupt > 1:
                raise Unavailable(f"{reference} can't be pulled: {cause}.")
            if re.search("denied|unauthorized|no basic auth", cause):
                raise MachineError(
                    f"{reference} can't be pulled: {cause}. Check the name, or `docker login`."
                )
            if "no space left" in cause:
                raise MachineError(f"The engine's disk filled up with {reference}. Free space on it.")
            if "HTTP response to HTTPS client" in cause:
                raise MachineError(
                    f"{reference} can't be pulled: {cause}. Mark that registry as insecure, in Podman's "
                    "registries.conf or Docker's daemon.json."
                )
            if cause:
                raise Transient(f"Pulling {reference} failed: {cause}.")

        retrying()(attempt)

    def _follow(self, name: str, reference: str) -> str:
        """Pull with one progress bar a layer. Returns the engine's complaint, if any."""
        with ExitStack() as bars:
            layers: dict[str, tuple[Any, int]] = {}
            for event in self.api.pull(name, stream=True, decode=True):
                if "error" in event:
                    return str(event["error"])
                detail = event.get("progressDetail") or {}
                if event.get("status") == "Downloading" and "current" in detail:
                    layer = event["id"]
                    if layer not in layers:
                        title = f"{reference.rpartition('/')[2]} {layer[:6]}"
                        layers[layer] = (
                            bars.enter_context(self.progress.download(title, detail.get("total"))),
                            0,
                        )
                    advance, before = layers[layer]
                    advance(detail["current"] - before)
                    layers[layer] = advance, detail["current"]
        return ""

    def _run(self, image: str, script: str) -> tuple[int, str]:
        with talking("starting a container"), self._container(image, script) as container:
            return self._finish(container)

    def _finish(self, container: str) -> tuple[int, str]:
        self.api.start(container)
        code = self.api.wait(container)["StatusCode"]
        return code, self.api.logs(container).decode(errors="replace")

    @contextmanager
    def _container(
        self,
        image: str,
        script: str,
        arguments: Sequence[str] = (),
        binds: Sequence[Bind] = (),
        network: str = "none",
    ) -> Iterator[str]:
        config = self.api.create_host_config(
            mounts=list(binds),
            network_mode=network,
            security_opt=["label=disable"] if binds else None,
            log_config=LogConfig(type="json-file"),  # the engine's default may be one that can't be read back
        )
        container: str = self.api.create_container(
            image,
            entrypoint=["/bin/sh", "-c"],
            command=[script, "sh", *arguments],
            user="0",
            labels={LABEL: self.hunt},
            host_config=config,
            use_config_proxy=False,
        )["Id"]
        try:
            yield container
        finally:
            remove_container(self.api, container)


def _common_start(one: Sequence[str], other: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(str.__eq__, one, other)))


class _Pieces(io.RawIOBase):
    """The pieces of an archive as a file. Closing it closes `owner`."""

    def __init__(self, pieces: Iterator[bytes], owner: ExitStack) -> None:
        self._pieces, self._owner, self._rest = pieces, owner, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with talking("reading an image"):
            self._rest = self._rest or memoryview(next(self._pieces, b""))
        length = min(len(buffer), len(self._rest))
        buffer[:length], self._rest = self._rest[:length], self._rest[length:]
        return length

    def close(self) -> None:
        self._owner.close()
        super().close()
