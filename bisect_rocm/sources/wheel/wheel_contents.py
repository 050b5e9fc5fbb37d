"""What a release of wheels holds: the wheels under test, and the packages that all stacks share."""

from __future__ import annotations

import io
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pip

from bisect_rocm.components.package_records import Installed
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.components.wheel_layout import PYTHON_VERSION, SDK, SITE, component_of_project
from bisect_rocm.net.http import redact
from bisect_rocm.sources.wheel.wheel_downloads import StoredWheel
from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.store import Store

# Gives a release's wheels, and what they require of ordinary packages.
Gather = Callable[[], tuple[Sequence[StoredWheel], Sequence[str]]]


class WheelContents(TreeContents):
    """Remembers which wheels a release has, so that one in the cache runs after its index has dropped it."""

    def __init__(self, store: Store, key: str, label: str, gather: Gather) -> None:
        self._facts: dict[str, Any] = store.meta(key) or {}
        self.shared_keys: list[str] = []

        def load() -> tuple[Manifest, list[Installed]]:
            wheels, needs = gather()
            rows = [
                {"name": each.file.name, "project": each.file.project, "key": each.key}
                | {"sha256": each.sha256, "url": redact(each.file.url), "index": redact(each.file.index)}
                for each in wheels
            ]
            self._facts = {"wheels": rows, "needs": list(needs)}
            return {f"{SITE}/{p}": entry for each in wheels for p, entry in each.manifest.items()}, []

        super().__init__(store, key, label, (), load)
        self._facts = store.meta(key) or self._facts
        self.components = {
            name: replace(component, packages={row["name"]: row["sha256"] for row in self._wheels_of(name)})
            for name, component in self.components.items()
        }

    @property
    def needs(self) -> list[str]:
        return list(self._facts["needs"])

    @property
    def indexes(self) -> set[str]:
        """The indexes that its wheels came from, without their logins."""
        return {row["index"] for row in self._facts["wheels"]}

    def keys(self, names: Collection[str] = ()) -> list[str]:
        return [*super().keys(), *(row["key"] for row in self._facts["wheels"]), *self.shared_keys]

    def urls(self, name: str) -> dict[str, str]:
        return {row["name"]: row["url"] for row in self._wheels_of(name)}

    def needs_python(self, version: str) -> None:
        self.python = version
        self.shared = {
            **self.shared,
            PYTHON_VERSION: self.store.add_stream(io.BytesIO(f"{version}\n".encode())),
        }

    def lend_pip(self) -> None:
        """Add this program's own pip, for a --setup in a base that has none."""
        key, folder = f"spare-pip:{pip.__version__}", Path(pip.__file__).parent
        with self.store.lock(key):
            if (files := self.store.manifest(key)) is None:
                paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
                files = {f"spare/pip/{path.relative_to(folder)}": self.store.add_file(path) for path in paths}
                self.store.save(key, files, f"pip {pip.__version__}")
        self.shared, self.shared_keys = {**self.shared, **files}, [*self.shared_keys, key]

    def _meta(self) -> dict[str, Any]:
        return self._facts

    def _wheels_of(self, component: str) -> list[dict[str, str]]:
        return [
            row for row in self._facts["wheels"] if (component_of_project(row["project"]) or SDK) == component
        ]
