"""Pull, read and extend images in a Docker or Podman engine."""

from __future__ import annotations

import hashlib
import io
import json
import shlex
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from http import HTTPStatus
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

from docker import DockerClient
from docker.errors import NotFound, create_api_error_from_http_exception
from docker.types import LogConfig
from docker.types import Mount as Bind
from docker.utils import parse_repository_tag
from requests import HTTPError

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.images import docker_engine
from bisect_rocm.images.docker_engine import LABEL, remove_container, remove_image, talking
from bisect_rocm.images.docker_pull import Pull
from bisect_rocm.images.images import FIND_PREFIX, UNPACKED, Image, Images, LocalImage, installed_by
from bisect_rocm.images.references import in_full, parse_reference
from bisect_rocm.images.registry import Registries
from bisect_rocm.net.http import Http
from bisect_rocm.net.retry import retrying
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import Size
from bisect_rocm.store.manifest import digest_of
from bisect_rocm.store.store import Store

_DERIVED = "localhost/bisect-rocm-base"
_INSTALLED = "bisect-rocm.installed"
# A build's arguments and variables are committed with it, so proxies come in a file that it removes.
_PROXY_FILE = ".bisect-rocm-proxies"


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
        self._info, self.registries = info, Registries(http, info)

    def pull(self, reference: str, digest: str = "") -> Image:
        # By digest, so that neither a moved tag nor a local image of the same name can stand in for it.
        name = f"{parse_repository_tag(reference)[0]}@{digest}" if digest else reference
        image = retrying()(self._inspect, name)
        if image is None:
            Pull(
                self.api, name, reference, self.progress, podman=docker_engine.is_podman(self._info)
            ).finish()
            image = retrying()(self._inspect, name)
            if image is None:
                raise MachineError(f"{reference} was removed from the engine just after it was pulled.")
            self._remember(image, name, reference, pulled=reference)
        else:
            self.store.manifest(f"image:{image['Id']}")  # marks it as in use, if this tool fetched it
        found = Image(id=image["Id"], reference=reference, digest=digest or _digest(image, reference))
        return replace(found, prefix=self.output(found, FIND_PREFIX).strip())

    def has(self, reference: str) -> bool:
        pulled = self.store.meta(f"pulled:{reference}") or {}
        return any(retrying()(self._inspect, name) for name in (reference, pulled.get("id")) if name)

    def here(self) -> dict[str, LocalImage]:
        listed, found = {image["Id"]: image for image in retrying()(self._list)}, {}
        # What this tool pulls has no tag in the engine.
        for key, meta in self.store.metas("pulled:").items():
            if (image := listed.get(meta["id"])) and (digest := _digest(image, tag := key.partition(":")[2])):
                found[in_full(tag)] = LocalImage(digest, users_own=False)
        for image in listed.values():
            for tag in image.get("RepoTags") or ():
                with suppress(UsageError):  # <none>:<none>
                    found[in_full(tag)] = LocalImage(_digest(image, tag) or image["Id"], users_own=True)
        return found

    def missing(self, references: Sequence[str]) -> Size:
        images = (self._inspect(image["Id"]) for image in self._list())
        here = [image["RootFS"].get("Layers") or () for image in images if image]
        download = 0
        for layers in (self.registries.describe(reference).layers for reference in references):
            names = [layer.id for layer in layers]
            # A layer is shared only together with every layer below it.
            shared = max((_common_start(names, other) for other in here), default=0)
            download += sum(layer.size for layer in layers[shared:])
            here.append(names)
        return Size(download, int(download * (UNPACKED + docker_engine.in_containerd(self._info))))

    def read(self, base: Image, path: str) -> BinaryIO | None:
        with ExitStack() as stack, talking(f"reading {base.reference}"):
            container = stack.enter_context(self._container(base.id, ":"))
            # The engine locks the container while it sends, so the response must be closed before that goes.
            # docker-py's get_archive keeps the response to itself.
            response = stack.enter_context(
                self.api.get(
                    f"{self.api.base_url}/v{self.api.api_version}/containers/{container}/archive",
                    params={"path": path},
                    headers={"Accept-Encoding": "identity"},
                    stream=True,
                    timeout=self.api.timeout,
                )
            )
            if response.status_code == HTTPStatus.NOT_FOUND:
                return None
            if not response.ok:
                create_api_error_from_http_exception(HTTPError(response=response))
            return io.BufferedReader(_Pieces(response.iter_content(1 << 20), stack.pop_all()))

    def output(self, base: Image, script: str) -> str:
        return retrying()(self._run, base.id, script)[1]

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
        return docker_engine.image_folder(self._info)

    def _build(self, base: Image, script: str, files: Sequence[Path], tag: str) -> dict[str, Any] | None:
        binds = [
            Bind(f"/tmp/{n}.deb", str(file), type="bind", read_only=True) for n, file in enumerate(files)
        ]
        start = f'. /{_PROXY_FILE}; rm /{_PROXY_FILE}; exec /bin/sh -c "$@"'
        arguments = [script, "sh", *(bind["Target"] for bind in binds)]
        # Remapped ids rule out the host's network, and files of the host's ids could not be committed.
        network = "default" if docker_engine.remaps_users(self._info) else "host"
        proxies = "".join(
            f"export {n}={shlex.quote(value)}\n" for n, value in docker_engine.proxies(network).items()
        )
        with (
            talking("building the base"),
            self._container(base.id, start, arguments, binds, network) as container,
        ):
            self.api.put_archive(container, "/", _archive_of(_PROXY_FILE, proxies.encode()))
            code, output = self._finish(container)
            installed = installed_by(base, code, output, self.progress)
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
        self.store.save(f"image:{image['Id']}", {}, label, {"image": name, **retrying()(self._sizes, image)})
        if pulled:
            self.store.save(f"pulled:{pulled}", {}, label, {"id": image["Id"]})

    def _sizes(self, image: dict[str, Any]) -> dict[str, Any]:
        """Measure an image, and those of its layers that others may share."""
        # Under containerd, only the list counts the unpacked files.
        size = next((each["Size"] for each in self._list() if each["Id"] == image["Id"]), image["Size"])
        with talking("measuring an image"):
            steps = [step["Size"] for step in reversed(self.api.history(image["Id"])) if step["Size"] > 0]
        names = image["RootFS"].get("Layers") or []
        layers = {digest_of(names[: number + 1], step): step for number, step in enumerate(steps)}
        return {"size": size, "layers": layers if sum(steps) <= size else {}}

    def _list(self) -> list[dict[str, Any]]:
        with talking("listing images"):
            return list(self.api.images())

    def _inspect(self, name: str) -> dict[str, Any] | None:
        with talking(f"looking for {name}"), suppress(NotFound):
            image: dict[str, Any] = self.api.inspect_image(name)
            return image
        return None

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


def _digest(image: Mapping[str, Any], reference: str) -> str:
    """Find an image's digest in this repository. One from another, as after `docker tag`, can't be pulled."""
    for each in image.get("RepoDigests") or ():
        with suppress(UsageError):
            if (known := parse_reference(each))[:2] == parse_reference(reference)[:2]:
                return known.target
    return ""


def _archive_of(name: str, content: bytes) -> bytes:
    member, archive = tarfile.TarInfo(name), io.BytesIO()
    member.size = len(content)
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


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
