"""A store that reads files where they lie. A comparison is no reason to copy 30 GB."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bisect_rocm.errors import MachineError
from bisect_rocm.store.files import file_digest
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store


class InPlace(Store):
    """Notes where each file is, and keeps nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._places: dict[str, str] = {}

    def add_file(self, path: Path) -> Entry:
        try:
            status = path.stat()
            entry = Entry(file_digest(path), status.st_size, bool(status.st_mode & 0o111))
        except OSError as error:
            raise MachineError(f"Can't read {path}: {error.strerror}. Check that you may read it.") from error
        self._places[entry.digest] = str(path)
        return entry

    def location(self, entry: Entry) -> str:
        return self._places[entry.digest]

    def sound(self, entry: Entry) -> bool:
        return True

    def manifest(self, key: str) -> Manifest | None:
        return None

    def save(self, key: str, manifest: Manifest, label: str, meta: Mapping[str, Any] | None = None) -> None:
        pass
