"""Download an image into a folder in the OCI layout, from which Apptainer builds with no network."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bisect_rocm.errors import Unavailable
from bisect_rocm.images.images import Image
from bisect_rocm.images.references import parse_reference
from bisect_rocm.images.registry import Layer, Registries
from bisect_rocm.parallel import parallel
from bisect_rocm.store import prune
from bisect_rocm.store.files import writing
from bisect_rocm.store.manifest import Entry
from bisect_rocm.store.store import Store

_OCI = "application/vnd.oci.image."
_FILE = "layer"


@contextmanager
def oci_layout(image: Image, registries: Registries, store: Store) -> Iterator[Path]:
    """Yield the folder. Finished layers stay in the store until the block has ended well."""
    host, repository, _ = parse_reference(image.reference)
    pinned = f"{host}/{repository}@{image.digest}"

    def fetch(layer: Layer) -> Entry:
        title = f"{image.reference.rpartition('/')[2]} {layer.digest.partition(':')[2][:6]}"
        with store.lock(_key(layer)):
            if stored := store.manifest(_key(layer)):
                return stored[_FILE]
            for _ in range(2):
                with registries.open(pinned, layer, title) as stream:
                    entry = store.add_stream(stream)
                if f"sha256:{entry.digest}" == layer.digest:
                    store.save(_key(layer), {_FILE: entry}, f"a layer of {image.reference}")
                    return entry
        raise Unavailable(f"The layer {layer.digest} does not match its digest.")

    try:
        config, layers = registries.describe(pinned)
        entries = parallel(fetch, layers, workers=3)
    except Unavailable as error:
        raise Unavailable(f"{image.reference} can't be pulled: {error}") from error
    with store.scratch() as folder:
        blobs = folder / "blobs/sha256"

        def written(kind: str, content: bytes) -> dict[str, Any]:
            digest = hashlib.sha256(content).hexdigest()
            (blobs / digest).write_bytes(content)
            return {"mediaType": _OCI + kind, "digest": f"sha256:{digest}", "size": len(content)}

        with writing(store.root):
            blobs.mkdir(parents=True)
            for entry in set(entries):
                (blobs / entry.digest).symlink_to(store.path(entry))
            manifest = {
                "schemaVersion": 2,
                "mediaType": _OCI + "manifest.v1+json",
                "config": written("config.v1+json", config),
                "layers": [{"mediaType": _kind(it), "digest": it.digest, "size": it.size} for it in layers],
            }
            index = [written("manifest.v1+json", json.dumps(manifest).encode())]
            (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": index}))
            (folder / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))
        yield folder
    prune.drop(store, map(_key, layers))


def _key(layer: Layer) -> str:
    return f"layer:{layer.digest}"


def _kind(layer: Layer) -> str:
    """Give OCI's name for the layer's format, where it has Docker's."""
    compression = next((f"+{name}" for name in ("gzip", "zstd") if layer.media_type.endswith(name)), "")
    return f"{_OCI}layer.v1.tar{compression}"
